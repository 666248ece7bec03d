"""A rule that several of a program's keys must keep together, or several items of one key."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._model.tuples import NamedTuple


class KeyRule(NamedTuple):
    demand: str  # the message, with `{}` for each key
    keys: tuple[str, ...]
    holds: Callable[..., object]  # takes the value of each key


def broken(
    rules: Sequence[KeyRule], defaults: Mapping[str, Any], value_of: Callable[[str], Any]
) -> Iterator[tuple[str, str]]:
    """Yield a message and its help for each rule that is broken. A value of the wrong type is not judged.

    `value_of` gives None for a key that has its default.
    """
    values = {
        name: default if (found := value_of(name)) is None else found for name, default in defaults.items()
    }
    for demand, keys, holds in rules:
        is_typed = all(type(values[name]) is type(defaults[name]) for name in keys)
        if is_typed and not holds(*(values[name] for name in keys)):
            yield demand.format(*keys), "change the other key first" if keys[1:] else "give another value"
