"""`doctor`'s checks of a CRI-O node. A new module of checks needs a line here."""

from __future__ import annotations

from ..._checks.check import checks_in

# In the order in which a node comes up. Those outside this package are the same for containerd.
_MODULES = [
    ".config",
    "..unit_needs",
    "..kubelet_node",
    "..live",
]
CRIO_CHECKS = checks_in(*_MODULES, beside=__name__)
