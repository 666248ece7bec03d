"""`Origin`, a position in a file, and `ConfigError`, the exception that all bad input raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .codes import Code, Tag
from .credentials import redact_message, redact_urls
from .tuples import NamedTuple

UNREADABLE_FILE = Code(
    "unreadable-file",
    "error",
    "A file that must be there is missing, is not a regular file, or may not be read by you.",
    tags=[Tag.STOPS_READING],
)
LIMIT_EXCEEDED = Code(
    "limit-exceeded",
    "error",
    "The input is past one of confmerge's [limits](limits.md). Nothing else is checked.",
)
WRONG_TYPE = Code("wrong-type", "error", "A value has a type that the program does not accept there.")
INVALID_VALUE = Code(
    "invalid-value",
    "error",
    "The config does not fit the application's model, a variable or an override does not fit its key, or the "
    "program would not take the value that `set` is given.",
)
INVALID_INPUT = Code(
    "invalid-input", "error", "An argument is not well formed, or no other code fits.", tags=[Tag.REFUSAL]
)


def printable(text: str) -> str:
    """Escape the characters that could end a line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class Origin(NamedTuple):
    """Where something is written. Line and column count characters from 1.

    Line and column are None if there is no text, as for a built-in default or a mapping in memory.

    >>> str(Origin("config.toml", 4, 1))
    'config.toml:4:1'
    """

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(printable(str(part)) for part in self if part is not None)

    def __repr__(self) -> str:
        return f"Origin(file={redact_urls(self.file)!r}, line={self.line!r}, column={self.column!r})"

    @property
    def short(self) -> str:
        """`file:line`, for use inside a sentence or a comment."""
        return str(Origin(self.file, self.line))


class Related(NamedTuple):
    """Another place that is involved in an error or a finding.

    >>> (finding,) = containerd.check("config.toml", "1.7")
    >>> finding.related[0].origin.file
    'config.toml'
    """

    origin: Origin
    message: str

    def __repr__(self) -> str:
        return f"<Related {redact_message(f'{self.origin}: {printable(self.message)}')}>"


class ConfigError(Exception):
    """Input that cannot be loaded, or a change that cannot be made.

    `file`, `line` and `column` are None where they do not exist. `code` is the finding code that
    `check` reports for it, and `imported_by` the import that brought the faulty file in.
    `snippet` is the text, if any, that `help` says to put into another file.
    Credentials are hidden in all of its texts.

    >>> try:
    ...     load("missing.toml")
    ... except ConfigError as error:
    ...     error.code, error.file
    ('unreadable-file', 'missing.toml')
    """

    def __init__(
        self,
        message: str,
        origin: Origin | None = None,
        *,
        code: str = INVALID_INPUT,
        help: str = "",
        related: Iterable[Related] = (),
        snippet: str = "",
    ) -> None:
        self.message = redact_message(message)
        super().__init__(self.message)
        self.origin = origin
        self.file = origin.file if origin else None
        self.line = origin.line if origin else None
        self.column = origin.column if origin else None
        self.code = str(code)  # users get a plain string, not a `Code`
        self.help = redact_message(help)
        self.snippet = redact_message(snippet)
        self.related = tuple(Related(place, redact_message(text)) for place, text in related)
        self.imported_by: Origin | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON that a writing command prints when it fails. Credentials are hidden."""
        return {
            "code": self.code,
            **_position(self.origin),
            "message": redact_message(self.message),
            "help": redact_message(self.help),
            "snippet": self.snippet,
            "related": [
                {**_position(origin), "message": redact_message(text)} for origin, text in self.related
            ],
            "imported_by": _position(self.imported_by) if self.imported_by else None,
        }

    def __str__(self) -> str:
        lines = [f"{self.origin}: {self.message}" if self.origin else self.message]
        lines += [f"  {origin}: {message}" for origin, message in self.related]
        if self.imported_by:
            lines.append(f"  imported by {self.imported_by}")
        if self.help:
            lines.append(f"  help: {self.help}")
        if self.snippet:
            lines += ["", *self.snippet.rstrip("\n").split("\n")]
        return "\n".join(printable(redact_message(line)) for line in lines)


def _position(origin: Origin | None) -> dict[str, Any]:
    """The JSON fields of a position. Each is None if there is no position."""
    if not origin:
        return dict.fromkeys(Origin._fields)
    return origin._replace(file=redact_urls(origin.file))._asdict()


def as_one_error(faults: Iterable[Related], help: str = "") -> ConfigError:
    """One `invalid-value` error for several faults. The first is its message, and the others are related."""
    first, *others = dict.fromkeys(faults)
    return ConfigError(first.message, first.origin, code=INVALID_VALUE, help=help, related=others)


class MissingKeyError(ConfigError, KeyError):
    """A key that the config does not have."""


class ArgumentError(ConfigError, ValueError):
    """A key, rule, release or name that is not well formed."""


class LimitError(ConfigError):
    """Input past one of the limits. This error ends a load at once, while other faults are collected."""

    def __init__(self, message: str, origin: Origin | None = None) -> None:
        help = "docs/reference/limits.md lists the limits"
        super().__init__(message, origin, code=LIMIT_EXCEEDED, help=help)
