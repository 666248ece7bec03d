"""`Plan`, a proven change that can be inspected before it is applied, and `Result`, what applying it did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._checks.findings import Finding
from .._formats.toml import TomlSource
from .._load.changes import ENDPOINTS, Change
from .._model import limits
from .._model.display import counted, short_repr
from .._model.tuples import NamedTuple
from .patch import file_diff
from .proof import Proven
from .restart import RESTART_TIMEOUT, Restart, RestartLike, restart_of

LOCK_TIMEOUT = limits.LOCK_SECONDS


@dataclass(frozen=True)
class Result:
    """What applying a plan did.

    `files` lists the files that were written or deleted, by their paths on the node. If a killed run's change
    had to be finished or undone first, its files are listed too. `restart_required` means the same as
    `Plan.restart_required`, and is worked out after the writes and any restart. `warnings` reports an
    interrupted change that was settled first, or a daemon that was down. `changes` and `plan_warnings` are
    the `changes` and `warnings` of the plan that was applied.

    A result unpacks as `changed, restart_required`, whatever fields a later release adds.

    >>> changed, restart_required = containerd.Node("2.1", "host").install("50-oom", {"oom_score": -999})
    >>> changed, restart_required
    (True, True)
    """

    changed: bool
    restart_required: bool
    files: list[str]
    restarted: bool = False
    warnings: list[Finding] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list, compare=False)
    plan_warnings: list[Finding] = field(default_factory=list, compare=False)

    def __iter__(self) -> Iterator[bool]:
        return iter((self.changed, self.restart_required))

    def __repr__(self) -> str:
        parts = [_files_summary("changed", self.files)]
        if self.restarted:
            parts.append("restarted")
        if self.restart_required:
            parts.append("restart required")
        if warnings := [*self.warnings, *self.plan_warnings]:
            parts.append(counted(len(warnings), "warning"))
        return short_repr(self, ", ".join(parts))

    def to_dict(self, *, show_secrets: bool = False) -> dict[str, Any]:
        """The JSON that a writing command prints. Its `warnings` holds `plan_warnings` too."""
        return {
            "changed": self.changed,
            "restart_required": self.restart_required,
            "restarted": self.restarted,
            "rolled_back": False,  # a rollback raises `RestartError`
            "files": list(self.files),
            "applied": True,
            "changes": [
                {"group": change.group, **change.to_dict(show_secrets=show_secrets)}
                for change in self.changes
            ],
            "warnings": [found.to_dict() for found in [*self.warnings, *self.plan_warnings]],
        }


def _files_summary(verb: str, files: Sequence[str]) -> str:
    """A text such as `changed 2 files`, for a `repr`. A single file is named."""
    if not files:
        return f"{verb} nothing"
    return f"{verb} {files[0] if len(files) == 1 else counted(len(files), 'file')}"


class Outlook(NamedTuple):
    """The facts about the node, apart from a plan's own writes, that decide what the plan reports."""

    is_outdated: bool | None  # whether the daemon needs a restart after the writes; None if none is seen
    settled_files: Sequence[str] = ()  # the files that are written or deleted to settle a killed run
    owes_restart: bool = False  # the killed run's change may need a restart, and has not had one


def needs_restart(changes: Iterable[Change]) -> bool:
    """Whether any change needs a restart.

    Registry endpoints do not, since they are read anew for each pull.
    """
    return any(change.group != ENDPOINTS for change in changes)


class Plan:
    """A change that has been tried in memory. Nothing is written until `apply` is called.

    `warnings` holds the findings that the change causes or reveals. None of them forbids the change.

    >>> plan = containerd.Node("2.1", "host").plan_install("50-oom", {"oom_score": -999})
    >>> [change.key for change in plan.changes], plan.apply().changed
    (['oom_score'], True)
    """

    def __init__(
        self, change: Proven, outlook: Outlook, apply: Callable[[float, Restart | None], Result]
    ) -> None:
        """Only the `Writer` calls this."""
        self._draft = change.draft
        self._judge = change.judge
        self._before = change.draft.before
        self._after = change.after
        self._writes = change.draft.writes
        self._outlook = outlook
        self._apply = apply
        self.warnings = list(change.warnings)

    def __repr__(self) -> str:
        parts = [_files_summary("to change", self.files)]
        if self.warnings:
            parts.append(counted(len(self.warnings), "warning"))
        return short_repr(self, ", ".join(parts))

    @property
    def files(self) -> list[str]:
        """The files that would be written or deleted."""
        return list(dict.fromkeys([*self._outlook.settled_files, *(write.path for write in self._writes)]))

    @property
    def changed(self) -> bool:
        return bool(self.files)

    @cached_property
    def changes(self) -> list[Change]:
        """The settings and endpoints whose effective values would change."""
        return self._judge.changes(self._before, self._after) if self._writes else []

    @property
    def restart_required(self) -> bool:
        """Whether the program would behave differently after this change and a restart.

        If the running daemon can be seen, the new files are compared with what the daemon has loaded, so an
        earlier change that still awaits a restart counts too. Otherwise they are compared with the current
        files.
        """
        if self._outlook.is_outdated is not None:
            return self._outlook.is_outdated
        if self._outlook.owes_restart:
            return True
        is_unsure = self._draft.resumes or bool(self._before.record.faults)
        return bool(self._writes) and (is_unsure or needs_restart(self.changes))

    @property
    def diff(self) -> str:
        """The file changes as a unified diff, with credentials hidden and all other text exact."""
        return self.to_diff()

    def to_diff(self, *, show_secrets: bool = False) -> str:
        """Return the same text as `diff`. With `show_secrets`, the text is a patch that can be applied."""
        contents = {write.path: write.content for write in self._writes}
        files, formats = self._before.files, self._draft.formats
        return "".join(
            line
            for path, content in contents.items()
            for line in file_diff(files, path, content, show_secrets, formats.get(path, TomlSource))
        )

    def apply(
        self,
        *,
        timeout: float = LOCK_TIMEOUT,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change, or else raise `ConfigError` and change nothing.

        A plan is refused, for example, if a file has changed since the plan was made.

        `restart` is a command or a function that restarts the program. If the program does not come back
        after the restart, the change is rolled back, and `RestartError` is raised.
        """
        return self._apply(timeout, restart_of(restart, restart_timeout))


def expected_result(plan: Plan) -> Result:
    """The result that a plan gives if it is applied without a restart."""
    return Result(
        plan.changed, plan.restart_required, plan.files, changes=plan.changes, plan_warnings=plan.warnings
    )
