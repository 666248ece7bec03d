"""Trace a line that confmerge copied back to its original.

Messages point at the original line, since that is the line that a person can edit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from ..._model.errors import Origin
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import same
from .._facts.generated import is_generated
from .settings import canonical_key


class Originals:
    """Finds the lines that the file `copy` was made from. If several `sources` fit, the first wins."""

    def __init__(self, copy: Source, sources: Sequence[Source]) -> None:
        self._copy = copy
        self._sources = sources

    @cached_property
    def _keys(self) -> dict[Origin, Key]:
        return {self._copy.origin(key): key for key in sorted(self._copy.spans, key=len)}

    @cached_property
    def _lines_by_key(self) -> dict[Key, list[tuple[Source, Key]]]:
        lines: dict[Key, list[tuple[Source, Key]]] = {}
        for source in (source for source in self._sources if not source.faults):
            for key in source.spans:
                lines.setdefault(canonical_key(key), []).append((source, key))
        return lines

    def key_at(self, origin: Origin) -> Key:
        """The key that the copy sets at `origin`, or () if there is none."""
        return self._keys.get(origin, ())

    def of(self, origin: Origin, *, if_unedited: bool = False) -> Origin:
        """The original of the copy's line at `origin`, or `origin` itself if no source sets that key.

        A line with the same value is preferred. With `if_unedited`, a line whose value no longer fits the
        copy does not count.
        """
        key = self.key_at(origin) if origin.file == self._copy.name else ()
        if key and isinstance(key[-1], int) and canonical_key(key) not in self._lines_by_key:
            key = key[:-1]  # the item of bin_dirs that was written as bin_dir
        if not key or self._copy.faults:
            return origin
        lines = self._lines_by_key.get(canonical_key(key))
        if not lines:
            return origin
        copied = self._copy.value_at(key)
        if if_unedited:
            lines = [line for line in lines if _may_be_in(line[0].value_at(line[1]), copied)]
        lines = sorted(lines, key=lambda line: line[0].value_at(line[1]) != copied)
        return next((source.origin(written) for source, written in lines), origin)


def _may_be_in(value: Any, whole: Any) -> bool:
    """Whether `value` may be a part of the copied value `whole`, which can merge several files' values."""
    if isinstance(value, dict) and isinstance(whole, dict):
        return all(name in whole for name in value)  # a later file may have overridden a value
    if isinstance(value, list) and isinstance(whole, list):
        return all(item in whole for item in value)
    return same(value, whole)


def unedited_originals(sources: Sequence[Source]) -> Callable[[Origin], Origin]:
    """Return a function that maps a line of the generated file to its original.

    A line without an original, such as a default or a stale line, maps to itself.
    """
    copy = next((source for source in sources if is_generated(source.name)), None)
    if copy is None:
        return lambda origin: origin
    originals = Originals(copy, [source for source in sources[::-1] if source is not copy])
    return partial(originals.of, if_unedited=True)
