"""The merge: trees laid over one another, under rules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

from .keys import Key
from .record import Record
from .rules import ByKey, Rule
from .sources import Source
from .strategies import STRATEGIES, MergeFunction, Strategy, TracedMerger, calling, keyed_by, merge_tables
from .tree import Traced, trace


class RuleSource(Protocol):
    """Gives the strategy for a key. This is a `RuleSet`, or the joint rules of several loads."""

    def strategy_for(self, key: Key) -> Rule: ...


class Layers:
    """Merges trees into `tree`, in the order in which they are added. An added tree may be changed.

    `operators` are tried at every key before the key's rule. They carry out what a file itself asks for,
    such as a null that deletes a key.
    """

    def __init__(self, rules: RuleSource, record: Record, operators: Sequence[MergeFunction] = ()) -> None:
        self.tree = trace({}, Source("<config>"))
        self._rules = rules
        self._record = record
        self._operators = operators
        self._step_to = cache(self._find_step)  # so all layers share one tuple for each key where they meet
        self._merger_at = cache(self._find_merger)
        self._by_rule: dict[int, TracedMerger] = {}  # by id, since a user's callable need not be hashable

    def add(self, layer: Traced) -> None:
        merge_tables(self._merger_at(()), (), self.tree, layer)

    def put(self, key: Key, layer: Traced) -> None:
        """Merge the one value that a layer has at `key`. Its neighbours stay, whatever their table's rule.

        Each array item that the key names must exist.
        """
        holder, depth = self.tree, 0
        while depth + 1 < len(key) and (inner := holder.find(key[depth])):
            if not (inner.is_table if isinstance(key[depth + 1], str) else inner.is_array):
                break
            holder, depth = inner, depth + 1
        here: Any = key[: depth + 1]
        later = layer
        for part in here:  # not `find`: the layer holds an array's item in a table, under its index
            later = later.value[part]
        if earlier := holder.find(here[-1]):
            later = self._merger_at(here).value_strategy(here, earlier, later)
        holder.value[here[-1]] = later

    def _find_step(self, table: Key, name: str | int) -> tuple[Key, TracedMerger]:
        key = (*table, name)
        return key, self._find_merger(key)

    def _find_merger(self, key: Key) -> TracedMerger:
        rule = self._rules.strategy_for(key)
        if id(rule) not in self._by_rule:
            merger = TracedMerger(_strategy(rule), self._record, self._step_to, self._operators)
            self._by_rule[id(rule)] = merger
        return self._by_rule[id(rule)]


def _strategy(rule: Rule) -> Strategy:
    if isinstance(rule, str):
        return STRATEGIES[rule]
    if isinstance(rule, ByKey):
        return keyed_by(rule.fields)
    return rule if isinstance(rule, Strategy) else calling(rule)
