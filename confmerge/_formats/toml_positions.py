"""Find where each key and array item stands in TOML text. tomli gives no positions."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NoReturn

from .._model import limits
from .._model.keys import BARE, QUOTED, Key, unquote
from .._model.sources import Span

STRING = rf'''"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"{{3,5}}|\'\'\'[\s\S]*?'{{3,5}}|{QUOTED}'''
_GAP = r"[ \t\r\n]*(?:#[^\n]*[ \t\r\n]*)*"
_KEY_PART = rf"[ \t]*({BARE}|{QUOTED})[ \t]*(\.?)"
_EQUALS = r"=[ \t]*"
_SCALAR = rf"{STRING}|[\w.:+-]+(?: \d\d:[\w.:+-]+)?"
_HEADER_END = r"\]\]?"


class Layout:
    """The positions in one TOML text. If the text is not valid, the scan stops at the fault.

    Each `_scan_` method takes the offset at which its part starts, and returns the offset after it.
    """

    def __init__(self, text: str) -> None:
        self.spans: dict[Key, Span] = {}
        self.headers: list[tuple[Key, Span]] = []
        self.repeats: list[tuple[Key, int, int]] = []  # key, first offset, later offset
        self.strays: list[tuple[Key, Span]] = []  # values that repeat a key or do not parse
        self.toml_1_1: list[tuple[str, int]] = []  # each use of syntax new in TOML 1.1, and its offset
        self._text = text
        # The patterns are compiled here and not at import, since most commands never ask for a position.
        self._gap, self._key_part = re.compile(_GAP), re.compile(_KEY_PART)
        self._equals, self._scalar = re.compile(_EQUALS), re.compile(_SCALAR)
        self._declared: set[Key] = set()
        self._array_lengths: dict[Key, int] = {}
        with suppress(ValueError):
            self._scan_document()

    def _match(self, pattern: re.Pattern[str], offset: int) -> re.Match[str]:
        found = pattern.match(self._text, offset)
        if not found:
            raise ValueError("not TOML")
        return found

    def _skip_gap(self, offset: int) -> int:
        return self._match(self._gap, offset).end()

    def _scan_document(self) -> None:
        table: Key = ()
        offset = self._skip_gap(0)
        while offset < len(self._text):
            if self._text[offset] == "[":
                table, offset = self._scan_header(offset)
            else:
                offset = self._scan_pair(table, offset)
            offset = self._skip_gap(offset)

    def _scan_key(self, table: Key, start: int, offset: int) -> tuple[Key, int]:
        key = table
        while len(key) <= limits.DEPTH:
            part = self._match(self._key_part, offset)
            self._note_escapes(part[1], part.start(1))
            key, offset = (*key, unquote(part[1])), part.end()
            if not part[2]:
                return key, offset
            self.spans.setdefault(key, Span(start, start, start))
            if self._text[start] != "[":
                self._declared.add(key)  # a dotted key declares its tables, so no header may follow
            if key in self._array_lengths:
                key = (*key, self._array_lengths[key] - 1)
        raise ValueError("too deep")

    def _scan_header(self, start: int) -> tuple[Key, int]:
        is_array = self._text.startswith("[[", start)
        key, offset = self._scan_key((), start, start + len("[[" if is_array else "["))
        span = Span(start, start, self._match(re.compile(_HEADER_END), offset).end())
        if is_array:
            index = self._array_lengths.get(key, 0)
            if not index:
                self._declare(key, span)
            self._array_lengths[key] = index + 1
            key = (*key, index)
        self._declare(key, span)
        self.headers.append((key, span))
        return key, span.end

    def _scan_pair(self, table: Key, start: int) -> int:
        key, offset = self._scan_key(table, start, start)
        equals = self._equals.match(self._text, offset)
        if not equals:
            self._give_up(key, start, offset)
        return self._scan_value(key, start, equals.end())

    def _give_up(self, key: Key, start: int, offset: int) -> NoReturn:
        """End the scan at a value that does not parse. Its position is kept, since it may be a credential."""
        self.strays.append((key, Span(start, offset, offset + 1)))
        raise ValueError("not TOML")

    def _scan_value(self, key: Key, start: int, offset: int) -> int:
        opener = self._text[offset : offset + 1]
        self.spans.setdefault(key, Span(start, offset, offset))  # in case the scan ends inside it
        if len(key) > limits.DEPTH:
            raise ValueError("too deep")
        if opener == "[":
            end = self._scan_array(key, offset)
        elif opener == "{":
            end = self._scan_inline_table(key, offset)
        else:
            scalar = self._scalar.match(self._text, offset)
            if not scalar:
                self._give_up(key, start, offset)
            end = scalar.end()
            self._note_escapes(scalar[0], offset)
            if opener.isdigit() and re.match(r"(?:\S{10}[Tt ])?\d\d:\d\d(?!:)", scalar[0]):
                self.toml_1_1.append(("a time without seconds", offset))
        self._declare(key, Span(start, offset, end))
        return end

    def _scan_array(self, key: Key, offset: int) -> int:
        index = 0
        offset = self._skip_gap(offset + 1)
        while not self._text.startswith("]", offset):
            offset = self._skip_gap(self._scan_value((*key, index), offset, offset))
            if self._text.startswith(",", offset):
                offset = self._skip_gap(offset + 1)
            index += 1
        return offset + 1

    def _scan_inline_table(self, key: Key, offset: int) -> int:
        offset = self._skip_inline_gap(offset + 1)
        while not self._text.startswith("}", offset):
            offset = self._skip_inline_gap(self._scan_pair(key, offset))
            if self._text.startswith(",", offset):
                comma, offset = offset, self._skip_inline_gap(offset + 1)
                if self._text.startswith("}", offset):
                    self.toml_1_1.append(("a trailing comma in an inline table", comma))
        return offset + 1

    def _skip_inline_gap(self, offset: int) -> int:
        gap = self._match(self._gap, offset)
        if "\n" in gap[0]:
            self.toml_1_1.append(("a line break in an inline table", offset))
        return gap.end()

    def _note_escapes(self, token: str, offset: int) -> None:
        """Record each escape in a key or string that is new in TOML 1.1."""
        if token[0] == '"' and "\\" in token:
            for escape in re.finditer(r"\\.", token):
                if escape[0] in ("\\e", "\\x"):
                    self.toml_1_1.append((f"the escape {escape[0]}", offset + escape.start()))

    def _declare(self, key: Key, span: Span) -> None:
        if key in self._declared:
            self.repeats.append((key, self.spans[key].start, span.start))
            self.strays.append((key, span))
        else:
            # A table's own header is a better position than an earlier mention in a longer key.
            self._declared.add(key)
            self.spans[key] = span
