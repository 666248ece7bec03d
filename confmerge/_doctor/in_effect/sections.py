"""Gather a node's entries by section, and turn them into plain data without credentials."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from ..._formats.render import jsonable
from ..._model.credentials import redact, redact_urls
from ..._model.errors import ConfigError
from ..._model.keys import format_key
from ..._model.redactor import Redactor
from ..._model.tree import Traced
from ...cni._configs.network import read_chain
from ...cni._configs.reader import CniReader
from ...containerd._facts.releases import in_range
from .. import environments
from ..crio.presence import is_crio
from ..node import ExaminedNode
from ..ranchers_options import is_rancher
from ..runtime_node import RuntimeNode
from .containerd import containerd_entries, registry_entries
from .entries import ReportEntry
from .kubelet import kubelet_entries
from .network import network_entries
from .ranchers import ranchers_entries
from .unit import unit_entries

Section = list[dict[str, Any]]


def versions_in(summary: dict[str, Any]) -> Section:
    """The section `versions`, from a report's `node`."""
    versions = {
        "runtime": summary.get("runtime", "containerd"),
        "release": summary.get("release"),
        "kubelet": summary.get("kubelet_version"),
        "distribution": summary.get("distro"),
    }
    return [{"key": key, "value": value} for key, value in versions.items() if value]


def settings_of(
    node: RuntimeNode | None, summary: dict[str, Any], *, show_secrets: bool
) -> dict[str, Section | None]:
    """What is in effect on a node. A section is None if its files do not load, as the findings then say."""
    sections: dict[str, list[ReportEntry] | None] = dict.fromkeys(
        [summary["runtime"], "registries", "kubelet", "cni"]
    )
    if not node:
        return {"versions": versions_in(summary), **dict.fromkeys(sections)}
    if node.is_loaded:
        sections[node.runtime] = _known(lambda: chain(_of_runtime(node, summary), _of_runtimes_unit(node)))
        sections["registries"] = _known(lambda: _of_registries(node))
        sections["cni"] = _known(lambda: network_entries(_chains(node)))
    sections["kubelet"] = _known(lambda: _of_kubelet(node))
    if is_rancher(node):
        sections["distribution"] = _known(lambda: ranchers_entries(node))
    redactor = Redactor([*node.sources, *(node.kubelet.sources if node.kubelet else ())])

    def plain(entry: ReportEntry) -> dict[str, Any]:
        key, value = format_key(entry.key), entry.value
        if entry.origin and not show_secrets:  # no default is a credential
            value = redact(entry.key, value if entry.safe_value is None else entry.safe_value)
            key, value = redact_urls(key), redactor.data(value)
        data = {"key": key, "value": jsonable(value)}
        if entry.origin:
            origin = node.load.editable(entry.origin)
            data |= {"file": origin.file, "line": origin.line}
        return data | {"as_unset": True} if entry.as_unset else data

    settings: dict[str, Section | None] = {"versions": versions_in(summary)}
    for name, entries in sections.items():
        # An empty default says nothing, and there are hundreds of them.
        telling = (entry for entry in entries or () if entry.origin or not entry.as_unset)
        settings[name] = None if entries is None else list(map(plain, telling))
    return settings


def _known(entries: Callable[[], Iterable[ReportEntry]]) -> list[ReportEntry] | None:
    try:
        return list(entries())
    except (ConfigError, OSError):
        return None


def _of_runtime(node: RuntimeNode, summary: dict[str, Any]) -> Iterator[ReportEntry]:
    if is_crio(node):
        from .crio import crio_entries

        return crio_entries(node)
    assert isinstance(node, ExaminedNode)
    return containerd_entries(node, is_release_known=bool(summary["release"]))


def _of_runtimes_unit(node: RuntimeNode) -> Iterator[ReportEntry]:
    if node.service:
        variables = environments.of_runtime(node) or environments.of_service(node, node.service)
        yield from unit_entries(node.service, variables)


def _of_registries(node: RuntimeNode) -> Iterator[ReportEntry]:
    if is_crio(node):
        from .crio import crio_registry_entries

        return crio_registry_entries(node)
    assert isinstance(node, ExaminedNode)
    return registry_entries(node)


def _of_kubelet(node: RuntimeNode) -> Iterator[ReportEntry]:
    if node.kubelet:
        node.kubelet.load.record.raise_first_fault()
        yield from kubelet_entries(node.kubelet.load)
        if service := node.kubelet.service:
            yield from unit_entries(service, environments.of_service(node, service))


def _chains(node: RuntimeNode) -> list[Traced]:
    reader = CniReader(node.files.root)
    drop_ins = not isinstance(node, ExaminedNode) or in_range("2.1-", node.load.release.number)
    paths = dict.fromkeys(node.networks)
    return [read_chain(reader, path, drop_ins=drop_ins, by_suffix=True)[0] for path in paths]
