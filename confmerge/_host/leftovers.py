"""The names of a writer's temporary files, which stay behind if the writer is killed."""

from __future__ import annotations

import re

TEMPORARY_FOLDER = ".confmerge-00.tmp"


def temporary_name(number: int) -> str:
    """The file for the new content of the step with this number. 0 is for a write outside any step."""
    return f".confmerge-{number}.tmp"


def backup_name(number: int) -> str:
    """The file that keeps what the step with this number has replaced or deleted."""
    return f".confmerge-0{number}.tmp"


def is_temporary(name: str) -> bool:
    return re.fullmatch(r"\.confmerge-\d+\.tmp", name) is not None


def is_leftover(name: str) -> bool:
    """Whether a name is that of a writer's temporary file or undo record."""
    return name.startswith(".confmerge-") and name.endswith((".tmp", ".undo"))
