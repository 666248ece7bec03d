"""`RuntimeNode`: what a node shows to the checks that hold whichever runtime it has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

from .._checks.findings import Finding
from .._host.files import Files, in_run
from .._load.load import Load
from .._model.errors import Origin, Related
from .._model.sources import Source
from .._model.tree import Traced
from ..containerd._node.discovery import Launch
from ..containerd._node.host import path_to_open
from ..systems._kubelet.on_node import Kubelet
from ..systems.systemd import Service

if TYPE_CHECKING:  # a node on which nothing runs must not pay for importing these
    from .._host.sockets import Listener
    from .._writes.daemon import Trouble


class RunningRuntime(Protocol):
    """The daemon behind a runtime's socket. Looking for it raises `ConfigError` if that is closed to us."""

    address: str

    def find(self) -> Listener | None:
        """The daemon's process, wherever it listens. This sets `address` to its socket."""

    def listener(self) -> Listener | None:
        """The process that listens on `address`."""

    def pending_file(self, listener: Listener) -> str | None:
        """A file that the daemon has not loaded as it is now. None if no restart is pending."""

    def ask(self) -> Source | Trouble | None:
        """CRI's answer, or the trouble with CRI. None if the files turn CRI off."""


class RuntimeNode(ABC):
    """A container runtime's load, together with the way it is started and the node's kubelet.

    `gaps` holds what could not be found out about the node. The checks add the CNI files in use to
    `networks`, and the files that their findings quote to `sources`. `asks_daemon` is False for files that
    are only planned, since the running daemon says nothing about those.
    """

    runtime: ClassVar[str]  # as `--system` and the report name it
    runtime_name: ClassVar[str]  # as messages name it
    restart_help: ClassVar[str]
    reloads_unseen: ClassVar[bool] = False  # whether the daemon can reload its files, and leaves no sign

    load: Load
    files: Files
    main: str
    release_name: str | None
    launch: Launch
    sources: list[Source]

    def __init__(self, kubelet: Kubelet | None, gaps: Sequence[Finding], *, asks_daemon: bool) -> None:
        self.kubelet = kubelet
        self.gaps = gaps
        self.asks_daemon = asks_daemon
        self.networks: list[str] = []

    @property
    @abstractmethod
    def is_loaded(self) -> bool:
        """Whether the runtime's config is known well enough to be compared with the rest of the node."""

    @property
    @abstractmethod
    def socket(self) -> Traced:
        """The path on which the runtime serves CRI."""

    @property
    @abstractmethod
    def serves_kubelet(self) -> bool:
        """Whether a kubelet uses this runtime."""

    @property
    @abstractmethod
    def shows_programs(self) -> bool:
        """Whether the root has any folder of the daemon's PATH, so that a missing program means something."""

    @property
    @abstractmethod
    def reported_cgroup_driver(self) -> str | None:
        """The driver that CRI's `RuntimeConfig` tells the kubelet. None if the runtime lacks that call."""

    @property
    @abstractmethod
    def words_of_other_runtimes(self) -> set[str]:
        """The words by which a pod's failure names an OCI runtime that only some pods ask for."""

    @abstractmethod
    def running(self) -> RunningRuntime:
        """The daemon that may be running on these files."""

    @abstractmethod
    def kind(self, path: str) -> str | None:
        """Return `folder`, `file`, or None for a missing path. Raises for a path that we may not see."""

    @abstractmethod
    def origin(self, traced: Traced) -> Origin:
        """Where to report a value: at its line, or for a default at a file that could set it."""

    @abstractmethod
    def why_default(self, traced: Traced) -> list[Related]:
        """For a value that is a default, the file that could set it. Else nothing."""

    @abstractmethod
    def editable(self, origin: Origin) -> Origin:
        """The line that a person would edit to change `origin`."""

    @property
    def service(self) -> Service | None:
        """The service that starts the runtime, if the node has one."""
        return self.launch.service

    @property
    def is_live(self) -> bool:
        """Whether the runtime's socket can be seen.

        If it cannot, the root may not show /run, so other sockets there must not be reported as missing.
        """
        return self.kind(self.socket.value) == "file"

    def followable(self, help: str, path: str) -> str:
        """Fit a finding's help to whoever writes its file. A network's file is its add-on's on any node."""
        if self.kubelet and path in self.kubelet.files:
            return self.kubelet.load.followable(help, path)
        return help if path in self.networks else self.load.followable(help, path)

    def read_text(self, path: str) -> Source:
        """Read a file of the node, so that findings can point into it and quote it. Raises `OSError`."""
        source = Source(path)
        source.text = self.files.read(path).decode("utf-8-sig", errors="replace")
        self.sources.append(source)
        return source

    def real_socket(self, path: str) -> str:
        """A socket's path with its links resolved."""
        return self.files.resolved(in_run(path_to_open(path)))
