"""Text in a key file, such as NetworkManager's, that is read otherwise than its author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._formats.key_files import KeyFileSource
from .._load.system_load import SystemLoad
from .._model.assignments import EFFECTIVE, traced_of
from .._model.codes import Code
from .._model.keys import format_key
from .any_program import is_sound
from .check import check
from .findings import Finding, finding
from .lost_settings import LINE_DROPPED

COMMENT_IN_VALUE = Code(
    "comment-in-value",
    "warning",
    "In a key file, a `# remark` after a value is no comment, but a part of the value.",
)


@check(LINE_DROPPED, COMMENT_IN_VALUE, needs=is_sound)
def key_file_traps(load: SystemLoad) -> Iterator[Finding]:
    """Lone carriage returns, and remarks after values. The program takes both as text, without an error."""
    key_files = {source for source in load.record.sources if isinstance(source, KeyFileSource)}
    for source in key_files:
        if found := re.search(r"\r(?=[^\r\n])", source.text):
            message = "a carriage return by itself ends no line, so what follows it is not read as one"
            help = "save the file with LF or CRLF line ends"
            yield finding(LINE_DROPPED, source.origin_at(found.start()), message, help)
    for entry in load.config.assignments:
        counts = entry.outcome in (EFFECTIVE, "deletes", "empty-ignored")
        if counts and traced_of(entry).source in key_files and re.search(r"\s#|.#\s", str(entry.value)):
            message = f"a key file has no comments after a value, so this is part of {format_key(entry.key)}"
            help = "put the remark on a line of its own"
            yield finding(COMMENT_IN_VALUE, entry.origin, message, help)
