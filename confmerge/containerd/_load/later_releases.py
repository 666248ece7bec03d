"""Keep installed settings in effect after an upgrade to 2.x, on a node whose files have config version 1.

containerd 2.0 to 2.2 do not move a version 1 file's CRI settings to the two plugins that now hold them. A
drop-in of version 2 would not help: it would make 1.x refuse every short plugin name in the other files.
But 1.x ignores tables that it does not know, so the generated file has the settings under both names.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._formats.render import to_toml
from ..._model.assignments import Assignment
from ..._model.keys import Key, is_under
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from .._facts.generated import is_generated
from .._facts.plugins import DEFAULT_RUNTIME_NAME, IMAGES, RUNTIME, RUNTIMES
from .._facts.renames import BIN_DIRS, Spelling

LATER_PLUGINS = (IMAGES, RUNTIME)
# From 2.3 the other files' bin_dir is moved to bin_dirs, and CRI refuses a config with both keys.
_LATER = Spelling(3, has_bin_dirs=True)


def under_later_names(shared: Traced, drop_ins: Sequence[Source]) -> str:
    """The TOML text that repeats the drop-ins' settings under the plugin names of 2.x.

    `shared` is the generated file's `plugins` table.
    """
    wanted = _needed_by(drop_ins)
    tables: dict[str, Any] = {}
    for written, traced in shared.settings():
        key, value = _LATER.setting(("plugins", *written), traced.plain())
        is_unset = traced.is_table or (key == BIN_DIRS and not traced.value)
        if not is_unset and key[1] in LATER_PLUGINS and any(is_under(key, own) for own in wanted):
            table = tables
            for name in key[1:-1]:
                table = table.setdefault(str(name), {})
            table[str(key[-1])] = value
    if not tables:
        return ""
    comment = (
        "# The drop-ins' settings for containerd 2.x, so that they outlast an upgrade. 1.x ignores them."
    )
    return f"\n{comment}\n{to_toml(trace({'plugins': tables}, shared.source))}"


def _needed_by(drop_ins: Sequence[Source]) -> set[Key]:
    """The keys to repeat for 2.x: the drop-ins' own keys, and each runtime that they change or select.

    The runc runtime is not repeated whole, since every release has it built in.
    """
    keys: set[Key] = set()
    for source in drop_ins:
        for written, traced in trace(source.data, source).settings():
            if traced.is_table:
                continue
            keys.add(key := _LATER.key(written))
            if key == DEFAULT_RUNTIME_NAME:
                keys.add((*RUNTIMES, traced.value))
            elif is_under(key, RUNTIMES):
                keys.add(key[: len(RUNTIMES) + 1])
    return keys - {(*RUNTIMES, "runc")}


def is_for_later_releases(entry: Assignment) -> bool:
    """Whether a line of the generated file repeats a setting for 2.x, so that 1.x should ignore it."""
    key = entry.written_key
    return is_generated(entry.file) and key[0] == "plugins" and len(key) > 1 and key[1] in LATER_PLUGINS
