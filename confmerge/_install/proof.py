"""What a plan needs of a program's load, and the proof that holds for any program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from .._host.files import Files
from .._merge.record import Record
from .._report.changes import Change
from .._report.config import Config
from .._report.findings import Finding, to_error


class Load(Protocol):
    """One program's load of one snapshot. It goes on past faults, which are in `record`."""

    files: Files
    main: str  # writers lock this file's folder
    record: Record

    @property
    def config(self) -> Config: ...

    def after(self, changes: Mapping[str, bytes | None]) -> Load:
        """The same load once these files are written. None deletes."""

    def changes_to(self, later: Any) -> list[Change]:
        """What differs in effect in a later load by the same program."""

    def findings(self) -> Iterable[Finding]:
        """What is wrong with the loaded files. Advice that is slow to work out may be missing."""

    def with_advice(self, findings: Iterable[Finding]) -> Iterable[Finding]: ...


def refuse_new_errors(before: Load, after: Load) -> list[Finding]:
    """Raise for files that do not load, or for a new error. Return the new warnings and conflicts."""
    after.record.raise_first_fault()
    findings = [one for one in after.findings() if one.severity != "note" or one.code == "drop-in-conflict"]
    if not findings:
        return []
    # Lines move when a file changes, so an old finding is recognised by its code and message.
    known = Counter((old.code, old.message) for old in before.findings())
    fresh = []
    for found in findings:
        known[found.code, found.message] -= 1
        if known[found.code, found.message] < 0:
            fresh.append(found)
    fresh = list(after.with_advice(fresh))
    for found in fresh:
        if found.severity == "error":
            raise to_error(found)
    return fresh
