"""Find out which build of containerd a node has, when the user has not named it."""

from __future__ import annotations

from contextlib import suppress

from ..._distros.table import NO_DISTRO
from ..._host.files import Files
from ..._host.packages import installed_version
from ..._model.errors import ArgumentError, ConfigError
from ..._model.tuples import NamedTuple
from .._facts.distros import distro_owning
from .._facts.releases import parse_release
from .._facts.schema import Build
from .builds import AUTO, build_for
from .discovery import Launch, discover


class Installed(NamedTuple):
    """The build that is installed on a node, and how it was found.

    `source` is `binary` or `package`, or None if neither gave the build. `doubt` is the error that came from
    asking the binary, if that failed.
    """

    build: Build | None
    source: str | None
    doubt: ConfigError | None = None


def installed_build(files: Files, launch: Launch) -> Installed:
    """Find the installed build by running the binary, or else from the package manager's records.

    Only this machine's own binary is run, never one under a root.
    """
    distro, doubt = launch.distro.name if launch.distro else NO_DISTRO, None
    if files.root is None and launch.binary:
        try:
            return Installed(build_for(AUTO, files, distro=distro), "binary")
        except ConfigError as error:
            doubt = error
    if launch.binary and files.resolved(launch.binary) == "/usr/bin/containerd":
        version = installed_version(files, "containerd", "containerd.io") or ""
        if _is_release(version):
            return Installed(build_for(version, files, distro=distro), "package", doubt)
    return Installed(None, None, doubt)


def launch_with_main(files: Files, main: str) -> Launch | None:
    """How the node starts containerd, if it does so with this main file.

    The default path counts even if no unit or binary is found, since a pod may mount only /etc/containerd.
    """
    owner = distro_owning(files, main)
    launch = discover(files, owner.name if owner else NO_DISTRO, main=main)
    with suppress(OSError):  # if we may not read the node's main file, it is not the file that we were given
        if files.real(launch.main) == files.real(main):
            return launch
    return None


def _is_release(version: str) -> bool:
    try:
        parse_release(version)
    except ArgumentError:
        return False
    return True
