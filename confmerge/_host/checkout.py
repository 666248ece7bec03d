"""Read files away from their node: a local folder that stands for a node's folder, and unsaved texts."""

from __future__ import annotations

import errno
import os
import stat
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Union

from .._model import limits, log
from .._model.errors import ArgumentError, LimitError, Origin
from .environment import expand_home
from .files import Files, NameTest, StrPath, clean, in_byte_order, is_stream

Rendered = Mapping[
    Any, Union[str, bytes]
]  # texts by path; keys are Any, as a Mapping's key type is invariant
OUTSIDE = "it is outside the folder that --as puts on the node"
ADD_ROOT = "keep it in the main file's folder, or add --root with a copy of the node's other files"
_NOWHERE = "/proc/0"  # a folder that never exists, since no process has the number 0


def files_for(
    path: StrPath | None, root: StrPath | None, node_path: StrPath | None, rendered: Rendered | None
) -> Files:
    """The `Files` through which to read `path`, given the public arguments of the same names."""
    if node_path is not None:
        if path is None:
            raise ArgumentError("--as needs the local file", help="give it as CONFIG")
        files: RenderedFiles = Checkout(path, os.fspath(node_path), root)
    elif rendered:
        files = RenderedFiles(root)
    else:
        return Files(root)
    for name, text in (rendered or {}).items():
        files.put(files.main_name(name), text.encode() if isinstance(text, str) else text)
    return files


def warn_of_unread(files: Files) -> None:
    """Warn of each text in `rendered` that the load never asked for."""
    for name in files.unread():
        warnings.warn(
            f"{name}: nothing reads a file of this name, so its text has no part in the result", stacklevel=3
        )


class RenderedFiles(Files):
    """`Files` in which some files are given as text. Those files and their folders need not be on disk."""

    def __init__(self, root: StrPath | None) -> None:
        super().__init__(root)
        self._unread: dict[str, str] = {}

    def put(self, name: str, content: bytes) -> None:
        """Make `content` the content of the file `name`."""
        if len(content) > limits.FILE_BYTES:
            raise LimitError(f"the file is larger than {limits.FILE_BYTES >> 20} MiB", Origin(name))
        if is_stream(name) or self.is_folder(name):
            raise ArgumentError(f"{name} is no file's name", help="give the path that the text would have")
        self.overlay[self.real(name)] = content
        self._overlay_index = None
        self._unread[self.real(name)] = name

    def read(self, path: str) -> bytes:
        if self._unread and self._unread.pop(self.real(path), ""):
            log.read(f"the text that was given for {path}")
        return super().read(path)

    def unread(self) -> list[str]:
        return list(self._unread.values())

    def exists(self, path: str) -> bool:
        return super().exists(path) or self.entry(path) in self.overlay

    def status(self, path: str, *, follow: bool = True) -> os.stat_result | None:
        if self.overlay.get(self.entry(path)) is not None:
            return os.stat_result((stat.S_IFREG | 0o644, *[0] * 9))
        return super().status(path, follow=follow)

    def _is_kind(self, path: str, kind: int) -> bool:
        try:
            real = self.real(path)
        except OSError:
            return False
        if real in self.overlay:
            return kind == stat.S_IFREG and self.overlay[real] is not None
        if any(place.startswith(f"{real}/") for place in self.overlay):
            return kind == stat.S_IFDIR
        return super()._is_kind(path, kind)


class Checkout(RenderedFiles):
    """`Files` for `--as`: a local file stands for `node_path`, and its folder for the folder of that path.

    The rest of the node is read from `root`, and is empty without one. Files in the local folder are
    reported under their local names.
    """

    def __init__(self, path: StrPath, node_path: str, root: StrPath | None) -> None:
        super().__init__(root)
        self._main = Files().main_name(path)
        is_folder = self._main.endswith(".toml") and "." not in os.path.basename(node_path)
        if not node_path.startswith("/") or node_path.endswith("/") or is_folder or "\0" in node_path:
            help = "give the file's whole path on the node, such as /etc/containerd/config.toml"
            raise ArgumentError(f"{node_path!r} is not the absolute path of a file", help=help)
        if root is None:
            self._prefix = _NOWHERE
        self._node_path = clean(node_path)
        self._node_folder = os.path.dirname(self._node_path)
        self._folder = "" if is_stream(self._main) else os.path.dirname(self._main)
        self._real_folders: dict[str, str] = {}
        self._real_folder = os.path.realpath(self._folder)
        # Trees in a repository share files through symlinks. A link that leaves the repository is broken.
        self._link_boundary = repository_of(self._real_folder) or os.path.dirname(self._real_folder)

    @property
    def is_node(self) -> bool:
        return True

    def sees(self, path: str, is_secret: bool = False) -> bool:
        if _path_below(self.absolute(path), self._node_folder) is None:
            return self.root is not None
        return not is_secret  # secret files are kept out of a repository

    def name_of(self, node_path: str) -> str:
        path = clean(os.path.join("/", node_path))
        if path == self._node_path:
            return self._main
        rest = _path_below(path, self._node_folder)
        name = path if rest is None else clean(os.path.join(self._folder, rest))
        if self.absolute(name) == path:
            return name
        # A second leading slash marks a node's path that would otherwise be taken for a local one.
        return f"/{path}" if self.absolute(path) != path else path

    def on_node(self, name: str) -> str:
        return self.absolute(name)

    def absolute(self, path: str) -> str:
        if path == self._main:
            return self._node_path
        if path.startswith("//") or (path.startswith("/") and not self._is_local(path)):
            return clean(path)
        return clean(os.path.join(self._node_folder, os.path.relpath(path or ".", self._folder or ".")))

    def _is_local(self, path: str) -> bool:
        """Whether an absolute path lies in the local folder, and so is not a path on the node.

        If the path lies in both the local folder and the node's folder, the deeper of the two decides.
        """
        if not self._folder.startswith("/") or (local := _path_below(path, self._folder)) is None:
            return False
        on_node = _path_below(path, self._node_folder)
        return on_node is None or len(local) <= len(on_node)

    def main_name(self, path: StrPath) -> str:
        name = Files().main_name(path)
        if is_stream(name) or name == self._main:
            return name
        whole = os.path.abspath(name)
        if whole == os.path.abspath(self._main):
            return self._main
        if (rest := _path_below(whole, os.path.abspath(self._folder))) is not None and self._folder != "/":
            return clean(os.path.join(self._folder, rest))
        if not name.startswith("/"):
            message = f"{name} is not in the folder of {self._main}, so its place on the node is not known"
            raise ArgumentError(message, help="with --as, name only what is in that folder")
        return self.name_of(name)

    def real(self, path: str) -> str:
        return self._real(self.absolute(path), 0)

    def _real(self, node_path: str, hops: int) -> str:
        """Where a node's path is on this machine.

        A relative symlink is followed inside the checkout, and an absolute symlink as the node would follow
        it.
        """
        if node_path == self._node_path:
            return os.path.realpath(self._main)
        rest = _path_below(node_path, self._node_folder)
        if rest is None:
            return self._prefix + (self.follow_links(node_path) or "/")
        if rest == os.path.basename(self._main):  # on the node, the main file has another name
            return _NOWHERE + node_path
        here, pending = self._real_folder, rest.split("/")[::-1]
        while pending:
            place = os.path.normpath(os.path.join(here, pending.pop()))
            if _path_below(place, self._link_boundary) is None:
                return _NOWHERE + place
            if not os.path.islink(place):
                here = place
                continue
            if (hops := hops + 1) > limits.SYMLINK_HOPS:
                raise OSError(errno.ELOOP, "its symlinks form a loop", self.name_of(node_path))
            if (target := os.readlink(place)).startswith("/"):
                return self._real(clean(os.path.join(target, *pending[::-1])), hops)
            pending += target.split("/")[::-1]
        return here

    def entry(self, path: str) -> str:
        node_path = self.absolute(path)
        folder, name = os.path.split(node_path)
        renamed = os.path.join(self._node_folder, os.path.basename(self._main))
        if node_path in (self._node_path, self._node_folder, renamed):
            return self._real(node_path, 0)
        if folder not in self._real_folders:
            self._real_folders[folder] = self._real(folder, 0)
        return os.path.join(self._real_folders[folder], name)

    def names(self, folder: str, matters: NameTest | None = None) -> list[str]:
        names, path = super().names(folder, matters), self.absolute(folder)
        if not (rest := _path_below(self._node_path, path)):
            return names
        renamed = {os.path.basename(self._main)} if path == self._node_folder else set()
        return in_byte_order(list(set(names) - renamed | {rest.partition("/")[0]}))


def _path_below(path: str, folder: str) -> str | None:
    """The part of a path below a folder. It is empty for the folder itself, and None for a path outside."""
    inside = os.path.join(folder, "")
    return path[len(inside) :] if f"{path}/".startswith(inside) else None


def repository_of(path: str) -> str | None:
    """The top of the git work tree that holds an absolute path."""
    while not os.path.lexists(os.path.join(path, ".git")):
        if path == "/":
            return None
        path = os.path.dirname(path)
    return path


def split_between(paths: Sequence[StrPath], rendered: Rendered | None) -> list[Rendered]:
    """Share out the rendered texts among several trees, given the trees' main files.

    A text goes to the tree whose main file it is, else to the trees whose folder holds it, else to all. If
    two paths name the same main file, the second tree gets all the texts.
    """
    mains = [os.path.abspath(expand_home(path)) for path in paths]
    if len(mains) == 2 and mains[0] == mains[1]:
        return [{}, rendered or {}]
    shares: list[dict[Any, str | bytes]] = [{} for _ in mains]
    for name, text in (rendered or {}).items():
        path = os.path.abspath(expand_home(name))
        around = [main for main in mains if _path_below(path, os.path.dirname(main)) is not None]
        owners = [path] if path in mains else around or mains
        for main, share in zip(mains, shares):
            if main in owners:
                share[name] = text
    return [*shares]
