"""Load and merge under rules, with no containerd release in mind."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from .._formats.names import format_of
from .._host.checkout import Rendered, files_for, warn_of_unread
from .._host.files import Files, StrPath
from .._model.errors import ArgumentError
from .._model.merge import Layers
from .._model.policies import Policy
from .._model.record import Record
from .._model.rules import RuleSet, check_rules
from .._model.tree import Traced
from .config import Config
from .default_rules import PLAIN_RULES, default_rules
from .editor_files import is_editor_file
from .imports import ImportWalk

if TYPE_CHECKING:
    from .._model.user_rules import Rules


def load(
    path: StrPath,
    *,
    root: StrPath | None = None,
    rules: Rules | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> Config:
    """Load a main file and all that it imports, in containerd's order. `-` is standard input.

    A file is JSON or YAML if its suffix says so, and otherwise TOML. TOML files that may be containerd's
    merge by its rules, under which an empty value does not override keys such as `root` and `state`.
    In any other files the later value always wins, as it does with `rules=Rules()`.

    With `root`, every path is one that the node sees, and resolves inside that folder.
    With `node_path`, the file stands for that path on a node, and its folder for the folder of that path.
    `rendered` maps paths to texts that are read in their place, whether or not such files exist.

    >>> load("config.toml").files
    ['config.toml', 'conf.d/50-debug.toml']
    """
    files = files_for(path, root, node_path, rendered)
    config = _merged(files, [files.main_name(path)], ImportWalk.add, rules)
    warn_of_unread(files)
    return config


def load_all(paths: Iterable[StrPath], *, root: StrPath | None = None, rules: Rules | None = None) -> Config:
    """Load files and globs as layers, as if an empty main file imported them.

    >>> load_all(["conf.d/*.toml"]).value("debug.level")
    'trace'
    """
    if isinstance(paths, (str, os.PathLike)):
        raise ArgumentError("load_all takes a list of paths and globs", help="use load for one main file")
    files = Files(root)
    return _merged(files, list(map(files.main_name, paths)), ImportWalk.add_file_or_glob, rules)


def _merged(
    files: Files, names: Sequence[str], add: Callable[[ImportWalk, str], None], rules: RuleSet | None
) -> Config:
    """Load and merge the files that the caller names. `add` queues one name."""

    def read(caller: Literal["load", "plain"]) -> tuple[deque[Traced], Record]:
        record = Record()
        walk = ImportWalk(files, record, format_of=format_of, caller=caller)
        for name in names:
            add(walk, name)
        trees = deque(walk.trees())
        record.raise_first_fault()
        return trees, record

    check_rules(rules)
    trees, record = read("load")
    is_guessed = False
    if rules is None:
        rules, is_guessed = default_rules(record.sources, map(files.absolute, names))
        # Only containerd is known to merge a backup that a glob matches, and so to bring old values back.
        if rules is PLAIN_RULES and any(is_editor_file(source.name) for source in record.sources):
            trees, record = read("plain")
    layers = Layers(rules, record)
    while trees:
        layers.add(trees.popleft())  # free each tree at once, so that the cycle collector has less to walk
    return Config(layers.tree, record, policies=[Policy(layers.tree, rules, is_guessed=is_guessed)])
