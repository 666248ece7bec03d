"""Replace files atomically and durably, under one lock."""

import errno
import fcntl
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from .errors import ConfigError, Origin
from .files import Files

is_temporary = re.compile(r"\.confmerge-\d+\.tmp").fullmatch
_HELP = {
    errno.EROFS: "mount it writable",
    errno.ENOSPC: "free some space on its file system",
    errno.EDQUOT: "free some space on its file system",
    errno.EBUSY: "a file that is itself a bind mount cannot be replaced atomically; mount its folder instead",
    errno.EXDEV: "narrow the import to *.toml, so that a temporary file can stand beside it",
}


class Write(NamedTuple):
    """One step: give `path` this content, or with None, delete it."""

    path: str
    content: bytes | None
    readers: int = 0o077  # the most that group and others may be allowed, if the file is new
    narrows: bool = False  # whether that also binds a file that exists


def temporary_name(number: int) -> str:
    return f".confmerge-{number}.tmp"


@contextmanager
def locked(files: Files, folder: str, timeout: float) -> Iterator[None]:
    """Lock the folder itself: no lock file is left behind, and the kernel releases it if we die."""
    with _failing_as(folder, "lock the folder"):
        _make_folders(files.real(folder), [])
        descriptor = os.open(files.real(folder), os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + timeout
        with _failing_as(folder, "lock the folder"):
            while not _try_lock(descriptor):
                if time.monotonic() >= deadline:
                    message = f"another writer has held the lock for {timeout:g} s; nothing was changed"
                    raise ConfigError(message, Origin(folder), code="lock-timeout", help="try again")
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _failing_as(path: str, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        help = _HELP.get(error.errno or 0, "run as a user who may change it")
        raise ConfigError(
            f"cannot {action}: {error.strerror}", Origin(path), code="write-failed", help=help
        ) from None


def sweep(folder: str) -> None:
    """Delete what a killed writer left. Call it only with the lock held."""
    with suppress(OSError):
        for name in filter(is_temporary, os.listdir(folder)):
            os.unlink(os.path.join(folder, name))


def write_all(files: Files, writes: Sequence[Write], staging: dict[str, str]) -> None:
    """Carry out the steps in order, or none. `staging` gives each path's folder for temporary files.

    All content reaches the disk before the first file changes, so a full disk changes nothing.
    """
    made: list[str] = []
    staged: dict[int, str] = {}
    undo: list[tuple[str, str, str | None]] = []  # path, target, and a copy of what was there
    temporaries: list[str] = []

    def stage(write: Write, target: str, content: bytes | None) -> str:
        temporaries.append(os.path.join(staging[write.path], temporary_name(len(temporaries))))
        _write_temporary(temporaries[-1], content, target, write)
        return temporaries[-1]

    targets = [(files.entry if write.content is None else files.real)(write.path) for write in writes]
    try:
        originals: dict[str, str | None] = {}
        for index, (write, target) in enumerate(zip(writes, targets, strict=True)):
            with _failing_as(write.path, "write the file"):
                if write.content is not None:
                    _make_folders(os.path.dirname(target), made)
                    staged[index] = stage(write, target, write.content)
                # Nothing can fail after the last step, so that one needs no way back.
                if target not in originals and index < len(writes) - 1:
                    originals[target] = (
                        stage(Write(write.path, None), target, None) if os.path.lexists(target) else None
                    )
        for index, (write, target) in enumerate(zip(writes, targets, strict=True)):
            with _failing_as(write.path, "delete the file" if write.content is None else "replace the file"):
                _put(staged.get(index), target)
                if target in originals:
                    undo.append((write.path, target, originals.pop(target)))
                _sync_folder(os.path.dirname(target))
        made.clear()
    except ConfigError:
        for path, target, original in reversed(undo):
            with _failing_as(path, "restore the file after a failed change"):
                _put(original, target)
        raise
    finally:
        for temporary in temporaries:
            with suppress(OSError):
                os.unlink(temporary)
        for folder in reversed(made):
            with suppress(OSError):
                os.rmdir(folder)


def _put(temporary: str | None, target: str) -> None:
    if temporary:
        os.replace(temporary, target)
    else:
        os.unlink(target)


def _write_temporary(temporary: str, content: bytes | None, target: str, write: Write) -> None:
    """Make a file that is like `target` in all but content. With None, in that too."""
    if content is None and os.path.islink(target):
        os.symlink(os.readlink(target), temporary)
        return
    if content is None:
        with open(target, "rb") as original:
            content = original.read()
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        mode = 0o644 & (0o700 | write.readers)
        if os.path.exists(target):
            mode = _copy_attributes(target, file.fileno())
            mode &= 0o7700 | write.readers if write.narrows else 0o7777
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())


def _copy_attributes(target: str, descriptor: int) -> int:
    """Copy the owner and the extended attributes, and return the mode."""
    old, new = os.stat(target), os.fstat(descriptor)
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    wanted, present = _extended_attributes(target), _extended_attributes(descriptor)
    for name, value in wanted.items():
        if present.get(name) != value:
            os.setxattr(descriptor, name, value)
    if "system.posix_acl_access" in present.keys() - wanted.keys():  # inherited from the folder
        os.removexattr(descriptor, "system.posix_acl_access")
    return stat.S_IMODE(old.st_mode)


def _extended_attributes(file: str | int) -> dict[str, bytes]:
    if not hasattr(os, "listxattr"):  # Python has them on Linux only
        return {}
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file)}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


def _make_folders(folder: str, made: list[str]) -> None:
    if not os.path.isdir(folder):
        _make_folders(os.path.dirname(folder) or ".", made)
        with suppress(FileExistsError):  # another writer, on its way to the lock
            os.mkdir(folder, 0o755)
            made.append(folder)
        _sync_folder(os.path.dirname(folder) or ".")


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
