"""The size of a node's filesystems."""

from __future__ import annotations

import os

from .files import Files


def filesystem_bytes(files: Files, path: str) -> int:
    """The size of the filesystem that holds a path. Raises `OSError`."""
    status = os.statvfs(files.real(path))
    return status.f_frsize * status.f_blocks
