"""`Code`: one kind of finding or error. Users' programs branch on its name, so no name ever changes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Literal

Severity = Literal["error", "warning", "note"]
ANY_FAULT = ("*",)  # for `echo_of`: every error and warning
_declared: dict[str, list[Code]] = {}  # by name; CNI gives a few names a second meaning


class Tag(Enum):
    """A trait that several codes share. `found.code in Tag.NO_EFFECT` asks whether a code has it."""

    STOPS_READING = auto()  # a file was not read, so the merged tree is not what its author meant
    WRONG_VERSION = auto()  # the config version is refused, so no setting can be judged
    NO_EFFECT = auto()  # a line has no effect
    UNREAD_FILE = auto()  # nothing reads a file, so only its first line can hold a comment that silences this
    MENDED_BY_NODE = auto()  # an error that a file on the node can mend, so a comment may silence it
    NOT_JUDGED = auto()  # something was not looked at, which may hide an error
    LINUX_ONLY = auto()  # the check assumes Linux's plugins and sockets
    ONCE_PER_FILE = auto()  # releases may point at different lines of a file, and still mean one finding
    OF_UPGRADE = auto()  # a part of an upgrade's verdict, which no comment silences
    OF_PLAN = auto()  # only a command that writes reports this code, so `ignore` does not accept it
    REFUSAL = auto()  # the code is only raised as a `ConfigError`, and is never a finding's

    def __contains__(self, name: str) -> bool:
        return any(self in code.tags for code in _declared.get(name, ()))


class Code(str):
    """A code's name, with its severity, meaning and tags. Declare a code in the module that reports it.

    `meaning` is the code's entry in the reference, in Markdown. `help` is the advice for a finding that has
    none of its own. A warning or note with this code is left out if its line already has an error or a
    warning whose code is in `echo_of`.
    """

    severity: Severity
    meaning: str
    help: str
    tags: frozenset[Tag]
    echo_of: Collection[str]

    def __new__(
        cls,
        name: str,
        severity: Severity,
        meaning: str,
        *,
        help: str = "",
        tags: Iterable[Tag] = (),
        echo_of: Collection[str] = (),
    ) -> Code:
        code = super().__new__(cls, name)
        code.severity = severity
        code.meaning = meaning
        code.help = help
        code.tags = frozenset(tags)
        code.echo_of = echo_of
        _declared.setdefault(name, []).append(code)
        return code

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Copy and pickle a code as a plain string, so that loading it does not declare the code again."""
        return str, (str(self),)


def declared_codes() -> dict[str, list[Code]]:
    """The codes of the modules that have been imported so far, by name."""
    return _declared.copy()  # another thread may be importing a module that declares more


def code_named(name: str) -> Code:
    """Look up the declaration of a code, given the plain name that a finding or an error holds."""
    return _declared[name][0]
