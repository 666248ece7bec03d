"""A KEY that the config does not have as it stands. `get` and `explain` import this only then."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from .._load.config import NO_SUCH_KEY, Config, traced_at
from .._load.key_search import Names, matching_keys, only_name
from .._model.errors import MissingKeyError, printable
from .._model.keys import Key, format_key, parse_key
from .._model.tree import Traced, trace
from ..containerd._facts.key_history import in_each_spelling, releases_with
from ..containerd._facts.renames import Spelling


def _names(options: Namespace, config: Config) -> Names:
    if options.system != "containerd":
        return only_name
    version = config.get("version")
    if options.containerd or version not in (3, 4):
        return in_each_spelling

    def names(key: Key, value: Any) -> Mapping[Key, Any]:
        # A plain merge keeps a key in an older version's plugin, where no release reads it.
        is_read = Spelling(version).key(key)[:2] == key[:2]
        return (in_each_spelling if is_read else only_name)(key, value)

    return names


def meant(options: Namespace, config: Config, missing: MissingKeyError) -> dict[Key, Key]:
    """As `matching_keys`, but raises `missing` for none."""
    asked = parse_key(options.key)
    is_full = options.system == "containerd" and bool(releases_with(asked[:1]))
    found = matching_keys(config, asked, _names(options, config), is_full)
    if not found or asked in found:
        raise missing
    return found


def only_value(options: Namespace, config: Config, missing: MissingKeyError) -> tuple[Key, Traced]:
    """The one key that is meant, and its value in the spelling that was asked for."""
    found = meant(options, config, missing)
    if len(found) > 1:
        raise _Several(options.key, list(found))
    ((key, name),) = found.items()
    traced = traced_at(config, key)
    print(printable(f"confmerge: note: the key is {format_key(key)}"), file=sys.stderr)
    # A script that asks for bin_dir wants a string, although bin_dirs holds an array.
    return key, trace(_names(options, config)(key, traced.plain())[name], traced.source, traced.path)


class _Several(MissingKeyError):
    def __init__(self, asked: str, keys: list[Key]) -> None:
        super().__init__(f"{len(keys)} keys match {asked}; give more of the one you mean", code=NO_SUCH_KEY)
        self._keys = keys

    def __str__(self) -> str:
        return "\n  ".join([super().__str__(), *map(format_key, self._keys)])
