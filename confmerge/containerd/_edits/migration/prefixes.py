"""What a tree of files gives if the files after a certain one are deleted. Such a tree is a prefix.

To load each prefix whole would be quadratic. But on 1.x, a file of which nothing is left in one prefix's
merge adds nothing to a longer prefix either. So a prefix is loaded from the files that still count.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from typing import Optional

from ...._model.tuples import NamedTuple
from ..._load.load import ContainerdLoad

_ContentOf = Callable[[str], Optional[bytes]]  # a file's content by its name, or None if it is deleted
_Contents = tuple[tuple[str, bytes], ...]  # some files in load order, each with its name


class _Prefix(NamedTuple):
    is_unchanged: bool
    counting: _Contents  # those of its files that a longer prefix needs


class Prefixes:
    """Tells whether edits change the `view` of a prefix that ends in one of the files in `ends`."""

    def __init__(
        self, load: ContainerdLoad, ends: Collection[str], view: Callable[[ContainerdLoad], Hashable]
    ) -> None:
        self._load = load
        self._view = view
        self._names = [source.name for source in load.record.sources]
        self.positions = {name: at for at, name in enumerate(self._names)}
        self._ends = {self.positions[name] for name in ends}
        self._last_end = max(self._ends, default=-1)
        self._loaded: dict[tuple[int, _Contents], _Prefix] = {}
        self._counting_before: list[_Contents] = [()]  # by position, as far as it is known
        self._first_views: dict[int, Hashable] = {}
        self.are_unchanged(load.files.read, 0, self._last_end)  # notes the views of the unedited files

    def are_unchanged(self, content_of: _ContentOf, first: int, last: int) -> bool:
        """Whether the prefixes that end at the positions from `first` to `last` are as they were.

        What is known of the files before `first` is used again. If one of those has changed since the last
        call, call `forget_from` with its position.
        """
        if first > self._last_end:
            return True
        self.forget_from(first)
        counting = self._counting_before[-1]
        for at in range(len(self._counting_before) - 1, min(last, self._last_end) + 1):
            if (content := content_of(self._names[at])) is not None:
                counting = (*counting, (self._names[at], content))
            if at in self._ends:
                is_unchanged, counting = self._prefix(at, counting)
                if at >= first and not is_unchanged:
                    return False
            if at < first:
                self._counting_before.append(counting)
        return True

    def forget_from(self, position: int) -> None:
        """Note that the file at this position, and any later one, may have another content now."""
        del self._counting_before[position + 1 :]

    def _prefix(self, end: int, contents: _Contents) -> _Prefix:
        if (end, contents) not in self._loaded:
            main, *imported = (name for name, _ in contents)
            files = self._load.files.with_changes(dict(contents))
            load = ContainerdLoad(files, main, self._load.build, imported)
            view = self._view(load)
            is_unchanged = view == self._first_views.setdefault(end, view)
            self._loaded[end, contents] = _Prefix(is_unchanged, _still_counting(load, contents))
        return self._loaded[end, contents]


def _still_counting(load: ContainerdLoad, contents: _Contents) -> _Contents:
    """The main file, and the files of which something is left in the merge."""
    if load.release.migrates != "never":
        return contents  # a file that leaves nothing may still decide how another is migrated
    left = {load.main, *(traced.source.name for _, traced in load.before_defaults.walk())}
    return tuple((name, content) for name, content in contents if name in left)
