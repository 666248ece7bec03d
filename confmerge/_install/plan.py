"""A proven change to a tree, which can be looked at before it is applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .._base import limits
from .._report.changes import ENDPOINTS, Change
from .._report.findings import Finding
from .patch import file_diff
from .proof import Proven
from .restart import RESTART_TIMEOUT, Restart, RestartLike, restart_of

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

    def __init__(self, change: Proven, apply: Callable[[float, Restart | None], Result]) -> None:
        """Only the `Writer` calls this."""
        self._draft = change.draft
        self._before = change.draft.before
        self._after = change.after
        self._writes = change.draft.writes
        self._apply = apply
        self.warnings = list(change.warnings)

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
        return self.changed and bool(self._draft.resumes or self._before.record.faults or lasting)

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
