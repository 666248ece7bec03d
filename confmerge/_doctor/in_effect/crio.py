"""CRI-O's settings, and its registries."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.keys import Key
from ..._model.tree import Traced
from ...systems._key_types import KeyType
from ..crio.node import CrioNode
from .entries import ReportEntry, entry_of, leaves, plain_path

_RUNTIMES = ("runtime", "runtimes")
# `registries` is the table of the file's first format.
_OF_ALL_REGISTRIES = ("unqualified-search-registries", "short-name-mode", "credential-helpers", "registries")


def crio_entries(node: CrioNode) -> Iterator[ReportEntry]:
    """What a flag, a variable or a file sets, the defaults that confmerge knows, and storage.conf."""
    for key, traced in _in_force(node, (), node.load.key_types.members["crio"]):
        for inner, leaf in leaves(("crio", *key), traced):
            value = plain_path(leaf.plain())
            # An empty value may switch a default off. But a runtime's table has no defaults.
            as_unset = not value and (leaf.is_built_in or key[:2] == _RUNTIMES)
            yield entry_of(inner, value, leaf, as_unset=as_unset)
    for tree in _trees(node, node.containers_paths()[:1]):
        for key, leaf in leaves((), tree):
            yield entry_of(key, plain_path(leaf.plain()), leaf, as_unset=not leaf.value)


def _in_force(node: CrioNode, key: tuple[str, ...], key_type: KeyType) -> Iterator[tuple[Key, Traced]]:
    built_in = node.versions[-1].built_in_runtime
    if key == _RUNTIMES:
        yield from (((*key, name), table) for name, table in node.settings.runtimes(built_in).items())
    elif key == ("runtime", "default_runtime"):
        yield key, node.settings.default_runtime(built_in)
    elif key_type.name == "table":
        for name, member in key_type.members.items():
            yield from _in_force(node, (*key, str(name)), member)
    else:
        yield key, node.settings.get(*key)


def crio_registry_entries(node: CrioNode) -> Iterator[ReportEntry]:
    """The settings of registries.conf and its drop-ins.

    A later file replaces a prefix's whole table (`updateWithConfigurationFrom` in pkg/sysregistriesv2 of
    containers/image).
    """
    settings: dict[str, Traced] = {}
    aliases: dict[Key, Traced] = {}
    for tree in _trees(node, node.containers_paths()[1:]):
        if table := tree.find("aliases"):
            aliases.update(leaves(("aliases",), table))
        settings |= {name: traced for name in _OF_ALL_REGISTRIES if (traced := tree.find(name))}
        registries = tree.find("registry")
        for _, table in registries.children() if registries else ():
            if prefix := table.find("prefix") or table.find("location"):
                settings[str(prefix.value)] = table
    for name, traced in settings.items():
        for key, leaf in leaves((name,), traced):
            if key != (name, "prefix"):
                yield entry_of(key, leaf.plain(), leaf, as_unset=not leaf.value)
    for key, leaf in aliases.items():
        yield entry_of(key, leaf.plain(), leaf, as_unset=not leaf.value)


def _trees(node: CrioNode, paths: list[str]) -> Iterator[Traced]:
    """The files that exist. Raises `ConfigError` for one that does not parse."""
    for path in filter(node.files.is_file, paths):
        source = node.files.toml(path, node.files.read(path))
        if source.faults:
            raise source.faults[0]
        yield source.tree()
