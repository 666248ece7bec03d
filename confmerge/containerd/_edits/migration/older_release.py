"""Loads for a release that can read the files only once they are migrated, as 1.7 after version 3.

Its own load of the old files says nothing, so the proof starts from that of a release that reads them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...._checks.findings import Finding
from ...._load.differences import Difference
from ..._facts.key_history import has_key
from ..._facts.schema import Build
from ..._load.load import ContainerdLoad
from ..checked_load import CheckedLoad
from .readers import on


class Handover(CheckedLoad):
    """One release reads the files until they have the `migrated` contents, and from then on `build` does."""

    def __init__(self, before: ContainerdLoad, build: Build, migrated: Mapping[str, bytes | None]) -> None:
        super().__init__(before)
        self._build, self._migrated = build, migrated

    def after(self, changes: Mapping[str, bytes | None]) -> CheckedLoad:
        load = super().after(changes)
        is_done = all(changes.get(path, b"") == content for path, content in self._migrated.items())
        return CheckedLoad(on(self._build, load.load)) if is_done else load

    def differences(self, later: CheckedLoad) -> Iterator[Difference]:
        """Only what the files set counts, since two releases differ in their defaults and keys anyway."""
        release = later.load.release
        return (one for one in super().differences(later) if one.was_set and has_key(release, one.key))


class FailedLoad(CheckedLoad):
    """A load that failed. The faults that `readable` finds in the same files are not the change's doing."""

    def __init__(self, failed: ContainerdLoad, readable: ContainerdLoad) -> None:
        super().__init__(failed)
        self._readable = CheckedLoad(readable)

    def findings(self) -> list[Finding]:
        return [*super().findings(), *self._readable.findings()]

    def node_findings(self) -> Iterable[Finding]:
        return self._readable.node_findings()
