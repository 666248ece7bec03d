"""What an install needs of the node, and the node lacks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from ..._base.errors import ConfigError
from ..._report.findings import Finding, with_source_lines
from .._facts.distros import NO_DISTRO, distro_owning
from .._generated.originals import at_originals
from .._load.prediction import Prediction
from .discovery import discover
from .host import Host
from .programs import missing_programs
from .startup_files import check_startup_files


def newly_missing(before: Prediction, after: Prediction) -> list[Finding]:
    """Only warnings, since an operator may copy its programs and files afterwards."""
    with suppress(OSError, ConfigError):  # what cannot be seen is not missing
        owner = distro_owning(after.files, after.main)
        daemon = discover(after.files, owner.name if owner else NO_DISTRO)
        old, new = Host(before, daemon), Host(after, daemon)
        if new.shows_programs:
            known = set(_missing(old))
            # The main file gains our import, which moves its lines.
            fresh = [found for found in _missing(new) if found not in known and found.file != after.main]
            return with_source_lines((replace(found, severity="warning") for found in fresh), new.sources)
    return []


def _missing(host: Host) -> Iterator[Finding]:
    findings = chain(missing_programs(host.prediction, host.daemon), check_startup_files(host))
    yield from at_originals(findings, host.prediction)
