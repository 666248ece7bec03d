"""Split a person's TOML file into sections and entries, each with its comments and its value as written.

tomlkit is given one section at a time. Given a whole file, it would regroup the tables, and attach the
comments above a header to the table before.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import tomlkit
from tomlkit.container import Container
from tomlkit.items import Item, Table

from .._model.keys import Key
from .toml import TomlSource
from .toml_edit import with_lf


@dataclass
class KeyValue:
    """One `key = value`. `above` holds the blank and comment lines before it."""

    key: Key
    item: Item
    above: str = ""
    indent: str = ""
    comment: str = ""


@dataclass
class Section:
    """A header and the entries under it. The first section of a file has no header."""

    key: Key
    header: str = ""
    above: str = ""
    indent: str = ""
    comment: str = ""
    entries: list[KeyValue] = field(default_factory=list)


def read_sections(source: TomlSource) -> tuple[list[Section], str]:
    """The sections of a valid file, and the comments at its end, all with LF line ends."""
    text = source.text
    sections, start, above = [Section(())], 0, ""
    for key, span in [*source.scan.headers, (None, None)]:
        end = text.rfind("\n", 0, span.start) + 1 if span else len(text)
        for part in _parts(tomlkit.parse(with_lf(text[start:end])), sections[-1].key):
            if isinstance(part, str):
                above += part
            else:
                part.above, above = above, ""
                sections[-1].entries.append(part)
        if key is not None and span:
            start = text.find("\n", span.end) + 1 or len(text)
            comment = text[span.end : start].rstrip()
            sections.append(Section(key, text[span.start : span.end], above, text[end : span.start], comment))
            above = ""
    return sections, above


def members(entry: KeyValue) -> list[KeyValue]:
    """The keys of an inline table as entries of their own. The first entry gets the table's comments."""
    parts = list(_parts(entry.item.value, entry.key))
    entries = [part for part in parts if isinstance(part, KeyValue)]
    for member in entries:
        member.indent = entry.indent
    inner = [f"{entry.indent}{part.strip()}\n" for part in parts if isinstance(part, str) and "#" in part]
    entries[0].above = entry.above + "".join(inner)
    entries[0].comment += entry.comment
    return entries


def _parts(container: Container, prefix: Key) -> Iterator[KeyValue | str]:
    """Each `key = value` in a tomlkit container, and as text the comments and blank lines between them."""
    for key, item in container.body:
        if key is None:
            yield item.as_string()
        elif isinstance(item, Table):  # a dotted key
            yield from _parts(item.value, (*prefix, key.key))
        else:
            trivia = item.trivia
            comment = trivia.comment and (trivia.comment_ws or " ") + trivia.comment
            yield KeyValue((*prefix, key.key), item, indent=trivia.indent, comment=comment)
