"""Enforce the limits that hold in every format: the amount of input, its depth, and the size of integers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from . import limits
from .errors import LimitError, Origin
from .keys import Key
from .sources import Source


class Budget:
    """Counts the files, bytes and values of one load, and raises `LimitError` when a limit is passed."""

    def __init__(self, values: int | None = None) -> None:
        self._most_values = self.values_left = limits.VALUES if values is None else values
        self._names: set[str] = set()
        self._bytes = 0

    def add_file(self, name: str, size: int) -> None:
        """Count a file and its size. A name that was counted before adds nothing."""
        if name not in self._names:
            self._names.add(name)
            self._bytes += size
        if len(self._names) > limits.FILES:
            raise LimitError(f"there are more than {limits.FILES:,} files", Origin(name))
        if self._bytes > limits.TOTAL_BYTES:
            raise LimitError(f"the files hold more than {limits.TOTAL_BYTES >> 20} MiB in all", Origin(name))

    def spend(self, values: int, place: Origin | str, counted: str = "values") -> None:
        """Count some values at a position, or in a named file. `counted` is what the error calls them."""
        self.values_left -= values
        if self.values_left < 0:
            origin = Origin(place) if isinstance(place, str) else place
            raise LimitError(f"the files hold more than {self._most_values:,} {counted}", origin)

    def foresee(self, values: Iterator[re.Match[str]], source: Source) -> None:
        """Refuse a text before it is parsed, if it holds more values than the budget has left.

        `values` yields one regex match for each value in the text.
        """
        if surplus := next(islice(values, max(self.values_left, 0), None), None):
            self.spend(self.values_left + 1, source.origin_at(surplus.start()))


def too_deep(origin: Origin) -> LimitError:
    return LimitError(f"values nest more than {limits.DEPTH} levels deep", origin)


def too_large(origin: Origin) -> LimitError:
    return LimitError("an integer does not fit in 64 bits", origin)


def check_value(source: Source, value: Any, depth: int, place: int | Key) -> None:
    """Refuse a value that is nested too deeply, or an integer that is too large.

    `place` is the value's offset in the text, or its key.
    """
    lowest, highest = limits.INTEGER_BOUNDS
    if depth > limits.DEPTH or (type(value) is int and not lowest <= value <= highest):
        origin = source.origin_at(place) if isinstance(place, int) else source.origin(place)
        raise too_deep(origin) if depth > limits.DEPTH else too_large(origin)


def check_values(source: Source, data: Any, key: Key = ()) -> None:
    """Apply `check_value` to all of `data`. This is for data whose parser does not check each value."""
    check_value(source, data, len(key), key)
    if type(data) in (dict, list):
        for part, item in data.items() if type(data) is dict else enumerate(data):
            check_values(source, item, (*key, part))
