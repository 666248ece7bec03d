"""The flags and variables in CRI-O's unit that override its files: `mergeConfig` in internal/criocli."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..._formats.render import format_value
from ..._model.errors import ConfigError
from ..._model.keys import Key
from ..._model.tree import Traced
from ..._model.typed_text import typed
from .._key_types import KeyType, key_types
from .._typed_load import TypedLoad


class CrioFlags(TypedLoad):
    """The part of CRI-O's load that knows which flag and which variable belong to a key."""

    @property
    def key_types(self) -> KeyType:
        return key_types("crio_keys.txt")

    def names_in_unit(self, key: Key) -> list[str]:
        """The flags and `$VARIABLES` of a key. A later release's key is taken to be named like its flag."""
        if found := self.key_types.find(key):
            return found.flags
        return [f"--{key[-1]}", f"$CONTAINER_{str(key[-1]).upper()}"] if len(key) <= 3 else []

    def flags_like(self, names: Sequence[str], is_switch: bool = False) -> list[Traced]:
        """Each value of these flags, in order. Dashes and letter case do not count in a long flag's name.

        With `is_switch`, a flag without `=` means true, and does not take the next word.
        """
        words = self.arguments if names else []
        wanted, values, is_programs = set(map(_letters, names)), [], False
        for word, following in zip(words, [*words[1:], None]):
            is_programs = is_programs or word is self.program  # an earlier short flag is a wrapper's
            flag, equals, text = word.value.partition("=")
            if is_programs and flag[:2] in names and flag[2:].isdigit():  # such as -v2
                values.append(word.holding(flag[2:]))
            elif flag.startswith("-" if is_programs else "--") and _letters(flag) in wanted:
                if equals or is_switch:
                    values.append(word.holding(text if equals else "true"))
                elif following:
                    values.append(following)
        return values

    def words_in_unit(self, key: Key, is_switch: bool = False) -> list[Traced]:
        """The texts that a key's flags give it, or else its variables."""
        names = self.names_in_unit(key)
        given = self.flags_like([name for name in names if name[0] == "-"], is_switch)
        environment = self.service.variables if self.service else {}
        variables = (environment.get(name[1:]) for name in names if name[0] == "$")
        return given or list(filter(None, variables))

    def given_in_unit(self, key: Key, is_switch: bool = False) -> Traced | None:
        """The value that a flag, or else a variable, gives a key. It has the key's type if it fits that.

        The values of a repeated flag add up for a list or a map. For any other key, the last flag counts.
        """
        kind = self.kind_of(key)
        if not (given := self.words_in_unit(key, is_switch or kind is bool)):
            return None
        last, items = given[-1], [item.strip() for word in given for item in word.value.split(",") if item]
        if kind is list:
            return last.holding([last.holding(item) for item in items])
        if kind is dict:  # --runtimes has `:`
            pairs = (re.split(r"\s*[=:]\s*", item, maxsplit=1) for item in items)
            return last.holding({pair[0]: last.holding(pair[-1]) for pair in pairs})
        with suppress(ConfigError):
            return last.holding(typed(last.value, kind, key, last.origin))
        return last

    def beaten_from_outside(self, key: Key, value: Any) -> Traced | None:
        """A flag beats all files. A flag for a map replaces the whole map."""
        if value is None:
            return None
        outer = self.key_types.find(key[:-1])
        if outer and outer.name == "map":
            table = self.given_in_unit(key[:-1])
            entry = table and table.find(key[-1])
            return table if not entry or entry.value.lower() != _as_argument(value).lower() else None
        given = self.given_in_unit(key, isinstance(value, bool))
        return given if given and _as_argument(given.plain()) != _as_argument(value) else None

    def value_in_force(self, name: str) -> Any:
        """What the unit, or else the files, give a dotted key. None if the program takes its default."""
        key = tuple(name.split("."))
        found = self.given_in_unit(key) or self.tree.find(*key)
        return found and found.plain()


def _letters(name: str) -> str:
    """A name without its dashes, underscores and capitals, so that a flag can be matched to a key."""
    return name.replace("-", "").replace("_", "").lower()


def _as_argument(value: Any) -> str:
    """A file's value, written as it would be in a flag."""
    if isinstance(value, list):
        return ",".join(map(_as_argument, value))
    if isinstance(value, dict):
        return ",".join(sorted(f"{name}={_as_argument(member)}" for name, member in value.items()))
    return value if isinstance(value, str) else format_value(value)
