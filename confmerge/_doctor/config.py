"""The findings of `check` about containerd's files, adjusted to what is known of the node."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.runner import findings_of
from .._checks.shared_codes import CANNOT_CHECK, NOT_CHECKED, UNKNOWN_KEY
from .._distros.table import K0S_MERGED
from .._load.imports import MISSING_IMPORT
from .._model.errors import Origin
from .._model.frozen import replace
from .._model.record import Loss
from ..containerd._boot.programs import has_default_shim
from ..containerd._checks.every_pod import weighed_for_pods
from ..containerd._checks.modules import CHECKS
from ..containerd._checks.names import CRI_DISABLED
from ..containerd._checks.pod_failures import NO_SUCH_SHIM
from ..containerd._facts.distros import regenerates
from ..containerd._facts.vendors import SHIPPED_DEAD_KEYS
from .flags import is_settled_by_unit
from .node import ExaminedNode, has_loaded


@check(in_proofs=False)
def gaps(node: ExaminedNode) -> Iterator[Finding]:
    """Report what could not be found out about the node."""
    yield from node.gaps


@check(CANNOT_CHECK, in_proofs=False)
def check_config(node: ExaminedNode) -> Iterator[Finding]:
    """Run `check` on containerd's files, and drop or soften the findings that the node explains.

    An unknown key that a vendor ships is only a note. A disabled CRI that a kubelet needs is left to
    `check_agreement`. With a kubelet, what stops every pod is an error.
    """
    merged = node.load.record.imported_by.get(K0S_MERGED)
    is_rewritten = merged and node.launch.distro and regenerates(node.launch.distro, node.files)
    shipped = {loss.traced.origin for loss in unknown_keys(node) if loss.key[-1] in SHIPPED_DEAD_KEYS}
    findings = findings_of(node.load, CHECKS)
    if node.serves_kubelet:
        findings = list(_weighed_for_pods(node, findings))
    node.sources += node.load.other_sources
    for found in findings:
        if found.code == UNKNOWN_KEY and found.origin in shipped:
            yield replace(found, severity="note")
        elif merged and is_rewritten and (found.code, found.origin) == (MISSING_IMPORT, merged.origin):
            message = f"k0s writes {K0S_MERGED} as it starts, and it is not there"
            yield finding(CANNOT_CHECK, found.origin, message, "start k0s; under a root, mount /run too")
        elif not is_settled_by_unit(node, found) and not (found.code == CRI_DISABLED and node.serves_kubelet):
            yield found


def _weighed_for_pods(node: ExaminedNode, findings: list[Finding]) -> Iterator[Finding]:
    """Make an error of what stops every pod. A shim that the release lacks may be on the node anyway."""
    for found, weighed in zip(findings, weighed_for_pods(findings, node.load)):
        is_installed = found.code == NO_SUCH_SHIM and has_default_shim(node.load, node.launch)
        yield found if is_installed else weighed


@check(NOT_CHECKED, needs=lambda node: not has_loaded(node))
def config_does_not_load(node: ExaminedNode) -> Iterator[Finding]:
    """Say that the checks which need containerd's config were left out."""
    message = "the config does not load, so it was not compared with the rest of the node"
    yield finding(NOT_CHECKED, Origin(node.main), message, "mend it, and run again")


def unknown_keys(node: ExaminedNode) -> list[Loss]:
    """The settings that the node's release drops because it does not know their keys."""
    return [loss for loss in node.load.record.losses if loss.outcome == "unknown-key"]
