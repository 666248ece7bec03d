"""`doctor` on a live node, judged by the answers of a real one."""

import re
import socket
from types import SimpleNamespace

import pytest
from live_node import LiveNode
from real.vm_node import CONTAINERD, FILES, FLAGS, KUBELET, NETWORK

import confmerge
from confmerge._doctor import live
from confmerge._doctor.inquiry import Inquiry
from confmerge._host import sockets
from confmerge._host.files import Files
from confmerge.containerd._node import cri
from confmerge.systems._kubelet.health import DEVICE_SOCKET
from confmerge.systems.systemd import _manager

from sound_nodes import KUBELET_UNIT

KLOG = "E1231 02:06:51.885974    1064 server.go:199] "
NO_SHIM = "failed to start shim: fork/exec: resource temporarily unavailable"
MULTUS = "failed to setup network for sandbox: plugin type=multus failed (add): Unauthorized"


@pytest.fixture
def node(tmp_path, monkeypatch):
    return LiveNode(tmp_path, monkeypatch)


def findings(node, **options):
    """All but `restart-pending`, since the files here have other times than the recording."""
    ignore = ["restart-pending", *options.pop("ignore", ())]
    return confmerge.doctor(node.root, "1.7", kubelet="1.34", ignore=ignore, **options).findings


def faults(node, **options):
    return [found for found in findings(node, **options) if found.severity != "note"]


def verdict(node):
    return [(found.code, found.severity) for found in faults(node)]


def unasked(node):
    return " ".join(found.message for found in findings(node) if found.code == "not-checked")


def fails(node, pod, cause, reason="CreatePodSandboxError", ago=0.0):
    error = rf"failed to \"Step\" for \"{pod}\" with {reason}: \"{cause}\""
    node.log(f'{KLOG}"Error syncing pod, skipping" err="{error}" pod="a/{pod}" podUID="{pod}"', ago)


def pass_time(node, seconds):
    node.slept += seconds


@pytest.mark.parametrize("name", ["sound", "own faults", "cured", "killed once", "loop is over"])
@pytest.mark.sample(3)
def test_a_sound_node(node, name):
    node.lay(name)
    if DEVICE_SOCKET not in node.answers["listening"]:
        node.after(3, lambda: node.answers["listening"].append(DEVICE_SOCKET))
    assert (verdict(node), unasked(node)) == ([], "")


def test_a_sound_node_is_asked_once_and_without_a_wait_whatever_its_release(node):
    node.lay("sound")
    confmerge.doctor(node.root, kubelet="1.34")
    assert [words[:2] for words in node.commands if words[0] == "systemctl"] == [["systemctl", "show"]] * 2
    assert (len(node.commands) <= 6, node.slept) == (True, 0)


@pytest.mark.parametrize(
    ("name", "code", "place", "words"),
    [
        ("port taken", "service-down", (KUBELET, 7), "Failed to listen and serve: listen tcp 0.0.0.0:10300"),
        ("late", "service-down", (KUBELET, 7), "Failed to start ContainerManager: "),
        ("containerd dies", "service-down", (CONTAINERD, 8), "failed to get listener for metrics endpoint"),
        ("sandbox image", "pods-failing", (CONTAINERD, 8), 'failed to get sandbox image "example.test/'),
        ("network refuses", "pods-failing", (NETWORK, 2), '"eth0" already exists but is not a bridge'),
        ("rejected", "pods-failing", (KUBELET_UNIT, None), "every new pod is rejected (default/first-node)"),
    ],
)
@pytest.mark.sample(3)
def test_a_fault_that_no_file_shows_is_one_error_in_the_daemons_words(node, name, code, place, words):
    node.lay(name)
    (found,) = faults(node)
    assert (found.code, found.severity, (found.file, found.line)) == (code, "error", place)
    assert words in found.message


@pytest.mark.parametrize(
    ("name", "place", "words"),
    [
        ("panic", (KUBELET, 8), "panic: failed to merge"),
        ("several lines", (FLAGS, 1), "[node-role.kubernetes.io/worker] --node-labels in the"),
    ],
)
def test_a_predicted_fault_is_reported_once_and_cannot_be_ignored_away(node, name, place, words):
    node.lay(name)
    (predicted,) = faults(node)
    assert (predicted.code != "service-down", words in predicted.related[0].message) == (True, True)
    (found,) = faults(node, ignore=[predicted.code])
    assert (found.code, (found.file, found.line), words in found.message) == ("service-down", place, True)


def test_a_network_that_is_not_ready(node):
    node.lay("network not ready", {NETWORK: FILES[NETWORK]})
    (found,) = faults(node)
    assert (found.code, found.file, "missing containerID" in found.message) == (
        "cri-not-ready",
        NETWORK,
        True,
    )
    (node.root / NETWORK[1:]).unlink()
    assert verdict(node) == [("cni-not-ready", "error")]


def test_a_loop_is_seen_while_the_unit_is_active(node):
    node.lay("loop while active")
    node.set_unit("kubelet.service", ActiveState="active", SubState="running")
    node.answers["listening"].append(DEVICE_SOCKET)  # a server may fail after the kubelet has made its socket
    node.after(1, lambda: node.set_unit("kubelet.service", ActiveState="activating", SubState="auto-restart"))
    (found,) = faults(node)
    assert found.message.startswith("the kubelet keeps dying (NRestarts=1): Failed to listen and serve")


def restarted(node, unit, age, deaths, lines):
    """The unit's process is `age` seconds old. Each earlier one logged `lines`, and lived for 120 s."""
    start = int((node.answers["uptime"] - age) * 1e6)
    node.set_unit(unit, NRestarts=deaths, ExecMainStartTimestampMonotonic=start)
    for number in range(deaths):
        end = int((node.time() - age - 130 * number - 10) * 1e6)
        began, of_systemd, of_daemon = end - 120 * 10**6, f"run{number} -", f"- run{number}"
        node.answers["journals"][unit][:0] = [
            f"{began} {of_systemd} Starting {unit}...",
            *(f"{began} {of_systemd if line.startswith('Started') else of_daemon} {line}" for line in lines),
            f"{end} {of_systemd} {unit}: A process of this unit has been killed by the OOM killer.",
            f"{end} {of_systemd} {unit}: Main process exited, code=killed, status=9/KILL",
        ]


@pytest.mark.parametrize(
    ("age", "deaths", "noise", "is_error"),
    [(30, 2, 0, True), (30, 2, 1600, True), (30, 1, 0, False), (400, 2, 0, False)],
)
def test_a_loop_that_is_too_slow_to_watch(node, age, deaths, noise, is_error):
    node.lay("sound")
    lines = [f'I{KLOG[1:]}"Starting Kubelet Plugin Manager"', *[f'I{KLOG[1:]}"Syncing"'] * noise]
    restarted(node, "kubelet.service", age, deaths, lines)
    assert ["OOM killer" in found.message for found in faults(node)] == ([True] if is_error else [])
    assert node.slept == 0


@pytest.mark.parametrize(("line", "is_error"), [("Started containerd.service.", True), ("loading", False)])
def test_a_daemon_that_has_got_further_than_before_is_in_no_loop(node, line, is_error):
    node.lay("sound")
    restarted(node, "containerd.service", 40, 2, [line])
    assert verdict(node) == ([("service-down", "error")] if is_error else [])


def test_a_daemon_that_is_being_stopped_is_not_stuck(node):
    node.lay("sound")
    pass_time(node, 86400)
    node.set_unit("containerd.service", ActiveState="deactivating", SubState="stop-sigterm", Job="12")
    assert (verdict(node), "still starting" in unasked(node)) == ([], True)


@pytest.mark.parametrize(("name", "errors"), [("sound", []), ("port taken", [("service-down", "error")])])
def test_a_systemd_without_invocations_and_counts(node, name, errors):
    node.lay(name)
    if errors:
        (node.root / DEVICE_SOCKET[1:]).unlink()  # as on a node whose kubelet has never started
    for unit, answer in node.answers["units"].items():
        node.answers["units"][unit] = re.sub("(?m)^(NRestarts|InvocationID)=.*\n", "", answer)
    node.failures["journalctl"] = 1, b"", "unrecognized option"
    assert verdict(node) == errors


def starting(node):
    node.lay("sound")
    node.answers["listening"].remove(DEVICE_SOCKET)
    node.set_unit("kubelet.service", ExecMainStartTimestampMonotonic=int(node.answers["uptime"] * 1e6))


def test_a_kubelet_that_is_starting_is_not_dead_until_it_has_had_its_time(node):
    starting(node)
    journal = node.answers["journals"]["kubelet.service"]
    journal[:] = [entry for entry in journal if "Plugin Manager" not in entry]
    assert [found.message[:29] for found in findings(node)] == ["the kubelet is still starting"]
    pass_time(node, 60)
    node.log(KLOG + '"Container runtime not ready" err="RuntimeReady=false"')
    (found,) = faults(node)
    assert found.message.endswith("starting after 80 s: Container runtime not ready: RuntimeReady=false")


def test_a_kubelet_whose_socket_was_deleted_is_not_stuck(node):
    starting(node)
    pass_time(node, 60)
    assert verdict(node) == []


def test_a_stopped_unit_is_an_error_unless_something_else_runs_the_daemon(node):
    node.lay("sound")
    node.set_unit("kubelet.service", ActiveState="inactive", SubState="dead")
    assert verdict(node) == []
    node.answers["listening"].remove(DEVICE_SOCKET)
    assert [found.message for found in faults(node)] == [
        "the kubelet is not running: kubelet.service is inactive (dead)"
    ]


def test_last_words_keep_no_credential(node):
    node.lay("port taken", {FLAGS: "KUBELET_EXTRA_ARGS=--manifest-url-header=X-Auth-Token:c0rrect-h0rse\n"})
    words = "x" * 242 + " cannot use X-Auth-Token:c0rrect-h0rse at https://me:b4ttery@a.test " + "y" * 400
    journal = node.answers["journals"]["kubelet.service"]
    journal[:] = [entry.replace("listen tcp", words) for entry in journal]
    shown = str([found.to_dict() for found in findings(node)])
    assert ("cannot use" in shown, "c0r" in shown, "b4t" in shown) == (True, False, False)


@pytest.mark.parametrize(
    ("failures", "severity"),
    [
        ([("new", NO_SHIM)], "error"),
        ([("new", NO_SHIM, "CreatePodSandboxError", ago) for ago in (52, 40)], "error"),
        ([("new", NO_SHIM, "CreatePodSandboxError", 40)], "note"),  # it was deleted as it started
        ([(name, MULTUS) for name in ("web", "db")], "note"),
        ([(name, MULTUS) for name in ("web", "db", "api")], "error"),
        ([(name, "no users found", "CreateContainerError") for name in ("web", "db")], "note"),
        ([("new", NO_SHIM, "CreatePodSandboxError", 200)], None),  # it is no longer tried
        (
            [("new", NO_SHIM, "CreatePodSandboxError", 660), ("new", NO_SHIM)],
            None,
        ),  # another has started since
        ([("new", "OCI runtime create failed: unforeseen")], "note"),
        ([("new", "no runtime for gvisor is configured")], "note"),
        ([("new", "no space left", "CreateContainerError")], "note"),
        ([(name, "no space left", "CreateContainerError") for name in ("web-x7k2p", "web-9zq4b")], "note"),
        ([(name, "no space left", "CreateContainerError") for name in ("web-x7k2p", "db-0")], "error"),
        ([(name, "no route", "ErrImagePull") for name in ("web", "db")], "note"),
        ([(name, "back-off 10s", "CrashLoopBackOff") for name in ("web", "db")], None),
    ],
)
@pytest.mark.sample(4)
def test_new_pods_that_fail_beside_an_old_one(node, failures, severity):
    node.lay("sound")
    pass_time(node, 600)
    for failure in failures:
        fails(node, *failure)
    assert (
        next((found.severity for found in findings(node) if found.code == "pods-failing"), None) == severity
    )


@pytest.mark.parametrize(
    ("failure", "severity"),
    [
        (("new", "cannot load seccomp profile", "CreateContainerError"), "error"),
        (("new", "back-off 10s", "CrashLoopBackOff"), "error"),
        (("new", "exec: absent: not found", "RunContainerError"), "warning"),
        (("new", NO_SHIM, "CreatePodSandboxError", 60), None),  # before the services' start
    ],
)
def test_a_pod_that_fails_where_nothing_runs(node, failure, severity):
    node.lay("health port taken")
    fails(node, *failure)
    assert verdict(node) == ([("pods-failing", severity)] if severity else [])


def test_containerds_journal_stands_in_for_a_kubelet_that_logs_elsewhere(node):
    node.lay("sandbox image")
    node.answers["journals"]["kubelet.service"] = []
    (found,) = faults(node)
    assert found.message.startswith("every new pod fails (default/first-node): failed to get sandbox image")


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("Skipping pod synchronization", ("pods-failing", "error")),
        ("Unable to register node with API server", ("not-registered", "warning")),
    ],
)
def test_a_complaint_counts_once_it_has_lasted(node, message, fault):
    node.lay("sound")
    for _ in range(8):
        assert node.slept > 10 or verdict(node) == []
        pass_time(node, 5)
        node.log(f'{KLOG}"{message}" err="no answer"')
    assert verdict(node) == [fault]


def test_a_cri_that_lists_no_pods_hides_no_complaint(node, monkeypatch):
    def time_out(path):
        raise socket.timeout

    node.lay("sound")
    monkeypatch.setattr(cri, "sandboxes", time_out)
    assert (verdict(node), "did not list its pods" in unasked(node)) == ([], True)
    for _ in range(8):
        pass_time(node, 5)
        node.log(f'{KLOG}"Skipping pod synchronization" err="PLEG is not healthy"')
    assert verdict(node) == [("pods-failing", "error")]


@pytest.mark.parametrize(
    "words",
    [
        "Get https://a.test/b?se=2026&sig=c0rrect%3D&sp=r: EOF",
        "Get https://a.test/b?Expires=1&Signature=c0rrect&Key-Pair-Id=K: EOF",
        "Get https://a.test/b?X-Goog-Signature=c0rrect: EOF",
        "sent Authorization: Basic c0rrectaGk=: EOF",
    ],
)
def test_a_failed_pull_shows_no_signature_or_login(node, words):
    node.lay("sound")
    pass_time(node, 600)
    fails(node, "web", words, "ErrImagePull")
    shown = str([found.to_dict() for found in findings(node)])
    assert ("EOF" in shown, "c0r" in shown) == (True, False)


def test_a_kubelet_that_hangs_may_have_left_the_journal(node):
    node.lay("sound")
    node.health, node.answers["journals"]["kubelet.service"] = socket.timeout(), []
    assert verdict(node) == [("kubelet-unhealthy", "error")]


@pytest.mark.parametrize(("host", "asked"), [("localhost", ["127.0.0.1"]), ("::1", ["::1"]), ("a.test", [])])
def test_the_health_endpoint_is_asked_only_at_an_address(node, monkeypatch, host, asked):
    node.lay("sound", {KUBELET: FILES[KUBELET] + f'healthzBindAddress: "{host}"\n'})
    hosts = []
    monkeypatch.setattr(sockets, "http_get", lambda host, *_: hosts.append(host) or node.health)
    assert (verdict(node), hosts) == ([], asked)


@pytest.mark.parametrize(("name", "severity"), [("health port taken", "warning"), ("sound", "error")])
def test_a_health_endpoint_that_does_not_answer(node, name, severity):
    node.lay(name)
    node.health = socket.timeout()
    assert verdict(node) == [("kubelet-unhealthy", severity)]
    node.lay(name, {KUBELET: FILES[KUBELET] + "healthzPort: 0\n"})
    assert verdict(node) == []


@pytest.mark.parametrize(
    ("program", "failure", "note"),
    [
        ("systemctl", FileNotFoundError(2, "No such file"), "cannot run systemctl"),
        ("systemctl", (None, b"", ""), "did not end in 10 s"),
        ("journalctl", FileNotFoundError(2, "No such file"), "cannot run journalctl"),
        ("journalctl", (None, b"", ""), "did not end in 10 s"),
        ("journalctl", (0, b"", ""), "no system journal"),
        ("journalctl", (1, b"", "unrecognized option"), "unrecognized option"),
    ],
)
@pytest.mark.sample(2)
def test_what_could_not_be_asked_is_said_and_a_dead_kubelet_is_still_an_error(node, program, failure, note):
    node.failures[program] = failure
    node.lay("sound")
    assert (verdict(node), note in unasked(node)) == ([], True)
    node.lay("port taken")
    assert (verdict(node), note in unasked(node)) == ([("service-down", "error")], True)


def test_another_network_and_no_h2(node, monkeypatch):
    node.lay("sound")
    node.has_network, node.health = False, ConnectionRefusedError(111, "refused")
    monkeypatch.setattr(live, "has_client", lambda: False)
    assert verdict(node) == []
    assert all(words in unasked(node) for words in ("network namespace", "h2 package"))


def test_a_copy_an_upgrade_and_a_write_ask_nothing(node, monkeypatch):
    node.lay("port taken")
    assert faults(node, upgrade_to=["2.1", "kubelet=1.34"]) == []
    confmerge.containerd.Node("1.7", node.root).plan_set("oom_score", -999)
    monkeypatch.setattr(_manager, "is_managed", lambda files: False)
    node.answers["listening"] = []
    assert (findings(node), node.commands, node.slept) == ([], [], 0)


@pytest.mark.parametrize(
    ("user", "is_here", "help"),
    [
        (0, True, "read the services' logs where this node keeps them"),
        (0, False, "run `doctor` on the node itself"),
        (1000, True, "run `doctor` as root"),
        (1000, False, "run `doctor` as root, on the node itself"),
    ],
)
def test_a_help_asks_only_for_what_is_not_so_already(tmp_path, monkeypatch, user, is_here, help):
    monkeypatch.setattr("os.geteuid", lambda: user)
    monkeypatch.setattr("confmerge._doctor.inquiry.systemctl_reaches", lambda files: False)
    inquiry = Inquiry(SimpleNamespace(files=Files(None if is_here else tmp_path), running=lambda: None))
    inquiry.journal_not_read(_manager.NoAnswerError("no journal"), confmerge.Origin("kubelet.service"))
    assert [note.help for note in inquiry.unasked.values()] == [help]
