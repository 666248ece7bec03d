"""Read TOML with tomli. tomli gives no positions, so we scan the text for them when they are first needed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import tomli

from .._model import limits
from .._model.budget import Budget, check_values, too_deep, too_large
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin, Related
from .._model.keys import Key, format_key
from .._model.secret_names import is_secret
from .._model.sources import Span
from .._model.tree import Traced
from .documents import DUPLICATE_KEY, SYNTAX_ERROR, Document, describe_odd_character
from .render import to_toml
from .toml_positions import STRING, Layout

DUPLICATE_TABLE = Code(
    "duplicate-table",
    "error",
    "A table is declared twice in one file, often because text was appended. The finding names both places.",
    tags=[Tag.STOPS_READING],
)


_TIME = r":(?<=\d\d:)\d\d"
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b".[]{}=,\n"))
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789abcdefABCDEF_", b"0" * 22)
_SHORTEST_TOO_LARGE = b"0" * 16  # an integer past 64 bits has this many digits, even in hexadecimal
_LONG_INTEGER = 1000  # digits


class TomlSource(Document):
    """A TOML text. If it cannot be parsed, `data` holds at most the top-level keys above the fault."""

    repeats = shadowed = ()  # type: ignore[assignment]  # in TOML, a repeated key is a fault

    @staticmethod
    def render(tree: Traced) -> str:
        return to_toml(tree)

    @staticmethod
    def measure(name: str, content: bytes, budget: Budget) -> None:
        # tomli cannot count values as it parses, so we count the marks that a value can follow.
        marks = len(content) - len(content.translate(None, b"=,[.\n"))
        budget.spend(marks, name, "keys, items and lines, at a rough count")

    def parse(self, budget: Budget) -> None:
        content = self.text.encode()
        # Most drop-ins need no check: they have too few marks to nest deeply, and no long number.
        marks, digits = content.translate(None, _ALL_BUT_MARKS), content.translate(_DIGITS_TO_ZERO)
        may_be_deep, may_be_large = len(marks) >= limits.DEPTH, digits.find(_SHORTEST_TOO_LARGE) >= 0
        if may_be_deep:
            self._refuse_deep_key_or_array(marks)
        if may_be_large:
            self._refuse_long_integer(digits)
        try:
            self.data = tomli.loads(self.text)
        except tomli.TOMLDecodeError as error:
            self.faults = self._faults_for(error)
            self.data = self._top_level_before_fault()
        except RecursionError:
            raise too_deep(self.origin(max(self.spans, key=len, default=()))) from None
        except ValueError:  # Python can be set to refuse an integer of a few hundred digits
            longest = max(re.finditer(r"[\d_]+", self.text), key=lambda digits: len(digits[0]))
            raise too_large(self.origin_at(longest.start())) from None
        if may_be_deep or may_be_large:
            check_values(self, self.data)

    def _refuse_deep_key_or_array(self, marks: bytes) -> None:
        """Refuse deep nesting before tomli runs: its memory is quadratic in a dotted key's length."""
        if b"." * limits.DEPTH in marks or b"[" * (limits.DEPTH + 1) in marks:
            key = rf"(?<![^=,\[\]{{}}\n])(?:[^.=,\[\]{{}}\n]*\.){{{limits.DEPTH}}}"
            if found := re.search(
                rf"{key}|(?:\[[ \t]*){{{limits.DEPTH + 1}}}", self._without_strings_and_comments()
            ):
                raise too_deep(self.origin_at(found.start()))

    def _refuse_long_integer(self, digits: bytes) -> None:
        """Refuse a very long integer before tomli runs: tomli needs over 100 bytes for each digit."""
        if b"0" * _LONG_INTEGER in digits:
            number = rf"[-+]?[0-9_]{{{_LONG_INTEGER}}}|0[xob][0-9a-fA-F_]{{{_LONG_INTEGER}}}"
            if found := re.search(rf"[=\[,]\s*({number})", self._without_strings_and_comments()):
                raise too_large(self.origin_at(found.start(1)))

    def _without_strings_and_comments(self) -> str:
        """The text, with spaces in place of its strings and comments."""
        return re.sub(rf"{STRING}|#.*", lambda found: " " * len(found[0]), self.text)

    def _top_level_before_fault(self) -> dict[str, Any]:
        """The top-level keys above the first fault.

        If `version` and `imports` are among them, the load can go on and find the faults of the other files
        too.
        """
        ends = [self.line_starts[(fault.line or 1) - 1] for fault in self.faults]
        ends += [header.start for _, header in self.scan.headers[:1]]
        try:
            return tomli.loads(self.text[: min(ends)])
        except tomli.TOMLDecodeError:  # the fault is inside a value of several lines
            return {}

    @cached_property
    def scan(self) -> Layout:
        """The positions of the text's keys and headers."""
        return Layout(self.text)

    @property
    def spans(self) -> Mapping[Key, Span]:
        return self.scan.spans

    @property
    def toml_1_1(self) -> list[tuple[str, int]]:
        """Each use of syntax that is new in TOML 1.1, with its offset. Most files need no scan for this."""
        text = self.text
        return self.scan.toml_1_1 if "{" in text or "\\" in text or re.search(_TIME, text) else []

    def secret_spans(self) -> list[Span]:
        spans = super().secret_spans() + [span for key, span in self.scan.strays if is_secret(key)]
        if not self.faults:
            return spans
        # In a broken file a string may not end at its first closing quote, so hide the rest of the line too.
        return [self._to_end_of_line(span) if span.end > span.value else span for span in spans]

    def _to_end_of_line(self, span: Span) -> Span:
        newline = self.text.find("\n", span.end - 1)
        return span._replace(end=newline if newline >= 0 else len(self.text))

    def _faults_for(self, error: tomli.TOMLDecodeError) -> tuple[ConfigError, ...]:
        """The errors for a text that tomli refused: repeated keys and tables, and any syntax error."""
        faults = []
        for key, first, later in self.scan.repeats:
            is_table = self.text[later] == "["
            faults.append(
                ConfigError(
                    f"{'table' if is_table else 'key'} {format_key(key)} is declared twice; "
                    f"the first is at {self.origin_at(first).short}",
                    self.origin_at(later),
                    code=DUPLICATE_TABLE if is_table else DUPLICATE_KEY,
                    help="move these keys under the first header" if is_table else "keep one of the two",
                    related=[Related(self.origin_at(first), "first declared here")],
                )
            )
        if not faults or not error.msg.startswith(("Cannot declare", "Cannot overwrite", "Duplicate")):
            # tomli's offset is in the text with each CRLF replaced by LF.
            text = self.text.replace("\r\n", "\n")
            cause, help = describe_odd_character(text[error.pos :][:1]) or (error.msg, _help_for(error, text))
            origin = Origin(self.name, error.lineno, error.colno)
            faults.append(ConfigError(f"invalid TOML: {cause}", origin, code=SYNTAX_ERROR, help=help))
        # A block that was appended twice repeats its keys too. Report only its header, which is the cause.
        if any(fault.code == DUPLICATE_TABLE for fault in faults):
            return tuple(fault for fault in faults if fault.code != DUPLICATE_KEY)
        return tuple(faults)


def _help_for(error: tomli.TOMLDecodeError, text: str) -> str:
    """The help for a syntax error. It does not repeat the value, which may be a secret."""
    before, rest = text[: error.pos].rpartition("\n")[2], text[error.pos :]
    if error.msg == "Invalid value":
        if re.match(r"(?i)(true|false)\s*(?:[,\]}#\n]|\Z)", rest):
            return "write true and false in lower case"
        is_bare_text = True
    else:
        # tomli takes the start of `30s`, `10.0.0.1` or `info` for a number, and then stops.
        follows_value = error.msg.startswith(("Expected newline", "Unclosed array", "Unclosed inline table"))
        is_bare_text = follows_value and before[-1:].isalnum()
    if is_bare_text and re.match(r"[\w/.:~$*@%+-]", rest):
        return 'if the value is a text, put it in quotes: key = "text"'
    return "correct the TOML at this position"
