"""Find out what a node runs, and build the `ExaminedNode`s that the checks are given."""

from __future__ import annotations

from typing import Any

from .._checks.findings import Finding, finding
from .._checks.runner import cannot_check
from .._checks.shared_codes import NOT_CHECKED
from .._distros.table import NO_DISTRO
from .._host.files import Files, StrPath
from .._model.errors import UNREADABLE_FILE, ConfigError, Origin
from .._model.frozen import replace
from ..containerd._checks.entry import on_fitting_builds
from ..containerd._facts.key_history import RECORDED_RELEASES
from ..containerd._facts.schema import Build
from ..containerd._load.load import ContainerdLoad, load_of_node
from ..containerd._node.builds import AUTO, build_for
from ..containerd._node.discovery import Launch
from ..containerd._node.host import kubelet_beside
from ..containerd._node.release import installed_build
from ..systems._kubelet.installed import kubelet_build
from ..systems._kubelet.on_node import Kubelet
from .config import unknown_keys
from .node import ExaminedNode
from .runtime_node import RuntimeNode


class Visit:
    """One look at a node: how it starts containerd, its kubelet, and the releases that it may run.

    `kubelet` is the kubelet's version, as the user has named it.
    """

    def __init__(
        self, files: Files, launch: Launch, *, kubelet: str | None = None, asks_daemon: bool = True
    ) -> None:
        self._files, self._launch, self._asks_daemon = files, launch, asks_daemon
        self._distro = launch.distro.name if launch.distro else NO_DISTRO
        self._has_main = bool("config" in launch.flags or files.status(launch.main, follow=False))
        if not (self._has_main or launch.service or launch.binary or launch.doubts):
            message = "there is no containerd or CRI-O on this node: no unit, binary, config or distribution"
            help = "give --root the folder at which the whole host is mounted"
            raise ConfigError(message, Origin(files.root or "/"), code=UNREADABLE_FILE, help=help)
        unit_faults = [*launch.service.record.faults, launch.service.start_fault] if launch.service else []
        self._gaps = [
            cannot_check("how containerd is started", doubt)
            for doubt in launch.doubts
            if doubt not in unit_faults
        ]
        self.kubelet, kubelet_gaps = kubelet_with_gaps(files, launch, kubelet)
        self._gaps += kubelet_gaps

    def builds(self, release: StrPath | None) -> tuple[list[Build], str | None]:
        """The builds that the node may run, and where that is known from, such as `binary` or `given`.

        If the release is not known, return a build of each recorded release, and None.
        """
        files, launch = self._files, self._launch
        if release is not None:
            return [build_for(release, files, distro=self._distro)], "binary" if release == AUTO else "given"
        build, source, doubt = installed_build(files, launch)
        if doubt:  # a broken binary is one more thing to report
            self._gaps.append(cannot_check("the release", doubt))
        if build:
            return [build], source
        message = "the release is not known, so each finding lists those that it holds for, and counts less"
        help = "add --containerd RELEASE, or --containerd auto to run the node's binary"
        self._gaps.append(finding(NOT_CHECKED, Origin(launch.binary or launch.main), message, help))
        return [build_for(recorded, files, distro=self._distro) for recorded in RECORDED_RELEASES], None

    def nodes(self, builds: list[Build]) -> list[ExaminedNode]:
        """The node under each build that can read the main file's config version."""
        loads = on_fitting_builds(builds, self._load) if self._has_main else map(self._load, builds)
        return list(map(self.node_with, loads))

    def _load(self, build: Build) -> ContainerdLoad:
        return load_of_node(self._files, self._launch.main, build, has_main=self._has_main)

    def node_with(self, load: ContainerdLoad) -> ExaminedNode:
        """The node as it is with this load of containerd's files."""
        return ExaminedNode(load, self._launch, self.kubelet, self._gaps, asks_daemon=self._asks_daemon)

    def after_upgrade(self, before: ExaminedNode, release: StrPath) -> ExaminedNode:
        """The node as it would be with its files unchanged, and containerd upgraded to `release`."""
        build = build_for(release, self._files, distro=self._distro, successor_of=before.load.build)
        return self.node_with(self._load(build))

    def with_kubelet(self, version: str) -> Visit:
        """The visit as it would be with the files unchanged, and the kubelet upgraded to `version`."""
        return Visit(self._files, self._launch, kubelet=version, asks_daemon=False)

    def summary(self, nodes: list[ExaminedNode], builds: list[Build], source: str | None) -> dict[str, Any]:
        """The plain data of `Diagnosis.node`. `source` is the second result of `builds`."""
        node = nodes[-1] if nodes else None
        return summary_of(self._files, ExaminedNode.runtime, self._launch, self.kubelet, node) | {
            "release": builds[0].release.name if source else None,
            "release_from": source,
            "files": node.load.config.files if node and self._has_main else [],
            "template": node.template.name if node and node.template else None,
        }


def kubelet_with_gaps(
    files: Files, launch: Launch, version: str | None
) -> tuple[Kubelet | None, list[Finding]]:
    """The kubelet beside a runtime, and a finding for each thing about it that could not be found out."""
    kubelet, gaps = None, []
    try:
        kubelet = kubelet_beside(files, launch, version)
    except ConfigError as error:
        gaps.append(cannot_check("the kubelet", error))
    if version is not None and not kubelet:
        kubelet_build(version, files, None)  # a wrong version is refused on any node
    if kubelet and (doubt := kubelet.load.installed.doubt):
        gaps.append(cannot_check("the kubelet's version", doubt))
    return kubelet, gaps


def summary_of(
    files: Files, runtime: str, launch: Launch, kubelet: Kubelet | None, node: RuntimeNode | None
) -> dict[str, Any]:
    """Every key of `Diagnosis.node`, in order. The caller fills in those that only its runtime can tell."""
    unit_files = launch.service.documents if launch.service else []
    build, kubelet_source, _ = kubelet.load.installed if kubelet else (None, None, None)
    return {
        "root": files.root,
        "runtime": runtime,
        "release": None,
        "release_from": None,
        "distro": launch.distro.name if launch.distro else None,
        "binary": launch.binary,
        "unit": list(dict.fromkeys(document.name for document in unit_files)),
        "config": launch.main,
        "files": [],
        "template": None,
        "socket": node.socket.value if node else None,
        "cni": list(dict.fromkeys(node.networks)) if node else [],
        "kubelet": kubelet.files if kubelet else [],
        "kubelet_version": build and build.version,
        "kubelet_version_from": kubelet_source,
    }


def weighed_by_release(
    nodes: list[ExaminedNode], findings: list[Finding], *, is_write: bool = False
) -> list[Finding]:
    """Lower the severity of each finding that holds for only some releases that the node may run.

    An error becomes a warning if it holds for a likely release. Every other such finding becomes a note.
    With `is_write`, an error stays if it holds for every likely release, since a refusal does no harm.
    """
    holding: dict[tuple[object, ...], set[str]] = {}
    for found in findings:
        holding.setdefault((found.code, found.origin, found.severity), set()).update(found.releases)
    # The likely releases are those that know the most of the config's keys.
    fewest = min(len(unknown_keys(node)) for node in nodes)
    likely = {node.release_name for node in nodes if len(unknown_keys(node)) == fewest}

    def weighed(found: Finding) -> Finding:
        releases = holding[found.code, found.origin, found.severity]
        if len(releases) == len(nodes) or not releases:
            return found
        if is_write and found.severity == "error" and likely <= releases:
            return found
        is_likely = found.severity == "error" and releases & likely
        return replace(found, severity="warning" if is_likely else "note")

    return list(map(weighed, findings))
