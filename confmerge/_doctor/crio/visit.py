"""Find out whether a node's runtime is CRI-O, and build the `CrioNode` that the checks are given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..._checks.findings import finding
from ..._checks.runner import cannot_check
from ..._checks.shared_codes import NOT_CHECKED
from ..._host.files import Files, clean
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._load.layers import File
from ..._model.errors import ConfigError, Origin
from ...containerd._node.discovery import Launch, path_of
from ...systems._crio.load import CRIO, CrioLoad
from ...systems._crio.versions import installed_crio
from ...systems._kubelet.on_node import socket_path
from ...systems._system import definition_of
from ...systems.systemd import Service
from ...systems.systemd._daemons import Daemons
from ..visit import kubelet_with_gaps, summary_of
from .node import CrioNode
from .presence import USUAL_MAIN


class CrioVisit:
    """One look at a node that has CRI-O. `kubelet` is the kubelet's version, as the user has named it."""

    def __init__(self, load: CrioLoad, *, kubelet: str | None = None, asks_daemon: bool = True) -> None:
        self._load, self._asks_daemon = load, asks_daemon
        self._launch = _launch_of(load)
        self.kubelet, self._gaps = kubelet_with_gaps(load.files, self._launch, kubelet)
        self._installed = installed_crio(load.files, self._launch.binary)
        if self._installed.doubt:
            self._gaps.append(cannot_check("CRI-O's version", self._installed.doubt))
        build = self.kubelet.load.installed.build if self.kubelet else None
        self._likely_minor = build.minor if build else None

    def node(self, notes: Sequence[str] = ()) -> CrioNode:
        """The node as it is. Each of `notes` names something that was asked for, and is not checked."""
        origin = Origin(self._launch.binary or self._launch.main)
        unchecked = [finding(NOT_CHECKED, origin, note, "nothing to do") for note in notes]
        return CrioNode(
            self._load,
            self._launch,
            self.kubelet,
            [*self._gaps, *unchecked],
            versions=self._installed.candidates,
            likely_minor=self._likely_minor,
            asks_daemon=self._asks_daemon,
        )

    def with_kubelet(self, version: str) -> CrioVisit:
        """The visit as it would be with the files and CRI-O unchanged, and the kubelet upgraded."""
        later = CrioVisit(self._load, kubelet=version, asks_daemon=False)
        later._likely_minor = self._likely_minor
        return later

    def summary(self, node: CrioNode) -> dict[str, Any]:
        """The plain data of `Diagnosis.node`."""
        return summary_of(self._load.files, node.runtime, self._launch, self.kubelet, node) | {
            "release": self._installed.version,
            "release_from": self._installed.source,
            "files": [source.name for source in self._load.record.sources if source.is_file],
        }

    def is_runtime_beside(self, containerd: Launch) -> bool:
        """Whether pods get CRI-O, given how the node would start containerd.

        Docker brings a containerd, and minikube's image has both runtimes, so the kubelet's endpoint decides.
        If none can be seen, the runtime that starts at boot is chosen, and containerd if both do.
        """
        files, kubelet = self._load.files, self.kubelet
        if containerd.distro and containerd.service and not kubelet:
            return False
        has_containerd = bool(containerd.service or containerd.binary)
        if kubelet and kubelet.endpoint:
            node, wanted = self.node(), socket_path(kubelet.endpoint.value)
            is_ours = node.real_socket(wanted) == node.real_socket(node.socket.value)
            if is_ours or os.path.basename(wanted) == "crio.sock":
                return True
            has_containerd = has_containerd or files.exists(containerd.main)
            return not has_containerd
        if not has_containerd:
            return bool(self._launch.service or self._launch.binary) or not files.exists(containerd.main)
        if kubelet and kubelet.load.is_command_known:  # its default endpoint is containerd's
            return False
        return _is_enabled(self._launch.service) and not _is_enabled(containerd.service)


def crio_visit(
    files: Files, containerd: Launch, *, kubelet: str | None = None, asks_daemon: bool = True
) -> CrioVisit | None:
    """The visit to a node on which CRI-O is set up. None if the node's pods get containerd all the same."""
    try:
        load = CrioLoad.of(definition_of(CRIO), files)
    except ConfigError:
        if containerd.service:  # CRI-O's files, which may be left over, must not cost it its diagnosis
            return None
        raise
    visit = CrioVisit(load, kubelet=kubelet, asks_daemon=asks_daemon)
    return visit if visit.is_runtime_beside(containerd) else None


def _is_enabled(service: Service | None) -> bool:
    return bool(service and Daemons(service.files).is_enabled(service.name))


def _launch_of(load: CrioLoad) -> Launch:
    """How the node starts CRI-O. Its flags are not listed, since the load knows which key each one sets."""
    service, program = load.service, load.program
    arguments = load.arguments[load.arguments.index(program) :] if program else []
    before = (
        [word.value for word in load.arguments[: len(load.arguments) - len(arguments)]] if program else []
    )
    # `env PATH=...` before the program beats the unit's own variable.
    given = [word.removeprefix("PATH=") for word in before if word.startswith("PATH=")]
    path = [folder for folder in given[-1].split(":") if folder[:1] == "/"] if given else path_of(service)
    main = next((layer.path for layer in load.layers if isinstance(layer, File)), USUAL_MAIN)
    # systemd looks for a unit's program in its own folders, whatever PATH the unit sets.
    binary = find_program(load.files, program.value if program else "crio", path if before else SYSTEM_PATH)
    return Launch(clean(os.fspath(main)), None, service, binary, path, {}, arguments, [])
