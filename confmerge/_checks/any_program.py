"""The checks that hold for any program: its faults, and drop-ins that nobody meant to be read."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._load.editor_files import is_editor_file
from .._load.load import Load
from .._model.codes import Code
from .check import check
from .findings import Finding, finding, from_error

STRAY_FILE = Code(
    "stray-file",
    "warning",
    "The program reads a backup, a README, a hidden file or a file under `disabled/` as a drop-in.",
)
_PUT_ASIDE = "bak|backup|old|new|orig|save|sav|tmp|rej|disabled|off|example|sample|dist"
_STRAY_NAMES = (
    r"(#|\.sw[a-p])\Z",  # an editor's, in forms that `is_editor_file` is not sure of
    r"\.(rpm(save|new|orig)|(dpkg|ucf)-\w+|pac(new|save)|apk-new)([._-]?\d[\w.-]*)?\Z",  # a package manager's
    rf"\.(\w+[_-])?({_PUT_ASIDE})([._-]?\d[\w.-]*)?\Z",  # a.conf.bak2, a.conf_old
    r"(\.conf[._-]\d[\w.-]*|(\.backup|[.-]bak|[.-]orig| copy( \d+)?)\.\w+)\Z",  # a.conf.1, a.bak.conf
    r"\.(md|txt|rst)\Z|(^|/)(readme|license\Z)",  # notes
    r"(^|/)(\.|(disabled|old|bak|backups?|archive|examples?|unused)/)",  # hidden, or parked in a folder
)


def is_stray(name: str) -> bool:
    """Whether a path below a drop-in folder looks as if nobody meant it to be read."""
    return is_editor_file(name) or bool(re.search("|".join(_STRAY_NAMES), name, re.IGNORECASE))


def is_sound(load: Load) -> bool:
    """While a file has a fault, what the other files do to each other is not worth reporting."""
    return not load.record.faults


@check()
def load_faults(load: Load) -> Iterator[Finding]:
    return map(from_error, load.record.faults)


@check(STRAY_FILE)
def stray_files(load: Load) -> Iterator[Finding]:
    for source in load.record.sources:
        # Below `..2026_01_01`, a walk meets the real files of a mounted ConfigMap, which its links repeat.
        if is_stray(name := load.drop_in_names.get(source.name, "")) and not name.startswith(".."):
            message = (
                f"this looks like a backup, a note or a hidden file, but {load.name} reads it as a drop-in"
            )
            yield finding(STRAY_FILE, source.origin_at(0), message, "move it out of the drop-in folder")
