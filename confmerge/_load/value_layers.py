"""The layers of a `System` that no write changes: `Values`, `Environment`, and a caller's overrides."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Union, cast

from .._host.environment import expand_home, variables
from .._host.files import Files, StrPath
from .._model.budget import check_values
from .._model.errors import ArgumentError, Origin
from .._model.key_patterns import names_in
from .._model.keys import QUOTED, Key, format_key, parse_key
from .._model.mappings import members_of, plain_value, wrapped_secrets
from .._model.record import Record
from .._model.secret_keys import NO_SECRET_KEYS, SecretKeys, joined
from .._model.sources import LayerSource
from .._model.tree import Traced, trace
from .._model.tuples import NamedTuple
from .config import Config, record_of, tree_of

if TYPE_CHECKING:  # a program without a model must not pay for importing this
    from .models.defaults import ModelDefaults

OVERRIDES = "<overrides>"
OverridesLike = Union[Iterable[str], Mapping[str, Any]]


class Values:
    """A layer of values that come with the code, such as defaults. No write changes them.

    `values` is a mapping, an instance of a model, or a model's class, which gives its defaults. Their origin
    is `name` in angle brackets. A `Config` keeps its own origins.

    `values` may also be the path of a file that ships with the code. Each load reads the file from this
    machine, never under `root`, and `config` does not replace it. Its values keep their file and line.

    >>> app = System("app", Values({"workers": 4}, name="defaults"), File("config.toml"))
    >>> app.load().origin("workers").short
    '<defaults>'
    """

    def __init__(self, values: Mapping[str, Any] | StrPath | object, *, name: str = "values") -> None:
        if not isinstance(name, str) or not name:
            raise ArgumentError("the name of Values is a text, such as defaults")
        self.name = name
        self._source: LayerSource | None = None
        self._model = values if isinstance(values, type) else None
        self._data: dict[str, Any] = {}
        self._secrets = NO_SECRET_KEYS
        self._config: Config | None = None
        self._path: str | None = None
        self._machine: Files | None = None  # the snapshot from which one load reads `_path`
        if isinstance(values, Config):
            self._config = values
            self._secrets = joined(source.declared for source in record_of(values).sources)
        elif self._model is None and isinstance(values, (str, os.PathLike)):
            self._path = checked_path(values)
        else:
            self._take(values)

    def _take(self, values: object) -> None:
        """Keep a mapping or a model."""
        if not isinstance(values, Mapping):
            from .models.schema import Schema

            if self._model is None and members_of(values) is None:
                kind = type(values).__name__
                raise ArgumentError(f"Values takes a mapping, a model or a path, not a {kind}")
            self._secrets = Schema(self._model or type(values)).secret_keys
        if self._model is None:
            self._data = plain_value(values, f"<{self.name}>")
            self._secrets = joined([self._secrets, _secrets_in(values)])
            check_values(LayerSource(f"<{self.name}>"), self._data)

    def __repr__(self) -> str:
        return f"Values(name={self.name!r})"


def checked_path(path: StrPath) -> str:
    """A path as a string. Raises `ArgumentError` for anything that is no path."""
    text = os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise ArgumentError(f"{path!r} is not a path")
    return text


def with_source(layer: Values) -> Values:
    """A copy of the layer whose values are fixed. A model's default may differ each time it is asked for."""
    if layer._source or layer._machine or layer._config is not None:
        return layer
    fixed, name = copy.copy(layer), f"<{layer.name}>"
    if layer._path:
        fixed._machine = Files()
        # Under a root, a relative name would be taken for a file of the node.
        fixed._path = fixed._machine.absolute(expand_home(layer._path))
    elif layer._model is None:
        fixed._source = LayerSource(name, layer._data)
    else:
        from .models.defaults import ModelDefaults

        fixed._source = ModelDefaults(name, layer._model)
    return fixed


def read_values(layer: Values, record: Record, declared: SecretKeys) -> Traced:
    """The layer's values as a tree. Their sources and faults are added to the record."""
    layer = with_source(layer)
    if layer._path and layer._machine:
        from .shipped import read_shipped

        return read_shipped(layer._path, layer._machine, record, declared)
    if layer._config is not None:
        from .shipped import adopted

        return adopted(tree_of(layer._config), record_of(layer._config), record, declared)
    source = layer._source
    assert source
    source.declared = declared
    record.sources.append(source)
    return cast("ModelDefaults", source).tree(record) if layer._model else trace(source.data, source)


def shipped_path(layer: Values) -> str | None:
    """The file on this machine that the layer reads, if it reads one."""
    return layer._path


def secrets_of(layer: Values) -> SecretKeys:
    """The keys that the layer's own values mark as secret."""
    return layer._secrets


def _secrets_in(value: Any, key: Key = ()) -> SecretKeys:
    return SecretKeys(tuple(map(names_in, wrapped_secrets(value, key))))


class Environment:
    """A layer of the variables whose names start with `prefix`. `MYAPP_DB__PORT` sets `db.port`.

    Each text takes the type of its key. `environ` stands in for this process's variables.

    >>> app = System("app", Values({"port": 80}), Environment("APP_", environ={"APP_PORT": "8080"}))
    >>> app.load()["port"], app.load().origin("port").short
    (8080, '$APP_PORT')
    """

    def __init__(self, prefix: str, *, environ: Mapping[str, str] | None = None) -> None:
        if not isinstance(prefix, str) or "=" in prefix:
            raise ArgumentError("Environment takes the start of the variables' names, such as MYAPP_")
        self.prefix = prefix
        self._environ = environ

    def __repr__(self) -> str:
        return f"Environment({self.prefix!r})"


def variables_of(layer: Environment) -> dict[str, str]:
    """The layer's variables as they are now, in load order. The prefix may be in any letter case.

    A table comes before its members, so that `APP_DB__PORT` beats the port in `APP_DB`. Of two names that
    differ only in case, the one in capitals comes last.
    """
    environ, prefix = variables() if layer._environ is None else layer._environ, layer.prefix.lower()
    names = [name for name in environ if name.lower().startswith(prefix)]
    names.sort(key=lambda name: (name.lower().split("__"), name.swapcase()))
    return {name: environ[name] for name in names}


def how_to_set(key: Key, prefix: str | None) -> str:
    """The help for a key that is missing. `prefix` is that of the application's variables, if it has any."""
    variable = "" if prefix is None else f", or as ${variable_for(prefix, key)}"
    return f"set {format_key(key)} in a file{variable}"


def variable_for(prefix: str, key: Key) -> str:
    return prefix + "__".join(as_variable(str(part)) for part in key)


def as_variable(name: str) -> str:
    return name.upper().replace("-", "_").replace(".", "_")


class Override(NamedTuple):
    """One value that a caller gives for one load. A text in `value` does not have its key's type yet."""

    key: Key
    value: Any
    secrets: SecretKeys = NO_SECRET_KEYS


def parse_overrides(overrides: OverridesLike | None) -> Iterator[Override]:
    """Read `KEY=VALUE` texts, or a mapping of dotted keys to values.

    In a mapping, None stands for a flag that was not given, as in argparse and click, and sets nothing.
    """
    if isinstance(overrides, Mapping):
        for name, value in overrides.items():
            key = _parse_key(name)
            plain = plain_value(value, OVERRIDES, key)
            given = _given_part(plain) if isinstance(value, Mapping) else plain
            if given is not None:
                yield Override(key, given, _secrets_in(value, key))
    elif isinstance(overrides, Iterable) and not isinstance(overrides, str):
        yield from map(_parse_override, overrides)
    elif overrides is not None:  # argparse gives None for a repeatable flag that was not used
        yield _parse_override(overrides)


def _given_part(value: Any) -> Any:
    """A table without its Nones, at any depth. None if it held nothing else."""
    if not (isinstance(value, dict) and value):
        return value
    parts = {name: _given_part(member) for name, member in value.items()}
    return {name: part for name, part in parts.items() if part is not None} or None


def _parse_override(text: object) -> Override:
    if not isinstance(text, str):
        raise ArgumentError(
            f"an override is a text KEY=VALUE, not a {type(text).__name__}", Origin(OVERRIDES)
        )
    if parts := re.fullmatch(rf"""(?s)((?:[^="']|{QUOTED})+)=(.*)""", text):
        return Override(_parse_key(parts[1]), parts[2])
    start = _start_of(text)
    raise ArgumentError(
        f"the override {start} is not KEY=VALUE", Origin(OVERRIDES), help="write db.port=5432"
    )


def _start_of(text: str) -> str:
    """The part of a malformed override that can only be a key. The rest may be a secret."""
    return re.split(r"[^\w.-]", text)[0]


def _parse_key(name: Any) -> Key:
    try:
        key = parse_key(name)
    except ArgumentError as error:
        message = f"the override that starts with {_start_of(str(name))} has no valid key"
        raise ArgumentError(message, Origin(OVERRIDES), help=error.help) from None
    if not key or not isinstance(key[0], str):
        raise ArgumentError("an override's key starts with a name", Origin(OVERRIDES))
    return key
