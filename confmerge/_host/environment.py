"""This process's environment: its home folder and its variables."""

from __future__ import annotations

import os

from .._model.errors import UNREADABLE_FILE, ConfigError, Origin


def expand_home(path: str | os.PathLike[str]) -> str:
    """Expand a leading `~` or `~user`, as a shell does.

    Raises `ConfigError` if the user is not known, unless a file or folder really has that name.
    """
    expanded = os.path.expanduser(path)
    first = expanded.partition("/")[0]
    if first.startswith("~") and not os.path.lexists(first):
        message = f"the home folder of {first} is not known"
        help = "correct the user's name; for a name that really starts with ~, put ./ before it"
        raise ConfigError(message, Origin(expanded), code=UNREADABLE_FILE, help=help)
    return expanded


def variables_holding(text: str) -> list[str]:
    """The names of the environment variables that have this value."""
    return [name for name, value in os.environ.items() if value == text]
