"""The files that containerd reads as it starts: when they last changed, and digests of their content."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..._host.files import Files
from ..._host.globs import Pattern, literal
from ..._model.errors import ConfigError
from .._load.load import ContainerdLoad
from .host import path_to_open

_TICK = 20 * 10**6  # in nanoseconds; the times that one operation leaves on two inodes differ by less


def files_read(load: ContainerdLoad) -> list[str]:
    """Return the config files, and the OCI specs that CRI reads once as it starts, in `loadBaseOCISpecs`."""
    return [*(source.name for source in load.record.sources), *_base_specs(load)]


def _base_specs(load: ContainerdLoad) -> list[str]:
    named = (setting.value for key, setting in load.settings().items() if key[-1] == "base_runtime_spec")
    return sorted({path_to_open(path) for path in named if path and isinstance(path, str)})


def data_digest(load: ContainerdLoad) -> str:
    """Return a digest of the files' parsed data, which ignores comments and layout.

    The digest is the same for every build of a release.
    """
    record = load.record
    data = [(load.files.absolute(source.name), source.data) for source in record.sources]
    return _digest(load, [data, [fault.code for fault in record.faults]])


def settings_digest(load: ContainerdLoad) -> str:
    """Return a digest of the settings in effect, which ignores how the files arrive at them.

    The digest also covers the keys that the build knows, so it differs between builds with different keys.
    """
    if load.record.faults:
        return data_digest(load)
    settings = sorted(repr((key, _ordered(setting.value))) for key, setting in load.settings().items())
    return _digest(load, [settings, sorted(map(repr, load.build.schema.known_keys()))])


def _digest(load: ContainerdLoad, value: object) -> str:
    specs = [_content(load.files, path) for path in _base_specs(load)]
    return hashlib.sha256(ascii([_ordered(value), specs]).encode()).hexdigest()


def _ordered(value: object) -> object:
    if isinstance(value, dict):
        return {name: _ordered(value[name]) for name in sorted(value)}
    return list(map(_ordered, value)) if isinstance(value, (list, tuple)) else value


def _content(files: Files, path: str) -> bytes | None:
    with suppress(OSError, ConfigError):
        return files.read(path)
    return None


class FileTimes:
    """The times at which a load's inputs changed, as the file system shows them.

    Iterating yields pairs of a path and a time in nanoseconds. The inode's change time (ctime) is used, since
    `mv`, `cp -p` and `rsync -a` preserve the modification time.

    Creating and deleting our undo record also moves a folder's ctime. So the ctime of a folder that may hold
    the record counts only with `writers_leave_note`: after one of our writes, the note is consulted instead
    of these times.
    """

    def __init__(self, load: ContainerdLoad, *, writers_leave_note: bool) -> None:
        self._load = load
        self._files = load.files
        self._writers_leave_note = writers_leave_note

    def __iter__(self) -> Iterator[tuple[str, int]]:
        files, read, listed = self._files, files_read(self._load), self._listed_folders()
        for path in read:
            # A masked file has only its link's time: each container has a new /dev/null.
            if (status := self._status(path)) and not stat.S_ISCHR(status.st_mode):
                yield path, status.st_ctime_ns
        for folder in listed:
            if status := self._status(folder):
                yield folder, self._last_change(folder, status)
            elif gone := self._time_of_deletion(folder):
                yield folder, gone
        seen: set[str] = set()
        for path in [*read, *listed]:
            yield from self._times_along(files.absolute(path), seen)

    def would_move(self, changes: Iterable[str], after: ContainerdLoad) -> bool:
        """Whether writing these paths, which gives the load `after`, would change any of the times."""
        files = self._files
        read = {files.real(path) for load in (self._load, after) for path in files_read(load)}
        listed = {files.real(folder) for folder in self._listed_folders()}
        for path in changes:
            folder = os.path.dirname(files.resolved(path))
            while not self._status(folder):
                folder = os.path.dirname(folder)
            if files.real(path) in read or files.real(folder) in listed:
                return True
        return False

    def _listed_folders(self) -> list[str]:
        """Return the folders whose own time matters, since files may have left or entered them."""
        load = self._load
        folders = [
            folder
            for glob in load.record.globs
            if not literal(glob.pattern)
            for folder in self._folders_searched(glob.pattern)
        ]
        if not self._files.exists(load.main):
            folders.append(os.path.dirname(self._files.absolute(load.main)))
        return list(dict.fromkeys(folders))

    def _folders_searched(self, pattern: str) -> list[str]:
        """Return the folders that a glob lists. There are several if a folder's name has a wildcard."""
        above = os.path.dirname(pattern)
        if (folder := literal(above)) is not None:
            return [self._files.absolute(folder)]
        return [*self._folders_searched(above), *filter(self._files.is_folder, self._matches(above))]

    def _matches(self, pattern: str) -> list[str]:
        if (path := literal(pattern)) is not None:
            return [self._files.absolute(path)]
        above, last = os.path.split(pattern)
        is_match = Pattern(last).may_match
        return [
            os.path.join(folder, name)
            for folder in self._matches(above)
            for name in filter(is_match, self._files.names(folder))
        ]

    def _times_along(self, path: str, seen: set[str]) -> Iterator[tuple[str, int]]:
        """Yield when each symlink on the way to a path was made, and when each folder was moved there."""
        while (above := os.path.dirname(path)) != path and path not in seen:
            seen.add(path)
            if status := self._status(path, follow=False):
                if target := self._files.link(path):
                    yield path, status.st_ctime_ns
                    yield from self._times_along(os.path.join(self._files.resolved(above), target), seen)
                elif self._was_moved(path, status):
                    yield path, status.st_ctime_ns
            path = above

    def _was_moved(self, path: str, status: os.stat_result) -> bool:
        """Whether a path seems renamed: a rename sets its ctime and its parent's, but not its mtime."""
        above = self._status(os.path.dirname(path))
        if not above or status.st_ctime_ns == status.st_mtime_ns:
            return False
        # The parent may have changed again since the rename, so a later time is accepted too. But the undo
        # record leaves the same traces, so in a folder that may hold the record the two times must match.
        lag = above.st_ctime_ns - status.st_ctime_ns
        return lag >= -_TICK and (lag <= _TICK or not self._may_hold_record(path))

    def _time_of_deletion(self, folder: str) -> int | None:
        """Estimate when a missing folder was deleted, as the last change to its parent.

        Return None if there is no sign of a deletion, as when another entry of the parent explains that
        change.
        """
        above = os.path.dirname(self._files.resolved(folder))
        if self._may_hold_record(above) and not self._writers_leave_note:
            return None
        if not self._may_be_deleted(folder) or not (status := self._status(above)):
            return None
        entries = (self._status(os.path.join(above, name), follow=False) for name in self._files.names(above))
        if any(entry and entry.st_ctime_ns + _TICK >= status.st_ctime_ns for entry in entries):
            return None
        return status.st_ctime_ns

    def _may_be_deleted(self, folder: str) -> bool:
        """Whether the parent's time can show this folder's deletion. /etc and /run change too often."""
        return self._files.resolved(folder).count("/") > 2

    def _last_change(self, folder: str, status: os.stat_result) -> int:
        if self._may_hold_record(folder) and not self._writers_leave_note:
            return min(status.st_mtime_ns, status.st_ctime_ns)
        return status.st_ctime_ns

    def _may_hold_record(self, folder: str) -> bool:
        """Whether this is the main file's folder or one above it, where the undo record may be kept."""
        return self._files.entry(self._load.main).startswith(self._files.real(folder).rstrip("/") + "/")

    def _status(self, path: str, *, follow: bool = True) -> os.stat_result | None:
        with suppress(NotADirectoryError):
            return self._files.status(path, follow=follow)
        return None
