"""Find the key that a user means by its last parts, or by its name in another config version."""

from __future__ import annotations

from .._load.config import NO_SUCH_KEY, Config, traced_at
from .._load.key_search import matching_keys
from .._model.errors import MissingKeyError
from .._model.keys import Key, format_key, parse_key
from .._model.tree import Traced, trace
from .._program import Program
from . import output


def meant_keys(program: Program, config: Config, asked: str, missing: MissingKeyError) -> dict[Key, Key]:
    """Each key that `asked` may stand for, with the name by which it matches.

    `missing` is the error from looking `asked` up as it stands. It is raised if no other key matches.
    """
    key = parse_key(asked)
    found = matching_keys(config, key, program.key_names(config), program.is_full_key(key))
    if not found or key in found:
        raise missing
    return found


def only_value(program: Program, config: Config, asked: str, missing: MissingKeyError) -> tuple[Key, Traced]:
    """The one key that `asked` stands for, and its value in the spelling that was asked for."""
    found = meant_keys(program, config, asked, missing)
    if len(found) > 1:
        raise _AmbiguousKeyError(asked, list(found))
    ((key, name),) = found.items()
    traced = traced_at(config, key)
    output.write_notes([f"the key is {format_key(key)}"])
    # A script that asks for bin_dir wants a string, although bin_dirs holds an array.
    value = program.key_names(config)(key, traced.plain())[name]
    return key, trace(value, traced.source, traced.path)


class _AmbiguousKeyError(MissingKeyError):
    """Several keys match. The error's text lists them, one on each line."""

    def __init__(self, asked: str, keys: list[Key]) -> None:
        super().__init__(f"{len(keys)} keys match {asked}; give more of the one you mean", code=NO_SUCH_KEY)
        self._keys = keys

    def __str__(self) -> str:
        return "\n  ".join([super().__str__(), *map(format_key, self._keys)])
