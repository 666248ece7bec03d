"""What one load saw: its files, the values that it dropped, and its faults."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

from . import log
from .errors import ConfigError
from .keys import Key
from .sources import Source
from .tree import Traced
from .tuples import NamedTuple

# What became of an assignment. docs/reference/merging.md says what each means.
Outcome = Literal[
    "effective",
    "overridden", "replaced", "empty-ignored", "duplicate", "combined",
    "not-migrated", "wrong-version", "dropped-by-migration",
    "unknown-key", "unknown-plugin", "unknown-option", "plugin-disabled",
    "invalid", "not-read", "not-followed",
    "deletes", "deleted", "masked", "disabled", "wrong-suffix", "wrong-folder",
]  # fmt: skip


class Loss(NamedTuple):
    """A value that a step of the load dropped from `key`, with everything below that value.

    `by` is the line that caused the loss. With the outcome `effective`, nothing is lost: see
    `Record.note_effective`.
    """

    traced: Traced
    key: Key
    outcome: Outcome
    reason: str
    by: Traced | None = None


class Glob(NamedTuple):
    """An item of `imports` that is a glob, with the pattern as a full path, and the paths that matched."""

    item: Traced
    pattern: str
    matches: list[str]


class Skipped(NamedTuple):
    """A file that lies beside the loaded files and is not read.

    Calling `settings` reads the file all the same, so that `explain` can show what it would set.
    """

    file: str
    outcome: Outcome
    reason: str
    settings: Callable[[], Iterable[tuple[Key, Traced]]] = tuple

    def __reduce__(self) -> tuple[Any, ...]:
        """Read the file before pickling.

        `settings` holds on to the whole load, and a pickle may go to a host that lacks the file.
        """
        return Skipped, (self.file, self.outcome, self.reason, partial(tuple, list(self.settings())))


class Record:
    """The files, losses and faults of one load.

    Every step of a load adds to the record, and `explain`, `check`, `diff` and `install` read it.
    """

    def __init__(self) -> None:
        self.sources: list[Source] = []  # in load order
        self.imported_by: dict[str, Traced] = {}  # file name -> item of `imports`
        self.globs: list[Glob] = []
        self.skipped: list[Skipped] = []
        self.losses: list[Loss] = []
        self.faults: list[ConfigError] = []

    def include(self, other: Record) -> None:
        """Add another load's files and losses. A file that both records hold is listed once."""
        known = set(self.sources)
        self.sources += [source for source in other.sources if source not in known]
        self.imported_by |= other.imported_by
        known_skipped = {skipped.file for skipped in self.skipped}
        self.skipped += [skipped for skipped in other.skipped if skipped.file not in known_skipped]
        self.losses += other.losses

    def skip(self, skipped: Skipped) -> None:
        """Note a file that is not read."""
        self.skipped.append(skipped)
        if log.is_on():
            # A reason may end with the line that turns the file off, whose value must stay out of the log.
            log.skipped(skipped.file, re.sub(r"(?s)( \w+=).*", r"\1...", skipped.reason))

    def lose(self, traced: Traced, key: Key, outcome: Outcome, reason: str, by: Traced | None = None) -> None:
        """Note that a value was dropped. The caller must not change the value afterwards."""
        # A large load drops thousands of values, and `Loss(...)` takes twice as long as this.
        self.losses.append(tuple.__new__(Loss, (traced, key, outcome, reason, by)))

    def note_effective(self, traced: Traced, key: Key, reason: str, by: Traced | None = None) -> None:
        """Note a line that takes effect although the tree does not hold it, such as `key+=`."""
        self.losses.append(Loss(traced, key, "effective", reason, by))

    def fault(self, error: ConfigError) -> None:
        """Note an error that makes the load fail. Loading goes on, so that `check` can report more errors."""
        self.faults.append(self.with_import(error))

    def with_import(self, error: ConfigError) -> ConfigError:
        """Add to an error the import that brought its file in, if any, and return the error."""
        if error.file in self.imported_by:
            error.imported_by = self.imported_by[error.file].origin
        return error

    def raise_first_fault(self) -> None:
        if self.faults:
            raise self.faults[0]
