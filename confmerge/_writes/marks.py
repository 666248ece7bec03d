"""The mark: a comment line that identifies what confmerge wrote. See docs/reference/stored-formats.md."""

from __future__ import annotations

import os
import re
from typing import Any

from .._model.codes import Code, Tag
from .._model.errors import ConfigError
from .._model.on_demand import json
from .._model.sources import Source

NEWER_FORMAT = Code(
    "newer-format",
    "warning",
    "A newer confmerge wrote the file in a format that this version cannot read, so this version cannot "
    "tell whether the file is up to date.",
)
NOT_OURS = Code(
    "not-ours",
    "error",
    "The file to be written or removed already exists, and confmerge did not write it.",
    tags=[Tag.REFUSAL],
)


FORMAT = 1
DROP_IN, GENERATED, IMPORT = "drop-in", "generated", "import"
MARK_START = "# confmerge: "
MARK = re.compile(rf"^{MARK_START}(\{{.*\}})[ \t]*\r?(?:\n|\Z)", re.MULTILINE)
_DROP_IN_NOTICE = "# Written by `confmerge install`, which replaces it; `confmerge remove` takes it away.\n"


def mark(kind: str, **fields: Any) -> str:
    """Return the comment line of a mark. Empty fields are left out."""
    given = {name: value for name, value in fields.items() if value}
    return f"{MARK_START}{json.dumps({'format': FORMAT, 'kind': kind, **given})}\n"


def drop_in_header(name: str, **fields: Any) -> str:
    """Return the top of a drop-in: its mark, a notice for people, and a blank line."""
    return mark(DROP_IN, name=name, **fields) + _DROP_IN_NOTICE + "\n"


def without_header(text: str) -> str:
    """Remove the mark, the notice and the blank lines that `drop_in_header` puts at the top of a text."""
    found = MARK.match(text)
    if not found:
        return text
    return text[found.end() :].removeprefix(_DROP_IN_NOTICE).lstrip("\n")


def read_mark(source: Source, found: re.Match[str] | None) -> dict[str, Any]:
    """Return the fields of a match of `MARK`, or an empty dict if there is no valid mark.

    A field that an edit has damaged counts as missing. A mark in a newer format raises `ConfigError`.
    """
    if not found:
        return {}
    try:
        fields: dict[str, Any] = json.loads(found[1])
    except (ValueError, RecursionError):
        return {}
    if "format" not in fields:
        return {}
    if fields["format"] != FORMAT:
        raise ConfigError(
            f"a newer confmerge wrote this, in format {fields['format']}",
            source.origin_at(found.start()),
            code=NEWER_FORMAT,
            help="upgrade confmerge",
        )
    return {name: value for name, value in fields.items() if _is_valid_field(name, value)}


def _is_valid_field(name: str, value: object) -> bool:
    """Whether a field is usable. The fields that hold text must be strings of valid Unicode."""
    is_text = isinstance(value, str) and not re.search("[\ud800-\udfff]", value)
    return is_text or name not in ("kind", "name", "parent", "pattern", "added")


def header_of(source: Source) -> dict[str, Any]:
    """Return the fields of the mark at the top of a file that confmerge wrote, or else an empty dict.

    The mark must hold the file's own name: a copy under another name belongs to whoever made the copy.
    """
    fields = read_mark(source, MARK.match(source.text))
    is_ours = fields.get("name") == os.path.splitext(os.path.basename(source.name))[0]
    return fields if is_ours and fields.get("kind") in (DROP_IN, GENERATED) else {}
