"""`ReportEntry`, one setting of a report, and the spellings that the entries of all programs share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._formats.durations import format_duration, parse_duration
from ..._host.files import clean, in_run
from ..._model.credentials import redact
from ..._model.errors import Origin
from ..._model.keys import Key
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple


class ReportEntry(NamedTuple):
    """One value in effect: a scalar, or a list of scalars.

    `origin` is None for a default. `as_unset` says that the program does the same without the setting.
    `safe_value` is the value with the credentials hidden that only its own file reveals as such.
    """

    key: Key
    value: Any
    origin: Origin | None = None
    as_unset: bool = False
    safe_value: Any = None


def entry_of(key: Key, value: Any, traced: Traced | None, *, as_unset: bool = False) -> ReportEntry:
    """The entry for a value that `traced` sets, or that is a default."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not traced or traced.is_built_in:
        return ReportEntry(key, value, None, as_unset)
    safe_value = traced.source.redact(traced.path, value)
    return ReportEntry(key, value, traced.origin, as_unset, redact(key, safe_value))


def leaves(key: Key, traced: Traced) -> Iterator[tuple[Key, Traced]]:
    """Each scalar, and each list of scalars, at or below a value."""
    children = list(traced.children())
    if traced.is_table or any(child.is_table or child.is_array for _, child in children):
        for part, child in children:
            yield from leaves((*key, part), child)
    else:
        yield key, traced


def plain_duration(value: Any) -> Any:
    """A duration as Go prints it, so that `60s` and `1m` are equal. Any other value stays."""
    nanoseconds = parse_duration(value) if isinstance(value, str) else None
    return value if nanoseconds is None else format_duration(nanoseconds)


def plain_path(value: Any) -> Any:
    """A path or a Unix socket's URL without spare slashes, and with /run for /var/run. Other values stay."""
    if isinstance(value, list):
        return list(map(plain_path, value))
    found = re.fullmatch(r"(unix://)?(/[\w./-]*)", value) if isinstance(value, str) else None
    if not found or ".." in value:  # after a link, `..` does not undo the name before it
        return value
    return (found[1] or "") + in_run(clean(found[2]))
