"""Who has installed what on a node, and whether its daemon has read that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..._checks.unfinished import find_record
from .._node.running import Running
from .._registries.endpoints import Registries
from .._registries.mirrors import AddedMirror, added_mirrors
from .drop_ins.state import NodeState


class DropIn(NamedTuple):
    name: str
    file: str


@dataclass(frozen=True)
class Status:
    """`restart_pending` says that a daemon is `running`, and would behave differently after a restart."""

    drop_ins: list[DropIn]
    running: bool
    restart_pending: bool
    unfinished_change: bool
    mirrors: list[AddedMirror]


def status_of(node: NodeState) -> Status:
    running = Running(node.current)
    listener = running.find_own()
    return Status(
        [DropIn(name, source.name) for name, source in sorted(node.drop_ins.items())],
        running=bool(listener),
        restart_pending=bool(listener and running.is_outdated(listener)),
        unfinished_change=bool(find_record(node.files, node.main)),
        mirrors=list(added_mirrors(Registries(node.current))),
    )
