"""Judges for a release that can read the files only once they are migrated, such as 1.7 and version 3 files.

That release fails to load the old files, so the proof starts from the load of a release that reads them.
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
    """Compares loads of two releases: the one that reads the old files, and `build`.

    `build` takes over once the files have the `migrated` contents.
    """

    def __init__(self, before: ContainerdLoad, build: Build, migrated: Changes) -> None:
        super().__init__()
        self._before, self._build, self._migrated = before, build, migrated

    def after(self, load: Any, changes: Changes) -> Any:
        later = load.after(changes)
        is_done = all(changes.get(path, b"") == content for path, content in self._migrated.items())
        return as_loaded_by(self._build, later) if is_done else later

    def differences(self, before: ContainerdLoad, after: ContainerdLoad) -> Iterator[Difference]:
        """Across the two releases, only settings from the files count: defaults and keys differ anyway."""
        for difference in super().differences(before, after):
            if before is not self._before or (difference.was_set and has_key(after.release, difference.key)):
                yield difference


class AfterFailedLoad(ContainerdJudge):
    """Judges a change that starts from a load that failed.

    `readable` is another release's load of the same files. A fault that it shows does not count as new.
    """

    def __init__(self, failed: ContainerdLoad, readable: ContainerdLoad) -> None:
        super().__init__()
        self._failed, self._readable = failed, readable

    def findings(self, load: Load) -> list[Finding]:
        if load is self._failed:
            return [*super().findings(load), *super().findings(self._readable)]
        return super().findings(load)

    def node_findings(self, load: Load) -> list[Finding]:
        return super().node_findings(self._readable if load is self._failed else load)
