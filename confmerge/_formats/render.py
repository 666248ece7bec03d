"""Write values as JSON, or as TOML 1.0, which every containerd release reads."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterator
from typing import Any

from .._model.errors import ConfigError
from .._model.keys import Key, format_key, quote
from .._model.on_demand import json
from .._model.tree import Traced


def format_value(value: Any) -> str:
    """A plain value as TOML on one line. None gives `null`, which is not TOML and is meant for messages."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, dict):
        pairs = ", ".join(f"{format_key([name])} = {format_value(item)}" for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, (datetime.date, datetime.time)) else repr(value)


def to_toml(tree: Traced, show_origin: bool = False) -> str:
    """A table as a TOML file. With `show_origin`, a comment after each value says where it was set.

    A null is refused, but with `show_origin`, whose reader is a person, its line becomes a comment.
    """
    text = "".join(f"{line}\n" for line in _table_lines(tree, (), show_origin)).lstrip("\n")
    if "null" not in text or show_origin:
        return text
    for key, traced in tree.walk():
        if traced.value is None:
            message = f"{format_key(key)} is null, which TOML cannot hold"
            raise ConfigError(message, traced.origin, help="use JSON, as with --format json")
    return text


def _has_header(traced: Traced) -> bool:
    return traced.is_table or (
        traced.is_array and bool(traced.value) and all(item.is_table for item in traced.value)
    )


def _table_lines(table: Traced, key: Key, show_origin: bool, is_item: bool = False) -> Iterator[str]:
    def comment(traced: Traced) -> str:
        if not show_origin:
            return ""
        return "  # built-in default" if traced.is_built_in else f"  # {traced.origin.short}"

    def is_pair(name: str, traced: Traced) -> bool:
        # containerd 1.x cannot read a bracket in a header, as in an IPv6 address.
        return not _has_header(traced) or (("[" in name or "]" in name) and not show_origin)

    pairs = {name: traced for name, traced in table.value.items() if is_pair(name, traced)}
    if is_item:
        yield f"\n[[{format_key(key)}]]{comment(table)}"
    elif key and (pairs or not table.value):
        yield f"\n[{format_key(key)}]{'' if pairs else comment(table)}"
    for name, traced in pairs.items():
        if show_origin and any(inner.value is None for _, inner in traced.walk()):
            yield f"# {format_key([name])} = {format_value(traced.plain())}{comment(traced)}"
        elif show_origin and traced.is_array and traced.value:
            yield f"{format_key([name])} = ["
            yield from (f"  {format_value(item.plain())},{comment(item)}" for item in traced.value)
            yield "]"
        else:
            yield f"{format_key([name])} = {format_value(traced.plain())}{comment(traced)}"
    for name, traced in table.value.items():
        if name not in pairs:
            for child in traced.value if traced.is_array else [traced]:
                yield from _table_lines(child, (*key, name), show_origin, traced.is_array)


def jsonable(value: Any) -> Any:
    """A copy of a value that JSON can hold. Dates, times, `inf` and `nan` become their TOML text."""
    if isinstance(value, dict):
        return {name: jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [jsonable(item) for item in value]
    is_odd_float = isinstance(value, float) and not math.isfinite(value)
    return format_value(value) if is_odd_float or isinstance(value, (datetime.date, datetime.time)) else value


def to_json(value: Any) -> str:
    return json.dumps(jsonable(value), indent=2) + "\n"


def to_json_line(value: Any) -> str:
    return json.dumps(jsonable(value), separators=(",", ":")) + "\n"


def origins(tree: Traced) -> list[dict[str, Any]]:
    """The key and origin of each scalar, empty table and empty array, as entries for JSON output."""
    return [
        {"key": format_key(key), **traced.origin._asdict()}
        for key, traced in tree.walk()
        if key and next(traced.children(), None) is None
    ]
