"""Find the one key that a person means to set or unset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._load.config import NO_SUCH_KEY, written_in
from .._load.key_search import keys_with_dots, matching_keys, only_name
from .._load.system_load import SystemLoad
from .._model.errors import ArgumentError, MissingKeyError
from .._model.keys import Key, KeyLike, format_key, is_under, parse_key

if TYPE_CHECKING:  # a program without a model must not pay for importing this
    from .._load.models.schema import Schema

_DEEPEST_TABLE = 4  # a model may hold itself, so the search for a short key has to end somewhere


def key_meant(load: SystemLoad, key: KeyLike) -> Key:
    """The full key that a full or short key stands for. A key that matches nothing is taken as full."""
    asked, model = parse_key(key), load.definition.model
    if not asked or not isinstance(asked[0], str):
        raise ArgumentError("a key starts with a name")
    if load.definition.imports and asked[0] == "imports":
        raise ArgumentError("imports is a directive, and no setting", help="edit that line by hand")
    known = load.own_keys(asked)
    dotted = keys_with_dots(load.config, asked) if isinstance(key, str) else []
    if asked in known or (model and model.types_at(asked) and not dotted):
        return load.tree.from_start(load.usual_spelling(asked))
    if model:
        known = [
            load.usual_spelling((*outer, *asked))
            for outer in _tables(model, ())
            if asked[0] in model.names_at(outer)
        ]
    found = list(dict.fromkeys([*matching_keys(load.config, asked, only_name, False), *dotted, *known]))
    if len(found) > 1:
        message = f"{len(found)} keys match {format_key(asked)}; give more of the one you mean"
        raise MissingKeyError(message, code=NO_SUCH_KEY, help=" or ".join(map(format_key, found)))
    return load.tree.from_start(found[0] if found else asked)


def _tables(model: Schema, key: Key) -> Iterator[Key]:
    """Yield the key of each table that has fields, from the table at `key` down."""
    if len(key) <= _DEEPEST_TABLE and (names := model.names_at(key)):
        yield key
        for name in dict.fromkeys(names):
            yield from _tables(model, (*key, name))


def refuse_unknown_key(load: SystemLoad, key: Key) -> None:
    """Raise if no layer has this key, and the model lacks it too or it calls a list's item by name."""
    model = load.definition.model
    is_unknown = not model.types_at(key) if model else load.texts.by_index(key) != key
    if is_unknown and not is_written(load, key):
        message = f"{load.name} has no key {format_key(key)}"
        raise MissingKeyError(message, code=NO_SUCH_KEY, help=load.texts.help_for_unknown(key))


def is_written(load: SystemLoad, key: Key) -> bool:
    """Whether a file has this key, whether or not its line is in effect."""
    in_files = (entry for entry in written_in(load.config) if entry.line)
    return bool(load.tree.find(*key)) or any(is_under(entry.key, key) for entry in in_files)
