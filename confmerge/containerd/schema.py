"""A release's keys, types and defaults, read from keys.txt."""

import json
import os
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from ..keys import Key
from ..sources import BUILT_IN
from ..tree import Node, same, trace
from .releases import Number, in_range

_ZEROS = {"string": "", "int": 0, "float": 0.0, "bool": False, "duration": "0s", "nanoseconds": "0s"}


class Field:
    """The type of one key.

    `kind` is a scalar's, `table`, `map` (free keys, typed by the field `*`), `any`, `[kind]` for an
    array, or `nothing` for a plugin without settings. A dump omits an `optional` key while it is unset.
    """

    def __init__(self, kind: str, written_default: Any = None) -> None:
        self.kind = kind.removesuffix("?")
        self.optional = kind.endswith("?")
        self.fields: dict[str, Field] = {}
        self.written_default = written_default

    @cached_property
    def default(self) -> Node:
        """Shared by every load, so never to be changed."""
        if self.kind == "table":
            shown = {name: field for name, field in self.fields.items() if field.kind != "nothing"}
            return Node(
                {name: field.default for name, field in shown.items() if not field.optional}, BUILT_IN, ()
            )
        if self.kind == "map":
            item, entries = self.fields["*"], self.written_default or {}
            zero = item.default.plain() if item.kind == "table" else None
            return trace({name: zero | entry if zero else entry for name, entry in entries.items()}, BUILT_IN)
        return trace(self.written_default or _ZEROS.get(self.kind, []), BUILT_IN)

    @cached_property
    def item(self) -> "Field":
        """The type of an array's items."""
        item = Field(self.kind[1:-1])
        item.fields = self.fields
        return item

    @cached_property
    def by_lower_name(self) -> dict[str, str]:
        return {name.lower(): name for name in self.fields}

    def child(self, part: str | int) -> "Field | None":
        if self.kind == "any":
            return self
        if self.kind.startswith("["):
            return self.item if isinstance(part, int) else None
        return self.fields.get("*" if self.kind == "map" else str(part))

    def find(self, *key: str | int) -> "Field | None":
        field: Field | None = self
        for part in key:
            field = field and field.child(part)
        return field

    def is_default(self, key: Key, value: Any) -> bool:
        """Whether a value is the built-in one at a key below, or in a new entry, its type's zero."""
        default = self.default.find(*key) or ((field := self.find(*key)) and field.default)
        return bool(default and same(default.plain(), value))

    def in_own_case(self, key: Key) -> Key:
        """The key with each known part in its declared letter case."""
        parts: list[str | int] = []
        field: Field | None = self
        for part in key:
            if field and field.kind == "table" and isinstance(part, str):
                part = field.by_lower_name.get(part.lower(), part)
            parts.append(part)
            field = field and field.child(part)
        return tuple(parts)

    def known_keys(self, key: Key = ()) -> Iterator[Key]:
        """Every key below this one, with `*` for a free key."""
        if self.kind == "map" and self.fields["*"].kind != "table":
            yield from ((*key, name) for name in self.written_default or ())
        for name, field in self.fields.items():
            yield (*key, name)
            yield from field.known_keys((*key, name))


@cache
def schema_of(number: Number) -> Field:
    """The root table of a release."""
    with open(os.path.join(os.path.dirname(__file__), "keys.txt"), encoding="utf-8") as file:
        rows = [line for line in file if line.strip() and not line.startswith("#")]
    parents = [Field("table")]
    for row in rows:
        depth = (len(row) - len(row.lstrip())) // 2
        if depth >= len(parents):
            continue  # its parent is not in this release
        del parents[depth + 1 :]
        name, kind, releases, default = [*row.strip().split(None, 3), "", ""][:4]
        if not in_range(releases or "all", number):
            continue
        parent, value = parents[depth], json.loads(default) if default else None
        if kind == "entry":
            entries = parent.written_default = parent.written_default or {}
            entries[name] = entries.get(name, {}) | value if isinstance(value, dict) else value
        else:
            parent.fields[name] = Field(kind, value)
            parents.append(parent.fields[name])
    return parents[0]
