"""Give a hosts.toml its mode back when its last credential goes.

A file that gains a header is closed to all but its owner. Meanwhile the mark of each mirror in it records
the earlier mode, so that it does not matter which mirror goes last.
"""

from __future__ import annotations

import stat
from collections.abc import Sequence

from ...._host.files import Files
from ...._host.writing import Write
from ...._writes.permissions import holds_credentials
from ..._registries.mirror_blocks import SharedFile
from ..hosts_writes import hosts_write

_NEW_FILE = 0o644
_GROUP_AND_OTHERS = 0o077


def mirrors_write(files: Files, path: str, content: bytes, made_from: Sequence[str]) -> Write:
    """As `hosts_write`, for a file with our mirrors. It records the mode of a file that it closes."""
    file, earlier = SharedFile(files.toml(path, content)), _recorded_mode(files, path)
    private = [other for other in made_from if not _open_mode(files, other) & stat.S_IROTH]
    if not holds_credentials(file.source):
        # An input that is closed only for its credentials need not close a copy that lacks them.
        write = hosts_write(files, path, content, private)
        return write._replace(content=file.with_mode(None), reopens=(earlier or 0) & _GROUP_AND_OTHERS)
    write = hosts_write(files, path, content, made_from)
    if private:  # other users could not read all that it copies, so it stays closed to them
        earlier = None
    elif not write.readers:
        earlier = _open_mode(files, path)
    is_worth_recording = earlier and earlier & _GROUP_AND_OTHERS
    return write._replace(content=file.with_mode(earlier if is_worth_recording else None))


def _open_mode(files: Files, path: str) -> int:
    """The mode that a file would have if we had not closed it."""
    status = files.status(path)
    return _recorded_mode(files, path) or (stat.S_IMODE(status.st_mode) if status else _NEW_FILE)


def _recorded_mode(files: Files, path: str) -> int | None:
    """The mode from before we closed a file. None if we did not, or if a person has chosen another since."""
    status, content = files.status(path), files.read_optional(path)
    if not (status and content and (mode := SharedFile(files.toml(path, content)).mode)):
        return None
    return mode if stat.S_IMODE(status.st_mode) == mode & ~_GROUP_AND_OTHERS else None
