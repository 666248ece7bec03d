"""The sockets on which the daemon of one main file may listen."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._distros.table import NO_DISTRO
from .._facts.distros import distro_owning
from .._facts.plugins import DEFAULT_SOCKET, SERVER
from .._load.load import ContainerdLoad
from .discovery import discover

_ADDRESS_KEYS = ("grpc", "address"), ("plugins", SERVER + "grpc", "address")


class DaemonAddresses:
    """`present` is the socket that the daemon's flags or the files name, or else the default.

    `usual` is the socket that the daemon has unless the files move it. `may_own_default` is False if the
    node starts a containerd on another main file.
    """

    def __init__(self, load: ContainerdLoad) -> None:
        self._load = load
        files, distro = load.files, distro_owning(load.files, load.main)
        started = discover(files, distro.name if distro else NO_DISTRO, main=load.main)
        self._flag: str | None  # a unit's or a distribution's --address, which overrides the config
        if files.entry(started.main) == files.entry(load.main):
            self._flag = started.flags["address"].value if "address" in started.flags else None
            self.may_own_default = True
        else:
            self._flag = dict(distro.flags).get("address") if distro else None
            self.may_own_default = not (started.service or files.exists(started.main))
        named = load.find("grpc", "address")
        self.present = _absolute(self._flag or (named and named.value) or DEFAULT_SOCKET)
        self.usual = _absolute(self._flag or DEFAULT_SOCKET)

    def former(self) -> Iterator[str]:
        """Yield the addresses that the socket may have had: those that any file names, and the default."""
        if self._flag or not self.may_own_default:
            return
        for source in reversed(self._load.record.sources):
            for key in _ADDRESS_KEYS:
                value = source.data
                for part in key:
                    value = value.get(part) if isinstance(value, dict) else None
                if value and isinstance(value, str):
                    yield _absolute(value)
        yield DEFAULT_SOCKET


def may_show_daemon(load: ContainerdLoad) -> bool:
    """Whether the root has a folder in which a daemon's socket, or a writer's note of one, could lie.

    A copy of a node's files mostly has none. Raises `OSError` for a path that cannot be looked at.
    """
    files = load.files
    if files.root is None or files.status("/run"):
        return True
    addresses = DaemonAddresses(load)
    sockets = {addresses.present, addresses.usual, *addresses.former()}
    return any(files.status(files.resolved(path)) or files.status(os.path.dirname(path)) for path in sockets)


def _absolute(address: object) -> str:
    return os.path.join("/", str(address).replace("\0", ""))
