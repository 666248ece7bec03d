"""Find the lines with which the owner's files set a key, and edit them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._formats.documents import Document
from .._formats.edit import with_value, without_key
from .._load.system_load import SystemLoad
from .._model.assignments import EFFECTIVE, Assignment, loss_of, traced_of
from .._model.errors import Origin
from .._model.keys import Key, is_under, setting_of
from .._model.tree import Traced
from .._model.tuples import NamedTuple

Edits = dict[str, bytes]  # the new content of each file, by the name that the load has for the file


class KeyLine(NamedTuple):
    """A key in one file. `path` is the key as that file writes it."""

    document: Document
    path: Key


def lines_of(load: SystemLoad, key: Key) -> list[KeyLine]:
    """Where the files that are read set a key or anything below it, in load order."""
    found: dict[KeyLine, None] = {}
    for entry in _assignments_under(load, key):
        document = traced_of(entry).source.whole
        path = entry.written_key[: len(entry.written_key) - len(entry.key) + len(key)]
        if isinstance(document, Document) and is_spelling(
            load.usual_spelling(document.setting_for(path)), key
        ):
            found[KeyLine(document, path)] = None
    return list(found)


def _assignments_under(load: SystemLoad, key: Key) -> Iterator[Assignment]:
    if key == setting_of(key):
        yield from (entry for entry in load.config.assignments if is_under(entry.key, key))
        return
    # An array that was replaced whole has its own items at the same indexes, and those are other items.
    item = load.tree.find(*key)
    for entry in (inner for array in load.config.assignments for inner in array.items):
        if entry.outcome == "duplicate":
            if loss_of(entry).by is item:
                yield entry
        elif is_under(entry.key, key) and (
            entry.outcome == EFFECTIVE or len(loss_of(entry).key) > len(setting_of(key))
        ):
            yield entry


def is_spelling(written: Key, key: Key) -> bool:
    """Whether a written key is this key, but for its letter case and its indexes."""

    def folded(parts: Key) -> list[str | None]:
        return [part.lower() if isinstance(part, str) else None for part in parts]

    return folded(written) == folded(key)


def own_line(load: SystemLoad, traced: Traced, key: Key) -> KeyLine | None:
    """The line that gives the whole of a value under its own key. None if several files make up the value."""
    source = traced.source
    is_whole = all(inner.source is source for _, inner in traced.walk())
    if isinstance(source, Document) and is_whole and is_spelling(load.usual_spelling(traced.path), key):
        return KeyLine(source, traced.path)
    return None


class FileEdit:
    """A series of edits to one file. `content` is None until an edit has changed something."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.content: bytes | None = None

    @property
    def edits(self) -> Edits:
        return {} if self.content is None else {self.document.name: self.content}

    def find(self, path: Key) -> Traced | None:
        return self.document.tree().find(*path)

    def put(self, path: Key, value: Any) -> FileEdit:
        return self._take(with_value(self.document, path, value))

    def remove(self, path: Key) -> FileEdit:
        return self._take(without_key(self.document, path))

    def _take(self, content: bytes) -> FileEdit:
        edited = type(self.document).load(self.document.name, content)
        if edited.text != self.document.text:
            self.content, self.document = content, edited
        return self


def line_on_disk(load: SystemLoad, edits: Edits, new: str | None, origin: Origin) -> Origin:
    """Where a line of the edited files stands now, since a refused change leaves them as they are.

    A line that the edits would write has the origin `new`, or else its file with no line.
    """
    if origin.file not in edits or origin.line is None:
        return origin
    old = (load.files.read_optional(origin.file) or b"").splitlines()
    edited = edits[origin.file].splitlines()
    from_end = len(edited) - origin.line + 1
    if old[: origin.line] == edited[: origin.line]:
        return origin
    if from_end > 0 and old[-from_end:] == edited[-from_end:]:
        return origin._replace(line=len(old) - from_end + 1)
    return Origin(new or origin.file)


def without_lines(lines: list[KeyLine]) -> Edits:
    """The files without these lines."""
    files = {line.document: FileEdit(line.document) for line in lines}
    # Later items of an array go first, so that the indexes of the others stay.
    for line in sorted(lines, key=lambda line: [part for part in line.path if isinstance(part, int)])[::-1]:
        files[line.document].remove(line.path)
    return {name: content for file in files.values() for name, content in file.edits.items()}
