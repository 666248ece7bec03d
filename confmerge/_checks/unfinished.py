"""Where a main file's undo record lies, and the check for one, which shows that a change is unfinished."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from .._host.files import Files, is_stream
from .._load.load import Load
from .._model.codes import Code
from .._model.errors import Origin
from .check import check
from .findings import Finding, finding

UNFINISHED_CHANGE = Code(
    "unfinished-change",
    "warning",
    "A command that writes was killed, or is still running, so the files may hold a part of its change. "
    "The next such command [finishes or undoes it](restart.md#after-a-kill).",
)


def record_places(files: Files, main: str) -> Iterator[str]:
    """The paths on the node at which the undo record may lie: beside the main file, then in each parent."""
    folder, name = os.path.split(name_on_node(files, files.entry(main)))
    while True:
        yield os.path.join(folder, f".confmerge-{name.replace('.', '-')}.undo")
        if folder == "/":
            return
        folder, name = os.path.dirname(folder), f"{os.path.basename(folder)}-{name}"


def name_on_node(files: Files, real: str) -> str:
    """The node's name for a path on this machine."""
    return real.removeprefix(files.real("/").rstrip("/")) or "/"


def find_record(files: Files, main: str) -> str | None:
    """The path of the main file's undo record, or None if there is none."""
    return next(filter(files.exists, record_places(files, main)), None)


def unfinished(files: Files, main: str) -> list[Finding]:
    """A finding if the main file has an undo record."""
    with suppress(OSError):  # such as a symlink loop, which the load reports
        if not is_stream(main) and (path := find_record(files, main)):
            message = "a change was interrupted or is still under way, so the files may hold a part of it"
            help = "run the same confmerge command again; it finishes the change, or undoes it"
            return [finding(UNFINISHED_CHANGE, Origin(path), message, help)]
    return []


@check(UNFINISHED_CHANGE, in_proofs=False)
def unfinished_change(load: Load) -> list[Finding]:
    return unfinished(load.files, load.main)
