"""Hold `--system kubelet --restart` to a real kubelet, in the emulated machine: kubelet_restarts.py VM

VM is the folder that `.ci/node/vm build` made. Each case changes the config of a kubelet that runs a pod,
and asserts on the outcome and on the node. It takes about four minutes, and exits with 1 if a case fails.
"""

import subprocess
import sys
from pathlib import Path

import in_vm
from vm_node import (
    FILES,
    FLAGS,
    IN_CONTAINER,
    KUBELET,
    add_pod,
    confmerge,
    lay,
    running_tasks,
    set_up,
    sh,
    taken_port,
    until,
)

DROP_INS = Path("/etc/kubernetes/kubelet.conf.d")
RESTART = "systemctl restart kubelet"
CPU_STATE = Path("/var/lib/kubelet/cpu_manager_state")


def words_to_install(fragment, restart):
    Path("/job/fragment.yaml").write_text(fragment)
    return ["install", "50-case", "/job/fragment.yaml", "--system", "kubelet", "--restart", restart]


def change(*words, prefix=()):
    code, said = confmerge(*words, prefix=prefix)
    print(f"  {said.get('message') or {key: said[key] for key in ('restarted', 'restart_required')}}")
    assert code == (2 if "code" in said else 0), said
    return said


def assert_verified(said):
    assert (said["restarted"], said["restart_required"]) == (True, False), said
    assert "not-checked" not in [found["code"] for found in said["warnings"]], said
    assert_well()


def assert_rolled_back(said, words):
    assert (said["code"], said["rolled_back"], said["recovered"]) == ("restart-failed", True, True), said
    assert words in said["message"], said
    assert not list(DROP_INS.iterdir())
    assert_well()


def assert_well():
    assert sh("curl -s http://127.0.0.1:10248/healthz") == "ok"
    assert running_tasks() == 2


def a_good_change():
    assert_verified(change(*words_to_install("maxPods: 50\n", RESTART)))
    (DROP_INS / "50-case.conf").unlink()


def a_port_that_is_taken():
    with taken_port(10300):
        said = change("set", "port", "10300", "--system", "kubelet", "--restart", RESTART)
    assert_rolled_back(said, "10300: bind: address already in use")
    assert Path(KUBELET).read_text() == FILES[KUBELET]


def a_late_death_that_leaves_its_state_and_uses_up_the_start_limit():
    """The cgroup is there while the change is proven. Only the container manager finds that it has gone."""
    limit, cgroup = (
        Path("/etc/systemd/system/kubelet.service.d/limit.conf"),
        Path("/sys/fs/cgroup/gone.slice"),
    )
    lay({limit: "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n[Service]\nRestartSec=0\n"})
    sh("systemctl daemon-reload")
    cgroup.mkdir()
    CPU_STATE.unlink()  # as one must, to change the policy
    fragment = """cpuManagerPolicy: static
kubeReserved: {cpu: 500m}
kubeReservedCgroup: /gone
enforceNodeAllocatable: [pods, kube-reserved]
"""
    try:
        said = change(*words_to_install(fragment, f"sh -c 'rmdir {cgroup}; {RESTART}'"))
    finally:
        limit.unlink()
        sh("systemctl daemon-reload")
    assert_rolled_back(said, "Failed to start ContainerManager")
    assert '"none"' in CPU_STATE.read_text()


def a_run_that_is_killed_after_its_restart():
    with taken_port(10300):
        words = words_to_install("readOnlyPort: 10300\n", f"sh -c '{RESTART}; kill -9 $(cat /job/pid)'")
        killed = subprocess.Popen([sys.executable, "-m", "confmerge", *words])
        Path("/job/pid").write_text(str(killed.pid))
        assert killed.wait() == -9
        assert_rolled_back(change(*words[:-1], RESTART), "address already in use")


def from_a_container_without_the_hosts_network_and_processes():
    restart = f"chroot /host env SYSTEMCTL_FORCE_BUS=1 SYSTEMD_IGNORE_CHROOT=1 {RESTART}"
    options = "--root", "/host", "--restart-timeout", "20"
    assert_verified(change(*words_to_install("maxPods: 60\n", restart), *options, prefix=IN_CONTAINER))
    (DROP_INS / "50-case.conf").unlink()
    with taken_port(10300):
        said = change(*words_to_install("port: 10300\n", restart), *options, prefix=IN_CONTAINER)
    assert_rolled_back(said, "no kubelet has finished starting")


CASES = [
    a_good_change,
    a_port_that_is_taken,
    a_late_death_that_leaves_its_state_and_uses_up_the_start_limit,
    a_run_that_is_killed_after_its_restart,
    from_a_container_without_the_hosts_network_and_processes,
]


def in_the_machine():
    set_up()
    DROP_INS.mkdir(parents=True)
    lay({FLAGS: f"KUBELET_EXTRA_ARGS=--config-dir={DROP_INS}\n"})
    add_pod("probe")
    sh("systemctl start kubelet")
    until(lambda: running_tasks() == 2)
    return in_vm.run_cases(CASES, lambda case: case())


if __name__ == "__main__":
    in_vm.main(__file__, __doc__, in_the_machine)
