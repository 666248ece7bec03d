"""Load and merge under rules, with no containerd release in mind."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from .collector import collector_paused
from .config import Config
from .errors import ArgumentError
from .files import Files, StrPath
from .imports import ImportWalk
from .mappings import plain_data
from .merging import Layers
from .record import Record
from .rules import Rules
from .sources import Source
from .tree import Node, trace


def load(path: StrPath, *, root: StrPath | None = None, rules: Rules | None = None) -> Config:
    """Load a main file and all that it imports, in containerd's order. `-` is standard input.

    With `root`, every path is one that the node sees, and resolves inside that folder.
    """
    files, record = Files(root), Record()
    walk = ImportWalk(files, record)
    walk.add(files.main_name(path))
    return _merged(walk.trees(), rules, record)


def load_all(paths: Iterable[StrPath], *, root: StrPath | None = None, rules: Rules | None = None) -> Config:
    """Load files and globs as layers, as if an empty main file imported them."""
    if isinstance(paths, str | os.PathLike):
        raise ArgumentError("load_all takes a list of paths and globs", help="use load for one main file")
    files, record = Files(root), Record()
    walk = ImportWalk(files, record)
    for name in map(files.main_name, paths):
        (walk.add_glob if "*" in name else walk.add)(name)
    return _merged(walk.trees(), rules, record)


def merge(*layers: Mapping[str, Any], rules: Rules | None = None) -> Config:
    """Merge mappings in memory, which are neither changed nor aliased.

    A `Config` among them keeps its origins. No file is read, so `imports` is an ordinary key.
    """
    record = Record()
    trees = []
    for number, layer in enumerate(layers, 1):
        if isinstance(layer, Config):
            record.sources += layer._record.sources
            record.losses += layer._record.losses
            record.imported_by |= layer._record.imported_by
            trees.append(layer._tree.copy())
        elif isinstance(layer, Mapping):
            name = f"<mapping {number}>"
            source = Source(name, plain_data(layer, name))
            record.sources.append(source)
            trees.append(trace(source.data, source))
        else:
            raise ArgumentError(f"layer {number} is a {type(layer).__name__}, not a mapping")
    return _merged(trees, rules, record)


@collector_paused()
def _merged(trees: Iterable[Node], rules: Rules | None, record: Record) -> Config:
    if not isinstance(rules, Rules | None):
        raise ArgumentError("rules must be a confmerge.Rules", help="write rules=Rules({...})")
    layers = Layers(rules or Rules.default(), record)
    for tree in trees:
        layers.add(tree)
    record.raise_first_fault()
    return Config(layers.tree, record)
