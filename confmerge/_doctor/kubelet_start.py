"""One version of the kubelet as it starts on its node, which is what the `kubelet_*` checks are given."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from .._checks.findings import Finding, finding
from .._host.files import clean
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.tree import Traced
from ..systems._kubelet.startup import Startup
from .named_paths import ABSENT_PATH
from .surroundings import Surroundings

EXITS = "the kubelet exits"

_USUAL_ROOT = "/var/lib/kubelet"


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
        return traced.origin if traced else self.load.place_for_defaults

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


def cgroup_driver_of(startup: Startup, runtime_driver: str | None) -> str:
    """`getCgroupDriverFromCRI` takes the runtime's answer, if it has one. Any other name means cgroupfs."""
    if runtime_driver and startup.gate("KubeletCgroupDriverFromCRI"):
        return runtime_driver
    return "systemd" if startup.value("cgroupDriver") == "systemd" else "cgroupfs"
