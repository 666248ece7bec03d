"""The checks that ask the running daemon.

A root on which no daemon listens may be a copy, an image or a stopped node, so that is no fault.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED
from .._model.codes import Code
from .._model.errors import Origin
from .._writes.daemon import Trouble
from ..containerd._node.cri import CRI_DOWN
from ..containerd._node.running import Running, has_client
from .node import ExaminedNode, has_loaded

RESTART_PENDING = Code(
    "restart-pending",
    "warning",
    "The running daemon [would behave differently after a restart](restart.md#pending-restarts), or "
    "confmerge cannot rule that out.",
)


@check(
    RESTART_PENDING,
    CRI_DOWN,
    NOT_CHECKED,
    subject="the daemon that runs",
    needs=lambda node: node.asks_daemon and has_loaded(node),
)
def check_daemon(node: ExaminedNode) -> Iterator[Finding]:
    """Report a daemon that runs on older files, or whose CRI does not work."""
    daemon = Running(node.load)
    if not (listener := daemon.find()):
        if node.files.root is None or node.is_live:
            message = "nothing listens here, so containerd is not running, and only its files were judged"
            help = "mend any error, and start it; if it exits, its log says why"
            yield finding(NOT_CHECKED, Origin(daemon.address), message, help)
        return
    if is_outdated := daemon.is_outdated(listener):
        newer = daemon.newer_file(listener) or node.load.main
        message = "this has changed since containerd started, so the daemon may not run as its files say"
        help = "mend any error first; then restart containerd, as `confmerge sync --restart COMMAND` does"
        yield finding(RESTART_PENDING, Origin(newer), message, help)
    if not has_client():
        message = "CRI was not asked whether it works, since the h2 package is missing"
        yield finding(NOT_CHECKED, Origin(daemon.address), message, "install confmerge's extra `cri`")
    elif isinstance(answer := daemon.ask(), Trouble):
        help = "see the daemon's log; if it has only just started, ask again"
        if is_outdated:
            help = "it runs on older files; mend any other error, and restart containerd"
        yield finding(CRI_DOWN, Origin(daemon.address), answer.cause, help)
