"""Replace several files atomically and durably: all of them, or none."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .._model.tuples import NamedTuple
from .file_versions import (
    FileVersion,
    create,
    failing_as,
    make_folders,
    missing_folders,
    sync_folder,
    version_of,
)
from .files import Contents, Dependencies, Files
from .leftovers import is_leftover, is_temporary, temporary_name
from .steps import Step, discard, put_in_place, take_away

STALE_PLAN = Code("stale-plan", "error", "A file changed between the plan and the write.", tags=[Tag.REFUSAL])


class Write(NamedTuple):
    """Give `path` this content. If the content is None, delete the file."""

    path: str
    content: bytes | None
    readers: int = 0o077  # a mask: the most permissions that group and others may have
    folders: int = 0  # how many folders around the file are created or removed with it, in one rename
    reopens: int = 0  # the permissions that group and others get back, within `readers`

    def __repr__(self) -> str:
        return f"<Write {self.path}>"  # the content may hold credentials


def steps_for(files: Files, writes: Sequence[Write], staging: Mapping[str, str]) -> list[Step]:
    """Turn writes into steps, which record each file as it is now.

    `staging` maps each path to the folder for its temporary files.
    """
    steps: list[Step] = []
    found: dict[str, FileVersion | None] = {}
    latest: dict[str, FileVersion | None] = {}
    for number, write in enumerate(writes, 1):
        with failing_as(write.path, "read the file"):
            target = files.entry(write.path) if write.content is None else files.real(write.path)
            if target not in found:
                found[target] = latest[target] = version_of(target)
        after = None
        if write.content is not None:
            like = found[target] or FileVersion(b"", 0o644)
            mode = like.mode | write.reopens
            after = like._replace(content=write.content, mode=mode & (0o7700 | write.readers))
        steps.append(
            Step(number, write.path, target, staging[write.path], latest[target], after, write.folders)
        )
        latest[target] = after
    return steps


def folders_to_make(steps: Sequence[Step]) -> list[str]:
    """The missing folders that these steps need and do not create themselves, the outermost first."""
    homes = (os.path.dirname(step.paths[-1]) for step in steps if step.after)
    return list(dict.fromkeys(folder for home in homes for folder in missing_folders(home)))


def write_all(steps: Sequence[Step], read: Dependencies, done: list[Step]) -> None:
    """Take the steps in order, and add each to `done`, so that the caller can undo them if this raises.

    All new content reaches the disk before the first file changes, so a full disk changes nothing. Other
    tools do not take our lock, so each step first checks that no other tool has changed its file.
    """
    ours = set(folders_to_make(steps))
    staged: dict[int, FileVersion | None] = {}
    for step in steps:
        if step.after:
            with failing_as(step.path, "write the file"):
                create(step.temporary, step.after)
                staged[step.number] = version_of(step.temporary)
                make_folders(os.path.dirname(step.paths[-1]))
    written: dict[str, FileVersion | None] = {}
    for step in steps:
        with failing_as(step.path, "replace the file" if step.after else "delete the file"):
            # Reading every file before every step would make a large migration quadratic.
            if step.number in (1, len(steps)):
                refuse_if_stale(read, ours)
            if version_of(step.target) != written.get(step.target, step.before):
                raise stale_error(step.path)
            with _race_as_stale_plan(step.path):
                changed = put_in_place(step, step.temporary) if step.after else take_away(step)
        done.append(step)
        ours.update(step.paths)
        written[step.target] = staged.get(step.number)
        with failing_as(step.path, "flush the change to disk"):
            sync_folder(changed)


@contextmanager
def _race_as_stale_plan(path: str) -> Iterator[None]:
    """Report a stale plan if another tool has just created or deleted the file or its folder."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
            raise stale_error(path) from None
        raise


def put_unnoticed(target: str, version: FileVersion | None) -> None:
    """Replace or delete one of our bookkeeping files, and leave its folder's modification time as it was."""
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, temporary_name(0))
    with _keeping_time_of(folder):
        if version:
            try:
                discard(temporary)
                create(temporary, version)
                os.replace(temporary, target)
            finally:
                discard(temporary)
        else:
            os.unlink(target)
    sync_folder(folder)


def sweep(folder: str) -> bool:
    """Delete a folder's temporary files, and return whether all are gone. The caller must hold the lock."""
    paths = []
    with suppress(OSError):
        if paths := [os.path.join(folder, name) for name in os.listdir(folder) if is_temporary(name)]:
            with _keeping_time_of(folder):
                for path in paths:
                    discard(path)
    return not any(map(os.path.lexists, paths))


@contextmanager
def _keeping_time_of(folder: str) -> Iterator[None]:
    """Restore a folder's modification time afterwards.

    That time tells when a drop-in was last deleted from the folder, so our own files must not change it.
    """
    status = os.stat(folder)
    yield
    with suppress(OSError):  # only the folder's owner may set its time
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def can_write_in(folder: str) -> bool:
    return os.access(folder, os.W_OK)


def touch(path: str) -> None:
    """Set a path's modification time to now, if we may."""
    with suppress(OSError):
        os.utime(path)


def refuse_if_stale(read: Dependencies, ours: Collection[str] = ()) -> None:
    """Raise if a file or folder that the plan read has changed. The real paths in `ours` do not count."""
    if changed := read.changed(lambda path: path in ours or is_leftover(os.path.basename(path))):
        raise stale_error(changed)


def stale_error(path: str) -> ConfigError:
    message = "this has changed since the plan was made, so the change was not made"
    return ConfigError(message, Origin(path), code=STALE_PLAN, help="plan the change again")


def changes_of(writes: Iterable[Write]) -> Contents:
    """What each path holds after these writes."""
    return {write.path: write.content for write in writes}
