"""Who may read a file that we write: never more people than could read what it is made from."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .._base.credentials import redact
from .._base.tree import same
from .._formats.documents import Document
from .._formats.toml import TomlSource
from .._host.files import Files
from .._host.writing import Write


def guarded_write(
    files: Files,
    path: str,
    content: bytes | None,
    made_from: Iterable[str | None],
    format: type[Document] = TomlSource,
) -> Write:
    """`made_from` holds paths on this machine, and None for content that was in no file."""
    if content is None:
        return Write(path, None)
    old = files.read_optional(path)
    if _has_credentials(format.load(path, content)) and not _has_credentials(format.load(path, old or b"")):
        return Write(path, content, readers=0)
    # A file that held credentials before has the mode that somebody chose for them.
    target = files.status(path)
    group = target.st_gid if target else os.getegid()
    readers, machine = 0o077, Files()
    for origin in made_from:
        if origin and (status := machine.status(origin)):
            others = status.st_mode & 0o007
            readers &= (status.st_mode & 0o070 if status.st_gid == group else others << 3) | others
    return Write(path, content, readers | 0o033)


def _has_credentials(source: Document) -> bool:
    return not same(redact((), source.data), source.data) or source.lines() != source.lines(show_secrets=True)
