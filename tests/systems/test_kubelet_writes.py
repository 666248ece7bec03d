"""Writes that concern the kubelet: to its unit, and on a node whose version is not known."""

import re
import shlex
import subprocess

import pytest
from commands import run

import confmerge
from confmerge import ConfigError
from confmerge.systems import KUBELET as KUBELET_SYSTEM
from confmerge.systems import systemd

from sound_nodes import KUBELET, KUBELET_UNIT, build, kubelet, package
from support import command, write

EXTRA = "Environment.EXTRA"
PAUSE = "--pod-infra-container-image=pause"


def extra_flags(root, flags):
    return systemd.plan_set("kubelet", EXTRA, flags, root=root)


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--max-pod=3", "bad-flag"),
        (PAUSE, "bad-flag"),
        ("--image-gc-high-threshold=150", "bad-value"),
        ("--client-ca-file=/etc/none.crt", "absent-path"),
        ("--config-dir=/etc/none", "unreadable-file"),
    ],
)
def test_a_change_to_the_unit_may_not_stop_the_kubelet(tmp_path, flags, code):
    root = build(tmp_path, kubelet("$EXTRA") | package("kubelet", "1.35.0-1.1"))
    with pytest.raises(ConfigError) as refusal:
        extra_flags(root, flags)
    assert refusal.value.code == code


@pytest.mark.sample(2)
@pytest.mark.parametrize("changes", [{}, kubelet("--old-slip $EXTRA"), {KUBELET: None}])
def test_an_old_fault_does_not_hold_up_a_change_to_the_unit(tmp_path, changes):
    plan = extra_flags(build(tmp_path, kubelet("$EXTRA") | changes), "--max-pods=30")
    assert [found.code for found in plan.warnings] == ["reload-needed"]


def test_a_plan_for_the_unit_outlasts_a_change_to_the_kubelets_file(tmp_path):
    root = build(tmp_path, kubelet("$EXTRA"))
    plan = extra_flags(root, "--max-pods=30")
    KUBELET_SYSTEM.set("podPidsLimit", 100, root=root)
    assert plan.apply().changed


def test_a_root_with_only_the_unit_may_lack_the_file_that_a_new_flag_names(tmp_path):
    write(tmp_path, {KUBELET_UNIT[1:]: "[Service]\nExecStart=/usr/bin/kubelet $EXTRA"})
    warnings = extra_flags(tmp_path, "--config=/etc/kubelet.yaml").warnings
    assert ("unreadable-file", "warning") in {(found.code, found.severity) for found in warnings}


def test_the_first_kubelet_arg_of_k3s_is_judged_but_not_blamed_for_an_old_fault(tmp_path):
    files = {
        "etc/systemd/system/k3s.service": "[Service]\nExecStart=/usr/local/bin/k3s server $EXTRA",
        "var/lib/rancher/k3s/agent/etc/containerd/config.toml": "not TOML",
    }
    write(tmp_path, files)
    assert systemd.plan_set("k3s", EXTRA, "--kubelet-arg=max-pods=50", root=tmp_path).changed
    with pytest.raises(ConfigError, match="no flag --max-pod"):
        systemd.plan_set("k3s", EXTRA, "--kubelet-arg=max-pod=50", root=tmp_path)


def test_a_refused_change_to_the_unit_shows_no_credential(tmp_path):
    with pytest.raises(ConfigError) as refusal:
        extra_flags(build(tmp_path, kubelet("$EXTRA")), "--bootstrap-token=hunter2hunter2")
    assert "hunter2" not in str(refusal.value)


def test_one_of_several_faults_can_be_mended_while_the_version_is_unknown(tmp_path):
    gates = "featureGates:\n  RestartAllContainersOnContainerExits: true\n  NodeDeclaredFeatures: true\n"
    root = build(tmp_path, kubelet(PAUSE, f"cgroupDriver: systemd\n{gates}  ContainerRestartRules: true"))
    assert KUBELET_SYSTEM.plan_unset("featureGates.RestartAllContainersOnContainerExits", root=root).changed


def test_no_write_leaves_no_version_that_starts(tmp_path):
    with pytest.raises(ConfigError, match="will not start"):
        KUBELET_SYSTEM.plan_set(
            "featureGates.NodeDeclaredFeatures", True, root=build(tmp_path, kubelet(PAUSE))
        )


@pytest.mark.sample(2)
@pytest.mark.parametrize("words", [["dump"], ["get", "kind"], ["explain", "kind"], ["files"]])
def test_a_command_that_only_reads_refuses_a_wrong_version(tmp_path, words):
    result = command(*words, "--system", "kubelet", "--root", build(tmp_path, {}), "--kubelet", "latest")
    assert (result.returncode, "no version of the kubelet" in result.stderr) == (2, True)


@pytest.mark.parametrize("judge", [confmerge.doctor, KUBELET_SYSTEM.check])
@pytest.mark.parametrize("option", ["kubelet", "upgrade_to"])
def test_a_version_that_is_a_number_is_refused(tmp_path, judge, option):
    with pytest.raises(ConfigError, match="must be a string"):
        judge(root=build(tmp_path, {}), **{option: 1.30})


def test_the_method_takes_an_upgrade_as_the_command_does(tmp_path):
    found = KUBELET_SYSTEM.check(root=build(tmp_path, kubelet(PAUSE)), upgrade_to="kubelet=1.35")
    assert "bad-flag" in {one.code for one in found}


def kubeadm_node(root, version, extra="", variables="$KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS"):
    flags, defaults = "/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet"
    files = kubelet(f"{variables}\nEnvironmentFile=-{flags}\nEnvironmentFile=-{defaults}")
    files |= {flags: 'KUBELET_KUBEADM_ARGS="--v=2"\n', defaults: extra and f"KUBELET_EXTRA_ARGS={extra}\n"}
    return build(root, files | (package("kubelet", f"{version}-1.1") if version else {}))


def help_for_max_pods(root):
    with pytest.raises(ConfigError, match="written anew by kubeadm") as refusal:
        KUBELET_SYSTEM.set("maxPods", 300, root=root)
    return refusal.value.help


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("version", "extra"),
    [("1.30.4", ""), ("1.29.1", "--node-ip=10.0.0.2"), (None, "--node-labels='a=b' --node-ip=10.0.0.2")],
)
def test_the_commands_for_one_kubeadm_node_work_and_keep_its_flags(tmp_path, version, extra):
    root = kubeadm_node(tmp_path / "a node", version, extra)
    before = systemd.load("kubelet", root=root)["Process"]["Arguments"]
    help = help_for_max_pods(root)
    assert ("1.30 or later" in help) == (version is None)
    for program, *words in map(shlex.split, re.findall("`(.*?)`", help)):
        if program == "mkdir":
            subprocess.run([program, *words], check=True)
        elif program == "confmerge":
            code, _, errors = run(words, "text")
            assert code == 0, errors
    assert KUBELET_SYSTEM.set("maxPods", 300, root=root).changed
    assert KUBELET_SYSTEM.load(root=root)["maxPods"] == 300
    after = systemd.load("kubelet", root=root)["Process"]["Arguments"]
    assert list(after) == [*before, "--config-dir=/etc/kubernetes/kubelet.conf.d"]


def test_no_command_is_given_that_would_fail_or_damage_a_flag(tmp_path):
    assert "--config-dir" not in help_for_max_pods(kubeadm_node(tmp_path / "old", "1.27.3"))
    help = help_for_max_pods(kubeadm_node(tmp_path / "secret", "1.30.4", "--bootstrap-token=hunter2hunter2"))
    assert ("to KUBELET_EXTRA_ARGS at" in help, "confmerge set" in help) == (True, False)
    help = help_for_max_pods(kubeadm_node(tmp_path / "bare", "1.30.4", variables="$KUBELET_KUBEADM_ARGS"))
    assert ("to the kubelet's command" in help, "confmerge set" in help) == (True, False)


@pytest.mark.parametrize(
    ("words", "has_help"), [("A --config-dir=/x kubelet", True), ("A --v=2", True), ("A", False)]
)
def test_a_value_with_a_dash_is_told_to_follow_two_dashes(tmp_path, words, has_help):
    result = command("set", *words.split(), "--system", "systemd", "--root", tmp_path)
    assert (result.returncode, "help: put -- before a VALUE" in result.stderr) == (2, has_help)
