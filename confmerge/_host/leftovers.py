"""The names of a writer's own files, which a kill can leave behind."""

from __future__ import annotations

import re

TEMPORARY_FOLDER = ".confmerge-00.tmp"


def temporary_name(number: int) -> str:
    """For the new content of the step with this number. 0 is for whatever is no step."""
    return f".confmerge-{number}.tmp"


def backup_name(number: int) -> str:
    """For what the step with this number has replaced or deleted."""
    return f".confmerge-0{number}.tmp"


def is_temporary(name: str) -> bool:
    return re.fullmatch(r"\.confmerge-\d+\.tmp", name) is not None


def is_leftover(name: str) -> bool:
    """A temporary file, or an undo record."""
    return name.startswith(".confmerge-") and name.endswith((".tmp", ".undo"))
