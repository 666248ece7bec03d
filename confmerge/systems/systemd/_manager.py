"""Ask the running systemd about a unit, with `systemctl show`. Only `reset_failed` changes anything."""

from __future__ import annotations

import os
import shlex
import time
from contextlib import suppress

from ..._host.files import Files
from ..._host.programs import run_program
from ..._model.tuples import NamedTuple
from ._search import is_booted

PROPERTIES = (
    *("NeedDaemonReload", "DropInPaths", "ActiveState", "SubState", "InvocationID", "NRestarts", "Result"),
    *("Type", "RemainAfterExit", "Job", "ExecMainStartTimestampMonotonic"),
)
QUESTION_SECONDS = 10.0
MANAGER_SOCKET = "/run/systemd/private"


class NoAnswerError(Exception):
    """`systemctl show` or `journalctl` could not be run, failed, or did not describe the unit."""


class UnitState(NamedTuple):
    """What systemd says of a service at one moment."""

    needs_reload: bool
    drop_ins: tuple[str, ...]  # the names of the drop-ins that systemd has loaded, without their folders
    active_state: str
    sub_state: str
    invocation: str  # differs for each start; empty if the unit has not run since systemd loaded it
    restarts: int  # how often `Restart=` has started the service again
    result: str
    ends_by_itself: bool  # a oneshot without `RemainAfterExit=`, which is inactive after a good run
    has_job: bool  # a start or a stop is queued or under way
    age: float  # the seconds since its last main process began; 0 if there has been none

    @property
    def is_active(self) -> bool:
        return self.active_state in ("active", "reloading", "refreshing")

    @property
    def has_stopped(self) -> bool:
        """Whether the last invocation is over. `Restart=` may be about to start another."""
        return self.active_state in ("inactive", "failed") or self.sub_state.startswith("auto-restart")

    @property
    def is_under_way(self) -> bool:
        """Whether an invocation has begun, and is neither over nor being stopped."""
        return bool(self.invocation) and not self.has_stopped and self.active_state != "deactivating"

    @property
    def is_down(self) -> bool:
        """Whether the service has stopped, and only `Restart=` would start it again."""
        return self.has_stopped and (not self.has_job or self.sub_state.startswith("auto-restart"))

    @property
    def has_succeeded(self) -> bool:
        """Whether the service is a oneshot that is idle, and whose last run did not fail."""
        is_idle = self.active_state == "inactive" and not self.has_job
        return self.ends_by_itself and is_idle and self.result == "success"

    @property
    def summary(self) -> str:
        """The state in systemd's own words, such as `failed, with the result exit-code`."""
        text = self.active_state
        if self.sub_state != self.active_state:
            text += f" ({self.sub_state})"
        return text if self.result == "success" else f"{text}, with the result {self.result}"


def is_managed(files: Files) -> bool:
    """Whether these are this machine's own files, and the machine runs systemd, as `sd_booted` tells."""
    return _is_shared(files, "/") and is_booted(files)


def systemctl_reaches(files: Files) -> bool:
    """Whether this machine's systemctl is sure to speak of the host with these files.

    That also holds in a container that has the host's /run/systemd at the same path.
    """
    return is_managed(files) or (files.root is not None and _is_shared(files, MANAGER_SOCKET))


def _is_shared(files: Files, path: str) -> bool:
    """Whether a path under the root is the very file that this process has at that path."""
    try:
        theirs, ours = files.status(path), Files().status(path)
    except OSError:
        return False
    return bool(theirs and ours and os.path.samestat(theirs, ours))


def reset_failed(unit: str) -> None:
    """Clear a unit's count of starts, so that its start limit does not refuse the next one."""
    with suppress(OSError):  # if the limit then stands in the way, the restart says so
        run_program("systemctl", ["systemctl", "reset-failed", "--", unit], QUESTION_SECONDS)


def show_command(unit: str) -> list[str]:
    return ["systemctl", "show", f"--property={','.join(PROPERTIES)}", "--", unit]


def ask_systemd(unit: str) -> UnitState:
    """Return the state of a service on this machine, or raise `NoAnswerError`."""
    try:
        code, output, errors = run_program("systemctl", show_command(unit), QUESTION_SECONDS)
    except OSError as error:
        raise NoAnswerError(f"cannot run systemctl: {error.strerror}") from None
    if code is None:
        raise NoAnswerError(f"`systemctl show` did not end in {QUESTION_SECONDS:g} s")
    if code:
        raise NoAnswerError(f"`systemctl show` exited with {code}: {errors.strip()}")
    return _parse(output.decode(errors="replace"))


def _parse(answer: str) -> UnitState:
    values = {name: value for name, _, value in (line.partition("=") for line in answer.split("\n"))}
    try:
        started = int(values.get("ExecMainStartTimestampMonotonic", 0)) / 1e6
        return UnitState(
            needs_reload=values["NeedDaemonReload"] == "yes",
            drop_ins=tuple(map(os.path.basename, shlex.split(values.get("DropInPaths", "")))),
            active_state=values["ActiveState"],
            sub_state=values["SubState"],
            # systemd has no ID before 232, and no count before 235.
            invocation=values.get("InvocationID", str(started or "")),
            restarts=int(values.get("NRestarts", 0)),
            result=values["Result"],
            ends_by_itself=values["Type"] == "oneshot" and values["RemainAfterExit"] == "no",
            has_job=bool(values.get("Job")),
            age=time.monotonic() - started if started else 0.0,
        )
    except (KeyError, ValueError):  # in a chroot, systemctl prints nothing and exits with 0
        raise NoAnswerError("`systemctl show` did not give the unit's state") from None
