"""Ask whether the runtime's and the kubelet's services run, and why not."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Iterator
from functools import cached_property

from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED, SERVICE_DOWN
from .._formats.go_logs import last_complaint
from .._model.codes import Code
from .._model.errors import Origin
from .._model.frozen import replace
from ..systems._kubelet.health import (
    DEVICE_SOCKET,
    HEALTH_PORT_TAKEN,
    STARTED,
    has_device_socket,
    health_endpoint,
    shares_network,
    started_kubelet,
)
from ..systems.systemd import Service
from ..systems.systemd._journal import Run, last_runs, outlines_since
from ..systems.systemd._manager import NoAnswerError, UnitState, ask_systemd
from .inquiry import Inquiry, origin_of_unit

KUBELET_UNHEALTHY = Code(
    "kubelet-unhealthy",
    "warning",
    "The kubelet runs, but its health endpoint does not say `ok`, as when another program has its port. A "
    "kubelet that takes the request and never answers hangs, and that is an error.",
)

WATCH_SECONDS = 20.0  # how long to watch a service that is starting, or that has only just been restarted
_POLL_SECONDS = 0.5
_LOOP_SECONDS = 600.0  # a service that dies less often than this is in no loop
_USUAL_LIFE = 8.0  # of a failing run, if the journal does not tell


class WatchedService:
    """A service of the node. A subclass says how its daemon shows that it has finished starting."""

    start_seconds = 300.0  # a daemon that takes longer to start is stuck
    started_line = ""  # what the daemon logs once it has started, if it does not tell systemd

    def __init__(self, inquiry: Inquiry, name: str, service: Service | None) -> None:
        self._inquiry, self.name, self.service = inquiry, name, service
        self.state: UnitState | None = None
        self.is_well = False
        self.began = 0.0  # when its main process started, if systemd has said so
        self.words = ""  # why it is down, as it says itself
        self._earlier_runs: list[Run] = []  # outlines of those shortly before this one, the newest first
        self._has_journal = True

    def listens(self) -> bool | None:
        """Whether the daemon serves its socket. None if that cannot be told."""
        raise NotImplementedError

    def line_for(self, words: str) -> Origin | None:
        raise NotImplementedError

    def has_started(self, state: UnitState) -> bool:
        return state.is_active

    def is_stuck(self, state: UnitState) -> bool:
        """Whether a daemon that has had its time to start, and shows no sign of it, has really not."""
        return True

    def is_sure_to_listen(self) -> bool:
        """Whether a daemon that does not listen is down, and not just absent from a copy of the node."""
        return self._inquiry.runs_systemd

    def examine(self) -> Finding | None:
        """Return the finding if the service is not known to be well."""
        if not self.service:
            return self._by_socket()
        if self._inquiry.has_systemctl:
            try:
                return self._by_unit(self.service.name)
            except NoAnswerError as error:
                self._unit_not_asked(str(error))
        elif self._inquiry.runs_systemd:
            self._unit_not_asked("no systemctl here is sure to reach the host's systemd")
        return self._by_socket()

    def _unit_not_asked(self, why: str) -> None:
        help = self._inquiry.help_to_reach("find out why systemctl does not answer")
        help += "; here, only the daemons' sockets show whether they run"
        self._inquiry.could_not_ask("systemd was not asked for the services' state", why, help, self.origin)

    def _by_unit(self, unit: str) -> Finding | None:
        self.state = first = state = ask_systemd(unit)
        if state.active_state == "inactive" and state.is_down and self.listens():
            self.state, self.is_well = None, True  # something else has started the daemon
            return None
        deadline = time.monotonic() + WATCH_SECONDS
        probation = 0.0
        if state.restarts and not state.is_down and state.age <= 1.5 * _LOOP_SECONDS:
            self._earlier_runs = self._outlines_before(unit, state)
            probation = self._probation()
        while not state.is_down and state.restarts <= first.restarts:
            left = deadline - time.monotonic()
            if self.has_started(state):
                if state.age >= probation or probation - state.age > left:
                    return (
                        self._keeps_dying(state)
                        if self._is_slow_loop(state, probation)
                        else self._well(state)
                    )
            elif state.is_under_way and state.age >= self.start_seconds:
                return self._stuck(state) if self.is_stuck(state) else self._well(state)
            elif left <= 0:
                return self._keeps_dying(state) if self._is_slow_loop(state, probation) else self._starting()
            time.sleep(_POLL_SECONDS)
            self.state = state = ask_systemd(unit)
        if state is not first:
            vars(self).pop("runs", None)  # it has died since the journal was read
        if state.restarts and state.active_state != "inactive":
            return self._keeps_dying(state)
        return self._down(f"is not running: {unit} is {state.summary}", self._last_words())

    def _outlines_before(self, unit: str, state: UnitState) -> list[Run]:
        since = time.time() - state.age - 3 * _LOOP_SECONDS  # room for two runs, and the pauses after them
        runs = self._from_journal(lambda: outlines_since(self._inquiry.files, unit, since, self.started_line))
        return [run for run in runs if run.invocation != state.invocation]

    def _probation(self) -> float:
        """How long a restarted process must live, to show that it fares better than the last one."""
        life = next((run.seconds for run in self._earlier_runs), _USUAL_LIFE)
        return 1.5 * life + 2 if life < _LOOP_SECONDS else 0.0

    def _is_slow_loop(self, state: UnitState, probation: float) -> bool:
        """Whether the last two runs failed after a while, and this one has got no further than they did."""
        if state.age >= probation or state.restarts < 2:
            return False
        runs = [run for run in self._earlier_runs[:2] if run.has_failed and run.seconds < _LOOP_SECONDS]
        got_as_far = not self.has_started(state) or all(map(self._had_started, runs))
        return len(runs) == 2 and got_as_far

    def _had_started(self, run: Run) -> bool:
        return bool(run.said(self.started_line)) if self.started_line else run.became_active

    def _by_socket(self) -> Finding | None:
        """Judge by the socket alone. A daemon that is being restarted gets some time to come back."""
        deadline = time.monotonic() + WATCH_SECONDS
        while (listens := self.listens()) is False and self.is_sure_to_listen():
            if time.monotonic() >= deadline:
                sign = f"is not running: nothing has listened on its socket for {WATCH_SECONDS:g} s"
                return self._down(sign, self._last_words())
            time.sleep(_POLL_SECONDS)
        self.is_well = bool(listens)
        return None

    @cached_property
    def runs(self) -> list[Run]:
        service = self.service
        return self._from_journal(lambda: last_runs(self._inquiry.files, service.name)) if service else []

    def _from_journal(self, read: Callable[[], list[Run]]) -> list[Run]:
        try:
            return read()
        except NoAnswerError as error:
            self._has_journal = False
            self._inquiry.journal_not_read(error, self.origin)
            return []

    def current_run(self) -> Run | None:
        return next(
            (run for run in self.runs if self.state and run.invocation == self.state.invocation), None
        )

    @property
    def origin(self) -> Origin:
        return origin_of_unit(self.service) if self.service else Origin(self.name)

    def _last_words(self) -> str:
        """Why the last run has failed. If a new one has begun, why the one before it has."""
        is_over = self.state and self.state.active_state == "inactive"
        return next(filter(None, (run.last_words for run in self.runs[: 1 if is_over else 2])), "")

    def _well(self, state: UnitState) -> Finding | None:
        self.is_well, self.began = True, time.time() - state.age
        return None

    def _starting(self) -> Finding:
        message = f"{self.name} is still starting, so it is not known whether it will work"
        return finding(NOT_CHECKED, self.origin, message, "ask again in a minute")

    def _stuck(self, state: UnitState) -> Finding:
        run = self.current_run()
        words = last_complaint(run.lines, seconds=self.start_seconds) if run else ""
        return self._down(f"has not finished starting after {state.age:.0f} s", words)

    def _keeps_dying(self, state: UnitState) -> Finding:
        words = self._last_words() or next((run.last_words for run in self._earlier_runs), "")
        return self._down(f"keeps dying (NRestarts={state.restarts})", words)

    def _down(self, sign: str, words: str) -> Finding:
        line = self.line_for(words)
        help = f"mend {'this' if line else 'that'}, and restart it" if words else "start it"
        if self.service:
            help += f"; `journalctl -u {self.service.name}` has its log"
        self.words = words
        return finding(
            SERVICE_DOWN, line or self.origin, self._inquiry.quoting(f"{self.name} {sign}", words), help
        )


class RuntimeService(WatchedService):
    """The runtime's service, or that of the distribution which runs it."""

    def __init__(self, inquiry: Inquiry) -> None:
        node, distro = inquiry.node, inquiry.node.launch.distro
        super().__init__(inquiry, distro.name if distro else node.runtime_name, node.service)

    def listens(self) -> bool | None:
        return self._inquiry.runtime_listens()

    def is_sure_to_listen(self) -> bool:
        return bool(self.service) and super().is_sure_to_listen()

    def line_for(self, words: str) -> Origin | None:
        return self._inquiry.line_for(words, runtime=True, kubelet=bool(self._inquiry.node.launch.distro))


class KubeletService(WatchedService):
    """The kubelet's service. Inside a distribution it has none, and only its socket is asked."""

    start_seconds = 45.0
    started_line = STARTED

    def __init__(self, inquiry: Inquiry, service: Service | None) -> None:
        super().__init__(inquiry, "the kubelet", service)
        kubelet = inquiry.node.kubelet
        self._load = kubelet.load if kubelet else None

    def listens(self) -> bool | None:
        """None also without a socket file: a kubelet that has ever started leaves one behind."""
        files = self._inquiry.files
        try:
            is_there = has_device_socket(self._load) and files.status(DEVICE_SOCKET)
            return bool(started_kubelet(files)) if is_there else None
        except OSError:
            return None

    def is_sure_to_listen(self) -> bool:
        return super().is_sure_to_listen() or bool(self._inquiry.runtime_listens())

    def line_for(self, words: str) -> Origin | None:
        return self._inquiry.line_for(words, kubelet=True)

    def has_started(self, state: UnitState) -> bool:
        return state.is_active and bool(self.listens())

    def is_stuck(self, state: UnitState) -> bool:
        """The socket may be closed to us, or lie in a container of the kubelet's, so the log must agree."""
        run = self.current_run()
        if run and run.said(STARTED):
            return False
        if run and run.is_whole and any(line.level for line in run.lines):
            return True
        return self.listens() is False

    def health_findings(self) -> Iterator[Finding]:
        """Ask the health endpoint of a kubelet that runs."""
        if not (self._load and self._load.program and (endpoint := health_endpoint(self._load))):
            return
        if not shares_network():
            why = "the kubelet is not known to be in this network namespace"
            help = "run `doctor` on the node itself, or give its pod hostNetwork"
            self._inquiry.could_not_ask(f"{endpoint} was not asked", why, help, self.origin)
        elif failure := endpoint.failure() and endpoint.failure():  # a busy kubelet may miss one request
            run = self.current_run()
            taken = run.said(HEALTH_PORT_TAKEN) if run else None
            words = taken.words if taken else ""
            message = self._inquiry.quoting(endpoint.describe(failure), words)
            help = "free the port, or set another healthzPort" if taken else "restart the kubelet"
            found = finding(KUBELET_UNHEALTHY, self.line_for(words) or self.origin, message, help)
            # A kubelet logs every few seconds that its port is taken. One that hangs may log nothing.
            has_port = self.state and self._has_journal and not taken
            hangs = has_port and isinstance(failure, socket.timeout)
            yield replace(found, severity="error") if hangs else found
