"""Notice a copy of a node's files whose absolute imports would be read from this machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from .._host.files import Files, is_stream
from .._host.globs import BadPatternError, Globber, TooMuchWorkError
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .._model.record import Record

FILE_NOT_IMPORTED = Code(
    "file-not-imported",
    "warning",
    "No import reaches a `.toml` file in a `*.d` folder beside the main file, or the drop-ins of a copy were "
    "sought on this machine. Absolute imports and folders need [`--as`](repository.md) or `--root`.",
    tags=[Tag.UNREAD_FILE],
)
# A main file in one of these folders is this machine's own, wherever its drop-ins are.
_NODES_FOLDERS = ("/etc/containerd", "/etc/crio", "/etc/NetworkManager", "/var/lib/kubelet")


def unplaced_copy(files: Files, main: str, record: Record) -> ConfigError | None:
    """The error for a load that sought drop-ins on this machine, while the copy around `main` has its own.

    Such a load says nothing of the copy's drop-ins, and two such copies would compare as equal.
    """
    if files.is_node or is_stream(main):
        return None
    folder = os.path.dirname(files.absolute(main))
    if folder in _NODES_FOLDERS:
        return None
    names = [*(source.name for source in record.sources), *(skipped.file for skipped in record.skipped)]
    seen: set[str] = set()
    # Of several folders with one name, people copy the one under /etc.
    for pattern, origin in sorted(_absolute_paths(record), key=lambda path: not path[0].startswith("/etc/")):
        if pattern.startswith(os.path.join(folder, "")):
            continue
        seen = seen or set(map(files.real, names))
        for copy_folder, node_folder, rest in _places_in_copy(folder, pattern):
            unread = [path for path in _matches(files, copy_folder, rest) if files.real(path) not in seen]
            if not unread:
                continue
            if copy_folder == folder:
                help = f"add --as {os.path.join(node_folder, os.path.basename(main))} (in Python, node_path=)"
            else:
                help = "give the copy as --root, or keep the drop-ins beside the main file and add --as"
            message = f"{pattern} would be read from this machine, and not from the copy that has {unread[0]}"
            help += "; if this machine's files are meant, give absolute paths and --root /"
            return ConfigError(message, origin or Origin(main), code=FILE_NOT_IMPORTED, help=help)
    return None


def _absolute_paths(record: Record) -> Iterator[tuple[str, Origin | None]]:
    """Yield each absolute import with its origin, and each absolute glob of a `Folders` with None."""
    for item, pattern, _ in record.globs:
        is_import = isinstance(item.value, str)
        if (item.value if is_import else pattern).startswith("/"):
            yield pattern, item.origin if is_import else None
    for name, item in record.imported_by.items():
        if item.value.startswith("/") and "*" not in item.value:
            yield name, item.origin


def _places_in_copy(folder: str, pattern: str) -> Iterator[tuple[str, str, str]]:
    """Yield the places where a copy may keep the files that an absolute pattern names.

    Each place is a local folder, the path of that folder on the node, and the pattern below the folder.
    """
    parts = pattern.split("/")
    # A bare *.toml beside the main file would take any neighbour for a drop-in.
    end = len(parts) - 1 if "*" in parts[-1] else len(parts)
    for depth in range(1, end):
        yield folder, "/".join(parts[:depth]) or "/", "/".join(parts[depth:])
    while (folder := os.path.dirname(folder)) != "/":
        yield folder, "/", pattern.lstrip("/")


def _matches(files: Files, folder: str, pattern: str) -> list[str]:
    with suppress(OSError, BadPatternError, TooMuchWorkError):  # the place is only our guess
        paths = Globber(files.names).expand(os.path.join(folder, pattern), len(folder.split("/")))
        return list(filter(files.is_file, paths))
    return []
