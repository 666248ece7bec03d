"""The YAML files from which k3s and RKE2 make containerd's: registries.yaml, and their own config."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import CANNOT_CHECK, UNKNOWN_KEY
from .._formats.documents import SYNTAX_ERROR
from .._formats.go_urls import split_port
from .._formats.kubernetes import KubernetesSource
from .._model.codes import Severity
from .._model.errors import WRONG_TYPE, Origin, Related
from .._model.keys import Key, format_key, quote
from .._model.suggestions import nearest_name
from .._model.tree import Traced
from ..containerd._checks.hosts_folders import HOSTS_FOLDER_PORT
from ..containerd._checks.registry_settings import (
    HOST_NEVER_CONTACTED,
    UNMATCHED_MIRROR,
    doubtful_mirror_port,
)
from ..containerd._registries.endpoints import Registries
from ..containerd._registries.legacy import WILDCARD
from ..containerd._registries.names import HUB, HUB_HOST, is_registry, meant_registry
from .node import ExaminedNode
from .pulls import endpoints_of
from .ranchers_options import install_of, is_rancher
from .ranchers_rewrites import BAD_REWRITE, rewrite_faults
from .runtime_node import RuntimeNode

# `Registry` in rancher/wharfie's pkg/registries, which go-yaml fills without a word about unknown keys.
# `*` stands for any key, and a type for a value. Any scalar passes for a string.
_AUTH = dict.fromkeys(("username", "password", "auth", "identity_token"), str)
_TLS = {"ca_file": str, "cert_file": str, "key_file": str, "insecure_skip_verify": bool}
_REGISTRIES: dict[str, Any] = {
    "mirrors": {"*": {"endpoint": list, "rewrite": {"*": str}}},
    "configs": {"*": {"auth": _AUTH, "tls": _TLS}},
    "auths": {"*": _AUTH},
}
_TYPE_NAMES = {
    str: "a single value",
    bool: "true or false, without quotes",
    list: "a list",
    dict: "a mapping",
}


def _without_echoes(findings: Iterable[Finding], node: RuntimeNode) -> Iterator[Finding]:
    """Drop what only follows from a finding of this module: a file's doubt, and a generated folder's port."""
    findings = list(findings)
    unparsed = {found.file for found in findings if found.code == SYNTAX_ERROR}
    mirror_notes = {
        found.message.partition(" is for ")[2] for found in findings if found.code == UNMATCHED_MIRROR
    }
    for found in findings:
        is_doubt = found.code == CANNOT_CHECK and found.file in unparsed
        is_generated = (
            found.code == HOSTS_FOLDER_PORT and found.message.partition(" is for ")[2] in mirror_notes
        )
        if not (is_rancher(node) and (is_doubt or is_generated)):
            yield found


@check(
    *(SYNTAX_ERROR, WRONG_TYPE, UNKNOWN_KEY, UNMATCHED_MIRROR, HOST_NEVER_CONTACTED, BAD_REWRITE),
    subject="the distribution's own files",
    needs=is_rancher,
    refine=_without_echoes,
    in_proofs=False,
)
def check_ranchers_files(node: RuntimeNode) -> Iterator[Finding]:
    install = install_of(node)
    name, registries = install.distro.name, install.registries_path
    for path in filter(node.files.is_file, [*install.option_paths(), registries]):
        source = node.files.parse(path, node.files.read(path), KubernetesSource)
        node.sources.append(source)
        # go-yaml lets a key be repeated, and reads what only looks like JSON.
        if source.faults and source.faults[0].code == SYNTAX_ERROR and not source.is_json:
            fault = from_error(source.faults[0])
            yield finding(SYNTAX_ERROR, fault.origin, f"{name} does not start: {fault.message}", fault.help)
        elif path == registries and not source.faults:
            yield from _shape_faults(name, source.tree(), _REGISTRIES)
            yield from _unmatched_entries(source.tree())
            yield from _bad_rewrites(node, source.tree())
        elif not source.faults:
            yield from _registries_among_options(name, source.tree(), registries)


def _registries_among_options(program: str, options: Traced, registries: str) -> Iterator[Finding]:
    for key in _REGISTRIES:
        if traced := options.find(key):
            message = f"{program} has no option {key}, so these settings have no effect"
            yield finding(UNKNOWN_KEY, traced.origin, message, f"move them to {registries}")


def _bad_rewrites(node: RuntimeNode, top: Traced) -> Iterator[Finding]:
    """Releases that write `mirrors` into containerd's config also rewrite for the registry itself."""
    is_legacy = isinstance(node, ExaminedNode) and node.is_loaded and bool(Registries(node.load).mirrors)
    for name, mirror in _entries(top, "mirrors").items():
        yield from rewrite_faults(name, mirror, has_host=is_legacy or bool(endpoints_of(mirror)))


def _shape_faults(program: str, traced: Traced, shape: Any) -> Iterator[Finding]:
    """Report the keys that the program ignores, and the values for which it does not start."""
    wanted = dict if isinstance(shape, dict) else shape
    if traced.value is None:
        return
    if not (isinstance(traced.value, wanted) or (wanted is str and not (traced.is_table or traced.is_array))):
        what = format_key(traced.path[-1:]) or "the file"
        message = f"{program} does not start, since {what} must be {_TYPE_NAMES[wanted]}"
        help = (
            "put each item on a line of its own, after a dash" if wanted is list else "check the indentation"
        )
        yield finding(WRONG_TYPE, traced.origin, message, help)
        return
    for name, child in traced.children() if wanted is dict else ():
        home = _home_of(name, _REGISTRIES, ())
        is_astray = bool(home is not None and "*" in shape and child.is_table and child.value)
        if name in shape or ("*" in shape and not is_astray):
            yield from _shape_faults(program, child, shape.get(name) or shape["*"])
        elif not _holds_an_anchor(child):
            help = "remove it"
            if home is not None:
                help = f"indent it to stand {f'directly under {format_key(home)}' if home else 'at the top'}"
            elif near := nearest_name(name, shape):
                help = f"did you mean {near}?"
            elif "*" not in shape:
                help = f"the keys here are {', '.join(shape)}; check the indentation"
            fate = "takes this key for a registry's name" if is_astray else "ignores this key"
            yield finding(
                UNKNOWN_KEY, child.origin, f"{program} {fate}, so its settings have no effect", help
            )


def _holds_an_anchor(traced: Traced) -> bool:
    """Whether a key is there only to give an anchor a place, as in `shared: &mirror`."""
    span = traced.source.spans.get(traced.path)
    return bool(span and traced.source.text.startswith("&", span.value))


def _home_of(name: str, shape: Any, key: Key) -> Key | None:
    """The key of the mapping in which `name` belongs. None if registries.yaml has no such key."""
    if not isinstance(shape, dict):
        return None
    if name in shape and name != "*":
        return key
    homes = (_home_of(name, inner, (*key, part.replace("*", "REGISTRY"))) for part, inner in shape.items())
    return next((home for home in homes if home is not None), None)


def _entries(top: Traced, name: str) -> dict[str, Traced]:
    table = top.find(name)
    entries = table.children() if table and table.is_table else ()
    return {key: entry for key, entry in entries if _home_of(key, _REGISTRIES, ()) is None}


def _unmatched_entries(top: Traced) -> Iterator[Finding]:
    """Report entries under a name that no pull looks up (`getHostConfigs` in k3s's pkg/agent/containerd)."""
    mirrors, configs = _entries(top, "mirrors"), _entries(top, "configs")
    endpoints: dict[str, Origin] = {}
    for name, mirror in mirrors.items():
        own = {to.url.host: to.origin for to in endpoints_of(mirror)}
        endpoints |= own
        meant = meant_registry(name)
        if not own and is_registry(name):
            endpoints[name] = mirror.origin  # the registry is its own endpoint
        if not own or name == WILDCARD or meant in mirrors.keys() - {name}:
            continue
        if not is_registry(name) or name == HUB_HOST:
            message = f"images are not looked up under {quote(name)}, so this mirror is not used"
            help = f"write {quote(meant)}" if meant else 'write the host name of the images, or "*" alone'
            yield finding(UNMATCHED_MIRROR, mirror.origin, message, help)
        yield from doubtful_mirror_port(name, mirrors, list(own))
    lacking = {host: origin for host, origin in endpoints.items() if host not in configs}
    for name, config in configs.items():
        if name in endpoints or name in (WILDCARD, HUB, HUB_HOST) or not config.value:
            continue
        bare, port = split_port(_host_of(name))
        near = next((host for host in lacking if split_port(host)[0] == bare), None)
        if near or not is_registry(name):
            right = near or meant_registry(name) or next(iter(lacking), "HOST:PORT")
            message = f"these settings are for requests to {quote(name)}, but pulls go to {right}"
            help = f"file them under {quote(right)}, exactly as the endpoint has its host and port"
            related = [Related(lacking[right], "the endpoint")] if right in lacking else []
            # Nexus and the like serve one registry on each port, and images may name this one directly.
            may_be_used = is_registry(name) and port not in ("", "80", "443")
            severity: Severity = "note" if may_be_used else "warning"
            yield finding(HOST_NEVER_CONTACTED, config.origin, message, help, related, severity=severity)


def _host_of(endpoint: str) -> str:
    return endpoint.split("://")[-1].partition("/")[0].rpartition("@")[2]
