"""What confmerge has installed on a node, and whether the running daemon has read it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..._checks.unfinished import find_record
from .._node.running import Running
from .._registries.endpoints import Registries
from .._registries.mirrors import AddedMirror, added_mirrors
from .drop_ins.state import NodeState


class DropIn(NamedTuple):
    """An installed drop-in: the name that it was installed under, and its path."""

    name: str
    file: str


@dataclass(frozen=True)
class Status:
    """What confmerge has installed on a node, and the state of the node's daemon.

    `restart_pending` is true if a daemon is `running` and would behave differently after a restart.
    `unfinished_change` is true if a run has begun a change and has not finished it.
    """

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
