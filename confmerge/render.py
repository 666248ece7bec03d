"""TOML 1.0, which every containerd reads, and JSON."""

import datetime
import json
import math
from collections.abc import Iterator
from typing import Any

from .collector import collector_paused
from .errors import ConfigError
from .keys import Key, format_key, quote
from .tree import Node


def format_value(value: Any) -> str:
    """A plain value as TOML on one line. JSON's null is for messages only."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, dict):
        pairs = ", ".join(f"{format_key([name])} = {format_value(item)}" for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else repr(value)


@collector_paused()
def to_toml(tree: Node, show_origin: bool = False) -> str:
    for key, node in tree.walk():
        if node.value is None:
            raise ConfigError(f"{format_key(key)} is null, which TOML cannot hold", node.origin)
    return "".join(f"{line}\n" for line in _table_lines(tree, (), show_origin)).lstrip("\n")


def _has_header(node: Node) -> bool:
    return node.is_table or (node.is_array and bool(node.value) and all(item.is_table for item in node.value))


def _table_lines(table: Node, key: Key, show_origin: bool, is_item: bool = False) -> Iterator[str]:
    def comment(node: Node) -> str:
        if not show_origin:
            return ""
        return "  # built-in default" if node.is_built_in else f"  # {node.origin.short}"

    pairs = {name: node for name, node in table.value.items() if not _has_header(node)}
    if is_item:
        yield f"\n[[{format_key(key)}]]{comment(table)}"
    elif key and (pairs or not table.value):
        yield f"\n[{format_key(key)}]{'' if pairs else comment(table)}"
    for name, node in pairs.items():
        if show_origin and node.is_array and node.value:
            yield f"{format_key([name])} = ["
            yield from (f"  {format_value(item.plain())},{comment(item)}" for item in node.value)
            yield "]"
        else:
            yield f"{format_key([name])} = {format_value(node.plain())}{comment(node)}"
    for name, node in table.value.items():
        if name not in pairs:
            for child in node.value if node.is_array else [node]:
                yield from _table_lines(child, (*key, name), show_origin, node.is_array)


def jsonable(value: Any) -> Any:
    """JSON has no dates, `inf` or `nan`, so those become their TOML text."""
    if isinstance(value, dict):
        return {name: jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [jsonable(item) for item in value]
    is_odd_float = isinstance(value, float) and not math.isfinite(value)
    return format_value(value) if is_odd_float or isinstance(value, datetime.date | datetime.time) else value


def to_json(value: Any) -> str:
    return json.dumps(jsonable(value), indent=2) + "\n"


def origins(tree: Node) -> list[dict[str, Any]]:
    """The origin of each scalar and each empty table or array, for JSON."""
    return [
        {"key": format_key(key), **node.origin._asdict()}
        for key, node in tree.walk()
        if key and next(node.children(), None) is None
    ]
