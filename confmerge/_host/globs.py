"""Go's `filepath.Glob`, which differs from Python's on dotfiles, `**`, negation, escapes and order."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from .._model import limits

_FOLDER_COST = 50  # listing a folder, in units of one name matched


class BadPatternError(Exception):
    """Go's `ErrBadPattern`."""


class TooMuchWorkError(Exception):
    """The globs of one load went past `limits.GLOB_STEPS`."""


class Pattern:
    """A pattern for one name, as chunks between stars.

    Each chunk has a fixed length and takes its first match, so nothing backtracks. Like Go, it
    reports a malformed chunk only when a name gets that far.
    """

    def __init__(self, text: str) -> None:
        self._chunks = [
            (bool(stars), _compile(chunk))
            for stars, chunk in re.findall(r"(?s)(\**)((?:\\.?|\[(?:\\.?|[^\]\\])*\]?|[^*])*)", text)
            if stars or chunk
        ]

    def matches(self, name: str) -> bool:
        offset = 0
        for index, (after_star, chunk) in enumerate(self._chunks, 1):
            if chunk is None:
                raise BadPatternError
            regex, length = chunk
            if not after_star:
                found = regex.match(name, offset)
            elif index == len(self._chunks):
                found = regex.match(name, max(offset, len(name) - length))
            else:
                found = regex.search(name, offset)
            if not found:
                return False
            offset = found.end()
        return offset == len(name)

    @property
    def is_well_formed(self) -> bool:
        return all(chunk for _, chunk in self._chunks)

    def may_match(self, name: str) -> bool:
        """As `matches`, where a malformed pattern matches nothing."""
        return self.is_well_formed and self.matches(name)


def _compile(chunk: str) -> tuple[re.Pattern[str], int] | None:
    if not has_meta(chunk):  # as nearly always, and then the pattern below need not be compiled
        return re.compile(re.escape(chunk)), len(chunk)
    member = r"(?:\\.|[^-\]\\])"
    step = re.compile(rf"(?s)\[(\^|(?!\^))((?:{member}(?:-{member})?)+)\]|(\?)|\\(.)|([^\[\\])")
    parts, offset = [], 0
    while offset < len(chunk):
        found = step.match(chunk, offset)
        if not found:
            return None
        negated, members, anything, escaped, literal = found.groups()
        if members:
            ranges = [
                (low[-1], (high or low)[-1])
                for low, high in re.findall(rf"(?s)({member})(?:-({member}))?", members)
            ]
            # A range that runs backwards matches nothing, and so does NUL: no name holds one.
            allowed = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
            parts.append(f"[{negated}\0{allowed}]")
        else:
            parts.append("." if anything else re.escape(escaped or literal))
        offset = found.end()
    return re.compile("".join(parts), re.DOTALL), len(parts)


def has_meta(text: str) -> bool:
    return any(char in text for char in "*?[\\")


def escape(path: str) -> str:
    return re.sub(r"[*?[\\]", r"\\\g<0>", path)


def literal(pattern: str) -> str | None:
    """The one path that a pattern can match, if it has no wildcard."""
    return None if has_meta(re.sub(r"\\.", "", pattern)) else re.sub(r"\\(.)", r"\1", pattern)


class Globber:
    """Expands patterns against `list_folder`, with one budget for all of them.

    `list_folder` is given a folder, and the test that the names in it will be put to.
    """

    def __init__(self, list_folder: Callable[[str, Callable[[str], bool]], list[str]]) -> None:
        self._list_folder = list_folder
        self._steps = 0

    def expand(self, pattern: str, literal_parts: int = 0) -> list[str]:
        """The first `literal_parts` between the slashes are folders' names, whatever they hold."""
        self._spend(_FOLDER_COST * len(pattern) // 10)
        parts = pattern.split("/")
        wild = (index for index in range(literal_parts, len(parts)) if has_meta(parts[index]))
        first = next(wild, len(parts) - 1)
        for end in range(first, len(parts)):
            self._spend(len(pattern))
            Pattern("/".join(parts[literal_parts : end + 1])).matches("")  # Go's own check, at each level
        paths = ["/".join(parts[:first]) or ("/" if first else "")]
        for part in parts[first:]:
            wanted, folders, paths = Pattern(part), paths, []
            for folder in folders:
                names = self._list_folder(folder or ".", wanted.may_match)
                self._spend(_FOLDER_COST + len(folder) + len(names) * max(1, part.count("*")))
                prefix = os.path.join(folder, "")
                paths += [prefix + name for name in names if wanted.matches(name)]
        return paths

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.GLOB_STEPS:
            raise TooMuchWorkError
