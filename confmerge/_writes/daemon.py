"""The program that reads the files, as a restart sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Optional

from .._model.sources import Source
from .load import Load

Changes = Mapping[str, Optional[bytes]]  # path -> content, or None for no file


class Trouble(NamedTuple):
    """Why a daemon is not working. If that is final, to wait longer will not help."""

    cause: str
    is_final: bool = False


class Daemon:
    """A program that cannot be asked anything, so the restart command's exit code is all that counts.

    `load` reads its files anew. With it, an interrupted change is undone only if that brings no new error.
    """

    can_be_asked = False

    def __init__(self, name: str = "the program", load: Callable[[], Load] | None = None) -> None:
        self.name = name
        self.load = load
        self.answers: list[Source] = []  # whatever the daemon has said, for the credentials in it

    def require_client(self) -> None:
        """Raise `ConfigError` if something that it takes to ask the daemon is not installed."""

    def instance(self) -> str | None:
        """What tells the running daemon from any earlier or later one. None if none runs."""
        return ""

    def is_outdated(self, changes: Changes) -> bool | None:
        """Whether the running daemon would behave differently after these changes and a restart.

        None if no daemon can be seen. This only reads.
        """
        return None

    def take_note(self, changes: Changes) -> None:
        """Keep what the running daemon has loaded, for `is_outdated` to go by once the files have changed."""

    def trouble(self) -> Trouble | None:
        """What is wrong with the daemon now."""
        return None

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        """Wait for a working daemon other than `old`. With `as_in_files`, it must show what the files say."""
        return None
