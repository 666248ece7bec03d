"""Read a file's content with its metadata, and create files and folders durably."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .._model.tuples import NamedTuple

WRITE_FAILED = Code(
    "write-failed", "error", "The system refused a write, as on a full or read-only disk.", tags=[Tag.REFUSAL]
)


_HELP = {
    errno.EACCES: "run as a user who may change it",
    errno.EPERM: "run as a user who may change it, and see that `lsattr` shows no i",
    errno.EROFS: "mount it writable",
    errno.ENOSPC: "free some space on its file system",
    errno.EDQUOT: "free some space on its file system",
    errno.EBUSY: "a file that is itself a bind mount cannot be replaced atomically; mount its folder instead",
    errno.EXDEV: "narrow the import to *.toml, so that a temporary file can stand beside it",
}


class FileVersion(NamedTuple):
    """All that replacing a file would destroy: its content, mode, owner and extended attributes.

    If `owner` is None, the file gets the owner and the attributes that any new file gets.
    """

    content: bytes  # for a symlink, this is its target
    mode: int
    owner: tuple[int, int] | None = None
    attributes: tuple[tuple[str, bytes], ...] = ()
    is_link: bool = False


def content_of(version: FileVersion | None) -> bytes | None:
    return version.content if version else None


def version_of(path: str) -> FileVersion | None:
    """The file or symlink at a path, as it is now. None if there is none."""
    if not os.path.lexists(path):
        return None
    if os.path.islink(path):
        return FileVersion(os.fsencode(os.readlink(path)), 0o777, is_link=True)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # a FIFO must not keep us waiting
        status, attributes = os.fstat(file.fileno()), _extended_attributes(file.fileno())
        owner = status.st_uid, status.st_gid
        return FileVersion(file.read() or b"", stat.S_IMODE(status.st_mode), owner, tuple(attributes.items()))


def create(path: str, version: FileVersion) -> None:
    """Create a file and flush it to disk. No other user can read the file until it is complete."""
    if version.is_link:
        os.symlink(version.content, path)
        return
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(version.content)
        file.flush()
        if version.owner:
            _set_attributes(file.fileno(), version.owner, dict(version.attributes))
        os.fchmod(file.fileno(), version.mode)
        os.fsync(file.fileno())


def _set_attributes(descriptor: int, owner: tuple[int, int], wanted: dict[str, bytes]) -> None:
    status = os.fstat(descriptor)
    if owner != (status.st_uid, status.st_gid):
        os.fchown(descriptor, *owner)
    present = _extended_attributes(descriptor)
    for name, value in wanted.items():
        if present.get(name) != value:
            os.setxattr(descriptor, name, value)
    if "system.posix_acl_access" in present.keys() - wanted.keys():  # inherited from the folder
        os.removexattr(descriptor, "system.posix_acl_access")


def _extended_attributes(descriptor: int) -> dict[str, bytes]:
    if not hasattr(os, "listxattr"):  # Python has extended attributes on Linux only
        return {}
    try:
        return {name: os.getxattr(descriptor, name) for name in sorted(os.listxattr(descriptor))}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


def has_room(folder: str) -> bool:
    """Whether we could create a small file in a folder. A tmpfs without a size limit reports 0 blocks."""
    space = os.statvfs(folder)
    return os.access(folder, os.W_OK) and bool(space.f_bavail or not space.f_blocks)


def missing_folders(folder: str) -> list[str]:
    """The folders that must be created for `folder` to exist, the outermost first."""
    return [] if os.path.isdir(folder) else [*missing_folders(os.path.dirname(folder) or "."), folder]


def make_folders(folder: str) -> None:
    """Create a folder and its missing parents.

    Everyone may read a new folder, whatever the umask, since a service must be able to reach its drop-ins.
    """
    for missing in missing_folders(folder):
        with suppress(FileExistsError):  # another writer may create the folder in order to lock it
            os.mkdir(missing, 0o755)
            if (mode := stat.S_IMODE(os.stat(missing).st_mode)) & 0o755 != 0o755:
                os.chmod(missing, mode | 0o755)
        sync_folder(os.path.dirname(missing) or ".")


def remove_if_empty(folder: str) -> bool:
    """Remove a folder, unless it holds files by now or is a mount. Return False if the disk failed."""
    try:
        os.rmdir(folder)
    except OSError as error:
        return error.errno not in (errno.EIO, errno.ENOSPC, errno.EDQUOT)
    return True


def remove_if_possible(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def sync_folder(folder: str) -> None:
    """Flush a folder's entries to disk, so that a rename in the folder survives a power cut."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def failing_as(path: str, action: str) -> Iterator[None]:
    """Turn an `OSError` into a `ConfigError` at `path`, whose message starts with "cannot `action`"."""
    try:
        yield
    except OSError as error:
        help = _HELP.get(
            error.errno or 0, "see the kernel's log for its file system, and run the command again"
        )
        raise ConfigError(
            f"cannot {action}: {error.strerror}", Origin(path), code=WRITE_FAILED, help=help
        ) from None
