"""Go's `filepath.Glob`, which differs from Python's on dotfiles, `**`, negation, escapes and order."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from .._model import limits

_FOLDER_COST = 50  # listing a folder costs as many steps as matching this many names


class BadPatternError(Exception):
    """Go's `ErrBadPattern`."""


class TooMuchWorkError(Exception):
    """The globs of one load went past `limits.GLOB_STEPS`."""


class Pattern:
    """A glob for one file name, held as the chunks between its stars.

    Each chunk matches a fixed number of characters and takes its first match, so nothing backtracks. As in
    Go, a malformed chunk raises `BadPatternError` only when a name has matched up to that chunk.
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
        """As `matches`, but a malformed pattern matches nothing and does not raise."""
        return self.is_well_formed and self.matches(name)


def _compile(chunk: str) -> tuple[re.Pattern[str], int] | None:
    """A chunk's regex, and the number of characters that it matches. None if the chunk is malformed."""
    if not has_meta(chunk):  # the usual case, which saves compiling the regex below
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
            # A backward range matches nothing. NUL, which no name holds, keeps the class from being empty.
            allowed = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
            parts.append(f"[{negated}\0{allowed}]")
        else:
            parts.append("." if anything else re.escape(escaped or literal))
        offset = found.end()
    return re.compile("".join(parts), re.DOTALL), len(parts)


def has_meta(text: str) -> bool:
    """Whether a text has a character with a special meaning in a glob."""
    return any(char in text for char in "*?[\\")


def escape(path: str) -> str:
    """The glob that matches just this path."""
    return re.sub(r"[*?[\\]", r"\\\g<0>", path)


def literal(pattern: str) -> str | None:
    """The one path that a pattern without wildcards matches. None if the pattern has a wildcard."""
    return None if has_meta(re.sub(r"\\.", "", pattern)) else re.sub(r"\\(.)", r"\1", pattern)


class Globber:
    """Expands glob patterns. All the patterns share one budget of steps.

    `list_folder` gives a folder's names. Its second argument is the test that those names will be put to.
    """

    def __init__(self, list_folder: Callable[[str, Callable[[str], bool]], list[str]]) -> None:
        self._list_folder = list_folder
        self._steps = 0

    def expand(self, pattern: str, literal_parts: int = 0) -> list[str]:
        """The paths that match a pattern. Its first `literal_parts` parts are plain names, and no globs."""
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
