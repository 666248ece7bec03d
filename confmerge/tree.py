"""The traced tree: every value knows its source, and the key under which it is written there."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from . import limits
from .errors import LimitError, Origin, too_deep
from .keys import Key, format_key
from .sources import Source


class Node:
    """`value` is a dict of nodes (a table), a list of nodes (an array), or a scalar."""

    # Half of a load's objects would be the paths of scalars, so a path is joined only when asked for.
    __slots__ = ("_last", "_start", "source", "value")

    def __init__(self, value: Any, source: Source, path: Key) -> None:
        self.value = value
        self.source = source
        self._start = path
        self._last: Any = None

    @property
    def path(self) -> Key:
        return self._start if self._last is None else (*self._start, self._last)

    @property
    def origin(self) -> Origin:
        return self.source.origin(self.path)

    @property
    def is_table(self) -> bool:
        return type(self.value) is dict

    @property
    def is_array(self) -> bool:
        return type(self.value) is list

    @property
    def is_built_in(self) -> bool:
        return self.source.is_built_in

    @property
    def is_inline_table(self) -> bool:
        span = self.source.spans.get(self.path)
        return bool(span and self.source.text.startswith("{", span.value))

    def holding(self, value: Any) -> "Node":
        """A node for a value that was made from this one, and so has the same origin."""
        return Node(value, self.source, self.path)

    def find(self, *key: str | int) -> "Node | None":
        node = self
        for part in key:
            if isinstance(part, str):
                present = type(node.value) is dict and part in node.value
            else:
                present = node.is_array and -len(node.value) <= part < len(node.value)
            if not present:
                return None
            node = node.value[part]
        return node

    def children(self) -> Iterator[tuple[Any, "Node"]]:
        """Each key or index with its node. A scalar has none."""
        if self.is_table:
            table: dict[str, Node] = self.value
            return iter(table.items())
        return enumerate(self.value if self.is_array else ())

    def walk(self, key: Key = ()) -> Iterator[tuple[Key, "Node"]]:
        """This node and all below it, parents first."""
        pending = [(key, self)]
        while pending:
            key, node = entry = pending.pop()
            yield entry
            if type(node.value) in (dict, list):
                pending += reversed([((*key, part), child) for part, child in node.children()])

    def settings(self, key: Key = ()) -> Iterator[tuple[Key, "Node"]]:
        """Each scalar, whole array and empty table below this table."""
        for name, child in self.value.items():
            if child.is_table and child.value:
                yield from child.settings((*key, name))
            else:
                yield (*key, name), child

    def plain(self) -> Any:
        """A copy made of ordinary dicts and lists."""
        value = self.value
        if type(value) is dict:
            copy = {}
            for name, child in value.items():
                # Most nodes are scalars, and a call for each would double the time.
                item = child.value
                copy[name] = child.plain() if type(item) is dict or type(item) is list else item
            return copy
        if type(value) is list:
            return [child.value if type(child.value) is str else child.plain() for child in value]
        return value

    def copy(self) -> "Node":
        if self.is_table:
            return self.holding({name: child.copy() for name, child in self.value.items()})
        return self.holding([child.copy() for child in self.value] if self.is_array else self.value)


def trace(value: Any, source: Source, path: Key = (), *, in_place: bool = False) -> Node:
    """Copy parsed data into nodes, refusing what is past the limits. `in_place` uses the data up."""
    top = Node(value, source, path)
    pending = [top]
    deepest, (lowest, highest) = limits.DEPTH, limits.INTEGER_BOUNDS
    # The hottest loop of a load, so it makes no calls that it can avoid, not even to `Node.__init__`.
    for node in pending:
        value = node.value
        if type(value) is dict:
            parts: Iterable[tuple[Any, Any]] = value.items()
        elif type(value) is list:
            parts = enumerate(value)
        elif type(value) is int and not lowest <= value <= highest:
            raise LimitError(f"the integer at {format_key(node.path)} does not fit in 64 bits", node.origin)
        else:
            continue
        path = node._start if node is top else node._start + (node._last,)  # noqa: RUF005
        if len(path) >= deepest and value:
            raise too_deep(node.origin)
        children: Any = value if in_place else value.copy()
        node.value = children
        for part, item in parts:
            child = children[part] = _blank_node(Node)
            child.value = item
            child.source = source
            child._start = path
            child._last = part
            if type(item) is not str:
                pending.append(child)
    return top


_blank_node = object.__new__


def fingerprint(value: Any) -> Hashable:
    """Equal for equal plain values of equal type: `1`, `1.0` and `true` are three values."""
    if isinstance(value, dict):
        return frozenset((name, fingerprint(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return type(value).__name__, value if value == value else "nan"


def same(first: Any, second: Any) -> bool:
    return first is second or fingerprint(first) == fingerprint(second)
