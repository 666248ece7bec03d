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
    """The path of a registry's own hosts.toml, whether or not that file exists yet."""
    if registry == DEFAULT:
        # `_default` hides the folders of every later root, so a new one goes in the last root in use.
        own = folders.matches(DEFAULT)
        if not own and folders.paths:
            own = [f"{posixpath.dirname(list(folders.paths)[-1])}/{DEFAULT}"]
    else:
        own = [path for path in folders.matches(registry)[:1] if posixpath.basename(path) != DEFAULT]
    return posixpath.join(own[0] if own else posixpath.join(folders.roots[0], registry), HOSTS_FILE)


def missing_parts(files: Files, path: str) -> int:
    """How many parts at the end of a path do not exist yet: 1 for a new file in an existing folder."""
    return 0 if path == "/" or files.exists(path) else 1 + missing_parts(files, posixpath.dirname(path))


def hosts_write(files: Files, path: str, content: bytes, made_from: Iterable[str] = ()) -> Write:
    """The write of a hosts.toml, with permissions no wider than those of the files in `made_from`.

    A new folder appears together with its file, because even an empty folder hides `_default`.
    """
    write = guarded_write(files, path, content, map(files.real, made_from), TomlSource)
    return write._replace(folders=max(missing_parts(files, path) - 1, 0))
