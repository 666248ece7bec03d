"""Read a model's fields and their annotations. pydantic is not imported: its models are known by sight."""

from __future__ import annotations

import dataclasses
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator
from enum import Enum, Flag
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin
from weakref import WeakKeyDictionary

from ..._model.errors import ArgumentError
from ..._model.tuples import NamedTuple

_WRAPPERS = ("Final", "Required", "NotRequired", "ReadOnly")
UNIONS = (Union, getattr(types, "UnionType", Union))


class OwnReader:
    """Among an annotation's alternatives, this says that the model's own code may take any text."""


class OnlyText:
    """Among an annotation's alternatives, this says that the model must get a text as it is."""


# What pydantic's marks on a field say about a text, by the marks' names.
_MARKS: dict[str, type] = dict.fromkeys(
    ("BeforeValidator", "WrapValidator", "PlainValidator", "OwnReader"), OwnReader
)
_MARKS |= dict.fromkeys(("NoDecode", "Json"), OnlyText)


class ModelField(NamedTuple):
    """One field of a model. `keys` are its names in a config, the usual one first."""

    name: str
    keys: tuple[str, ...]
    annotation: Any
    is_required: bool
    default: Callable[[], Any] | None = None  # None if there is none, or it depends on other fields
    is_in_repr: bool = True


def alternatives(annotation: Any) -> Iterator[Any]:
    """Each type that an annotation allows, with unions split and wrappers such as `Annotated` taken off."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from alternatives(arguments[0])
        names = (getattr(mark, "__name__", type(mark).__name__) for mark in arguments[1:])
        yield from (_MARKS[name] for name in names if name in _MARKS)
    elif origin in UNIONS:
        for member in arguments:
            yield from alternatives(member)
    elif (inner := unwrapped(annotation)) is not annotation:
        yield from alternatives(inner)
    elif is_root_model(annotation):
        yield from alternatives(annotation.model_fields["root"].annotation)
    elif annotation is object or isinstance(annotation, (typing.TypeVar, typing.ForwardRef, str)):
        yield Any
    else:
        yield type(None) if annotation is None else annotation


def unwrapped(annotation: Any) -> Any:
    """What a `NewType`, a type alias or a mark such as `Final` stands for. Any other annotation stays."""
    if str(get_origin(annotation)).rpartition(".")[2] in _WRAPPERS:
        return get_args(annotation)[0]
    if isinstance(annotation, dataclasses.InitVar):
        return annotation.type
    if hasattr(alias := get_origin(annotation), "__value__"):  # an alias with arguments
        return cast(Any, alias).__value__[get_args(annotation)]
    return getattr(annotation, "__supertype__", getattr(annotation, "__value__", annotation))


def is_kind(annotation: Any, *kinds: type) -> bool:
    """Whether a type, with or without arguments, is a subclass of one of `kinds`."""
    bare = get_origin(annotation) or annotation
    return isinstance(bare, type) and issubclass(bare, kinds)


def is_collection(annotation: Any) -> bool:
    """Whether a config holds a value of this type as an array."""
    is_text = is_kind(annotation, str, bytes, bytearray)
    return is_kind(annotation, abc.Sequence, abc.Set) and not is_text


def item_type(collection: Any, index: int) -> Any:
    """The annotation of one item of a list, set or tuple."""
    arguments = get_args(collection)
    if is_kind(collection, tuple) and arguments and arguments[-1] is not ...:
        return arguments[index] if index < len(arguments) else Any
    return arguments[0] if arguments else Any


def value_type(mapping: Any) -> Any:
    arguments = get_args(mapping)
    return arguments[1] if len(arguments) == 2 else Any


def choices_of(kind: Any) -> list[Any]:
    """The values of an enum or a `Literal`, as a config holds them."""
    members = get_args(kind) if get_origin(kind) is Literal else ()
    if is_kind(kind, Enum) and not is_kind(kind, Flag):
        members = tuple(kind)
    return [member.value if isinstance(member, Enum) else member for member in members]


def tags_agree(model: Any, table: dict[str, Any]) -> bool:
    """Whether each field of a model that is a `Literal` allows the value that a table has for it."""
    for field in fields_of(model) or ():
        kinds = list(alternatives(field.annotation))
        is_tag = field.keys[0] in table and all(get_origin(kind) is Literal for kind in kinds)
        if is_tag and not any(table[field.keys[0]] in choices_of(kind) for kind in kinds):
            return False
    return True


def is_pydantic(model: Any) -> bool:
    """Whether a class is one of pydantic's models or dataclasses."""
    return isinstance(model, type) and hasattr(model, "__pydantic_validator__")


def is_root_model(model: Any) -> bool:
    return bool(getattr(model, "__pydantic_root_model__", False))


def has_own_rules(model: Any) -> bool:
    """Whether a model has code that judges its fields together, once each of them is valid."""
    decorators = getattr(model, "__pydantic_decorators__", None)
    has_hook = hasattr(model, "__post_init__") or getattr(model, "__pydantic_post_init__", None)
    return bool(has_hook or (decorators and decorators.model_validators))


def reads_own_input(model: Any) -> bool:
    """Whether a pydantic model has code that gets its whole table before the fields do."""
    decorators = getattr(model, "__pydantic_decorators__", None)
    validators = decorators.model_validators.values() if decorators else ()
    return any(validator.info.mode != "after" for validator in validators)


def takes_other_keys(model: Any) -> bool:
    return _pydantic_config(model).get("extra") == "allow"


def _pydantic_config(model: Any) -> abc.Mapping[str, Any]:
    return getattr(model, "model_config", None) or getattr(model, "__pydantic_config__", None) or {}


_FIELDS: WeakKeyDictionary[type, list[ModelField]] = WeakKeyDictionary()


def fields_of(annotation: Any) -> list[ModelField] | None:
    """The fields of a pydantic model, a dataclass or a `TypedDict`. None for any other type."""
    model = get_origin(annotation) or annotation
    if is_pydantic(model):
        read = _pydantic_fields
    elif isinstance(model, type) and dataclasses.is_dataclass(model):
        read = _dataclass_fields
    elif is_kind(model, dict) and hasattr(model, "__required_keys__"):
        read = _typed_dict_fields
    else:
        return None
    if model not in _FIELDS:
        _FIELDS[model] = list(read(model))
    if arguments := dict(zip(getattr(model, "__parameters__", ()), get_args(annotation))):
        return [field._replace(annotation=_bound(field.annotation, arguments)) for field in _FIELDS[model]]
    return _FIELDS[model]


def _bound(hint: Any, arguments: dict[Any, Any]) -> Any:
    """A generic class's hint, with the class's arguments in place of its type variables."""
    if isinstance(hint, typing.TypeVar):
        return arguments.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if get_origin(hint) else ()
    return hint[tuple(arguments.get(variable, Any) for variable in variables)] if variables else hint


def _pydantic_fields(model: Any) -> Iterator[ModelField]:
    if not getattr(model, "__pydantic_complete__", True) and hasattr(model, "model_rebuild"):
        model.model_rebuild(raise_errors=False)  # a field may name a class that was defined later
    config = _pydantic_config(model)
    takes_names = config.get("populate_by_name") or config.get("validate_by_name")
    takes_aliases = config.get("validate_by_alias", True)
    validators = (validator.info for validator in model.__pydantic_decorators__.field_validators.values())
    self_read = {name for validator in validators if validator.mode != "after" for name in validator.fields}
    for name, info in (getattr(model, "model_fields", None) or model.__pydantic_fields__).items():
        alias = (info.validation_alias or info.alias or name) if takes_aliases else name
        paths = [getattr(choice, "path", [choice]) for choice in getattr(alias, "choices", [alias])]
        keys = tuple(dict.fromkeys([*(path[0] for path in paths), *([name] if takes_names else [])]))
        if any(len(path) > 1 for path in paths):  # the field takes a part of the value at its key
            yield from (ModelField(name, (key,), Any, False, None, info.repr) for key in keys)
            continue
        marks = [*info.metadata, OwnReader if self_read & {name, "*"} else None]
        annotation = cast(Any, Annotated)[(info.annotation, *marks)]
        yield ModelField(name, keys, annotation, info.is_required(), _pydantic_default(info), info.repr)


def _pydantic_default(info: Any) -> Callable[[], Any] | None:
    if info.is_required() or getattr(info, "default_factory_takes_validated_data", False):
        return None
    return info.default_factory or (lambda: info.default)


def _dataclass_fields(model: Any) -> Iterator[ModelField]:
    hints = _type_hints(model)
    for name, field in model.__dataclass_fields__.items():
        if field.init and typing.ClassVar not in (hints[name], get_origin(hints[name])):
            default = _dataclass_default(field)
            yield ModelField(name, (name,), hints[name], default is None, default, field.repr)


def _dataclass_default(field: dataclasses.Field[Any]) -> Callable[[], Any] | None:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory
    return None if field.default is dataclasses.MISSING else lambda: field.default


def _typed_dict_fields(model: Any) -> Iterator[ModelField]:
    for name, hint in _type_hints(model).items():
        # `__required_keys__` misses a `NotRequired` in an annotation that is written as a string.
        is_required = name in model.__required_keys__ and not str(get_origin(hint)).endswith("NotRequired")
        yield ModelField(name, (name,), hint, is_required)


def _type_hints(model: type) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(model, include_extras=True)
        # Before Python 3.11, that leaves the name in `list["Node"]` as a text.
        quoted = {
            name: marked for name, hint in hints.items() if (marked := _with_references(hint)) is not hint
        }
        module = vars(sys.modules[model.__module__]) if quoted else {}
        holder: Any = types.SimpleNamespace(__annotations__=quoted)
        return hints | typing.get_type_hints(holder, module, include_extras=True)
    except (NameError, TypeError) as error:
        help = "define each type that it names at the top level of its module; on Python 3.9, write no X | Y"
        raise ArgumentError(f"cannot read the annotations of {model.__name__}: {error}", help=help) from None


def _with_references(hint: Any) -> Any:
    """The hint with each type's name that is in quotes as a `ForwardRef`. The same object if it has none."""
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, str):
        return typing.ForwardRef(hint)
    marked = () if origin in (Literal, Annotated) else tuple(map(_with_references, arguments))
    if all(new is old for new, old in zip(marked, arguments)):
        return hint
    return cast(Any, Union if origin in UNIONS else origin)[marked]
