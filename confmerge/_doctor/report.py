"""`Diagnosis`, the report that `doctor` gives of one node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._checks.findings import Finding, count_by_severity
from .._model.display import short_repr
from .runtime_node import RuntimeNode


@dataclass(frozen=True)
class Diagnosis:
    """The result of `doctor`. `node` describes the node as plain data, and `findings` says what is wrong.

    >>> from confmerge import doctor
    >>> doctor(root="host", release="2.1").node["config"]
    '/etc/containerd/config.toml'
    """

    node: dict[str, Any]
    findings: list[Finding]

    def __repr__(self) -> str:
        return short_repr(self, f"of {self.node.get('config')}: {count_by_severity(self.findings)}")

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {"node": self.node, "findings": [found.to_dict() for found in self.findings]}


def report_of(
    node: RuntimeNode | None,
    summary: dict[str, Any],
    findings: list[Finding],
    upgrades: dict[str, str],
    *,
    show_secrets: bool,
) -> Diagnosis:
    """Put a node's report together, with the worst findings first. `node` is None if it hit a limit."""
    findings = sorted(findings, key=lambda found: ("error", "warning", "note").index(found.severity))
    return Diagnosis(summary, findings)
