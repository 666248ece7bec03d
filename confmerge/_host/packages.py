"""Find the version of a package on a node from its files, without running any program."""

from __future__ import annotations

import re
from contextlib import suppress

from .._model.errors import ConfigError
from .files import Files, NameTest

_is_multiarch = re.compile("-linux-").search  # as in x86_64-linux-gnu


def installed_version(files: Files, *packages: str) -> str | None:
    """The version of the first of these packages that dpkg has installed.

    Other package managers are not asked, since only dpkg keeps its list as text.
    """
    with suppress(ConfigError):
        status = b"\n" + (files.read_optional("/var/lib/dpkg/status") or b"")
        for package in packages:
            entry = status.partition(f"\nPackage: {package}\n".encode())[2].partition(b"\n\n")[0]
            version = re.search(rb"(?m)^Version: (?:\d+:)?([!-~]+)$", entry)
            if version and re.search(rb"(?m)^Status: \w+ ok installed$", entry):
                return version[1].decode()
    return None


def version_numbers(files: Files, package: str, folder: str, prefix: str = "") -> tuple[int, ...] | None:
    """A program's version, from dpkg or else from a file name in its `folder` of private libraries.

    On every distribution, such a name is `prefix` followed by the version. The highest version counts,
    since an upgrade may leave older files behind.
    """
    versioned = re.compile(rf"{re.escape(prefix)}(\d{{1,5}}(?:\.\d{{1,5}})*)").match
    listed = installed_version(files, package)
    names = [prefix + listed] if listed else _private_libraries(files, folder, versioned)
    versions = (found[1] for found in map(versioned, names) if found)
    return max((tuple(map(int, version.split("."))) for version in versions), default=None)


def _private_libraries(files: Files, folder: str, matters: NameTest) -> list[str]:
    names = []
    with suppress(OSError, ConfigError):
        multiarch = filter(_is_multiarch, files.names("/usr/lib", _is_multiarch))
        for top in ("/usr/lib64", "/usr/lib", "/lib", *(f"/usr/lib/{name}" for name in multiarch)):
            names += files.names(f"{top}/{folder}", matters)
    return names
