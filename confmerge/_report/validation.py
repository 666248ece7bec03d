"""Validate a config with pydantic, and trace each of its complaints back to a line."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeVar

from .._base.errors import ArgumentError, ConfigError, Origin, Related
from .._base.keys import Key, format_key
from .._base.redactor import Redactor
from .._base.tree import Traced
from .._merge.record import Record

Model = TypeVar("Model")


def validated(model: type[Model], tree: Traced, record: Record) -> Model:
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
    # Raised out here, since pydantic's own error quotes the values, credentials among them.
    hide = Redactor(record.sources).text
    deleters = {loss.key: loss.traced for loss in record.losses if loss.outcome == "deletes"}
    faults = []
    for complaint in complaints:
        steps, is_missing = complaint["loc"], complaint["type"] == "missing"
        key, traced = _locate(tree, steps[:-1] if is_missing else steps, complaint["input"])
        if is_missing:
            key = (*key, *steps[-1:])
            traced = deleters.get(key, traced)
        origin = _top(record) if traced is tree else traced.origin
        faults.append(Related(origin, hide(f"{format_key(key) or 'the config'}: {complaint['msg']}")))
    first, *others = dict.fromkeys(faults)
    raise ConfigError(first.message, first.origin, code="invalid-value", related=others)


def _locate(tree: Traced, steps: Sequence[Any], value: Any) -> tuple[Key, Traced]:
    """The place of the value that pydantic complains of.

    Among the steps are the names of a union's members. They are no keys, even where a key has the same
    name, so several places may fit. The value tells them apart, unless a validator has changed it.
    """
    places: dict[Key, Traced] = {(): tree}
    for step in steps:
        places |= {(*key, step): found for key, traced in places.items() if (found := traced.find(step))}
    deepest_first = sorted(places.items(), key=lambda place: -len(place[0]))
    shown = repr(value)  # a validator may have made it an object that cannot be hashed or compared
    return next((place for place in deepest_first if repr(place[1].plain()) == shown), deepest_first[0])


def _top(record: Record) -> Origin:
    return record.sources[0].origin(()) if record.sources else Origin("<config>")
