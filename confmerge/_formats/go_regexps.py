"""Replace text as Go's `Regexp.ReplaceAllString` does, with Python's `re`."""

from __future__ import annotations

import re
import warnings

# One piece of a pattern: an escape, a class of characters, a group's start, a repetition, or a character.
_PIECE = (
    r"(?s)\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\((?:\?(?:P?<\w+>|[a-zA-Z-]*:|.))?"
    r"|(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?|."
)
_REPETITION = r"[*+?]|\{\d"
_ONLY_IN_PYTHON = r"\\[1-9ZuUN]|\(\?[=!<#(>P]|(?:[*+?]|\{.*\})\+"
_ONLY_IN_GO = r"\\[pPQC]|\\x\{|\[:\^?\w+:\]|\(\?[a-zA-Z-]*U|.\(\?[a-zA-Z-]+\)|\{,"
_REFERENCE = r"\$(?:(\$)|(\w+)|\{(\w+)\})"
_MOST_REPETITIONS = 4
_MOST_CHOICES = 12


class BadRegexpError(ValueError):
    """Go refuses to compile the pattern."""


class UnsupportedRegexpError(ValueError):
    """Python cannot be trusted to match the pattern as Go does, or to do so in reasonable time."""


def replace_all(pattern: str, template: str, text: str) -> str:
    """Replace each match of `pattern` in a short text. `template` names groups as `$1` or `${name}`."""
    compiled, pieces = _compiled(pattern), []
    done = position = 0
    while position <= len(text) and (found := compiled.search(text, position)):
        pieces.append(text[done : found.start()])
        # Unlike Python, Go takes no empty match right after another match.
        if found.end() > done or found.start() == 0:
            pieces.append(_expanded(template, found))
        done, position = found.end(), max(found.end(), position + 1)
    return "".join(pieces) + text[done:]


def unknown_groups(pattern: str, template: str) -> list[str]:
    """The references in a template, as they are written, for which `pattern` has no group."""
    compiled = _compiled(pattern)
    groups = {*map(str, range(compiled.groups + 1)), *compiled.groupindex}
    references = (named for named in re.finditer(_REFERENCE, template) if not named[1])
    return [named[0] for named in references if (named[2] or named[3]) not in groups]


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.findall(_PIECE, pattern)
    if any(re.fullmatch(_ONLY_IN_PYTHON, piece) for piece in pieces):
        raise BadRegexpError
    if re.search(_ONLY_IN_GO, pattern) or _may_be_slow(pieces):
        raise UnsupportedRegexpError
    in_python = "".join(r"\Z" if piece == r"\z" else re.sub(r"^\(\?<", "(?P<", piece) for piece in pieces)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of `[[`, which both languages take as it stands
            return re.compile(in_python, re.ASCII)
    except (re.error, OverflowError):
        raise BadRegexpError from None
    except RecursionError:
        raise UnsupportedRegexpError from None


def _may_be_slow(pieces: list[str]) -> bool:
    """Whether a pattern could make Python backtrack for very long. Go never backtracks."""
    repetitions = choices = 0
    at_group_start: list[int] = []
    group_has_choice = False  # whether the piece before closed a group that can match in several ways
    for piece in pieces:
        if piece == "|" or piece.startswith("?"):
            choices += 1
        elif re.match(_REPETITION, piece):
            repetitions += 1
            if group_has_choice:
                return True
        elif piece.startswith("("):
            at_group_start.append(repetitions + choices)
        group_has_choice = (
            piece == ")" and bool(at_group_start) and at_group_start.pop() < repetitions + choices
        )
    return repetitions > _MOST_REPETITIONS or choices > _MOST_CHOICES


def _expanded(template: str, found: re.Match[str]) -> str:
    """Fill in a template as `Regexp.Expand` does: `$1x` names the group `1x`, and an unknown one is empty."""
    groups = {
        str(number): text for number, text in enumerate([found[0], *found.groups()])
    } | found.groupdict()
    return re.sub(_REFERENCE, lambda named: named[1] or groups.get(named[2] or named[3]) or "", template)
