"""What one load saw: its files, the values that it dropped, and its faults."""

from typing import NamedTuple

from .errors import ConfigError
from .keys import Key
from .sources import Source
from .tree import Node


class Loss(NamedTuple):
    """A value, with all below it, that a step dropped from `key`. `by` is the line that caused it."""

    node: Node
    key: Key
    outcome: str
    reason: str
    by: Node | None = None


class Glob(NamedTuple):
    """An item of `imports` that is a glob, its whole pattern, and the paths that matched."""

    item: Node
    pattern: str
    matches: list[str]


class Record:
    """Every step of a load writes here, and `explain`, `check`, `diff` and `install` read it."""

    def __init__(self) -> None:
        self.sources: list[Source] = []  # in load order
        self.imported_by: dict[str, Node] = {}  # file name -> item of `imports`
        self.globs: list[Glob] = []
        self.losses: list[Loss] = []
        self.faults: list[ConfigError] = []

    def lose(self, node: Node, key: Key, outcome: str, reason: str, by: Node | None = None) -> None:
        """Note a dropped value. The node must not be changed afterwards."""
        self.losses.append(tuple.__new__(Loss, (node, key, outcome, reason, by)))  # Loss(...), but faster

    def fault(self, error: ConfigError) -> None:
        """Note what makes the load fail. The load goes on, so that `check` can report more."""
        self.faults.append(self.with_import(error))

    def with_import(self, error: ConfigError) -> ConfigError:
        if error.file in self.imported_by:
            error.imported_by = self.imported_by[error.file].origin
        return error

    def raise_first_fault(self) -> None:
        if self.faults:
            raise self.faults[0]
