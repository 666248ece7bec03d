"""`Daemon`: what a write needs to know about the running program, to restart it and verify the restart."""

from __future__ import annotations

from collections.abc import Callable

from .._host.files import Changes
from .._load.load import Load
from .._model.codes import Code, Tag
from .._model.sources import Source
from .._model.tuples import NamedTuple
from .judge import Judge

RESTART_FAILED = Code(
    "restart-failed", "error", "The restart command failed, or no working daemon came up.", tags=[Tag.REFUSAL]
)
SEE_THE_LOG = "see the daemon's log"
_CAUSE_CHARACTERS = 600


class Trouble(NamedTuple):
    """The reason why a daemon is not working. `is_final` means that waiting longer will not help."""

    cause: str
    is_final: bool = False
    help: str = SEE_THE_LOG  # where to learn more


class Unverified(NamedTuple):
    """Why nothing shows that a restart has put the files into effect, and what would show it."""

    reason: str
    help: str


_NO_WAY_TO_ASK = Unverified(
    "confmerge has no way to ask it", "have the restart fail unless the program works"
)


def one_line(text: str) -> str:
    """A daemon's words as one short line. Hide credentials first, or the cut could leave part of one."""
    text, half = " ".join(text.split()), _CAUSE_CHARACTERS // 2
    return text if len(text) <= _CAUSE_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


class Daemon:
    """The running program that reads the files.

    This base class cannot ask the program anything, so only the restart command's exit code tells whether a
    restart worked. A subclass that can ask sets `can_be_asked` and overrides the methods.

    `load` loads the program's files as they are now, and `judge` checks and compares such loads.
    """

    can_be_asked = False
    down_code = RESTART_FAILED  # the code for a daemon that was already down before a change

    def __init__(self, name: str, load: Callable[[], Load], judge: Judge) -> None:
        self.name = name
        self.load = load
        self.judge = judge
        # Why only the outcome of the restart itself can be judged. None if the daemon verifies a restart.
        self.unverified: Unverified | None = None if self.can_be_asked else _NO_WAY_TO_ASK
        self.answers: list[Source] = []  # the daemon's replies, kept so that their credentials can be hidden

    def require_client(self) -> None:
        """Raise `ConfigError` if a package that is needed to ask the daemon is not installed."""

    def instance(self) -> str | None:
        """Return an ID that differs for each start of the daemon, or None if no daemon runs."""
        return ""

    def is_outdated(self, changes: Changes) -> bool | None:
        """Whether the running daemon would behave differently after these changes and a restart.

        Return None if no running daemon can be seen. This writes nothing.
        """
        return None

    def take_note(self, changes: Changes) -> None:
        """Record what the running daemon has loaded, before `changes` are written.

        `is_outdated` later compares the changed files with that note.
        """

    def unmade_state(self) -> list[str]:
        """The files that are absent now, and in which a new daemon would record its settings.

        Undoing a change deletes them, since a daemon on the old settings may refuse them.
        """
        return []

    def prepare_restart(self) -> None:
        """Do what must come just before the restart command."""

    def last_words(self) -> str:
        """Why the daemon has exited since `prepare_restart`, in its own words. "" if that is not known."""
        return ""

    def trouble(self) -> Trouble | None:
        """Return what is wrong with the daemon now, or None if nothing is known to be wrong."""
        return None

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        """Wait for a working daemon that is not the instance `old`. Return the trouble if none comes.

        With `as_in_files`, the settings that the daemon reports must also match the files.
        """
        return None
