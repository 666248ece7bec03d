"""`doctor`'s checks. A new module of checks needs a line here."""

from __future__ import annotations

from .._checks.check import DeferredChecks, ListedCheck, checks_in
from .node import ExaminedNode
from .ranchers_options import is_rancher


def _can_be_asked(node: ExaminedNode) -> bool:
    return node.asks_daemon and node.may_be_running


# In the order in which a node comes up. Findings of one severity are listed in this order.
CHECKS: list[ListedCheck[ExaminedNode]] = [
    *checks_in(".config", ".unit", ".unit_needs", ".templates", beside=__name__),
    *checks_in(".flags", ".installed", ".runtime_needs", ".networks", beside=__name__),
    *checks_in(".kubelet_node", ".agreement", ".named_paths", beside=__name__),
    DeferredChecks(".ranchers_files", beside=__name__, needs=is_rancher),
    *checks_in(".registry_ports", ".proxies", ".docker_only", ".resolver_loop", ".misnamed", beside=__name__),
    DeferredChecks(".live", beside=__name__, needs=_can_be_asked),
]
