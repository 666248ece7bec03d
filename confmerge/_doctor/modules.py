"""`doctor`'s checks. A new module of checks needs a line here."""

from __future__ import annotations

from .._checks.check import checks_in

# In the order in which a node comes up. Findings of one severity are listed in this order.
_MODULES = [
    ".config",
    ".unit",
    ".unit_needs",
    ".templates",
    ".flags",
    ".installed",
    ".runtime_needs",
    ".networks",
    ".kubelet_node",
    ".agreement",
    ".named_paths",
    ".ranchers_files",
    ".registry_ports",
    ".proxies",
    ".docker_only",
    ".resolver_loop",
    ".misnamed",
    ".live",
]
CHECKS = checks_in(*_MODULES, beside=__name__)
