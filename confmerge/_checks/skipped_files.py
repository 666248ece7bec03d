"""Files and folders of a `System` that are not read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from .._host.files import is_stream
from .._load.copies import FILE_NOT_IMPORTED, unplaced_copy
from .._load.system_load import SystemLoad
from .._model.codes import Code, Tag
from .._model.errors import Origin
from .any_program import is_sound, is_stray
from .check import check
from .findings import Finding, as_finding, finding
from .shared_codes import GLOB_MATCHES_NOTHING

FILE_NOT_READ = Code(
    "file-not-read",
    "warning",
    "The program does not read a file: it has the wrong suffix, lies in a folder that is not searched, or "
    "is a kubelet's main file that no `--config` names.",
    tags=[Tag.UNREAD_FILE],
)
FILE_SKIPPED = Code("file-skipped", "note", "A file is masked or disabled, or is a backup that is not read.")


@check(FILE_NOT_READ, FILE_SKIPPED)
def skipped_files(load: SystemLoad) -> Iterator[Finding]:
    for path, outcome, reason, _ in load.record.skipped:
        message = f"{load.name} does not read this file: {reason}"
        if outcome in ("masked", "disabled") or is_stray(load.names.get(path, "")):
            yield finding(FILE_SKIPPED, Origin(path), message, "nothing to do if that is meant")
        else:
            help = "rename it" if outcome == "wrong-suffix" else "put it where the drop-ins are read"
            yield finding(FILE_NOT_READ, Origin(path), message, f"{help}, or delete it")


@check(FILE_NOT_IMPORTED, in_proofs=False)
def drop_ins_of_a_copy(load: SystemLoad) -> Iterator[Finding]:
    """The caller has named a main file, and the drop-ins beside it are not among the files that were read."""
    files, main = load.files, load.definition.config
    if not main or load.definition.drop_ins:
        return
    main = files.main_name(main)
    if copy := unplaced_copy(files, main, load.record):
        yield as_finding(copy)
    elif load.usual_folder and not load.own_folders and not is_stream(main):
        beside = os.path.join(os.path.dirname(main), os.path.basename(load.usual_folder))
        with suppress(OSError):  # we may lack the right to list a folder that nothing reads
            if files.names(beside):
                message = f"the files in this folder are not read, since nothing names it to {load.name}"
                help = f"if they are its drop-ins, add --drop-ins {beside}"
                yield finding(FILE_NOT_IMPORTED, Origin(beside), message, help)


@check(GLOB_MATCHES_NOTHING, needs=is_sound, in_proofs=False)
def missing_folders(load: SystemLoad) -> Iterator[Finding]:
    """Drop-in folders that the caller has named, and that do not exist. The name may be a typo."""
    for folder in load.definition.drop_ins:
        if not load.files.is_folder(folder):
            help = "nothing to do if there are no drop-ins yet"
            yield finding(GLOB_MATCHES_NOTHING, Origin(folder), "there is no such folder", help)
