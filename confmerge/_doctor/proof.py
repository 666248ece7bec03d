"""What a write asks `doctor` about the node around the files, above all what it would find afterwards."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import chain

from .._checks.findings import Finding, with_source_lines
from .._host.files import Files
from .._model.errors import ConfigError
from ..containerd._boot.programs import missing_programs
from ..containerd._boot.startup_files import check_startup_files
from ..containerd._facts.distros import NO_DISTRO, distro_owning
from ..containerd._load.load import Prediction
from ..containerd._load.originals import at_originals
from ..containerd._node.discovery import Daemon, discover
from ..containerd._node.host import Host
from .diagnosis import Visit


def findings_around_containerd(prediction: Prediction) -> list[Finding]:
    """Where a load of containerd's files does not fit the rest of its node."""
    with suppress(OSError, ConfigError):  # what cannot be seen is not judged
        daemon = _daemon_beside(prediction)
        if visit := _visit(prediction, daemon):
            return visit.around(prediction)
        return _missing_here(prediction, daemon)
    return []


def kubelet_cgroup_driver(prediction: Prediction) -> str | None:
    """What the kubelet of a load's node is set to, if there is one to be seen."""
    with suppress(OSError, ConfigError):
        visit = _visit(prediction, _daemon_beside(prediction))
        if visit and visit.kubelet and (driver := visit.kubelet.setting("cgroup-driver", "cgroupDriver")):
            return str(driver.value)
    return None


def _daemon_beside(prediction: Prediction) -> Daemon:
    owner = distro_owning(prediction.files, prediction.main)
    return discover(prediction.files, owner.name if owner else NO_DISTRO)


def _visit(prediction: Prediction, daemon: Daemon) -> Visit | None:
    """None unless the node is there: these are the files of its containerd, and it shows more than them."""
    files = prediction.files
    if files.entry(daemon.main) != files.entry(prediction.main):
        return None
    visit = Visit(files, daemon, asks_daemon=False)
    return visit if daemon.service or daemon.binary or visit.kubelet else None


def findings_around_kubelet(files: Files) -> list[Finding]:
    """All findings of the node, since any of them may rest on one of the kubelet's settings."""
    with suppress(OSError, ConfigError):  # as on a node without containerd
        visit = Visit(files, discover(files), asks_daemon=False)
        return visit.across(visit.nodes(visit.builds(None)[0]))
    return []


def _missing_here(prediction: Prediction, daemon: Daemon) -> list[Finding]:
    """Only warnings: no containerd here reads these files, so they may well be meant for another machine."""
    host = Host(prediction, daemon)
    if not host.shows_programs:
        return []
    findings = at_originals(
        chain(missing_programs(prediction, daemon), check_startup_files(host)), prediction
    )
    return with_source_lines((replace(found, severity="warning") for found in findings), host.sources)
