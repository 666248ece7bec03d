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
from .settlement import NOTHING_TO_SETTLE, Settlement, changed_between, may_need_restart, on_disk, once_taken
from .transaction import Transaction, refusal_to_restart
from .undo_record import UndoRecord, read_record

_FINISHED = "was finished"


def settle(run: Transaction) -> Settlement:
    """Finish or undo a change that a killed run left, and restart the daemon if need be."""
    if not (record := read_record(run.files, run.main)):
        sweep(os.path.dirname(run.files.entry(run.main)))  # the kill may have come as the record was written
        return NOTHING_TO_SETTLE
    run.program.take_note({})
    progress, found = Progress(record.steps), on_disk(record.steps)
    # A change that restarts gets its restart here, if this run can restart at all.
    owes_restart = not (record.restarts and run.restart) and may_need_restart(run.program, record, found)
    if _was_mended(run.program, record, progress):
        record.failure = None
    if record.failure is not None:
        outcome = _undo(run, record)
    elif progress.is_complete:
        outcome = _verify(run, record)
    elif progress.is_relied_on(run.program):
        outcome = _write_the_rest(run, record, progress)
    else:
        outcome = _undo(run, record)
    paths = list(dict.fromkeys(step.path for step in record.steps))
    message = f"an interrupted {f'change to {some_of(paths)}' if paths else 'restart'} {outcome}"
    if progress.edited:
        message += f"; another tool's edit of {some_of(progress.edited)} stays"
    run.warn(UNFINISHED_CHANGE, record.path, message, "`confmerge check` judges the files as they are now")
    return Settlement(True, changed_between(found, on_disk(record.steps)), owes_restart)


def foresee(files: Files, main: str, program: Daemon) -> Settlement:
    """What `settle` would do in a run without a restart. This only reads."""
    with suppress(ConfigError):  # a record that cannot be read stops `settle`, which then says why
        if record := read_record(files, main):
            found = on_disk(record.steps)
            changes = changed_between(found, once_taken(_steps_to_come(program, record), found))
            return Settlement(True, changes, may_need_restart(program, record, found))
    return NOTHING_TO_SETTLE


def _steps_to_come(program: Daemon, record: UndoRecord) -> list[Step]:
    progress = Progress(record.steps)
    if record.failure is not None and not _was_mended(program, record, progress):
        return progress.backwards
    if progress.is_complete and (not record.restarts or _has_started_on(program, record)):
        return []
    if not progress.is_relied_on(program):
        return progress.backwards
    return [] if progress.would_break(program, progress.forwards) else progress.forwards


def _was_mended(program: Daemon, record: UndoRecord, progress: Progress) -> bool:
    """Whether somebody has mended the cause of a failed change, and has come to rely on the change."""
    return (
        record.failure is not None and progress.would_break(program, progress.backwards) and _works(program)
    )


def _has_started_on(program: Daemon, record: UndoRecord) -> bool:
    """Whether a daemon works that has started since the change."""
    return _works(program) and not program.wait(record.daemon, 0)


def _write_the_rest(run: Transaction, record: UndoRecord, progress: Progress) -> str:
    if progress.would_break(run.program, progress.forwards):
        run.forget(record)
        return "was left half made, since the other files fit neither the whole of it nor its undoing"
    if record.restarts:
        record.daemon = run.program.instance()  # whichever runs now has not read the rest
        record.save()
    take(progress.forwards)
    return _verify(run, record)


def _verify(run: Transaction, record: UndoRecord) -> str:
    if record.restarts and not run.restart:
        return _verify_without_a_restart(run, record)
    if _was_repeated(run, record):
        run.commit(record)
        return "was kept, but no restart has verified it: each one was cut short"
    if record.restarts and run.restart:
        now = run.program.instance()
        if now == record.daemon or (now is None and not record.steps):
            if errors := _errors(run):
                raise refusal_to_restart(errors[0])
            trouble = _restart_again(run, record, as_in_files=True)
        else:
            # The restart may be what killed that run, and to repeat it would kill this one too.
            trouble = run.program.wait(record.daemon, run.restart.timeout)
            run.program.take_note({})
        if trouble:
            run.failed = record.steps, (error := run.roll_back(record, trouble))
            return f"has failed: {error.message}"
    run.commit(record)
    return _FINISHED


def _verify_without_a_restart(run: Transaction, record: UndoRecord) -> str:
    """A change that no daemon has started on must not lie in wait for the next reboot."""
    program = run.program
    if _has_started_on(program, record):
        run.commit(record)
        return _FINISHED
    if Progress(record.steps).is_relied_on(program):
        record.restarts = False
        run.commit(record)
        return "was kept, since other edits rely on it, but no restart has verified it"
    return _undo(run, record)


def _undo(run: Transaction, record: UndoRecord) -> str:
    program, has_failed = run.program, record.failure is not None
    run.undo(record)
    if not (record.restarts and run.restart):
        run.forget(record)
        outcome = f"has failed ({record.failure}), and was undone" if has_failed else "was undone"
        return f"{outcome}; {program.name} may need a restart" if record.restarts else outcome
    if program.can_be_asked:
        is_due = bool(program.trouble()) or bool(has_failed and program.is_outdated({}) and not _errors(run))
    else:
        is_due = has_failed and not _was_repeated(run, record)
    still = _restart_again(run, record, as_in_files=False) if is_due else None
    run.forget(record)
    if record.failure is None:
        return "was undone"
    run.failed = record.steps, (error := run.error(record, record.failure, still))
    return f"has failed: {error.message}"


def _restart_again(run: Transaction, record: UndoRecord, *, as_in_files: bool) -> Trouble | None:
    """If the program cannot show that it has restarted, a restart that kills us would go on without end."""
    if not run.program.can_be_asked:
        replace(record, daemon=None).save()
    return run.restart_and_wait(as_in_files=as_in_files)


def _was_repeated(run: Transaction, record: UndoRecord) -> bool:
    return record.restarts and not run.program.can_be_asked and record.daemon is None


def _works(program: Daemon) -> bool:
    """False too if there is no way to tell."""
    with suppress(ConfigError):
        program.require_client()
        return program.can_be_asked and not program.trouble()
    return False


def _errors(run: Transaction) -> list[Finding]:
    return run.program.judge.errors(run.program.load())
