"""One version of the kubelet as it starts on its node, which is what the `kubelet_*` checks are given."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from .._checks.findings import Finding, finding
from .._host.certificates import is_key_pair
from .._host.files import Files, clean
from .._host.search_path import SYSTEM_PATH
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.tree import Traced
from ..systems._kubelet.load import KubeletLoad
from ..systems._kubelet.startup import Startup
from ..systems.systemd import Service
from .named_paths import ABSENT_PATH
from .running_parts import is_booted, shows

EXITS = "the kubelet exits"

_USUAL_ROOT = "/var/lib/kubelet"
# Programs that units run before the kubelet, and that change nothing but what their arguments name.
_PLAIN_PROGRAMS = re.compile(
    r"(ip6?|eb)tables.*|modprobe|mkdir|mount|chmod|chown|rm|touch|ln|sleep|echo|test|true|swapoff|sysctl"
)


class Surroundings:
    """The node round a kubelet, as far as it is the same for every version.

    `disk` is a snapshot of its own. The kubelet rewrites its state and its certificates, and /proc changes
    all the time, so no plan may come to depend on what is read here. `has_socket` says that the root shows
    the runtime's socket.
    """

    def __init__(self, load: KubeletLoad, *, has_socket: bool = False) -> None:
        self.load = load
        self.disk = Files(load.files.root)
        self.is_booted = is_booted(self.disk)
        self.is_live = has_socket or self.is_booted
        self.shows_programs = any(map(self.disk.is_folder, SYSTEM_PATH))
        self._kinds: dict[str, str | None] = {}
        self._pairs: dict[tuple[str, str], bool] = {}

    def kind(self, path: str) -> str | None:
        """Return `folder`, `file`, or None for a missing path. Raises for a path that we may not see."""
        if path not in self._kinds:
            status = None
            with suppress(NotADirectoryError):
                status = self.disk.status(path) or self.disk.status(_in_run(path))
            self._kinds[path] = status and ("folder" if stat.S_ISDIR(status.st_mode) else "file")
        return self._kinds[path]

    def text(self, path: str) -> str:
        """What a file under /proc or /sys says. Empty if the root does not show it."""
        return self.disk.read(path).decode(errors="replace").strip() if self.disk.is_file(path) else ""

    def would_show(self, path: str) -> bool:
        """Whether a path that is missing from the root is missing from the node.

        A root without programs is only some of the node's folders, as in an init container.
        """
        top = self._top_folder(path)
        if top == "/run":
            return self.is_live
        return shows(self.disk, top) and (self.shows_programs or self.disk.is_folder(top))

    def is_sure_of(self, path: str) -> bool:
        """As `would_show`, but a container may be given the runtime's socket and nothing else of /run."""
        return self.would_show(path) and (self.is_booted or self._top_folder(path) != "/run")

    def _top_folder(self, path: str) -> str:
        return "/" + _in_run(self.disk.resolved(path)).split("/")[1]

    def is_pair(self, certificate: str, key: str) -> bool:
        """Whether two regular files are a certificate and its key."""
        if (certificate, key) not in self._pairs:
            self._pairs[certificate, key] = is_key_pair(self.disk, certificate, key)
        return self._pairs[certificate, key]

    @cached_property
    def commands_before(self) -> list[Traced]:
        """The unit's `ExecStartPre=` lines."""
        commands: list[Traced] = []
        for line in assignments(self.load.service, "Service", "ExecStartPre") if self.load.service else ():
            commands = [*commands, line] if line.value else []
        return commands

    def command_that_may_mend(self, subject: str) -> Traced | None:
        """A command that the unit runs before the kubelet, and that may change `subject`.

        That is a command that names it. Where the node is not running, it is also any script, which may
        not have run yet.
        """
        for command in self.commands_before:
            program = os.path.basename(command.value.split()[0].lstrip("-@:+!"))
            if subject in command.value or not (self.is_booted or _PLAIN_PROGRAMS.fullmatch(program)):
                return command
        return None


class KubeletStart:
    """The settings of one version, with the node. `runtime_driver` is the runtime's answer, if it has one."""

    def __init__(self, startup: Startup, around: Surroundings, runtime_driver: str | None) -> None:
        self._startup = startup
        self.load = startup.load
        self.minor = startup.build.minor
        self.find, self.value, self.gate = startup.find, startup.value, startup.gate
        self.around = around
        self.disk = around.disk
        self._runtime_driver = runtime_driver

    @property
    def cgroup_driver(self) -> str:
        return cgroup_driver_of(self._startup, self._runtime_driver)

    def flag(self, name: str) -> Traced | None:
        """A flag that sets no key, unless it is empty."""
        given = self._startup.flag(name)
        return given if given and given.value else None

    def setting(self, *key: str) -> Traced | None:
        """The line or flag that sets a key, unless it is empty."""
        found = self.find(*key)
        return found if found and found.value else None

    def origin(self, traced: Traced | None) -> Origin:
        """Where to report a value: at its line, or for a default at the place that could set it."""
        return traced.origin if traced else place_for_defaults(self.load)

    def path(self, traced: Traced) -> str:
        """The path that a value names.

        `resolveRelativePaths` in pkg/kubelet/kubeletconfig/configfiles takes a path in the main file from
        that file's folder. Any other is left to the working directory.
        """
        written = str(traced.value).replace("\0", "\\0")
        if traced.source.name in self.load.main_files:
            return clean(os.path.join(os.path.dirname(self.disk.absolute(traced.source.name)), written))
        return clean(self.load.service.absolute(written) if self.load.service else os.path.join("/", written))

    def folder(self, flag: str, default: str) -> str:
        given = self.flag(flag)
        return self.path(given) if given else default

    @property
    def root_folder(self) -> str:
        return self.folder("--root-dir", _USUAL_ROOT)

    @property
    def cert_folder(self) -> str:
        """`--root-dir` does not move this folder."""
        return self.folder("--cert-dir", f"{_USUAL_ROOT}/pki")

    def fault(
        self,
        code: Code,
        origin: Origin,
        message: str,
        help: str,
        related: Iterable[Related] = (),
        *,
        about: str = "",
    ) -> Finding:
        """An error. `about` is a word by which a command of the unit would name what is at fault."""
        found = finding(code, origin, message, help, related, severity="error")
        if about and (command := self.around.command_that_may_mend(about)):
            before = (*found.related, Related(command.origin, "runs first, and may mend that"))
            return replace(found, severity="note", related=before)
        return found

    def file_fault(self, code: Code, origin: Origin, path: str, message: str, help: str) -> Finding:
        """An error about a file, at the setting that names the file."""
        related = [Related(Origin(path), "the file")]
        return self.fault(code, origin, message, help, related, about=os.path.basename(path) or path)

    def absent(self, origin: Origin, what: str, path: str, consequence: str = EXITS) -> Iterator[Finding]:
        """Report that no file is at a path, if the root would show one. `what` says what the file is for."""
        kind = self.around.kind(path)
        if kind == "folder" or (kind is None and self.around.would_show(path)):
            message = f"{what} {path} {'is a folder' if kind else 'does not exist'}, so {consequence}"
            found = self.file_fault(ABSENT_PATH, origin, path, message, "put it there, or correct the path")
            is_in_doubt = found.severity == "error" and not (kind or self.around.is_sure_of(path))
            yield replace(found, severity="warning") if is_in_doubt else found


def assignments(service: Service, *key: str) -> list[Traced]:
    """Each line of a unit's setting that has no part in its command line."""
    losses = service.record.losses
    return [loss.traced for loss in losses if loss.key == key and loss.outcome == "not-followed"]


def cgroup_driver_of(startup: Startup, runtime_driver: str | None) -> str:
    """`getCgroupDriverFromCRI` takes the runtime's answer, if it has one. Any other name means cgroupfs."""
    if runtime_driver and startup.gate("KubeletCgroupDriverFromCRI"):
        return runtime_driver
    return "systemd" if startup.value("cgroupDriver") == "systemd" else "cgroupfs"


def _in_run(path: str) -> str:
    """/var/run is /run, even if a root lacks that link."""
    return re.sub("^/var/run(?=/|$)", "/run", path)


def place_for_defaults(load: KubeletLoad) -> Origin:
    """Where a key that nothing sets would be set: in the main file, or else on the command line."""
    if load.main_tree:
        return Origin(load.main_tree.source.name)
    return load.program.origin if load.program else Origin("kubelet.service")
