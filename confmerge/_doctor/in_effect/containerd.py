"""containerd's settings and flags, and the endpoints that they give each registry."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._load.load import Setting
from ..._model.keys import Key, format_key, is_under
from ...containerd._facts.key_history import releases_with, repeats_a_default
from ...containerd._facts.plugins import IMAGES, SERVER
from ...containerd._load.acted_on import acted_on
from ...containerd._load.load import ContainerdLoad
from ...containerd._load.settings import canonical_key
from ...containerd._node.host import FLAG_KEYS, LoadOnNode
from ...containerd._registries.endpoints import PullPath, Registries
from ...containerd._registries.names import DEFAULT, upstream_host
from .entries import ReportEntry, entry_of, leaves, plain_duration, plain_path

_REGISTRY = ("plugins", IMAGES, "registry")
_TTRPC_ADDRESS = ("plugins", SERVER + "ttrpc", "address")
_LOST_BY_RELEASE = ("dropped-by-migration", "not-migrated", "unknown-key", "unknown-plugin")
_DURATION_KEY = r"timeout|delay|interval"
# What the daemon takes for an empty value, by the last parts of the key.
_MEANING_OF_EMPTY: dict[Key, str] = {
    ("debug", "level"): "info",  # `setLogLevel` in cmd/containerd/command/main.go
    ("debug", "format"): "text",  # `setLogFormat`, there too
    ("sandboxer",): "podsandbox",  # `ValidateRuntimeConfig` in internal/cri/config/config.go
    ("io_type",): "fifo",  # there too
    ("cni", "ip_pref"): "ipv4",  # `selectPodIPs` in internal/cri/server/sandbox_run.go
    ("options", "BinaryName"): "runc",  # `DefaultCommand` in github.com/containerd/go-runc
}


def containerd_entries(node: LoadOnNode, *, is_release_known: bool) -> Iterator[ReportEntry]:
    """The settings that the daemon obeys, under the keys of the newest config version."""
    settings = {key: setting for key, setting in _with_flags(node).items() if not _only_routes_pulls(key)}
    settings.pop(("imports",), None)
    for key, setting in () if is_release_known else _of_other_releases(node.load):
        if key not in settings or settings[key].traced.is_built_in:
            settings[key] = setting
    for key, (value, traced) in settings.items():
        if isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value):
            yield from (_entry(inner, Setting(leaf.plain(), leaf)) for inner, leaf in leaves(key, traced))
        else:
            yield _entry(key, Setting(value, traced))


def _with_flags(node: LoadOnNode) -> dict[Key, Setting]:
    settings = acted_on(node.load, node.load)
    address, ttrpc = settings.get(FLAG_KEYS["address"]), settings.get(_TTRPC_ADDRESS)
    if address and ttrpc and ttrpc.value in ("", f"{address.value}.ttrpc"):
        del settings[_TTRPC_ADDRESS]  # it follows from the gRPC address
    for name, key in FLAG_KEYS.items():
        if (flag := node.launch.flags.get(name)) and flag.value:
            settings[key] = Setting(flag.value, flag)
    return settings


def _of_other_releases(load: ContainerdLoad) -> Iterator[tuple[Key, Setting]]:
    """The lines that this load's release drops, and another may obey. The node may run that other one."""
    for loss in load.record.losses:
        if loss.outcome in _LOST_BY_RELEASE:
            lost = loss.traced.settings(loss.key) if loss.traced.is_table else [(loss.key, loss.traced)]
            for key, traced in lost:
                is_read_elsewhere = not traced.is_table and not traced.is_built_in and releases_with(key)
                if is_read_elsewhere and not repeats_a_default(load.release, key, traced.plain()):
                    yield canonical_key(key), Setting(traced.plain(), traced)


def _only_routes_pulls(key: Key) -> bool:
    """Whether all that a key does is seen in the registries' endpoints."""
    below = key[len(_REGISTRY) :] if is_under(key, _REGISTRY) else ()
    return below[:1] in (("config_path",), ("mirrors",)) or (below[:1], below[2:3]) == (
        ("configs",),
        ("tls",),
    )


def _entry(key: Key, setting: Setting) -> ReportEntry:
    value: Any = plain_path(setting.value)
    if re.search(_DURATION_KEY, format_key(key)):
        value = plain_duration(value)
    meaning = _MEANING_OF_EMPTY.get(key[-2:]) or _MEANING_OF_EMPTY.get(key[-1:])
    return entry_of(key, value, setting.traced, as_unset=not value or value == meaning)


def registry_entries(node: LoadOnNode) -> Iterator[ReportEntry]:
    """Each registry's endpoints in the order tried, whether hosts.toml or the older settings give them."""
    if node.load.cri_disabled_by:
        return
    registries = Registries(node.load)
    of_the_rest = _endpoints(registries.route(DEFAULT))
    for name in registries.named:
        route = registries.route(name)
        if route.failure or not route.used:
            origin = route.failure.origin if route.failure else route.folder and route.folder.origin
            yield ReportEntry((name,), "no pull works", origin)
            continue
        endpoints = _endpoints(route)
        if name == DEFAULT:
            as_unset = endpoints == [f"https://{DEFAULT}/v2"]
        else:
            own_host = f"://{upstream_host(name)}/"
            as_unset = endpoints == [url.replace(f"://{DEFAULT}/", own_host) for url in of_the_rest]
        for index, (host, endpoint) in enumerate(zip(route.used, endpoints)):
            origin = host.origin if host.origin.line else route.folder and route.folder.origin
            yield ReportEntry(
                (name, index), endpoint.replace(f"://{DEFAULT}/", "://REGISTRY/"), origin, as_unset
            )
    node.sources += registries.folders.sources


def _endpoints(route: PullPath) -> list[str]:
    return [
        f"{host} (dial_timeout {plain_duration(host.dial_timeout)})" if host.dial_timeout else str(host)
        for host in route.used
    ]
