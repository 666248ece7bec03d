"""Split the kubelet's arguments into flags, as `parseArgs` in github.com/spf13/pflag does."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..._model.errors import Origin
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .builds import Flag
from .flag_values import flag_type

_LONG_NAMES = {"-v": "--v", "-h": "--help"}


class GivenFlag(NamedTuple):
    """One flag on a command line.

    `flag` is None for a name that the kubelet does not know. `value` is None if the value is missing, or if
    the flag's type refuses it.
    """

    name: str
    flag: Flag | None
    text: str | None
    value: Any
    origin: Origin


class StrayWord(NamedTuple):
    """A word that is neither a flag nor a flag's value, and the flag before it."""

    word: Traced
    after: GivenFlag | None


class CommandLine:
    """The words after the kubelet's name, read with one version's flags."""

    def __init__(self, words: Sequence[Traced], flags: Mapping[str, Flag]) -> None:
        self.given: list[GivenFlag] = []
        self.stray: list[StrayWord] = []
        self._flags = flags
        self._searched: dict[Origin, int] = {}
        pending = list(reversed(words))
        while pending:
            word = pending.pop()
            if word.value == "--":
                self._add_stray(pending[::-1])
                break
            if word.value.startswith("-") and word.value != "-":
                self._add_flag(word, pending)
            else:
                self._add_stray([word])

    def _add_stray(self, words: Sequence[Traced]) -> None:
        self.stray += [StrayWord(word, self.given[-1] if self.given else None) for word in words]

    def _add_flag(self, word: Traced, pending: list[Traced]) -> None:
        """Add the flag in `word`. If its value is the next word, take that from the end of `pending`."""
        written, equals, attached = word.value.partition("=")
        if re.fullmatch(r"-v\d+", word.value):
            written, equals, attached = "-v", "=", word.value[2:]
        name = _LONG_NAMES.get(written, written.replace("_", "-"))
        flag = self._flags.get(name)
        text = attached if equals else None
        if flag and flag.is_switch and text is None:
            text = "true"
        elif text is None and pending and (flag or not pending[-1].value.startswith("-")):
            text = pending.pop().value
        self.given.append(
            GivenFlag(name, flag, text, _value_of(name, flag, text), self._origin(word, written))
        )

    def _origin(self, word: Traced, written: str) -> Origin:
        """Where a flag is written. One variable may hold many flags, on many lines."""
        source, span = word.source, word.source.spans.get(word.path)
        if not span:
            return word.origin
        start = self._searched.get(word.origin, span.value)
        found = re.compile(rf"(?<![\w-]){re.escape(written)}(?![a-z_-])").search(source.text, start, span.end)
        if not found:
            return word.origin
        self._searched[word.origin] = found.end()
        return source.origin_at(found.start())


def _value_of(name: str, flag: Flag | None, text: str | None) -> Any:
    if flag is None or text is None:
        return None
    try:
        return flag_type(name, flag).parse(text)
    except ValueError:
        return None
