"""A null that deletes its key.

While layers merge, the null stands in the tree in place of the value. `settle_nulls` then takes it out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from deepmerge import STRATEGY_END

from .keys import Key
from .record import Record
from .strategies import TracedMerger
from .tree import Traced, TracedScalar


def is_null(traced: Traced) -> bool:
    return type(traced) is TracedScalar and traced.value is None


def delete(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Any:
    """Before any rule, as in a JSON merge patch (RFC 7386). What follows a null starts afresh."""
    if is_null(earlier):
        merger.record.lose(earlier, path, "deletes", "it deleted the key, which a later line sets", later)
    elif is_null(later):
        merger.record.lose(earlier, path, "deleted", "a later null deletes it", later)
    else:
        return STRATEGY_END
    return later


def settle_nulls(table: Traced, key: Key, record: Record, merges_items: Callable[[Key], bool]) -> None:
    """Take the nulls out. An array is a plain value, unless its items are merged."""
    for name, traced in list(table.value.items()):
        here = (*key, name)
        if is_null(traced):
            record.lose(table.value.pop(name), here, "deletes", "null deletes the key")
        elif traced.is_table:
            settle_nulls(traced, here, record, merges_items)
        elif traced.is_array and merges_items(here):
            for index, item in traced.children():
                if item.is_table:
                    settle_nulls(item, (*here, index), record, merges_items)
