"""Make an application's model of its merged config."""

from __future__ import annotations

from contextvars import ContextVar
from functools import cached_property
from typing import Any, cast

from ..._model.errors import Related, as_one_error
from ..._model.keys import Key, format_key
from ..._model.record import Record
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from ..validation import Invalid, Model, ask_pydantic, blamed
from ..value_layers import how_to_set
from .annotations import fields_of, is_pydantic
from .dataclass_reader import read_dataclass
from .defaults import ModelDefaults, model_input
from .schema import Schema
from .secret_fields import members_at_any_depth
from .spellings import respell

# True while a model is made of a load. A `SystemSource` in that model must then not load other files.
is_building: ContextVar[bool] = ContextVar("is_building", default=False)


class Built(NamedTuple):
    """The model, or else None and all that is wrong with the config."""

    settings: Any
    faults: list[Invalid]


class AppModel(Schema):
    """The `model=` of a `System`."""

    def named(self, prefix: str | None) -> NamedModel:
        return NamedModel(self.model.__module__, self.model.__qualname__, prefix)

    def input_for(self, tree: Traced, record: Record) -> Any:
        """The data to make the model of."""
        layers = (source for source in record.sources if isinstance(source, ModelDefaults))
        return model_input(tree, self, next((layer for layer in layers if layer.model is self.model), None))

    def respell(self, layer: Traced, record: Record) -> None:
        if self.has_other_spellings:
            respell(layer, (), self, record)

    @cached_property
    def has_other_spellings(self) -> bool:
        """Whether any field has several names."""
        kinds = [self.model, *(member.kind for member in members_at_any_depth(self.model))]
        return any(len(field.keys) > 1 for kind in kinds for field in fields_of(kind) or ())

    def build(self, tree: Traced, record: Record) -> Built:
        read = ask_pydantic if is_pydantic(self.model) else read_dataclass
        token = is_building.set(True)
        try:
            settings, complaints = read(self.model, self.input_for(tree, record))
        finally:
            is_building.reset(token)
        faults = blamed(complaints, tree, record)
        unknown = dict(self.unknown_keys(tree)) if faults else {}
        return Built(settings, [self._with_hint(fault, unknown) for fault in faults])

    def _with_hint(self, fault: Invalid, unknown: dict[Key, Traced]) -> Invalid:
        """Add the likely typo to a fault about a key that the model forbids, or that it misses."""
        hint = self.suggestion(fault.key) if fault.key in unknown else ""
        for key, traced in unknown.items() if fault.is_missing else ():
            if self.nearest_key(key) == fault.key:
                hint = f"{traced.origin.short} has {format_key(key)}"
        return fault._replace(message=f"{fault.message}; {hint}") if hint else fault


class NamedModel(NamedTuple):
    """What a `Config` keeps of its system's model, with the `prefix` of that system's variables.

    The model is known by its name, since a pickled config may go to a process that cannot import the class.
    """

    module: str
    name: str
    prefix: str | None

    def is_class(self, model: object) -> bool:
        return isinstance(model, type) and (model.__module__, model.__qualname__) == (self.module, self.name)

    def settings(self, model: type[Model], tree: Traced, record: Record) -> Model:
        """Make the model of a finished load. Raises the error that `System.settings` would."""
        settings, faults = AppModel(model).build(tree, record)
        if faults:
            helps = dict.fromkeys(how_to_set(fault.key, self.prefix) for fault in faults if fault.is_missing)
            raise as_one_error([Related(fault.origin, fault.message) for fault in faults], "; ".join(helps))
        return cast("Model", settings)
