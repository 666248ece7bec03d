"""For the pre-commit hook: find the main files to check, given the files that a commit changes."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cache

from ..._distros.table import DISTROS
from ..._host.checkout import files_for, repository_of
from ..._host.files import Files, clean
from ..._load.imports import ImportWalk
from ..._model.errors import ConfigError
from ..._model.record import Record
from .._facts.plugins import DEFAULT_MAIN, MAIN_NAMES
from .._registries.presence import HOSTS_FILE

_is_named_main = re.compile(r"(?:^|/)containerd(?:/config)?\.toml\Z").search
_is_in_drop_in_folder = re.compile(r"\.d/").search
_is_in_own_folder = re.compile(r"(?:^|/)containerd/").search
# config.toml and conf.d are also the names of Cargo's, Hugo's and many other programs' files.
_has_containerd_keys = re.compile(
    rb"io\.containerd\.|/etc/containerd/|(?m:^[ \t]*(?:\[plugins\.cri\b|imports[ \t]*=[^]]*\.toml))"
).search
_has_hosts = re.compile(rb"(?m)^[ \t]*(?:\[host\.|server[ \t]*=)").search


def trees_of(changed: Iterable[str], deleted: Iterable[str], node_path: str | None) -> dict[str, str | None]:
    """The files to check, each with the path that it would have on a node.

    The path is None for a file that is checked where it lies, such as a drop-in without a main file.
    """
    files = Files()
    trees: dict[str, str | None] = {}
    changed = list(dict.fromkeys(map(clean, changed)))

    @cache
    def place(main: str) -> str | None:
        return node_path or _usual_place(files, main)

    @cache
    def imported_by(main: str) -> Container[str]:
        return _imports(files_for(main, None, place(main), None), main).imported_by

    # A main file of any name counts if the caller gives it, and then owns the drop-ins below its folder.
    given = [path for path in changed if not _is_part(path)]
    for path in changed:
        owners = _owners(files, path, given)
        if _is_part(path):
            trees |= {main: place(main) for main in owners}
            if not any(_lies_beside(main, path) for main in owners) and _is_containerds(files, path):
                trees[path] = None
        elif importers := [main for main in owners if path in imported_by(main)]:
            trees |= {main: place(main) for main in importers}
        elif not _is_other_programs(files, path):
            trees[path] = place(path)
    for path in map(clean, deleted):
        trees |= {main: place(main) for main in _owners(files, path, given)}
    return trees


def trees_under(root: str, changed: Iterable[str]) -> list[str | None]:
    """The main files to check under a `root` that is laid out like a node, by their paths on that node.

    None stands for the node's own main file.
    """
    trees: list[str | None] = []
    for path in changed:
        on_node = "/" + os.path.relpath(path, root)
        if path.startswith("/") or not Files().exists(path):  # it is written as the node sees it
            trees.append(path)
        elif not on_node.startswith("/../"):
            is_main = _is_named_main(path) or not (_is_part(path) or _is_in_own_folder(path))
            trees.append(on_node if is_main else None)
    return trees or [None]


def _is_part(path: str) -> bool:
    """Whether a path is that of a drop-in or a hosts.toml, and so is not a main file."""
    is_in_folder = _is_in_drop_in_folder(os.path.relpath(path)) and not _is_named_main(path)
    return bool(is_in_folder) or os.path.basename(path) == HOSTS_FILE


def _is_other_programs(files: Files, path: str) -> bool:
    """Whether a file is another program's, and reached the hook only by lying in a `containerd` folder."""
    is_in_folder = _is_in_own_folder(path) and not _is_named_main(path)
    return bool(is_in_folder) and files.is_file(path) and not _is_containerds(files, path)


def _lies_beside(main: str, part: str) -> bool:
    """Whether a drop-in's folder or a hosts root is beside the main file, whose check then covers it."""
    steps = 3 if os.path.basename(part) == HOSTS_FILE else 2
    return os.path.abspath(os.path.join(part, *[".."] * steps)) == os.path.abspath(os.path.dirname(main))


def _owners(files: Files, path: str, given: list[str]) -> list[str]:
    """The main files of the nearest folder above a file that has any."""
    folder = os.path.dirname(path)
    top = repository_of(os.path.abspath(folder)) or "/"
    while True:
        usual = [clean(os.path.join(folder, name)) for name in MAIN_NAMES]
        named = [main for main in given if clean(os.path.dirname(main)) == clean(folder)]
        mains = [main for main in dict.fromkeys(usual + named) if main != path and files.is_file(main)]
        mains = [main for main in mains if _is_named_main(main) or _is_containerds(files, main)]
        if mains or os.path.abspath(folder) == top:
            return mains
        folder = clean(os.path.join(folder, ".."))


def _is_containerds(files: Files, path: str) -> bool:
    """Whether a file looks like containerd's, by its content and its path."""
    content = _content(files, path)
    if os.path.basename(path) == HOSTS_FILE:
        return "certs.d/" in path or bool(_has_hosts(content))
    has_version = _is_in_own_folder(path) and re.search(rb"(?m)^version[ \t]*=[ \t]*\d", content)
    return bool(has_version or _has_containerd_keys(content))


def _content(files: Files, path: str) -> bytes:
    with suppress(OSError, ConfigError):  # the check reports these
        return files.read(path)
    return b""


def _usual_place(files: Files, main: str) -> str | None:
    """The path that a main file most likely has on a node.

    That is containerd's default path, unless the file names only a distribution's folder. It is None if a
    relative import leaves the file's folder, since such a config works only where it lies.
    """
    settings = re.sub(rb"(?m)^[ \t]*#.*", b"", _content(files, main))
    places = list(dict.fromkeys([DEFAULT_MAIN, *(distro.main for distro in DISTROS.values())]))
    place = next(
        (candidate for candidate in places if f"{os.path.dirname(candidate)}/".encode() in settings),
        DEFAULT_MAIN,
    )
    there = files_for(main, None, place, None)
    record = _imports(there, main)
    imports = [
        *record.imported_by.items(),
        *((there.name_of(glob.pattern), glob.item) for glob in record.globs),
    ]
    leaves = any(not item.value.startswith("/") and not there.sees(name) for name, item in imports)
    return None if leaves else place


def _imports(files: Files, main: str) -> Record:
    """The record of following a main file's imports, as far as they can be read."""
    record = Record()
    with suppress(ConfigError, OSError):  # the check reports these
        walk = ImportWalk(files, record)
        walk.add(main)
        list(walk.trees())
    return record
