"""The states that a change passes through, at any of which the program may start.

To load each would make a change to a thousand files quadratic. So a long run of steps is loaded at its two
ends, and the states in between are left out only if an argument shows them to be as safe as those ends. If
none does, the run is halved, down to single steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._host.writing import Write
from .._load.load import Load
from .._model.tuples import NamedTuple
from .draft import Draft, contents_after
from .idle_lines import only_idle_lines_go
from .judge import Judge

# An argument costs about as much as a few loads, so each step of a shorter run is simply loaded.
_SHORTEST_ARGUED_RUN = 5


class _State(NamedTuple):
    """The load once the first `made` writes are made."""

    made: int
    load: Load


class HalfMade:
    """The half-made states of a draft, for the reader whose load before the change is `before`."""

    def __init__(self, draft: Draft, before: Load, judge: Judge) -> None:
        self._draft = draft
        self._before = before
        self._judge = judge

    def to_judge(self, steps: Sequence[int]) -> Iterator[tuple[Write, Load]]:
        """Yield, in order, the loads that stand for the states after all these steps, each with its write.

        `steps` are the numbers, from 1, of the writes to files that the program loads as it starts.
        """
        judged = set()
        for made, load in self._states([step for step in steps if step < len(self._draft.writes)]):
            # Judging a load is slow, so skip a load whose texts have been judged already.
            other_writes = made - steps.index(made)
            texts = other_writes, tuple((source.name, source.text) for source in load.record.sources)
            if texts not in judged or load.record.faults:
                judged.add(texts)
                yield self._draft.writes[made - 1], load

    def _states(self, steps: Sequence[int]) -> Iterator[_State]:
        if steps:
            yield (first := self._state(steps[0]))
            yield from self._following(first, steps[1:])

    def _state(self, made: int) -> _State:
        contents = contents_after(self._before.files, self._draft.writes[:made])
        return _State(made, self._judge.after(self._before, contents))

    def _following(self, first: _State, run: Sequence[int], last: _State | None = None) -> Iterator[_State]:
        """The states that stand for a run of steps after `first`. `last` is the run's end, if known."""
        if not run:
            return
        if len(run) < _SHORTEST_ARGUED_RUN:
            yield from map(self._state, run[:-1])
            yield last or self._state(run[-1])
            return
        last = last or self._state(run[-1])
        # A write to a file that is read only later, such as a hosts file, is no part of any argument.
        is_unbroken = last.made - first.made == len(run)
        if is_unbroken and self._is_safe_between(first, last):
            yield last
            return
        half = len(run) // 2
        middle = self._state(run[half - 1])
        yield from self._following(first, run[:half], middle)
        yield from self._following(middle, run[half:], last)

    def _is_safe_between(self, first: _State, last: _State) -> bool:
        """Whether every state between two states is safe, if these two are."""
        old, new, files = first.load, last.load, first.load.files
        writes = self._draft.writes[first.made : last.made]
        written = {files.real(write.path) for write in writes}
        if old.record.faults or new.record.faults or len(written) < len(writes):
            return False
        if not all(write.content is not None and _exists(old, write.path) for write in writes):
            return False
        matched = [path for glob in old.record.globs for path in glob.matches]
        edited = {name for name in [*old.config.files, *matched] if files.real(name) in written}
        if _load_order(old) != _load_order(new):
            return False
        if not edited:  # nothing reads the files while they change
            return True
        if not self._draft.keeps_settings_throughout and self._judge.loads_between(old, new, edited):
            return True
        return only_idle_lines_go(old, new, edited) and not list(self._judge.differences(old, new))


def _exists(load: Load, path: str) -> bool:
    """Whether a file is on disk, and no earlier step has deleted it."""
    return load.files.is_file(path) and load.files.overlay.get(load.files.entry(path), b"") is not None


def _load_order(load: Load) -> list[tuple[str, str | None]]:
    """Each file that is read, with the file that imports it."""
    imports = load.record.imported_by
    return [(name, imports[name].source.name if name in imports else None) for name in load.config.files]
