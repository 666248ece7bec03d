"""`doctor`: examine a whole node, or what an upgrade of its containerd or its kubelet would break."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from .._checks.findings import Finding, at_editable_lines, from_error
from .._checks.known_codes import codes_to_ignore
from .._checks.runner import raw_findings, run_checks
from .._distros.table import NO_DISTRO
from .._host.files import Files, StrPath, naming_failures
from .._model.codes import Tag
from .._model.errors import ArgumentError, LimitError
from .._model.frozen import replace
from .._model.upgrades import UpgradeLike, release_text, upgrade_targets
from ..containerd._checks.modules import upgrade_checks
from ..containerd._checks.upgrade_context import Upgrade
from ..containerd._facts.distros import DistroName
from ..containerd._node.discovery import discover
from ..systems._kubelet.upgrade import broken_by_upgrade
from .crio.modules import crio_checks
from .crio.presence import is_crio_set_up
from .live_faults import without_repeats
from .modules import CHECKS
from .node import ExaminedNode
from .report import Diagnosis, report_of
from .templates import at_templates
from .visit import Visit, weighed_by_release

if TYPE_CHECKING:  # a node with containerd must not pay for importing CRI-O's modules
    from .crio.node import CrioNode
    from .crio.visit import CrioVisit


def doctor(
    root: StrPath | None = None,
    release: StrPath | None = None,
    upgrade_to: UpgradeLike | None = None,
    *,
    kubelet: StrPath | None = None,
    distro: DistroName | None = None,
    ignore: Iterable[str] = (),
    show_secrets: bool = False,
) -> Diagnosis:
    """Examine a whole node: the files and unit of containerd or CRI-O, its programs, CNI and the kubelet.

    It changes nothing. `release` is containerd's and `kubelet` the kubelet's: a version, `auto` or a path.
    Without them, it asks this machine's programs. Under `root`, it runs only what `auto` or a path names.
    With `upgrade_to`, it reports only what an upgrade would break. That is a containerd release,
    `"kubelet=VERSION"`, or a list of both.

    >>> diagnosis = doctor(root="host", release="2.1")
    >>> [found.code for found in diagnosis.findings if found.severity != "note"]
    []
    """
    return diagnose(
        root, release, upgrade_to, kubelet=kubelet, distro=distro, ignore=ignore, show_secrets=show_secrets
    )


def diagnose(
    root: StrPath | None,
    release: StrPath | None,
    upgrade_to: UpgradeLike | None,
    *,
    kubelet: StrPath | None,
    distro: DistroName | None,
    ignore: Iterable[str],
    show_secrets: bool,
    lists_settings: bool = True,
) -> Diagnosis:
    """As `doctor`. A caller that shows only the findings can leave the report's `settings` out."""
    ignored, files = codes_to_ignore(ignore), Files(root)
    targets = upgrade_targets(("containerd", "kubelet"), upgrade_to)
    report = partial(report_of, upgrades=targets, show_secrets=show_secrets, lists_settings=lists_settings)
    with naming_failures(root, "/"):
        version = None if kubelet is None else release_text(kubelet)
        # What runs now says nothing about an upgrade.
        launch, asks_daemon = discover(files, distro), not targets
        if distro in (None, NO_DISTRO) and is_crio_set_up(files, launch):
            from .crio.visit import crio_visit

            if crio := crio_visit(files, launch, kubelet=version, asks_daemon=asks_daemon):
                node, findings = _examine_crio(crio, release, targets, ignored, show_secrets)
                return report(node, crio.summary(node), findings)
        visit = Visit(files, launch, kubelet=version, asks_daemon=asks_daemon)
        builds, source = visit.builds(release)
        if "containerd" in targets and len(builds) > 1:
            help = "add --containerd with the release that runs now, or --containerd auto"
            raise ArgumentError("an upgrade needs the release that it starts from", help=help)
        try:
            nodes = visit.nodes(builds)
            if targets:
                findings = _broken_by(targets, visit, nodes, ignored, show_secrets)
            else:
                findings = without_repeats(_findings(nodes, ignored, show_secrets))
        except LimitError as error:
            nodes = []
            findings = [] if error.code in ignored else [from_error(error)]
        return report(nodes[-1] if nodes else None, visit.summary(nodes, builds, source), findings)


def _examine_crio(
    visit: CrioVisit, release: StrPath | None, targets: dict[str, str], ignored: set[str], show_secrets: bool
) -> tuple[CrioNode, list[Finding]]:
    """Examine a CRI-O node. A release of containerd is no mistake: one command may serve a mixed fleet."""

    def findings_of(node: CrioNode) -> list[Finding]:
        return run_checks(
            [node],
            crio_checks(),
            ignore=ignored,
            show_secrets=show_secrets,
            is_whole_node=True,
            keeps_order=True,
        )

    notes = []
    if release is not None or "containerd" in targets:
        notes.append("this node's runtime is CRI-O, so no release of containerd was looked at")
    if "kubelet" in targets:
        notes.append("CRI-O's versions follow the kubelet's, but CRI-O was judged as it is now")
    node = visit.node(notes)
    findings = findings_of(node)
    if "kubelet" in targets:
        after = visit.with_kubelet(targets["kubelet"]).node(notes)
        findings = broken_by_upgrade(findings, findings_of(after))
    elif targets:
        findings = [found for found in findings if found.code in Tag.NOT_JUDGED]
    return node, without_repeats(findings)


def _findings(nodes: list[ExaminedNode], ignored: set[str], show_secrets: bool) -> list[Finding]:
    return run_checks(
        nodes,
        CHECKS,
        ignore=ignored,
        show_secrets=show_secrets,
        is_whole_node=True,
        keeps_order=True,
        weigh=partial(weighed_by_release, nodes),
    )


def _broken_by(
    targets: dict[str, str], visit: Visit, nodes: list[ExaminedNode], ignored: set[str], show_secrets: bool
) -> list[Finding]:
    """What the upgrades would break, once all of them are made."""
    later = visit.with_kubelet(targets["kubelet"]) if "kubelet" in targets else visit
    if "containerd" not in targets:
        after = [later.node_with(node.load) for node in nodes]
        return broken_by_upgrade(*(_findings(side, ignored, show_secrets) for side in (nodes, after)))
    upgraded = later.after_upgrade(nodes[0], targets["containerd"])
    findings = _upgrade_findings(nodes[0], upgraded, ignored, show_secrets)
    if later is not visit:  # add the kubelet's warnings, which containerd's verdict does not know
        sides = ([visit.node_with(upgraded.load)], [upgraded])
        broken = broken_by_upgrade(*(_findings(side, ignored, show_secrets) for side in sides))
        known = {(found.code, found.origin) for found in findings}
        findings += [found for found in broken if (found.code, found.origin) not in known]
    return findings


def _upgrade_findings(
    before: ExaminedNode, after: ExaminedNode, ignored: set[str], show_secrets: bool
) -> list[Finding]:
    """What an upgrade of containerd would break, given the node under its present release and under the next.

    The two releases may use different templates, so findings are moved to a template's lines only after the
    two nodes have been compared.
    """
    found_before, found_after = (
        list(at_editable_lines(raw_findings(node, CHECKS), node.load)) for node in (before, after)
    )
    upgrade = Upgrade(before.load, after.load, found_before, found_after, after.sources)
    checks = [
        replace(check, refine=lambda findings, _: at_templates(findings, after)) for check in upgrade_checks()
    ]
    return run_checks(
        [upgrade],
        checks,
        ignore=ignored,
        show_secrets=show_secrets,
        obeys_comments=False,
        keeps_order=True,
    )
