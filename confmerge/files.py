"""The one way to read: paths as the node sees them, inside a host root, with unwritten changes on top."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Mapping

from . import limits
from .errors import ConfigError, LimitError, Origin
from .sources import TomlSource

StrPath = str | os.PathLike[str]
STDIN = "<stdin>"
_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}


class Files:
    """A snapshot: each file and folder is read once, so several loads of it see the same tree.

    Methods raise `OSError`, for the caller knows which line to blame.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        self.root = None if root is None else os.fspath(root)
        if self.root is not None and not os.path.isdir(self.root):
            raise ConfigError("the root is not a folder", Origin(self.root), code="unreadable-file")
        self._prefix = (self.root or "").rstrip("/")
        self._overlay: dict[str, bytes | None] = {}
        self._real_folders: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}
        self._missing: set[str] = set()
        self._listings: dict[str, list[str]] = {}
        self._parsed: dict[tuple[str, bytes], TomlSource] = {}

    def with_changes(self, changes: Mapping[str, bytes | None]) -> "Files":
        """The same snapshot as it would be after these writes. None deletes."""
        changed = Files(self.root)
        vars(changed).update(vars(self))
        # A write goes through a symlink, and a deletion removes the link itself.
        changed._overlay = self._overlay | {
            (self.entry if content is None else self.real)(path): content for path, content in changes.items()
        }
        return changed

    def absolute(self, path: str) -> str:
        if path.startswith("/"):
            return path
        return os.path.normpath(os.path.join(os.getcwd() if self.root is None else "/", path))

    def main_name(self, path: StrPath) -> str:
        """The name under which a file that the caller names is read and reported."""
        name = os.fspath(path)
        if name in ("-", "/dev/stdin"):
            return STDIN
        if name.startswith("/dev/fd/"):  # a shell's <(command)
            return f"<{name}>"
        if "\0" in name:
            raise ConfigError("a path cannot hold a NUL character", Origin(name), code="unreadable-file")
        return clean(name if self.root is None else self.absolute(name))

    def real(self, path: str) -> str:
        """Where a path is on this machine, with every symlink followed inside the root."""
        return self._prefix + (self._resolve(self.absolute(path)) or "/")

    def entry(self, path: str) -> str:
        """As `real`, but a symlink in the last place is not followed."""
        folder, _, name = self.absolute(path).rpartition("/")
        if folder not in self._real_folders:
            self._real_folders[folder] = self._prefix + self._resolve(folder)
        return f"{self._real_folders[folder]}/{name}"

    def _resolve(self, path: str) -> str:
        resolved, pending, hops = "", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                os.stat(f"{self._prefix}{resolved}/.")  # the kernel goes up only from a folder that exists
                resolved = resolved.rpartition("/")[0]
            elif name not in ("", "."):
                try:
                    target = os.readlink(f"{self._prefix}{resolved}/{name}")
                except OSError:  # not a link; whoever uses the path meets any other fault
                    resolved += f"/{name}"
                    continue
                hops += 1
                if hops > limits.SYMLINK_HOPS:
                    raise OSError(errno.ELOOP, "its symlinks form a loop")
                resolved = "" if target.startswith("/") else resolved
                pending += target.split("/")[::-1]
        return resolved

    def read(self, path: str) -> bytes:
        if self._overlay:
            place = self.entry(path)
            if place not in self._overlay and os.path.islink(place):
                place = self.real(path)
            if place in self._overlay:
                if (content := self._overlay[place]) is None:
                    raise FileNotFoundError(errno.ENOENT, "it does not exist")
                return content
        if path in self._missing:
            raise FileNotFoundError(errno.ENOENT, "it does not exist")
        if path not in self._contents:
            content = self._read_stream(path) if is_stream(path) else self._read_file(path)
            if len(content) > limits.FILE_BYTES:
                raise LimitError(f"the file is larger than {limits.FILE_BYTES >> 20} MiB", Origin(path))
            self._contents[path] = content
        return self._contents[path]

    def is_folder(self, path: str) -> bool:
        try:
            return os.path.isdir(self.real(path))
        except OSError:
            return False

    def read_optional(self, path: str) -> bytes | None:
        """A file's content, or None if it does not exist. Other failures raise `ConfigError`."""
        try:
            return self.read(path)
        except FileNotFoundError:
            if not self._overlay:
                self._missing.add(path)
            return None
        except OSError as error:
            raise unreadable(path, error) from None

    def changed_since_read(self, ignoring: Callable[[str], object]) -> str | None:
        """A file or folder that is no longer as this snapshot saw it. `ignoring` is for folders' entries."""
        now = Files(self.root)
        for path, content in (self._contents | dict.fromkeys(self._missing)).items():
            if not is_stream(path) and now.read_optional(path) != content:
                return path
        for real, names in self._listings.items():
            if any(not ignoring(name) for name in set(names) ^ set(_list_folder(real, real))):
                return real.removeprefix(self._prefix)
        return None

    def _read_stream(self, path: str) -> bytes:
        if path == STDIN:
            if sys.stdin is None:
                raise OSError(errno.EBADF, "standard input is closed")
            return sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        with open(path.removeprefix("<").removesuffix(">"), "rb") as stream:
            return stream.read(limits.FILE_BYTES + 1)

    def _link_target(self, path: str) -> str:
        real = self.real(path)
        if not os.path.lexists(real):
            inside = "" if self.root is None else " inside the root"
            target = real.removeprefix(self._prefix)
            raise OSError(errno.ENOLINK, f"it is a symlink to {target}, which does not exist{inside}")
        return real

    def refuse_broken_link(self, folder: str) -> None:
        """Go takes a folder whose link is broken for empty, but under a root its mount may be missing."""
        if self.root is not None and os.path.islink(self.entry(folder)):
            self._link_target(folder)

    def _read_file(self, path: str) -> bytes:
        real = self.entry(path)
        status = os.lstat(real)
        if stat.S_ISLNK(status.st_mode):
            real = self._link_target(path)
            status = os.lstat(real)
        if not stat.S_ISREG(status.st_mode):
            # Opening a FIFO would wait for ever, and a device may never end.
            kind = _KINDS.get(stat.S_IFMT(status.st_mode), "a device")
            raise OSError(errno.EINVAL, f"it is {kind}, not a regular file")
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, min(status.st_size, limits.FILE_BYTES) + 1)
            if len(content) != status.st_size:  # it was replaced meanwhile, or has no true size
                with open(descriptor, "rb", closefd=False) as rest:
                    content += rest.read(limits.FILE_BYTES + 1 - len(content))
            return content
        finally:
            os.close(descriptor)

    def toml(self, path: str, content: bytes) -> TomlSource:
        """Parse a file's content, once."""
        source = self._parsed.get((path, content))
        if source is None:
            source = self._parsed[path, content] = TomlSource(path, content)
        return source

    def names(self, folder: str) -> list[str]:
        """A folder's entries in byte order. What is not a folder has none, as in Go."""
        try:
            real = self.real(folder)
        except OSError:
            return []
        if real not in self._listings:
            self._listings[real] = _list_folder(real, folder)
        names = self._listings[real]
        if not self._overlay:
            return names
        inside = real.rstrip("/") + "/"
        changed = {
            path[len(inside) :]: data for path, data in self._overlay.items() if path.startswith(inside)
        }
        added = {name.partition("/")[0] for name, data in changed.items() if data is not None}
        deleted = {name for name, data in changed.items() if data is None}
        return _in_byte_order(list((set(names) | added) - deleted))


class Tally:
    """Counts the files of one load against the limits."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._bytes = 0

    def add(self, name: str, content: bytes) -> None:
        if name not in self._names:
            self._names.add(name)
            self._bytes += len(content)
        if len(self._names) > limits.FILES:
            raise LimitError(f"there are more than {limits.FILES:,} files", Origin(name))
        if self._bytes > limits.TOTAL_BYTES:
            raise LimitError(f"the files hold more than {limits.TOTAL_BYTES >> 20} MiB in all", Origin(name))


def _list_folder(real: str, name: str) -> list[str]:
    try:
        return _in_byte_order(os.listdir(real))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return []
        # containerd runs as root, so it sees the files in a folder that is closed to us.
        raise OSError(error.errno, f"{name}: {error.strerror}") from None


def _in_byte_order(names: list[str]) -> list[str]:
    return sorted(names) if "".join(names).isascii() else sorted(names, key=os.fsencode)


def is_stream(name: str) -> bool:
    return name == STDIN or name.startswith("</dev/fd/")


def clean(path: str) -> str:
    """Go's `filepath.Clean`."""
    cleaned = os.path.normpath(path)
    return cleaned[1:] if cleaned.startswith("//") else cleaned


def unreadable(path: str, error: OSError) -> ConfigError:
    """The error for a file that the caller named."""
    return ConfigError(
        f"cannot read the file: {why_unreadable(error)}",
        Origin(path),
        code="unreadable-file",
        help="check the path; under a root, write it as the node sees it",
    )


def why_unreadable(error: OSError) -> str:
    return "it does not exist" if error.errno == errno.ENOENT else str(error.strerror)
