"""Convert a caller's Python values to the plain data that a config holds."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

from . import limits
from .budget import too_deep
from .errors import WRONG_TYPE, ConfigError, Origin
from .keys import Key, format_key


def plain_data(value: Any, name: str, path: Key = ()) -> Any:
    """Copy a value, using only the exact types that a parser gives.

    Raises `ConfigError` for a part that no config can hold. `name` is the origin that the error gives.
    """
    if len(path) > limits.DEPTH:
        raise too_deep(Origin(name))  # this also stops the copying of a value that contains itself
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise ConfigError(f"the key {key!r} is not a string", Origin(name), code=WRONG_TYPE)
        return {str.__str__(key): plain_data(item, name, (*path, key)) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain_data(item, name, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, str):
        return str.__str__(value)  # str() would give the name of an enum's member
    if value is None or isinstance(value, (bool, datetime.date, datetime.time)):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    raise ConfigError(
        f"{format_key(path) or 'the value'} is a {type(value).__name__}, which a config cannot hold",
        Origin(name),
        code=WRONG_TYPE,
    )
