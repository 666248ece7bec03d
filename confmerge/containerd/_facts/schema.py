"""A release's keys, types and defaults, read from keys.txt."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import tomli

from ..._model.keys import Key
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, same, trace
from ..._model.tuples import NamedTuple
from .releases import Number, Release, in_range, parse_release

_ZEROS = {"string": "", "int": 0, "float": 0.0, "bool": False, "duration": "0s", "nanoseconds": "0s"}


class Field:
    """The type and the default of one key.

    `kind` is a scalar type such as `string`, or `table`, `map`, `any`, `[kind]` for an array, or `nothing`
    for a plugin without settings. A `map` has keys of the user's choice, and its field `*` gives the type
    of their values. A `table` with a field `*` accepts unknown keys too. A dump omits an `optional` key
    while it is unset.
    """

    def __init__(self, kind: str, written_default: Any = None) -> None:
        self.kind = kind.removesuffix("?")
        self.optional = kind.endswith("?")
        self.fields: dict[str, Field] = {}
        self.written_default = written_default

    @cached_property
    def default(self) -> Traced:
        """The default value. Every load shares this object, so it must never be changed."""
        if self.kind == "table":
            shown = {name: field for name, field in self.fields.items() if field.kind != "nothing"}
            table = {name: field.default for name, field in shown.items() if not field.optional}
            return trace({}, BUILT_IN).holding(table)
        if self.kind == "map":
            item, entries = self.fields["*"], self.written_default or {}
            zero = item.default.plain() if item.kind == "table" else None
            return trace({name: zero | entry if zero else entry for name, entry in entries.items()}, BUILT_IN)
        is_zero = self.written_default is None
        return trace(_ZEROS.get(self.kind, []) if is_zero else self.written_default, BUILT_IN)

    def copy(self, kind: str, written_default: Any = None) -> Field:
        """A new field with the same children, in a `fields` dict of its own that may be changed."""
        field = Field(kind, written_default)
        field.fields = dict(self.fields)
        return field

    def having(self, key: Key, field: Field | None) -> Field:
        """A copy of this field with `field` at `key` below it, or without that key if `field` is None.

        The original stays unchanged, since all loads of a release share its fields.
        """
        kind = f"{self.kind}?" if self.optional else self.kind
        changed = self.copy(kind, self.written_default)
        name = str(key[0])
        new = self.fields[name].having(key[1:], field) if len(key) > 1 else field
        if new:
            changed.fields[name] = new
        else:
            del changed.fields[name]
        return changed

    @cached_property
    def item(self) -> Field:
        """The type of an array's items."""
        item = Field(self.kind[1:-1])
        item.fields = self.fields
        return item

    @cached_property
    def by_lower_name(self) -> dict[str, str]:
        return {name.lower(): name for name in self.fields}

    def child(self, part: str | int) -> Field | None:
        """The type of a key or an array index directly below this field, or None if it is unknown."""
        if self.kind == "any":
            return self
        if self.kind.startswith("["):
            return self.item if isinstance(part, int) else None
        return self.fields.get(str(part)) or self.fields.get("*")

    def find(self, *key: str | int) -> Field | None:
        field: Field | None = self
        for part in key:
            field = field and field.child(part)
        return field

    def is_default(self, key: Key, value: Any) -> bool:
        """Whether `value` is the default at `key`. In a map's new entry, the default is the type's zero."""
        default = self.default.find(*key)
        if not default and (field := self.find(*key)):
            default = field.default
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
        """Yield every key below this field. `*` stands for a map's keys, which the user chooses."""
        if self.kind == "map" and self.fields["*"].kind != "table":
            yield from ((*key, name) for name in self.written_default or ())
        for name, field in self.fields.items():
            yield (*key, name)
            yield from field.known_keys((*key, name))


def open_table(defaults: dict[str, Any], kind: str = "table") -> Field:
    """A table that accepts any key of any type, for a plugin of which at most the defaults are known."""
    field = Field(kind)
    for name, value in defaults.items():
        field.fields[name] = open_table(value) if isinstance(value, dict) else Field("any", value)
    field.fields["*"] = Field("any?")
    return field


class _Row(NamedTuple):
    """A line of keys.txt."""

    depth: int
    name: str
    kind: str
    releases: str
    default: str  # empty for the type's zero


@cache
def _value_of(text: str) -> Any:
    return tomli.loads(f"value = {text}")["value"] if text else None


@cache
def _rows() -> list[_Row]:
    """Read keys.txt. This is done once, since help for an unknown key looks at every release."""
    loader: Any = __spec__.loader  # this also reads from a zip file; pkgutil would too, but is slow to import
    text = loader.get_data(__file__.rpartition("/")[0] + "/keys.txt").decode()
    rows = []
    for line in text.split("\n"):
        cells = line.lstrip()
        if cells and cells[0] != "#":
            name, kind, *rest = cells.split(None, 3)
            releases, default = (*rest, "", "")[:2]
            rows.append(_Row((len(line) - len(cells)) // 2, name, kind, releases or "all", default))
    return rows


@cache
def schema_of(number: Number) -> Field:
    """A release's root table."""
    parents = [Field("table")]
    for depth, name, kind, releases, written in _rows():
        if depth >= len(parents):
            continue  # this release lacks the row's parent
        del parents[depth + 1 :]
        if not in_range(releases, number):
            continue
        parent, default = parents[depth], _value_of(written)
        if kind == "entry":
            entries = parent.written_default or {}
            entry = entries.get(name, {}) | default if isinstance(default, dict) else default
            parent.written_default = entries | {name: entry}
        else:
            parent.fields[name] = field = Field(kind, default)
            parents.append(field)
    return parents[0]


class Build(NamedTuple):
    """Everything that a load needs to know about one containerd binary."""

    release: Release
    schema: Field
    platform: str | None = None  # such as linux/arm64; known only if the binary was asked
    vendor: str | None = None


def upstream_build(release: Release | str) -> Build:
    """The upstream project's build of a release, without a vendor's additions."""
    known = release if isinstance(release, Release) else parse_release(release)
    return Build(known, schema_of(known.number))
