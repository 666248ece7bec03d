"""What confmerge has installed on a node, and whether the running daemon has read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._checks.unfinished import find_record
from ..._model.display import counted, short_repr
from ..._model.tuples import NamedTuple
from .._node.running import Running
from .._registries.endpoints import Registries
from .._registries.mirrors import AddedMirror, added_mirrors, unreadable_hosts
from .drop_ins.state import NodeState


class DropIn(NamedTuple):
    """An installed drop-in: the name that it was installed under, and its path.

    >>> node = Node("2.1", "host")
    >>> node.install("50-oom", {"oom_score": -999}).changed, node.status().drop_ins
    (True, [DropIn(name='50-oom', file='/etc/containerd/conf.d/50-oom.toml')])
    """

    name: str
    file: str


@dataclass(frozen=True)
class Status:
    """What confmerge has installed on a node, and the state of the node's daemon.

    `restart_pending` is true if a daemon is `running` and would behave differently after a restart.
    `unfinished_change` is true if a run has begun a change and has not finished it.
    `not_loaded` names the drop-ins that no import reaches, as after the main file has been written anew.
    `unreadable` has the files and folders that could not be read, and so may hold more drop-ins or mirrors.

    >>> Node("2.1", "host").status()
    <Status 0 drop-ins, 0 mirrors, not running>
    """

    drop_ins: list[DropIn]
    running: bool
    restart_pending: bool
    unfinished_change: bool
    mirrors: list[AddedMirror]
    not_loaded: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The JSON that `confmerge status` prints."""
        return {
            "drop_ins": [drop_in._asdict() for drop_in in self.drop_ins],
            "mirrors": [mirror._asdict() for mirror in self.mirrors],
            "running": self.running,
            "restart_pending": self.restart_pending,
            "unfinished_change": self.unfinished_change,
            "not_loaded": list(self.not_loaded),
            "unreadable": list(self.unreadable),
        }

    def __repr__(self) -> str:
        parts = [counted(len(self.drop_ins), "drop-in"), counted(len(self.mirrors), "mirror")]
        parts.append("running" if self.running else "not running")
        if self.restart_pending:
            parts.append("restart pending")
        if self.unfinished_change:
            parts.append("unfinished change")
        if self.unreadable:
            parts.append(f"{len(self.unreadable)} unreadable")
        return short_repr(self, ", ".join(parts))


def status_of(node: NodeState) -> Status:
    running = Running(node.current)
    listener = running.find_own()
    registries = Registries(node.current)
    loaded = {node.files.entry(source.name) for source in node.current.record.sources}
    return Status(
        [DropIn(name, source.name) for name, source in sorted(node.drop_ins.items())],
        running=bool(listener),
        restart_pending=bool(listener and running.is_outdated(listener)),
        unfinished_change=bool(find_record(node.files, node.main)),
        mirrors=list(added_mirrors(registries)),
        not_loaded=[
            name
            for name, source in sorted(node.drop_ins.items())
            if node.files.entry(source.name) not in loaded
        ],
        unreadable=list(dict.fromkeys([*node.unreadable, *unreadable_hosts(registries)])),
    )
