"""Where a program's files lie: the layers `File` and `Folders`, and the files that each one finds."""

from __future__ import annotations

import copy
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal, Union

from .._formats.names import FORMATS, SUFFIXES
from .._host.environment import expand_home
from .._host.files import Files, StrPath
from .._host.globs import Pattern
from .._model import limits
from .._model.credentials import redact_urls
from .._model.errors import UNREADABLE_FILE, ArgumentError, ConfigError, LimitError, Origin
from .._model.record import Outcome
from .._model.tuples import NamedTuple
from .value_layers import Environment, Values, checked_path, with_source

FormatName = Literal["toml", "json", "yaml", "keyfile", "kubernetes"]


class File:
    """One file of a `System`. If any file in `masked_by` exists, even an empty one, this file is not read.

    >>> System("app", File("config.toml"), File("local.yaml", optional=True)).load().files
    ['config.toml']
    """

    def __init__(
        self,
        path: StrPath,
        *,
        optional: bool = False,
        format: FormatName | None = None,
        masked_by: Iterable[StrPath] = (),
    ) -> None:
        self.path = checked_path(path)
        self.optional = optional
        self.format = _checked_format(format)
        self.masked_by = path_list(masked_by)

    def __repr__(self) -> str:
        return f"File({redact_urls(self.path)!r})"


class Folders:
    """The drop-ins of a `System`. A name in a later folder masks the same name in an earlier one.

    The files are pooled and sorted by name, or with `order="folder"` read folder by folder. `pattern` is
    one glob or several for a file's name; without it, every suffix of the format counts. `masked_by` lists
    further folders whose names mask these. Without `follow_link`, a folder that is a symlink counts as a
    file, as in Go's `filepath.Walk`.

    >>> System("app", Folders("vendor.d", "conf.d", pattern="*.toml")).load().files
    ['conf.d/50-debug.toml']
    """

    def __init__(
        self,
        *paths: StrPath,
        pattern: str | Iterable[str] | None = None,
        format: FormatName | None = None,
        order: Literal["name", "folder"] = "name",
        recursive: bool = False,
        optional: bool = True,
        masked_by: Iterable[StrPath] = (),
        follow_link: bool = True,
    ) -> None:
        if order not in ("name", "folder"):
            raise ArgumentError(f"{order!r} is not an order", help='use "name" or "folder"')
        self.paths = path_list(paths)
        self.format = _checked_format(format)
        self.order = order
        self.recursive = recursive
        self.optional = optional
        self.masked_by = path_list(masked_by)
        self.follow_link = follow_link
        if pattern is None:
            pattern = ["*" + suffix for suffix in (FORMATS[format].suffixes if format else SUFFIXES)]
        self.patterns = [pattern] if isinstance(pattern, str) else list(pattern)
        for text in self.patterns or [""]:
            if not isinstance(text, str) or not text or "/" in text or not Pattern(text).is_well_formed:
                raise ArgumentError(
                    f"{text!r} is not a glob for a file's name", help='write one like "*.yaml"'
                )
        self._patterns = list(map(Pattern, self.patterns))

    def matches(self, name: str) -> bool:
        """Whether a file of this name is read."""
        return any(pattern.matches(name) for pattern in self._patterns)

    @property
    def suffixes(self) -> list[str]:
        """The suffixes that a new drop-in might have, the best first. Its whole name must still match."""
        written = (os.path.splitext(pattern)[1] for pattern in self.patterns)
        usual = [".conf", *FORMATS[self.format].suffixes] if self.format else [*SUFFIXES]
        return list(dict.fromkeys([*(suffix for suffix in written if suffix[1:].isalnum()), *usual]))

    def __repr__(self) -> str:
        return f"Folders({', '.join(repr(redact_urls(path)) for path in self.paths)})"


Layer = Union[File, Folders, Values, Environment]


def for_one_load(layer: Layer) -> Layer:
    """A layer as it is now: with each `~` expanded, and with a model's defaults worked out.

    Each load asks anew, since tests move the home folder.
    """
    if isinstance(layer, Values):
        return with_source(layer)
    if isinstance(layer, Environment):
        return layer
    moved = copy.copy(layer)
    moved.masked_by = list(map(expand_home, moved.masked_by))
    if isinstance(moved, File):
        moved.path = expand_home(moved.path)
    else:
        moved.paths = list(map(expand_home, moved.paths))
    return moved


def path_list(paths: StrPath | Iterable[StrPath]) -> list[str]:
    """One path or several as a list of strings. Raises `ArgumentError` for anything that is no path."""
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    return list(map(checked_path, listed))


def _checked_format(format: FormatName | None) -> FormatName | None:
    if format is not None and format not in FORMATS:
        raise ArgumentError(f"{format!r} is not a format", help=f"use one of {', '.join(FORMATS)}")
    return format


def relocated(layers: Sequence[Layer], config: str | None, drop_ins: Sequence[str]) -> list[Layer]:
    """The layers, with a caller's own paths in them.

    `config` replaces the first `File`, with the files that mask it. `drop_ins` replace the paths of the last
    `Folders`. Where there is no such layer, a new one comes after the leading `Values`, or after the files.
    """
    moved = list(layers)
    defaults = len(list(takewhile(lambda layer: isinstance(layer, Values), moved)))
    if config is not None:
        if old := next((layer for layer in moved if isinstance(layer, File)), None):
            moved = [
                layer for layer in moved if not (isinstance(layer, File) and layer.path in old.masked_by)
            ]
            moved[moved.index(old)] = File(config, format=old.format)
        else:
            moved.insert(defaults, File(config))
    if drop_ins:
        if last := next((layer for layer in reversed(moved) if isinstance(layer, Folders)), None):
            moved[moved.index(last)] = folders = copy.copy(last)
            folders.paths = list(drop_ins)
        else:
            ends = [at + 1 for at, layer in enumerate(moved) if isinstance(layer, File)]
            moved.insert(max(ends, default=defaults), Folders(*drop_ins))
    return moved


class FolderEntry(NamedTuple):
    """A file in a layer's folder. `name` is its path below that folder.

    If the file is not read, `outcome` and `reason` say why.
    """

    path: str
    name: str
    outcome: Outcome | None = None
    reason: str = ""


def entries(layer: Folders, files: Files) -> list[FolderEntry]:
    """Every file in a layer's folders, read or not, in load order.

    Raises an `OSError` whose `filename` is the folder that failed.
    """
    found = [entry for folder in dict.fromkeys(layer.paths) for entry in _in_folder(layer, files, folder)]
    last = {entry.name: entry.path for entry in found}
    for folder in map(files.main_name, layer.masked_by):
        last |= {name: os.path.join(folder, name) for name in _names(layer, files, folder)}
    for index, entry in enumerate(found):
        if last[entry.name] != entry.path and not entry.outcome:
            found[index] = entry._replace(outcome="masked", reason=f"{last[entry.name]} masks it")
    if layer.order == "name" and len(layer.paths) > 1:
        found.sort(key=lambda entry: os.fsencode(entry.name).split(b"/"))
    return found


def glob_as_folder(written: str, files: Files) -> ConfigError | None:
    """The error for a folder that does not exist, and whose name is a glob such as `*.toml`."""
    folder = files.main_name(written)
    parent, name = os.path.split(folder)
    is_glob = any(mark in name for mark in "*?[") and Pattern(name).is_well_formed
    if not is_glob or files.exists(folder):
        return None
    message = "there is no such folder, and a folder's name is not a glob"
    help = f'name the folder alone, as in Folders("{parent or "."}", pattern="{name}")'
    return ConfigError(message, Origin(folder), code=UNREADABLE_FILE, help=help)


def _in_folder(layer: Folders, files: Files, written: str) -> Iterator[FolderEntry]:
    folder = files.main_name(written)
    is_link = files.link(folder) is not None and not written.endswith("/")
    if not layer.follow_link and (is_link or files.is_file(folder)):
        if layer.matches(name := os.path.basename(folder)):
            yield FolderEntry(folder, name)
        else:
            reason = f"{folder} is a symlink, which is not followed"
            yield from _unwalked(layer, files, folder, "", reason)
        return
    if not _names(layer, files, folder) and not files.is_folder(folder):
        files.refuse_broken_link(folder)
        if files.is_file(folder):
            raise OSError(errno.ENOTDIR, "it is a file, not a folder", folder)
        if not layer.optional:
            raise OSError(errno.ENOENT, "it does not exist", folder)
    yield from _walk(layer, files, folder)


def _walk(layer: Folders, files: Files, top: str) -> Iterator[FolderEntry]:
    """List a folder as Go's `filepath.Walk` does: in byte order, and without entering a symlink."""
    pending, count = _names(layer, files, top)[::-1], 0
    prefix = os.path.join(top, "")
    while pending:
        name, count = pending.pop(), count + 1
        path, matches = prefix + name, layer.matches(name.rpartition("/")[2])
        if count > limits.FILES:
            raise LimitError(f"there are more than {limits.FILES:,} files", Origin(top))
        if matches and not layer.recursive:
            yield FolderEntry(path, name)
        elif layer.recursive and files.link(path) is None and (inside := _names(layer, files, path)):
            pending += [f"{name}/{inner}" for inner in reversed(inside)]
        elif not files.is_folder(path):
            reason = f"its name does not match {' or '.join(layer.patterns)}"
            yield FolderEntry(path, name) if matches else FolderEntry(path, name, "wrong-suffix", reason)
        elif matches and files.link(path) is not None:
            yield FolderEntry(path, name)
        elif not name.startswith(".."):  # where Kubernetes keeps the real files of a mounted ConfigMap
            why = f"{path} is a symlink, which is not followed" if layer.recursive else "it is in a subfolder"
            yield from _unwalked(layer, files, path, f"{name}/", why)


def _unwalked(layer: Folders, files: Files, folder: str, below: str, reason: str) -> Iterator[FolderEntry]:
    """Yield the matching files in a folder that the program does not enter, each marked as not read."""
    with suppress(OSError):  # the program does not read this folder, so it is no fault if we cannot
        for name in filter(layer.matches, files.names(folder, layer.matches)):
            yield FolderEntry(os.path.join(folder, name), below + name, "wrong-folder", reason)


def _names(layer: Folders, files: Files, folder: str) -> list[str]:
    try:
        files.real(folder)  # `names` takes a symlink loop for an empty folder
        return files.names(folder, None if layer.recursive else layer.matches)
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), folder) from None
