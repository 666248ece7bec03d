"""Make a dataclass of plain data. An application that has a dataclass needs no pydantic."""

from __future__ import annotations

import datetime
import re
from collections import abc
from collections.abc import Callable
from enum import Enum, Flag
from typing import Annotated, Any, Literal, get_args, get_origin

from ..._formats.durations import parse_timedelta
from ..._formats.render import format_value
from ..._model.errors import ConfigError, Origin
from ..._model.keys import Key
from ..._model.tree import same
from ..._model.typed_text import typed
from ..validation import Complaint, ask_pydantic
from .annotations import (
    UNIONS,
    ModelField,
    alternatives,
    fields_of,
    is_collection,
    is_kind,
    is_pydantic,
    item_type,
    tags_agree,
    unwrapped,
    value_type,
)

_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}
_NAMES |= {type(None): "null", list: "a list", dict: "a table", bytes: "a string"}
_NAMES |= {datetime.datetime: "a date and time", datetime.date: "a date", datetime.time: "a time"}
_NAMES |= {datetime.timedelta: 'a duration: a number of seconds, "1m30s" or "PT1M30S"'}
_NUMBER = r"(\d+(?:\.\d+)?)"
_ISO_DURATION = (
    rf"([-+]?)P(?=.)(?:{_NUMBER}W)?(?:{_NUMBER}D)?(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
)


class _Misfit(Exception):
    """A value does not fit its type. `wanted` says what would, if that is all there is to say."""

    def __init__(self, complaints: list[Complaint], wanted: str = "") -> None:
        self.complaints = complaints
        self.wanted = wanted


def read_dataclass(model: type, data: Any) -> tuple[Any, list[Complaint]]:
    """The dataclass and no complaints, or else None and a complaint about each value that does not fit."""
    try:
        return _read(model, data, ()), []
    except _Misfit as misfit:
        return None, misfit.complaints


def _expected(wanted: str, value: Any, key: Key) -> _Misfit:
    return _Misfit([Complaint(key, f"it must be {wanted}", value)], wanted)


def _read(annotation: Any, value: Any, key: Key) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if _needs_pydantic(annotation):
        result, complaints = ask_pydantic(annotation, value)
        if complaints:
            raise _Misfit([found._replace(steps=(*key, *found.steps)) for found in complaints])
        return result
    if origin is Annotated:
        return _read(arguments[0], value, key)
    if origin in UNIONS:
        return _read_union(arguments, value, key)
    if (inner := unwrapped(annotation)) is not annotation:
        return _read(inner, value, key)
    if is_kind(annotation, Flag) and type(value) is int:
        return _made(lambda: annotation(value), annotation, value, key)
    if origin is Literal or is_kind(annotation, Enum):
        return _read_choice(list(arguments or annotation), value, key)
    kind = type(None) if annotation is None else origin or annotation
    if kind in (Any, object) or not isinstance(kind, type):
        return value
    if (fields := fields_of(annotation)) is not None:
        return value if type(value) is kind else _read_fields(kind, fields, value, key)
    if is_kind(kind, abc.Mapping):
        return _read_mapping(annotation, value, key)
    if is_collection(kind):
        return _read_collection(annotation, value, key)
    return _read_scalar(kind, value, key)


def _needs_pydantic(annotation: Any) -> bool:
    """Whether a type is pydantic's, or carries one of its constraints, which only pydantic can check."""
    if get_origin(annotation) is Annotated:
        packages = {type(mark).__module__.partition(".")[0] for mark in get_args(annotation)[1:]}
        return bool(packages & {"pydantic", "annotated_types"})
    return is_pydantic(annotation) or hasattr(annotation, "__get_pydantic_core_schema__")


def _read_all(parts: list[tuple[Any, Any, Key]], complaints: list[Complaint] | None = None) -> list[Any]:
    """Read each annotation's value at its key. Every part is tried, so that all faults come at once."""
    results, complaints = [], complaints or []
    for part in parts:
        try:
            results.append(_read(*part))
        except _Misfit as misfit:
            complaints += misfit.complaints
    if complaints:
        raise _Misfit(complaints)
    return results


def _read_fields(model: type, fields: list[ModelField], table: Any, key: Key) -> Any:
    if not isinstance(table, dict):
        raise _expected(_NAMES[dict], table, key)
    given = [field for field in fields if field.name in table]
    missing = [
        Complaint((*key, field.name), "it must be set", table, is_missing=True)
        for field in fields
        if field.is_required and field.name not in table
    ]
    values = _read_all(
        [(field.annotation, table[field.name], (*key, field.name)) for field in given], missing
    )
    try:
        return model(**{field.name: value for field, value in zip(given, values)})
    except (ValueError, TypeError, AssertionError) as error:  # raised by `__post_init__`
        refusal = str(error) or f"{model.__name__} refuses it"
    raise _Misfit([Complaint(key, refusal, table)])


def _read_mapping(annotation: Any, table: Any, key: Key) -> dict[Any, Any]:
    if not isinstance(table, abc.Mapping):
        raise _expected(_NAMES[dict], table, key)
    name_type = (get_args(annotation) or [Any])[0]
    parts = []
    for name, item in table.items():
        written = name if not is_kind(name_type, int, float) else _number_or_text(name, name_type, key)
        parts += [(name_type, written, (*key, name)), (value_type(annotation), item, (*key, name))]
    results = _read_all(parts)
    return dict(zip(results[::2], results[1::2]))


def _number_or_text(name: Any, kind: type, key: Key) -> Any:
    """A table's key as a number, since a config holds every key as a text."""
    try:
        return typed(str(name), int if issubclass(kind, int) else float, key, Origin(""))
    except ConfigError:
        return name


def _read_collection(annotation: Any, array: Any, key: Key) -> Any:
    if not isinstance(array, (list, tuple, abc.Set)):
        raise _expected(_NAMES[list], array, key)
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if kind is tuple and arguments and arguments[-1] is not ... and len(array) != len(arguments):
        raise _expected(f"a list of {len(arguments)} items", array, key)
    items = _read_all([(item_type(annotation, at), item, (*key, at)) for at, item in enumerate(array)])
    if kind.__module__ == abc.Set.__module__:  # an abstract class
        return set(items) if issubclass(kind, abc.Set) else items
    return _made(lambda: kind(*items) if hasattr(kind, "_fields") else kind(items), kind, array, key)


def _read_union(members: tuple[Any, ...], value: Any, key: Key) -> Any:
    """Read a value as the first member that it fits: its own type first, then those that lose least of it."""

    def lost_keys(member: Any) -> int:
        fields = fields_of(next(alternatives(member)))
        if fields is None or not isinstance(value, dict):
            return 0
        return len(value.keys() - {name for field in fields for name in field.keys})

    if isinstance(value, dict):
        members = (
            tuple(member for member in members if tags_agree(next(alternatives(member)), value)) or members
        )
    misfits: list[_Misfit] = []
    least_lost = None  # by a member that has taken the value's shape, and complains of its inside
    for member in sorted(members, key=lambda member: (member is not type(value), lost_keys(member))):
        if least_lost is not None and lost_keys(member) > least_lost:
            break  # this member would fit only by dropping the key that is wrong
        try:
            return _read(member, value, key)
        except _Misfit as misfit:
            misfits.append(misfit)
            least_lost = least_lost if misfit.wanted else lost_keys(member)
    if closer := [misfit for misfit in misfits if not misfit.wanted]:
        raise min(closer, key=lambda misfit: len(misfit.complaints))
    raise _expected(" or ".join(dict.fromkeys(misfit.wanted for misfit in misfits)), value, key)


def _read_choice(choices: list[Any], value: Any, key: Key) -> Any:
    plain = [choice.value if isinstance(choice, Enum) else choice for choice in choices]
    for choice, written in zip(choices, plain):
        if value is choice or same(value, written):
            return choice
    raise _expected(" or ".join(map(format_value, plain)), value, key)


def _read_scalar(kind: type, value: Any, key: Key) -> Any:
    is_number = type(value) in (int, float)
    if type(value) is kind or (isinstance(value, kind) and kind not in _NAMES):
        return value
    if kind is datetime.timedelta and (is_number or isinstance(value, (str, datetime.time))):
        return _made(lambda: _duration(value), kind, value, key)
    if kind in (datetime.datetime, datetime.date, datetime.time) and isinstance(value, str):
        return _made(lambda: typed(value, kind, key, Origin("")), kind, value, key)
    if kind is bytes and isinstance(value, str):
        return _made(value.encode, kind, value, key)
    if (issubclass(kind, float) and is_number) or (issubclass(kind, int) and type(value) is int):
        if kind is not bool:
            return _made(lambda: kind(value), kind, value, key)
    elif kind.__name__ == "Decimal" and is_number:
        return kind(str(value))
    elif kind not in _NAMES and isinstance(value, str):  # a path, an address, a UUID and the like
        return _made(lambda: (re.compile if kind is re.Pattern else kind)(value), kind, value, key)
    raise _expected(_name_of(kind), value, key)


def _made(make: Callable[[], Any], kind: type, value: Any, key: Key) -> Any:
    try:
        return make()
    except (ValueError, TypeError, LookupError, ArithmeticError, re.error, ConfigError):
        raise _expected(_name_of(kind), value, key) from None


def _name_of(kind: type) -> str:
    return _NAMES.get(kind, f"a valid {kind.__name__}")


def _duration(value: float | str | datetime.time) -> datetime.timedelta:
    """Read seconds, `HH:MM:SS`, a duration by ISO 8601, or one as Go writes it."""
    if isinstance(value, (int, float)):
        return datetime.timedelta(seconds=value)
    text = str(value)
    if clock := re.fullmatch(rf"(\d+):(\d\d):{_NUMBER}", text):
        return datetime.timedelta(hours=int(clock[1]), minutes=int(clock[2]), seconds=float(clock[3]))
    if iso := re.fullmatch(_ISO_DURATION, text):
        units = ("weeks", "days", "hours", "minutes", "seconds")
        size = datetime.timedelta(**{unit: float(part or 0) for unit, part in zip(units, iso.groups()[1:])})
        return -size if iso[1] == "-" else size
    if (duration := parse_timedelta(text)) is None:
        raise ValueError("no duration")
    return duration
