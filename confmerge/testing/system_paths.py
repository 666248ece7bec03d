"""Where `config_tree` puts the files of a `System`, and in which format."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._formats.names import format_of
from .._host.environment import expand_home
from .._host.files import Files
from .._load.config import tree_of
from .._load.in_memory import merge
from .._load.layers import File, Folders
from .._model.errors import ArgumentError
from .._model.mappings import plain_value
from ..systems._system import System, load_system


class SystemPaths:
    """The paths of one system's files under a root.

    `extra_folders` are the drop-in folders that a load must be given, since the system does not read them
    by default.
    """

    def __init__(self, system: System, root: Path) -> None:
        self._files = Files(root)
        self._load = load = load_system(system, self._files)
        # A program without a default drop-in folder is given its usual folder, once a test has made it.
        self._usual = [] if load.own_folders or not load.usual_folder else [load.usual_folder]
        if self._usual:
            self._load = load_system(system, self._files, drop_ins=self._usual)
        self.extra_folders = [folder for folder in self._usual if self._files.is_folder(folder)]
        # Of several files that mask each other, the main file is the one that wins, such as that in /etc.
        mains = [layer for layer in self._load.layers if isinstance(layer, File)]
        paths = {layer.path for layer in mains}
        self._main = next((layer for layer in mains if paths.isdisjoint(layer.masked_by)), None)

    @property
    def main(self) -> str:
        if not self._main:
            raise ArgumentError(f"{self._load.name} has no main file", help="use drop_in or write")
        return self._files.absolute(self._main.path)

    @property
    def lacks_main(self) -> bool:
        """Whether the system needs a main file that has not been written yet."""
        return bool(self._main and not self._main.optional and not self._files.exists(self.main))

    def drop_in(self, name: str) -> str:
        """The path of a drop-in. A name without a suffix gets the folder's first suffix."""
        if not (layer := self._load.own_folders):
            raise ArgumentError(f"{self._load.name} has no drop-in folder", help="use main or write")
        for error in self._load.globs_as_folders(layer):
            raise error  # making a folder of that name would hide the fault from the test
        has_suffix = re.search(r"\.[A-Za-z][^.]*$", name)  # `50-v1.2` has none
        return posixpath.join(self._load.main, name if has_suffix else name + layer.suffixes[0])

    def resolve(self, path: str, content: str | bytes | Mapping[str, Any]) -> tuple[str, str | bytes]:
        """A file's absolute path, and its content with a mapping turned into text."""
        path = posixpath.join(posixpath.dirname(self._load.main), expand_home(path))
        if not isinstance(content, Mapping):
            return path, content
        on_disk = (layer for layer in self._load.layers if isinstance(layer, (File, Folders)))
        formats = (layer.format for layer in on_disk if self._holds(layer, path))
        tree = tree_of(merge(plain_value({**self._load.required, **content}, path)))
        return path, format_of(path, next(formats, None)).render(tree).encode()

    def _holds(self, layer: File | Folders, path: str) -> bool:
        """Whether the path is the layer's file, or lies in one of its folders."""
        places = [layer.path] if isinstance(layer, File) else layer.paths
        return any(f"{path}/".startswith(posixpath.join(self._files.absolute(place), "")) for place in places)
