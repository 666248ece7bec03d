"""The program that reads the files, as a restart sees it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .._host.files import Changes
from .._load.load import Load
from .._model.codes import Code, Tag
from .._model.sources import Source
from .judge import Judge

RESTART_FAILED = Code(
    "restart-failed", "error", "The restart command failed, or no working daemon came up.", tags=[Tag.REFUSAL]
)


class Trouble(NamedTuple):
    """Why a daemon is not working. If that is final, to wait longer will not help."""

    cause: str
    is_final: bool = False


class Daemon:
    """A program that cannot be asked anything, so the restart command's exit code is all that counts.

    `load` reads the program's files as they are now, and `judge` judges what it returns.
    """

    can_be_asked = False
    down_code = RESTART_FAILED  # reports a daemon that was down before the change

    def __init__(self, name: str, load: Callable[[], Load], judge: Judge) -> None:
        self.name = name
        self.load = load
        self.judge = judge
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
