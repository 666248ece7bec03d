"""Show, from two loads alone, that the edits between them only take out lines that have no effect.

Then the settings are the same whichever of the edits are made, and the states in between need no load. A line
is idle in one of two ways:

- It has lost to a line in a file that is not edited, directly or through other lines that go. That winner
  is there in every state, and beats each of the losers by itself.
- It is in effect, but a line that stays gives its key the same value, and no other edit concerns that key.
  So the key only ever has its first or its last value, and these are equal.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable

from .._load.load import Load
from .._model.assignments import EFFECTIVE, Assignment, loss_of
from .._model.keys import Key
from .._model.tree import fingerprint

_BEATEN = ("overridden", "replaced")
_UNUSED = ("unknown-key", "not-followed")


def only_idle_lines_go(first: Load, last: Load, edited: Collection[str]) -> bool:
    """Whether `last` is `first` without some idle lines of the files that are named in `edited`.

    The caller has seen that both loads read the same files without a fault, and have the same settings.
    """
    old, new = _by_identity(first), _by_identity(last)
    gone = [line for identity, line in old.items() if identity not in new]
    tables = {
        (line.file, line.written_key[:depth]) for line in gone for depth in range(len(line.written_key))
    }
    for line in (line for identity, line in new.items() if identity not in old):
        # A table that has lost its last key counts as a line, but is not new.
        if line.value != {} or (line.file, line.written_key) not in tables:
            return False
    if any(line.file not in edited for line in gone):
        return False

    edits_of, still_set = Counter(line.key for line in gone), {line.key for line in new.values()}
    in_effect = [line for line in gone if line.outcome == EFFECTIVE]
    if not all(edits_of[line.key] == 1 and line.key in still_set for line in in_effect):
        return False
    return _have_lasting_winners([line for line in gone if line.outcome != EFFECTIVE], old.values(), edited)


def _by_identity(load: Load) -> dict[Hashable, Assignment]:
    """A load's lines in load order, each under what it says and what becomes of it.

    A line that only repeats another counts as in effect, since it takes over when the other goes.
    """
    lines: dict[Hashable, Assignment] = {}
    seen: Counter[Hashable] = Counter()
    for line in load.config.assignments:
        outcome = EFFECTIVE if line.outcome == "duplicate" else line.outcome
        identity = line.file, line.written_key, line.key, fingerprint(line.value), outcome
        seen[identity] += 1  # a unit file may have the same line twice
        lines[identity, seen[identity]] = line
    return lines


def _have_lasting_winners(
    lost: list[Assignment], every_line: Iterable[Assignment], edited: Collection[str]
) -> bool:
    """Whether each chain of lines that beat one another ends in a file that is not edited."""
    last_file = {line.key: line.file for line in every_line}
    winners: set[tuple[Key, str]] = set()
    losers: set[tuple[Key, str]] = set()
    for line in lost:
        loss = loss_of(line)
        if loss.outcome in _UNUSED:
            # The load makes no use of the value, but a check may look at the last line of the key.
            key, winner = line.key, last_file[line.key]
        elif loss.outcome in _BEATEN and loss.by and type(loss.by.value) is type(loss.traced.value):
            # Across types, beating is not transitive: two tables merge once the number between them is gone.
            key, winner = loss.key, loss.by.source.name
        else:
            return False
        winners.add((key, winner))
        if winner != line.file:
            losers.add((key, line.file))
    return not any(file in edited for _, file in winners - losers)
