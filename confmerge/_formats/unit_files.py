"""Read systemd's unit files and environment files. A key may repeat, so a file is a list of lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from .._model.budget import Budget
from .._model.credentials import credentials
from .._model.keys import Key, nested
from .._model.sources import Source, Span
from .._model.tuples import NamedTuple
from .documents import Document, Parsed

_BLANKS = " \t\r\n"
_WORD = r"""(?s)(?:[^ \t\r\n"'\\]+|\\.?|"(?:[^"\\]+|\\.?)*"?|'(?:[^'\\]+|\\.?)*'?)+"""
_C_ESCAPE = r"""\\(?:[abfnrtvs\\"']|x(?!00)[0-9a-fA-F]{2}|(?!000)[0-3][0-7]{2}|u(?!0000)[0-9a-fA-F]{4}"""
_C_ESCAPE += r"|U(?!0{8})00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"
_PIECE = rf"""(?s)({_C_ESCAPE})|\\.?|["']|[^"'\\]+"""
_LETTERS = dict(zip("abfnrtvs", "\a\b\f\n\r\t\v "))


class Word(NamedTuple):
    """A word of a value. `text` is without quotes and escapes, and `written` is as the file has it."""

    text: str
    written: str
    start: int
    end: int
    is_closed: bool = True  # false if a quote is still open at the word's end
    has_unknown_escape: bool = False


class Line(NamedTuple):
    """A `key=value` line, joined with its continuation lines.

    For a header or a line without `=`, `key` is the whole line and `value` is None.
    """

    key: str
    value: str | None
    span: Span
    words: list[Word]


class _LineFile(Document):
    """A file that is a list of lines, which `entries` holds.

    `data` repeats each line's key and words, so that credentials are found and hidden as in any other format.
    """

    entries: list[Line]

    @classmethod
    def load(cls: type[Parsed], name: str, content: bytes, budget: Budget | None = None) -> Parsed:
        # systemd reads bytes: a comment in Latin-1 does no harm, so it must do none here.
        document = cls(name, content.decode(errors="surrogateescape"))
        document.parse(budget or Budget())
        return document

    def parse(self, budget: Budget) -> None:
        self.entries, self.data = [], []
        budget.foresee(re.finditer(r"\S+", self.text), self)  # count first: one line may hold every word
        for index, line in enumerate(self._split()):
            budget.spend(1 + len(line.words), self.origin_at(line.span.start))
            self.entries.append(line)
            self.data.append({line.key: [word.text for word in line.words]})
            for place, word in enumerate(line.words):
                self.layout[index, line.key, place] = Span(word.start, word.start, word.end)

    def line_at(self, offset: int) -> Line:
        """The line that holds an offset."""
        return self.entries[bisect_right(self._entry_starts, offset) - 1]

    @cached_property
    def _entry_starts(self) -> list[int]:
        return [line.span.start for line in self.entries]

    @property
    def unparsed_from(self) -> int | None:
        """Treat the whole text as unparsed if a line has no `=`.

        Such a line may be the rest of a credential, after a line that lacks its continuation backslash.
        """
        has_stray = any(line.value is None and not line.key.startswith("[") for line in self.entries)
        return 0 if has_stray else None

    def _split(self) -> Iterator[Line]:
        raise NotImplementedError


class UnitFile(_LineFile):
    """A unit file or its drop-in, read as by `config_parse` in systemd's src/shared/conf-parser.c."""

    def _split(self) -> Iterator[Line]:
        self.has_bom = self.text.startswith("\ufeff")
        self.text = self.text.removeprefix("\ufeff")
        pieces: list[tuple[int, str]] = []
        for found in re.finditer(r"([^\r\n\0]*)(?:\r\n|\n\r|[\r\n\0]|\Z)", self.text):
            text = found[1]
            if text.lstrip(_BLANKS).startswith(("#", ";")):
                continue
            goes_on = (len(text) - len(text.rstrip("\\"))) % 2
            pieces.append((found.start(), text[:-1] + " " if goes_on else text))
            if not goes_on:
                yield from _join_continued(pieces)
                pieces = []


def is_utf_8(text: str) -> bool:
    """Whether a text from one of these files was valid UTF-8. Reading turns other bytes into surrogates."""
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _join_continued(pieces: list[tuple[int, str]]) -> Iterator[Line]:
    """Join a line and its continuations, each given with its offset. Yields one `Line`, or none if blank."""
    starts = [0]
    for _, piece in pieces:
        starts.append(starts[-1] + len(piece))

    def offset(index: int) -> int:
        number = bisect_right(starts, index, hi=len(pieces)) - 1
        return pieces[number][0] + index - starts[number]

    text = "".join(piece for _, piece in pieces).rstrip(_BLANKS)
    start = len(text) - len(text.lstrip(_BLANKS))
    if not text:
        return
    key, equals, value = text[start:].partition("=")
    end = offset(len(text) - 1) + 1
    if not equals or key.startswith("["):
        yield Line(text[start:], None, Span(offset(start), offset(start), end), [])
        return
    value = value.lstrip(_BLANKS)
    at = len(text) - len(value)
    words = [
        word._replace(start=offset(at + word.start), end=offset(at + word.end - 1) + 1)
        for word in split_words(value, c_escapes=True)
    ]
    yield Line(key.rstrip(_BLANKS), value, Span(offset(start), offset(at), end), words)


def split_words(text: str, *, c_escapes: bool) -> Iterator[Word]:
    """Split a value into words, as `extract_first_word` in systemd's src/basic/extract-word.c does.

    With `c_escapes`, `\\n` is a newline, as in C. Without it, a backslash only protects the next character.
    """
    for found in re.finditer(_WORD, text):
        parts, quote, unknown = [], "", False
        for piece in re.finditer(_PIECE, found[0]):
            part = piece[0]
            if part in ('"', "'") and quote in ("", part):
                quote = "" if quote else part
                part = ""
            elif part[0] == "\\" and not c_escapes:
                part = part[1:]
            elif piece[1]:
                part = _unescaped(part[1:])
            elif part[0] == "\\":
                unknown = True
            parts.append(part)
        # Escapes give single bytes, of which several may make one character.
        word = "".join(parts).encode(errors="surrogateescape").decode(errors="surrogateescape")
        yield Word(word, found[0], found.start(), found.end(), not quote, unknown)


def _unescaped(code: str) -> str:
    if len(code) == 1:
        return _LETTERS.get(code, code)
    number = int(code, 8) if code[0].isdigit() else int(code[1:], 16)
    content = chr(number).encode(errors="surrogatepass") if code[0] in "uU" else bytes([number])
    return content.decode(errors="surrogateescape")


_QUOTED = r"""'([^']*)'?|"((?:[^"\\]+|\\.?)*)"?"""
_ASSIGNMENT = (
    r"([^ \t\r\n][^=\r\n]*)"
    rf"(?:=[ \t]*(?P<value>(?P<quoted>(?:(?:{_QUOTED})[ \t]*)*)(?P<bare>(?:[^\\\r\n]+|\\.?)*)))?"
)


class EnvironmentFile(_LineFile):
    """An environment file, read as by `parse_env_file_internal` in systemd's src/basic/env-file.c.

    Such a file looks like a shell script, but no shell reads it.
    """

    _comment = r"[#;][^\r\n]*"

    def variables_lost_in(self, other: EnvironmentFile) -> list[Line]:
        """The assignments in this file that `other`, the same text read by other rules, does not have."""
        starts = {line.span.start for line in other.entries}
        lost = (line for line in self.entries if line.span.start not in starts)
        return [line for line in lost if line.value is not None and line.key.isidentifier()]

    def _split(self) -> Iterator[Line]:
        for found in re.finditer(f"(?s){self._comment}|{_ASSIGNMENT}", self.text):
            if found[1] is None:
                continue
            key = found[1].rstrip(_BLANKS)
            if found["value"] is None:
                yield Line(key, None, Span(found.start(), found.start(), found.end()), [])
                continue
            value = re.sub(rf"(?s)(?:{_QUOTED})[ \t]*", _unquoted, found["quoted"])
            value += re.sub(
                r"(?s)\\([^\r\n])|\\.?|(?<![ \t])[ \t]+\Z|(?<=\\[ \t])[ \t]+\Z", r"\1", found["bare"]
            )
            word = Word(value, found["value"], *found.span("value"))
            yield Line(key, value, Span(found.start(), word.start, word.end), [word])


class OldEnvironmentFile(EnvironmentFile):
    """An environment file as read before systemd 254, where a trailing backslash continues a comment."""

    _comment = r"[#;](?:[^\\\r\n]+|\\.?)*"


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"""(?s)\\(["\\`$])|\\(?:\n|\Z)|(\\.)""", r"\1\2", found[2] or "")


class Statement(Source):
    """One assignment of a file as a source of its own, so that it can be merged as a layer."""

    def __init__(self, file: Source, key: Key, value: Any, spans: Mapping[Key, Span]) -> None:
        """`spans` holds the positions at and below `key`, under keys that are relative to `key`."""
        super().__init__(file.name, nested(key, value))
        self.file = file
        self.key = key
        self.text = file.text
        self.line_starts = file.line_starts
        self._spans = {key[:depth]: spans[()] for depth in range(len(key))}
        self._spans |= {(*key, *below): span for below, span in spans.items()}

    @cached_property
    def credentials(self) -> list[tuple[Key, str, str]]:
        return list(credentials(self.data))  # the base class would search the whole file for each line

    @property
    def spans(self) -> Mapping[Key, Span]:
        return self._spans

    def lines(self) -> list[str]:
        return self.file.lines()

    def lines_as_written(self) -> list[str]:
        return self.file.lines_as_written()
