"""The folders under `config_path`: which folder a registry uses, and the hosts in that folder."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from functools import cached_property

from ..._formats.toml import TomlSource
from ..._host.files import Files, why_unreadable
from ..._load.reader import Reader
from ..._model import log
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin
from ..._model.tuples import NamedTuple
from .._facts.pulls import pull_traits
from .._facts.releases import Release
from .hosts import Host, PemFile
from .hosts_file import PANIC, HostsFile
from .names import DEFAULT, folder_names
from .presence import HOSTS_FILE

UNREADABLE_HOSTS_FILE = Code(
    "unreadable-hosts-file",
    "warning",
    "A registry's `hosts.toml` cannot be read. Either a file is where a folder should be, or the reverse, "
    "which makes the pull fail; or you have no permission to read it, so it cannot be judged.",
)
STALE_HOSTS_COPY = Code(
    "stale-hosts-copy",
    "warning",
    "A `hosts.toml` made by [`registry add`](registries.md#copies-of-_default) holds a copy of `_default`, "
    "or of the certificates in its folder, and the original has changed since. Run `confmerge sync`.",
)


# The Spegel mirror moves a root's existing folders into this subfolder, until Spegel is uninstalled.
SPEGEL_BACKUP = "_backup"


class Folder(NamedTuple):
    """One registry's folder under a root.

    `file` is None if hosts.toml is absent or empty. If `failure` is set, every pull that uses the folder
    fails.
    """

    path: str
    file: HostsFile | None
    loose: Host  # the certificate files that lie in the folder, in Docker's layout
    failure: ConfigError | None = None

    @property
    def hosts(self) -> list[Host]:
        """The hosts of hosts.toml. Without a usable file, one unnamed host with the loose certificates."""
        return self.file.hosts if self.file and self.file.hosts else [self.loose]

    @property
    def origin(self) -> Origin:
        return self.file.source.origin_at(0) if self.file else Origin(self.path)


class HostsFolders:
    """The registry folders under some roots, which are searched in order. Each folder is read once."""

    def __init__(self, files: Files, roots: list[str], release: Release) -> None:
        self.files, self.roots, self.release = files, roots, release
        self._reader = Reader(files)
        self._read: dict[str, Folder] = {}

    def after(self, changes: Mapping[str, bytes | None]) -> HostsFolders:
        """Return the same roots as they would be after these writes. None deletes a file."""
        return HostsFolders(self.files.with_changes(changes), self.roots, self.release) if changes else self

    @cached_property
    def paths(self) -> dict[str, None]:
        """Every entry of every root, in order. Raises `OSError` for a root that we may not read."""
        named = (posixpath.join(root, name) for root in self.roots for name in self.files.names(root))
        return dict.fromkeys(path for path in named if self._is_there(path))

    def _is_there(self, path: str) -> bool:
        """Whether an entry counts: a broken link does not, and a folder that is only planned does."""
        try:
            return bool(self.files.status(path)) or not self.files.exists(path)
        except OSError:
            return True

    @property
    def sources(self) -> list[TomlSource]:
        """The files read so far."""
        return [folder.file.source for folder in self._read.values() if folder.file]

    def matches(self, registry: str) -> list[str]:
        """Return the folders that match a registry, in order. The first is used, whatever it holds."""
        names = [*folder_names(registry), DEFAULT]
        if not pull_traits(self.release.number).reads_default_folder:
            names = [name for name in names if name != DEFAULT]
        paths = dict.fromkeys(posixpath.join(root, name) for root in self.roots for name in names)
        # A root that is a file matches too: containerd fails when it looks inside, and searches no further.
        return [path for path in paths if path in self.paths or posixpath.dirname(path) in self._plain_files]

    def used_for(self, registry: str) -> Folder | None:
        """Read the folder that a registry's pulls use, if there is one."""
        matches = self.matches(registry)
        if not matches:
            for root in self.roots:
                log.unreadable(posixpath.join(root, registry), "it does not exist")
            return None
        for path in matches[1:]:
            log.skipped(path, f"for {registry}, {matches[0]} is found first")
        return self.read(matches[0])

    @cached_property
    def _plain_files(self) -> set[str]:
        return set(filter(self.files.is_file, self.roots))

    def read(self, path: str) -> Folder:
        if path not in self._read:
            self._read[path] = self._load(path)
        return self._read[path]

    def _load(self, path: str) -> Folder:
        """Read a folder as `loadHostDir` in remotes/docker/config/hosts.go does."""
        name = posixpath.join(path, HOSTS_FILE)
        try:
            loose = self._loose_certificates(path)
            is_absent = self.files.status(name) is None and self.files.exists(name)  # a broken link
            content = b"" if is_absent else self._reader.read(name, TomlSource)
        except FileNotFoundError:
            content = b""
        except OSError as error:
            place = next((part for part in (posixpath.dirname(path), path) if self.files.is_file(part)), name)
            outcome = "it cannot be judged" if isinstance(error, PermissionError) else "its pulls fail"
            failure = ConfigError(
                f"cannot read {name}: {why_unreadable(error)}; {outcome}",
                Origin(place),
                code=UNREADABLE_HOSTS_FILE,
                help=f"config_path is a folder with a folder for each registry, which holds its {HOSTS_FILE}",
            )
            return Folder(path, None, Host(), failure)
        if not content:
            return Folder(path, None, loose)
        file = HostsFile(self._reader.parse(name, content, TomlSource), self.release)
        if file.fault:
            log.skipped(name, f"{self.release} rejects the file")
        return Folder(path, file, loose, file.fault if file.fault and file.fault.code == PANIC else None)

    def _loose_certificates(self, folder: str) -> Host:
        """Collect a folder's .crt, .cert and .key files, as `loadCertFiles` does."""
        paths = [posixpath.join(folder, name) for name in self.files.names(folder)]
        found = {path: PemFile(path, Origin(path)) for path in paths if not self.files.is_folder(path)}
        return Host(
            ca=tuple(file for path, file in found.items() if path.endswith(".crt")) or None,
            client=tuple(
                (file, found.get(path.removesuffix(".cert") + ".key", file))
                for path, file in found.items()
                if path.endswith(".cert")
            ),
        )
