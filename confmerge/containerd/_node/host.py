"""A load on its node: the config together with the daemon's flags, and the files around it."""

from __future__ import annotations

import os
import stat
from functools import cached_property

from ..._host.files import Files, clean, naming_failures
from ..._model.errors import Origin, Related
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import Traced
from ...systems._node_kubelet import Kubelet, find_kubelet
from .._facts.distros import NO_DISTRO, distro_owning
from .._facts.plugins import SERVER
from .._load.load import ContainerdLoad
from .discovery import Launch, discover

# The setting that each of containerd's flags beats (`applyFlags` in cmd/containerd/command/main.go).
FLAG_KEYS: dict[str, Key] = {
    "root": ("root",),
    "state": ("state",),
    "address": ("plugins", SERVER + "grpc", "address"),
    "log-level": ("debug", "level"),
}


def lines(*places: tuple[Traced | None, str]) -> list[Related]:
    """Those of the values that a file sets."""
    return [Related(traced.origin, text) for traced, text in places if traced and traced.origin.line]


def on_node(path: str) -> str:
    """A daemon runs in /. No file has a NUL in its name."""
    return clean(os.path.join("/", path.replace("\0", "\\0")))


class LoadOnNode:
    """`sources` gathers the files that findings may quote."""

    def __init__(self, load: ContainerdLoad, launch: Launch) -> None:
        self.load = load
        self.files = load.files
        self.main = load.main
        self.release_name = load.release_name
        self.launch = launch
        self.sources: list[Source] = list(load.record.sources)

    @cached_property
    def shows_programs(self) -> bool:
        """An init container often mounts /etc alone, and then every program would seem to be missing."""
        return any(map(self.files.is_folder, self.launch.path))

    def editable(self, origin: Origin) -> Origin:
        return self.load.editable(origin)

    def in_force(self, flag: str) -> Traced:
        """A setting that a flag can beat."""
        traced = self.launch.flags.get(flag) or self.load.find(*FLAG_KEYS[flag])
        return traced or self.load.tree.holding("")

    def origin(self, traced: Traced) -> Origin:
        """A default is put right in the main file."""
        return traced.origin if traced.origin.line else Origin(self.load.main)

    def kind(self, path: str) -> str | None:
        """`folder`, `file` or None. Unlike `Files.is_file`, it raises for a path that is closed to us."""
        try:
            status = self.files.status(on_node(path))
        except NotADirectoryError:
            return None
        return status and ("folder" if stat.S_ISDIR(status.st_mode) else "file")


def launch_beside(load: ContainerdLoad) -> Launch:
    """How the node starts its containerd, or that of the distribution which owns the load's main file."""
    owner = distro_owning(load.files, load.main)
    return discover(load.files, owner.name if owner else NO_DISTRO)


def is_read_by(load: ContainerdLoad, launch: Launch) -> bool:
    """Whether the load is of the main file that this containerd starts with."""
    return load.files.entry(launch.main) == load.files.entry(load.main)


def kubelet_beside(files: Files, launch: Launch) -> Kubelet | None:
    """The kubelet that uses this containerd, as far as files show it."""
    if launch.distro and launch.service:
        return None  # only without its unit may the usual files of a kubelet be a distribution's
    with naming_failures(files.root, "kubelet.service"):
        return find_kubelet(files, bool(launch.distro))
