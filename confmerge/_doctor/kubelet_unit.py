"""What the kubelet's unit names beside its command, and without which systemd does not start the kubelet."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._checks.findings import Finding, finding
from .._host.files import Files
from .._host.search_path import SYSTEM_PATH, find_program
from ..containerd._boot.programs import MISSING_PROGRAM, why_missing
from ..systems.systemd import Service
from ..systems.systemd._search import UnitSearch
from ..systems.systemd._settings import BAD_UNIT, WORKING_DIRECTORY
from .kubelet_start import Surroundings, assignments
from .named_paths import ABSENT_PATH

_NO_START = "systemd does not start the kubelet"
_SYSTEMD_FOLDERS = ("/usr/lib/systemd", "/lib/systemd")
# A root with only Kubernetes' own files would have these services, and lacks the programs of these folders.
_RUNTIMES = ("docker", "cri-docker", "crio")
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/lib/", "/usr/lib/", "/usr/libexec/")


def unit_needs(service: Service, around: Surroundings) -> Iterator[Finding]:
    """What the operating system brings is looked for only in a root that has systemd itself."""
    has_system = any(service.files.is_file(f"{folder}/systemd") for folder in _SYSTEMD_FOLDERS)
    if any(map(service.files.is_folder, _SYSTEMD_FOLDERS)):
        yield from _required_services(service, has_system)
    yield from _programs_before(service, around, has_system)
    if has_system:
        yield from _working_directory(service, around)


def _required_services(service: Service, has_system: bool) -> Iterator[Finding]:
    """Report a required service that has no unit, as Docker's has none once Docker is removed."""
    for key in ("Requires", "Requisite", "BindsTo"):
        for line in assignments(service, "Unit", key):
            for name in re.findall(r"(?<!\S)([\w.-]+)\.service(?!\S)", line.value, re.ASCII):
                if (has_system or name in _RUNTIMES) and not _has_service(service.files, name):
                    message = f"{key}= names {name}.service, which the node does not have, so {_NO_START}"
                    yield finding(BAD_UNIT, line.origin, message, "take it out, or install that service")


def _has_service(files: Files, name: str) -> bool:
    """systemd makes a service of each script in /etc/init.d too."""
    return bool(UnitSearch(files, f"{name}.service").unit_file) or files.exists(f"/etc/init.d/{name}")


def _programs_before(service: Service, around: Surroundings, has_system: bool) -> Iterator[Finding]:
    """Report a missing program of `ExecStartPre=`. With `-` before it, a command may fail."""
    for command in around.commands_before:
        program = re.match(r"[@:+!]*(/[\w./+-]+)(\s|$)", command.value)
        if not program or find_program(service.files, path := program[1], SYSTEM_PATH):
            continue
        is_shown = around.is_sure_of(path) and (has_system or not path.startswith(_SYSTEM_FOLDERS))
        # The command names its own program, so any other answer is an earlier command, which may make it.
        if is_shown and around.command_that_may_mend(path) is command:
            why, help = why_missing(service.files, path, [], [])
            help = help or "install it, remove the line, or put - before it"
            yield finding(MISSING_PROGRAM, command.origin, f"{path} {why}, so {_NO_START}", help)


def _working_directory(service: Service, around: Surroundings) -> Iterator[Finding]:
    """With `-` before it, the folder may be missing. Two other settings make systemd create folders."""
    folder = service.tree.find(*WORKING_DIRECTORY)
    if not folder or not re.fullmatch(r"/[^%\0]*", folder.value):
        return
    if any(assignments(service, "Service", key) for key in ("StateDirectory", "RuntimeDirectory")):
        return
    is_missing = around.kind(folder.value) != "folder" and around.is_sure_of(folder.value)
    if is_missing and not around.command_that_may_mend(folder.value):
        message = f"there is no folder {folder.value} to work in, so {_NO_START}"
        yield finding(ABSENT_PATH, folder.origin, message, "make it, or remove the line", severity="error")
