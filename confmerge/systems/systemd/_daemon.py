"""A service as a `Daemon`: the running systemd says whether a restart has put the new files into effect."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from ..._checks.shared_codes import SERVICE_DOWN
from ..._host.files import Changes, Files, StrPath
from ..._load.load import Load
from ..._model.errors import ConfigError
from ..._writes.daemon import Daemon, Trouble, Unverified, one_line
from ..._writes.judge import Judge
from ._lines import local_drop_in
from ._manager import NoAnswerError, UnitState, ask_systemd, reset_failed, systemctl_reaches
from ._service import Service

if TYPE_CHECKING:  # that module builds on this package
    from .._service_load import ServiceLoad

STEADY_SECONDS = 2.0  # `systemctl restart` of a simple service succeeds before the program has even begun
_POLL_SECONDS = 0.1


_OUT_OF_REACH = Unverified(
    "this machine's systemctl does not reach the systemd that runs it",
    "in a container, install systemctl, and mount the host's /run/systemd at the same path",
)
_NO_UNIT = Unverified("no systemd unit starts it with these files", "see the program's log")
_SAME_PROCESS = Unverified(
    "it is up, but was not started anew, and a reload applies only some settings",
    "restart its unit, unless you know that a reload is enough",
)


def daemon_of(root: StrPath | None, name: str, judge: Judge) -> Daemon:
    """The daemon of a service whose own unit is changed."""
    return _asked(ServiceDaemon, Files(root), name, name, lambda: Service(Files(root), name), judge)


def program_daemon(load: Callable[[], ServiceLoad], judge: Judge) -> Daemon:
    """The daemon of a program whose config is changed, and of which only systemd can be asked."""
    now = load()
    if now.service:
        return _asked(ProgramDaemon, now.files, now.name, now.service.name, load, judge)
    daemon = Daemon(now.name, load, judge)
    daemon.unverified = _NO_UNIT
    return daemon


def _asked(
    kind: type[UnitDaemon], files: Files, name: str, unit: str, load: Callable[[], Load], judge: Judge
) -> Daemon:
    """A daemon of this kind if systemd answers. Otherwise the daemon that cannot be asked, and says why."""
    daemon = Daemon(name, load, judge)
    daemon.unverified = _OUT_OF_REACH
    if systemctl_reaches(files):
        try:
            return kind(name, load, judge, unit, ask_systemd(unit))
        except NoAnswerError as error:
            daemon.unverified = _OUT_OF_REACH._replace(reason=one_line(str(error)))
    return daemon


def restart_command(name: str) -> str:
    """A command for `--restart` that also works once a bad change has used up the unit's start limit."""
    unit = shlex.quote(name)
    if name.startswith("-"):
        unit = f"-- {unit}"
    script = f"systemctl daemon-reload; systemctl reset-failed {unit}; systemctl restart {unit}"
    return f"sh -c {shlex.quote(script)}"


class UnitDaemon(Daemon):
    """A program that systemd runs as `unit`. `state` is systemd's first answer."""

    can_be_asked = True

    def __init__(
        self, name: str, load: Callable[[], Load], judge: Judge, unit: str, state: UnitState
    ) -> None:
        super().__init__(name, load, judge)
        self._unit, self._last = unit, state

    def _ask(self) -> UnitState:
        self._last = ask_systemd(self._unit)
        return self._last

    def instance(self) -> str | None:
        """The last invocation, even one that is over: its failure must not be blamed on the next start."""
        with suppress(NoAnswerError):  # the last answer stands, or the old invocation would pass for new
            self._ask()
        return self._last.invocation or None

    def trouble(self) -> Trouble | None:
        try:
            state = self._ask()
        except NoAnswerError as error:
            return Trouble(str(error))
        return None if state.is_active or state.has_succeeded else Trouble(f"the unit is {state.summary}")

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        deadline = time.monotonic() + timeout
        while True:
            try:
                trouble = self.probe(self._ask(), old, as_in_files)
            except NoAnswerError as error:
                trouble = Trouble(str(error))
            if not trouble or trouble.is_final:
                return trouble
            if time.monotonic() >= deadline:
                return Trouble(f"after {timeout:g} s, {trouble.cause}")
            time.sleep(_POLL_SECONDS)

    def probe(self, state: UnitState, old: str | None, as_in_files: bool) -> Trouble | None:
        """Judge one answer. Return the trouble unless a new invocation has succeeded or stays up."""
        if state.invocation == old:
            return Trouble(f"systemd has not started the unit anew; {self._advice()}")
        if state.has_succeeded:
            return None
        if state.is_active:
            return self._watch(state)
        # A unit that has no invocation yet may be waiting for its turn to start.
        if state.has_stopped and (state.invocation or not state.has_job):
            return self._death(f"it is {state.summary}", state)
        return Trouble(f"the unit is still {state.summary}")

    def _watch(self, first: UnitState) -> Trouble | None:
        """Return the trouble if an active service does not keep its invocation for a moment."""
        time.sleep(STEADY_SECONDS)
        state = self._ask()
        if not state.is_active:
            return self._death(f"it is {state.summary}", state)
        if (state.invocation, state.restarts) != (first.invocation, first.restarts):
            return self._death("systemd has started it again", state)
        return None

    def _death(self, sign: str, state: UnitState) -> Trouble:
        cause = f"the service did not stay up: {sign}"
        if state.restarts:
            cause += f" (NRestarts={state.restarts})"
        return Trouble(f"{cause}; {self._advice()}", is_final=True)

    def _advice(self) -> str:
        return f"a restart command that works is `{restart_command(self._unit)}`"


class ServiceDaemon(UnitDaemon):
    """A service whose unit is changed, so that systemd must also have reloaded the unit."""

    def _load_now(self) -> Service:
        return cast("Service", self.load())

    def is_outdated(self, changes: Changes) -> bool | None:
        """True if a running service's unit awaits a reload, or will after these changes.

        Otherwise None, since systemd does not tell whether the process began before the last reload.
        """
        with suppress(NoAnswerError, ConfigError, OSError):
            state = self._ask()
            if state.is_active and (self._awaits_reload(state) or self._alters_unit(changes)):
                return True
        return None

    def _alters_unit(self, changes: Changes) -> bool:
        """Whether the changes touch the unit file or a drop-in, rather than only environment files."""
        before = self._load_now()
        searches = before.search, before.after(changes).search
        paths = [path for search in searches for path in (search.unit_file, *search.drop_ins) if path]
        return not set(map(before.files.real, paths)).isdisjoint(map(before.files.real, changes))

    def _awaits_reload(self, state: UnitState) -> bool:
        if state.needs_reload:
            return True
        # In older versions, such as 252, `unit_need_daemon_reload` in src/core/unit.c misses a drop-in in a
        # new folder. Only this drop-in's folder can be new through a change.
        service = self._load_now()
        local = local_drop_in(service)
        if local not in service.search.drop_ins or os.path.basename(local) in state.drop_ins:
            return False
        status = service.files.status(local)
        return bool(status and status.st_size)  # an empty file only masks another, and need not be listed

    def probe(self, state: UnitState, old: str | None, as_in_files: bool) -> Trouble | None:
        if state.invocation != old and as_in_files and self._awaits_reload(state):
            cause = f"systemd has not reloaded the unit, so it keeps the old settings; {self._advice()}"
            return Trouble(cause, is_final=True)
        return super().probe(state, old, as_in_files)


class ProgramDaemon(UnitDaemon):
    """A program such as CRI-O, which can also reload its config without a new invocation."""

    down_code = SERVICE_DOWN
    _has_been_told = False  # whether this run has given it the restart command

    def prepare_restart(self) -> None:
        """Clear the unit's start limit, which a program that keeps dying may have used up."""
        self._has_been_told, self.unverified = True, None
        reset_failed(self._unit)

    def probe(self, state: UnitState, old: str | None, as_in_files: bool) -> Trouble | None:
        if self._has_been_told and state.invocation == old and not state.has_job:
            time.sleep(STEADY_SECONDS)  # a restart may yet begin, and a reload may yet end the process
            state = self._ask()
            if state.invocation == old and not state.has_job:
                if not state.is_active:
                    return self._death(f"it is {state.summary}", state)
                self.unverified = _SAME_PROCESS
                return None
        return super().probe(state, old, as_in_files)
