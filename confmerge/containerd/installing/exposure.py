"""Who may read a file that we write: never more people than could read what it is made from."""

import os
from collections.abc import Iterable

from ...files import Files
from ...redaction import redact
from ...sources import TomlSource
from ...tree import same
from ...writing import Write


def guarded_write(files: Files, path: str, content: bytes | None, made_from: Iterable[str | None]) -> Write:
    """`made_from` holds paths on this machine, and None for content that was in no file."""
    if content is None:
        return Write(path, None)
    old = files.read_optional(path)
    is_secret = _has_credentials(path, content)
    if is_secret and (old is None or not _has_credentials(path, old)):
        return Write(path, content, readers=0, narrows=True)
    # A file that held credentials before has the mode that somebody chose for them.
    group = os.stat(files.real(path)).st_gid if old is not None else os.getegid()
    readers = 0o077
    for origin in made_from:
        if origin and os.path.exists(origin):
            status = os.stat(origin)
            others = status.st_mode & 0o007
            readers &= (status.st_mode & 0o070 if status.st_gid == group else others << 3) | others
    return Write(path, content, readers | 0o033, narrows=is_secret)


def _has_credentials(path: str, content: bytes) -> bool:
    source = TomlSource(path, content)
    return not same(redact((), source.data), source.data) or source.lines() != source.lines(show_secrets=True)
