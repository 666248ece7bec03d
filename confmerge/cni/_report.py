"""Pass the findings from reading and simulating CNI configs through `run_checks`."""

from __future__ import annotations

from collections.abc import Iterable

from .._checks.check import check
from .._checks.findings import Finding
from .._checks.runner import run_checks
from .._model.errors import Origin
from ._configs.reader import CniReader


class _Analysis:
    """The context for `run_checks`. It holds the findings that came up while a chain was read or run."""

    main = "<networks>"
    release_name = None

    def __init__(self, reader: CniReader, findings: Iterable[Finding]) -> None:
        self.files = reader.files
        self.sources = list(reader.sources.values())
        self.findings = findings

    def followable(self, help: str, path: str) -> str:
        return help

    def editable(self, origin: Origin) -> Origin:
        return origin


@check()
def gathered(analysis: _Analysis) -> Iterable[Finding]:
    """Return the findings that were collected before the checks ran."""
    return analysis.findings


def report(reader: CniReader, findings: Iterable[Finding]) -> list[Finding]:
    """Prepare findings for users, as for any program, but keep the order in which the plugins run."""
    return run_checks([_Analysis(reader, findings)], [gathered], keeps_order=True)
