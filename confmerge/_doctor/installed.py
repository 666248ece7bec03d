"""The files and programs that containerd needs to find on the node."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check, codes_in
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED
from .._model.errors import Origin
from ..containerd._boot import startup_files
from ..containerd._boot.programs import MISSING_PROGRAM, missing_programs
from .node import ExaminedNode, has_loaded


@check(*codes_in(startup_files), subject="the files that containerd needs to start", needs=has_loaded)
def check_startup_files(node: ExaminedNode) -> Iterator[Finding]:
    return startup_files.check_startup_files(node)


@check(MISSING_PROGRAM, NOT_CHECKED, subject="shims and runtimes", needs=has_loaded)
def check_programs(node: ExaminedNode) -> Iterator[Finding]:
    """Report missing shims and runtimes, or say that the root shows no programs at all."""
    if node.shows_programs:
        yield from missing_programs(node.load, node.launch)
    else:
        message = (
            "no folder of containerd's PATH is there, so shims, runtimes and CNI plugins were not looked for"
        )
        yield finding(NOT_CHECKED, Origin("/usr/bin"), message, "mount the whole host at the root")
