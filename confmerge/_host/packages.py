"""Which version of a package a node has, as its files say: no program may be run to ask."""

from __future__ import annotations

import re
from contextlib import suppress

from .._base.errors import ConfigError
from .files import Files


def installed_version(files: Files, *packages: str) -> str | None:
    """Only dpkg keeps its list as text."""
    with suppress(ConfigError):
        status = b"\n" + (files.read_optional("/var/lib/dpkg/status") or b"")
        for package in packages:
            entry = status.partition(f"\nPackage: {package}\n".encode())[2].partition(b"\n\n")[0]
            version = re.search(rb"(?m)^Version: (?:\d+:)?([!-~]+)$", entry)
            if version and re.search(rb"(?m)^Status: \w+ ok installed$", entry):
                return version[1].decode()
    return None


def version_numbers(files: Files, package: str, folder: str, prefix: str = "") -> tuple[int, ...] | None:
    """A program's version, from dpkg or else from a name in its `folder` of private libraries.

    Such a name is `prefix` and then the version, on any distribution. An upgrade may leave older ones behind.
    """
    listed = installed_version(files, package)
    names = [prefix + listed] if listed else _private_libraries(files, folder)
    found = (re.match(rf"{re.escape(prefix)}(\d{{1,5}}(?:\.\d{{1,5}})*)", name) for name in names)
    return max((tuple(map(int, one[1].split("."))) for one in found if one), default=None)


def _private_libraries(files: Files, folder: str) -> list[str]:
    names = []
    with suppress(OSError, ConfigError):
        multiarch = [f"/usr/lib/{name}" for name in files.names("/usr/lib") if "-linux-" in name]
        for top in ("/usr/lib64", "/usr/lib", "/lib", *multiarch):
            names += files.names(f"{top}/{folder}")
    return names
