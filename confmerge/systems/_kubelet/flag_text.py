"""Write the kubelet's settings as flags."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..._model.keys import Key, is_under
from ..._model.sources import BUILT_IN
from ..._model.tree import same, trace
from .builds import Flag
from .command_line import CommandLine
from .flag_layer import FlagLayer


def as_flags(settings: dict[str, Any], known: Mapping[str, Flag], given: FlagLayer) -> list[str]:
    """The flags that give these settings. Empty if one of the settings cannot be written as a flag.

    A flag gives a whole map, so the flag for one entry repeats the other entries of the `given` flag.
    """
    tree, flags = trace(settings, BUILT_IN), {}
    for key, _ in tree.settings():
        name = next((name for name, flag in known.items() if flag.key and is_under(key, flag.key)), None)
        if not name:
            return []
        flags[name] = _flag_for(name, known, _whole_value(known[name].key or (), settings, given))
    return list(filter(None, flags.values())) if all(flags.values()) else []


def _whole_value(key: Key, settings: dict[str, Any], given: FlagLayer) -> Any:
    wanted, old = trace(settings, BUILT_IN).find(*key), given.tree.find(*key)
    value = wanted and wanted.plain()
    return old.plain() | value if old and old.is_table and isinstance(value, dict) else value


def _flag_for(name: str, known: Mapping[str, Flag], value: Any) -> str | None:
    """The first spelling of a flag that the kubelet reads back as the value."""
    for text in _spellings(value):
        (read,) = CommandLine([trace(f"{name}={text}", BUILT_IN)], known).given
        if same(read.value, value):
            return f"{name}={text}"
    return None


def _spellings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for separator in "=<":  # the eviction thresholds have the second
            yield ",".join(f"{name}{separator}{_scalar(item)}" for name, item in value.items())
    else:
        yield ",".join(map(_scalar, value)) if isinstance(value, list) else _scalar(value)


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
