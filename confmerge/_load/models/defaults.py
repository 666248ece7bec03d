"""A model's defaults as a layer, and the data that the model is then given."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..._formats.durations import parse_timedelta
from ..._model.errors import ConfigError
from ..._model.keys import Key
from ..._model.mappings import plain_value
from ..._model.record import Record
from ..._model.sources import LayerSource
from ..._model.tree import Traced, trace
from .annotations import ModelField, OwnReader, alternatives, fields_of, is_root_model
from .schema import Schema

_NO_DEFAULT = object()


class ModelDefaults(LayerSource):
    """The default of each field of a model, as plain data.

    A default that cannot be merged with a file's values is left out, and so left to the model. `arguments`
    has the values that a default instance was made with, such as the port in `db: Db = Db(port=1)`.
    """

    def __init__(self, name: str, model: type) -> None:
        super().__init__(name)
        self.model = model
        self.arguments: dict[Key, Any] = {}
        self.own: set[Key] = set()  # the keys whose field gives this default anyway
        self._nones: list[Key] = []
        self.data = self._table(fields_of(model) or [], {}, (), (model,))

    def __reduce__(self) -> tuple[Any, ...]:
        return LayerSource, (self.name, self.data, self.declared)  # the model may not be importable

    def tree(self, record: Record) -> Traced:
        """The defaults without those that are None, which TOML cannot hold. `explain` still shows those."""
        tree = trace(self.data, self)
        for key in self._nones:
            if table := tree.find(*key[:-1]):
                record.lose(table.value.pop(key[-1]), key, "empty-ignored", "a default of None is no value")
        return tree

    def _table(
        self, fields: list[ModelField], given: dict[str, Any], key: Key, enclosing: tuple[Any, ...]
    ) -> dict[str, Any]:
        """The defaults of a model's fields. The `given` arguments come first."""
        table: dict[str, Any] = {}
        for field in fields:
            name, here = field.keys[0], (*key, field.keys[0])
            kinds = [kind for kind in alternatives(field.annotation) if kind is not OwnReader]
            models = [kind for kind in kinds if fields_of(kind) is not None]
            value = given[name] if name in given else _default_of(field)
            if value is _NO_DEFAULT:
                if field.is_required and len(kinds) == len(models) == 1 and models[0] not in enclosing:
                    below = self._table(fields_of(models[0]) or [], {}, here, (*enclosing, *models))
                    table |= {name: below} if below else {}
                continue
            if name in given:
                self.arguments[here] = value
            else:
                self.own.add(here)
            inner = None if is_root_model(type(value)) else fields_of(type(value))
            if inner is None:
                with suppress(ConfigError):
                    table[name] = plain_value(value, self.name, here)
                    self._nones += [here] if value is None else []
            # Where a file may choose another model, that model must not inherit from this one.
            elif models == [type(value)] and (arguments := _arguments_of(value, field)) is not None:
                table[name] = self._table(inner, arguments, here, enclosing)
        return table


def _default_of(field: ModelField) -> Any:
    try:
        return field.default() if field.default else _NO_DEFAULT
    except Exception:  # the model calls a factory only if no layer sets the field
        return _NO_DEFAULT


def _arguments_of(instance: Any, holder: ModelField) -> dict[str, Any] | None:
    """The fewest arguments that make a default instance again. None if no arguments do.

    An instance's values will not do: its validators have changed some, and derived others from them.
    """
    model = type(instance)
    if holder.default is model:
        return {}
    names = {field.keys[0]: field.name for field in fields_of(model) or []}
    values = {key: getattr(instance, name, None) for key, name in names.items()}

    def gives(arguments: dict[str, Any], *keys: str) -> bool:
        try:
            made = model(**arguments)
            return all(getattr(made, names[key], None) == values[key] for key in keys)
        except Exception:
            return False

    defaults = {field.keys[0]: _default_of(field) for field in fields_of(model) or []}
    arguments = {key: value for key, value in values.items() if not _is_same(value, defaults[key])}
    if not arguments or gives({}, *names):
        return {}
    for key in list(arguments):
        if gives(fewer := {name: value for name, value in arguments.items() if name != key}, key):
            arguments = fewer
    return arguments if gives(arguments, *arguments) else None


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) and (first == second) is True)


def model_input(tree: Traced, schema: Schema, defaults: ModelDefaults | None) -> Any:
    """The data from which a model is made.

    The model's own defaults are left to the model, so that they are neither converted nor validated. In a
    format that has only strings, each string takes its key's type. A duration such as `1m30s` is read here,
    since pydantic does not know that form.
    """

    def is_default(traced: Traced) -> bool:
        return all(inner.source is defaults for _, inner in traced.walk())

    def members(table: Traced, key: Key) -> Iterator[tuple[str, Any]]:
        arguments = defaults.arguments if defaults and table.source is defaults else {}
        for here, argument in arguments.items():
            if here[:-1] == key and (here[-1] not in table.value or is_default(table.value[here[-1]])):
                yield str(here[-1]), copy.copy(argument)
        for name, child in table.children():
            here = (*key, name)
            if not (defaults and (here in defaults.own or here in arguments) and is_default(child)):
                yield name, data(child, here)

    def data(traced: Traced, key: Key) -> Any:
        if traced.is_table:
            return dict(members(traced, key))
        if traced.is_array:
            return [data(item, (*key, index)) for index, item in traced.children()]
        if not isinstance(traced.value, str):
            return traced.value
        duration = parse_timedelta(traced.value) if traced.value.endswith(("h", "m", "s")) else None
        if duration is not None and schema.is_plain_duration(traced.value, key, tree):
            return duration
        if getattr(traced.source.whole, "holds_only_strings", False):
            with suppress(ConfigError):  # the model refuses the text in its turn
                return schema.typed(traced.value, None, key, traced.origin, tree)
        return traced.value

    return data(tree, ())
