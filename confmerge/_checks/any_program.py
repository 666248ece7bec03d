"""The checks that hold for any program: the faults of its load, and stray files that it reads as drop-ins."""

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
    r"(#|\.sw[a-p])\Z",  # editors' files, in forms that `is_editor_file` does not match
    r"\.(rpm(save|new|orig)|(dpkg|ucf)-\w+|pac(new|save)|apk-new)([._-]?\d[\w.-]*)?\Z",  # left by a package
    rf"\.(\w+[_-])?({_PUT_ASIDE})([._-]?\d[\w.-]*)?\Z",  # a.conf.bak2, a.conf_old
    r"(\.conf[._-]\d[\w.-]*|(\.backup|[.-]bak|[.-]orig| copy( \d+)?)\.\w+)\Z",  # a.conf.1, a.bak.conf
    r"\.(md|txt|rst)\Z|(^|/)(readme|license\Z)",  # notes
    r"(^|/)(\.|(disabled|old|bak|backups?|archive|examples?|unused)/)",  # hidden, or parked in a folder
)


def is_stray(name: str) -> bool:
    """Whether a path below a drop-in folder looks as if nobody meant it to be read."""
    return is_editor_file(name) or bool(re.search("|".join(_STRAY_NAMES), name, re.IGNORECASE))


def is_sound(load: Load) -> bool:
    """Whether the load has no fault. While it has one, how the files override each other is not reported."""
    return not load.record.faults


@check()
def load_faults(load: Load) -> Iterator[Finding]:
    """Each fault of the load, as an error."""
    return map(from_error, load.record.faults)


@check(STRAY_FILE)
def stray_files(load: Load) -> Iterator[Finding]:
    skipped = {entry.file for entry in load.record.skipped}
    for source in load.sources:
        name = load.drop_in_names.get(source.name)
        # A mounted ConfigMap keeps its real files in a hidden folder such as `..2026_01_01`.
        if name and source.name not in skipped and is_stray(name) and not name.startswith(".."):
            message = (
                f"this looks like a backup, a note or a hidden file, but {load.name} reads it as a drop-in"
            )
            yield finding(STRAY_FILE, source.origin_at(0), message, "move it out of the drop-in folder")
