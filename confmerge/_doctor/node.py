"""One node under one containerd release, which is what each of doctor's checks is given."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from .._checks.findings import Finding
from .._model.sources import Source
from ..containerd._checks.needs import is_read_whole, misses_an_import
from ..containerd._load.load import ContainerdLoad
from ..containerd._load.versions import UNSUPPORTED_VERSION, VERSION_ABOVE_MAIN
from ..containerd._node.discovery import Launch
from ..containerd._node.host import LoadOnNode, path_to_open
from ..systems._kubelet.on_node import Kubelet


class ExaminedNode(LoadOnNode):
    """containerd's load, together with the node's kubelet.

    `gaps` holds what could not be found out about the node. The checks add the CNI files in use to
    `networks`. `asks_daemon` is False for files that are only planned, since the running daemon says
    nothing about those.
    """

    def __init__(
        self,
        load: ContainerdLoad,
        launch: Launch,
        kubelet: Kubelet | None,
        gaps: Sequence[Finding],
        *,
        asks_daemon: bool,
    ) -> None:
        super().__init__(load, launch)
        self.kubelet = kubelet
        self.gaps = gaps
        self.asks_daemon = asks_daemon
        self.networks: list[str] = []

    @cached_property
    def template(self) -> Source | None:
        """The template from which the distribution makes the main file. If unreadable, it has no text."""
        distro = self.launch.distro
        if not distro or not (path := distro.template(self.files, self.load.release)):
            return None
        try:
            return self.read_text(path)
        except OSError:
            return Source(path)

    def read_text(self, path: str) -> Source:
        """Read a file of the node, so that findings can point into it and quote it. Raises `OSError`."""
        source = Source(path)
        source.text = self.files.read(path).decode("utf-8-sig", errors="replace")
        self.sources.append(source)
        return source

    def real_socket(self, path: str) -> str:
        """A socket's path with its links resolved. /var/run is /run, even if a root lacks that link."""
        return self.files.resolved(re.sub("^/var/run/", "/run/", path_to_open(path)))

    @property
    def is_live(self) -> bool:
        """Whether containerd's socket can be seen.

        If it cannot, the root may not show /run, so other sockets there must not be reported as missing.
        """
        return self.kind(self.in_force("address").value) == "file"

    @property
    def serves_kubelet(self) -> bool:
        """Whether a kubelet uses this containerd. On a distribution, one always does."""
        return bool(self.launch.distro or (self.kubelet and not self.kubelet.other_runtime))


def has_loaded(node: ExaminedNode) -> bool:
    """Whether containerd's config is known well enough to be compared with the rest of the node."""
    load = node.load
    is_refused = any(fault.code in (UNSUPPORTED_VERSION, VERSION_ABOVE_MAIN) for fault in load.record.faults)
    return is_read_whole(load) and not misses_an_import(load) and not is_refused
