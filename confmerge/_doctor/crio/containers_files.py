"""The files in /etc/containers that CRI-O shares with Podman, and reads as it starts.

The rules follow `loadConfigFile` and `postProcessRegistries` in pkg/sysregistriesv2 of containers/image, and
`ReloadConfigurationFile` in types/options.go of containers/storage.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._checks.check import check
from ..._checks.findings import Finding, finding, from_error
from ..._checks.shared_codes import MISSING_FILE
from ..._model.tree import Traced
from ...containerd._boot.startup_files import UNUSABLE_FILE
from ...systems._crio.load import EXITS
from ...systems._key_types import key_types
from ..node import has_loaded
from .node import REGISTRIES_FLAGS, CrioNode

_HOST = r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]+)?"
_V2_KEYS = ("registry", "unqualified-search-registries", "credential-helpers", "short-name-mode", "aliases")
_CHOICES = {
    "short-name-mode": ("", "enforcing", "permissive", "disabled"),
    "pull-from-mirror": ("", "all", "digest-only", "tag-only"),
}

Refusal = tuple[Traced, str, str]  # a value, what is wrong with it, and the help


@check(UNUSABLE_FILE, MISSING_FILE, subject="registries.conf and storage.conf", needs=has_loaded)
def check_containers_files(node: CrioNode) -> Iterator[Finding]:
    """Report a registries.conf, a drop-in of it or a storage.conf that stops CRI-O."""
    files = node.files
    named = node.load.path_in_unit(*REGISTRIES_FLAGS)
    if named and node.lacks(named) and node.load.program:
        message = f"the unit names {named} as registries.conf, which does not exist, so {EXITS}"
        yield finding(MISSING_FILE, node.load.program.origin, message, "put it there, or correct the path")
    storage, main, *drop_ins = node.containers_paths()
    for path in filter(files.is_file, [storage, main, *drop_ins]):
        source = files.toml(path, files.read(path))
        node.sources.append(source)
        for fault in map(from_error, source.faults[:1]):
            yield finding(
                UNUSABLE_FILE, fault.origin, f"{fault.message}, so {EXITS}", fault.help or "mend it"
            )
        if path != storage and not source.faults:
            for traced, problem, help in _refusals(source.tree(), is_drop_in=path != main):
                yield finding(UNUSABLE_FILE, traced.origin, f"{problem}, so {EXITS}", help)


def _refusals(tree: Traced, *, is_drop_in: bool) -> Iterator[Refusal]:
    if wrong := list(key_types("registries_keys.txt").mismatches(tree)):
        for key, traced, key_type in wrong:
            name = next(part for part in reversed(key) if isinstance(part, str))
            help = f"write [[{'.'.join(part for part in key if isinstance(part, str))}]], with two brackets"
            is_header = traced.is_table and key_type.kind is list
            yield traced, f"{name} takes {key_type.wording} here", help if is_header else "correct it"
        return
    # Older versions of the library pass over an empty list, so only a list with items counts.
    lists = (tree.find("registries", kind, "registries") for kind in ("search", "insecure", "block"))
    if old := next((found for found in lists if found and found.value), None):
        help = "write unqualified-search-registries and [[registry]] tables instead"
        if is_drop_in:
            yield old, "a drop-in may not have the old format of registries.conf", help
        elif any(_value(tree, key) for key in _V2_KEYS):
            yield old, "the file mixes the old and the new format of registries.conf", help
    yield from _bad_choice(tree, "short-name-mode")
    for item in _value(tree, "unqualified-search-registries") or ():
        if not re.fullmatch(_HOST, item.value.rstrip("/")):
            yield item, "this is no registry's name", "write only a host, with its port if it has one"
    first: dict[str, Traced] = {}
    for registry in _value(tree, "registry") or ():
        yield from _check_registry(registry)
        name = (_value(registry, "location") or _value(registry, "prefix") or "").rstrip("/")
        earlier = first.setdefault(name, registry)
        for switch in ("insecure", "blocked"):
            if bool(_value(earlier, switch)) != bool(_value(registry, switch)):
                yield (
                    registry,
                    f"an earlier table gives this location another `{switch}`",
                    "make the two agree",
                )


def _check_registry(registry: Traced) -> Iterator[Refusal]:
    mirrors = _value(registry, "mirror") or []
    prefix = _value(registry, "prefix") or ""
    for named in [registry.find("prefix"), *(table.find("location") for table in [registry, *mirrors])]:
        if named and re.match("https?://", named.value):
            help = "leave the scheme out; for plain HTTP, set insecure = true"
            yield named, "a registry's location may not have a scheme", help
    if prefix.startswith("*.") and re.search("[/@:]", prefix.rstrip("/")):
        yield registry.value["prefix"], "a wildcard may have no port or path", "write it like *.example.com"
    for table in mirrors if prefix.startswith("*.") else [registry, *mirrors]:
        if not _value(table, "location"):
            yield table, "this table has no location", 'add one, such as location = "registry.example.com"'
    if _value(registry, "pull-from-mirror"):
        yield registry.value["pull-from-mirror"], "only a mirror may have this key", "move it to the mirror"
    for mirror in mirrors:
        yield from _bad_choice(mirror, "pull-from-mirror")
        if _value(mirror, "pull-from-mirror") and _value(registry, "mirror-by-digest-only"):
            yield mirror.value["pull-from-mirror"], "the registry has mirror-by-digest-only too", "remove one"


def _bad_choice(table: Traced, key: str) -> Iterator[Refusal]:
    if (found := table.find(key)) and found.value not in _CHOICES[key]:
        yield found, f"{key} has no such value", f"write one of {', '.join(filter(None, _CHOICES[key]))}"


def _value(table: Traced, key: str) -> Any:
    found = table.find(key)
    return found.value if found else None
