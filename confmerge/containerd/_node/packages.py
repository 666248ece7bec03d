"""What a package manager's own files say, where no program may be run to ask."""

from __future__ import annotations

import re
from contextlib import suppress

from ..._base.errors import ConfigError
from ..._host.files import Files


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
