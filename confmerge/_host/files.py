"""`Files`, through which all reading goes. It knows a node's root folder, and changes not yet written."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Optional, Union

from .._formats.documents import Document, Parsed
from .._formats.toml import TomlSource
from .._model import limits, log
from .._model.budget import Budget
from .._model.errors import UNREADABLE_FILE, ConfigError, LimitError, Origin
from .._model.secret_keys import NO_SECRET_KEYS
from .._model.tuples import NamedTuple
from .environment import expand_home
from .leftovers import is_leftover

Changes = Mapping[str, Optional[bytes]]  # what some paths are to hold; None deletes
Contents = dict[str, Optional[bytes]]  # what each path holds, or None for no such file or folder
StrPath = Union[str, os.PathLike[str]]
NameTest = Callable[[str], object]
STDIN = "<stdin>"
NULL_DEVICE = "/dev/null"
# A file under /proc/sys has the size 0, gives its value only to the first read, and refuses a huge one.
_CHUNK_BYTES = 2**16
_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}


class Files:
    """A snapshot of a node's files. Each file and folder is read once, so several loads see the same tree.

    Paths are written as the node sees them, and resolve inside `root`. `overlay` holds unwritten changes,
    by real path. Methods raise `OSError`, since only the caller knows which line of a config to blame.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        self.root = None if root is None else expand_home(root)
        if self.root is not None and not os.path.isdir(self.root):
            raise ConfigError("the root is not a folder", Origin(self.root), code=UNREADABLE_FILE)
        self._prefix = (self.root or "").rstrip("/")
        self.overlay: dict[str, bytes | None] = {}
        self._overlay_index: dict[str, dict[str, bool]] | None = None
        self.declared = NO_SECRET_KEYS  # the secret keys of the application whose files these are
        self._real_folders: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}
        self._missing: set[str] = set()
        self._listings: dict[str, list[str]] = {}
        self._relied_on: dict[str, set[NameTest]] = {}  # for each listing, which of its names matter
        self._parsed: dict[tuple[str, bytes, type], Any] = {}

    def with_changes(self, changes: Mapping[str, bytes | None]) -> Files:
        """A view of the same snapshot, as it would be after these writes. None deletes a file."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self))
        # A write goes through a symlink, and a deletion removes the link itself.
        changed.overlay = self.overlay | {
            (self.entry if content is None else self.real)(path): content for path, content in changes.items()
        }
        changed._overlay_index = None
        return changed

    def _changed_entries(self, real_folder: str) -> Mapping[str, bool]:
        """For each entry of a folder that the overlay concerns, whether it is there after the changes."""
        # The index lasts, or listing a thousand planned folders would take a million steps.
        if self._overlay_index is None:
            self._overlay_index = _entries_by_folder(self.overlay)
        return self._overlay_index.get(real_folder.rstrip("/"), {})

    @property
    def is_node(self) -> bool:
        """Whether the caller has said where on a node the files lie, with `--root` or `--as`."""
        return self.root is not None

    def sees(self, path: str, is_secret: bool = False) -> bool:
        """Whether this view covers a path, so that a file that is missing here is missing on the node too."""
        return True

    def name_of(self, node_path: str) -> str:
        """The name under which to read and report a path that is written in a config."""
        return node_path

    def on_node(self, name: str) -> str:
        """The path on the node of a file that is reported as `name`. This is the reverse of `name_of`."""
        return name

    def unread(self) -> list[str]:
        """The files that the caller gave as text, and that no load has read so far."""
        return []

    def absolute(self, path: str) -> str:
        """A path made absolute: against `/` under a root, and otherwise against the working directory."""
        if path.startswith("/"):
            return path
        return os.path.normpath(os.path.join(os.getcwd() if self.root is None else "/", path))

    def main_name(self, path: StrPath) -> str:
        """The name under which to read and report a file that the caller names. `~` is expanded."""
        name = expand_home(path)
        if name in ("-", "/dev/stdin"):
            return STDIN
        if name.startswith("/dev/fd/"):  # a shell's <(command)
            return f"<{name}>"
        if "\0" in name:
            raise ConfigError("a path cannot hold a NUL character", Origin(name), code=UNREADABLE_FILE)
        name = clean(name if self.root is None else self.absolute(name))
        # A folder that is really called ~ keeps its ./, since the name may be passed here again.
        return name if os.path.expanduser(name) == name else f"./{name}"

    def real(self, path: str) -> str:
        """Where a path is on this machine, with every symlink followed inside the root."""
        return self._prefix + self.resolved(path)

    def resolved(self, path: str) -> str:
        """A path as the node sees it, with every symlink followed."""
        return self.follow_links(self.absolute(path)) or "/"

    def entry(self, path: str) -> str:
        """As `real`, but a symlink in the last place is not followed."""
        folder, _, name = self.absolute(path).rpartition("/")
        if folder not in self._real_folders:
            self._real_folders[folder] = self._prefix + self.follow_links(folder)
        return f"{self._real_folders[folder]}/{name}"

    def follow_links(self, path: str) -> str:
        """Follow every symlink in an absolute path, without leaving the root. The result for `/` is empty."""
        resolved, pending, hops = "", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                os.stat(f"{self._prefix}{resolved}/.")  # the kernel goes up only from a folder that exists
                resolved = resolved.rpartition("/")[0]
            elif name not in ("", "."):
                try:
                    target = os.readlink(f"{self._prefix}{resolved}/{name}")
                except OSError:  # not a link; any other fault shows when the path is used
                    resolved += f"/{name}"
                    continue
                hops += 1
                if hops > limits.SYMLINK_HOPS:
                    raise OSError(errno.ELOOP, "its symlinks form a loop", self._prefix + path)
                resolved = "" if target.startswith("/") else resolved
                pending += target.split("/")[::-1]
        return resolved

    def read(self, path: str) -> bytes:
        if self.overlay:
            place = self.entry(path)
            if place not in self.overlay and os.path.islink(place):
                place = self.real(path)
            if place in self.overlay:
                if (content := self.overlay[place]) is None:
                    raise FileNotFoundError(errno.ENOENT, "it does not exist")
                return content
        if path in self._missing:
            raise FileNotFoundError(errno.ENOENT, "it does not exist")
        if path not in self._contents:
            try:
                content = self._read_stream(path) if is_stream(path) else self._read_file(path)
            except OSError as error:
                log.unreadable(path, why_unreadable(error))
                raise
            if content or not self.is_null(path):
                log.read(path)
            if len(content) > limits.FILE_BYTES:
                raise LimitError(f"the file is larger than {limits.FILE_BYTES >> 20} MiB", Origin(path))
            self._contents[path] = content
        return self._contents[path]

    def status(self, path: str, *, follow: bool = True) -> os.stat_result | None:
        """The status of what is on disk now, whatever the overlay holds. None if nothing is there."""
        try:
            return os.lstat(self.real(path) if follow else self.entry(path))
        except FileNotFoundError:
            return None

    def exists(self, path: str) -> bool:
        """Whether anything has this path, even a broken symlink."""
        return os.path.lexists(self.entry(path))

    def link(self, path: str) -> str | None:
        """A symlink's target as written. None for anything else."""
        entry = self.entry(path)
        return os.readlink(entry) if os.path.islink(entry) else None

    def is_program(self, path: str) -> bool:
        """Whether root could run the path: it is a file with any of its execute bits set."""
        return self.is_file(path) and bool(os.lstat(self.real(path)).st_mode & 0o111)

    def may_write(self, path: str) -> bool:
        """Whether this process may write to a path, or else to the nearest folder above it that exists."""
        real = self.real(path)
        while not os.path.lexists(real):
            real = os.path.dirname(real) or "."
        return os.access(real, os.W_OK)

    def is_folder(self, path: str) -> bool:
        """Whether a path is a folder now, or will be one once the overlay's files are written."""
        if self._is_kind(path, stat.S_IFDIR):
            return True
        with suppress(OSError):
            return bool(self.overlay) and any(self._changed_entries(self.real(path)).values())
        return False

    def is_file(self, path: str) -> bool:
        return self._is_kind(path, stat.S_IFREG)

    def is_null(self, path: str) -> bool:
        """Whether a path leads to /dev/null, which is the usual way to mask a file. It reads as empty.

        A root need not have that device, since the node has it.
        """
        try:
            real = self.real(path)
            return real.endswith("/null") and real in (NULL_DEVICE, self.real(NULL_DEVICE))
        except OSError:
            return False

    def _is_kind(self, path: str, kind: int) -> bool:
        try:
            return stat.S_IFMT(os.lstat(self.real(path)).st_mode) == kind
        except OSError:
            return False

    def read_optional(self, path: str) -> bytes | None:
        """A file's content, or None if it does not exist. Other failures raise `ConfigError`."""
        try:
            return self.read(path)
        except FileNotFoundError:
            if not self.overlay:
                self._missing.add(path)
            return None
        except OSError as error:
            raise unreadable(path, error, self.root) from None

    def dependencies(self) -> Dependencies:
        """The files and folder listings that have been read from this snapshot so far."""
        contents = self._contents | dict.fromkeys(self._missing)
        listings = {real: (self._listings[real], tuple(tests)) for real, tests in self._relied_on.items()}
        return Dependencies(self.root, contents, listings)

    def has(self, folder: str, name: str) -> bool:
        """Whether a folder holds this name. A plan does not go stale if the folder's other entries change."""
        return name in self.names(folder, name.__eq__)

    def _read_stream(self, path: str) -> bytes:
        if path == STDIN:
            if sys.stdin is None:
                raise OSError(errno.EBADF, "standard input is closed")
            return sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        with open(path.removeprefix("<").removesuffix(">"), "rb") as stream:
            return stream.read(limits.FILE_BYTES + 1)

    def _link_target(self, path: str) -> str:
        """The real path that a symlink leads to. Raises `OSError` if nothing is there."""
        real = self.real(path)
        if not os.path.lexists(real):
            inside = " inside the root" if self.is_node else ""
            target = real.removeprefix(self._prefix)
            raise OSError(errno.ENOLINK, f"it is a symlink to {target}, which does not exist{inside}")
        return real

    def refuse_broken_link(self, folder: str) -> None:
        """On a node's files, raise `OSError` if a folder is a broken symlink.

        Go takes such a folder for empty. But under a root, the link's target may only lack a mount.
        """
        if self.is_node and os.path.islink(self.entry(folder)):
            self._link_target(folder)

    def _read_file(self, path: str) -> bytes:
        if path == NULL_DEVICE:
            return b""
        real = self.entry(path)
        status = os.lstat(real)
        if not stat.S_ISREG(status.st_mode) and self.is_null(path):
            return b""
        if stat.S_ISLNK(status.st_mode):
            real = self._link_target(path)
            status = os.lstat(real)
        if not stat.S_ISREG(status.st_mode):
            # Opening a FIFO would wait for ever, and a device may never end.
            kind = _KINDS.get(stat.S_IFMT(status.st_mode), "a device")
            raise OSError(errno.EINVAL, f"it is {kind}, not a regular file")
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, min(status.st_size or _CHUNK_BYTES, limits.FILE_BYTES) + 1)
            if len(content) != status.st_size:  # the file has changed, or reports a false size
                while len(content) <= limits.FILE_BYTES and (more := os.read(descriptor, _CHUNK_BYTES)):
                    content += more
            return content
        finally:
            os.close(descriptor)

    def parse(self, path: str, content: bytes, format: type[Parsed], budget: Budget | None = None) -> Parsed:
        """Parse a file's content. The result is cached."""
        key = path, content, format
        source: Parsed | None = self._parsed.get(key)
        if source is None:
            source = self._parsed[key] = format.load(path, content, budget)
            source.declared = self.declared
        return source

    def documents(self) -> list[Document]:
        """Every file that has been parsed."""
        return list(self._parsed.values())

    def toml(self, path: str, content: bytes) -> TomlSource:
        return self.parse(path, content, TomlSource)

    def names(self, folder: str, matters: NameTest | None = None) -> list[str]:
        """A folder's entries in byte order. As in Go, a path that is no folder has no entries.

        `matters` tests a name. A plan goes stale if a name that passes the test comes or goes, and by
        default every name passes. The temporary files of a killed writer are listed only if `matters` is
        given and accepts them, as the test of a wide import does.
        """
        try:
            real = self.real(folder)
        except OSError:
            return []
        if real not in self._listings:
            self._listings[real] = _list_folder(real, folder)
        self._relied_on.setdefault(real, set()).add(matters or bool)
        names = [
            name for name in self._listings[real] if not is_leftover(name) or (matters and matters(name))
        ]
        if not (changed := self._changed_entries(real)):
            return names
        return in_byte_order([name for name in {*names, *changed} if changed.get(name, True)])


class Dependencies(NamedTuple):
    """What a plan was made from, so that a writer can tell whether the plan has gone stale.

    `contents` holds each file that was read, with None for a missing file. `listings` holds each folder by
    its real path, with its names and the tests for the names that matter.
    """

    root: str | None
    contents: Mapping[str, bytes | None]
    listings: Mapping[str, tuple[list[str], tuple[NameTest, ...]]]

    def changed(self, ignoring: Callable[[str], object]) -> str | None:
        """A file or folder that has changed since it was read, if any. `ignoring` tests real paths."""
        now = Files(self.root)
        for path, content in self.contents.items():
            if is_stream(path) or ignoring(now.entry(path)) or ignoring(now.real(path)):
                continue
            if now.read_optional(path) != content:
                return path
        for real, (names, tests) in self.listings.items():
            for name in set(names) ^ set(_list_folder(real, real)):
                if any(matters(name) for matters in tests) and not ignoring(os.path.join(real, name)):
                    return real.removeprefix((self.root or "").rstrip("/"))
        return None


def _entries_by_folder(overlay: Changes) -> dict[str, dict[str, bool]]:
    """For each folder, the entries that an overlay adds (True) or deletes. A file adds its folders too."""
    entries: dict[str, dict[str, bool]] = {}
    for path, content in overlay.items():
        folder, _, name = path.rpartition("/")
        entries.setdefault(folder, {})[name] = content is not None
        while content is not None and folder:
            folder, _, name = folder.rpartition("/")
            entries.setdefault(folder, {}).setdefault(name, True)
    return entries


def _list_folder(real: str, name: str) -> list[str]:
    try:
        return in_byte_order(os.listdir(real))
    except OSError as error:
        if error.errno != errno.ENOTDIR:  # a walk lists each entry, to tell files from folders
            log.unreadable(name, why_unreadable(error))
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return []
        # A folder that we may not list is not empty: containerd runs as root, and sees its files.
        raise OSError(error.errno, f"{name}: {error.strerror}") from None


def in_byte_order(names: list[str]) -> list[str]:
    return sorted(names) if "".join(names).isascii() else sorted(names, key=os.fsencode)


def is_stream(name: str) -> bool:
    """Whether a name from `Files.main_name` is that of standard input, or of a shell's `<(command)`."""
    return name == STDIN or name.startswith("</dev/fd/")


def clean(path: str) -> str:
    """Go's `filepath.Clean`."""
    cleaned = os.path.normpath(path)
    return cleaned[1:] if cleaned.startswith("//") else cleaned


def in_run(path: str) -> str:
    """The path with /var/run written as /run, even if a root lacks that link."""
    return path.removeprefix("/var") if f"{path}/".startswith("/var/run/") else path


def unreadable(path: str, error: OSError, root: str | None = None) -> ConfigError:
    """The error for a file that the caller named, and that cannot be read under `root`."""
    return ConfigError(
        f"cannot read the file: {why_unreadable(error)}",
        Origin(path),
        code=UNREADABLE_FILE,
        help="check the path"
        if root is None
        else "check the path; under a root, write it as the node sees it",
    )


@contextmanager
def naming_failures(root: StrPath | None, main: str) -> Iterator[None]:
    """Turn an `OSError` that no line of a config is to blame for into a `ConfigError`.

    The error's origin is the path that failed, or `main` if that is not known.
    """
    try:
        yield
    except OSError as error:
        path = str(error.filename or "").removeprefix(os.path.expanduser(root or "").rstrip("/")) or main
        raise ConfigError(
            f"cannot use this path: {why_unreadable(error)}",
            Origin(path),
            code=UNREADABLE_FILE,
            help="mend the path, or run as a user who can read it",
        ) from None


def why_unreadable(error: OSError) -> str:
    return "it does not exist" if error.errno == errno.ENOENT else str(error.strerror)
