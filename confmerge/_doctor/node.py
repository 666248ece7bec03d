"""One node under one release: what each of doctor's checks starts from."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from .._checks import codes
from .._checks.findings import Finding
from .._model.errors import Origin, Related
from .._model.sources import Source
from ..containerd._load.load import ContainerdLoad
from ..containerd._node.discovery import Launch
from ..containerd._node.host import LoadOnNode
from .kubelet import Kubelet


def finding(code: str, origin: Origin, message: str, help: str, related: Iterable[Related] = ()) -> Finding:
    return codes.finding(code, origin, message, help, related, by="doctor")


class ExaminedNode(LoadOnNode):
    """`networks` gathers the CNI files in use."""

    def __init__(self, load: ContainerdLoad, daemon: Launch, kubelet: Kubelet | None) -> None:
        super().__init__(load, daemon)
        self.kubelet = kubelet
        self.networks: list[str] = []

    @cached_property
    def template(self) -> Source | None:
        """What the distribution makes the main file from. One that cannot be read has no text."""
        distro = self.daemon.distro
        if not distro or not (path := distro.template(self.files, self.load.release)):
            return None
        self.sources.append(source := Source(path))
        with suppress(OSError):
            source.text = self.files.read(path).decode("utf-8-sig", errors="replace")
        return source

    @property
    def is_live(self) -> bool:
        """Only where containerd's socket can be seen is another that lies under /run really missing."""
        return self.kind(self.in_force("address").value) == "file"

    @property
    def serves_kubelet(self) -> bool:
        return bool(self.daemon.distro or (self.kubelet and not self.kubelet.other_runtime))
