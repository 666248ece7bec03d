"""Write a value as YAML that PyYAML and go-yaml read alike, with quotes only where either needs them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._model.keys import quote
from .._model.tuples import NamedTuple
from .go_yaml import untagged
from .render import format_value
from .yaml_parser import STANDARD, plain_tag

_NOT_PLAIN = re.compile(r"""^(?:[?:,\[\]{}#&*!|>'"%@` ]|-$|- |(?:---|\.\.\.)(?: |$))|: | #|[: ]$""")
_NOT_PLAIN_IN_BRACKETS = re.compile(r"[,\[\]{}:?]")


class Indentation(NamedTuple):
    """By how many spaces a file indents a mapping, and a list, beyond its key."""

    mapping: int = 2
    sequence: int = 2

    def of(self, value: Any) -> int:
        return self.mapping if isinstance(value, dict) else self.sequence


def has_members(value: Any) -> bool:
    return isinstance(value, (dict, list)) and bool(value)


def inline(value: Any, in_brackets: bool = False, style: str = "") -> str:
    """A value on one line. A string gets the quote in `style`, if that quote can hold the string."""
    if isinstance(value, dict):
        return "{" + ", ".join(inline_member(name, item) for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(inline(item, True, style) for item in value) + "]"
    if isinstance(value, float):
        return str(yaml.representer.SafeRepresenter().represent_float(value).value)
    if not isinstance(value, str):
        return format_value(value)
    if style == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return value if style != '"' and _may_be_plain(value, in_brackets) else quote(value)


def inline_member(part: str | int, value: Any, style: str = "") -> str:
    """A key with its value, or an item, as it stands between brackets."""
    text = inline(value, True, style)
    return text if isinstance(part, int) else f"{inline(part, True)}: {text}"


def _may_be_plain(text: str, in_brackets: bool) -> bool:
    if (
        not text.isprintable()
        or _NOT_PLAIN.search(text)
        or (in_brackets and _NOT_PLAIN_IN_BRACKETS.search(text))
    ):
        return False
    return plain_tag(text) == f"{STANDARD}str" and isinstance(untagged(text), str)


def block_lines(value: Any, indentation: Indentation, style: str = "") -> Iterator[str]:
    """The lines of a table or a list that has members. `style` is the quote for the list's own strings."""
    if isinstance(value, dict):
        for name, item in value.items():
            if has_members(item):
                yield f"{inline(name)}:"
                yield from (" " * indentation.of(item) + line for line in block_lines(item, indentation))
            else:
                yield f"{inline(name)}: {inline(item)}"
        return
    for item in value:
        first, *others = block_lines(item, indentation) if has_members(item) else [inline(item, False, style)]
        yield f"- {first}"
        yield from (f"  {line}" for line in others)


def block_scalar(text: str, style: str) -> tuple[str, list[str]] | None:
    """The header and the lines of a text in the style `|` or `>`. None if that style cannot hold the text."""
    body = text.removesuffix("\n")
    if not body or body[0] in " \n" or body[-1] in " \n" or not body.replace("\n", "").isprintable():
        return None
    style = "|" if "\n" in body else style  # `>` would join the lines
    return style + ("" if text.endswith("\n") else "-"), body.split("\n")
