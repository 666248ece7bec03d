"""Mistakes in the kubelet's flags, sockets and cgroups, each beside a sound node that looks like it."""

import pytest

import confmerge

from sound_nodes import HEAD, KUBELET, KUBELET_UNIT, PROGRAM, RUNC, build, kubelet, problems
from support import MAIN

VARIABLES = "/etc/default/kubelet"
GKE = "/home/kubernetes/bin/kubelet"
SYSCTLS = "--pod-sysctls='net.core.somaxconn=1024,net.ipv4.tcp_rmem=4096 87380 6291456'"
NO_POD_CGROUPS = "cgroupsPerQOS: false\nenforceNodeAllocatable: []"
CGROUPFS = {MAIN: f"version = 2\n{RUNC}"}


def keys(lines):
    return kubelet(lines=f"cgroupDriver: systemd\n{lines}")


def variables(flags, program="/usr/bin/kubelet"):
    command = f"ExecStart={program} --config {KUBELET} $ARGS"
    return {KUBELET_UNIT: f"[Service]\nEnvironmentFile={VARIABLES}\n{command}", VARIABLES: f'ARGS="{flags}"'}


def drop_in(text):
    return kubelet("--config-dir=/etc/k.d") | {"/etc/k.d/a.conf": text}


FAULTS = {
    "a specifier in a variable": (variables("--hostname-override=%H"), "bad-value", VARIABLES),
    "a vendor's flag elsewhere": (variables(SYSCTLS), "bad-flag", VARIABLES),
    "images from Docker": (keys("imageServiceEndpoint: /run/dockershim.sock"), "kubelet-socket", KUBELET),
    "systemd without pod cgroups": (keys(NO_POD_CGROUPS), "cgroup-driver-mismatch", KUBELET),
}
SOUND = {
    "a specifier in a unit": kubelet("--hostname-override=%H"),
    "GKE": variables(SYSCTLS, GKE) | {GKE: PROGRAM},
    "images from containerd": keys("imageServiceEndpoint: unix:///var/run/containerd/containerd.sock"),
    "images from a proxy": keys("imageServiceEndpoint: unix:///run/containerd-stargz-grpc.sock"),
    "cgroupfs without pod cgroups": keys(NO_POD_CGROUPS) | CGROUPFS,
}


@pytest.mark.parametrize(("changes", "code", "file"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_error_at_its_file(tmp_path, changes, code, file):
    assert problems(build(tmp_path, changes), kubelet="1.34") == [(code, "error", file)]


@pytest.mark.parametrize("changes", SOUND.values(), ids=SOUND)
def test_a_sound_node_is_clean(tmp_path, changes):
    assert problems(build(tmp_path, changes), kubelet="1.34") == []


@pytest.mark.parametrize("flag", ["--config=/etc/absent.yaml", "--config-dir=/etc/absent/"])
def test_a_missing_config_is_related_to_its_flag(tmp_path, flag):
    findings = confmerge.doctor(build(tmp_path, variables(flag)), "1.7").findings
    (error,) = (found for found in findings if found.severity == "error")
    assert [related.origin.file for related in error.related] == [VARIABLES]


@pytest.mark.parametrize(
    ("text", "last_to_start"),
    [("kind: KubeletConfiguration", "1.31"), ("apiVersion: v1\nkind: Kubelet", "1.31"), ("maxPods: 9", None)],
)
def test_an_older_kubelet_takes_a_drop_in_of_any_kind(tmp_path, text, last_to_start):
    root = build(tmp_path, drop_in(text))
    for version in ("1.31", "1.32"):
        expected = [] if version == last_to_start else [("wrong-kind", "error", "/etc/k.d/a.conf")]
        assert problems(root, kubelet=version) == expected


def test_the_gates_of_the_flags_must_meet_their_needs_by_themselves(tmp_path):
    needed = f"{HEAD}cgroupDriver: systemd\nfeatureGates: {{GenericWorkload: true}}"
    root = build(tmp_path, variables("--feature-gates=GangScheduling=true") | {KUBELET: needed})
    assert problems(root, kubelet="1.35") == [("bad-feature-gate", "error", VARIABLES)]
    build(root, variables("--feature-gates=GangScheduling=true,GenericWorkload=true"))
    assert problems(root, kubelet="1.35") == []
