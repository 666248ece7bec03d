"""Choose the rules when the caller names none: containerd's, unless the files are another program's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from .._formats.toml import TomlSource
from .._model.rules import DEFAULT_RULES, DEFAULT_STRATEGIES, OWN_SCALARS, RuleSet
from .._model.sources import Source

PLAIN_RULES = RuleSet()
# Top-level keys that hardly any other program has. The last two are those of releases before 1.3.
_TELLING_KEYS = {
    *("oom_score", "plugin_dir", "proxy_plugins", "required_plugins", "stream_processors", "ttrpc"),
    *("subreaper", "no_subreaper"),
}
_SECTIONS = ("cgroup", "debug", "grpc", "metrics", "ttrpc")  # the tables that hold `OWN_SCALARS`
_TYPES: dict[str, type] = {
    **OWN_SCALARS,
    **dict.fromkeys([*_SECTIONS, "plugins", "proxy_plugins", "stream_processors", "timeouts"], dict),
    **dict.fromkeys(["imports", "disabled_plugins", "required_plugins"], list),
}


def default_rules(sources: Sequence[Source], named_paths: Iterable[str]) -> tuple[RuleSet, bool]:
    """Return the rules for a load's files, and whether they are only a guess, since nothing tells.

    The later value always wins in files that are plainly not containerd's. That is so if one is not TOML.
    It is also so if they show no sign of containerd, and have a top-level key that containerd lacks or a
    value whose type it refuses. In doubt, the files are containerd's.

    `named_paths` are the absolute paths that the caller named.
    """
    if not all(isinstance(source, TomlSource) for source in sources):
        return PLAIN_RULES, False
    tables = [source.data for source in sources]
    mistyped = {key for key, value in _own_values(*tables) if type(value) is not _TYPES[key]}
    if any(map(_shows_containerd, tables)) or any("containerd" in path for path in named_paths):
        # Even here, `temp = 0.0` overrides `temp = 0.7`: containerd's `temp` is never a number.
        fitting = {key: strategy for key, strategy in DEFAULT_STRATEGIES.items() if key not in mistyped}
        return RuleSet(fitting) if mistyped else DEFAULT_RULES, False
    if mistyped or any(name.lower() not in _TYPES for table in tables for name in table):
        return PLAIN_RULES, False
    return DEFAULT_RULES, True


def _own_values(*tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each value of the files whose type containerd fixes, with its dotted key."""
    for name, value in chain.from_iterable(map(dict.items, tables)):
        if name in _TYPES:
            yield name, value
        if name in _SECTIONS and isinstance(value, dict):
            members = ((f"{name}.{inner}", member) for inner, member in value.items())
            yield from ((key, member) for key, member in members if key in _TYPES)


def _shows_containerd(table: dict[str, Any]) -> bool:
    """Whether a file has a sign of containerd: its kind of version, a key, a plugin or a path of its own."""
    if type(table.get("version")) is int or not _TELLING_KEYS.isdisjoint(table):
        return True
    plugins = [*_names_in(table.get("plugins")), *_names_in(table.get("disabled_plugins"))]
    if any(name == "cri" or name.startswith("io.containerd.") for name in plugins):
        return True
    texts = [value for _, value in _own_values(table) if isinstance(value, str)]
    return any("containerd" in text for text in [*texts, *_names_in(table.get("imports"))])


def _names_in(value: Any) -> list[str]:
    """The keys of a table, or the strings of an array."""
    return [name for name in value if isinstance(name, str)] if isinstance(value, (dict, list)) else []
