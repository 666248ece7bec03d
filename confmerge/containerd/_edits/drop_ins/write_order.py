"""The order of writes, chosen so that containerd can start after any of them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import chain
from typing import Optional

from ...._formats.toml import TomlSource
from ...._host.files import Contents
from ...._host.writing import Write
from ...._writes.permissions import guarded_write
from ..._facts.generated import is_generated
from ..._load.shared_tables import spelling_for
from .state import NodeState

# For each file to write, the paths on this machine that its content comes from. None stands for content
# that was in no file.
MadeFrom = Mapping[str, list[Optional[str]]]


def ordered_writes(node: NodeState, contents: Contents, made_from: MadeFrom) -> list[Write]:
    """The writes in order: the generated file, the drop-ins, the generated file again, the main file.

    The generated file overrides the drop-ins, so a change takes effect when that file is written. It must
    lose a setting before the drop-in does: otherwise, after a kill, nothing would show which drop-in the
    setting came from. The main file is last because its import must find complete files, or none.
    """
    generated = {path: content for path, content in contents.items() if is_generated(path)}
    drop_ins = {path: contents[path] for path in contents if path not in generated and path != node.main}
    now = {path: node.files.read_optional(path) for path in contents}
    changing = [content for path, content in drop_ins.items() if content != now[path]]
    early = _first_step(node, contents, changing) if changing else {}

    inputs_by_drop_in = _inputs_of_drop_ins(node, drop_ins, made_from)
    writes = []
    for path, content in [*early.items(), *_deletions_last(drop_ins), *_deletions_last(generated)]:
        if content != now[path]:
            now[path] = content
            inputs = (
                _inputs_of_generated(node, inputs_by_drop_in)
                if path in generated
                else inputs_by_drop_in.get(path, [])
            )
            writes.append(guarded_write(node.files, path, content, inputs, TomlSource))
    if node.main in contents and contents[node.main] != now[node.main]:
        writes.append(Write(node.main, contents[node.main]))
    return writes


def _inputs_of_drop_ins(node: NodeState, drop_ins: Contents, made_from: MadeFrom) -> MadeFrom:
    """For each drop-in that stays, the files whose permissions it must not exceed."""
    # A drop-in that moves to another folder is made from the one that it leaves behind.
    left = {os.path.basename(path): node.files.real(path) for path in drop_ins if drop_ins[path] is None}
    kept = (path for path in drop_ins if drop_ins[path] is not None)
    return {path: [left.get(os.path.basename(path)), *made_from.get(path, ())] for path in kept}


def _inputs_of_generated(node: NodeState, inputs_by_drop_in: MadeFrom) -> list[str | None]:
    """The files whose permissions the generated file must not exceed: all that have plugin tables."""
    copied = [source.name for source in node.base.record.sources if "plugins" in source.data]
    return [
        *map(node.files.real, [*copied, *inputs_by_drop_in]),
        *chain.from_iterable(inputs_by_drop_in.values()),
    ]


def _first_step(node: NodeState, contents: Contents, changing: list[bytes | None]) -> Contents:
    """What the generated file holds while the drop-ins are written. `changing` has their new contents."""
    old = [source for source in node.generated if source.name in node.current.record.imported_by]
    version = spelling_for(node.base).version
    if any(source.data.get("version") == 1 < version for source in old):
        # Until the drop-ins are translated, only the generated file has their settings in a form that loads.
        return {}
    if node.current.release.merges_plugin_tables:
        return {source.name: None for source in old}
    paths = [path for path, content in contents.items() if content and is_generated(path)]
    if not (paths and any(changing)):
        # Keep a generated file only if it is in the drop-ins' config version. Otherwise they would not load.
        paths = [source.name for source in old if source.data.get("version") == version]
    return {path: node.interim_generated(contents, path) for path in paths}


def _deletions_last(contents: Contents) -> list[tuple[str, bytes | None]]:
    return sorted(contents.items(), key=lambda step: step[1] is None)
