"""The comment that marks what confmerge wrote. docs/install.md documents its format."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from .._model.codes import Code, Tag
from .._model.errors import ConfigError
from .._model.sources import Source

NEWER_FORMAT = Code(
    "newer-format",
    "warning",
    "A newer confmerge wrote the file, so this one cannot tell whether it is up to date.",
)
NOT_OURS = Code(
    "not-ours", "error", "A file of that name is there, and confmerge did not write it.", tags=[Tag.REFUSAL]
)


FORMAT = 1
DROP_IN, GENERATED, IMPORT = "drop-in", "generated", "import"
MARK = re.compile(r"^# confmerge: (\{.*\})[ \t]*\r?(?:\n|\Z)", re.MULTILINE)
_DROP_IN_NOTICE = "# Written by `confmerge install`, which replaces it; `confmerge remove` takes it away.\n"


def mark(kind: str, **fields: Any) -> str:
    """One comment line. Fields that are empty are left out."""
    given = {name: value for name, value in fields.items() if value}
    return f"# confmerge: {json.dumps({'format': FORMAT, 'kind': kind, **given})}\n"


def drop_in_header(name: str, **fields: Any) -> str:
    return mark(DROP_IN, name=name, **fields) + _DROP_IN_NOTICE + "\n"


def without_header(text: str) -> str:
    found = MARK.match(text)
    rest = text[found.end() :] if found else text
    return rest.removeprefix(_DROP_IN_NOTICE).lstrip("\n") if found else rest


def read_mark(source: Source, found: re.Match[str] | None) -> dict[str, Any]:
    """A mark's fields, or none if the line only looks like one."""
    try:
        fields: dict[str, Any] = json.loads(found[1]) if found else {}
    except (ValueError, RecursionError):
        return {}
    if found and fields.get("format", FORMAT) != FORMAT:
        raise ConfigError(
            f"a newer confmerge wrote this, in format {fields['format']}",
            source.origin_at(found.start()),
            code=NEWER_FORMAT,
            help="upgrade confmerge",
        )
    return (
        {name: value for name, value in fields.items() if _is_valid_field(name, value)}
        if "format" in fields
        else {}
    )


def _is_valid_field(name: str, value: object) -> bool:
    """A field that an edit has damaged counts as missing."""
    is_text = isinstance(value, str) and not re.search("[\ud800-\udfff]", value)
    return is_text or name not in ("kind", "name", "parent", "pattern", "added")


def header_of(source: Source) -> dict[str, Any]:
    """The fields of a file that is ours, or none. A copy under another name belongs to whoever made it."""
    fields = read_mark(source, MARK.match(source.text))
    is_ours = fields.get("name") == os.path.splitext(os.path.basename(source.name))[0]
    return fields if is_ours and fields.get("kind") in (DROP_IN, GENERATED) else {}
