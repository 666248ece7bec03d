"""A load on its node: the config, together with the daemon's flags and the node's other files."""

from __future__ import annotations

import os
import stat
from functools import cached_property

from ..._distros.table import NO_DISTRO
from ..._host.files import Files, clean, naming_failures
from ..._model.errors import Origin, Related
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import Traced
from ...systems._kubelet.on_node import Kubelet, find_distros_kubelet, find_kubelet
from .._facts.distros import distro_owning
from .._facts.plugins import SERVER
from .._load.load import ContainerdLoad
from .discovery import Launch, discover

CGROUPS = "/sys/fs/cgroup"
# The setting that each of containerd's flags overrides (`applyFlags` in cmd/containerd/command/main.go).
FLAG_KEYS: dict[str, Key] = {
    "root": ("root",),
    "state": ("state",),
    "address": ("plugins", SERVER + "grpc", "address"),
    "log-level": ("debug", "level"),
}


def lines(*places: tuple[Traced | None, str]) -> list[Related]:
    """Return a `Related` line for each value that a file sets. Defaults and missing values are left out."""
    return [Related(traced.origin, text) for traced, text in places if traced and traced.origin.line]


def has_cgroup_v1(files: Files) -> bool:
    """Whether the node has cgroup v1, under which /sys/fs/cgroup has a folder for each controller."""
    return files.is_folder(f"{CGROUPS}/memory") and not files.status(f"{CGROUPS}/cgroup.controllers")


def path_to_open(path: str) -> str:
    """Return the absolute path that the daemon opens for a path in its config.

    The daemon runs in /. A NUL, which no file name can hold, is escaped so that the path can be looked up.
    """
    return clean(os.path.join("/", path.replace("\0", "\\0")))


class LoadOnNode:
    """A load, with how the node starts containerd. `sources` gathers the files that findings may quote."""

    def __init__(self, load: ContainerdLoad, launch: Launch) -> None:
        self.load = load
        self.files = load.files
        self.main = load.main
        self.release_name = load.release_name
        self.launch = launch
        self.sources: list[Source] = list(load.record.sources)

    @cached_property
    def shows_programs(self) -> bool:
        """Whether any folder of the daemon's PATH exists, so that a missing program means something.

        An init container often mounts /etc alone, and then every program would seem to be missing.
        """
        return any(map(self.files.is_folder, self.launch.path))

    def editable(self, origin: Origin) -> Origin:
        return self.load.editable(origin)

    def in_force(self, flag: str) -> Traced:
        """Return the value that the daemon uses for a flag: the flag's own, or else the config's setting."""
        traced = self.launch.flags.get(flag) or self.load.find(*FLAG_KEYS[flag])
        return traced or self.load.tree.holding("")

    def origin(self, traced: Traced) -> Origin:
        """Return where to report a value: at its line, or at the main file if it is a default."""
        return traced.origin if traced.origin.line else Origin(self.load.main)

    def why_default(self, traced: Traced) -> list[Related]:
        """For a value that is a default, the main file, which could set it. Else nothing."""
        return [] if traced.origin.line else [Related(Origin(self.load.main), "leaves this at its default")]

    def kind(self, path: str) -> str | None:
        """Return `folder`, `file`, or None for a missing path.

        Unlike `Files.is_file`, this raises for a path that we have no permission to see.
        """
        try:
            status = self.files.status(path_to_open(path))
        except NotADirectoryError:
            return None
        return status and ("folder" if stat.S_ISDIR(status.st_mode) else "file")


def launch_beside(load: ContainerdLoad) -> Launch:
    """Return how the node starts containerd. If a distribution owns the main file, use that distribution."""
    owner = distro_owning(load.files, load.main)
    return discover(load.files, owner.name if owner else NO_DISTRO, main=load.main)


def is_read_by(load: ContainerdLoad, launch: Launch) -> bool:
    """Whether this launch of containerd starts with the load's main file."""
    return load.files.entry(launch.main) == load.files.entry(load.main)


def kubelet_beside(files: Files, launch: Launch, release: str | None = None) -> Kubelet | None:
    """Return the kubelet that uses this containerd, if the node's files show one."""
    with naming_failures(files.root, "kubelet.service"):
        if not launch.distro:
            return find_kubelet(files, release)
        kubelet = find_distros_kubelet(files, launch.distro.name, release)
        # A distribution's unit runs its own kubelet, which does not use the usual files.
        return kubelet if kubelet or launch.service else find_kubelet(files, release, reads_unit=False)
