"""What a daemon's unit names beside its command. Each mistake has a sound node that looks like it."""

import pytest

from sound_nodes import KUBELET, KUBELET_UNIT, PROGRAM, build, problems

SYSTEM = {"/usr/lib/systemd/systemd": PROGRAM}
MISSING = "[Unit]\nConditionPathExists=/opt/ready"
FAULTS = {
    "a removed service": ("[Unit]\nRequires=kubelet.service docker.service", {}, "bad-unit"),
    "a missing service": ("[Unit]\nBindsTo=nfs.service", SYSTEM, "bad-unit"),
    "a missing script": ("[Service]\nExecStartPre=/opt/prepare now", {}, "missing-program"),
    "a missing tool": ("[Service]\nExecStartPre=/sbin/iptables -F", SYSTEM, "missing-program"),
    "no working folder": ("[Service]\nWorkingDirectory=/var/lib/other", SYSTEM, "absent-path"),
    "a condition": (MISSING, {}, "absent-path"),
    "an assertion": ("[Unit]\nAssertFileNotEmpty=/opt/ready\nConditionHost=", {}, "absent-path"),
    "another user": ("[Service]\nUser=root\nUser=kube", {}, "bad-unit"),
}
SOUND = {
    "a wanted service": ("[Unit]\nWants=docker.service\nRequires=containerd.service a.mount", {}),
    "no operating system": ("[Unit]\nRequires=nfs.service\n[Service]\nExecStartPre=/sbin/iptables", {}),
    "an init script": ("[Unit]\nRequires=docker.service", {"/etc/init.d/docker": PROGRAM}),
    "a script that may fail": ("[Service]\nExecStartPre=-/opt/prepare", {}),
    "a script that is cleared": ("[Service]\nExecStartPre=/opt/prepare\nExecStartPre=", {}),
    "a script that is made": ("[Service]\nExecStartPre=/usr/bin/runc\nExecStartPre=/opt/prepare", {}),
    "an optional working folder": ("[Service]\nWorkingDirectory=-/var/lib/other", SYSTEM),
    "a working folder that is made": ("[Service]\nWorkingDirectory=/var/lib/a\nStateDirectory=a", SYSTEM),
    "a condition that holds": (MISSING, {"/opt/ready": ""}),
    "a condition that is cleared": (f"{MISSING}\nConditionHost=", {}),
    "a negated condition": ("[Unit]\nConditionPathExists=!/opt/ready", {}),
    "one of two conditions": ("[Unit]\nConditionPathExists=|/opt/ready\nConditionPathExists=|/etc", {}),
    "a condition on a stopped node's /run": ("[Unit]\nConditionPathExists=/run/ready", {}),
    "root": ("[Service]\nUser=kube\nUser=root", {}),
}
each_daemon = pytest.mark.parametrize("daemon", ["containerd", "kubelet"])


def drop_in_of(daemon):
    return f"/etc/systemd/system/{daemon}.service.d/a.conf"


@pytest.mark.sample(2)
@each_daemon
@pytest.mark.parametrize(("text", "files", "code"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_error_at_its_drop_in(tmp_path, daemon, text, files, code):
    root = build(tmp_path, files | {drop_in_of(daemon): text})
    assert problems(root, kubelet="1.34") == [(code, "error", drop_in_of(daemon))]


@pytest.mark.sample(4)
@each_daemon
@pytest.mark.parametrize(("text", "files"), SOUND.values(), ids=SOUND)
def test_a_sound_node_is_clean(tmp_path, daemon, text, files):
    assert problems(build(tmp_path, files | {drop_in_of(daemon): text}), kubelet="1.34") == []


@pytest.mark.parametrize("program", ["+/usr/bin/kubelet", "/usr/bin/sudo /usr/bin/kubelet"])
def test_another_user_may_gain_root(tmp_path, program):
    unit = f"[Service]\nUser=kube\nExecStart={program} --config {KUBELET}"
    assert problems(build(tmp_path, {KUBELET_UNIT: unit, "/usr/bin/sudo": PROGRAM}), kubelet="1.34") == []


def test_a_containerd_without_a_kubelet_may_run_as_another_user(tmp_path):
    files = {drop_in_of("containerd"): "[Service]\nUser=builder", KUBELET_UNIT: None, KUBELET: None}
    assert problems(build(tmp_path, files)) == []
