"""The fate of every assignment, worked out on demand from the final tree and the record."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from .collector import collector_paused
from .errors import Origin
from .keys import Key, format_key, setting_of
from .record import Loss, Record
from .tree import Node

EFFECTIVE = "effective"


class Assignment:
    """One `key = value` in one file, and what became of it.

    `key` is the setting that it is for, as the result spells it, and `written_key` as the file
    does. For an array, `items` holds the fate of each value inside it.
    """

    __slots__ = ("_loss", "_node", "items", "key", "written_key")

    def __init__(self, node: Node, key: Key, written_key: Key, loss: Loss | None) -> None:
        self._node = node
        self._loss = loss
        self.key = key
        self.written_key = written_key
        self.items: tuple[Assignment, ...] = ()

    @property
    def value(self) -> Any:
        """The value as the file has it."""
        if self._node.is_built_in:
            return self._node.plain()
        return deepcopy(self._node.source.value_at(self.written_key))

    @property
    def outcome(self) -> str:
        """`effective`, or a word for why not. docs/api.md lists them."""
        return self._loss.outcome if self._loss else EFFECTIVE

    @property
    def reason(self) -> str:
        """Why it is not in effect, or where it moved. Empty if it is in effect as written."""
        if self._loss:
            return self._loss.reason
        if self._node.is_built_in:
            return "no file sets it, so the built-in default applies"
        return "" if self.key == self.written_key else f"in effect as {format_key(self.key)}"

    @property
    def by(self) -> Origin | None:
        """The line that made it lose, if one did."""
        return self._loss.by.origin if self._loss and self._loss.by else None

    @property
    def origin(self) -> Origin:
        return self._node.source.origin(self.written_key)

    @property
    def file(self) -> str:
        return self._node.source.name

    @property
    def line(self) -> int | None:
        return self.origin.line

    @property
    def column(self) -> int | None:
        return self.origin.column

    def __repr__(self) -> str:
        return f"<Assignment {format_key(self.written_key)} at {self.origin}: {self.outcome}>"


@collector_paused()
def account(tree: Node, record: Record, spell: Callable[[Key], Key]) -> list[Assignment]:
    """Every assignment in load order. `spell` gives the result's name for a key."""
    fates: dict[tuple[object, Key, Key], Assignment] = {}
    lost_at: set[tuple[Node, Key]] = set()
    for loss in record.losses:
        for key, node in _written_leaves(loss.node, loss.key):
            lost_at.add((node, key))
            home = spell(key)
            fates[node.source, node.path, setting_of(home)] = Assignment(node, home, node.path, loss)
    for key, node in _written_leaves(tree, ()):
        # A dump also shows tables that nothing reads, so being in the tree does not undo a loss.
        if (node, key) not in lost_at:
            fates[node.source, node.path, setting_of(key)] = Assignment(node, key, node.path, None)

    settings: dict[tuple[object, Key, Key], list[Assignment]] = {}
    for (source, path, home), fate in fates.items():
        settings.setdefault((source, setting_of(path), home), []).append(fate)
    assignments = [_whole(parts, written, home) for (_, written, home), parts in settings.items()]
    order = {source: index for index, source in enumerate(record.sources)}
    return sorted(assignments, key=lambda assignment: order[assignment._node.source])


def _written_leaves(top: Node, top_key: Key) -> Iterator[tuple[Key, Node]]:
    """Scalars, and the tables and arrays that were empty in their file, whatever they hold now."""
    for key, node in top.walk(top_key):
        if node.is_built_in or not node.path:
            continue
        if type(node.value) not in (dict, list) or node.source.value_at(node.path) in ({}, []):
            yield key, node


def _whole(parts: list[Assignment], written: Key, home: Key) -> Assignment:
    """An array is in effect if any value in it is."""
    lead = next((part for part in parts if part._loss is None), parts[-1])
    if lead.written_key == written and lead.key == home:
        return lead
    whole = Assignment(lead._node, home, written, lead._loss)
    whole.items = tuple(sorted(parts, key=lambda part: [(type(p) is int, p) for p in part.written_key]))
    return whole
