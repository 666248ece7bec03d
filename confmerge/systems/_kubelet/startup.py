"""The kubelet's start, stage by stage, as far as its files and flags alone decide it."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import Finding
from .in_force import Startup
from .validation.config import config_findings
from .validation.gates import gate_findings
from .validation.identity import identity_findings, label_findings
from .validation.keys import drop_in_support, unknown_keys, wrong_types
from .validation.logs import LOG_RULES
from .validation.managers import cpu_manager_findings, memory_manager_findings, topology_manager_findings
from .validation.resources import resource_findings
from .validation.rules import apply
from .validation.running import FLAG_RULES, running_findings
from .validation.serving import TLS_RULES, server_findings

__all__ = ["Startup", "early_findings", "startup_findings"]


def startup_findings(startup: Startup) -> Iterator[Finding]:
    """What stops the kubelet or all its pods, and what it ignores. No message names the judged version."""
    yield from early_findings(startup)
    yield from identity_findings(startup)
    yield from server_findings(startup)
    yield from resource_findings(startup)
    yield from topology_manager_findings(startup)
    yield from cpu_manager_findings(startup)
    yield from memory_manager_findings(startup)
    yield from running_findings(startup)


def early_findings(startup: Startup) -> Iterator[Finding]:
    """The findings of the stages before the kubelet reads its kubeconfig. These need no runtime."""
    yield from drop_in_support(startup)
    yield from wrong_types(startup)
    yield from unknown_keys(startup)
    yield from gate_findings(startup)
    yield from label_findings(startup)
    yield from config_findings(startup)
    yield from apply([*LOG_RULES, *TLS_RULES, *FLAG_RULES], startup)
