"""Turn a user's name for a release into a `Build`: a number, a vendor's string, `auto` or a binary's path."""

from __future__ import annotations

import os
import re

from ..._distros.table import NO_DISTRO, distro_named
from ..._host.files import Files, StrPath
from .._facts.distros import distro_owning
from .._facts.releases import Release
from .._facts.schema import Build, upstream_build
from .._facts.vendors import vendor_of, with_additions

AUTO = "auto"


def build_for(
    release: StrPath | Release,
    files: Files,
    main: str | None = None,
    distro: str | None = None,
    *,
    successor_of: Build | None = None,
) -> Build:
    """Return the `Build` that `release` names. Only `auto` or a path runs a program.

    Without `distro`, the distribution is the one that owns `main`. A node keeps its vendor through an
    upgrade, so a bare release number takes the vendor of `successor_of`, the build before the upgrade.
    """
    if distro and distro != NO_DISTRO:
        distro_named(distro)
    elif not distro and main and (owner := distro_owning(files, main)):
        distro = owner.name
    if isinstance(release, Release):
        return with_additions(upstream_build(release), vendor_of("", distro))
    if isinstance(release, os.PathLike) or release == AUTO or _is_path(release):
        from .binary import ask_binary, find_binary  # brings in subprocess, systemd and the search of a node

        return ask_binary(
            files, find_binary(files, main, distro) if release == AUTO else os.fspath(release), distro
        )
    build = upstream_build(release)
    vendor = vendor_of(release, distro) or (successor_of.vendor if successor_of else None)
    return with_additions(build, vendor)


def _is_path(text: object) -> bool:
    """Whether a text is a path. Kubernetes' `containerd://1.7.27` and a `--version` line have slashes too."""
    return isinstance(text, str) and "/" in text and not re.match(r"\s*([\w-]+://|containerd\s)", text)
