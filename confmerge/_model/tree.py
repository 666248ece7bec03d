"""The traced tree: every value knows its source, and the key under which it is written there."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from .errors import Origin
from .keys import Key
from .sources import Source


class Traced:
    """A value with its origin. In a table or an array, `value` is a dict or list of traced values."""

    __slots__ = ("path", "source")

    is_table = False
    is_array = False
    value: Any
    source: Source
    path: Key

    def __reduce_ex__(self, protocol: object) -> Any:
        return super().__reduce_ex__(2)  # pickle's protocols 0 and 1 would refuse `__slots__`

    @property
    def origin(self) -> Origin:
        return self.source.origin(self.path)

    @property
    def is_built_in(self) -> bool:
        return self.source.is_built_in

    @property
    def is_inline_table(self) -> bool:
        span = self.source.spans.get(self.path)
        return bool(span and self.source.text.startswith("{", span.value))

    def holding(self, value: Any) -> Traced:
        """Make a traced value with the same origin as this one, and with the given `value`."""
        made = trace(value, self.source, self.path)
        made.value = value
        return made

    def find(self, *key: str | int) -> Traced | None:
        """The value at a key below this value, or None if there is none."""
        traced = self
        for part in key:
            if isinstance(part, str):
                present = traced.is_table and part in traced.value
            else:
                present = traced.is_array and -len(traced.value) <= part < len(traced.value)
            if not present:
                return None
            traced = traced.value[part]
        return traced

    def from_start(self, key: Key) -> Key:
        """A key below this value, with each negative index counted from the start, as assignments hold it."""
        parts = list(key)
        for depth, part in enumerate(key):
            if isinstance(part, int) and part < 0 and (array := self.find(*key[:depth])):
                parts[depth] = part + len(array.value) if array.find(part) else part
        return tuple(parts)

    def children(self) -> Iterator[tuple[Any, Traced]]:
        """Yield each key of a table, or each index of an array, with its value. A scalar yields nothing."""
        return iter(self.value.items()) if self.is_table else enumerate(self.value if self.is_array else ())

    def walk(self, key: Key = ()) -> Iterator[tuple[Key, Traced]]:
        """Yield this value and every value below it, parents first. Each key starts with `key`."""
        pending = [(key, self)]
        while pending:
            key, traced = pending.pop()
            yield key, traced
            if traced.is_table or traced.is_array:
                pending += reversed([((*key, part), child) for part, child in traced.children()])

    def settings(self, key: Key = ()) -> Iterator[tuple[Key, Traced]]:
        """Yield the settings below this table: each scalar, each whole array and each empty table."""
        for name, child in self.value.items():
            if child.is_table and child.value:
                yield from child.settings((*key, name))
            else:
                yield (*key, name), child

    def peek(self) -> Any:
        """As `value`, but members that are not traced yet stay plain data. Never change the result."""
        return self.value

    def plain(self) -> Any:
        """A copy made of ordinary dicts and lists."""
        return self.value

    def copy(self) -> Traced:
        if self.is_table:
            return self.holding({name: child.copy() for name, child in self.value.items()})
        return self.holding([child.copy() for child in self.value] if self.is_array else self.value)


class TracedScalar(Traced):
    __slots__ = ("value",)

    def __init__(self, data: Any, source: Source, path: Key) -> None:
        self.value = data
        self.source = source
        self.path = path


class _Container(Traced):
    """A table or an array, whose members are traced only when they are first asked for.

    Most tables of a drop-in are never merged with another file's, so their members need no tracing.
    """

    __slots__ = ("_data", "_members")

    def __init__(self, data: Any, source: Source, path: Key) -> None:
        self._data = data  # it belongs to the source, so it must never be changed
        self._members: Any = None
        self.source = source
        self.path = path

    @property
    def value(self) -> Any:
        if self._members is None:
            data, source, path = self._data, self.source, self.path
            members = data.copy()
            # This repeats `trace` to save a call, since a load spends much of its time here.
            for part, item in data.items() if self.is_table else enumerate(data):
                members[part] = _CONTAINERS.get(type(item), TracedScalar)(item, source, (*path, part))
            self._members = members
        return self._members

    @value.setter
    def value(self, members: Any) -> None:
        self._members = members

    def peek(self) -> Any:
        return self._data if self._members is None else self._members

    def plain(self) -> Any:
        if self._members is None:
            return copy_data(self._data)
        if self.is_table:
            return {name: member.plain() for name, member in self._members.items()}
        return [member.plain() for member in self._members]


class TracedTable(_Container):
    __slots__ = ()
    is_table = True


class TracedArray(_Container):
    __slots__ = ()
    is_array = True


_CONTAINERS: dict[type, type[_Container]] = {dict: TracedTable, list: TracedArray}


def trace(data: Any, source: Source, path: Key = ()) -> Traced:
    """Wrap `data`, which `source` has at `path`, as a traced value. A traced value stays as it is."""
    kind = type(data)
    if kind is dict:
        return TracedTable(data, source, path)
    if kind is list:
        return TracedArray(data, source, path)
    return data if isinstance(data, Traced) else TracedScalar(data, source, path)


def copy_data(data: Any) -> Any:
    """As `copy.deepcopy` for parsed data, and several times as fast."""
    if type(data) is dict:
        table = data.copy()
        for name, item in data.items():
            if type(item) in _CONTAINERS:
                table[name] = copy_data(item)
        return table
    if type(data) is list:
        for item in data:
            if type(item) in _CONTAINERS:
                return list(map(copy_data, data))
        return data.copy()
    return data


def fingerprint(value: Any) -> Hashable:
    """A hashable form of a plain value, in which types count: `1`, `1.0` and `true` all differ."""
    if isinstance(value, dict):
        return frozenset((name, fingerprint(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return type(value).__name__, value if value == value else "nan"


def same(first: Any, second: Any) -> bool:
    """Whether two plain values are equal, and of the same types throughout."""
    return first is second or fingerprint(first) == fingerprint(second)
