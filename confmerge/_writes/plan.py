"""A proven change to a tree, which can be looked at before it is applied."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .._checks.findings import Finding
from .._load.changes import ENDPOINTS, Change
from .._model import limits
from .patch import file_diff
from .proof import Proven
from .restart import RESTART_TIMEOUT, Restart, RestartLike, restart_of

LOCK_TIMEOUT = limits.LOCK_SECONDS


@dataclass(frozen=True)
class Result:
    """What applying a plan did. `files` are those written or deleted, as the node sees them.

    Those of a killed run's change count too, if they had to be finished or undone first.
    `restart_required` is as a plan's, and is found out once all is done.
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


class Outlook(NamedTuple):
    """What bears on a plan's statements, beside its own writes."""

    is_outdated: bool | None  # the running daemon, once the writes are made; None if none can be seen
    settled_files: Sequence[str] = ()  # those that settling a killed run's change writes or deletes
    owes_restart: bool = False  # that change may need a restart, and has not had one


def needs_restart(changes: Iterable[Change]) -> bool:
    """containerd reads hosts.toml files anew for each pull, and all else as it starts."""
    return any(change.group != ENDPOINTS for change in changes)


class Plan:
    """Writes that have been tried in memory. Nothing is on disk until `apply`.

    `warnings` holds findings that the change brings or reveals, none of which forbids it.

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

    @property
    def files(self) -> list[str]:
        """The files that would be written or deleted."""
        return list(dict.fromkeys([*self._outlook.settled_files, *(write.path for write in self._writes)]))

    @property
    def changed(self) -> bool:
        return bool(self.files)

    @cached_property
    def changes(self) -> list[Change]:
        """What would change in effect."""
        return self._judge.changes(self._before, self._after) if self._writes else []

    @property
    def restart_required(self) -> bool:
        """Whether the program would behave differently after this change and a restart.

        Where its daemon can be seen, that is held against what the daemon has loaded, so an earlier change
        that is still pending counts. Elsewhere it is held against the files as they are now.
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
        """As `diff`. With `show_secrets`, it is a patch that can be applied."""
        contents = {write.path: write.content for write in self._writes}
        files, format = self._before.files, self._draft.format
        return "".join(
            line
            for path, content in contents.items()
            for line in file_diff(path, files.read_optional(path), content, show_secrets, format)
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
        return self._apply(timeout, restart_of(restart, restart_timeout))
