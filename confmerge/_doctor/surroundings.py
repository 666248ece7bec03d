"""What a root shows of the files that a service needs, and what its unit may make before it starts."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from functools import cached_property

from .._host.certificates import is_key_pair
from .._host.files import Files, in_run
from .._host.search_path import SYSTEM_PATH
from ..systems.systemd import Service
from ..systems.systemd._lines import UnitItem, items_in_effect
from ..systems.systemd._search import is_booted
from .running_parts import shows

SYSTEMD_FOLDERS = ("/usr/lib/systemd", "/lib/systemd")
# Programs that units run before a daemon, and that change nothing but what their arguments name.
_PLAIN_PROGRAMS = re.compile(
    r"(ip6?|eb)tables.*|modprobe|mkdir|mount|chmod|chown|rm|touch|ln|sleep|echo|test|true|swapoff|sysctl"
)


class Surroundings:
    """The node round a daemon, which `service` starts if it has a unit.

    `disk` is a snapshot of its own. The kubelet rewrites its state and its certificates, and /proc changes
    all the time, so no plan may come to depend on what is read here. `has_socket` says that the root shows
    the runtime's socket.
    """

    def __init__(self, files: Files, service: Service | None, *, has_socket: bool = False) -> None:
        self._service = service
        self.disk = Files(files.root)
        self.is_booted = is_booted(self.disk)
        self.has_socket = has_socket
        self.is_live = has_socket or self.is_booted
        self.shows_programs = any(map(self.disk.is_folder, SYSTEM_PATH))
        self._kinds: dict[str, str | None] = {}
        self._pairs: dict[tuple[str, str], bool] = {}

    @cached_property
    def has_system(self) -> bool:
        """Whether the root has systemd itself, and so the whole operating system."""
        return any(self.disk.is_file(f"{folder}/systemd") for folder in SYSTEMD_FOLDERS)

    def kind(self, path: str) -> str | None:
        """Return `folder`, `file`, or None for a missing path. Raises for a path that we may not see."""
        if path not in self._kinds:
            status = None
            with suppress(NotADirectoryError):
                status = self.disk.status(path) or self.disk.status(in_run(path))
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
        return "/" + in_run(self.disk.resolved(path)).split("/")[1]

    def is_pair(self, certificate: str, key: str) -> bool:
        """Whether two regular files are a certificate and its key."""
        if (certificate, key) not in self._pairs:
            self._pairs[certificate, key] = is_key_pair(self.disk, certificate, key)
        return self._pairs[certificate, key]

    @cached_property
    def commands_before(self) -> list[UnitItem]:
        """The unit's `ExecStartPre=` lines."""
        return items_in_effect(self._service, ("Service", "ExecStartPre")) if self._service else []

    def command_that_may_mend(self, subject: str) -> UnitItem | None:
        """A command that the unit runs before the daemon, and that may change `subject`.

        That is a command that names it. Where the node is not running, it is also any script, which may
        not have run yet.
        """
        for command in self.commands_before:
            program = os.path.basename(command.value.split()[0].lstrip("-@:+!"))
            if subject in command.value or not (self.is_booted or _PLAIN_PROGRAMS.fullmatch(program)):
                return command
        return None
