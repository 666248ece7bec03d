"""A node whose runtime is CRI-O, which is what each check of such a node is given."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ..._checks.findings import Finding
from ..._host import sockets
from ..._host.files import clean
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin, Related
from ..._model.sources import Source
from ..._model.tree import Traced
from ..._writes.daemon import Trouble
from ...containerd._node.cri import ask_cri
from ...containerd._node.discovery import Launch
from ...systems._crio.load import CrioLoad
from ...systems._crio.settings import CrioSettings
from ...systems._crio.versions import CrioVersion, across_versions
from ...systems._kubelet.on_node import Kubelet
from ..runtime_node import RuntimeNode
from ..surroundings import Surroundings

REGISTRIES_FLAGS = ("--registries-conf", "CONTAINER_REGISTRIES_CONF")

_REGISTRIES, _ROOTS_REGISTRIES = "/etc/containers/registries.conf", "/root/.config/containers/registries.conf"
_STORAGE = "/etc/containers/storage.conf"


class CrioNode(RuntimeNode):
    """CRI-O's load on its node.

    `versions` are those that the node may run. Of several, `likely_minor` is that of the kubelet, since
    CRI-O's versions follow those of Kubernetes.
    """

    runtime, runtime_name = "crio", "CRI-O"
    restart_help = "then restart CRI-O, unless `systemctl reload crio` has applied the change"
    reloads_unseen = True
    load: CrioLoad

    def __init__(
        self,
        load: CrioLoad,
        launch: Launch,
        kubelet: Kubelet | None,
        gaps: Sequence[Finding],
        *,
        versions: Sequence[CrioVersion],
        likely_minor: int | None,
        asks_daemon: bool,
    ) -> None:
        super().__init__(kubelet, gaps, asks_daemon=asks_daemon)
        self.load, self.files, self.launch = load, load.files, launch
        self.main, self.release_name = launch.main, None
        self.sources = list(load.sources)
        self.settings = CrioSettings(load)
        self.around = Surroundings(load.files, launch.service)
        self.versions, self._likely_minor = versions, likely_minor

    def across_versions(self, find: Callable[[CrioVersion], Iterable[Finding]]) -> list[Finding]:
        """Run `find` for each version that the node may run, and weigh what holds for only some."""
        return across_versions(self.versions, self._likely_minor, find)

    @property
    def is_loaded(self) -> bool:
        return not self.load.record.faults

    @property
    def socket(self) -> Traced:
        return self.settings.get("api", "listen")

    @property
    def serves_kubelet(self) -> bool:
        return self.kubelet is not None

    @cached_property
    def shows_programs(self) -> bool:
        return any(map(self.files.is_folder, self.launch.path))

    @property
    def reported_cgroup_driver(self) -> str | None:
        """Of several versions the newest counts, since a kubelet that asks is as new as one that answers."""
        manager = self.settings.get("runtime", "cgroup_manager").value
        return manager if self.versions[-1].reports_cgroup_driver else None

    @property
    def words_of_other_runtimes(self) -> set[str]:
        if not self.is_loaded:
            return set()
        built_in = self.versions[-1].built_in_runtime
        paths = {
            name: path.value
            for name, runtime in self.settings.runtimes(built_in).items()
            if (path := runtime.find("runtime_path")) and path.value
        }
        return set(paths.values()) - {paths.get(self.settings.default_runtime(built_in).value, "")}

    def running(self) -> RunningCrio:
        return RunningCrio(self.load, self.real_socket(self.socket.value))

    def path(self, written: str) -> str:
        """The path that CRI-O opens for one in its settings. A NUL is escaped for the look-up."""
        written = written.replace("\0", "\\0")
        return clean(self.service.absolute(written) if self.service else f"/{written.lstrip('/')}")

    def containers_paths(self) -> list[str]:
        """The paths of storage.conf, of registries.conf, and of its drop-ins in order."""
        files, named = self.files, self.load.path_in_unit(*REGISTRIES_FLAGS)
        main = named or (_ROOTS_REGISTRIES if files.is_file(_ROOTS_REGISTRIES) else _REGISTRIES)
        folder = self.load.path_in_unit("--registries-conf-dir", "CONTAINER_REGISTRIES_CONF_DIR")
        folder = folder or f"{_REGISTRIES if named else main}.d"
        drop_ins = [f"{folder}/{name}" for name in files.names(folder) if name.endswith(".conf")]
        storage = self.load.path_in_unit("CONTAINERS_STORAGE_CONF") or _STORAGE
        return [storage, main, *drop_ins]

    def kind(self, path: str) -> str | None:
        return self.around.kind(self.path(path))

    def lacks(self, path: str) -> bool:
        """Whether a path is missing as CRI-O starts: the root would show it, and no command makes it."""
        if self.kind(path) or not self.around.is_sure_of(self.path(path)):
            return False
        return not self.around.command_that_may_mend(path)

    def origin(self, traced: Traced) -> Origin:
        return traced.origin if traced.origin.line else self._place_for_defaults

    def why_default(self, traced: Traced) -> list[Related]:
        return [] if traced.origin.line else [Related(self._place_for_defaults, "leaves this at its default")]

    @cached_property
    def _place_for_defaults(self) -> Origin:
        """The first file that CRI-O reads, or else the main file that it would read."""
        return Origin(next(iter(self.load.config.files), self.main) if self.is_loaded else self.main)

    def editable(self, origin: Origin) -> Origin:
        return origin


class RunningCrio:
    """The daemon on CRI-O's socket."""

    def __init__(self, load: CrioLoad, address: str) -> None:
        self._load, self._files, self.address = load, load.files, address

    def listener(self) -> sockets.Listener | None:
        try:
            return sockets.listener(self._files.real(self.address))
        except OSError as error:
            message, help = f"cannot ask CRI-O: {error.strerror}", "run as a user who may use this socket"
            raise ConfigError(message, Origin(self.address), code=UNREADABLE_FILE, help=help) from None

    def find(self) -> sockets.Listener | None:
        return self.listener()

    def pending_file(self, listener: sockets.Listener) -> str | None:
        now = time.time_ns()  # a later time comes from a wrong clock, and no restart would clear it
        for source in self._load.sources:
            status = self._files.status(source.name) if source.is_file else None
            if status and listener.started < status.st_mtime_ns <= now:
                return source.name
        return None

    def ask(self) -> Source | Trouble:
        return ask_cri(self._files.real(self.address))
