"""Judges for a release that can read the files only once they are migrated, as 1.7 after version 3.

Its own load of the old files says nothing, so the proof starts from that of a release that reads them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...._checks.findings import Finding
from ...._host.files import Changes
from ...._load.differences import Difference
from ...._load.load import Load
from ..._facts.key_history import has_key
from ..._facts.schema import Build
from ..._judge import ContainerdJudge
from ..._load.load import ContainerdLoad
from .readers import as_loaded_by


class Handover(ContainerdJudge):
    """One release reads the files until they have the `migrated` contents, and from then on `build` does."""

    def __init__(self, before: ContainerdLoad, build: Build, migrated: Changes) -> None:
        super().__init__()
        self._before, self._build, self._migrated = before, build, migrated

    def after(self, load: Any, changes: Changes) -> Any:
        later = load.after(changes)
        is_done = all(changes.get(path, b"") == content for path, content in self._migrated.items())
        return as_loaded_by(self._build, later) if is_done else later

    def differences(self, before: ContainerdLoad, after: ContainerdLoad) -> Iterator[Difference]:
        """Only what the files set counts, since two releases differ in their defaults and keys anyway."""
        for difference in super().differences(before, after):
            if before is not self._before or (difference.was_set and has_key(after.release, difference.key)):
                yield difference


class AfterFailedLoad(ContainerdJudge):
    """For a change from a load that failed: faults that `readable` finds in the same files are not new."""

    def __init__(self, failed: ContainerdLoad, readable: ContainerdLoad) -> None:
        super().__init__()
        self._failed, self._readable = failed, readable

    def findings(self, load: Load) -> list[Finding]:
        if load is self._failed:
            return [*super().findings(load), *super().findings(self._readable)]
        return super().findings(load)

    def node_findings(self, load: Load) -> list[Finding]:
        return super().node_findings(self._readable if load is self._failed else load)
