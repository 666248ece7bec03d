"""Find the config line that a daemon's message is about, by the flags, keys and values that it names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from .._model.errors import Origin
from .._model.tree import Traced
from .._model.tuples import NamedTuple

_ENOUGH = 3  # one telling name or value, or two ordinary words, such as a key and its quoted value
_EVERY_FILE_HAS = ("apiVersion", "kind", "version")
_COMMON_VALUES = ("0.0.0.0", "127.0.0.1", "localhost")


class Mention(NamedTuple):
    """How a message could refer to one line: by the parts of its key, the last being its own, or by value."""

    names: list[str]
    value: str
    origin: Origin


def in_tree(tree: Traced) -> Iterator[Mention]:
    """A mention for each table and value that a file or a flag sets."""
    for key, traced in tree.walk():
        names = [part for part in key if isinstance(part, str)]
        if names and names[0] not in _EVERY_FILE_HAS and not traced.is_built_in and traced.origin.line:
            yield Mention(names, str(traced.value) if type(traced.value) in (str, int) else "", traced.origin)


def in_command(words: Sequence[Traced]) -> Iterator[Mention]:
    """A mention for each word of a command line. A word after a flag is taken for the flag's value."""
    flag = ""
    for word in words:
        name, equals, value = word.value.partition("=")
        if name.startswith("-"):
            yield Mention([name], value, word.origin)
        else:
            yield Mention([flag], word.value, word.origin)
        flag = name if name.startswith("-") and not equals else ""


def line_named(message: str, mentions: Iterable[Mention], loaded: Collection[str]) -> Origin | None:
    """The line that the message names most clearly, or else the `loaded` file that it names, or None.

    A message about any line of a file may name that file, so the flag that names the file does not count.
    """
    text = _Message(message)
    named_files = [path for path in loaded if text.has(path)]
    if named_files and (place := re.search(r"\b(?:line|row) (\d+)|\((\d+), \d+\)", message)):
        return Origin(named_files[0], int(place[1] or place[2]), 1)
    best, most = None, _ENOUGH - 1
    for mention in mentions:
        weight = text.weight_of_names(mention.names)
        if not any(f"{path}/".startswith(f"{mention.value}/") for path in named_files):
            weight += text.weight_of_value(mention.value)
        if weight > most:
            best, most = mention.origin, weight
    return best or next(map(Origin, named_files), None)


class _Message:
    """Weighs how clearly a message names something. What could hardly be there by chance weighs more."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = f" {' '.join(_words_of(text))} "

    def has(self, token: str) -> bool:
        if token not in self._text:
            return False
        return bool(re.search(rf"(?<![\w-]){re.escape(token)}(?![\w/-]|\.\w)", self._text))

    def _says(self, words: list[str]) -> bool:
        return bool(words) and any(f" {space.join(words)} " in self._words for space in (" ", ""))

    def weight_of_names(self, names: list[str]) -> int:
        """A key that is named together with its table weighs more than the table."""
        *parents, name = names
        of_table = self._weight_of_name(parents[-1]) if parents and not _is_plugin(parents[-1]) else 0
        return self._weight_of_name(name) + (of_table if self.has(name) else min(of_table, 1))

    def _weight_of_name(self, name: str) -> int:
        """`containerLogMaxSize` is named as it is written, as "container log max size", or in part."""
        words = _words_of(name)
        if _is_plugin(name):  # a plugin is named in every message about one of its keys
            return _ENOUGH if self.has(name) else 0
        if self.has(name) and (name.startswith("-") or len(words) > 1):
            return 6
        if self._says(words):
            return 1 if len(words) == 1 else 4
        return 2 if len(words) > 2 and self._says(words[:-1]) else 0

    def weight_of_value(self, value: str) -> int:
        """A flag's value may be a list or a map, and a message may name one item, or an address's port."""
        parts = [value, *re.split(r"[,=<:]", value)] if "://" not in value else [value, value.split("://")[1]]
        return max(self._weight_of_part(part) for part in parts)

    def _weight_of_part(self, part: str) -> int:
        if len(part) < 2:
            return 0
        if not self.has(part):
            is_folder = part.count("/") > 0 and re.search(
                rf"""[\s"']{re.escape(part.rstrip("/"))}/""", self._text
            )
            return _ENOUGH if is_folder and part.startswith("/") else 0
        if part.isdigit():
            return 5 if len(part) > 3 else 1
        if part.startswith("/"):
            return 4
        # Every message of a shim has its runtime's type.
        if len(part) > 5 and len(_words_of(part)) > 1 and part not in _COMMON_VALUES and not _is_plugin(part):
            return 4
        return 2 if f'"{part}"' in self._text or f"'{part}'" in self._text else 1


def _is_plugin(name: str) -> bool:
    return name.startswith("io.containerd.")


def _words_of(text: str) -> list[str]:
    """The words of a name or a sentence, in lower case and in the singular."""
    return [word.lower().removesuffix("s") for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]
