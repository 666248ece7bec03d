"""What the `Writer` needs of a program's load."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from .._checks.findings import Finding
from .._host.files import Files
from .._load.changes import Change
from .._load.config import Config
from .._load.differences import Difference
from .._model.record import Record


class Load(Protocol):
    """One program's load of one snapshot. It goes on past faults, which are in `record`."""

    files: Files
    main: str  # writers lock this file's folder
    record: Record

    @property
    def config(self) -> Config: ...

    def after(self, changes: Mapping[str, bytes | None]) -> Load:
        """The same load once these files are written. None deletes."""

    def differences(self, later: Any) -> Iterable[Difference]:
        """Each setting, and each registry's endpoints, that differ in a later load by the same program."""

    def changes_to(self, later: Any) -> list[Change]:
        """The differences that are worth showing, in the program's own spelling."""

    def findings(self) -> Iterable[Finding]:
        """What is wrong with the loaded files. Advice that is slow to work out may be missing."""

    def node_findings(self) -> Iterable[Finding]:
        """What `doctor` finds between these files and the rest of the node, if there is a node."""

    def with_advice(self, findings: Iterable[Finding]) -> Iterable[Finding]: ...

    def quoted(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings as people see them: at the lines that they edit, each with its text."""


def errors_of(load: Load) -> list[Finding]:
    return [found for found in load.findings() if found.severity == "error"]
