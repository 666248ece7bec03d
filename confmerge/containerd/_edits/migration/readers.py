"""Which releases a migration is for: the one named, the node's own, or else all that may read the files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal

from ...._distros.table import NO_DISTRO
from ...._host.files import Files, StrPath, naming_failures
from ...._load.imports import MISSING_IMPORT
from ...._model.codes import Tag
from ...._model.errors import ArgumentError, ConfigError, Origin
from ...._model.tuples import NamedTuple
from ...._writes.draft import Draft
from ...._writes.writer import Target, Writer
from ..._facts.key_history import RECORDED_RELEASES, span_of
from ..._facts.schema import Build, upstream_build
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._load.versions import UNSUPPORTED_VERSION
from ..._node.builds import build_for
from ..._node.discovery import Launch, discover
from ..._node.release import installed_build, launch_with_main
from ..._node.running import ContainerdDaemon

NAME_THE_RELEASE = "add --containerd with the release that reads these files, or with auto"


class Readers(NamedTuple):
    """The builds that may read a main file, oldest first. `grounds` says how they were chosen.

    | `grounds` | Means |
    |---|---|
    | `named` | The user named one build |
    | `installed` | One build was found on the node |
    | `untold` | The node has a containerd, whose release cannot be told |
    | `no-node` | No containerd on the node reads the file |
    """

    main: str
    builds: list[Build]
    grounds: Literal["named", "installed", "untold", "no-node"]
    node_main: str | None  # the main file of the node's containerd: `main`, or a file that imports `main`

    @property
    def is_guessed(self) -> bool:
        return self.grounds in ("untold", "no-node")

    @property
    def importer(self) -> str | None:
        """The node's main file, if `main` is only one of its drop-ins."""
        return None if self.node_main == self.main else self.node_main

    def refuse_a_drop_in(self, why: str) -> None:
        """Raise if `main` is only a drop-in of the node. `why` says why the main file is needed."""
        if self.importer:
            message = f"this is a drop-in of the node's containerd, and {why}"
            help = f"give the main file, {self.importer}; its imports are changed with it"
            raise ArgumentError(message, Origin(self.main), help=help)

    def loads(self, files: Files) -> list[ContainerdLoad]:
        """The loads of the builds that accept the files. Raises if none does."""
        loads = [ContainerdLoad(files, self.main, build) for build in self.builds]
        return [load for load in loads if not load.record.faults] or [loads[-1].accepted()]

    def of_version(self, version: int) -> list[Build]:
        """The builds that can read a config version, in the order of `best_first`.

        Raises if the named build cannot read the version, or if the node's containerd may be unable to.
        """
        unable = [build.release for build in self.builds if build.release.highest_version < version]
        if not unable or self.grounds == "no-node":
            return best_first(self.builds, version)
        if self.grounds == "named":
            raise ArgumentError(f"{unable[0]} cannot read config version {version}")
        if self.grounds == "installed":
            message = f"this node has {unable[0]}, which cannot read config version {version}"
            help = "upgrade containerd first; or name the release that will read the files with --containerd"
        else:
            message = f"this node's release is not known, and {span_of(unable)} cannot read version {version}"
            help = "add --containerd RELEASE, or --containerd auto to run the node's binary"
        message += "; nothing was written"
        raise ConfigError(message, Origin(self.main), code=UNSUPPORTED_VERSION, help=help)


def writer_for(
    root: StrPath | None, main: str, release: StrPath | None, planner: Callable[[Files, Readers], Draft]
) -> Writer:
    """A migration's `Writer`. Each draft looks at the node anew, since its release may change meanwhile."""
    named = None if release is None else build_for(release, Files(root), main)

    def find() -> Readers:
        with naming_failures(root, main):
            # Use a separate snapshot, so that a plan does not go stale when some package is installed.
            return _find_readers(Files(root), main, named)

    readers = find()
    daemon = ContainerdDaemon(
        root, readers.node_main or main, readers.builds[-1], JUDGE, is_guessed=readers.is_guessed
    )
    return Writer(Target(root, main, daemon), lambda files: planner(files, find()))


def _find_readers(files: Files, main: str, named: Build | None) -> Readers:
    """Find the readers of a main file. Nothing under a root is run.

    Unless the user has `named` a build, the node's build is found as `doctor` finds it.
    """
    launch = launch_with_main(files, main)
    node_main = main if launch else None
    if not launch and (launch := _launch_importing(files, main)):
        node_main = launch.main
    if named:
        return Readers(main, [named], "named", node_main)
    if not (launch and node_main):
        return Readers(main, recorded_builds(), "no-node", None)
    if installed := installed_build(files, launch).build:
        return Readers(main, [installed], "installed", node_main)
    distro = launch.distro.name if launch.distro else NO_DISTRO
    builds = [build_for(release, files, distro=distro) for release in RECORDED_RELEASES]
    version = _highest_needed(ContainerdLoad(files, node_main, builds[-1]))
    able = [build for build in builds if build.release.highest_version >= version]
    return Readers(main, able, "untold", node_main)


def _highest_needed(load: ContainerdLoad) -> int:
    """The config version that a release must be able to read in order to start with this main file."""
    declared = load.versions.declared.get(load.main)
    return min(int(declared.value), load.release.highest_version) if declared else 1


def _launch_importing(files: Files, path: str) -> Launch | None:
    """How the node starts a containerd whose config imports `path`, if it has one.

    A distribution's containerd is tried first, and then a plain containerd, which may run beside it.
    """
    for distro in (None, NO_DISTRO):
        with suppress(OSError, ConfigError):  # a config that cannot be read is passed over
            launch = discover(files, distro)
            sources = ContainerdLoad(files, launch.main, recorded_builds()[-1]).record.sources
            if files.real(path) in (files.real(source.name) for source in sources):
                return launch
    return None


def recorded_builds() -> list[Build]:
    return list(map(upstream_build, RECORDED_RELEASES))


def best_first(builds: Iterable[Build], version: int) -> list[Build]:
    """The builds that read a config version, starting with the newest that was made for it."""
    able = [build for build in builds if build.release.highest_version >= version]
    return sorted(
        able, key=lambda build: (-build.release.highest_version, build.release.number), reverse=True
    )


def first_that_loads(files: Files, main: str, builds: list[Build]) -> ContainerdLoad:
    """The load of the first build that accepts the files, or else the first build's failed load.

    A failed load is of use, since a migration can mend files of mixed versions. Raises if a file is missing
    or cannot be read.
    """
    first = ContainerdLoad(files, main, builds[0])
    for fault in first.record.faults:
        if fault.code in Tag.STOPS_READING or fault.code == MISSING_IMPORT:
            raise fault
    if not first.record.faults:
        return first
    others = (ContainerdLoad(files, main, build) for build in builds[1:])
    return next((other for other in others if not other.record.faults), first)


def as_loaded_by(build: Build, load: ContainerdLoad) -> ContainerdLoad:
    """The files of `load`, as `build` loads them."""
    return load if load.build == build else ContainerdLoad(load.files, load.main, build)
