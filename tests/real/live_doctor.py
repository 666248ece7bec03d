"""Hold `doctor` to a live node, in the emulated machine: live_doctor.py VM [RECORDING]

VM is the folder that `.ci/node/vm build` made. Each case breaks the node in a way that its files do not
show, or leaves it sound beside a pod that fails. It takes about six minutes, and exits with 1 if a case
fails. With RECORDING, it also writes the node's answers there; the unit tests read them from
tests/doctor/live_answers.json.
"""

import json
import re
import time
from pathlib import Path

import in_vm
from vm_node import (
    CONTAINERD,
    FILES,
    FLAGS,
    IN_CONTAINER,
    KUBELET,
    NETWORK,
    add_pod,
    confmerge,
    lay,
    running_tasks,
    set_up,
    sh,
    taken_port,
    until,
)

SOCKET = "/run/containerd/containerd.sock"
# The recording leaves out what is logged as information, and these lines that every start has.
NOISE = r"[IW]\d{4} (?!.*(Plugin Manager|admi))|time=\S+ level=(info|warn)|\S+\(.*\)$|\t\S+\.go:|.*unset env"
began = 0.0


def start(**appended):
    """Start the node afresh, with no pod left, and with text added to its files."""
    global began
    sh("""systemctl stop kubelet; systemctl reset-failed; systemctl start containerd
          rm -rf /etc/kubernetes/manifests/*
          for id in $(ctr -n k8s.io containers ls -q); do
            ctr -n k8s.io tasks rm -f $id; ctr -n k8s.io containers rm $id
          done; systemctl stop containerd""")
    names = {"kubelet": KUBELET, "containerd": CONTAINERD, "flags": FLAGS}
    lay(FILES | {names[name]: FILES[names[name]] + text for name, text in appended.items()})
    began = time.time()
    sh("systemctl start containerd; systemctl start kubelet")


def until_logged(pattern):
    until(lambda: sh(f"journalctl -u kubelet -o cat -S @{began:.0f} --grep '{pattern}' -q"))


def unit_says(name):
    return sh(f"systemctl show kubelet --value -p {name}")


def record(name):
    from confmerge._host import sockets
    from confmerge.containerd._node import cri
    from confmerge.systems._kubelet.health import DEVICE_SOCKET
    from confmerge.systems.systemd._manager import show_command

    answers = {"time": time.time(), "uptime": time.monotonic(), "units": {}, "journals": {}, "cri": {}}
    for unit in "kubelet.service", "containerd.service":
        answers["units"][unit] = sh(" ".join(show_command(unit)))
        entries = map(json.loads, sh(f"journalctl -u {unit} -a -o json -S @{began:.0f}").splitlines())
        fields = "__REALTIME_TIMESTAMP", "INVOCATION_ID", "_SYSTEMD_INVOCATION_ID", "MESSAGE"
        answers["journals"][unit] = [
            " ".join(entry.get(field, "-") for field in fields)
            for entry in entries
            if entry["MESSAGE"] and not re.match(NOISE, entry["MESSAGE"])
        ]
    answers["listening"] = [path for path in (SOCKET, DEVICE_SOCKET) if sockets.listener(path)]
    if SOCKET in answers["listening"]:
        for method in "Status", "ListPodSandbox", "ListContainers":
            answers["cri"][method] = sockets.call(
                SOCKET, f"/runtime.v1.RuntimeService/{method}", b""
            ).message.hex()
        for sandbox in cri.sandboxes(SOCKET):
            request = b"\x0a\x40" + sandbox.id.encode()
            reply = sockets.call(SOCKET, "/runtime.v1.RuntimeService/PodSandboxStatus", request)
            answers["cri"][sandbox.id] = reply.message.hex()
    answers["files"] = {path: text for path in FILES if (text := Path(path).read_text()) != FILES[path]}
    in_vm.ANSWERS[name] = answers


def expect(name, *errors, words="", place=None, options=(), prefix=()):
    """Record the node, and assert that `doctor` gives these errors. The first has the words and the place."""
    if name:
        record(name)
    findings = confmerge("doctor", *options, prefix=prefix)[1]["findings"]
    for found in findings:
        print(f"  {found['severity']} {found['file']}:{found['line']} {found['code']} {found['message']}")
    found = [found for found in findings if found["severity"] == "error"]
    assert [one["code"] for one in found] == list(errors)
    if errors:
        assert words in json.dumps(found[0])
        assert place in (None, (found[0]["file"], found[0]["line"]))
    return [found["code"] for found in findings]


def expect_one_error(words):
    """For a fault that a rule may foresee too, so that the error's code may be the rule's."""
    (error,) = (found for found in confmerge("doctor")[1]["findings"] if found["severity"] == "error")
    assert words in json.dumps(error), error


def a_sound_node_and_then_faults_beside_its_pod():
    start()
    add_pod("first")
    until(lambda: running_tasks() == 2)
    assert not expect("sound")
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    assert "not-checked" in expect(None, prefix=as_nobody)
    add_pod("typo", command=["/absent"])
    add_pod("sysctl", {"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "x"}]}})
    until_logged("Error syncing.*RunContainerError")
    until_logged("Error syncing.*CreatePodSandbox")
    expect("own faults")
    sh("rm /etc/kubernetes/manifests/typo.json /etc/kubernetes/manifests/sysctl.json")

    lay({NETWORK: FILES[NETWORK].replace('"cni0"', '"eth0"')})
    time.sleep(2)
    add_pod("second")
    until_logged("Error syncing.*second")
    add_pod("host", {"hostNetwork": True})
    until(lambda: running_tasks() == 4)
    expect("network refuses", "pods-failing", words="is not a bridge", place=(NETWORK, 2))
    lay({NETWORK: FILES[NETWORK]})
    until(lambda: running_tasks() == 6)
    expect("cured")

    sh("systemctl kill -s STOP kubelet")
    expect(None, "kubelet-unhealthy", words="timed out")
    sh("systemctl kill -s KILL kubelet")
    until(lambda: unit_says("NRestarts") == "1")
    expect("killed once")


def a_crash_loop():
    with taken_port(10300):
        start(kubelet="port: 10300\n")
        until(lambda: unit_says("SubState") == "auto-restart")
        record("port taken")
        until(lambda: unit_says("NRestarts") == "1")
        expect("loop while active", "service-down", words="address already in use", place=(KUBELET, 7))
        expect(None, "service-down", words="already in use", options=["--root", "/host"], prefix=IN_CONTAINER)
    until(lambda: unit_says("SubState") == "running")
    expect("loop is over")


def last_words_of_each_form():
    for name, files in {
        "panic": {"kubelet": "featureGates:\n  Absent: true\n"},
        "several lines": {"flags": "KUBELET_EXTRA_ARGS=--node-labels=node-role.kubernetes.io/worker=\n"},
        "late": {"kubelet": "kubeReservedCgroup: /absent\nenforceNodeAllocatable: [kube-reserved]\n"},
    }.items():
        start(**files)
        until(lambda: unit_says("SubState") == "auto-restart")
        record(name)
    expect_one_error("Failed to start ContainerManager")


def containerd_dies():
    with taken_port(9999):
        start(containerd='[metrics]\naddress = "127.0.0.1:9999"\n')
        until(lambda: unit_says("SubState") == "auto-restart")
        expect("containerd dies", "service-down", words="metrics endpoint", place=(CONTAINERD, 8))


def the_sandbox_image_cannot_be_pulled():
    start(containerd='[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "example.test/absent:1"\n')
    add_pod("first")
    until_logged("Error syncing")
    expect("sandbox image", "pods-failing", words="failed to pull", place=(CONTAINERD, 8))


def every_pod_is_rejected():
    start(kubelet="kubeReserved: {cpu: 1990m}\n")
    add_pod("first", resources={"requests": {"cpu": "100m"}})
    until_logged("admi(t|ssion)")
    expect("rejected", "pods-failing", words="rejected")


def the_health_port_is_taken():
    sh("systemctl stop kubelet")
    with taken_port(10248):
        start()
        until_logged("Plugin Manager")
        assert "kubelet-unhealthy" in expect("health port taken")


def the_network_is_not_ready():
    sh("systemctl stop containerd; use-containerd 2")
    start()
    lay({NETWORK: FILES[NETWORK].replace("1.0.0", "1.1.0")})
    add_pod("first")
    until_logged("Error syncing")
    record("network not ready")
    expect_one_error("NetworkReady is false")


CASES = [
    a_sound_node_and_then_faults_beside_its_pod,
    a_crash_loop,
    last_words_of_each_form,
    containerd_dies,
    the_sandbox_image_cannot_be_pulled,
    every_pod_is_rejected,
    the_health_port_is_taken,
    the_network_is_not_ready,  # last, since containerd 2 rewrites its database
]


def in_the_machine():
    set_up()
    return in_vm.run_cases(CASES, lambda case: case())


if __name__ == "__main__":
    in_vm.main(__file__, __doc__, in_the_machine)
