"""Count a YAML text's values without building them, so that a text past a limit is refused cheaply."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import yaml

from .._model import limits
from .._model.tuples import NamedTuple

# libyaml always reads to the end, and `count_values` stops at the limit. So libyaml is quicker only for a
# text with at most this many characters for each allowed value.
_QUICKER_BELOW = 5
_FEW_VALUES = 500_000  # Python counts this many in about a second, and can then name the line
_LINE_ENDS = "\r\n\x85\u2028\u2029"
_FIRST_CONTENT = rf"(?<![^{_LINE_ENDS}])[ \t]*[^# \t{_LINE_ENDS}]"
_DOCUMENT_MARK = rf"[{_LINE_ENDS}](?:---|\.\.\.)"


def count_written(loader: Any, text: str, most: int) -> int | None:
    """Let libyaml count the values of a text that is one well-formed document. An alias counts as one value.

    `most` is the number of values allowed. libyaml counts several times as fast as `count_values`, but it
    cannot stop early or name a line. Returns None if libyaml cannot count this text, or `count_values` suits
    it better.
    """
    if most < _FEW_VALUES or len(text) > most * _QUICKER_BELOW or _may_hold_several(text):
        return None
    # Before 0.2.6, libyaml has no limit on depth, and takes quadratic time over a text that nests deeply.
    if not hasattr(loader, "raw_parse") or import_module("yaml._yaml").get_version() < (0, 2, 6):
        return None
    try:
        return int(loader(text).raw_parse()) - 4  # less the starts and ends of the stream and document
    except yaml.YAMLError:
        return None


def _may_hold_several(text: str) -> bool:
    """Whether the text may hold a second document. A `---` with only comments above it starts the first."""
    content = re.search(_FIRST_CONTENT, text)
    return bool(content and re.compile(_DOCUMENT_MARK).search(text, content.end()))


class Count(NamedTuple):
    """The result of `count_values`. `last_mark` is the position at which counting stopped, if it began."""

    values: int
    is_too_deep: bool
    last_mark: Any


def count_values(events: Callable[[], Callable[[], Any]], most: int, first_only: bool) -> Count:
    """Count a text's values. A scalar counts once, a list or mapping twice, and an alias as all it repeats.

    Counting stops as soon as there are more than `most` values or they nest too deeply. It also stops at a
    syntax error, which is left for the parser to report.
    """
    values = 0
    bulk = 0  # the extra weight of long strings, which counts only where an alias repeats them
    weights: dict[str, int] = {}  # what an alias of each anchor adds
    # Each open list or mapping: its anchor, and the count before it.
    unfinished: list[tuple[str | None, int]] = []
    event = None
    scalar, characters = yaml.ScalarEvent, limits.ALIASED_CHARACTERS  # looked up once, for speed
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        for event in iter(events(), None):
            kind = type(event)
            if kind is scalar:
                extra = len(event.value) // characters
                values += 1
                bulk += extra
                if event.anchor:
                    weights[event.anchor] = 1 + extra
            elif kind is yaml.AliasEvent:
                values += weights.get(event.anchor, 1)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                unfinished.append((event.anchor, values + bulk))
                values += 2
                if len(unfinished) > limits.DEPTH:
                    break
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                anchor, before = unfinished.pop()
                if anchor:
                    weights[anchor] = values + bulk - before
            elif kind is yaml.DocumentEndEvent and first_only:
                break
            if values > most:
                break
    return Count(values, len(unfinished) > limits.DEPTH, event.start_mark if event else None)
