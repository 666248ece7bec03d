"""`doctor --kubelet` and `--upgrade-to kubelet=X`."""

import json

import pytest

import confmerge
from confmerge import ConfigError
from confmerge.systems import KUBELET as KUBELET_SYSTEM

from sound_nodes import (
    HEAD,
    KUBELET,
    KUBELET_UNIT,
    NETWORK,
    PROGRAM,
    build,
    config,
    kubelet,
    network,
    package,
    problems,
)
from support import CRI, MAIN, command, write

PAUSE = "--pod-infra-container-image=registry.k8s.io/pause:3.8"
FLAG_FAULT = ("bad-flag", "error", KUBELET_UNIT)


def test_the_report_names_the_version_and_where_it_is_from(tmp_path):
    unit = {KUBELET_UNIT: f"[Service]\nExecStart=/usr/bin/kubelet --config {KUBELET}"}
    root = build(tmp_path, unit | package("kubelet", "1.31.2-1.1") | {"/usr/bin/kubelet": PROGRAM})
    for given, expected in {None: ("1.31.2", "package"), "v1.34": ("1.34", "given")}.items():
        node = confmerge.doctor(root, "1.7", kubelet=given).node
        assert (node["kubelet_version"], node["kubelet_version_from"]) == expected


def test_without_a_version_a_removed_flag_is_a_note_that_names_the_versions(tmp_path):
    findings = confmerge.doctor(build(tmp_path, kubelet(PAUSE)), "1.7").findings
    (note,) = (found for found in findings if found.code == "bad-flag")
    assert note.severity == "note"
    assert note.message.endswith("(kubelet 1.35 and later)")


@pytest.mark.parametrize("release", ["1.7", None])
def test_an_upgrade_reports_only_what_it_breaks(tmp_path, release):
    root = build(tmp_path, kubelet(PAUSE, "cgroupDriver: systemd\nmaxPod: 3"))
    assert problems(root, release, kubelet="1.33", upgrade_to="kubelet=1.34") == []
    assert problems(root, release, kubelet="1.34", upgrade_to="kubelet=1.35") == [FLAG_FAULT]


def test_both_programs_can_be_upgraded_at_once(tmp_path):
    root = build(tmp_path, kubelet(PAUSE) | config(tables=f"[{CRI}]\ndisable_cgroup = true"))
    upgrades = ["--upgrade-to", "2.1", "--upgrade-to", "kubelet=1.35"]
    result = command("doctor", "--root", root, "--containerd", "1.7", *upgrades, "--format", "json")
    faults = [found for found in json.loads(result.stdout)["findings"] if found["severity"] != "note"]
    assert (result.returncode, {found["file"] for found in faults}) == (1, {MAIN, KUBELET_UNIT})


@pytest.mark.parametrize(
    "options", [{"kubelet": "latest"}, {"upgrade_to": "kubelet=1.9"}, {"upgrade_to": "runc=1"}]
)
@pytest.mark.parametrize("changes", [{}, {KUBELET_UNIT: None, KUBELET: None}])
def test_a_wrong_version_is_refused(tmp_path, changes, options):
    with pytest.raises(ConfigError):
        confmerge.doctor(build(tmp_path, changes), "1.7", **options)


def test_a_write_is_judged_by_the_given_version(tmp_path):
    root = build(tmp_path, {})
    gate = ("featureGates.SidecarContainers", False)
    with pytest.raises(ConfigError, match="SidecarContainers"):
        KUBELET_SYSTEM.plan_set(*gate, root=root, kubelet="1.34")
    assert KUBELET_SYSTEM.plan_set(*gate, root=root, kubelet="1.30").warnings == []
    assert "1.33" in KUBELET_SYSTEM.plan_set(*gate, root=root).warnings[0].message


def test_no_write_adds_a_gate_that_no_version_has(tmp_path):
    root = build(tmp_path, kubelet(lines="cgroupDriver: systemd\nfeatureGates: {OurOwn: true}"))
    assert problems(root) == []
    assert KUBELET_SYSTEM.plan_set("maxPods", 3, root=root).changed
    with pytest.raises(ConfigError, match="no feature gate 'Another'"):
        KUBELET_SYSTEM.plan_set("featureGates.Another", True, root=root)


@pytest.mark.parametrize("has_folder", [True, False])
def test_the_kubelet_inside_k3s_is_judged(tmp_path, has_folder):
    etc, options = "/var/lib/rancher/k3s/agent/etc", "/etc/rancher/k3s/config.yaml"
    own = f"{etc}/kubelet.conf.d/50-own.conf" if has_folder else "/etc/rancher/k3s/kubelet.yaml"
    files = {
        f"{etc}/containerd/config.toml": "version = 2",
        "/etc/systemd/system/k3s.service": "[Service]\nExecStart=/usr/local/bin/k3s server",
        options: f"kubelet-arg: [cpu-manager-policy=static, network-plugin=cni, config={own}]",
        own: f"{HEAD}kubeReserved: {{cpu: 500m}}\nmaxPods: lots",
        NETWORK: network("flannel"),
    }
    write(tmp_path, {name[1:]: text for name, text in files.items()})
    errors = [found for found in confmerge.doctor(tmp_path, "1.7").findings if found.severity == "error"]
    assert {(found.code, found.file) for found in errors} == {("bad-flag", options), ("wrong-type", own)}
