"""Validate a config with pydantic, and trace each of its complaints back to a line."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeVar

from .._host.environment import variables_holding
from .._model.codes import Code, Tag
from .._model.errors import ArgumentError, ConfigError, Origin, Related
from .._model.keys import Key, format_key
from .._model.record import Record
from .._model.redactor import Redactor
from .._model.tree import Traced

INVALID_VALUE = Code(
    "invalid-value", "error", "The config does not fit the caller's model.", tags=[Tag.REFUSAL]
)


Model = TypeVar("Model")


def validated(model: type[Model], tree: Traced, record: Record) -> Model:
    """Validate a tree against a model. Raises one `ConfigError` that gives every fault with its line."""
    try:
        pydantic = import_module("pydantic")
        adapter = pydantic.TypeAdapter(model)
    except (ImportError, AttributeError):
        raise ArgumentError("validate needs pydantic 2", help="pip install 'pydantic>=2'") from None
    try:
        result: Model = adapter.validate_python(tree.plain())
    except pydantic.ValidationError as error:
        complaints = error.errors()
    else:
        return result
    # Our error is raised outside the handler, since pydantic's error quotes values, even credentials.
    hide = Redactor(record.sources).text
    deleters = {loss.key: loss.traced for loss in record.losses if loss.outcome == "deletes"}
    faults = []
    for complaint in complaints:
        steps, is_missing = complaint["loc"], complaint["type"] == "missing"
        place = _locate(tree, steps[:-1] if is_missing else steps, complaint["input"])
        cause = type(complaint.get("ctx", {}).get("error"))
        if place is None or cause.__name__ == "SettingsError":  # pydantic-settings cannot parse a variable
            key, origin = tuple(steps), _origin_outside_config(steps, complaint["input"])
        else:
            key, traced = place
            if is_missing:
                key = (*key, *steps[-1:])
                traced = deleters.get(key, traced)
            origin = _origin_of_top_table(record) if traced is tree else traced.origin
        faults.append(Related(origin, hide(f"{format_key(key) or 'the config'}: {complaint['msg']}")))
    first, *others = dict.fromkeys(faults)
    raise ConfigError(first.message, first.origin, code=INVALID_VALUE, related=others)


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


def _origin_of_top_table(record: Record) -> Origin:
    return record.sources[0].origin(()) if record.sources else Origin("<config>")
