"""Conditions for `@check(needs=...)`. On a load that fails them, a check would only echo a fault."""

from __future__ import annotations

from ..._load.imports import MISSING_IMPORT
from ..._model.codes import Tag
from .._load.load import ContainerdLoad


def is_read_whole(load: ContainerdLoad) -> bool:
    """Whether every file that was found could be read, so that the merged tree is what its author meant."""
    return not load.is_misread and not any(fault.code in Tag.STOPS_READING for fault in load.record.faults)


def has_usable_version(load: ContainerdLoad) -> bool:
    return not any(fault.code in Tag.WRONG_VERSION for fault in load.record.faults)


def is_read(load: ContainerdLoad) -> bool:
    """Whether the settings can be judged. Most checks need this."""
    return is_read_whole(load) and has_usable_version(load)


def misses_an_import(load: ContainerdLoad) -> bool:
    """Whether an imported file is missing. A runtime or a type that is not found may be in that file."""
    return any(fault.code == MISSING_IMPORT for fault in load.record.faults)
