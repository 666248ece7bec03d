"""How an application's config fits its model, and variables that set nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._load.system_load import SystemLoad
from .._load.value_layers import how_to_set, variable_for
from .._model.codes import Code, Tag
from .._model.errors import INVALID_VALUE, Origin
from .._model.keys import Key, format_key
from .check import check
from .findings import Finding, finding
from .shared_codes import UNKNOWN_KEY

UNKNOWN_VARIABLE = Code(
    "unknown-variable",
    "warning",
    "A variable has the prefix of an application's `Environment`, but names no key of its model.",
    tags=[Tag.NO_EFFECT],
)


def _can_ask_model(load: SystemLoad) -> bool:
    return load.definition.model is not None and load.file_fault is None


@check(INVALID_VALUE, UNKNOWN_KEY, needs=_can_ask_model)
def model_fit(load: SystemLoad) -> Iterator[Finding]:
    """Values that the model refuses, and keys that it passes over."""
    model = load.definition.model
    assert model
    for fault in load.built.faults:
        help = how_to_set(fault.key, load.texts.prefix) if fault.is_missing else "correct the value"
        yield finding(INVALID_VALUE, fault.origin, fault.message, help)
    refused = {fault.key for fault in load.built.faults}
    for key, traced in model.unknown_keys(load.tree):
        if key not in refused:
            message = f"{load.name} has no key {format_key(key)}"
            yield finding(UNKNOWN_KEY, traced.origin, message, model.suggestion(key) or "delete it")


@check(UNKNOWN_VARIABLE)
def unknown_variables(load: SystemLoad) -> Iterator[Finding]:
    for name, (prefix, key) in load.texts.unknown.items():
        help = load.texts.help_for_unknown(key, partial(_as_shell_writes, prefix))
        help = help or "unset it, unless it is meant for something else"
        yield finding(UNKNOWN_VARIABLE, Origin(f"${name}"), f"{load.name} has no key of this name", help)


def _as_shell_writes(prefix: str, key: Key) -> str:
    return f"${variable_for(prefix, key)}"
