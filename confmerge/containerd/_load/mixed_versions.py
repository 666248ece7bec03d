"""Show, from two loads alone, that files load while some of them change from one config version to another.

A load can fail in a file by itself, in the config versions, in a proxy plugin's entry, or in a value of the
merged files that has the wrong type. The two loads have both texts of each file, which settles the first.
The functions here rule out the others.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._model.assignments import traced_of
from ..._model.record import Record
from ..._model.tree import trace
from .._facts.plugins import PLUGIN_LISTS
from .decoder import Decoder
from .load import ContainerdLoad

_SHARED_KEYS = ("imports", "proxy_plugins", *PLUGIN_LISTS)


def any_mix_loads(first: ContainerdLoad, last: ContainerdLoad, edited: Collection[str]) -> bool:
    """Whether the files load if each of the `edited` files has its text from either load.

    The caller has seen that both loads read the same files without a fault.
    """
    return _shared_keys(first) == _shared_keys(last) and all(
        _has_harmless_versions(load, edited) and _has_right_types(load) for load in (first, last)
    )


def _shared_keys(load: ContainerdLoad) -> list[dict[str, Any]]:
    """What each file says about which files and plugins there are."""
    return [
        {name: value for name, value in source.data.items() if name.lower() in _SHARED_KEYS}
        for source in load.record.sources
    ]


def _has_harmless_versions(load: ContainerdLoad, edited: Collection[str]) -> bool:
    """Whether no version can be refused, or change which names a plugin may have.

    The first version limits the others, so its file must stay as it is.
    """
    versions = {name: line.value for name, line in load.versions.declared.items()}
    if not versions.keys() >= set(edited) or next(iter(versions)) in edited:
        return False
    return all(2 <= version <= load.release.highest_version for version in versions.values())


def _has_right_types(load: ContainerdLoad) -> bool:
    """Whether every line has its key's type, even a line that is not in effect: in a mix, it may be."""
    trial = Record()
    decoder = Decoder(load.build, trial, load.versions.deciding_line)
    for line in load.config.assignments:
        key, value = load.spelling.setting(line.written_key, line.value)
        if (field := load.schema.find(*load.spell(key))) and key[0] == "plugins":
            decoder.value(trace(value, traced_of(line).source), field, None, key)
    return not trial.faults
