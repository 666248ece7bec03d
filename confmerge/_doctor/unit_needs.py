"""What a daemon's unit names beside its command, and without which systemd does not start the daemon."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._host.files import Files
from .._host.search_path import SYSTEM_PATH, find_program
from .._model.tree import Traced
from ..containerd._boot.programs import MISSING_PROGRAM, why_missing
from ..systems.systemd import Service
from ..systems.systemd._lines import UnitItem, deciding_item, items_in_effect, items_of
from ..systems.systemd._search import UnitSearch
from ..systems.systemd._settings import BAD_UNIT, COMMANDS, WORKING_DIRECTORY
from .named_paths import ABSENT_PATH
from .runtime_node import RuntimeNode
from .surroundings import SYSTEMD_FOLDERS, Surroundings

# A root with only Kubernetes' own files would have these services, and lacks the programs of these folders.
_RUNTIMES = ("docker", "cri-docker", "crio")
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/lib/", "/usr/lib/", "/usr/libexec/")
# The tests of `condition_test` in src/shared/condition.c that fail if their path is missing.
_PATH_TESTS = ("PathExists", "PathIsDirectory", "DirectoryNotEmpty", "FileNotEmpty", "FileIsExecutable")


@check(
    BAD_UNIT,
    MISSING_PROGRAM,
    ABSENT_PATH,
    subject="what the units need",
    needs=lambda node: node.shows_programs,
)
def check_unit_needs(node: RuntimeNode) -> Iterator[Finding]:
    """Report what keeps systemd from starting the runtime or the kubelet."""
    launch, kubelet = node.launch, node.kubelet
    if launch.service:
        needs_root = launch.arguments and node.serves_kubelet
        yield from _unmet(launch.service, launch.arguments[0] if needs_root else None)
    if kubelet and kubelet.service:
        yield from _unmet(kubelet.service, kubelet.load.program)


def _unmet(service: Service, daemon: Traced | None) -> Iterator[Finding]:
    """`daemon` is the word of the unit's command that names a program that needs root.

    What the operating system brings is looked for only in a root that has systemd itself.
    """
    around = Surroundings(service.files, service)
    has_system = around.has_system
    if any(map(service.files.is_folder, SYSTEMD_FOLDERS)):
        yield from _required_services(service, has_system)
    yield from _conditions(service, around, has_system)
    yield from _programs_before(service, around, has_system)
    if has_system:
        yield from _working_directory(service, around)
    if daemon and service.executable and daemon.value == service.executable.value:  # a wrapper may gain root
        yield from _user(service)


def _no_start(service: Service, cause: str) -> str:
    return f"{cause}, so systemd does not start {service.name}"


def _is_shown(path: str, around: Surroundings, has_system: bool) -> bool:
    return around.is_sure_of(path) and (has_system or not path.startswith(_SYSTEM_FOLDERS))


def _required_services(service: Service, has_system: bool) -> Iterator[Finding]:
    """Report a required service that has no unit, as Docker's has none once Docker is removed."""
    for key in ("Requires", "Requisite", "BindsTo"):
        for line in items_of(service, ("Unit", key)):
            for name in re.findall(r"(?<!\S)([\w.-]+)\.service(?!\S)", line.value, re.ASCII):
                if (has_system or name in _RUNTIMES) and not _has_service(service.files, name):
                    message = _no_start(service, f"{key}= names {name}.service, which the node does not have")
                    yield finding(BAD_UNIT, line.origin, message, "take it out, or install that service")


def _has_service(files: Files, name: str) -> bool:
    """systemd makes a service of each script in /etc/init.d too."""
    return bool(UnitSearch(files, f"{name}.service").unit_file) or files.exists(f"/etc/init.d/{name}")


def _conditions(service: Service, around: Surroundings, has_system: bool) -> Iterator[Finding]:
    """Report a condition on a missing path. One with `|` before it is only one of several that may hold."""
    for line in [*_tests_in_effect(service, "Condition"), *_tests_in_effect(service, "Assert")]:
        name, path = str(line.directive.key[-1]), line.value
        is_plain = name.endswith(_PATH_TESTS) and re.fullmatch(r"/[^%\0]*", path)
        if is_plain and _is_shown(path, around, has_system) and not around.kind(path):
            message = _no_start(service, f"{name}= names {path}, which does not exist")
            help = "put it there, or remove the line"
            yield finding(ABSENT_PATH, line.origin, message, help, severity="error")


def _tests_in_effect(service: Service, prefix: str) -> list[UnitItem]:
    """An empty assignment to one kind of condition clears those of every kind. So it is with assertions."""
    tests: list[UnitItem] = []
    for line in items_of(service, ("Unit",)):
        if str(line.directive.key[-1]).startswith(prefix):
            tests = [] if line.clears else [*tests, line]
    return tests


def _programs_before(service: Service, around: Surroundings, has_system: bool) -> Iterator[Finding]:
    """Report a missing program of `ExecStartPre=`. With `-` before it, a command may fail."""
    for command in around.commands_before:
        program = re.match(r"[@:+!]*(/[\w./+-]+)(\s|$)", command.value)
        if not program or find_program(service.files, path := program[1], SYSTEM_PATH):
            continue
        # The command names its own program, so any other answer is an earlier command, which may make it.
        if _is_shown(path, around, has_system) and around.command_that_may_mend(path) is command:
            why, help = why_missing(service.files, path, [], [])
            help = help or "install it, remove the line, or put - before it"
            yield finding(MISSING_PROGRAM, command.origin, _no_start(service, f"{path} {why}"), help)


def _working_directory(service: Service, around: Surroundings) -> Iterator[Finding]:
    """With `-` before it, the folder may be missing. Two other settings make systemd create folders."""
    folder = service.tree.find(*WORKING_DIRECTORY)
    if not folder or not re.fullmatch(r"/[^%\0]*", folder.value):
        return
    if any(items_of(service, ("Service", key)) for key in ("StateDirectory", "RuntimeDirectory")):
        return
    is_missing = around.kind(folder.value) != "folder" and around.is_sure_of(folder.value)
    if is_missing and not around.command_that_may_mend(folder.value):
        message = _no_start(service, f"there is no folder {folder.value} to work in")
        yield finding(ABSENT_PATH, folder.origin, message, "make it, or remove the line", severity="error")


def _user(service: Service) -> Iterator[Finding]:
    """A command with `+` or `!` before it runs as root whatever `User=` says."""
    user = deciding_item(service, ("Service", "User"))
    if not user or user.value in ("", "root", "0") or "%" in user.value:
        return
    is_raised = any({"+", "!"} & set(item.directive.prefixes) for item in items_in_effect(service, COMMANDS))
    if not (is_raised or items_in_effect(service, ("Service", "AmbientCapabilities"))):
        message = f"{service.name} runs as {user.value}, and only root can start pods"
        yield finding(BAD_UNIT, user.origin, message, "remove the line")
