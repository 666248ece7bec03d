"""`key+=` and `key-=`, the lines with which a key file edits a list.

While layers merge, a `ListEdit` stands in the tree in place of the list. `settle_lists` then applies it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from deepmerge import STRATEGY_END

from .._formats.key_files import ListSyntax
from .._model.errors import WRONG_TYPE, ConfigError, Related
from .._model.keys import Key, format_key
from .._model.record import Record
from .._model.strategies import TracedMerger
from .._model.tree import Traced, TracedScalar


class ListEdit(TracedScalar):
    """A line `key+=` or `key-=`. `earlier` is the previous line for the key, which may be another edit."""

    __slots__ = ("earlier", "removes", "syntax")

    def __init__(self, line: Traced, syntax: ListSyntax) -> None:
        super().__init__(line.value, line.source, line.path)
        self.removes = str(line.path[-1]).endswith("-")
        self.syntax = syntax
        self.earlier: Traced | None = None

    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickle only the line. The edits are applied by now, and a long chain would overflow the stack."""
        return TracedScalar, (self.value, self.source, self.path)

    def lines(self) -> list[Traced]:
        """All the lines that make up the list, in load order, with this line last."""
        lines: list[Traced] = [self]
        while isinstance(last := lines[-1], ListEdit) and last.earlier:
            lines.append(last.earlier)
        return lines[::-1]


def edit_list(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Any:
    """The operator for a later value that is a `ListEdit`. It chains the edit to the earlier line."""
    if not isinstance(later, ListEdit):
        return STRATEGY_END
    if earlier.is_array:
        return _edit_array(merger, path, earlier, later)
    if not isinstance(earlier.value, str):
        message = f"{format_key(path)} is not a list, so nothing can be added to it or taken from it"
        related = [Related(earlier.origin, "it is set here")]
        raise ConfigError(message, later.origin, code=WRONG_TYPE, help="assign it with =", related=related)
    later.earlier = earlier
    return later


def _edit_array(merger: TracedMerger, path: Key, array: Traced, edit: ListEdit) -> Traced:
    """Apply an edit at once to an array that a file of another format began. The result is an array."""
    texts = dict.fromkeys(edit.syntax.split(edit.value))
    if not edit.removes:
        present = {item.value for item in array.value if isinstance(item.value, str)}
        added = [edit.holding(text) for text in texts if text not in present]
        if not added:
            merger.record.lose(edit, path, "duplicate", "the array already holds its items", array)
        return array.holding(array.value + added)
    kept = []
    for index, item in array.children():
        if isinstance(item.value, str) and item.value in texts:
            merger.record.lose(item, (*path, index), "deleted", "a later line removes it", edit)
        else:
            kept.append(item)
    merger.record.lose(edit, path, "deletes", "it removes items from the array")
    return array.holding(kept)


def settle_lists(tree: Traced, record: Record) -> None:
    """Replace each chain of edits with the text of the resulting list, and note what became of each line."""
    for loss in list(record.losses):
        for key, edit in _edits(loss.traced, loss.key):
            for line in edit.lines()[:-1]:
                record.lose(line, key, loss.outcome, loss.reason, loss.by)
    for key, edit in list(_edits(tree, ())):
        table = tree.find(*key[:-1])
        assert table
        if settled := _settle(edit, key, record):
            table.value[key[-1]] = settled
        else:
            del table.value[key[-1]]


def _edits(top: Traced, top_key: Key) -> Iterator[tuple[Key, ListEdit]]:
    return ((key, traced) for key, traced in top.walk(top_key) if isinstance(traced, ListEdit))


class _List:
    """A list that edits are applied to, as in NetworkManager's `read_config`.

    Each item is its text, with the line that added it.
    """

    def __init__(self, syntax: ListSyntax) -> None:
        self.items: list[tuple[str, Traced]] = []
        self.remover_of: dict[Traced, Traced] = {}  # for each line that lost items
        self._syntax = syntax
        self._texts: set[str] = set()
        self._may_change_when_read = False

    def add(self, line: Traced) -> None:
        """Append a line's items, except those that the list held before this line."""
        texts = [text for text in self._syntax.split(line.value) if text not in self._texts]
        self.items += [(text, line) for text in texts]
        self._texts.update(texts)
        self._may_change_when_read |= any(text.split() != [text] for text in texts)

    def remove(self, line: Traced) -> None:
        if texts := self._texts.intersection(self._syntax.split(line.value)):
            self.remover_of |= {author: line for text, author in self.items if text in texts}
            self.items = [item for item in self.items if item[0] not in texts]
            self._texts -= texts

    def read_again(self) -> None:
        """Join the list and split it again, as happens between two edits.

        That can change an item that is empty or has spaces.
        """
        if self._may_change_when_read and self.items:
            texts = self._syntax.split(self._syntax.join([text for text, _ in self.items]))
            self.items = [(text, line) for text, (_, line) in zip(texts, self.items)]
            self._texts = set(texts)


def _settle(last: ListEdit, key: Key, record: Record) -> Traced | None:
    """Apply the chain of edits that ends in `last`, and note each line's outcome. None if no list is left."""
    steps, edited = last.lines(), _List(last.syntax)
    lines = {(step.source, step.path): step for step in steps}  # a repeated key is applied more than once
    for step in steps:
        line = lines[step.source, step.path]
        if _removes(step):
            edited.remove(line)
        else:
            edited.add(line)
        if isinstance(step, ListEdit) and step is not last:
            edited.read_again()

    authors = dict.fromkeys(line for _, line in edited.items)
    if not authors and last.syntax.may_be_empty:
        authors[last] = None
    removers = set(edited.remover_of.values())
    for line in lines.values():
        remover = edited.remover_of.get(line)
        if line in authors:
            whole = "its items are in the list" if edited.items else "it leaves the list empty"
            reason = "a later line removes some of its items" if remover else whole
            record.note_effective(line, key, reason, remover)
        elif remover:
            record.lose(line, key, "deleted", "a later line removes its items", remover)
        elif line in removers:
            record.lose(line, key, "deletes", "it removes items from the list")
        elif last.syntax.split(line.value) and not _removes(line):
            record.lose(line, key, "duplicate", "the list already holds its items")
        else:
            record.lose(line, key, "empty-ignored", "it adds nothing to the list, and removes nothing")
    text = last.syntax.join([text for text, _ in edited.items])
    return next(reversed(authors)).holding(text) if authors else None


def _removes(line: Traced) -> bool:
    return isinstance(line, ListEdit) and line.removes
