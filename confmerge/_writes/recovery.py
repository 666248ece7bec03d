"""Finish or undo the change that a killed run has left. Each function says what became of it.

Any of this may be killed in turn, so the record goes last, and each decision rests on what is on disk.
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
        sweep(
            os.path.dirname(transaction.files.entry(transaction.main))
        )  # the kill may have come as the record was written
        return NOTHING_TO_SETTLE
    transaction.daemon.take_note({})
    progress, contents = Progress(record.steps), contents_on_disk(record.steps)
    # A change that restarts gets its restart here, if this run can restart at all.
    owes_restart = not (record.restarts and transaction.restart) and may_need_restart(
        transaction.daemon, record, contents
    )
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
    message = f"an interrupted {f'change to {some_of(paths)}' if paths else 'restart'} {outcome}"
    if progress.edited:
        message += f"; another tool's edit of {some_of(progress.edited)} stays"
    transaction.warn(
        UNFINISHED_CHANGE, record.path, message, "`confmerge check` judges the files as they are now"
    )
    return Settlement(True, changed_between(contents, contents_on_disk(record.steps)), owes_restart)


def foresee(files: Files, main: str, daemon: Daemon) -> Settlement:
    """What `settle` would do in a run without a restart. This only reads."""
    with suppress(ConfigError):  # a record that cannot be read stops `settle`, which then says why
        if record := read_record(files, main):
            contents = contents_on_disk(record.steps)
            changes = changed_between(
                contents, contents_after_steps(_steps_to_settle(daemon, record), contents)
            )
            return Settlement(True, changes, may_need_restart(daemon, record, contents))
    return NOTHING_TO_SETTLE


def _steps_to_settle(daemon: Daemon, record: UndoRecord) -> list[Step]:
    progress = Progress(record.steps)
    if record.failure is not None and not _was_mended(daemon, record, progress):
        return progress.backwards
    if progress.is_complete and (not record.restarts or _has_started_since(daemon, record)):
        return []
    if not progress.is_relied_on(daemon):
        return progress.backwards
    return [] if progress.would_break(daemon, progress.forwards) else progress.forwards


def _was_mended(daemon: Daemon, record: UndoRecord, progress: Progress) -> bool:
    """Whether somebody has mended the cause of a failed change, and has come to rely on the change."""
    return record.failure is not None and progress.would_break(daemon, progress.backwards) and _works(daemon)


def _has_started_since(daemon: Daemon, record: UndoRecord) -> bool:
    """Whether a daemon works that has started since the change."""
    return _works(daemon) and not daemon.wait(record.daemon_instance, 0)


def _write_the_rest(transaction: Transaction, record: UndoRecord, progress: Progress) -> str:
    if progress.would_break(transaction.daemon, progress.forwards):
        transaction.forget(record)
        return "was left half made, since the other files fit neither the whole of it nor its undoing"
    if record.restarts:
        record.daemon_instance = transaction.daemon.instance()  # whichever runs now has not read the rest
        record.save()
    take(progress.forwards)
    return _verify(transaction, record)


def _verify(transaction: Transaction, record: UndoRecord) -> str:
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
            # The restart may be what killed that run, and to repeat it would kill this one too.
            trouble = transaction.daemon.wait(record.daemon_instance, transaction.restart.timeout)
            transaction.daemon.take_note({})
        if trouble:
            transaction.failed_change = record.steps, (error := transaction.roll_back(record, trouble))
            return f"has failed: {error.message}"
    transaction.commit(record)
    return _FINISHED


def _verify_without_a_restart(transaction: Transaction, record: UndoRecord) -> str:
    """A change that no daemon has started on must not lie in wait for the next reboot."""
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
    transaction.failed_change = (
        record.steps,
        (error := transaction.restart_error(record, record.failure, trouble_after_undo)),
    )
    return f"has failed: {error.message}"


def _restart_again(transaction: Transaction, record: UndoRecord, *, as_in_files: bool) -> Trouble | None:
    """If the program cannot show that it has restarted, a restart that kills us would go on without end."""
    if not transaction.daemon.can_be_asked:
        replace(record, daemon_instance=None).save()
    return transaction.restart_and_wait(as_in_files=as_in_files)


def _restart_was_repeated(transaction: Transaction, record: UndoRecord) -> bool:
    return record.restarts and not transaction.daemon.can_be_asked and record.daemon_instance is None


def _works(daemon: Daemon) -> bool:
    """False too if there is no way to tell."""
    with suppress(ConfigError):
        daemon.require_client()
        return daemon.can_be_asked and not daemon.trouble()
    return False


def _errors_in_files(transaction: Transaction) -> list[Finding]:
    return transaction.daemon.judge.errors(transaction.daemon.load())
