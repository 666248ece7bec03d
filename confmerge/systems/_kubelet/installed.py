"""Find the kubelet's build: the one that the user names, or else the one that is installed on the node."""

from __future__ import annotations

import os
from contextlib import suppress

from ..._host.files import Files, StrPath
from ..._host.packages import installed_version
from ..._model.errors import ArgumentError, ConfigError
from ..._model.tuples import NamedTuple
from .builds import KubeletBuild, named_build

AUTO = "auto"
_PACKAGES_BINARY = "/usr/bin/kubelet"


class InstalledKubelet(NamedTuple):
    """The build that is installed on a node, and how it was found.

    `source` is `binary` or `package`, or None if neither gave the build. `doubt` is the error that came from
    asking the binary, if that failed.
    """

    build: KubeletBuild | None
    source: str | None
    doubt: ConfigError | None = None


def kubelet_build(asked: StrPath, files: Files, binary: str | None) -> KubeletBuild:
    """Return the build that a version, `auto` or a binary's path names. A version runs no program.

    `binary` is the program that the node's unit starts, which `auto` asks.
    """
    if not isinstance(asked, (str, os.PathLike)):
        raise ArgumentError("the kubelet's version must be a string", help='write it as in "1.30"')
    if isinstance(asked, str) and asked != AUTO and "/" not in asked:
        return named_build(asked)
    from .binary import ask_binary, missing_binary  # brings in subprocess

    if asked != AUTO:
        return ask_binary(files, os.fspath(asked))
    if not (binary and _is_kubelet(files, binary)):
        raise missing_binary(files, binary)
    return ask_binary(files, files.absolute(binary))


def installed_kubelet(files: Files, binary: str | None) -> InstalledKubelet:
    """Find the installed build by running the unit's binary, or else from the package manager's records.

    Only this machine's own binary is run, never one under a root.
    """
    doubt = None
    if not binary:
        return InstalledKubelet(None, None)
    if files.root is None and _is_kubelet(files, binary):
        try:
            return InstalledKubelet(kubelet_build(AUTO, files, binary), "binary")
        except ConfigError as error:
            doubt = error
    with suppress(OSError, ArgumentError):
        if files.resolved(binary) == _PACKAGES_BINARY:
            return InstalledKubelet(named_build(installed_version(files, "kubelet") or ""), "package", doubt)
    return InstalledKubelet(None, None, doubt)


def _is_kubelet(files: Files, path: str) -> bool:
    """Whether a unit's program is the kubelet itself, with or without a version in its name.

    A script such as start-kubelet.sh is never asked: it may ignore `--version`, and start the kubelet.
    """
    name = os.path.basename(path).removeprefix("kubelet")
    is_named = name != os.path.basename(path) and not name.strip("-_.v0123456789")
    return is_named and files.is_program(path)
