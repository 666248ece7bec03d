"""A proven change to a tree, which can be looked at before it is applied."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from .._base import limits
from .._base.errors import ConfigError, Related
from .._formats.documents import Document
from .._formats.toml import TomlSource
from .._host.file_versions import missing_folders
from .._host.files import Files, StrPath, naming_failures
from .._host.globs import Pattern
from .._host.writing import Write, locked, refuse_if_stale, sweep, temporary_name
from .._report.changes import ENDPOINTS, Change
from .._report.findings import Finding
from .patch import file_diff
from .program import Program
from .progress import errors_of
from .proof import Load
from .recovery import settle
from .restart import RESTART_TIMEOUT, Restart, RestartLike, restart_of
from .transaction import Transaction, refusal_to_restart
from .undo_record import UndoRecord
from .unfinished import find_record, record_places

LOCK_TIMEOUT = limits.LOCK_SECONDS


@dataclass(frozen=True)
class Result:
    """What applying a plan did. `files` are those written or deleted, as the node sees them.

    `warnings` tells of an interrupted change that was settled first, or of a daemon that was down.
    It unpacks as `changed, restart_required`, whatever fields a later release adds.

    >>> changed, restart_required = containerd.Node("2.1", "host").install("50-oom", {"oom_score": -999})
    >>> changed, restart_required
    (True, True)
    """

    changed: bool
    restart_required: bool
    files: list[str]
    restarted: bool = False
    warnings: list[Finding] = field(default_factory=list)

    def __iter__(self) -> Iterator[bool]:
        return iter((self.changed, self.restart_required))


class Plan:
    """Writes that have been tried in memory. Nothing is on disk until `apply`.

    `warnings` holds findings that the change brings or reveals, none of which forbids it.

    >>> plan = containerd.Node("2.1", "host").plan_install("50-oom", {"oom_score": -999})
    >>> [change.key for change in plan.changes], plan.apply().changed
    (['oom_score'], True)
    """

    def __init__(
        self,
        files: Files,
        before: Load,
        after: Load,
        writes: Sequence[Write],
        warnings: Sequence[Finding] = (),
        *,
        resumes: bool = False,
        own_folders: Sequence[str] = (),
        spare_folder: str | None = None,
        format: type[Document] = TomlSource,
    ) -> None:
        """Only planners call this. `resumes` says that an interrupted run made part of the change."""
        self._files = files
        self._before = before
        self._after = after
        self._writes = list(writes)
        self._format = format
        self._resumes = resumes
        self._own_folders = own_folders
        self._spare_folder = spare_folder
        self._target = Target(files.root, before.main, Program())
        self._again: Callable[[], Plan] = lambda: self
        self.warnings = list(warnings)

    @property
    def files(self) -> list[str]:
        """The files that would be written or deleted."""
        return list(dict.fromkeys(write.path for write in self._writes))

    @property
    def changed(self) -> bool:
        return bool(self._writes)

    @cached_property
    def changes(self) -> list[Change]:
        """What would change in effect."""
        return self._before.changes_to(self._after) if self._writes else []

    @property
    def restart_required(self) -> bool:
        """Whether the program would behave differently after a restart."""
        # containerd reads hosts.toml files anew for each pull.
        lasting = any(change.group != ENDPOINTS for change in self.changes)
        return self.changed and bool(self._resumes or self._before.record.faults or lasting)

    @property
    def diff(self) -> str:
        """The file changes as a unified diff, with credentials hidden and all other text exact."""
        return self.to_diff()

    def to_diff(self, *, show_secrets: bool = False) -> str:
        """As `diff`. With `show_secrets`, it is a patch that can be applied."""
        contents = {write.path: write.content for write in self._writes}
        return "".join(
            line
            for path, content in contents.items()
            for line in file_diff(path, self._files.read_optional(path), content, show_secrets, self._format)
        )

    def apply(
        self,
        *,
        timeout: float = LOCK_TIMEOUT,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change, or raise `ConfigError` and make none, as when a file has changed meanwhile.

        `restart` is a command or a function. If the program does not come back after it, the change is
        rolled back, and `RestartError` is raised.
        """
        with self._target.transaction(timeout, restart_of(restart, restart_timeout)) as transaction:
            refuse_if_stale(self._files)
            # What was planned on top of an interrupted change does not fit once that is settled.
            return (self._again() if settle(transaction) else self)._apply_in(transaction)

    def _apply_in(self, transaction: Transaction) -> Result:
        files = self._files
        refuse_if_stale(files)
        changes = {write.path: write.content for write in self._writes}
        restarts = transaction.is_due(changes, self.restart_required)
        if restarts and any(found.severity == "error" for found in self.warnings):
            restarts = False  # the caller has chosen to write such files
        elif restarts and (errors := errors_of(self._after)):
            raise refusal_to_restart(errors[0])
        record = UndoRecord(files, self._record_path(), restarts=restarts)
        record.spare_folders = [files.entry(self._spare_folder)] if self._spare_folder else []
        staging = {write.path: self._staging_folder(write) for write in self._writes}
        used = {os.path.dirname(files.entry(source.name)) for source in self._after.record.sources}
        own = [*self._own_folders, *(os.path.dirname(glob.pattern) for glob in self._after.record.globs)]
        own.append(os.path.dirname(record.path))
        for folder in (
            used | set(staging.values()) | {files.real(folder) for folder in own if files.is_folder(folder)}
        ):
            sweep(folder)
        transaction.sources += [*self._before.record.sources, *self._after.record.sources]
        transaction.carry_out(files, self._writes, staging, record)
        required = self.restart_required and not restarts
        return Result(self.changed, required, self.files, transaction.restarted, transaction.warnings)

    def _record_path(self) -> str:
        for path in record_places(self._files, self._before.main):
            folder, name = os.path.split(self._files.entry(path))
            if folder.rstrip("/") not in self._folders_with_wide_imports | self._folders_importing(name):
                break
        return path

    def _staging_folder(self, write: Write) -> str:
        """The file's own folder. One above, if that is yet to be made or an import takes any name in it."""
        folder = self._files.real(write.path).rsplit("/", write.folders + 1)[0] or "/"
        if missing := missing_folders(folder):
            folder = os.path.dirname(missing[0])
        top = self._files.real("/").rstrip("/")
        while folder in self._folders_with_wide_imports and folder.rstrip("/") != top:
            folder = os.path.dirname(folder)
        return folder

    @cached_property
    def _folders_with_wide_imports(self) -> set[str]:
        return self._folders_importing(temporary_name(0))

    def _folders_importing(self, name: str) -> set[str]:
        folders = set()
        for load in (self._before, self._after):
            for glob in load.record.globs:
                folder, pattern = os.path.split(glob.pattern)
                if Pattern(pattern).may_match(name):
                    matched = {os.path.dirname(path) for path in glob.matches}
                    folders |= {load.files.real(one).rstrip("/") for one in {folder, *matched}}
        return folders


def load_after(plan: Plan) -> Load:
    return plan._after


def with_writes_before(
    plan: Plan, writes: Sequence[Write], before: Load, after: Load, own_folders: Sequence[str]
) -> Plan:
    """A plan that first writes other files of the same snapshot. The two loads judge the whole."""
    return Plan(
        plan._files,
        before,
        after,
        [*writes, *plan._writes],
        plan.warnings,
        resumes=plan._resumes and plan.changed,
        own_folders=[*plan._own_folders, *own_folders],
        spare_folder=plan._spare_folder,
    )


@dataclass(frozen=True)
class Target:
    """A main file, and the program that reads it."""

    root: StrPath | None
    main: str
    program: Program

    def plan(self, make_plan: Callable[[], Plan]) -> Plan:
        """A plan for the caller to apply later."""
        plan = make_plan()
        plan._target, plan._again = self, make_plan
        return plan

    def apply(
        self,
        make_plan: Callable[[], Plan],
        timeout: float = LOCK_TIMEOUT,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> tuple[Plan, Result]:
        """Plan under the lock, so that concurrent callers wait for each other instead of going stale."""
        how = restart_of(restart, restart_timeout)
        # Taking the lock makes the folder, which a refusal or a needless command must not leave behind.
        if not Files(self.root).is_folder(os.path.dirname(self.main)) and not (plan := make_plan()).changed:
            return plan, Result(False, False, [])
        with self.transaction(timeout, how) as transaction:
            settle(transaction)
            plan = make_plan()
            return plan, plan._apply_in(transaction)

    @contextmanager
    def transaction(self, timeout: float, restart: Restart | None) -> Iterator[Transaction]:
        files = Files(self.root)
        if restart:
            self.program.require_client()

        def grace() -> float:
            """A writer that restarts may wait for its command, and then for the daemon."""
            return 2 * restart.timeout if restart and find_record(files, self.main) else 0

        folder = os.path.dirname(self.main)
        with naming_failures(self.root, self.main), locked(files, folder, timeout, grace) as lock:
            transaction = Transaction(files, self.main, self.program, restart, lock)
            try:
                yield transaction
            except ConfigError as error:
                if not (transaction.failed and error is transaction.failed[1]):  # that would say it twice
                    error.related += tuple(Related(one.origin, one.message) for one in transaction.warnings)
                raise
