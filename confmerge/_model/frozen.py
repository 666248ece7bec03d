"""Frozen dataclasses that are made without `dataclasses`, which is slow to import and to apply.

A program can still pass such an object to `dataclasses.asdict`, `fields` and `replace`.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from .on_demand import dataclasses

_Class = TypeVar("_Class", bound=type)

if TYPE_CHECKING:
    from dataclasses import replace as replace

    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda decorator: decorator

    def replace(original, /, **changes):
        """As `dataclasses.replace`, for an object of a `@frozen` class."""
        values = {name: getattr(original, name) for name in original.__match_args__}
        return type(original)(**values | changes)


@dataclass_transform(frozen_default=True)
def frozen(cls: _Class) -> _Class:
    """As `@dataclass(frozen=True, repr=False)`, for a class whose fields are all its own, and plain.

    Comparing and hashing ignore the fields that the class names in `_uncompared`.
    """
    annotations = dict(cls.__annotations__)
    names = tuple(annotations)
    defaults = {name: vars(cls)[name] for name in names if name in vars(cls)}
    # A named tuple of the same fields checks the arguments, and fills in the defaults.
    arguments: Any = namedtuple(cls.__name__, names, defaults=defaults.values())  # type: ignore[misc]
    arguments.__new__.__annotations__ = annotations
    values_of = attrgetter(*(name for name in names if name not in vars(cls).get("_uncompared", ())))
    finish = vars(cls).get("__post_init__")

    def initialise(self: object, /, *values: object, **named: object) -> None:
        vars(self).update(zip(names, arguments(*values, **named)))
        if finish:
            finish(self)

    def equals(self: object, other: object) -> Any:
        return values_of(self) == values_of(other) if type(other) is type(self) else NotImplemented

    def refuse_change(self: object, name: str, value: object = None) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    @cache
    def real_dataclass() -> type:
        bare = type(
            cls.__name__, (), {"__annotations__": annotations, "__module__": cls.__module__, **defaults}
        )
        return dataclasses.dataclass(frozen=True)(bare)

    vars(initialise)["__wrapped__"] = arguments.__new__  # for `inspect.signature`
    members = {
        "__init__": initialise,
        "__eq__": equals,
        "__hash__": lambda self: hash(values_of(self)),
        "__setattr__": refuse_change,
        "__delattr__": refuse_change,
        "__replace__": replace,
        "__match_args__": names,
        "__dataclass_fields__": _Borrowed(real_dataclass, "__dataclass_fields__"),
        "__dataclass_params__": _Borrowed(real_dataclass, "__dataclass_params__"),
    }
    for name, member in members.items():
        setattr(cls, name, member)
    return cls


class _Borrowed:
    """A class attribute that is read from another class, which is made only when someone looks."""

    def __init__(self, lender: Callable[[], type], name: str) -> None:
        self._lender = lender
        self._name = name

    def __get__(self, instance: object, owner: object = None) -> object:
        return getattr(self._lender(), self._name)
