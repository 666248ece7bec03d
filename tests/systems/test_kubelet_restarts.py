"""The kubelet's restart, judged by the answers of a real node."""

import os

import pytest
from live_node import LiveNode
from real.vm_node import FILES, KUBELET

from confmerge import RestartError, systems
from confmerge._host import sockets
from confmerge.systems._kubelet.health import DEVICE_SOCKET
from confmerge.systems.systemd import _manager

from support import write

STATE = "var/lib/kubelet/cpu_manager_state"


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = LiveNode(tmp_path, monkeypatch)
    node.lay("sound")
    return node


def without_systemd(monkeypatch):
    monkeypatch.setattr(_manager, "is_managed", lambda files: False)


def comes_up(node):
    """A new kubelet, which takes five seconds to start."""
    node.slept += 1
    now, uptime = node.time(), node.answers["uptime"] + 1000
    node.become("sound", InvocationID=f"at-{node.slept}", ExecMainStartTimestampMonotonic=int(uptime * 1e6))
    node.answers |= {"time": now, "uptime": uptime}
    node.answers["listening"].remove(DEVICE_SOCKET)
    node.after(5, lambda: node.answers["listening"].append(DEVICE_SOCKET))


def change(node, *outcomes, key="maxPods", value=50):
    """Each restart brings the next outcome about: a recording's name, or a function of the node."""
    pending = list(outcomes)

    def restart():
        outcome = pending.pop(0)
        node.become(outcome) if isinstance(outcome, str) else outcome(node)

    return systems.KUBELET.set(key, value, root=node.root, restart=restart)


def failure(node, *outcomes):
    before = (node.root / KUBELET[1:]).read_text()
    with pytest.raises(RestartError) as caught:
        change(node, *outcomes)
    assert (caught.value.rolled_back, (node.root / KUBELET[1:]).read_text()) == (True, before)
    return caught.value


@pytest.mark.parametrize("has_systemd", [True, False])
def test_a_new_kubelet_is_waited_for_and_then_watched(node, monkeypatch, has_systemd):
    if not has_systemd:
        without_systemd(monkeypatch)
    result = change(node, comes_up)
    assert (result.restarted, result.restart_required, result.warnings) == (True, False, [])
    assert 15 <= node.slept < 18
    assert (["systemctl", "reset-failed", "--", "kubelet.service"] in node.commands) == has_systemd


def dies_late(node):
    comes_up(node)
    node.after(12, lambda: node.become("late"))


def is_restarted_unseen(node):
    comes_up(node)
    node.after(2, lambda: node.set_unit("kubelet.service", NRestarts=1, InvocationID="again"))


def loses_its_health(node):
    comes_up(node)
    node.health = ConnectionRefusedError(111, "Connection refused")


def reads_other_files(node):
    comes_up(node)
    node.command_line = b"/bin/kubelet\0--config\0/etc/other.yaml\0"


def answers_now_and_then(node):
    loses_its_health(node)
    for second in (5, 40):
        node.after(second, lambda: setattr(node, "health", (200, b"ok")))
        node.after(second + 3, lambda: setattr(node, "health", ConnectionRefusedError(111, "refused")))


def keeps_a_flag_that_its_unit_has_lost(node):
    comes_up(node)
    node.command_line = f"/bin/kubelet\0--config={KUBELET}\0--max-pods=30\0".encode()
    node.set_unit("kubelet.service", NeedDaemonReload="yes")


def fails_to_start(node):
    node.become("panic")
    raise RuntimeError("the job failed")


def recovers(node):
    node.health = 200, b"ok"
    comes_up(node)


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ("port taken", "with the result exit-code: Failed to listen and serve: listen tcp 0.0.0.0:10300"),
        (dies_late, "Failed to start ContainerManager"),
        (is_restarted_unseen, "systemd has started it again"),
        (loses_its_health, "after 60 s, http://127.0.0.1:10248/healthz does not say `ok`"),
        (answers_now_and_then, "after 60 s, http://127.0.0.1:10248/healthz does not say `ok`"),
        (keeps_a_flag_that_its_unit_has_lost, "still has --max-pods, which beats its files"),
        (reads_other_files, f"no flag of the new kubelet names {KUBELET}"),
        (fails_to_start, "the job failed; kubelet said: panic: failed to merge"),
        (lambda node: None, "after 60 s, systemd has not started kubelet.service anew"),
    ],
)
@pytest.mark.sample(2)
def test_a_bad_restart_is_rolled_back(node, outcome, cause):
    error = failure(node, outcome, recovers)
    assert (error.code, error.recovered, cause in error.message) == ("restart-failed", True, True), error


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ("port taken", f"nothing listens on {DEVICE_SOCKET}: Failed to listen and serve"),
        (dies_late, "did not stay up"),
        (lambda node: None, "still the old one"),
    ],
)
def test_a_bad_restart_is_rolled_back_without_systemd(node, monkeypatch, outcome, cause):
    without_systemd(monkeypatch)
    assert cause in failure(node, outcome, recovers).message


def test_an_old_kubelet_that_finishes_starting_is_not_a_new_one(node, monkeypatch):
    without_systemd(monkeypatch)
    node.answers["listening"].remove(DEVICE_SOCKET)
    error = failure(node, lambda node: node.answers["listening"].append(DEVICE_SOCKET), recovers)
    assert "still the old one" in error.message


def test_the_health_endpoint_is_not_asked_if_it_is_off_or_in_another_network(node):
    assert change(node, loses_its_health, key="healthzPort", value=0).restarted
    node.has_network = False
    assert change(node, loses_its_health, key="healthzPort", value=10300).restarted


def test_a_kubelet_that_was_down_before(node):
    node.become("port taken")
    error = failure(node, "loop while active", "late")
    assert (error.code, error.recovered, "was down before" in error.message) == ("service-down", False, True)
    assert [(found.code, found.severity) for found in change(node, comes_up).warnings] == [
        ("service-down", "warning")
    ]


@pytest.mark.parametrize("was_there", [False, True])
def test_a_rollback_deletes_only_the_state_that_the_failed_kubelet_has_made(node, was_there):
    def writes_state_and_dies(node):
        write(node.root, {STATE: '{"policyName": "none"}'})
        node.become("late")

    if was_there:
        write(node.root, {STATE: '{"policyName": "none"}'})
    failure(node, writes_state_and_dies, recovers)
    assert (node.root / STATE).exists() == was_there


def test_the_run_after_a_kill_rolls_back(node):
    def is_killed(node):
        write(node.root, {STATE: '{"policyName": "none"}'})
        node.become("late")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        change(node, is_killed)
    with pytest.raises(RestartError, match=r"ContainerManager.*has recovered"):
        change(node, recovers)
    assert ((node.root / KUBELET[1:]).read_text(), (node.root / STATE).exists()) == (FILES[KUBELET], False)


def test_a_change_that_awaits_its_restart(node):
    node.answers["time"] = (node.root / KUBELET[1:]).stat().st_ctime + 1000
    socket = node.root / DEVICE_SOCKET[1:]
    systems.KUBELET.set("maxPods", 50, root=node.root)
    os.utime(socket, (1, 1))
    assert tuple(systems.KUBELET.set("maxPods", 50, root=node.root)) == (False, True)
    result = change(node, lambda node: (comes_up(node), os.utime(socket, (node.time(),) * 2)))
    assert (result.changed, result.restarted, result.restart_required) == (False, True, False)


def test_a_kubelet_that_cannot_be_seen_is_not_said_to_be_verified(node, monkeypatch):
    without_systemd(monkeypatch)
    (node.root / DEVICE_SOCKET[1:]).unlink()
    (node.root / DEVICE_SOCKET[1:]).parent.rmdir()
    result = change(node, lambda node: None)
    assert (result.restarted, [found.code for found in result.warnings]) == (True, ["not-checked"])


def test_a_kubelet_without_its_socket_is_judged_by_its_health_port(node, monkeypatch):
    def port_listener(port):
        return sockets.Listener(f"tcp-{len(restarts)}", int(node.time() * 1e9))

    restarts = []
    write(node.root, {KUBELET[1:]: FILES[KUBELET] + "featureGates: {DevicePlugins: false}\n"})
    monkeypatch.setattr(sockets, "port_listener", port_listener)
    assert change(node, lambda node: (comes_up(node), node.events.clear(), restarts.append(1))).restarted
