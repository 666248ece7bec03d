"""The checks that ask a live node: its services, their journals, CRI, and the kubelet's health endpoint.

A root on which nothing runs may be a copy or an image, so that is no fault.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from weakref import WeakKeyDictionary

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED, SERVICE_DOWN
from .._formats.go_logs import LogLine
from .._host.files import Files
from .._model.codes import Code
from .._model.errors import ConfigError, Origin
from .._model.frozen import replace
from .._writes.daemon import Trouble
from ..containerd._node import cri
from ..containerd._node.cri import CRI_DOWN
from ..containerd._node.running import has_client
from ..systems._kubelet.health import started_kubelet
from ..systems.systemd import Service, find_service
from ..systems.systemd._journal import lines_between
from ..systems.systemd._manager import NoAnswerError
from .inquiry import Inquiry, origin_of_unit
from .live_faults import CRI_NOT_READY, PODS_FAILING, with_evidence
from .pod_starts import POD_LINES, FailedPod, PodStarts, failed_pods
from .runtime_node import RuntimeNode
from .services import KUBELET_UNHEALTHY, KubeletService, RuntimeService

RESTART_PENDING = Code(
    "restart-pending",
    "warning",
    "The running daemon [would behave differently after a restart](restart.md#pending-restarts), or "
    "confmerge cannot rule that out. For CRI-O, which may have reloaded its files since, this is a note.",
)
NOT_REGISTERED = Code(
    "not-registered",
    "warning",
    "The running kubelet keeps failing to register with the API server, so it runs only static pods.",
)

_RECENT_SECONDS = 360.0  # the kubelet's longest back-off is five minutes
_HALTED, _UNREGISTERED = "Skipping pod synchronization", "Unable to register node"
_REGISTERED = "Successfully registered node"
# The node is examined once for each release that it may run, but is asked only once.
_answers: WeakKeyDictionary[Files, list[Finding]] = WeakKeyDictionary()


@check(
    SERVICE_DOWN,
    CRI_NOT_READY,
    PODS_FAILING,
    KUBELET_UNHEALTHY,
    NOT_REGISTERED,
    NOT_CHECKED,
    subject="the services that run",
    needs=lambda node: node.asks_daemon,
    in_proofs=False,
)
def check_services(node: RuntimeNode) -> list[Finding]:
    """Report a service that is dead or keeps dying, and a node on which every new pod fails."""
    if node.files not in _answers:
        inquiry = Inquiry(node)
        is_live = inquiry.runs_systemd or inquiry.runtime_listens()
        _answers[node.files] = [*_ask(inquiry), *inquiry.unasked.values()] if is_live else []
    return _answers[node.files]


@check(
    RESTART_PENDING,
    CRI_DOWN,
    NOT_CHECKED,
    subject="the daemon that runs",
    needs=lambda node: node.asks_daemon and node.is_loaded,
)
def check_daemon(node: RuntimeNode) -> Iterator[Finding]:
    """Report a daemon that runs on older files, or whose CRI does not work."""
    daemon, name = node.running(), node.runtime_name
    if not (listener := daemon.find()):
        is_reported = any(found.code == SERVICE_DOWN for found in _answers.get(node.files, ()))
        if (node.files.root is None or node.is_live) and not is_reported:
            message = f"nothing listens here, so {name} is not running, and only its files were judged"
            help = "mend any error, and start it; if it exits, its log says why"
            yield finding(NOT_CHECKED, Origin(daemon.address), message, help)
        return
    if changed := daemon.pending_file(listener):
        message = f"this has changed since {name} started, so the daemon may not run as its files say"
        found = finding(
            RESTART_PENDING, Origin(changed), message, f"mend any error first; {node.restart_help}"
        )
        yield replace(found, severity="note") if node.reloads_unseen else found
    if not has_client():
        message = "CRI was not asked whether it works and starts pods, since the h2 package is missing"
        yield finding(NOT_CHECKED, Origin(daemon.address), message, "install confmerge's extra `cri`")
    elif isinstance(answer := daemon.ask(), Trouble):
        help = "see the daemon's log; if it has only just started, ask again"
        if changed:
            help = f"it runs on older files; mend any other error, and restart {name}"
        yield finding(CRI_DOWN, Origin(daemon.address), answer.cause, help)


def _ask(inquiry: Inquiry) -> Iterator[Finding]:
    """Ask in the order in which a node comes up, and leave out what only follows from an earlier fault."""
    node = inquiry.node
    runtime, kubelet = RuntimeService(inquiry), KubeletService(inquiry, _kubelet_service(node))
    uses_runtime = node.serves_kubelet or not node.kubelet
    of_runtime = runtime.examine() if uses_runtime else None
    has_kubelet = kubelet.service or (node.serves_kubelet and runtime.is_well)
    of_kubelet = kubelet.examine() if has_kubelet else None
    if of_runtime and of_kubelet and inquiry.runtime.address in kubelet.words:
        of_runtime, of_kubelet = with_evidence(of_runtime, of_kubelet), None
    yield from filter(None, [of_runtime, of_kubelet])
    if kubelet.is_well:
        yield from kubelet.health_findings()
    elif has_kubelet and not kubelet.state and not of_kubelet:
        what, why = "the kubelet was not asked whether it runs", "neither its unit nor its socket answers"
        help = inquiry.help_to_reach("start the kubelet if it does not run; if it exits, its log says why")
        inquiry.could_not_ask(what, why, help, kubelet.origin)
    if node.serves_kubelet and runtime.is_well and has_client():
        with suppress(OSError):  # `check_daemon` reports a CRI that does not answer
            yield from _ask_cri(inquiry, runtime, kubelet)


def _kubelet_service(node: RuntimeNode) -> Service | None:
    if node.launch.distro and node.launch.distro.kubelet_unit:
        return find_service(node.files, node.launch.distro.kubelet_unit)
    return node.kubelet.service if node.kubelet else None


def _ask_cri(inquiry: Inquiry, runtime: RuntimeService, kubelet: KubeletService) -> Iterator[Finding]:
    inquiry.runtime_listens()  # this finds a socket that has moved
    socket = inquiry.files.real(inquiry.runtime.address)
    for name, holds, reason in cri.conditions(socket):
        if name in ("RuntimeReady", "NetworkReady") and not holds:
            networks = inquiry.node.networks if name == "NetworkReady" else []
            place = Origin(networks[0] if networks else inquiry.runtime.address)
            origin = inquiry.line_for(reason, runtime=True) or place
            daemon = inquiry.node.runtime_name
            message = inquiry.quoting(f"{daemon} says that {name} is false, so pods do not start", reason)
            yield finding(CRI_NOT_READY, origin, message, f"mend that; {daemon}'s log has more")
            return
    if kubelet.is_well and (service := kubelet.service or runtime.service):
        since = _last_start(inquiry, runtime, kubelet)
        yield from _ask_about_pods(inquiry, PodStarts(inquiry, socket), service, since)


def _ask_about_pods(inquiry: Inquiry, pods: PodStarts, service: Service, since: float) -> Iterator[Finding]:
    """`service` is the one whose journal has the kubelet's lines."""
    launch, unit, now = inquiry.node.launch, origin_of_unit(service), time.time()
    # A pod that was rejected is logged only once, so where nothing runs, all since the start counts.
    with _listing_pods(inquiry):
        if pods.has_ready_sandbox:
            since = max(since, now - _RECENT_SECONDS)
    lines = _lines(inquiry, service, since, now, "|".join([POD_LINES, _HALTED, _UNREGISTERED, _REGISTERED]))
    failed = failed_pods(lines)
    if not failed and launch.service and launch.service is not service:  # the kubelet may log to a file
        service = launch.service
        failed = failed_pods(_lines(inquiry, service, since, now, POD_LINES))

    @cache
    def failed_before(until: float) -> list[FailedPod]:
        return failed_pods(_lines(inquiry, service, until - _RECENT_SECONDS, until, POD_LINES))

    with _listing_pods(inquiry):
        yield from pods.findings(failed, failed_before, unit)
    yield from _lasting_complaints(inquiry, lines, unit)
    if launch.distro and launch.distro.logs_to_files:
        what = "failed pods were not looked for"
        why = f"{launch.distro.title} keeps the logs in files, and not in the journal"
        inquiry.could_not_ask(what, why, "see agent/logs/kubelet.log in its data folder", unit)


@contextmanager
def _listing_pods(inquiry: Inquiry) -> Iterator[None]:
    """A CRI that lists no pods may only be busy. If the kubelet cannot list them either, it logs that."""
    try:
        yield
    except OSError as error:
        what, why = "CRI did not list its pods, so failed ones are not seen", error.strerror or "it timed out"
        help = f"see {inquiry.node.runtime_name}'s log"
        inquiry.could_not_ask(what, why, help, Origin(inquiry.runtime.address))


def _last_start(inquiry: Inquiry, *services: RuntimeService | KubeletService) -> float:
    """When the later of the two daemons started. What failed before may have been mended by that start."""
    starts = [service.began for service in services]
    with suppress(OSError, ConfigError):
        listeners = inquiry.runtime.listener(), started_kubelet(inquiry.files)
        starts += [listener.started / 1e9 for listener in listeners if listener]
    return max(starts)


def _lines(inquiry: Inquiry, service: Service, since: float, until: float, pattern: str) -> list[LogLine]:
    try:
        if not inquiry.runs_systemd:
            raise NoAnswerError("no systemd can be seen to run there")
        return lines_between(inquiry.files, service.name, since, until, pattern)
    except NoAnswerError as error:
        inquiry.journal_not_read(error, origin_of_unit(service))
        return []


def _lasting_complaints(inquiry: Inquiry, lines: list[LogLine], unit: Origin) -> Iterator[Finding]:
    """Report what every kubelet logs for a moment as it starts, and a sick one every few seconds."""
    if line := _repeated(lines, _HALTED):
        message = inquiry.quoting("the kubelet starts no pod", line.error)
        help = f"see {inquiry.node.runtime_name}'s log; restart it if it hangs"
        yield finding(PODS_FAILING, unit, message, help)
    line = _repeated(lines, _UNREGISTERED)
    if line and not any(later.text == _REGISTERED and later.time > line.time for later in lines):
        message = inquiry.quoting("the node cannot register, so it runs only static pods", line.error)
        help = "see that the API server runs, and that the kubelet's kubeconfig and node name fit it"
        yield finding(NOT_REGISTERED, inquiry.line_for(line.error, kubelet=True) or unit, message, help)


def _repeated(lines: list[LogLine], start: str) -> LogLine | None:
    """The latest line that starts so, if there is one in each of the last three quarters of a minute."""
    now, said = time.time(), [line for line in lines if line.text.startswith(start)]
    return said[-1] if {(now - line.time) // 15 for line in said} >= {0, 1, 2} else None
