"""The merge strategies. Each is a function with deepmerge's signature, and records the values it drops.

`path` is the key where an earlier and a later value meet. A function returns the merged value, which
may be `earlier` changed in place, or `STRATEGY_END` to let the next function in its list decide.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from deepmerge import STRATEGY_END, Merger

from .errors import ArgumentError, ConfigError
from .keys import Key, format_key
from .mappings import plain_data
from .record import Record
from .redactor import Redactor
from .tree import Traced, TracedArray, TracedTable, fingerprint, same, trace
from .tuples import NamedTuple

MergeFunction = Callable[["TracedMerger", Key, Traced, Traced], Any]
# A key, and the merger for its rule. deepmerge only hands the key on, so it need not be a list.
Step = tuple[Any, "TracedMerger"]


def override(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    """Take the later value."""
    if earlier.is_table:
        merger.record.lose(earlier, path, "replaced", "its table was replaced whole", later)
    elif earlier.is_array:
        merger.record.lose(earlier, path, "replaced", "the array was replaced whole", later)
    else:
        merger.record.lose(earlier, path, "overridden", "a later value overrides it", later)
    return later


def merge_tables(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    """Merge two tables key by key, each key under its own rule."""
    table, source = earlier.value, later.source
    # A table that still stands where it was written is traced on the way, which makes far fewer objects.
    additions = later.peek() if later.path == path else later.value
    if path and not additions:
        merger.record.lose(later, path, "empty-ignored", "an empty table clears nothing", earlier)
    step_to = merger.step_to
    for name, added in additions.items():
        if name in table:
            key, merger_there = step_to(path, name)
            table[name] = merger_there.value_strategy(key, table[name], trace(added, source, key))
        else:
            table[name] = trace(added, source, (*path, name))
    return earlier


def ignore_empty(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Any:
    """Keep the earlier value if the later value is null, or is the empty value of the same type.

    An empty value of another type does override: `false` replaces a string.
    """
    if later.is_table or later.value or type(later.value) not in (type(earlier.value), type(None)):
        return STRATEGY_END
    merger.record.lose(later, path, "empty-ignored", "an empty value does not override this key", earlier)
    return earlier


def append(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    array = _array_to_extend(merger, path, earlier, later)
    array.value += later.value
    return array


def prepend(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    array = _array_to_extend(merger, path, earlier, later)
    array.value[:0] = later.value
    return array


def union(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    """Append the later items that the array does not hold yet."""
    array = _array_to_extend(merger, path, earlier, later)
    for item in later.value:
        index = merger.place(item, array, lambda member: fingerprint(member.plain()))
        if array.value[index] is not item:
            reason = "the array already holds it"
            merger.record.lose(item, (*path, index), "duplicate", reason, array.value[index])
    return array


def _array_to_extend(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    """The array that the later items are added to. An empty later array is noted as having no effect."""
    if earlier.is_built_in and not earlier.value:
        return later.holding([])  # the array's origin is the first file that has it
    if not later.value:
        reason = "an empty array adds nothing and clears nothing"
        merger.record.lose(later, path, "empty-ignored", reason, earlier)
    return earlier


class Strategy(NamedTuple):
    """The functions that merge two values at one key.

    `tables` merges two tables, and `arrays` two arrays. The functions in `otherwise` are tried in turn
    where that function is None, and for scalars and values of different types.
    """

    tables: MergeFunction | None = merge_tables
    arrays: MergeFunction | None = None
    otherwise: Sequence[MergeFunction] = (override,)


STRATEGIES = {
    "merge": Strategy(),
    "replace": Strategy(tables=None),
    "append": Strategy(arrays=append),
    "prepend": Strategy(arrays=prepend),
    "union": Strategy(arrays=union),
    "ignore-empty": Strategy(otherwise=(ignore_empty, override)),
}


class TracedMerger(Merger):
    """A deepmerge `Merger` for one strategy.

    `step_to` takes a table's key and a name in that table, and gives the member's key with its merger.
    """

    def __init__(
        self,
        strategy: Strategy,
        record: Record,
        step_to: Callable[[Key, str | int], Step],
        operators: Sequence[MergeFunction] = (),
    ) -> None:
        by_type: list[Any] = [(TracedTable, strategy.tables), (TracedArray, strategy.arrays)]
        otherwise: list[Any] = [*operators, *strategy.otherwise]
        super().__init__([(kind, function) for kind, function in by_type if function], otherwise, otherwise)
        self.record = record
        self.step_to = step_to
        self._indexes: dict[Traced, dict[Hashable, int]] = {}

    def place(self, item: Traced, array: Traced, identity: Callable[[Traced], Hashable]) -> int:
        """Return the index of the first member with the item's identity. Append the item if none has it."""
        # The index lasts between layers, or a thousand drop-ins would take a million steps.
        if array not in self._indexes:
            self._indexes[array] = {identity(member): at for at, member in reversed(list(array.children()))}
        index = self._indexes[array].setdefault(identity(item), len(array.value))
        if index == len(array.value):
            array.value.append(item)
        return index


def keyed_by(fields: tuple[str, ...]) -> Strategy:
    """The strategy for arrays of tables: tables that agree on `fields` merge, and others are appended."""

    def merge_arrays(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
        def identity(item: Traced) -> Hashable:
            values = [item.find(field) for field in fields]
            if not any(values):
                message = (
                    f"{format_key(path)} is merged by {', '.join(fields)}, but this item has no such key"
                )
                raise ConfigError(message, item.origin, help="add it, or give the array another rule")
            return tuple(value and fingerprint(value.plain()) for value in values)

        array = _array_to_extend(merger, path, earlier, later)
        for item in later.value:
            index = merger.place(item, array, identity)
            if array.value[index] is not item:
                merge_tables(merger, (*path, index), array.value[index], item)
        return array

    return Strategy(arrays=merge_arrays)


def calling(function: Callable[[Any, Any], Any]) -> Strategy:
    """The strategy that calls a user's function with the earlier and the later value, as plain data."""

    def call(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
        rule = f"the rule for {format_key(path)}"
        value = plain_data(_call_guarded(function, rule, earlier, later), rule)
        merged = _retrace(value, [later, earlier], later)
        kept = {(traced.source, traced.path) for _, traced in merged.walk()}
        for key, traced in (*earlier.walk(path), *later.walk(path)):
            if (traced.source, traced.path) not in kept and next(traced.children(), None) is None:
                reason = "the rule's function did not keep it as it is"
                merger.record.lose(traced, key, "combined", reason, merged)
        return merged

    return Strategy(tables=None, otherwise=(call,))


def _call_guarded(function: Callable[[Any, Any], Any], rule: str, earlier: Traced, later: Traced) -> Any:
    """Call a user's function, and keep credentials out of any exception that it raises.

    The exception passes unchanged, unless its text or the text of one of its causes shows a credential.
    """
    try:
        return function(earlier.plain(), later.plain())
    except Exception as error:
        sources = {traced.source.whole for side in (earlier, later) for _, traced in side.walk()}
        redactor = Redactor(list(sources))
        if all(redactor.text(text) == text for text in _texts_of(error)):
            raise
        message = f"{rule} raised {type(error).__name__}: {redactor.text(str(error))}"
    # Raised outside the handler, so that the first exception is not kept as its context.
    raise ArgumentError(message, later.origin)


def _texts_of(error: BaseException | None) -> Iterator[str]:
    """Yield the text and the `repr` of an exception, and of each exception that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from (str(error), repr(error))
        error = error.__cause__ or error.__context__


def _retrace(value: Any, inputs: list[Traced], author: Traced) -> Traced:
    """Trace the result of a user's function back to the files.

    Each part of the result gets the origin of an equal input. A new value gets that of the first input at
    its key, or else that of `author`.
    """
    for traced in inputs:
        if same(traced.plain(), value):
            return traced.copy()
    author = inputs[0] if inputs else author
    if isinstance(value, dict):
        below = {name: [child for traced in inputs if (child := traced.find(name))] for name in value}
        return author.holding({name: _retrace(item, below[name], author) for name, item in value.items()})
    if isinstance(value, list):
        unused: dict[Hashable, list[Traced]] = {}
        for item in (item for traced in inputs if traced.is_array for item in reversed(traced.value)):
            unused.setdefault(fingerprint(item.plain()), []).append(item)
        items = []
        for item in value:
            equal = unused.get(fingerprint(item))
            items.append(_retrace(item, [equal.pop()] if equal else [], author))
        return author.holding(items)
    return author.holding(value)
