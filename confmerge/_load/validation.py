"""Validate a config with pydantic, and trace each complaint of a model back to a line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar, cast

from .._host.environment import variables_holding
from .._model.errors import ArgumentError, Origin, Related, as_one_error
from .._model.keys import Key, format_key
from .._model.record import Record
from .._model.redactor import Redactor
from .._model.sources import Source
from .._model.tree import Traced
from .._model.tuples import NamedTuple

Model = TypeVar("Model")


class Complaint(NamedTuple):
    """One thing that a model finds wrong. `steps` lead to the `value`, or to the key that `is_missing`."""

    steps: tuple[Any, ...]
    message: str
    value: Any
    is_missing: bool = False
    is_from_outside: bool = False  # the model itself has read the value from somewhere else


class Invalid(NamedTuple):
    """A complaint, traced back to its key and its line."""

    key: Key
    origin: Origin
    message: str
    is_missing: bool = False


def validated(model: type[Model], tree: Traced, record: Record) -> Model:
    """Validate a tree with pydantic. Raises one `ConfigError` that gives every fault with its line."""
    result, complaints = ask_pydantic(model, tree.plain())
    if complaints:
        raise as_one_error(
            [Related(fault.origin, fault.message) for fault in blamed(complaints, tree, record)]
        )
    return cast("Model", result)


def ask_pydantic(model: Any, data: Any) -> tuple[Any, list[Complaint]]:
    """The validated value and no complaints, or else None and pydantic's complaints.

    pydantic's own error is not passed on, since it quotes values, even credentials.
    """
    try:
        pydantic = import_module("pydantic")
        adapter = pydantic.TypeAdapter(model)
    except (ImportError, AttributeError):
        help = "pip install 'pydantic>=2'; a dataclass needs none if it is the model= of a System"
        raise ArgumentError("validate needs pydantic 2", help=help) from None
    try:
        return adapter.validate_python(data), []
    except pydantic.ValidationError as error:
        return None, list(map(_complaint, error.errors()))


def _complaint(details: Mapping[str, Any]) -> Complaint:
    cause = type(details.get("ctx", {}).get("error"))
    is_variable = cause.__name__ == "SettingsError"  # pydantic-settings cannot parse a variable
    return Complaint(
        details["loc"], details["msg"], details["input"], details["type"] == "missing", is_variable
    )


def blamed(complaints: Iterable[Complaint], tree: Traced, record: Record) -> list[Invalid]:
    """Each complaint with the line that is to blame, and with credentials hidden."""
    hide = Redactor(record.sources).text
    deleters = {loss.key: loss.traced for loss in record.losses if loss.outcome == "deletes"}
    faults = []
    for steps, message, value, is_missing, is_from_outside in complaints:
        place = _locate(tree, steps[:-1] if is_missing else steps, value)
        if place is None or is_from_outside:
            key, origin = tuple(steps), _origin_outside_config(steps, value)
        else:
            key, traced = place
            origin = _origin_of_table(traced, record) if traced.is_table else traced.origin
            if traced is tree and not is_missing:
                origin = _origin_of_whole(tree, record)
            if is_missing:
                key = (*key, *steps[-1:])
                origin = deleters[key].origin if key in deleters else origin
        faults.append(Invalid(key, origin, hide(f"{format_key(key) or 'the config'}: {message}"), is_missing))
    return list(dict.fromkeys(faults))


def _locate(tree: Traced, steps: Sequence[Any], value: Any) -> tuple[Key, Traced] | None:
    """Find the value that pydantic complains of. None if the config does not hold that value.

    `steps` is pydantic's `loc`. Besides keys, it holds the names of a union's members, and a key may have
    the same name, so several places may fit. `value` tells those places apart, unless a validator has
    changed it.
    """
    places: dict[Key, Traced] = {(): tree}
    for step in steps:
        places |= {(*key, step): found for key, traced in places.items() if (found := traced.find(step))}
    deepest_first = sorted(places.items(), key=lambda place: -len(place[0]))
    shown = repr(value)  # a validator may have made it an object that cannot be hashed or compared
    for key, traced in deepest_first:
        if repr(traced.plain()) == shown:
            return key, traced
    key, traced = deepest_first[0]
    if not traced.is_table or key[-1:] == tuple(steps[-1:]) or (key and isinstance(value, dict)):
        return key, traced
    # Some steps were not found. The model may accept keys in any letter case, so search that way too.
    names = {str(step).lower() for step in steps}
    for inner, found in traced.walk(key):
        if all(str(part).lower() in names for part in inner) and repr(found.plain()) == shown:
            return inner, found
    return None


def _origin_outside_config(steps: Sequence[Any], value: Any) -> Origin:
    """The origin of a value that the model supplied: a default, or a variable of pydantic-settings."""
    for name in variables_holding(value) if isinstance(value, str) else ():
        if any(name.lower().endswith(str(step).lower()) for step in steps):
            return Origin(f"${name}")
    return Origin("<not from the config>")


def _origin_of_whole(tree: Traced, record: Record) -> Origin:
    """The origin of a complaint about the whole config: its only source besides the defaults, if any."""
    sources = {traced.source.whole for key, traced in tree.walk() if key} - set(_defaults_in(record))
    if not sources:
        return _origin_of_table(tree, record)
    return sources.pop().origin(()) if len(sources) == 1 else Origin("<config>")


def _defaults_in(record: Record) -> list[Source]:
    in_code = [source for source in record.sources[:1] if not source.is_file]
    return in_code + [source for source in record.sources if source.is_shipped]


def _origin_of_table(table: Traced, record: Record) -> Origin:
    """Where a table is written. If it began in the defaults, the first file that adds to it is taken."""
    if table.path and table.source.is_node_file:
        return table.origin
    defaults = _defaults_in(record)
    adding = [traced.source for _, traced in table.walk() if traced.source not in defaults]
    if table.path and adding:
        return next((source for source in adding if source.is_file), adding[0]).origin(table.path)
    files = (source for source in record.sources if source.is_node_file)
    return next((source.origin(()) for source in files), Origin("<config>"))
