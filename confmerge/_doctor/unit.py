"""Checks of containerd's unit, and of a usual main file that containerd is not started with."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import NOT_CHECKED
from .._model.codes import Code
from .._model.errors import Origin
from ..containerd._boot.programs import MISSING_PROGRAM, why_missing
from ..containerd._facts.plugins import DEFAULT_MAIN
from ..containerd._node.discovery import UNIT
from ..containerd._node.host import lines
from ..systems.systemd import Service, service_findings
from .node import ExaminedNode

UNUSED_FILE = Code(
    "unused-file",
    "note",
    "A file has no effect on containerd: an `/etc/containerd/config.toml` that it does not read, Docker's "
    "registry settings, or a template that the distribution does not render.",
)


@check(MISSING_PROGRAM, NOT_CHECKED, subject="containerd's unit")
def check_unit(node: ExaminedNode) -> Iterator[Finding]:
    """Report a unit that is missing, masked or faulty, or whose program is not there."""
    launch = node.launch
    if not (service := launch.service):
        masked = Service(node.files, UNIT) if not launch.distro else None
        if masked and masked.search.unit_file and node.serves_kubelet:  # a unit file, but no service
            yield from map(from_error, masked.record.faults)
        elif not launch.distro:
            message = "there is no unit for containerd, so its flags and PATH are taken to be the usual ones"
            yield finding(NOT_CHECKED, Origin(UNIT), message, "under a root, mount /etc, /usr and /run")
        return
    node.sources += service.documents
    yield from service_findings(service)
    program = launch.arguments[0] if launch.arguments else None
    if program and not launch.binary and node.shows_programs:
        why, help = why_missing(node.files, program.value, launch.path, launch.path)
        message = f"{program.value} {why}, so containerd cannot start"
        yield finding(MISSING_PROGRAM, program.origin, message, help or "install containerd")


@check(UNUSED_FILE, subject="unused files")
def check_unused_main(node: ExaminedNode) -> Iterator[Finding]:
    """Report an /etc/containerd/config.toml that this containerd does not read."""
    files, launch = node.files, node.launch
    loaded = {files.real(source.name) for source in node.load.record.sources}
    if files.is_file(DEFAULT_MAIN) and files.real(DEFAULT_MAIN) not in loaded:
        whose = f"{launch.distro.name}'s containerd" if launch.distro else "containerd"
        yield finding(
            UNUSED_FILE,
            Origin(DEFAULT_MAIN),
            f"{whose} does not read this file, but {launch.main}",
            "make your changes there; nothing to do if this one is for another containerd, such as Docker's",
            lines((launch.flags.get("config"), "names the other file")),
        )
