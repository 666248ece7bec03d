"""The folders under `config_path`: which one a registry gets, and the hosts in it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from ..._formats.toml import TomlSource
from ..._host.files import Files, why_unreadable
from ..._load.reader import Reader
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin
from .._facts.pulls import pull_traits
from .._facts.releases import Release
from .hosts import Host, PemFile
from .hosts_file import PANIC, HostsFile
from .names import DEFAULT, folder_names
from .presence import HOSTS_FILE

UNREADABLE_HOSTS_FILE = Code(
    "unreadable-hosts-file",
    "warning",
    "A file stands where a folder should, or the reverse, which fails the pull. Or the folder is closed "
    "to you.",
)


SPEGEL_BACKUP = "_backup"  # where that mirror keeps the folders that it found, until it is uninstalled


class Folder(NamedTuple):
    """`file` is None if hosts.toml is absent or empty. With a `failure`, every pull fails."""

    path: str
    file: HostsFile | None
    loose: Host  # the certificates that lie in it, as Docker has them
    failure: ConfigError | None = None

    @property
    def hosts(self) -> list[Host]:
        return self.file.hosts if self.file and self.file.hosts else [self.loose]

    @property
    def origin(self) -> Origin:
        return self.file.source.origin_at(0) if self.file else Origin(self.path)


class HostsFolders:
    """Some roots such as /etc/containerd/certs.d, in the order searched. Each folder is read once."""

    def __init__(self, files: Files, roots: list[str], release: Release) -> None:
        self.files, self.roots, self.release = files, roots, release
        self._reader = Reader(files)
        self._read: dict[str, Folder] = {}

    def after(self, changes: Mapping[str, bytes | None]) -> HostsFolders:
        """The same roots once these files are written. None deletes."""
        return HostsFolders(self.files.with_changes(changes), self.roots, self.release) if changes else self

    @cached_property
    def paths(self) -> dict[str, None]:
        """Every entry of every root, in order. Raises `OSError` for a root that is closed to us."""
        named = (posixpath.join(root, name) for root in self.roots for name in self.files.names(root))
        return dict.fromkeys(path for path in named if self._is_there(path))

    def _is_there(self, path: str) -> bool:
        try:  # a broken link is not, and a folder that is yet to be written is
            return bool(self.files.status(path)) or not self.files.exists(path)
        except OSError:
            return True

    @property
    def sources(self) -> list[TomlSource]:
        """The files read so far."""
        return [folder.file.source for folder in self._read.values() if folder.file]

    def matches(self, registry: str) -> list[str]:
        """The folders that fit a registry. The first one counts, whatever it holds."""
        names = [*folder_names(registry), DEFAULT]
        if not pull_traits(self.release.number).reads_default_folder:
            names = [name for name in names if name != DEFAULT]
        paths = dict.fromkeys(posixpath.join(root, name) for root in self.roots for name in names)
        # Looking inside a root that is a file is an error, which ends the search.
        return [path for path in paths if path in self.paths or posixpath.dirname(path) in self._plain_files]

    @cached_property
    def _plain_files(self) -> set[str]:
        return set(filter(self.files.is_file, self.roots))

    def read(self, path: str) -> Folder:
        if path not in self._read:
            self._read[path] = self._load(path)
        return self._read[path]

    def _load(self, path: str) -> Folder:
        """As `loadHostDir` in remotes/docker/config/hosts.go."""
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
        return Folder(path, file, loose, file.fault if file.fault and file.fault.code == PANIC else None)

    def _loose_certificates(self, folder: str) -> Host:
        """As `loadCertFiles`."""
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
