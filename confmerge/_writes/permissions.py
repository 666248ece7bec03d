"""Choose who may read a file that we write: never more people than could read its inputs."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator

from .._checks.findings import Finding, finding
from .._formats.documents import Document
from .._host.files import Files
from .._host.writing import Write
from .._model.codes import Code, Tag
from .._model.errors import Origin
from .._model.keys import Key, setting_of
from .marks import header_of

FILE_CLOSED = Code(
    "file-closed",
    "warning",
    "`set` has put a credential into a file that every user could read, and has closed the file to them.",
    help="if the program runs as another user, give the file to that user's group",
    tags=[Tag.OF_PLAN],
)

_IN_COMMENT: Key = ()  # stands in for the key of a credential that is in a comment


def guarded_write(
    files: Files,
    path: str,
    content: bytes | None,
    made_from: Iterable[str | None],
    format: type[Document],
) -> Write:
    """Return a `Write` whose permissions protect the credentials in `content`, and its private inputs.

    `made_from` lists the inputs of the content: each is a path on this machine, or None for an input that was
    not a file.
    """
    if content is None:
        return Write(path, None)
    secrets = _secret_places(files.parse(path, content, format))
    old, target = files.parse(path, files.read_optional(path) or b"", format), files.status(path)
    # We give mode 0600 to a file with credentials. Any other mode was chosen by somebody else.
    is_closed_by_us = bool(target and stat.S_IMODE(target.st_mode) == 0o600 and header_of(old))
    known = _secret_places(old) if secrets or is_closed_by_us else set()
    gained = secrets - known
    if known:
        gained.discard(_IN_COMMENT)
    if gained and known <= {_IN_COMMENT}:
        return Write(path, content, readers=0)
    # If the file already held credentials, somebody chose its mode with them in mind. When such a file gains
    # a credential, its group keeps access, since a service may read it that way, but other users lose access.
    group = target.st_gid if target else os.getegid()
    readers, machine = 0o077, Files()
    for origin in made_from:
        if origin and (status := machine.status(origin)):
            others = status.st_mode & 0o007
            # If the input has another group, the members of our file's group count as other users.
            members = status.st_mode & 0o070 if status.st_gid == group else others << 3
            readers &= members | others
    readers |= 0o033  # the inputs limit only the right to read
    if gained:
        readers &= 0o070
    has_lost_the_last = is_closed_by_us and known and not secrets
    return Write(path, content, readers, reopens=0o044 if has_lost_the_last else 0)


def owners_write(
    files: Files, path: str, content: bytes | None, made_from: Iterable[str | None], format: type[Document]
) -> Write:
    """As `guarded_write`, for a person's own file, which keeps the mode that they gave it.

    Only if the file gains a credential do other users lose access. Its group keeps it.
    """
    old = files.read_optional(path)
    if old is None or content is None:
        return guarded_write(files, path, content, made_from, format)
    before, after = (_secret_places(files.parse(path, text, format)) for text in (old, content))
    return Write(path, content, readers=0o070) if after - before - {_IN_COMMENT} else Write(path, content)


def closed_files(files: Files, writes: Iterable[Write]) -> Iterator[Finding]:
    """A warning for each file that every user may read now, and that a write closes to them."""
    for write in writes:
        status = files.status(write.path) if write.content is not None else None
        if status and status.st_mode & stat.S_IROTH and not write.readers & stat.S_IROTH:
            message = "this file gains a credential, so other users may no longer read it"
            yield finding(FILE_CLOSED, Origin(write.path), message)


def holds_credentials(source: Document) -> bool:
    """Whether a file has a credential, even in a comment."""
    return bool(_secret_places(source))


def _secret_places(source: Document) -> set[Key]:
    """Return the keys that hold credentials. An array's item counts as the array, since items may move."""
    places = {setting_of(key) for key, _, _ in source.credentials}
    if not places and source.lines() != source.lines_as_written():
        return {_IN_COMMENT}
    return places
