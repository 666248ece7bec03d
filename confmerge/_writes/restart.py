"""Run the caller's restart command or function, and report a failed restart."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, Union

from .._host.programs import can_run, run_holding
from .._model import limits
from .._model.errors import ArgumentError, ConfigError
from .._model.tuples import NamedTuple
from .daemon import SEE_THE_LOG, Daemon

RESTART_TIMEOUT = limits.RESTART_SECONDS
RestartLike = Union[str, Sequence[str], Callable[[], object]]
# Matches an escaped character, a quoted text or the `&` before a URL's next parameter, to pass over it, or
# else a shell's operator as group 1.
_QUOTED_OR_OPERATOR = r"""(?s)\\.|(?<=\S)&(?=\w)|'[^']*'|"(?:\\.|[^"\\])*"|([&|;<>]+|\n)"""


class RestartError(ConfigError):
    """The daemon did not work properly after a restart.

    `rolled_back` says that the files were restored, and `recovered` that the daemon works again. Of a daemon
    that cannot be asked, it says only that the restart on the old files succeeded. `changed` says that the
    files differ from what the call found, as when the call also undid a killed run's change.
    `restarted` says that the call ran the restart command or function.

    >>> error = RestartError("containerd did not come back", code="restart-failed")
    >>> error.rolled_back, error.recovered
    (False, False)
    """

    rolled_back = False
    recovered = False
    changed = False
    restarted = True

    def to_dict(self) -> dict[str, Any]:
        """As `ConfigError.to_dict`, with what became of the files and the daemon."""
        outcome = {name: getattr(self, name) for name in ("changed", "restarted", "rolled_back", "recovered")}
        return outcome | super().to_dict()


class RestartFailure(NamedTuple):
    """How the restart command or function itself failed."""

    cause: str
    output: str
    help: str


class SimulatedRestart:
    """The base of a restart function that starts no daemon, so that its own outcome alone can be judged."""


class Restart:
    """How to restart the daemon: a command, as a string or as words, or a function that raises on failure."""

    def __init__(self, action: RestartLike, timeout: float) -> None:
        if not 0 < timeout < math.inf:
            raise ArgumentError(f"{timeout:g} s cannot be the restart timeout", help="give a time above 0")
        self.timeout = timeout
        self._action = action if callable(action) else _words(action)

    def daemon_to_verify(self, daemon: Daemon) -> Daemon:
        """The daemon to ask whether the restart worked. For a simulated restart, it cannot be asked."""
        if isinstance(self._action, SimulatedRestart):
            daemon = Daemon(daemon.name, daemon.load, daemon.judge)
            daemon.unverified = None  # the simulation's outcome stands for the daemon's
        return daemon

    def run(self, lock: int) -> RestartFailure | None:
        """Run the restart. Return None on success.

        `lock` is the file descriptor of the writer's lock, which is held while the command runs.
        """
        if callable(self._action):
            try:
                self._action()
            except Exception as error:
                cause = f"the restart function raised {type(error).__name__}"
                return RestartFailure(cause, str(error), "see what the restart function raised")
            return None
        code, output = run_holding(lock, self._action, self.timeout)
        if code is None:  # as when systemctl waits for a daemon that never gets ready
            cause = f"the restart command did not end in {self.timeout:g} s"
            return RestartFailure(cause, output, SEE_THE_LOG)
        help = "see the restart command's own output; run it by hand for all of that"
        return RestartFailure(f"the restart command exited with {code}", output, help) if code else None


def restart_of(action: RestartLike | None, timeout: float = RESTART_TIMEOUT) -> Restart | None:
    return None if action is None else Restart(action, timeout)


def _words(command: str | Sequence[str]) -> list[str]:
    """Split a command into words, and raise `ArgumentError` unless it names a program that can be run."""
    help = "give a program and its arguments, as in 'systemctl restart containerd'; no shell is used"
    try:
        words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    except ValueError as error:
        raise ArgumentError(f"cannot split the restart command: {str(error).lower()}", help=help) from None
    if not words or "\0" in "".join(words):
        raise ArgumentError("the restart command is empty, or holds a NUL character", help=help)
    if isinstance(command, str):
        _refuse_shell_operators(command.strip())
    if not can_run(words[0]):
        raise ArgumentError(f"the restart command names {words[0]!r}, which is no program here", help=help)
    return words


def _refuse_shell_operators(command: str) -> None:
    """Raise if a command needs a shell. Without one, `a && b` would run only `a`, and might succeed."""
    if operator := next(filter(None, re.findall(_QUOTED_OR_OPERATOR, command)), None):
        raise ArgumentError(
            f"the restart command has {operator!r}, but no shell runs it; nothing was written",
            help=f"make this the restart command: sh -c {shlex.quote(command)}",
        )
