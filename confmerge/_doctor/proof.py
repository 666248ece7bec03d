"""What a write asks `doctor` about the node around the files, above all what it would find afterwards."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import chain

from .._checks.findings import Finding, at_editable_lines, with_source_lines
from .._host.files import Files
from .._model.errors import ConfigError
from ..containerd._boot.programs import missing_programs
from ..containerd._boot.startup_files import check_startup_files
from ..containerd._facts.distros import NO_DISTRO, distro_owning
from ..containerd._load.load import ContainerdLoad
from ..containerd._node.discovery import Launch, discover
from ..containerd._node.host import LoadOnNode
from .diagnosis import Visit


def findings_around_containerd(load: ContainerdLoad) -> list[Finding]:
    """Where a load of containerd's files does not fit the rest of its node."""
    with suppress(OSError, ConfigError):  # what cannot be seen is not judged
        daemon = _daemon_beside(load)
        if visit := _visit(load, daemon):
            return visit.around(load)
        return _missing_here(load, daemon)
    return []


def kubelet_cgroup_driver(load: ContainerdLoad) -> str | None:
    """What the kubelet of a load's node is set to, if there is one to be seen."""
    with suppress(OSError, ConfigError):
        visit = _visit(load, _daemon_beside(load))
        if visit and visit.kubelet and (driver := visit.kubelet.setting("cgroup-driver", "cgroupDriver")):
            return str(driver.value)
    return None


def _daemon_beside(load: ContainerdLoad) -> Launch:
    owner = distro_owning(load.files, load.main)
    return discover(load.files, owner.name if owner else NO_DISTRO)


def _visit(load: ContainerdLoad, daemon: Launch) -> Visit | None:
    """None unless the node is there: these are the files of its containerd, and it shows more than them."""
    files = load.files
    if files.entry(daemon.main) != files.entry(load.main):
        return None
    visit = Visit(files, daemon, asks_daemon=False)
    return visit if daemon.service or daemon.binary or visit.kubelet else None


def findings_around_kubelet(files: Files) -> list[Finding]:
    """All findings of the node, since any of them may rest on one of the kubelet's settings."""
    with suppress(OSError, ConfigError):  # as on a node without containerd
        visit = Visit(files, discover(files), asks_daemon=False)
        return visit.across(visit.nodes(visit.builds(None)[0]))
    return []


def _missing_here(load: ContainerdLoad, daemon: Launch) -> list[Finding]:
    """Only warnings: no containerd here reads these files, so they may well be meant for another machine."""
    host = LoadOnNode(load, daemon)
    if not host.shows_programs:
        return []
    findings = at_editable_lines(chain(missing_programs(load, daemon), check_startup_files(host)), load)
    return with_source_lines((replace(found, severity="warning") for found in findings), host.sources)
