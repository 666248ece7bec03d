"""`Schema`: the keys that a model has, with their types, and which of them are secret."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Flag
from functools import cached_property
from typing import Any, get_args

from ..._model.errors import ArgumentError, ConfigError, Origin
from ..._model.keys import Key, format_key
from ..._model.mappings import is_wrapped_secret
from ..._model.secret_keys import SecretKeys
from ..._model.suggestions import nearest_keys, nearest_name
from ..._model.tree import Traced
from ..._model.typed_text import first_fitting, typed
from .annotations import (
    OnlyText,
    OwnReader,
    alternatives,
    choices_of,
    fields_of,
    has_own_rules,
    is_collection,
    is_kind,
    item_type,
    reads_own_input,
    tags_agree,
    takes_other_keys,
    value_type,
)
from .secret_fields import secret_keys_of

# The order in which a text is tried as each type of a union. A text that may stay a text always does,
# unless it is a list or a table. `object` stands for a type that the model makes of a text, such as a path.
_ORDER_OF_KINDS = (list, dict, str, int, float, bool, type(None), object)


class Schema:
    """What a pydantic model or a dataclass says about each key."""

    def __init__(self, model: type) -> None:
        if not isinstance(model, type) or not _is_model(model):
            name = getattr(model, "__name__", f"a {type(model).__name__}")
            help = "pass the class of a dataclass, or of a model of pydantic 2"
            raise ArgumentError(f"{name} is not a model", help=help)
        self.model = model

    def types_at(self, key: Key, tree: Traced | None = None) -> list[Any]:
        """Each type that the model allows at a key. The list is empty if the model has no such key.

        Of a union of models, only those count whose tags, such as `kind: Literal["s3"]`, agree with `tree`.
        """
        types = list(alternatives(self.model))
        for part in key:
            tree = tree and tree.find(part)
            types = [member for outer in types for member in _member_types(outer, part)]
            if tree and tree.is_table and len(types) > 1:
                types = [kind for kind in types if tags_agree(kind, tree.plain())] or types
        return types

    def usual_spelling(self, key: Key) -> Key:
        """The key with the first name of each field that has several."""
        usual: Key = ()
        for part in key:
            fields = (field for kind in self.types_at(usual) for field in fields_of(kind) or ())
            usual = (*usual, next((field.keys[0] for field in fields if part in field.keys), part))
        return usual

    def takes_text(self, key: Key) -> bool:
        """Whether any text has the right type for a key."""
        return any(str in _kinds(kind) for kind in self.types_at(key))

    def is_plain_duration(self, text: str, key: Key, tree: Traced) -> bool:
        """Whether a text at a key can only be a `timedelta`, and no code of the model's reads it first."""
        types = self.types_at(key, tree)
        others = [kind for kind in types if kind is not datetime.timedelta]
        if others == types or any(
            text in choices_of(kind) or {str, object} & {*_kinds(kind)} for kind in others
        ):
            return False
        on_the_way = (kind for depth in range(len(key) + 1) for kind in self.types_at(key[:depth], tree))
        return not any(kind is OwnReader or reads_own_input(kind) for kind in on_the_way)

    def has_own_rules(self, key: Key) -> bool:
        return any(map(has_own_rules, self.types_at(key)))

    def names_at(self, key: Key) -> list[str]:
        """The names that the model has in the table at a key."""
        fields = (field for kind in self.types_at(key) for field in fields_of(kind) or ())
        return [name for field in fields for name in field.keys]

    def typed(self, text: str, beneath: type | None, key: Key, origin: Origin, tree: Traced) -> Any:
        """Read a text as its key's type. Where the model allows any type, `beneath` is the type."""
        # A tag is typed by all models of its union, since its new value may choose another.
        is_tag = any(map(choices_of, self.types_at(key)))
        types = self.types_at(key, None if is_tag else tree) or self.types_at(key)
        if OnlyText in types:
            return text
        if not types or Any in types:
            return typed(text, beneath, key, origin)
        choices = [choice for kind in types for choice in choices_of(kind)]
        kinds = {kind for allowed in types for kind in _kinds(allowed)}
        if OwnReader in types:  # as in pydantic-settings, its code gets a list or table, or else the text
            choices, kinds = [], kinds & {list, dict} | {str}
        for choice in choices:
            with suppress(ConfigError):
                if typed(text, type(choice), key, origin) == choice:
                    return choice
        if choices or any(map(_reads_text, types)):
            kinds.add(object)  # the model judges the text, and can name its choices
        return first_fitting(text, [kind for kind in _ORDER_OF_KINDS if kind in kinds], key, origin)

    def unknown_keys(self, tree: Traced) -> Iterator[tuple[Key, Traced]]:
        """Each key in a tree that is no field of its model. What lies below such a key is not listed."""

        def below(holder: Traced, key: Key) -> Iterator[tuple[Key, Traced]]:
            has_fields = any(fields_of(kind) is not None for kind in self.types_at(key, tree))
            for part, child in holder.children():
                if self.types_at((*key, part), tree):
                    yield from below(child, (*key, part))
                elif has_fields and holder.is_table:
                    yield (*key, part), child

        return below(tree, ())

    def nearest_key(self, key: Key) -> Key | None:
        """The key that an unknown key is most likely meant to be: respelt, or else in another table."""
        meant: Key = ()
        for part in key:
            if self.types_at((*meant, part)):
                meant = (*meant, part)
                continue
            # One name may stand for several, as `server_port` does for `server.port`.
            # Of two keys that read the same, the later wins, so the shortest come last.
            below = sorted(self._keys_below(meant, 4), key=len, reverse=True)
            by_name = {_run_together(known[len(meant) :]): known for known in below}
            if (name := nearest_name(str(part), by_name)) is None:
                every_key = list(self._keys_below((), 4))
                flat = nearest_name(".".join(map(str, key)).replace(".", ""), map(_run_together, every_key))
                found = [known for known in every_key if _run_together(known) == flat]
                return next(iter(found or nearest_keys(key, every_key)), None)
            meant = by_name[name]
        return meant

    def suggestion(self, key: Key) -> str:
        """The help for an unknown key. Empty if no key is near."""
        meant = self.nearest_key(key)
        return f"did you mean {format_key(meant)}?" if meant and meant != key else ""

    def _keys_below(self, key: Key, depth: int) -> Iterator[Key]:
        for name in dict.fromkeys(self.names_at(key) if depth else ()):
            yield (*key, name)
            yield from self._keys_below((*key, name), depth - 1)

    @cached_property
    def secret_keys(self) -> SecretKeys:
        return secret_keys_of(self.model)


def _is_model(model: type) -> bool:
    return hasattr(model, "__pydantic_validator__") or hasattr(model, "__dataclass_fields__")


def _run_together(key: Key) -> str:
    return "".join(map(str, key))


def _member_types(outer: Any, part: str | int) -> Iterator[Any]:
    if outer is Any:
        yield Any
    elif isinstance(part, int):
        if is_collection(outer):
            yield from alternatives(item_type(outer, part))
    elif (fields := fields_of(outer)) is not None:
        named = [field for field in fields if part in field.keys]
        for field in named:
            yield from alternatives(field.annotation)
        if not named and takes_other_keys(outer):
            yield Any
    elif is_kind(outer, Mapping):
        yield from alternatives(value_type(outer))


def _kinds(allowed: Any) -> tuple[type, ...]:
    """The types of plain data from which a model makes a value of this type."""
    if allowed is OwnReader or choices_of(allowed):
        return ()
    if is_wrapped_secret(allowed) and get_args(allowed):
        return tuple(kind for inner in alternatives(get_args(allowed)[0]) for kind in _kinds(inner))
    if fields_of(allowed) is not None or is_kind(allowed, Mapping):
        return (dict,)
    if is_collection(allowed):
        return (list,)
    if is_kind(allowed, datetime.timedelta):
        return int, float, object
    if is_kind(allowed, Flag):
        return (int,)
    if is_wrapped_secret(allowed):
        return (str,)
    return (next((kind for kind in (str, bool, int, float, type(None)) if is_kind(allowed, kind)), object),)


def _reads_text(allowed: Any) -> bool:
    """Whether a type takes texts besides its plain data, as pydantic's `ByteSize` takes `1KiB`."""
    return hasattr(allowed, "__get_pydantic_core_schema__") and fields_of(allowed) is None
