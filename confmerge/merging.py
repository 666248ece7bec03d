"""One deepmerge.Merger over the traced tree. Each strategy records what it drops."""

from collections.abc import Callable, Hashable
from typing import Any

from deepmerge.merger import Merger

from .errors import ConfigError
from .keys import Key, format_key
from .mappings import plain_data
from .record import Record
from .rules import ByKey, Rules, Strategy
from .sources import Source
from .tree import Node, fingerprint, same


class Layers:
    """Trees merged in the order that they are added. It takes each tree over, and changes it."""

    def __init__(self, rules: Rules, record: Record) -> None:
        self.tree = Node({}, Source("<config>"), ())
        self._rules = rules
        self._lose = record.lose
        self._strategies: dict[Key, Strategy] = {}
        self._indexes: dict[Node, dict[Hashable, int]] = {}
        self._merger = Merger([(Node, self._merge)], ["override"], ["override"])

    def add(self, layer: Node) -> None:
        self._merge_tables((), self.tree, layer)

    def _merge(self, merger: Merger, key: Any, earlier: Node, later: Node) -> Node:
        try:
            strategy = self._strategies[key]
        except KeyError:
            strategy = self._strategies[key] = self._rules.strategy_for(key)
        kind = type(earlier.value)
        same_kind = kind is type(later.value)
        if strategy != "merge":
            if callable(strategy):
                return self._call(strategy, key, earlier, later)
            if strategy == "ignore-empty" and not later.value and type(later.value) is not dict:
                self._lose(later, key, "empty-ignored", "an empty value does not override this key", earlier)
                return earlier
            if same_kind and kind is list and strategy not in ("replace", "ignore-empty"):
                return self._combine_arrays(strategy, key, earlier, later)
        if kind is dict:
            if same_kind and strategy != "replace":
                return self._merge_tables(key, earlier, later)
            self._lose(earlier, key, "replaced", "its table was replaced whole", later)
        elif kind is list:
            self._lose(earlier, key, "replaced", "the array was replaced whole", later)
        else:
            self._lose(earlier, key, "overridden", "a later value overrides it", later)
        return later

    def _merge_tables(self, key: Key, earlier: Node, later: Node) -> Node:
        table, merge = earlier.value, self._merger.value_strategy
        if not later.value and key:
            self._lose(later, key, "empty-ignored", "an empty table clears nothing", earlier)
        for name, node in later.value.items():
            if name in table:
                # deepmerge only hands the path on, so it can be a tuple, which we can hash.
                here: Any = key + (name,)  # noqa: RUF005
                node = merge(here, table[name], node)
            table[name] = node
        return earlier

    def _combine_arrays(self, strategy: str | ByKey, key: Key, earlier: Node, later: Node) -> Node:
        if earlier.is_built_in and not earlier.value:
            earlier = later.holding([])
            if not later.value:
                return earlier
        if not later.value:
            self._lose(later, key, "empty-ignored", "an empty array adds nothing and clears nothing", earlier)
        elif strategy == "append":
            earlier.value += later.value
        elif strategy == "prepend":
            earlier.value[:0] = later.value
        else:
            self._add_by_identity(strategy, key, earlier, later)
        return earlier

    def _add_by_identity(self, strategy: str | ByKey, key: Key, earlier: Node, later: Node) -> None:
        def identity(item: Node) -> Hashable:
            return (
                _identity(strategy, key, item) if isinstance(strategy, ByKey) else fingerprint(item.plain())
            )

        # The index lasts between layers, or a thousand drop-ins would take a million steps.
        if earlier not in self._indexes:
            self._indexes[earlier] = {identity(item): at for at, item in reversed(list(earlier.children()))}
        for item in later.value:
            at = self._indexes[earlier].setdefault(identity(item), len(earlier.value))
            if at == len(earlier.value):
                earlier.value.append(item)
            elif isinstance(strategy, ByKey):
                self._merge_tables((*key, at), earlier.value[at], item)
            else:
                self._lose(item, (*key, at), "duplicate", "the array already holds it", earlier.value[at])

    def _call(self, function: Callable[[Any, Any], Any], key: Key, earlier: Node, later: Node) -> Node:
        value = plain_data(function(earlier.plain(), later.plain()), f"the rule for {format_key(key)}")
        merged = _retrace(value, [later, earlier], later)
        kept = {(node.source, node.path) for _, node in merged.walk()}
        for side in (earlier, later):
            for here, node in side.walk(key):
                if (node.source, node.path) not in kept and next(node.children(), None) is None:
                    self._lose(node, here, "combined", "the rule's function did not keep it as it is", merged)
        return merged


def _identity(strategy: ByKey, key: Key, item: Node) -> Hashable:
    fields = [item.find(field) for field in strategy.fields]
    if not any(fields):
        raise ConfigError(
            f"{format_key(key)} is merged by {', '.join(strategy.fields)}, but this item has no such key",
            item.origin,
        )
    return tuple(field and fingerprint(field.plain()) for field in fields)


def _retrace(value: Any, inputs: list[Node], author: Node) -> Node:
    """Give each part of a function's result the origin of an equal input, or else `author`'s."""
    for node in inputs:
        if same(node.plain(), value):
            return node.copy()
    author = inputs[0] if inputs else author
    if isinstance(value, dict):
        below = {name: [child for node in inputs if (child := node.find(name))] for name in value}
        return author.holding({name: _retrace(item, below[name], author) for name, item in value.items()})
    if isinstance(value, list):
        unused: dict[Hashable, list[Node]] = {}
        for item in (item for node in inputs if node.is_array for item in reversed(node.value)):
            unused.setdefault(fingerprint(item.plain()), []).append(item)
        twins = (unused.get(fingerprint(item)) for item in value)
        return author.holding(
            [
                _retrace(item, [twin.pop()] if twin else [], author)
                for item, twin in zip(value, twins, strict=True)
            ]
        )
    return author.holding(value)
