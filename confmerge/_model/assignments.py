"""What became of each assignment in the files. It is worked out on demand, from the tree and the record."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .credentials import redact_urls
from .errors import Origin
from .keys import Key, format_key, setting_of
from .record import Loss, Outcome, Record
from .tree import Traced, copy_data

EFFECTIVE: Outcome = "effective"


class Assignment:
    """One `key = value` in one file, and what became of it.

    `key` is the setting's name in the merged result, and `written_key` is its name in the file. For an
    array, `items` holds one `Assignment` for each value inside the array.

    >>> first = load("config.toml").explain("debug.level")[0]
    >>> first.value, first.outcome, str(first.by)
    ('info', 'overridden', 'conf.d/50-debug.toml:4:1')
    """

    __slots__ = ("_loss", "_traced", "items", "key", "written_key")

    def __init__(self, traced: Traced, key: Key, written_key: Key, loss: Loss | None) -> None:
        self._traced = traced
        self._loss = loss
        self.key = key
        self.written_key = written_key
        self.items: tuple[Assignment, ...] = ()

    @property
    def value(self) -> Any:
        """The value as the file has it."""
        if self._traced.is_built_in:
            return self._traced.plain()
        return copy_data(self._traced.source.value_at(self.written_key))

    @property
    def outcome(self) -> Outcome:
        """`effective`, or a word such as `overridden` that says why the value is not in effect."""
        return self._loss.outcome if self._loss else EFFECTIVE

    @property
    def reason(self) -> str:
        """Why the value is not in effect, or which key it moved to. Empty if it is in effect as written."""
        if self._loss:
            return self._loss.reason
        if self._traced.is_built_in:
            return "no file sets it, so the built-in default applies"
        return "" if self.key == self.written_key else f"in effect as {format_key(self.key)}"

    @property
    def by(self) -> Origin | None:
        """The line that overrode or removed this value, if there is such a line."""
        return self._loss.by.origin if self._loss and self._loss.by else None

    @property
    def origin(self) -> Origin:
        return self._traced.source.origin(self.written_key)

    @property
    def file(self) -> str:
        return self._traced.source.name

    @property
    def line(self) -> int | None:
        return self.origin.line

    @property
    def column(self) -> int | None:
        return self.origin.column

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Assignment,
            (self._traced, self.key, self.written_key, self._loss),
            (None, {"items": self.items}),
        )

    def __repr__(self) -> str:
        return f"<Assignment {redact_urls(format_key(self.written_key))} at {self.origin}: {self.outcome}>"


def traced_of(assignment: Assignment) -> Traced:
    """The traced value behind an assignment.

    This and `loss_of` are functions, so that the public class shows nothing of the tree.
    """
    return assignment._traced


def loss_of(assignment: Assignment) -> Loss:
    """The record of why an assignment was lost. The assignment must not be in effect."""
    assert assignment._loss
    return assignment._loss


def assignments_of(tree: Traced, record: Record, spell: Callable[[Key], Key]) -> list[Assignment]:
    """Every assignment in load order, with its outcome. `spell` gives a key's name in the result."""
    fates: dict[tuple[object, Key, Key], Assignment] = {}
    lost_at: set[tuple[object, Key, Key]] = set()
    for loss in record.losses:
        for key, traced in _written_leaves(loss.traced, loss.key):
            lost_at.add((traced.source, traced.path, key))
            home = spell(key)
            fates[traced.source, traced.path, setting_of(home)] = Assignment(traced, home, traced.path, loss)
    for key, traced in _written_leaves(tree, ()):
        # A dump also shows tables that nothing reads, so being in the tree does not undo a loss.
        if (traced.source, traced.path, key) not in lost_at:
            fates[traced.source, traced.path, setting_of(key)] = Assignment(traced, key, traced.path, None)

    settings: dict[tuple[object, Key, Key], list[Assignment]] = {}
    for (source, path, home), fate in fates.items():
        settings.setdefault((source, setting_of(path), home), []).append(fate)
    assignments = [_as_one_setting(parts, written, home) for (_, written, home), parts in settings.items()]
    order = {source: index for index, source in enumerate(record.sources)}
    return sorted(assignments, key=lambda assignment: order[assignment._traced.source.whole])


def unread_assignments(record: Record) -> Iterator[Assignment]:
    """The assignments in the files that were skipped, each with the reason why its file is not read."""
    for _, outcome, reason, settings in record.skipped:
        for key, traced in settings():
            loss = Loss(traced, key, outcome, f"the file is not read: {reason}")
            yield Assignment(traced, key, traced.path, loss)


def _written_leaves(top: Traced, top_key: Key) -> Iterator[tuple[Key, Traced]]:
    """Yield the scalars that files set, and the tables and arrays that were empty in their own file.

    Such a table or array counts as a leaf even if other files have filled it since.
    """
    for key, traced in top.walk(top_key):
        if traced.is_built_in or not traced.path:
            continue
        if type(traced.value) not in (dict, list) or traced.source.value_at(traced.path) in ({}, []):
            yield key, traced


def _as_one_setting(parts: list[Assignment], written: Key, home: Key) -> Assignment:
    """Join the items of an array into one assignment, which is in effect if any item is.

    A scalar is a single part, and is returned as it is.
    """
    lead = next((part for part in parts if part._loss is None), parts[-1])
    if lead.written_key == written and lead.key == home:
        return lead
    whole = Assignment(lead._traced, home, written, lead._loss)
    whole.items = tuple(
        sorted(parts, key=lambda part: [(type(step) is int, step) for step in part.written_key])
    )
    return whole
