"""`doctor`'s checks of a CRI-O node. A new module of checks needs a line here."""

from __future__ import annotations

from typing import Any

from ..._checks.check import Check, checks_in

# In the order in which a node comes up. Those outside this package are the same for containerd.
_MODULES = [
    ".config",
    ".unread_files",
    ".unit",
    "..unit_needs",
    ".runtimes",
    ".needs",
    ".containers_files",
    ".networks",
    "..kubelet_node",
    ".agreement",
    "..proxies",
    "..docker_only",
    "..resolver_loop",
    "..misnamed",
    "..live",
]


def crio_checks() -> list[Check[Any]]:
    """The checks. Their modules are imported here, so that a node with containerd does not pay for them."""
    return checks_in(*_MODULES, beside=__name__)
