"""Turn the value that a user gives into the text of a unit file's lines, or refuse the value."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ..._formats.unit_edit import unit_word
from ..._formats.unit_files import UnitFile, is_utf_8
from ..._load.config import NO_SUCH_KEY
from ..._model.errors import INVALID_VALUE, ConfigError, MissingKeyError
from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from ._keys import OTHER_COMMANDS, SINGLES, UnitKey
from ._lines import UnitItem
from ._service import Service
from ._settings import COMMANDS, ENVIRONMENT, FILES, VARIABLE, Directive, UnitReader
from ._versions import SystemdVersion

_NOTIFY_RELOAD_SINCE = 253


class WantedItem(NamedTuple):
    """An item of a list: its text, and what the text means. Two texts may mean the same."""

    text: str
    meaning: Any


def from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        help = """write a list as '["a", "b"]', and a table as '{"A": "b"}'"""
        raise ConfigError("the value is not valid JSON", code=INVALID_VALUE, help=help) from None


def as_text(key: UnitKey, value: Any) -> str:
    """A scalar as text. Every value of a unit is text, so a number or a boolean is written out."""
    if not isinstance(value, (str, int, float)):
        raise _invalid(key, "it takes a text or a number")
    text = value if isinstance(value, str) else json.dumps(value)
    if "\0" in text or not is_utf_8(text):
        raise _invalid(key, "it holds a NUL character, or is not UTF-8")
    return text


def single_text(service: Service, key: UnitKey, value: Any) -> WantedItem:
    """The line's text for a setting that has one value."""
    text, syntax = as_text(key, value).strip(" "), SINGLES[key.setting]
    if syntax and not syntax.accepts(text):
        raise _invalid(key, f"it takes {syntax.description}")
    is_older = (service.version.number or _NOTIFY_RELOAD_SINCE) < _NOTIFY_RELOAD_SINCE
    if key.setting == ("Service", "Type") and text == "notify-reload" and is_older:
        raise _invalid(key, f"systemd knows this type only from version {_NOTIFY_RELOAD_SINCE}")
    return WantedItem(text, _read(service, key, key.setting, text)[0].traced.plain())


def list_texts(service: Service, key: UnitKey, value: Any, present: Sequence[UnitItem]) -> list[WantedItem]:
    """The items of a whole list, once it has the value. An item that stays keeps its text."""
    if key.below:
        texts = _with_one_item(key, value, present)
    elif key.setting == ENVIRONMENT:
        texts = _variables(key, from_json(value) if isinstance(value, str) else value)
    else:
        texts = _whole_list(key, value, present)
    return [WantedItem(text, _meaning(service, key, text)) for text in texts]


def meaning_of(item: UnitItem) -> Any:
    """What an item of a list means, in the form of `WantedItem.meaning`."""
    return _meaning_of(item.directive)


def _meaning_of(directive: Directive) -> Any:
    return directive.key, directive.prefixes, directive.traced.plain()


def _meaning(service: Service, key: UnitKey, text: str) -> Any:
    if key.setting in OTHER_COMMANDS:
        _read(service, key, COMMANDS, text)  # all commands have one syntax
    first, *others = _read(service, key, key.setting, text)
    if others:
        raise _invalid(key, "it holds several items", "give them as a JSON list")
    return _meaning_of(first)


def _read(service: Service, key: UnitKey, setting: Key, text: str) -> list[Directive]:
    """Read a line as systemd would. Raises `ConfigError` unless systemd takes all of it."""
    file = UnitFile.load("", f"[{setting[0]}]\n{setting[1]}={text}\n[End]".encode(errors="surrogateescape"))
    if not text.strip():
        raise _invalid(key, "it is empty", "use `unset`, or give [] to clear a list")
    if len(file.entries) != 3 or file.entries[-1].key != "[End]":
        raise _invalid(key, "it has a line break, or ends in a backslash")
    directives = UnitReader(file, service.specifiers, SystemdVersion(service.files)).settings
    for directive in directives:
        if directive.lost and directive.lost[0] != "not-followed":
            raise _invalid(key, directive.lost[1])
    if not directives:
        raise _invalid(key, "it holds no command")
    return directives


def _variables(key: UnitKey, table: Any) -> list[str]:
    if not isinstance(table, dict) or not all(VARIABLE.fullmatch(str(name)) for name in table):
        raise _invalid(key, "it takes a table of variables", "set one variable as Environment.NAME")
    return [unit_word(f"{name}={as_text(key, value)}") for name, value in table.items()]


def _whole_list(key: UnitKey, value: Any, present: Sequence[UnitItem]) -> list[str]:
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [as_text(key, value).strip(" ")]
    items = from_json(value) if isinstance(value, str) else value
    if not isinstance(items, list):
        raise _invalid(key, "it takes a text or a list")
    if key.setting == COMMANDS and items and not any(isinstance(item, list) for item in items):
        items = [items]  # the words of one command
    return [_item_text(key, item, _counterpart(item, index, present)) for index, item in enumerate(items)]


def _counterpart(value: Any, index: int, present: Sequence[UnitItem]) -> UnitItem | None:
    """The present item that a new item repeats, or else the one in its place."""
    equal = (item for item in [*present[index:], *present] if item.value == value)
    return next(equal, present[index] if index < len(present) else None)


def _with_one_item(key: UnitKey, value: Any, present: Sequence[UnitItem]) -> list[str]:
    index, *word = map(int, key.below)
    old = present[index] if index < len(present) else None
    if index > len(present) or (word and (not old or word[0] > len(old.value))):
        raise MissingKeyError(f"no such item: {key}", code=NO_SUCH_KEY, help="set the whole list")
    if word and old:
        value = [*old.value[: word[0]], as_text(key, value), *old.value[word[0] + 1 :]]
    elif key.setting == COMMANDS and isinstance(value, str) and value.lstrip().startswith("["):
        value = from_json(value)
    texts = [item.text for item in present]
    return [*texts[:index], _item_text(key, value, old), *texts[index + 1 :]]


def _item_text(key: UnitKey, value: Any, old: UnitItem | None) -> str:
    """An item's text. A command that is given as one text is written as it is, and all else is literal."""
    if old and old.value == value:
        return old.text
    if key.setting == COMMANDS and isinstance(value, list):
        return _command_text([as_text(key, word) for word in value], old)
    text = as_text(key, value)
    if key.setting in (COMMANDS, *OTHER_COMMANDS):
        return text.strip(" ")
    return text.replace("%", "%%") if key.setting == FILES else unit_word(text)


def _command_text(words: list[str], old: UnitItem | None) -> str:
    """A command with these words. It keeps the `old` command's prefixes, and the text of equal words."""
    if not old or not words or "|" in old.directive.prefixes:
        return " ".join(map(unit_word, words))
    written, before, file = old.words, old.value, old.file.text
    prefixes = "" if re.match("[-@:+!|]", words[0]) else old.directive.prefixes
    # An old word is kept with the gap before it, which may hold a line break.
    gaps = ["", *(file[first.end : second.start] for first, second in zip(written, written[1:]))]
    pieces = []
    for index, word in enumerate(words):
        places = [index, index + len(before) - len(words)]  # counted from the start, and from the end
        equal = [
            at for at in places if 0 <= at < len(before) and before[at] == word and bool(at) == bool(index)
        ]
        if equal:
            pieces.append(gaps[equal[0]] + file[written[equal[0]].start : written[equal[0]].end])
        elif not index:
            pieces.append(unit_word(prefixes + word, written[0].written))
        elif len(words) == len(before):
            pieces.append(gaps[index] + unit_word(word, written[index].written))
        else:
            pieces.append(" " + unit_word(word))
    return "".join(pieces)


def _invalid(key: UnitKey, cause: str, help: str = "give another value") -> ConfigError:
    return ConfigError(f"{key} cannot have this value: {cause}", code=INVALID_VALUE, help=help)
