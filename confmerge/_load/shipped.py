"""The `Values` that keep their files and lines: a file that ships with the code, and a `Config`."""

from __future__ import annotations

from collections.abc import Mapping

from .._formats.names import format_of
from .._host.files import Files, unreadable
from .._model.errors import ConfigError, Origin
from .._model.keys import Key
from .._model.record import Record
from .._model.secret_keys import SecretKeys
from .._model.sources import Source, Span
from .._model.tree import Traced, trace
from .reader import Reader, table_of


class ShippedSource(Source):
    """Stands for another source in one load. It is no `Document`, so no write edits it.

    It hides the secrets of that load's application, which the original may not know of.
    """

    is_shipped = True

    def __init__(self, original: Source, declared: SecretKeys) -> None:
        super().__init__(original.name, original.data)
        self.text = original.text
        self.is_file = original.is_file
        self.holds_only_strings = getattr(original.whole, "holds_only_strings", False)
        self.declared = declared
        self._original = original

    @property
    def spans(self) -> Mapping[Key, Span]:
        return self._original.spans

    def origin(self, key: Key) -> Origin:
        return self._original.origin(key)

    def secret_spans(self) -> list[Span]:
        return super().secret_spans() + self._original.secret_spans()

    @property
    def unparsed_from(self) -> int | None:
        return self._original.unparsed_from

    def is_scalar_at(self, offset: int) -> bool:
        return self._original.is_scalar_at(offset)


def read_shipped(path: str, machine: Files, record: Record, declared: SecretKeys) -> Traced:
    """The tree of a file on this machine. It is empty if the file has a fault, which goes in the record."""
    machine.declared = declared
    reader, format = Reader(machine), format_of(path)
    try:
        document = reader.parse_config(path, reader.read(path, format), format)
    except OSError as error:
        help = "ship this file with the code; it is read from this machine, and never under a root"
        fault = unreadable(path, error)
        record.fault(ConfigError(fault.message, fault.origin, code=fault.code, help=help))
        return trace({}, Source(path))
    own = Record()
    tree = table_of(document, own)
    if own.faults:
        record.sources.append(document)  # so that a finding can quote the line
        record.faults += own.faults
        return trace({}, document)
    source = ShippedSource(document, declared)
    record.sources.append(source)
    return trace(tree.plain(), source)


def adopted(tree: Traced, of_tree: Record, record: Record, declared: SecretKeys) -> Traced:
    """A copy of another load's tree, with the same origins. Its sources are added to `record`."""
    sources = {source: ShippedSource(source, declared) for source in of_tree.sources}

    def copied(traced: Traced) -> Traced:
        if traced.source not in sources and traced.path and not traced.is_built_in:
            sources[traced.source] = ShippedSource(traced.source, declared)
        value = traced.value
        if traced.is_table:
            value = {name: copied(member) for name, member in traced.children()}
        elif traced.is_array:
            value = list(map(copied, value))
        return trace(value, sources.get(traced.source, traced.source), traced.path).holding(value)

    copy = copied(tree)
    record.sources += sources.values()
    return copy
