"""A program's keys and their types, read from a table such as crio_keys.txt.

A row has a key's name, its type, its flags, and words for the values that are allowed. Indentation nests.

- A type is a name in `_SCALARS`, or `table`. `[T]` is a list of T, and `{T}` a map from any name to T.
- `--flag`, `-f` and `$VARIABLE` are what overrides the key in the program's unit.
- `LOW..HIGH` is a range, and either end may be left out. `a|b` lists choices or ranges, and `a|b|` allows "".
- `<form>` is one of the `FORMS` in _value_forms.py.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from .._formats.durations import parse_duration
from .._formats.quantities import parse_quantity
from .._formats.render import format_value
from .._load.config import NO_SUCH_KEY
from .._model.errors import INVALID_INPUT, WRONG_TYPE, ConfigError, MissingKeyError
from .._model.keys import Key, format_key
from .._model.suggestions import nearest_keys
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from ._value_forms import FORMS

_ANY_NAME, _ANY_INDEX = "*", 0  # stand for a map's entries and a list's items


class _Scalar(NamedTuple):
    kind: type  # what a text is read as
    wording: str
    fits: Callable[[Any], object]


def _whole(low: int, high: int) -> _Scalar:
    wording = f"a whole number from {low} to {high}"
    return _Scalar(int, wording, lambda value: type(value) is int and low <= value <= high)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_duration(value: Any) -> bool:
    return isinstance(value, str) and parse_duration(value) is not None


def _is_quantity(value: Any) -> bool:
    return isinstance(value, str) and parse_quantity(value) is not None


_SCALARS = {
    "bool": _Scalar(bool, "true or false", lambda value: isinstance(value, bool)),
    "int32": _whole(-(2**31), 2**31 - 1),
    "int64": _whole(-(2**63), 2**63 - 1),
    "uint32": _whole(0, 2**32 - 1),
    "uint64": _whole(0, 2**63 - 1),  # TOML has no larger number
    "float": _Scalar(float, "a number", _is_number),
    "string": _Scalar(str, "a string", lambda value: isinstance(value, str)),
    "duration": _Scalar(str, 'a duration, such as "1m30s"', _is_duration),
    "interval": _Scalar(
        str,
        'a duration, such as "1m30s", or a number of nanoseconds',
        lambda value: _is_duration(value) or (type(value) is int and abs(value) < 2**63),
    ),
    "amount": _Scalar(
        str, 'a quantity, such as "1Gi"', lambda value: _is_quantity(value) or _is_number(value)
    ),
}
_CONTAINERS = {"table": (dict, "a table"), "map": (dict, "a table"), "list": (list, "a list")}


class KeyType:
    """The type of one key. `members` holds a table's keys, or the one type of a map's or a list's values."""

    def __init__(self, name: str, words: Sequence[str] = ()) -> None:
        self.members: dict[str | int, KeyType] = {}
        self.name = name
        self.flags = [word for word in words if re.match(r"(--?|\$)[A-Za-z]", word)]
        self.allowed = [word for word in words if word not in self.flags]
        if name[0] in "[{":
            self.name, part = ("list", _ANY_INDEX) if name[0] == "[" else ("map", _ANY_NAME)
            self.members[part] = KeyType(name[1:-1], self.allowed)

    @property
    def kind(self) -> type:
        """The Python type that a text for this key is read as."""
        return _SCALARS[self.name].kind if self.name in _SCALARS else _CONTAINERS[self.name][0]

    @property
    def innermost(self) -> KeyType:
        """The type of the values within any lists and maps. For any other type, the type itself."""
        return next(iter(self.members.values())).innermost if self.name in ("list", "map") else self

    @property
    def wording(self) -> str:
        """Completes "KEY takes ..."."""
        return _SCALARS[self.name].wording if self.name in _SCALARS else _CONTAINERS[self.name][1]

    def takes(self, value: Any) -> bool:
        """Whether a value has this type. The members of a table or a list are not looked at."""
        return (
            bool(_SCALARS[self.name].fits(value)) if self.name in _SCALARS else isinstance(value, self.kind)
        )

    def find(self, key: Key) -> KeyType | None:
        """The type of a key below this one, or None if the program has no such key."""
        if not key:
            return self
        part = _ANY_INDEX if isinstance(key[0], int) else _ANY_NAME if self.name == "map" else key[0]
        return self.members[part].find(key[1:]) if part in self.members else None

    def walk(self, key: Key = ()) -> Iterator[tuple[Key, KeyType]]:
        """Yield this type and every type below it, each with its key."""
        yield key, self
        for part, member in self.members.items():
            yield from member.walk((*key, part))

    def mismatches(self, traced: Traced, key: Key = ()) -> Iterator[tuple[Key, Traced, KeyType]]:
        """Yield each value in a tree that lacks its key's type, with its key and that type.

        A field's name matches in any letter case, as it does for Go's decoders. Unknown keys pass.
        """
        if not self.takes(traced.value):
            yield key, traced, self
            return
        for part, child in traced.children():
            if member := self.find((part.lower() if self.name == "table" else part,)):
                yield from member.mismatches(child, (*key, part))

    def keys_ending_in(self, asked: Key) -> list[Key]:
        """The full keys that a key may stand for. A key that is full already stands only for itself."""
        if full := self._completed(asked):
            return [full]
        return [
            (*outer, *inner)
            for outer, table in self.walk()
            if table.name == "table" and _ANY_NAME not in outer and _ANY_INDEX not in outer
            if (inner := table._completed(asked))
        ]

    def _completed(self, key: Key) -> Key | None:
        """A key below this type, or None. A name in a map of scalars needs no quotes round its dots."""
        if self.find(key):
            return key
        for depth in range(1, len(key) - 1):
            joined = (*key[:depth], ".".join(map(str, key[depth:])))
            is_dotted = all(isinstance(part, str) for part in key[depth:])
            if is_dotted and (found := self.find(joined)) and found.kind is str:
                return joined
        return None

    def refuse(
        self,
        program: str,
        key: Key,
        value: Any,
        is_written: Callable[[Key], bool],
        null_deletes: bool = False,
    ) -> None:
        """Raise unless the program takes this value at a key below this type. No message quotes the value.

        An unknown key passes if `is_written` says that a file has it: a later release may know the key.
        With `null_deletes`, an entry of a map may be null.
        """
        found, outer = self.find(key), self.find(key[:-1])
        if value is None and null_deletes and found and outer:
            if outer.name == "map":
                return
            message = f"{format_key(key)} cannot be null"
            raise ConfigError(message, code=WRONG_TYPE, help="give a value, or use `unset`")
        if not found:
            if not is_written(key):
                raise self._unknown(program, key)
        elif found.name in _SCALARS:
            _refuse_scalar(program, key, value, found)
        elif not isinstance(value, (dict, list)) or isinstance(value, dict) != (found.kind is dict):
            raise _wrong(key, _CONTAINERS[found.name][1], WRONG_TYPE)
        else:
            for part, member in value.items() if isinstance(value, dict) else enumerate(value):
                self.refuse(program, (*key, part), member, is_written, null_deletes)

    def _unknown(self, program: str, key: Key) -> MissingKeyError:
        depth = max(depth for depth in range(len(key)) if self.find(key[:depth]))
        outer = self.find(key[:depth])
        assert outer
        known = [inner for inner, _ in (*outer.walk(key[:depth]), *self.walk()) if _ANY_NAME not in inner]
        near = nearest_keys(key, (inner for inner in known if inner != key[: len(inner)]))
        help = f"did you mean {' or '.join(map(format_key, near))}?" if near else ""
        help = help or "if a later release has it, add its line by hand once"
        return MissingKeyError(f"{program} has no key {format_key(key)}", code=NO_SUCH_KEY, help=help)


def _refuse_scalar(program: str, key: Key, value: Any, key_type: KeyType) -> None:
    scalar = _SCALARS[key_type.name]
    if not scalar.fits(value):
        raise _wrong(key, scalar.wording, WRONG_TYPE)
    is_timed = key_type.name in ("duration", "interval")
    read: Callable[[str], Any] = parse_duration if is_timed else float
    size = parse_duration(value) if is_timed and isinstance(value, str) else value
    for word in key_type.allowed:
        if ".." in word:
            ranges = [span.partition("..")[::2] for span in word.split("|")]
            if all((low and size < read(low)) or (high and size > read(high)) for low, high in ranges):
                raise _wrong(key, ", or ".join(_range_wording(*ends) for ends in ranges))
        elif not _is_among(word, value):
            raise _wrong(key, _wording(word))


def _range_wording(low: str, high: str) -> str:
    if low and high:
        return low if low == high else f"a value from {low} to {high}"
    return f"{low} or more" if low else f"{high} or less"


def _is_among(word: str, value: Any) -> bool:
    """Whether a value has the form, or is one of the choices, that a word of the table gives."""
    if word in FORMS:
        return bool(FORMS[word].fits(value))
    return (value if isinstance(value, str) else format_value(value)) in word.split("|")


def _wording(word: str) -> str:
    return FORMS[word].wording if word in FORMS else " or ".join(filter(None, word.split("|")))


def _wrong(key: Key, wanted: str, code: str = INVALID_INPUT) -> ConfigError:
    return ConfigError(f"{format_key(key)} takes {wanted}", code=code, help="give another value")


def table_rows(file: str) -> list[str]:
    """The lines of a file beside this module, without comments and empty lines."""
    loader: Any = __spec__.loader  # this also reads from a zip file
    lines = loader.get_data(f"{__file__.rpartition('/')[0]}/{file}").decode().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@cache
def key_types(file: str) -> KeyType:
    """Read a program's top-level table from a file beside this module."""
    tables = [KeyType("table")]
    for row in table_rows(file):
        name, kind, *words = row.split()
        del tables[row.index(name) // 2 + 1 :]
        tables[-1].members[name] = added = KeyType(kind, words)
        tables.append(added.innermost)
    return tables[0]
