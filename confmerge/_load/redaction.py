"""Copy a load's trees and its record, with every credential taken out and every origin kept."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._model.credentials import HIDDEN, redact, redact_message, redact_urls
from .._model.errors import Origin
from .._model.keys import Key
from .._model.record import Loss, Record, Skipped
from .._model.secret_keys import SecretKeys
from .._model.sources import Source
from .._model.tree import Traced, trace


class _RedactedSource(Source):
    """A source's data without its credentials. The text is not kept, so the positions are copied."""

    def __init__(self, source: Source, whole: Source | None, declared: SecretKeys) -> None:
        super().__init__(source.name, redact((), source.data, is_declared=declared.covers))
        self.is_file = source.is_file
        self.written_as = source.written_as
        self._whole = whole
        self._origins = {_without_logins(key): source.origin(key) for key in [(), *source.spans]}

    @property
    def whole(self) -> Source:
        return self._whole or self

    def origin(self, key: Key) -> Origin:
        while key not in self._origins:
            key = key[:-1]
        return self._origins[key]


def _without_logins(key: Key) -> Key:
    """A key as `redact` spells it: a URL that serves as a name loses its login."""
    return tuple(redact_urls(part) if isinstance(part, str) else part for part in key)


class Redaction:
    """Makes the copies of one load. What is one object in the load is one object in the copy."""

    def __init__(self, declared: SecretKeys) -> None:
        self._declared = declared
        self._sources: dict[Source, Source] = {}
        self._values: dict[Traced, Traced] = {}

    def tree(self, traced: Traced, key: Key = ()) -> Traced:
        """The copy of a value that stands at `key` of the merged config."""
        return self._copy(traced, redact(key, traced.plain(), is_declared=self._declared.covers))

    def record(self, record: Record) -> Record:
        copied = Record()
        copied.sources = list(map(self._source, record.sources))
        copied.imported_by = {name: self.tree(item) for name, item in record.imported_by.items()}
        copied.skipped = list(map(self._skipped, record.skipped))
        for traced, key, outcome, reason, by in record.losses:
            lost, cause = self.tree(traced, key), by and self.tree(by, by.path)
            copied.losses.append(Loss(lost, _without_logins(key), outcome, redact_message(reason), cause))
        return copied

    def _skipped(self, skipped: Skipped) -> Skipped:
        settings = [(_without_logins(key), self.tree(traced, key)) for key, traced in skipped.settings()]
        return skipped._replace(settings=partial(tuple, settings))

    def _source(self, source: Source) -> Source:
        if source.is_built_in:
            return source
        if source not in self._sources:
            whole = None if source.whole is source else self._source(source.whole)
            self._sources[source] = _RedactedSource(source, whole, self._declared)
        return self._sources[source]

    def _copy(self, traced: Traced, shown: Any) -> Traced:
        """The copy of a value, given that value as it may be shown."""
        if traced not in self._values:
            if traced.is_table:
                value: Any = dict(self._members(traced, shown))
            elif traced.is_array:
                value = [self._copy(item, shown[index]) for index, item in traced.children()]
            else:  # what marks a value as a credential may be in its file only, as the flag before it is
                value = HIDDEN if traced.path in traced.source.secret_keys else shown
            copied = trace(value, self._source(traced.source), _without_logins(traced.path))
            self._values[traced] = copied.holding(value)
        return self._values[traced]

    def _members(self, table: Traced, shown: dict[str, Any]) -> Iterator[tuple[str, Traced]]:
        # Of two names that differ only in their logins, `shown` has the last.
        for name, member in {redact_urls(name): member for name, member in table.children()}.items():
            yield name, self._copy(member, shown[name])
