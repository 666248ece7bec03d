"""Load and merge under rules, with no containerd release in mind."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.errors import ArgumentError
from .._base.sources import Source
from .._base.tree import Traced, trace
from .._formats.budget import check_values
from .._formats.mappings import plain_data
from .._formats.names import format_of
from .._host.checkout import Rendered, files_for, warn_of_unread
from .._host.files import Files, StrPath
from .._merge.merge import Layers
from .._merge.record import Record
from .._merge.rules import Rules
from .._report.config import Config, record_of, tree_of
from .imports import ImportWalk


def load(
    path: StrPath,
    *,
    root: StrPath | None = None,
    rules: Rules | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> Config:
    """Load a main file and all that it imports, in containerd's order. `-` is standard input.

    A file is JSON or YAML if its suffix says so, and otherwise TOML.
    With `root`, every path is one that the node sees, and resolves inside that folder.
    With `node_path`, the file is the one at that path on a node, and its folder stands for that path's.
    `rendered` maps paths to texts that are read in their place, whether or not such files exist.

    >>> load("config.toml").files
    ['config.toml', 'conf.d/50-debug.toml']
    """
    files, record = files_for(path, root, node_path, rendered), Record()
    walk = ImportWalk(files, record, format_of=format_of)
    walk.add(files.main_name(path))
    config = _merged(walk.trees(), rules, record)
    warn_of_unread(files)
    return config


def load_all(paths: Iterable[StrPath], *, root: StrPath | None = None, rules: Rules | None = None) -> Config:
    """Load files and globs as layers, as if an empty main file imported them.

    >>> load_all(["conf.d/*.toml"]).value("debug.level")
    'trace'
    """
    if isinstance(paths, (str, os.PathLike)):
        raise ArgumentError("load_all takes a list of paths and globs", help="use load for one main file")
    files, record = Files(root), Record()
    walk = ImportWalk(files, record, format_of=format_of)
    for name in map(files.main_name, paths):
        (walk.add_glob if "*" in name else walk.add)(name)
    return _merged(walk.trees(), rules, record)


def merge(*layers: Mapping[str, Any], rules: Rules | None = None) -> Config:
    """Merge mappings in memory, which are neither changed nor aliased.

    A `Config` among them keeps its origins. No file is read, so `imports` is an ordinary key.

    >>> merge({"log": {"level": "info", "json": True}}, {"log": {"level": "debug"}}).to_dict()
    {'log': {'level': 'debug', 'json': True}}
    """
    record = Record()
    trees = []
    for number, layer in enumerate(layers, 1):
        if isinstance(layer, Config):
            record.sources += record_of(layer).sources
            record.skipped += record_of(layer).skipped
            record.losses += record_of(layer).losses
            record.imported_by |= record_of(layer).imported_by
            trees.append(tree_of(layer).copy())
        elif isinstance(layer, Mapping):
            name = f"<mapping {number}>"
            source = Source(name, plain_data(layer, name))
            check_values(source, source.data)
            record.sources.append(source)
            trees.append(trace(source.data, source))
        else:
            raise ArgumentError(f"layer {number} is a {type(layer).__name__}, not a mapping")
    return _merged(trees, rules, record)


def _merged(trees: Iterable[Traced], rules: Rules | None, record: Record) -> Config:
    if not isinstance(rules, (Rules, type(None))):
        raise ArgumentError("rules must be a confmerge.Rules", help="write rules=Rules({...})")
    layers = Layers(rules or Rules.default(), record)
    for tree in trees:
        layers.add(tree)
    record.raise_first_fault()
    return Config(layers.tree, record)
