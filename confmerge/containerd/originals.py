"""Nobody edits a line that confmerge copied, so messages point at the line that it was copied from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ..errors import Origin, Related
from ..findings import Finding
from ..keys import Key
from ..sources import Source
from .meaning import canonical_key
from .ownership import is_generated
from .prediction import Prediction


class Originals:
    """Finds the lines that `copy` was made from. Of equally good `sources`, the first counts."""

    def __init__(self, copy: Source, sources: Sequence[Source]) -> None:
        self._copy = copy
        self._sources = sources

    @cached_property
    def _keys(self) -> dict[Origin, Key]:
        return {self._copy.origin(key): key for key in sorted(self._copy.spans, key=len)}

    @cached_property
    def _twins(self) -> dict[Key, list[tuple[Source, Key]]]:
        twins: dict[Key, list[tuple[Source, Key]]] = {}
        for source in self._sources:
            for key in () if source.faults else source.spans:
                twins.setdefault(canonical_key(key), []).append((source, key))
        return twins

    def key_at(self, origin: Origin) -> Key:
        return self._keys.get(origin, ())

    def of(self, origin: Origin) -> Origin:
        """The line that sets the same key, by preference to the same value, or else `origin` itself."""
        key = self.key_at(origin) if origin.file == self._copy.name else ()
        if not key or not (twins := self._twins.get(canonical_key(key))):
            return origin
        source, written = min(twins, key=lambda twin: twin[0].value_at(twin[1]) != self._copy.value_at(key))
        return source.origin(written)


def at_originals(findings: Iterable[Finding], prediction: Prediction) -> Iterator[Finding]:
    """The findings of a tree whose generated file, if it has one, is up to date."""
    sources = prediction.record.sources
    copy = next((source for source in sources if is_generated(source.name)), None)
    if copy is None:
        yield from findings
        return
    originals = Originals(copy, [source for source in sources[::-1] if source is not copy])
    for found in findings:
        related = tuple(Related(originals.of(origin), message) for origin, message in found.related)
        yield replace(found, origin=originals.of(found.origin), related=related)
