"""Replace files atomically and durably, under one lock, in steps that can be taken back."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from .._base.errors import ConfigError, Origin
from .file_versions import Version, create, failing_as, make_folders, missing_folders, sync_folder, version_of
from .files import Dependencies, Files

is_temporary = re.compile(r"\.confmerge-\d+\.tmp").fullmatch
_TEMPORARY_FOLDER = ".confmerge-00.tmp"
_LOCK_TRIES = 1000


class Write(NamedTuple):
    """One step: give `path` this content, or with None, delete it."""

    path: str
    content: bytes | None
    readers: int = 0o077  # the most that group and others may be allowed
    folders: int = 0  # how many folders around the file come and go with it, in the same rename


class Step(NamedTuple):
    """A write, with all that it takes to repeat or undo it. `target` and `staging` are on this machine."""

    path: str
    target: str
    staging: str
    before: Version | None
    after: Version | None
    folders: int = 0

    @property
    def paths(self) -> list[str]:
        """The target, and then the folders that come and go with it."""
        return [self.target.rsplit("/", up)[0] for up in range(self.folders + 1)]

    def backwards(self) -> Step:
        return self._replace(before=self.after, after=self.before)


def temporary_name(number: int) -> str:
    return f".confmerge-{number}.tmp"


@contextmanager
def locked(files: Files, folder: str, timeout: float, grace: Callable[[], float] = float) -> Iterator[int]:
    """Lock the folder itself: no lock file is left behind, and the kernel releases it if we die.

    The timeout is for each writer ahead of us, not for the whole queue. `grace` adds to it. A folder that
    was made only to be locked goes again.
    """
    real, made = files.real(folder), []
    with ExitStack() as stack:
        with failing_as(folder, "lock the folder"):
            for _ in range(_LOCK_TRIES):
                made += missing_folders(real)
                # The writer ahead of us may have made the folder, and removed it while we waited.
                with suppress(FileNotFoundError):
                    make_folders(real)
                    descriptor = os.open(real, os.O_RDONLY | os.O_DIRECTORY)
                    stack.callback(os.close, descriptor)
                    _wait_for_lock(descriptor, folder, timeout, grace)
                    if os.path.samestat(os.fstat(descriptor), os.stat(real)):
                        break
            else:
                raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        for path in made:
            stack.callback(remove_if_empty, path)
        yield descriptor


def _wait_for_lock(descriptor: int, folder: str, timeout: float, grace: Callable[[], float]) -> None:
    progress, since = 0, 0.0
    while not _try_lock(descriptor):
        if progress != (progress := os.fstat(descriptor).st_ctime_ns):
            since = time.monotonic()
        if time.monotonic() - since >= (limit := timeout + grace()):
            message = f"another writer has held the lock for {limit:g} s; nothing was changed"
            raise ConfigError(message, Origin(folder), code="lock-timeout", help="try again")
        time.sleep(0.02)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sweep(folder: str) -> None:
    """Delete what a killed writer left. Call it only with the lock held."""
    with suppress(OSError):
        for name in filter(is_temporary, os.listdir(folder)):
            (shutil.rmtree if name == _TEMPORARY_FOLDER else os.unlink)(os.path.join(folder, name))


def write_all(
    files: Files,
    read: Dependencies,
    writes: Sequence[Write],
    staging: dict[str, str],
    announce: Callable[[list[Step], list[str]], None],
    retract: Callable[[], None],
) -> None:
    """Carry out the steps in order, or none. `staging` gives each path's folder for temporary files.

    All content reaches the disk before the first file changes, so a full disk changes nothing. Then
    `announce` is told of the steps and of the folders to be made, so that no kill leaves a folder that
    nobody knows to be ours. `retract` follows once a failure has been undone.
    Other tools take no lock, so each step first checks that they have changed nothing meanwhile.
    """
    made: list[str] = []
    temporaries: dict[int, str] = {}
    done: list[Step] = []
    try:
        steps = _stage(files, writes, staging, temporaries)
        homes = {os.path.dirname(step.paths[-1]): step.path for step in steps if step.after}
        made = list(dict.fromkeys(folder for home in homes for folder in missing_folders(home)))
        announce(steps, made)
        for home, path in homes.items():
            with failing_as(path, "write the file"):
                make_folders(home)
        for number, step in enumerate(steps, 1):
            with failing_as(step.path, "replace the file" if step.after else "delete the file"):
                # Reading every file before every step would make a large migration quadratic.
                if number in (1, len(steps)):
                    refuse_if_stale(read, ours={*made, *(path for one in done for path in one.paths)})
                if version_of(step.target) != step.before:
                    raise stale_error(step.path)
                folder = _rename(temporaries.get(number), step.paths, step.staging)
            done.append(step)
            with failing_as(step.path, "flush the change to disk"):
                sync_folder(folder)
    except BaseException as error:
        for temporary in temporaries.values():
            with suppress(OSError):
                os.unlink(temporary)
        if isinstance(error, ConfigError):  # an interrupt is as a kill: it may fall inside any step
            take(step.backwards() for step in reversed(done))
            for folder in reversed(made):
                remove_if_empty(folder)
            retract()
        raise


def _stage(
    files: Files, writes: Sequence[Write], staging: dict[str, str], temporaries: dict[int, str]
) -> list[Step]:
    steps, targets, found = [], [], {}
    for write in writes:
        with failing_as(write.path, "read the file"):
            targets.append((files.entry if write.content is None else files.real)(write.path))
            found[targets[-1]] = version_of(targets[-1])
    latest = dict(found)
    for number, (write, target) in enumerate(zip(writes, targets), 1):
        after = None
        if write.content is not None:
            like = found[target] or Version(b"", 0o644)
            like = like._replace(content=write.content, mode=like.mode & (0o7700 | write.readers))
            with failing_as(write.path, "write the file"):
                temporaries[number] = os.path.join(staging[write.path], temporary_name(number))
                create(temporaries[number], like)
                after = version_of(temporaries[number])
        steps.append(Step(write.path, target, staging[write.path], latest[target], after, write.folders))
        latest[target] = after
    return steps


def take(steps: Iterable[Step]) -> bool:
    """Take each step whose file is as it expects, so another tool's edit stays. Say if any was taken."""
    taken = False
    for step in steps:
        with failing_as(step.path, "restore the file"):
            now, after = version_of(step.target), step.after
            if content_of(now) != content_of(step.before):
                continue
            if now and after and step.before and now.mode != step.before.mode:
                after = after._replace(mode=after.mode & now.mode)  # somebody has closed it since
            put(step.paths, after, step.staging)
            taken = True
    return taken


def content_of(version: Version | None) -> bytes | None:
    return version.content if version else None


def put(paths: Sequence[str], version: Version | None, staging: str) -> None:
    """Replace or delete one file. `paths` is as a `Step`'s."""
    temporary = os.path.join(staging, temporary_name(0))
    try:
        if version:
            make_folders(os.path.dirname(paths[-1]))
            with suppress(FileNotFoundError):
                os.unlink(temporary)
            create(temporary, version)
        folder = _rename(temporary if version else None, paths, staging)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    sync_folder(folder)


def put_unnoticed(target: str, version: Version | None) -> None:
    """As `put`, but the folder keeps its time, by which we tell that a drop-in has left it."""
    folder = os.path.dirname(target)
    status = os.stat(folder)
    put([target], version, folder)
    with suppress(OSError):  # only its owner may set it
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def can_write_in(folder: str) -> bool:
    return os.access(folder, os.W_OK)


def _rename(temporary: str | None, paths: Sequence[str], staging: str) -> str:
    """Put a file in place with the folders that it lacks, or take it away with those that hold no more.

    Returns the folder whose entries changed.
    """
    target = outermost = paths[0]
    for folder in paths[1:]:
        if os.path.lexists(folder) if temporary else os.listdir(folder) != [os.path.basename(outermost)]:
            break
        outermost = folder
    aside = os.path.join(staging, _TEMPORARY_FOLDER)
    if outermost != target:
        try:
            if temporary:
                inside = aside + target.removeprefix(outermost)
                make_folders(os.path.dirname(inside))
                os.replace(temporary, inside)
                sync_folder(os.path.dirname(inside))
            os.rename(*((aside, outermost) if temporary else (outermost, aside)))
        finally:
            shutil.rmtree(aside, ignore_errors=True)
    elif temporary:
        os.replace(temporary, target)
    else:
        os.unlink(target)
    return os.path.dirname(outermost)


def remove_if_empty(folder: str) -> None:
    with suppress(OSError):  # it may hold somebody else's files by now
        os.rmdir(folder)


def touch(path: str) -> None:
    with suppress(OSError):
        os.utime(path)


def refuse_if_stale(read: Dependencies, ours: Collection[str] = ()) -> None:
    """Raise if anything that was read has changed, but for the paths on this machine that are `ours`."""
    if changed := read.changed(lambda path: path in ours or _is_bookkeeping(path)):
        raise stale_error(changed)


def _is_bookkeeping(path: str) -> bool:
    return bool(re.fullmatch(r"\.confmerge-.+\.(tmp|undo)", os.path.basename(path)))


def stale_error(path: str) -> ConfigError:
    message = "this has changed since the plan was made, so the change was not made"
    return ConfigError(message, Origin(path), code="stale-plan", help="plan the change again")
