"""CRI-O's CNI folder, as `loadNetworks` in pkg/ocicni/ocicni.go of github.com/cri-o/ocicni reads it.

containerd stays with the first file, even a broken one. CRI-O passes over each file that does not load, or
whose plugins are missing, and takes the first that is left, or else the one that `cni_default_network` names.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from ..._checks.check import check
from ..._checks.findings import Finding, finding, from_error
from ..._checks.shared_codes import NOT_CHECKED
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin, Related
from ..._model.keys import quote
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from ...cni._configs import fields, versions
from ...cni._configs.folder import CNI_FILE_UNUSED, network_files
from ...cni._configs.reader import CniReader
from ...cni._plugins.programs import NeededProgram
from ...systems._crio.versions import CrioVersion
from ..attaching import CNI_NOT_READY
from ..network_chain import MISSING_CNI_PLUGIN, CniRuntime, empty_folder, in_usual_folder
from ..network_rivals import (
    CNI_FILE_LEFT_OVER,
    CNI_FILE_SHADOWED,
    Likelihood,
    check_rivals,
    is_dispatcher,
    likelihood,
)
from ..node import has_loaded
from .node import CrioNode

CNI_FILE_PASSED_OVER = Code(
    "cni-file-passed-over",
    "warning",
    "CRI-O passes over a network that does not load or whose plugin is missing, and gives pods that of a "
    "later file. This is a note if the later network looks as much like the cluster's own.",
)

_NOT_READY = "the node is NotReady, with `no CNI configuration file`"


class _Candidate(NamedTuple):
    """A file of the folder. `chain` is None if it does not load, and `refusals` say why it is passed over."""

    path: str
    chain: Traced | None
    findings: list[Finding]
    refusals: list[Finding]


@check(
    CNI_NOT_READY,
    MISSING_CNI_PLUGIN,
    CNI_FILE_PASSED_OVER,
    CNI_FILE_SHADOWED,
    CNI_FILE_LEFT_OVER,
    CNI_FILE_UNUSED,
    NOT_CHECKED,
    subject="the CNI folder",
    needs=has_loaded,
)
def check_networks(node: CrioNode) -> list[Finding]:
    """Find the network that pods get, and report what keeps them from starting on it."""
    folder = node.settings.get("network", "network_dir")
    if node.kind(folder.value) == "file":
        return []  # `check_folders` reports that
    bins, old = node.settings.get("network", "plugin_dirs"), node.settings.get("network", "plugin_dir")
    if old.value:
        bins = bins.holding([*bins.value, old])
    reader = CniReader(node.files.root)
    known: dict[tuple[bool, bool], list[Finding]] = {}

    def under(version: CrioVersion) -> list[Finding]:
        traits = version.knows_cni_1_1, version.reads_cni_drop_ins
        if traits not in known:
            known[traits] = list(_check_folder(node, CniRuntime(node, reader, bins, "plugin_dirs", *traits)))
        return known[traits]

    findings = node.across_versions(under)
    node.sources += reader.sources.values()
    return findings


def _check_folder(node: CrioNode, cni: CniRuntime) -> Iterator[Finding]:
    folder, wanted = (node.settings.get("network", key) for key in ("network_dir", "cni_default_network"))
    if not (paths := network_files(node.files, node.path(folder.value))):
        yield empty_folder(node, folder, "network_dir", _NOT_READY)
        return
    candidates = [_candidate(cni, path) for path in paths]
    if wanted.value:
        # A file that does not load may be the one that has the name.
        candidates = [
            one for one in candidates if not one.chain or one.chain.value["name"].value == wanted.value
        ]
    index, winner = next(((at, one) for at, one in enumerate(candidates) if not one.refusals), (0, None))
    if not winner or not winner.chain:
        for found in _no_network(candidates, wanted):
            yield found if node.serves_kubelet else replace(found, severity="note")
        return
    node.networks[:] = [winner.path]  # of several versions, the newest counts
    for earlier in candidates[:index]:
        yield _passed_over(earlier, winner.chain)
    yield from winner.findings
    yield from cni.check_chain(winner.chain, is_first=True, is_only=True)
    if not wanted.value:
        usable = [one.path for one in candidates[index + 1 :] if not one.refusals]
        yield from check_rivals(cni, winner.chain, usable)
        # An add-on whose plugin is missing would lose to an earlier file too, once that is mended.
        for later in candidates[index + 1 :]:
            if later.refusals and later.chain and likelihood(later.chain) > likelihood(winner.chain):
                yield _passed_over(later, winner.chain)
    yield from in_usual_folder(node, folder)


def _candidate(cni: CniRuntime, path: str) -> _Candidate:
    """Load a file, and ask for its plugins as libcni's `ValidateNetworkList` does. That leaves IPAM out."""
    try:
        chain, findings = cni.read(path)
    except ConfigError as error:
        found = from_error(error)
        message = f"{found.message}, so CRI-O does not use this file"
        refusal = replace(found, code=str(CNI_NOT_READY), message=message, help=found.help or "mend it")
        return _Candidate(path, None, [], [refusal])
    if not fields.value(chain, "name", str):
        chain = chain.holding(chain.value | {"name": chain.holding(os.path.basename(path))})
    version = versions.chosen(chain)
    plugins = (fields.required(plugin, "type", str, "the plugin") for plugin in chain.value["plugins"].value)
    refusals = list(cni.check_programs(list(map(NeededProgram, plugins)), version))
    if version and version.value not in versions.KNOWN:
        message = f"no plugin accepts the CNI version {quote(version.value)}, so CRI-O does not use this file"
        refusals.append(finding(CNI_NOT_READY, version.origin, message, "write 0.3.1, 0.4.0 or 1.0.0"))
    return _Candidate(path, chain, findings, refusals)


def _no_network(candidates: list[_Candidate], wanted: Traced) -> Iterator[Finding]:
    """Report why no file is left. `wanted` is the setting `cni_default_network`."""
    if wanted.value and not any(one.chain for one in candidates):
        message = f"no file of the CNI folder has a network named {quote(wanted.value)}, so {_NOT_READY}"
        help = 'write the "name" that your network\'s file has, or remove the setting'
        related = [Related(found.origin, found.message) for one in candidates for found in one.refusals]
        yield finding(CNI_NOT_READY, wanted.origin, message, help, related)
    else:
        yield from (found for one in candidates for found in one.refusals)


def _passed_over(candidate: _Candidate, winner: Traced) -> Finding:
    """A file that is not used. That matters if it looks more like the cluster's network than the winner."""
    cause = candidate.refusals[0]
    if candidate.chain:
        matters = is_dispatcher(candidate.chain) or likelihood(candidate.chain) > likelihood(winner)
    else:
        matters = likelihood(winner) <= Likelihood.PACKAGED_BRIDGE
    used = winner.source.name
    return finding(
        CNI_FILE_PASSED_OVER,
        cause.origin,
        f"{cause.message}; pods get the network of {os.path.basename(used)}",
        f"{cause.help}; if this network is a leftover, remove its file",
        [Related(Origin(used, 1, 1), "this one is used"), *cause.related],
        severity="warning" if matters else "note",
    )
