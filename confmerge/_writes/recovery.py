"""Settle the change that a killed run has left: finish it or undo it.

Recovery may itself be killed. So the undo record is deleted last, and each decision rests on what is on disk.
The private functions that return a string return the outcome, as the end of the sentence "an interrupted
change ...".
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

from .._checks.findings import Finding, some_of
from .._checks.unfinished import UNFINISHED_CHANGE
from .._host.files import Files
from .._host.steps import Step, take
from .._host.writing import sweep
from .._model.errors import ConfigError
from .daemon import Daemon, Trouble
from .progress import Progress
from .settlement import (
    NOTHING_TO_SETTLE,
    Settlement,
    changed_between,
    contents_after_steps,
    contents_on_disk,
    may_need_restart,
)
from .transaction import Transaction, refusal_to_restart
from .undo_record import UndoRecord, read_record

_FINISHED = "was finished"


def settle(transaction: Transaction) -> Settlement:
    """Finish or undo a change that a killed run left, and restart the daemon if need be."""
    if not (record := read_record(transaction.files, transaction.main)):
        # A run that was killed while it wrote the record has left a temporary file.
        sweep(os.path.dirname(transaction.files.entry(transaction.main)))
        return NOTHING_TO_SETTLE
    transaction.daemon.take_note({})
    progress, contents = Progress(record.steps), contents_on_disk(record.steps)
    # If the change asked for a restart and this run can restart, settling sees to the restart.
    handles_restart = record.restarts and transaction.restart
    owes_restart = not handles_restart and may_need_restart(transaction.daemon, record, contents)
    if _was_mended(transaction.daemon, record, progress):
        record.failure = None
    if record.failure is not None:
        outcome = _undo(transaction, record)
    elif progress.is_complete:
        outcome = _verify(transaction, record)
    elif progress.is_relied_on(transaction.daemon):
        outcome = _write_the_rest(transaction, record, progress)
    else:
        outcome = _undo(transaction, record)
    paths = list(dict.fromkeys(step.path for step in record.steps))
    subject = f"change to {some_of(paths)}" if paths else "restart"
    message = f"an interrupted {subject} {outcome}"
    if progress.edited:
        message += f"; another tool's edit of {some_of(progress.edited)} stays"
    transaction.warn(
        UNFINISHED_CHANGE, record.path, message, "`confmerge check` judges the files as they are now"
    )
    return Settlement(True, changed_between(contents, contents_on_disk(record.steps)), owes_restart)


def foresee(files: Files, main: str, daemon: Daemon) -> Settlement:
    """Predict what `settle` would do in a run without a restart. This writes nothing."""
    with suppress(ConfigError):  # a record that cannot be read stops `settle`, which then says why
        if record := read_record(files, main):
            contents = contents_on_disk(record.steps)
            changes = changed_between(
                contents, contents_after_steps(_steps_to_settle(daemon, record), contents)
            )
            return Settlement(True, changes, may_need_restart(daemon, record, contents))
    return NOTHING_TO_SETTLE


def _steps_to_settle(daemon: Daemon, record: UndoRecord) -> list[Step]:
    """Return the steps that `settle` would take in a run without a restart."""
    progress = Progress(record.steps)
    if record.failure is not None and not _was_mended(daemon, record, progress):
        return progress.backwards
    if progress.is_complete and (not record.restarts or _has_started_since(daemon, record)):
        return []
    if not progress.is_relied_on(daemon):
        return progress.backwards
    return [] if progress.would_break(daemon, progress.forwards) else progress.forwards


def _was_mended(daemon: Daemon, record: UndoRecord, progress: Progress) -> bool:
    """Whether a failed change should stay after all: the daemon works now, and an undo would add an error."""
    return record.failure is not None and progress.would_break(daemon, progress.backwards) and _works(daemon)


def _has_started_since(daemon: Daemon, record: UndoRecord) -> bool:
    """Whether a working daemon runs, and is not the instance that ran before the change."""
    return _works(daemon) and not daemon.wait(record.daemon_instance, 0)


def _write_the_rest(transaction: Transaction, record: UndoRecord, progress: Progress) -> str:
    """Finish a half-made change that other edits rely on, unless finishing it would cause a new error."""
    if progress.would_break(transaction.daemon, progress.forwards):
        transaction.forget(record)
        return "was left half made, since the other files fit neither the whole of it nor its undoing"
    if record.restarts:
        # The daemon that runs now has not read the remaining writes, so it cannot verify the change.
        record.daemon_instance = transaction.daemon.instance()
        record.save()
    take(progress.forwards)
    return _verify(transaction, record)


def _verify(transaction: Transaction, record: UndoRecord) -> str:
    """Commit a fully written change. If it asked for a restart, first make sure that the daemon works."""
    if record.restarts and not transaction.restart:
        return _verify_without_a_restart(transaction, record)
    if _restart_was_repeated(transaction, record):
        transaction.commit(record)
        return "was kept, but no restart has verified it: each one was cut short"
    if record.restarts and transaction.restart:
        now = transaction.daemon.instance()
        if now == record.daemon_instance or (now is None and not record.steps):
            if errors := _errors_in_files(transaction):
                raise refusal_to_restart(errors[0])
            trouble = _restart_again(transaction, record, as_in_files=True)
        else:
            # Only wait: the restart may be what killed the earlier run, and would kill this run too.
            trouble = transaction.daemon.wait(record.daemon_instance, transaction.restart.timeout)
            transaction.daemon.take_note({})
        if trouble:
            error = transaction.roll_back(record, trouble)
            transaction.failed_change = record.steps, error
            return f"has failed: {error.message}"
    transaction.commit(record)
    return _FINISHED


def _verify_without_a_restart(transaction: Transaction, record: UndoRecord) -> str:
    """Settle a change that asked for a restart, in a run that cannot restart.

    If no daemon has started on the change, it is undone unless other edits rely on it. Otherwise an untested
    change could take the node down at the next reboot.
    """
    daemon = transaction.daemon
    if _has_started_since(daemon, record):
        transaction.commit(record)
        return _FINISHED
    if Progress(record.steps).is_relied_on(daemon):
        record.restarts = False
        transaction.commit(record)
        return "was kept, since other edits rely on it, but no restart has verified it"
    return _undo(transaction, record)


def _undo(transaction: Transaction, record: UndoRecord) -> str:
    """Restore the old files. Restart the daemon too, if the change asked for that and the daemon needs it."""
    daemon, has_failed = transaction.daemon, record.failure is not None
    transaction.undo(record)
    if not (record.restarts and transaction.restart):
        transaction.forget(record)
        outcome = f"has failed ({record.failure}), and was undone" if has_failed else "was undone"
        return f"{outcome}; {daemon.name} may need a restart" if record.restarts else outcome
    if daemon.can_be_asked:
        is_due = bool(daemon.trouble()) or bool(
            has_failed and daemon.is_outdated({}) and not _errors_in_files(transaction)
        )
    else:
        is_due = has_failed and not _restart_was_repeated(transaction, record)
    trouble_after_undo = _restart_again(transaction, record, as_in_files=False) if is_due else None
    transaction.forget(record)
    if record.failure is None:
        return "was undone"
    error = transaction.restart_error(record, record.failure, trouble_after_undo)
    transaction.failed_change = record.steps, error
    return f"has failed: {error.message}"


def _restart_again(transaction: Transaction, record: UndoRecord, *, as_in_files: bool) -> Trouble | None:
    """Restart the daemon on behalf of the killed run.

    The restart may be what kills confmerge. A daemon that cannot be asked cannot show that it has restarted,
    so every later run would try again. To prevent that, the attempt is first saved in the record.
    """
    if not transaction.daemon.can_be_asked:
        replace(record, daemon_instance=None).save()
    return transaction.restart_and_wait(as_in_files=as_in_files)


def _restart_was_repeated(transaction: Transaction, record: UndoRecord) -> bool:
    """Whether an earlier run has already tried `_restart_again` for a daemon that cannot be asked."""
    return record.restarts and not transaction.daemon.can_be_asked and record.daemon_instance is None


def _works(daemon: Daemon) -> bool:
    """Whether the daemon is known to work. False if it cannot be asked."""
    with suppress(ConfigError):
        daemon.require_client()
        return daemon.can_be_asked and not daemon.trouble()
    return False


def _errors_in_files(transaction: Transaction) -> list[Finding]:
    return transaction.daemon.judge.errors(transaction.daemon.load())
