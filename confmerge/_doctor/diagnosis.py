"""`doctor`: find what the node runs, and put every check to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .._checks.codes import known_codes
from .._checks.findings import Finding, at_editable_lines, from_error, with_source_lines
from .._checks.silencing import unsilenced
from .._host.files import Files, StrPath, naming_failures
from .._model.errors import ArgumentError, ConfigError, LimitError, Origin
from .._model.record import Loss
from ..containerd._boot.programs import missing_programs
from ..containerd._boot.startup_files import check_startup_files
from ..containerd._checks.check import UNREAD, findings_of
from ..containerd._facts.distros import K0S_MERGED, NO_DISTRO
from ..containerd._facts.key_history import RECORDED_RELEASES
from ..containerd._facts.schema import Build
from ..containerd._facts.vendors import SHIPPED_DEAD_KEYS
from ..containerd._load.load import ContainerdLoad, blank_main
from ..containerd._node.builds import AUTO, build_for
from ..containerd._node.discovery import Launch, discover
from ..containerd._node.release import installed_build
from .agreement import check_kubelet
from .command_line import check_flags, check_unit, check_unused_main, is_moot
from .kubelet import find_kubelet
from .live import check_daemon
from .named_paths import check_cdi, check_named_paths, check_nri, check_registry_paths
from .networks import check_networks
from .node import ExaminedNode, finding
from .templates import at_templates, check_template

Check = Callable[[ExaminedNode], Iterable[Finding]]


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found on a node, as plain data in `node`, and what is wrong there, in `findings`.

    >>> doctor(root="host", release="2.1").node["config"]
    '/etc/containerd/config.toml'
    """

    node: dict[str, Any]
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {"node": self.node, "findings": [found.to_dict() for found in self.findings]}


def doctor(
    root: StrPath | None = None,
    release: StrPath | None = None,
    upgrade_to: StrPath | None = None,
    *,
    distro: str | None = None,
    ignore: Iterable[str] = (),
    show_secrets: bool = False,
) -> Diagnosis:
    """Examine a whole node: containerd's files and unit, its programs, the CNI folder and the kubelet.

    It changes nothing. Without `release` it asks this machine's containerd, but under `root` it runs
    nothing unless `release` is `auto` or a path. With `upgrade_to`, only what that would break is reported.

    >>> diagnosis = doctor(root="host", release="2.1")
    >>> [found.code for found in diagnosis.findings if found.severity != "note"]
    []
    """
    ignored, files = (
        known_codes(ignore, "check", "upgrade", "system", "systemd", "cni", "doctor"),
        Files(root),
    )
    with naming_failures(root, "/"):
        visit = Visit(files, discover(files, distro), show_secrets=show_secrets)
        builds, source = visit.builds(release)
        if upgrade_to is not None and len(builds) > 1:
            help = "add --containerd with the release that runs now, or --containerd auto"
            raise ArgumentError("an upgrade needs the release that it starts from", help=help)
        try:
            nodes = visit.nodes(builds)
            findings = visit.upgrade(nodes[0], upgrade_to) if upgrade_to is not None else visit.across(nodes)
        except LimitError as error:
            nodes, findings = [], [from_error(error)]
        if upgrade_to is None:
            findings = unsilenced(findings, files, show_secrets, is_whole_node=True)
        summary = visit.summary(nodes, builds, source)
    findings.sort(key=lambda found: ("error", "warning", "note").index(found.severity))
    return Diagnosis(summary, [found for found in findings if found.code not in ignored])


def _check_programs(node: ExaminedNode) -> Iterator[Finding]:
    if node.shows_programs:
        yield from missing_programs(node.load, node.daemon)
    else:
        message = (
            "no folder of containerd's PATH is there, so shims, runtimes and CNI plugins were not looked for"
        )
        yield finding("not-checked", Origin("/usr/bin"), message, "mount the whole host at the root")


# Each with what it looks at. The first do not need the config to have loaded.
_OF_THE_NODE: dict[str, Check] = {
    "containerd's unit": check_unit,
    "unused files": check_unused_main,
    "the template": check_template,
}
_OF_THE_CONFIG: dict[str, Check] = {
    "containerd's flags": check_flags,
    "the files that containerd needs to start": check_startup_files,
    "shims and runtimes": _check_programs,
    "the CNI folder": check_networks,
    "the kubelet": check_kubelet,
    "the files that the config names": check_named_paths,
    "registry certificates": check_registry_paths,
    "CDI specs": check_cdi,
    "NRI plugins": check_nri,
}
_OF_THE_DAEMON: dict[str, Check] = {"the daemon that runs": check_daemon}


class Visit:
    """One look at a node. Files that are only planned say nothing of the daemon, which is then not asked."""

    def __init__(
        self, files: Files, daemon: Launch, *, show_secrets: bool = False, asks_daemon: bool = True
    ) -> None:
        self._files, self._daemon, self._show_secrets = files, daemon, show_secrets
        self._once_loaded = _OF_THE_CONFIG | (_OF_THE_DAEMON if asks_daemon else {})
        self._distro = daemon.distro.name if daemon.distro else NO_DISTRO
        self._has_main = bool("config" in daemon.flags or files.status(daemon.main, follow=False))
        if not (self._has_main or daemon.service or daemon.binary or daemon.doubts):
            message = "there is no containerd on this node: no unit, binary or main file, and no distribution"
            help = "give --root the folder at which the whole host is mounted"
            raise ConfigError(message, Origin(files.root or "/"), code="unreadable-file", help=help)
        told = [*daemon.service.record.faults, daemon.service.start_fault] if daemon.service else []
        self._gaps = [
            _gap("how containerd is started", doubt) for doubt in daemon.doubts if doubt not in told
        ]
        self.kubelet = None
        try:
            with naming_failures(files.root, "kubelet.service"):
                # Only without its unit may the usual files of a kubelet be a distribution's.
                self.kubelet = (
                    None if daemon.distro and daemon.service else find_kubelet(files, daemon.distro)
                )
        except ConfigError as error:
            self._gaps.append(_gap("the kubelet", error))

    def builds(self, release: StrPath | None) -> tuple[list[Build], str | None]:
        """The builds that the node may run, and who says so."""
        files, daemon = self._files, self._daemon
        if release is not None:
            return [build_for(release, files, distro=self._distro)], "binary" if release == AUTO else "given"
        build, source, doubt = installed_build(files, daemon)
        if doubt:  # a broken binary is one more thing to report
            self._gaps.append(_gap("the release", doubt))
        if build:
            return [build], source
        message = "the release is not known, so each finding lists those that it holds for, and counts less"
        help = "add --containerd RELEASE, or --containerd auto to run the node's binary"
        self._gaps.append(finding("not-checked", Origin(daemon.binary or daemon.main), message, help))
        return [build_for(each, files, distro=self._distro) for each in RECORDED_RELEASES], None

    def nodes(self, builds: list[Build]) -> list[ExaminedNode]:
        """Of several builds, those that can read the main file's config version."""
        newest = self._node(builds[-1])
        version = newest.load.versions.declared.get(self._daemon.main) if self._has_main else None
        older = (
            build for build in builds[:-1] if not version or version.value <= build.release.highest_version
        )
        return [*map(self._node, older), newest]

    def _node(self, build: Build) -> ExaminedNode:
        blank = {} if self._has_main else {self._daemon.main: blank_main(build)}
        load = ContainerdLoad(self._files.with_changes(blank), self._daemon.main, build)
        return ExaminedNode(load, self._daemon, self.kubelet)

    def around(self, load: ContainerdLoad) -> list[Finding]:
        """What is wrong between one load of containerd's files and the rest of the node."""
        node = ExaminedNode(load, self._daemon, self.kubelet)
        return self._finished(node, self._of_node(node))

    def across(self, nodes: list[ExaminedNode]) -> list[Finding]:
        """What holds for only some of the releases that the node may run is one step less severe."""
        merged: dict[tuple[object, ...], Finding] = {}
        for node in nodes:
            for found in self._finished(node, [*self._gaps, *self._of_config(node), *self._of_node(node)]):
                known = merged.setdefault(identity := (found.code, found.origin, found.message), found)
                releases = tuple(dict.fromkeys([*known.releases, node.load.release.name]))
                merged[identity] = replace(known, releases=releases)
        holding: dict[tuple[object, ...], set[str]] = {}
        for found in merged.values():
            holding.setdefault((found.code, found.origin, found.severity), set()).update(found.releases)
        # That only some releases lack a key is a note, and so is what follows from it on those.
        fewest = min(len(_unknown_keys(node)) for node in nodes)
        fitting = {node.load.release.name for node in nodes if len(_unknown_keys(node)) == fewest}

        def weighed(found: Finding) -> Finding:
            releases = holding[found.code, found.origin, found.severity]
            if len(releases) == len(nodes):
                return found
            is_likely = found.severity == "error" and releases & fitting
            return replace(found, severity="warning" if is_likely else "note")

        return list(map(weighed, merged.values()))

    def upgrade(self, before: ExaminedNode, release: StrPath) -> list[Finding]:
        from ..containerd._checks.upgrade import upgrade_findings

        build = build_for(release, self._files, distro=self._distro, successor_of=before.load.build)
        after = self._node(build)
        now, later = ([*self._of_config(node), *self._of_node(node)] for node in (before, after))
        later = [replace(found, releases=(build.release.name,)) for found in later]
        verdict = upgrade_findings(before.load, after.load, now, later, self._show_secrets)
        return self._finished(after, [*self._gaps, *verdict])

    def _of_config(self, node: ExaminedNode) -> Iterator[Finding]:
        merged = node.load.record.imported_by.get(K0S_MERGED)
        is_rewritten = merged and node.daemon.distro and node.daemon.distro.regenerates(node.files)
        shipped = {each.traced.origin for each in _unknown_keys(node) if each.key[-1] in SHIPPED_DEAD_KEYS}
        for found in findings_of([node.load], show_secrets=self._show_secrets):
            if found.code == "unknown-key" and found.origin in shipped:
                yield replace(found, severity="note")
            elif merged and is_rewritten and (found.code, found.origin) == ("missing-import", merged.origin):
                message = f"k0s writes {K0S_MERGED} as it starts, and it is not there"
                yield finding(
                    "cannot-check", found.origin, message, "start k0s; under a root, mount /run too"
                )
            elif not is_moot(node, found) and not (found.code == "cri-disabled" and node.serves_kubelet):
                yield found

    def _of_node(self, node: ExaminedNode) -> list[Finding]:
        load, findings = node.load, []
        unread = {*UNREAD, "missing-import", "unsupported-version", "version-above-main"}
        is_read = not load.is_misread and not any(each.code in unread for each in load.record.faults)
        for subject, check in (_OF_THE_NODE | (self._once_loaded if is_read else {})).items():
            try:
                with naming_failures(node.files.root, load.main):
                    for found in check(node):
                        findings.append(found)
            except ConfigError as error:
                findings.append(_gap(subject, error))
        if not is_read:
            message = "the config does not load, so it was not compared with the rest of the node"
            findings.append(finding("not-checked", Origin(load.main), message, "mend it, and run again"))
        return list(at_editable_lines(findings, load))

    def _finished(self, node: ExaminedNode, findings: list[Finding]) -> list[Finding]:
        # A second warning about a type without a shim adds nothing. The error that no pod starts does.
        shimless = {found.origin for found in findings if found.code == "no-such-shim"}
        kept = [
            found
            for found in findings
            if found.code != "missing-program" or found.severity == "error" or found.origin not in shimless
        ]
        kept = list(dict.fromkeys(at_templates(node, kept)))
        quoted = with_source_lines(kept, node.sources, self._show_secrets)
        return [
            replace(new, source_line=new.source_line or old.source_line) for old, new in zip(kept, quoted)
        ]

    def summary(self, nodes: list[ExaminedNode], builds: list[Build], source: str | None) -> dict[str, Any]:
        daemon, node = self._daemon, nodes[-1] if nodes else None
        return {
            "root": self._files.root,
            "release": builds[0].release.name if source else None,
            "release_from": source,
            "distro": daemon.distro.name if daemon.distro else None,
            "binary": daemon.binary,
            "unit": list(dict.fromkeys(each.name for each in daemon.service.documents))
            if daemon.service
            else [],
            "config": daemon.main,
            "files": node.load.config.files if node and self._has_main else [],
            "template": node.template.name if node and node.template else None,
            "socket": node.in_force("address").value if node else None,
            "cni": list(dict.fromkeys(node.networks)) if node else [],
            "kubelet": self.kubelet.files if self.kubelet else [],
        }


def _unknown_keys(node: ExaminedNode) -> list[Loss]:
    return [loss for loss in node.load.record.losses if loss.outcome == "unknown-key"]


def _gap(subject: str, error: ConfigError) -> Finding:
    help = error.help or "mend it, or look at that by hand"
    return finding(
        "cannot-check", from_error(error).origin, f"{subject} could not be checked: {error.message}", help
    )
