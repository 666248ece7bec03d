"""The `Writer` proves a planner's draft and writes it. Every change to config files goes through it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from .._checks.unfinished import find_record
from .._host.files import Changes, Files, StrPath, naming_failures
from .._host.lock import locked
from .._host.writing import refuse_if_stale, stale_error, sweep
from .._model.errors import ConfigError, Related
from .daemon import Daemon
from .draft import Draft, contents_after
from .lasting import FOR_GOOD, Lasting
from .plan import LOCK_TIMEOUT, Outlook, Plan, Result, expected_result
from .proof import Proven, prove
from .recovery import foresee, settle
from .restart import RESTART_TIMEOUT, Restart, RestartError, RestartLike, restart_of
from .settlement import Settlement
from .staging import Staging
from .transaction import Transaction, refusal_to_restart
from .undo_record import UndoRecord


@dataclass(frozen=True)
class Target:
    """The config that a change is made to: a main file under a root, and the daemon that reads it."""

    root: StrPath | None
    main: str
    daemon: Daemon

    @contextmanager
    def transaction(self, lock_timeout: float, restart: Restart | None) -> Iterator[Transaction]:
        """Lock the main file's folder, and yield a `Transaction`.

        Its warnings are added to any error raised.
        """
        files = Files(self.root)
        daemon = self.daemon
        if restart:
            daemon = restart.daemon_to_verify(daemon)
            daemon.require_client()

        def grace() -> float:
            """Extra time to wait for a lock holder, who may wait for a restart and then for the daemon."""
            return 2 * restart.timeout if restart and find_record(files, self.main) else 0

        folder = os.path.dirname(self.main)
        if not files.is_folder(folder):
            # Locking creates the folder, which would look like a change since the daemon started.
            self.daemon.take_note({})
        with naming_failures(self.root, self.main), locked(files, folder, lock_timeout, grace) as lock:
            transaction = Transaction(files, self.main, daemon, restart, lock)
            try:
                yield transaction
            except ConfigError as error:
                # The error of a killed run's failed change already says what the warning about it says.
                failed_change = transaction.failed_change
                if not (failed_change and error is failed_change[1]):
                    error.related += tuple(
                        Related(found.origin, found.message) for found in transaction.warnings
                    )
                raise


@dataclass(frozen=True)
class Writer:
    """One change to a target.

    `planner` drafts the change from a snapshot, and may be called several times.
    """

    target: Target
    planner: Callable[[Files], Draft]
    lasting: Lasting = FOR_GOOD

    def plan(self) -> Plan:
        """Draft and prove the change, for the caller to inspect and to apply later. This writes nothing."""
        change = self._proven()
        with naming_failures(self.target.root, self.target.main):
            settlement = foresee(Files(self.target.root), self.target.main, self.target.daemon)
        return self._plan_of(change, settlement, self._changes_after(settlement.changes, change))

    def _changes_after(self, unmade: Changes, change: Proven) -> Changes:
        """Return the files' final contents, once settling has made `unmade` and the draft is written."""
        if unmade:
            # The planner may refuse because a file that settling would delete is still on disk. The draft
            # that was made before settling then covers that file, and is used instead.
            with suppress(ConfigError, OSError):
                draft = self.planner(Files(self.target.root).with_changes(unmade))
                return {**unmade, **contents_after(draft.before.files, draft.writes)}
        return contents_after(change.draft.before.files, change.draft.writes)

    def apply(
        self,
        *,
        lock_timeout: float = LOCK_TIMEOUT,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Settle what a killed run left, and then draft, prove and make the change, all under the lock."""
        return self.plan_and_apply(lock_timeout, restart_of(restart, restart_timeout))[1]

    def plan_and_apply(self, lock_timeout: float, restart: Restart | None) -> tuple[Plan, Result]:
        """Do the same as `apply`, and return the plan together with the result."""
        # Locking creates a missing folder, so plan first: a refusal or a no-op must not leave the folder.
        has_folder = Files(self.target.root).is_folder(os.path.dirname(self.target.main))
        if not has_folder and not (plan := self.plan()).changed and not (restart and plan.restart_required):
            return plan, expected_result(plan)
        with self.target.transaction(lock_timeout, restart) as transaction:
            settlement = settle(transaction)
            return self._carry_out(self._proven(), settlement, transaction)

    def _proven(self) -> Proven:
        files, judge = Files(self.target.root), self.target.daemon.judge
        with naming_failures(self.target.root, self.target.main), self.lasting.advising(files):
            proven = prove(self.planner(files), judge)
            self.lasting.refuse_if_undone(proven.draft, judge)
            return proven

    def _plan_of(self, change: Proven, settlement: Settlement, changes: Changes) -> Plan:
        is_outdated = self.target.daemon.is_outdated(changes)
        outlook = Outlook(is_outdated, list(settlement.changes), settlement.owes_restart)
        return Plan(change, outlook, partial(self._apply_planned, change))

    def _apply_planned(self, planned: Proven, lock_timeout: float, restart: Restart | None) -> Result:
        """Prove an earlier plan again, since the rest of the node may have changed, and make the change."""
        with self.target.transaction(lock_timeout, restart) as transaction:
            refuse_if_stale(planned.dependencies)
            # Settling an interrupted change alters the files, so only then may the new draft differ.
            settlement = settle(transaction)
            change = self._proven()
            if not settlement.was_interrupted:
                for write in sorted(set(change.draft.writes) ^ set(planned.draft.writes), key=str):
                    raise stale_error(write.path)
            return self._carry_out(change, settlement, transaction)[1]

    def _carry_out(
        self, change: Proven, settlement: Settlement, transaction: Transaction
    ) -> tuple[Plan, Result]:
        changes = contents_after(change.draft.before.files, change.draft.writes)
        plan = self._plan_of(change, settlement, changes)
        expected = expected_result(plan)  # now, since a load reads some of its files only when it is asked
        try:
            restarts = _write_and_restart(change, changes, plan, transaction)
        except RestartError as error:
            error.changed = bool(settlement.changes) or (bool(changes) and not error.rolled_back)
            error.restarted = transaction.restarted
            raise
        # Ask the daemon the way `status` does, so that the result agrees with `status` in every case.
        required = transaction.daemon.is_outdated({}) if changes or restarts else None
        if required is None:
            required = plan.restart_required and not restarts
        return plan, replace(
            expected,
            restart_required=required,
            restarted=transaction.restarted,
            warnings=transaction.warnings,
        )


def _write_and_restart(change: Proven, changes: Changes, plan: Plan, transaction: Transaction) -> bool:
    """Make a proven change. Return whether the change included a restart."""
    draft, files, staging = change.draft, change.draft.before.files, Staging(change)
    refuse_if_stale(change.dependencies)
    restarts = transaction.restart is not None and plan.restart_required
    if restarts and any(found.severity == "error" for found in plan.warnings):
        restarts = False  # the caller has forced files with errors, so write them but do not restart
    elif restarts and (errors := change.judge.errors(change.after)):
        raise refusal_to_restart(errors[0])
    record = UndoRecord(files, staging.record_path, restarts=restarts)
    record.spare_folders = [files.entry(draft.spare_folder)] if draft.spare_folder and draft.writes else []
    if changes or restarts:
        transaction.daemon.take_note(changes)
    for folder in staging.folders_to_sweep():
        sweep(folder)
    transaction.sources += [*draft.before.record.sources, *change.after.record.sources]
    transaction.errors_left = change.errors_left
    transaction.carry_out(change.dependencies, draft.writes, staging.folders, record)
    return restarts
