"""The kubelet as a `Daemon`: a restart has worked once a new kubelet has started, and stays well."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

from ..._checks.shared_codes import SERVICE_DOWN
from ..._host import sockets
from ..._host.files import Changes, Files
from ..._host.sockets import Listener
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin
from ..._model.sources import Source
from ..._model.tree import trace
from ..._model.tuples import NamedTuple
from ..._writes.daemon import Daemon, Trouble, Unverified
from ..._writes.judge import Judge
from ..systemd import Service, find_service, flag_values
from ..systemd._journal import Run, last_runs
from ..systemd._manager import NoAnswerError, UnitState, ask_systemd, reset_failed, systemctl_reaches
from .builds import any_version
from .health import (
    DEVICE_SOCKET,
    HEALTH_PORT_TAKEN,
    command_of,
    has_device_socket,
    health_endpoint,
    shares_network,
    started_kubelet,
)
from .homes import STATE_FILES
from .load import KubeletLoad

STEADY_SECONDS = 10.0  # its servers start beside the rest, and each may still make it exit
_POLL_SECONDS = 1.0
_JOURNAL_SECONDS = 0.3  # journald may lag behind systemd
_CLOCK_SLACK = 50 * 10**6  # in nanoseconds; file times and a process's start are both rounded


def kubelet_daemon(load: Callable[[], KubeletLoad], judge: Judge) -> Daemon:
    """The node's kubelet. If nothing shows one, the daemon that cannot be asked, and that says so."""
    now = load()
    unit = _unit_of(now)
    endpoint = health_endpoint(now)
    is_port_open = now.files.root is None and endpoint and sockets.port_listener(endpoint.port)
    if unit or is_port_open or _shows_socket_folder(now.files):
        return KubeletDaemon(load, judge, unit)
    daemon = Daemon(now.name, load, judge)
    daemon.unverified = Unverified(
        f"neither its unit nor {os.path.dirname(DEVICE_SOCKET)} can be seen",
        "in a container, mount the whole host and add --root",
    )
    return daemon


def _unit_of(load: KubeletLoad) -> str | None:
    """The service that runs the kubelet, if this machine's systemctl answers for it."""
    if systemctl_reaches(load.files):
        with suppress(NoAnswerError, ConfigError, OSError):
            states = {service.name: ask_systemd(service.name) for service in _services_of(load)}
            # RKE2 ships a unit for each role, of which one is in use.
            return min(states, key=lambda name: not states[name].invocation, default=None)
    return None


def _services_of(load: KubeletLoad) -> list[Service]:
    """The kubelet's own service, or those of the distribution that may run it."""
    if not load.install:
        return [load.service] if load.service else []
    unit = load.install.distro.kubelet_unit
    return list(filter(None, [find_service(load.files, unit)])) if unit else load.install.services


def _shows_socket_folder(files: Files) -> bool:
    return files.is_folder(os.path.dirname(DEVICE_SOCKET))


class _Instance(NamedTuple):
    """One start of the kubelet. A new kubelet differs from the old one in each part that is not empty."""

    invocation: str = ""  # the unit's last, even one that is over
    listener: str = ""


class _Sight(NamedTuple):
    """What one look at the kubelet has shown."""

    instance: _Instance
    trouble: Trouble | None
    restarts: int | None = None  # the unit's count, if its invocation is a new one


class KubeletDaemon(Daemon):
    """A kubelet that is asked through its socket, its health endpoint, and its systemd `unit` if any."""

    can_be_asked = True
    down_code = SERVICE_DOWN

    def __init__(self, load: Callable[[], KubeletLoad], judge: Judge, unit: str | None) -> None:
        now = load()
        super().__init__(now.name, load, judge)
        self.answers += now.sources  # the kubelet may repeat a credential from its unit
        self._load_now, self._unit = load, unit
        self._is_on_socket = has_device_socket(now) and bool(unit or _shows_socket_folder(now.files))
        self._invocation = ""
        self._restarted_at = 0  # in nanoseconds, on the clock of file times

    def require_client(self) -> None:
        try:
            started_kubelet(self._load_now().files)
        except OSError as error:
            message = f"cannot ask the kubelet: {error.strerror}; nothing was changed"
            help = "run as a user who may use this socket"
            raise ConfigError(message, Origin(DEVICE_SOCKET), code=UNREADABLE_FILE, help=help) from None

    def _state(self) -> UnitState | None:
        state = ask_systemd(self._unit) if self._unit else None
        self._invocation = state.invocation if state else ""
        return state

    def _listener(self, load: KubeletLoad) -> Listener | None:
        """The kubelet on its socket. Where that cannot be seen, whatever listens on its health port."""
        with suppress(OSError):
            if self._is_on_socket:
                return started_kubelet(load.files)
            if endpoint := health_endpoint(load):
                return sockets.port_listener(endpoint.port)
        return None

    def instance(self) -> str | None:
        with suppress(NoAnswerError):  # the last answer stands, or the old invocation would pass for new
            self._state()
        listener = self._listener(self._load_now())
        instance = _Instance(self._invocation, listener.instance if listener else "")
        return "/".join(instance) if any(instance) else None

    def is_outdated(self, changes: Changes) -> bool | None:
        """True if a file has changed since the running kubelet started. Otherwise the change decides."""
        with suppress(ConfigError, OSError):
            load = self._load_now()
            listener, socket = started_kubelet(load.files), load.files.status(DEVICE_SOCKET)
            is_own = load.service or load.definition.config is None
            if listener and socket and is_own and not _unread_path(load, listener):
                # k3s writes drop-ins as it starts, so the socket's time counts, and not the process's.
                paths = [load.main, *(source.name for source in load.record.sources if source.is_file)]
                times = (status.st_ctime_ns for status in map(load.files.status, paths) if status)
                return any(socket.st_mtime_ns < changed <= time.time_ns() for changed in times) or None
        return None

    def unmade_state(self) -> list[str]:
        """The CPU and memory managers record their policy, and a kubelet with another policy then exits."""
        load = self._load_now()
        folder = load.path_in_unit("--root-dir") or "/var/lib/kubelet"
        return [path for name in STATE_FILES.values() if not load.files.exists(path := f"{folder}/{name}")]

    def prepare_restart(self) -> None:
        """Clear the unit's start limit, which a kubelet that keeps dying may have used up."""
        self._restarted_at = time.time_ns() - _CLOCK_SLACK
        if self._unit:
            reset_failed(self._unit)

    def last_words(self) -> str:
        return next(filter(None, (run.last_words for run in self._runs()[:2])), "")

    def _runs(self) -> list[Run]:
        """What the journal has of the kubelet's runs since the last restart, the newest first."""
        load = self._load_now()
        with suppress(NoAnswerError):
            if self._unit or load.service:
                runs = last_runs(load.files, self._unit or load.unit)
                return [run for run in runs if run.began * 1e9 >= self._restarted_at]
        return []

    def trouble(self) -> Trouble | None:
        trouble = self._look(self._load_now(), _Instance(), as_in_files=False).trouble
        return trouble and self._explained(trouble.cause)

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        load, deadline = self._load_now(), time.monotonic() + timeout
        former = _Instance(*(old or "").split("/")[:2])
        well: _Instance | None = None
        well_since, first_restarts = None, None
        while True:
            instance, trouble, restarts = self._look(load, former, as_in_files=as_in_files)
            now = time.monotonic()
            first_restarts = restarts if first_restarts is None else first_restarts
            if (restarts or 0) > (first_restarts or 0):
                return self._explained("it did not stay up, and systemd has started it again")
            if trouble and trouble.is_final:
                return self._explained(trouble.cause)
            if well and instance != well:
                return self._explained("it came up, but did not stay up")
            if trouble and now >= deadline:
                return self._explained(f"after {timeout:g} s, {trouble.cause}")
            if trouble:
                well_since = None
            elif well_since is None:
                well, well_since = instance, now
            elif now - well_since >= STEADY_SECONDS:
                return None
            time.sleep(_POLL_SECONDS)

    def _look(self, load: KubeletLoad, former: _Instance, *, as_in_files: bool) -> _Sight:
        """Check the kubelet once. There is trouble unless it is new, has finished starting, and is well."""
        listener = self._listener(load)
        try:
            state = self._state()
        except NoAnswerError as error:
            return _Sight(
                _Instance(self._invocation, listener.instance if listener else ""), Trouble(str(error))
            )
        instance = _Instance(self._invocation, listener.instance if listener else "")
        if state and state.invocation and state.invocation == former.invocation:
            return _Sight(instance, Trouble(f"systemd has not started {self._unit} anew"))
        if state and not state.is_active:
            # A unit that has no invocation yet may be waiting for its turn to start.
            is_final = state.is_down and bool(state.invocation)
            trouble: Trouble | None = Trouble(f"{self._unit} is {state.summary}", is_final)
        else:
            trouble = self._trouble_with(load, listener, former, as_in_files)
        is_stale = as_in_files and state and state.needs_reload
        if is_stale and listener and not trouble and (flag := _dropped_flag(load, listener)):
            cause = f"the new kubelet still has {flag}, which beats its files; run `systemctl daemon-reload`"
            trouble = Trouble(cause, is_final=True)
        return _Sight(instance, trouble, state.restarts if state and state.invocation else None)

    def _trouble_with(
        self, load: KubeletLoad, listener: Listener | None, former: _Instance, as_in_files: bool
    ) -> Trouble | None:
        endpoint, is_on_socket = health_endpoint(load), self._is_on_socket
        if not listener:
            place = DEVICE_SOCKET if is_on_socket or not endpoint else endpoint
            return Trouble(f"no kubelet has finished starting: nothing listens on {place}")
        if listener.instance == former.listener or (as_in_files and listener.started < self._restarted_at):
            return Trouble("the kubelet that runs is still the old one")
        if as_in_files and (path := _unread_path(load, listener)):
            cause = (
                f"no flag of the new kubelet names {path}; if its unit has one, run `systemctl daemon-reload`"
            )
            return Trouble(cause, is_final=True)
        # A flag that we cannot see may have moved the endpoint.
        words = command_of(listener)
        is_known = load.program or (words and not any(word.startswith("--healthz") for word in words))
        if (
            endpoint
            and (not is_on_socket or (is_known and shares_network()))
            and (failure := endpoint.failure())
        ):
            return Trouble(endpoint.describe(failure))
        return None

    def _explained(self, cause: str) -> Trouble:
        """The trouble, with the kubelet's own words if the journal has any."""
        time.sleep(_JOURNAL_SECONDS)
        runs = self._runs()[:2]
        words = next(filter(None, (run.last_words for run in runs)), "")
        if runs and not words and (line := runs[0].said(HEALTH_PORT_TAKEN)):
            words = line.words
        return Trouble(f"{cause}: {words}" if words else cause, is_final=True)


def _dropped_flag(load: KubeletLoad, listener: Listener) -> str | None:
    """A flag of the running kubelet that sets a key, and that its unit on disk no longer gives."""
    if not load.is_command_known:
        return None
    running = {word.partition("=")[0] for word in command_of(listener)}
    written = {word.value.partition("=")[0] for word in load.words}
    of_keys = {name for name, flag in any_version().flags.items() if flag.key}
    return min((running - written) & of_keys, default=None)


def _unread_path(load: KubeletLoad, listener: Listener) -> str | None:
    """The file or folder that changes go to, if the running kubelet's command line plainly lacks it."""
    words = [trace(word, Source("<kubelet>")) for word in command_of(listener)]
    named = [flag.value for flag in flag_values(words, "config", "config-dir")]
    if not words or not all(path.startswith("/") for path in named):
        return None
    return None if load.files.resolved(load.main) in map(load.files.resolved, named) else load.main
