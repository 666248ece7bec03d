"""Nulls that delete their keys.

While layers merge, a null stays in the tree in place of the deleted value. `settle_nulls` then removes it.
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
    """The operator that makes a null delete its key, as in a JSON merge patch (RFC 7386).

    It comes before any rule. A value that follows a null is not merged with anything earlier.
    """
    if is_null(earlier):
        merger.record.lose(earlier, path, "deletes", "it deleted the key, which a later line sets", later)
    elif is_null(later):
        merger.record.lose(earlier, path, "deleted", "a later null deletes it", later)
    else:
        return STRATEGY_END
    return later


def settle_nulls(table: Traced, key: Key, record: Record, merges_items: Callable[[Key], bool]) -> None:
    """Remove the nulls from a merged table.

    Nulls inside an array stay, unless `merges_items` says that the array's items are merged.
    """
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
