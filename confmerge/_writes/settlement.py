"""What settling a killed run's change means for the command that does it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._host.file_versions import content_of, failing_as, version_of
from .._host.files import Changes
from .._host.steps import Step
from .daemon import Daemon
from .plan import needs_restart
from .undo_record import UndoRecord


class Settlement(NamedTuple):
    was_interrupted: bool
    changes: Changes  # what settling writes or deletes
    owes_restart: bool  # the change may need a restart, and settling has not seen to that


NOTHING_TO_SETTLE = Settlement(False, {}, False)


def contents_on_disk(steps: Iterable[Step]) -> dict[str, bytes | None]:
    """What the files of these steps hold now."""
    contents = {}
    for step in steps:
        with failing_as(step.path, "read the file"):
            contents[step.path] = content_of(version_of(step.target))
    return contents


def contents_after_steps(steps: Iterable[Step], now: Changes) -> dict[str, bytes | None]:
    """What the files hold after these steps. As in `take`, a file that another tool has edited stays."""
    contents = dict(now)
    for step in steps:
        if contents[step.path] == content_of(step.before):
            contents[step.path] = content_of(step.after)
    return contents


def changed_between(before: Changes, after: Changes) -> Changes:
    return {path: content for path, content in after.items() if content != before[path]}


def may_need_restart(daemon: Daemon, record: UndoRecord, contents: Changes) -> bool:
    """Whether a change has reached the files, and the program starts differently with it than without."""
    steps = record.steps
    at_first = {step.path: content_of(step.before) for step in reversed(steps)}
    if contents == at_first and record.failure is None:
        return False
    if any(version and version.is_link for step in steps for version in (step.before, step.after)):
        return True
    load = daemon.load()
    without = load.after(at_first)
    whole = load.after({step.path: content_of(step.after) for step in steps})
    return bool(without.record.faults or whole.record.faults) or needs_restart(
        daemon.judge.changes(without, whole)
    )
