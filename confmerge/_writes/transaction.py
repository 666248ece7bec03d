"""`Transaction`: the work that is done under the lock, which is to write, restart, verify and roll back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from .._checks.findings import Finding, finding, to_error
from .._checks.shared_codes import NOT_CHECKED
from .._checks.unfinished import UNFINISHED_CHANGE
from .._host.file_versions import content_of, remove_if_empty, remove_if_possible
from .._host.files import Dependencies, Files
from .._host.steps import Step, take
from .._host.writing import Write, can_write_in, folders_to_make, steps_for, sweep, touch, write_all
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin, Related
from .._model.redactor import Redactor
from .._model.sources import Source
from .daemon import RESTART_FAILED, SEE_THE_LOG, Daemon, Trouble, one_line
from .progress import Progress
from .restart import Restart, RestartError
from .undo_record import UndoRecord

ERRORS_REMAIN = Code(
    "errors-remain",
    "note",
    "A change and its restart have brought the daemon back, but the node has other errors, which `doctor` "
    "shows.",
    tags=[Tag.OF_PLAN],
)


class Transaction:
    """One command's writes and restarts, while the command holds the lock.

    A change's undo record is saved before its first temporary file is made, and stays on disk until the
    change is committed or undone.
    """

    def __init__(self, files: Files, main: str, daemon: Daemon, restart: Restart | None, lock: int) -> None:
        self.files = files
        self.main = main
        self.daemon = daemon
        self.restart = restart
        self._lock = lock
        # The steps and the error of a killed run's change, if settling found that its restart had failed.
        self.failed_change: tuple[list[Step], RestartError] | None = None
        self.sources: list[Source] = []  # files whose credentials must be hidden in error messages
        self.warnings: list[Finding] = []
        self.errors_left: Sequence[Finding] = ()  # what the change's proof found wrong with the node
        self.restarted = False

    def carry_out(
        self, dependencies: Dependencies, writes: Sequence[Write], staging: dict[str, str], record: UndoRecord
    ) -> None:
        """Write a change, restart the daemon if `record.restarts`, and commit.

        Roll back if the restart fails.

        `staging` gives the folder for each path's temporary file. `record` has no steps yet; they are added
        here.
        """
        daemon, files = self.daemon, record.files
        self._refuse_a_repeat(files, writes)
        trouble_before = daemon.trouble() if self.restart else None
        if record.restarts:
            record.was_up, record.daemon_instance = not trouble_before, daemon.instance()
            record.unmade_state = [files.entry(path) for path in daemon.unmade_state()]
        if writes:
            self._write(record, steps_for(files, writes, staging), dependencies)
        elif record.restarts:
            # After a kill between the daemon's stop and its start, only the record shows that a start is due.
            record.save()
        if record.restarts and (trouble := self.restart_and_wait()):
            raise self.roll_back(record, trouble)
        self.commit(record)
        if trouble_before:
            cause = self._redacted_line(trouble_before.cause)
            outcome = "it works since the restart" if record.restarts else "nothing was restarted"
            message = f"{daemon.name} was down before this command ({cause}); {outcome}"
            self.warn(daemon.down_code, self.main, message, SEE_THE_LOG)
            if record.restarts:
                self._note_errors_left()

    def _note_errors_left(self) -> None:
        """Keep "it works" from being read as "the node is well"."""
        if codes := dict.fromkeys(found.code for found in self.errors_left):
            message = f"{self.daemon.name} runs, but the node still has errors: {', '.join(codes)}"
            help = "run `confmerge doctor` to see them"
            self.warnings.append(finding(ERRORS_REMAIN, Origin(self.main), message, help))

    def _write(self, record: UndoRecord, steps: list[Step], dependencies: Dependencies) -> None:
        """Save the record and take the steps. If a write fails, undo the steps that were taken.

        An interrupt is not undone here, since it may fall inside any step. As after a kill, the next writer
        settles it.
        """
        record.steps, record.made_folders = steps, folders_to_make(steps)
        done: list[Step] = []
        try:
            self._save_record(record)
            write_all(steps, dependencies, done)
        except ConfigError as error:
            try:
                take(step.backwards() for step in reversed(done))
            except ConfigError as undo_error:
                error.message += f"; the change is half made: {undo_error.message}"
                error.help += "; the next command that writes settles it"
            else:
                self.forget(record)
            raise error from None

    def _save_record(self, record: UndoRecord) -> None:
        try:
            record.save()
        except ConfigError:
            # A change without a restart can do without the record in two cases: it is a single rename, or
            # the record's folder is not writable, as when only the drop-in folder is mounted.
            folder = os.path.dirname(self.files.entry(record.path))
            if record.restarts or (len(record.steps) > 1 and can_write_in(folder)):
                raise

    def commit(self, record: UndoRecord) -> None:
        """Accept the change as final, and delete its undo record."""
        if record.spare_folders and not record.restarts and self.daemon.can_be_asked:
            # The folder's time may be the only sign that a restart is pending, and the folder is about to go.
            touch(self.files.real(self.main))
        self.forget(record)

    def undo(self, record: UndoRecord) -> None:
        """Restore the files as they were before the change. The undo record stays."""
        take(Progress(record.steps).backwards)
        for path in record.unmade_state:
            remove_if_possible(path)  # if it stays and is refused, the daemon says so
        _tidy(record)  # before any restart: even an empty folder can change what the program does

    def forget(self, record: UndoRecord) -> None:
        """Delete the temporary files and the undo record.

        The config is right by now, so a failure only warns.
        """
        if _tidy(record):
            with suppress(ConfigError):
                record.delete()
        if self.files.exists(record.path):
            with suppress(ConfigError):  # so that the next writer has nothing to verify or to undo
                replace(record, restarts=False, failure=None).save()
            message = "this record, or a temporary file or empty folder that it names, could not be deleted"
            self.warn(UNFINISHED_CHANGE, record.path, message, "the next command that writes tries again")

    def restart_and_wait(self, *, as_in_files: bool = True) -> Trouble | None:
        """Restart the daemon and wait until it works. Return the trouble if it does not."""
        assert self.restart
        old, self.restarted = self.daemon.instance(), True
        self.daemon.prepare_restart()
        if failure := self.restart.run(self._lock):
            cause, output, help = failure
            if shown := self._redacted_line(output):
                cause += f": {shown}"
            if words := self.daemon.last_words():
                cause += f"; {self.daemon.name} said: {words}"
                help = SEE_THE_LOG  # the command failed because the daemon did
            return Trouble(cause, is_final=True, help=help)
        trouble = self.daemon.wait(old, self.restart.timeout, as_in_files=as_in_files)
        self.daemon.take_note({})
        if not trouble and (unverified := self.daemon.unverified):
            message = f"only the restart's own outcome was judged, and not {self.daemon.name}"
            if not any(found.code == NOT_CHECKED for found in self.warnings):
                self.warn(NOT_CHECKED, self.main, f"{message}: {unverified.reason}", unverified.help)
        return trouble

    def roll_back(self, record: UndoRecord, trouble: Trouble) -> RestartError:
        """Undo a change whose restart failed, and restart on the old files. Return the error to raise."""
        cause = self._redacted_line(trouble.cause)
        if not record.steps:
            self.forget(record)
            return self.restart_error(record, cause, trouble, trouble.help)
        record.failure = cause
        with suppress(ConfigError):  # on a full disk, the files matter more than the cause
            record.save()
        try:
            self.undo(record)
        except ConfigError as undo_error:
            failure = f"the restart of {self.daemon.name} failed: {cause}"
            return RestartError(
                f"{failure}; the change could NOT be rolled back: {undo_error.message}",
                undo_error.origin,
                code=RESTART_FAILED,
                help=f"{undo_error.help}; the next command that writes finishes the rollback",
            )
        error = self.restart_error(record, cause, self.restart_and_wait(as_in_files=False), trouble.help)
        self.forget(record)
        return error

    def restart_error(
        self, record: UndoRecord, cause: str, trouble_after_undo: Trouble | None, help: str = SEE_THE_LOG
    ) -> RestartError:
        """Build the error for a restart that failed with `cause`, saying what state the node is in now."""
        daemon, name = self.daemon, self.daemon.name
        never_stopped = (
            daemon.can_be_asked and daemon.instance() == record.daemon_instance and not daemon.trouble()
        )
        recovered = not trouble_after_undo or never_stopped
        if not record.steps:
            state = "it still runs as before" if recovered else "no file had changed, so none was restored"
        elif not trouble_after_undo and daemon.unverified:
            state = f"the change was rolled back, but nothing has verified that {name} works again"
        elif not trouble_after_undo:
            state = f"the change was rolled back, and {name} has recovered"
        elif recovered:
            state = f"the change was rolled back, and {name} still runs"
        else:
            reason = self._redacted_line(trouble_after_undo.cause)
            state = f"the change was rolled back, but {name} has NOT recovered: {reason}"
        if record.was_up or recovered:
            code, message = RESTART_FAILED, f"the restart of {name} failed: {cause}; {state}"
            if not record.was_up:
                message += ", though it was down before the change"
        else:
            code = daemon.down_code
            message = f"{name} was down before, so the change is not to blame; {state}"
        if trouble_after_undo and not recovered:
            help = "; ".join(dict.fromkeys([help, trouble_after_undo.help, "the node needs a person now"]))
        edited = Progress(record.steps).edited
        error = RestartError(
            message,
            Origin(self.main),
            code=code,
            help=help,
            related=[Related(Origin(path), "another tool has edited this, so it stays") for path in edited],
        )
        error.rolled_back, error.recovered = bool(record.steps), recovered
        return error

    def _redacted_line(self, cause: str) -> str:
        """Return a cause as one short line, with its credentials hidden."""
        loaded = self.daemon.load().record.sources
        return one_line(Redactor([*self.sources, *loaded, *self.daemon.answers]).text(cause))

    def warn(self, code: Code, path: str, message: str, help: str) -> None:
        self.warnings.append(finding(code, Origin(path), message, help, severity="warning"))

    def _refuse_a_repeat(self, files: Files, writes: Sequence[Write]) -> None:
        """Raise if these writes repeat the failed change just undone: they would take the node down again."""
        if self.failed_change:
            steps, error = self.failed_change
            wanted = {files.real(write.path): write.content for write in writes}
            if wanted == {step.target: content_of(step.after) for step in steps}:
                raise error


def _tidy(record: UndoRecord) -> bool:
    """Delete the change's temporary files and its empty folders. Return whether all of that worked."""
    swept = [sweep(staging) for staging in {step.staging for step in record.steps}]
    # If a file and its folder could not be deleted in one rename, a kill may have left the empty folder.
    folders = [folder for step in record.steps for folder in step.paths[1:]]
    folders += [*record.spare_folders, *reversed(record.made_folders)]
    removed = [remove_if_empty(folder) for folder in folders]
    return all(swept) and all(removed)


def refusal_to_restart(found: Finding) -> ConfigError:
    """Return the error that refuses to restart the daemon on files that have the error `found`."""
    error = to_error(found)
    error.help += "; nothing is restarted while the files have an error"
    return error
