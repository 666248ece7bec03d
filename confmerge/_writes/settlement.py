"""What settling a killed run's change, by finishing or undoing it, means for the current command."""

from __future__ import annotations

from collections.abc import Iterable

from .._host.file_versions import content_of, failing_as, version_of
from .._host.files import Changes
from .._host.steps import Step
from .._model.tuples import NamedTuple
from .daemon import Daemon
from .plan import needs_restart
from .undo_record import UndoRecord


class Settlement(NamedTuple):
    """The outcome of settling, which the current command includes in its own plan and result."""

    was_interrupted: bool
    changes: Changes  # what settling writes or deletes
    owes_restart: bool  # the change may need a restart, and settling has not restarted the daemon


NOTHING_TO_SETTLE = Settlement(False, {}, False)


def contents_on_disk(steps: Iterable[Step]) -> dict[str, bytes | None]:
    """Return the current content of each file that these steps touch."""
    contents = {}
    for step in steps:
        with failing_as(step.path, "read the file"):
            contents[step.path] = content_of(version_of(step.target))
    return contents


def contents_after_steps(steps: Iterable[Step], now: Changes) -> dict[str, bytes | None]:
    """Return each file's content after these steps. As in `take`, a file that another tool edited stays."""
    contents = dict(now)
    for step in steps:
        if contents[step.path] == content_of(step.before):
            contents[step.path] = content_of(step.after)
    return contents


def changed_between(before: Changes, after: Changes) -> Changes:
    return {path: content for path, content in after.items() if content != before[path]}


def may_need_restart(daemon: Daemon, record: UndoRecord, contents: Changes) -> bool:
    """Whether the recorded change has reached the files, and alters what the program loads as it starts.

    `contents` is what the change's files held before settling. In doubt, the answer is True.
    """
    steps = record.steps
    at_first = {step.path: content_of(step.before) for step in reversed(steps)}
    if contents == at_first and record.failure is None:
        return False
    if any(version and version.is_link for step in steps for version in (step.before, step.after)):
        return True
    load = daemon.load()
    without = load.after(at_first)
    whole = load.after({step.path: content_of(step.after) for step in steps})
    if without.record.faults or whole.record.faults:
        return True
    return needs_restart(daemon.judge.changes(without, whole))
