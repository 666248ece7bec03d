"""Read files of any format into traced trees, within the budget of one load."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from .._formats.documents import DUPLICATE_KEY, Document, Parsed
from .._formats.toml import TomlSource
from .._host.files import Files
from .._model.budget import Budget
from .._model.errors import WRONG_TYPE, ConfigError, LimitError, Origin, Related
from .._model.keys import format_key, setting_of
from .._model.record import Record
from .._model.tree import Traced, trace


class Reader:
    """Reads and parses files. The two steps are apart, so that a tree that is too large fails unparsed."""

    def __init__(self, files: Files, budget: Budget | None = None) -> None:
        self.files = files
        self.budget = budget or Budget()

    def read(self, name: str, format: type[Document]) -> bytes:
        """Read a file, and charge it to the budget.

        Raises `OSError`, since only the caller knows which line to blame.
        """
        try:
            content = self.files.read(name)
        except OSError:
            self.budget.add_file(name, 0)
            raise
        self.budget.add_file(name, len(content))
        format.measure(name, content, self.budget)
        return content

    def parse(self, name: str, content: bytes, format: type[Parsed]) -> Parsed:
        try:
            return self.files.parse(name, content, format, self.budget)
        except MemoryError:
            pass  # the error is raised outside this handler, whose traceback holds on to the memory
        raise LimitError("there is not enough memory to load the file", Origin(name))

    def parse_config(self, name: str, content: bytes, format: type[Document]) -> Document:
        """As `parse`, but a blank file is an empty config even in JSON, so that it can mask another file."""
        is_blank = not format.has_comments and not content.removeprefix(codecs.BOM_UTF8).strip()
        return self.parse(name, content, TomlSource if is_blank else format)


def table_of(source: Document, record: Record, allows_repeats: bool = False) -> Traced:
    """Return a config file's tree, and add the file and its faults to the record."""
    record.sources.append(source)
    if source.faults or source.repeats or type(source.data) is not dict:
        for fault in source.faults or _shape_faults(source, allows_repeats or source.allows_repeats):
            record.fault(fault)
    tree = trace(source.data if isinstance(source.data, dict) else {}, source)
    if source.faults:
        return tree
    for key, value, spans in source.shadowed:
        if key == setting_of(key):
            reason = "a later line of this file sets the same key"
            line = source.excerpt(key, value, spans)
            record.lose(line, source.setting_for(key), "overridden", reason, tree.find(*key))
    return tree


def _shape_faults(source: Document, allows_repeats: bool) -> Iterator[ConfigError]:
    if not isinstance(source.data, (dict, type(None))):
        message, help = "the file must hold a table of keys and values", "give the value a key"
        yield ConfigError(message, source.origin(()), code=WRONG_TYPE, help=help)
    if allows_repeats:
        return
    for key, first, later in source.repeats:
        yield ConfigError(
            f"key {format_key(key)} is declared twice; the first is at {source.origin_at(first).short}",
            source.origin_at(later),
            code=DUPLICATE_KEY,
            help="keep one of the two",
            related=[Related(source.origin_at(first), "first declared here")],
        )
