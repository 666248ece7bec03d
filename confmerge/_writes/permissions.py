"""Who may read a file that we write: never more people than could read what it is made from."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable

from .._formats.documents import Document
from .._host.files import Files
from .._host.writing import Write
from .._model.keys import Key, setting_of
from .marks import header_of

_IN_COMMENT: Key = ()  # the place of a credential in a comment


def guarded_write(
    files: Files,
    path: str,
    content: bytes | None,
    made_from: Iterable[str | None],
    format: type[Document],
) -> Write:
    """`made_from` holds paths on this machine, and None for content that was in no file."""
    if content is None:
        return Write(path, None)
    secrets = _secret_places(format.load(path, content))
    old, target = format.load(path, files.read_optional(path) or b""), files.status(path)
    # This is the mode that we give a file with credentials. Any other is somebody's choice.
    is_closed_by_us = bool(target and stat.S_IMODE(target.st_mode) == 0o600 and header_of(old))
    known = _secret_places(old) if secrets or is_closed_by_us else set()
    gained = secrets - known - ({_IN_COMMENT} if known else set())
    if gained and known <= {_IN_COMMENT}:
        return Write(path, content, readers=0)
    # A file that held credentials before has the mode that somebody chose for them. If it gains another,
    # its group, which is how a service reads it, keeps its rights. The rest of the world does not.
    group = target.st_gid if target else os.getegid()
    readers, machine = 0o077, Files()
    for origin in made_from:
        if origin and (status := machine.status(origin)):
            others = status.st_mode & 0o007
            readers &= (status.st_mode & 0o070 if status.st_gid == group else others << 3) | others
    readers = (readers | 0o033) & (0o070 if gained else 0o077)
    return Write(path, content, readers, reopens=is_closed_by_us and bool(known) and not secrets)


def _secret_places(source: Document) -> set[Key]:
    """The settings that hold credentials. An item of an array counts as the array, since it may move."""
    places = {setting_of(key) for key, _, _ in source.credentials}
    if not places and source.lines() != source.lines(show_secrets=True):
        return {_IN_COMMENT}
    return places
