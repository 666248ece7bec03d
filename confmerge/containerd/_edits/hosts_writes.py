"""Where a registry's hosts.toml goes, and the write that puts it there."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from ..._formats.toml import TomlSource
from ..._host.files import Files
from ..._host.writing import Write
from ..._writes.permissions import guarded_write
from .._registries.folders import HostsFolders
from .._registries.names import DEFAULT
from .._registries.presence import HOSTS_FILE


def hosts_path(folders: HostsFolders, registry: str) -> str:
    """The hosts.toml that a registry has to itself, or would have."""
    own = [path for path in folders.matches(registry)[:1] if posixpath.basename(path) != DEFAULT]
    if registry == DEFAULT:
        # It hides the folders of every later root.
        own = (
            folders.matches(DEFAULT)
            or [f"{posixpath.dirname(path)}/{DEFAULT}" for path in folders.paths][-1:]
        )
    return posixpath.join(own[0] if own else posixpath.join(folders.roots[0], registry), HOSTS_FILE)


def missing_parts(files: Files, path: str) -> int:
    """How many of a path's last parts do not exist yet."""
    return 0 if path == "/" or files.exists(path) else 1 + missing_parts(files, posixpath.dirname(path))


def hosts_write(files: Files, path: str, content: bytes, made_from: Iterable[str] = ()) -> Write:
    """Even an empty folder hides `_default`, so a new one must appear with its file in it."""
    write = guarded_write(files, path, content, map(files.real, made_from), TomlSource)
    return write._replace(folders=max(missing_parts(files, path) - 1, 0))
