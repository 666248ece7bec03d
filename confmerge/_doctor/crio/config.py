"""The findings of `check` on CRI-O's files, as a part of the node's diagnosis."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.runner import findings_of
from ..._checks.shared_codes import NOT_CHECKED
from ..._checks.systems import checks_of
from ..._model.errors import Origin
from ...systems._crio.load import CrioLoad
from ...systems._crio.runtimes import check_runtime_tables
from .node import CrioNode


@check(NOT_CHECKED, in_proofs=False)
def check_config(node: CrioNode) -> Iterator[Finding]:
    """Report what could not be found out about the node, and run `check` on CRI-O's files.

    The runtimes are left to `check_runtimes`, which applies the same rules and also sees their programs.
    """
    yield from node.gaps
    yield from findings_of(node.load, [one for one in checks_of(CrioLoad) if one is not check_runtime_tables])
    if not node.is_loaded:
        message = "the config does not load, so it was not compared with the rest of the node"
        yield finding(NOT_CHECKED, Origin(node.main), message, "mend it, and run again")
