"""Take keys out of a person's TOML file and put others in, leaving every other line as it is."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .._base.errors import ConfigError
from .._base.keys import Key, format_key
from .._base.sources import Span
from .._base.tree import copy_data, same, trace
from .render import format_value
from .toml import TomlSource

_Edits = dict[tuple[int, int], str]  # a range of the text -> what takes its place


def edit_keys(
    source: TomlSource,
    remove: Collection[Key],
    add: Mapping[Key, Any],
    keep_as_comments: Collection[Key] = (),
) -> bytes:
    """`remove` holds keys or whole tables. The result is parsed back and compared."""
    wanted = copy_data(source.data)
    for key in remove:
        del _table_at(wanted, key[:-1])[key[-1]]
    for key, value in add.items():
        _table_at(wanted, key[:-1])[key[-1]] = value
    editor = _Editor(source, wanted, set(remove), set(keep_as_comments))
    for text in editor.texts(add):
        content = ("\ufeff" * source.has_bom + text).encode()
        result = TomlSource.load(source.name, content)
        if not result.faults and same(
            _settings(result.data, source, remove), _settings(wanted, source, remove)
        ):
            return content
    origin = source.origin(next(iter([*remove, *add]), ()))
    raise ConfigError(
        "this file cannot be edited safely", origin, code="cannot-rewrite", help="edit it by hand"
    )


def _table_at(data: Any, key: Key) -> Any:
    for part in key:
        data = data.setdefault(part, {})
    return data


def _settings(data: Any, source: TomlSource, removed: Collection[Key]) -> dict[Key, Any]:
    """A table that only held what was removed may go with it."""
    around = {key[:depth] for key in removed for depth in range(len(key))}
    settings = ((key, traced.plain()) for key, traced in trace(data, source).settings())
    return {key: value for key, value in settings if value != {} or key not in around}


class _Editor:
    def __init__(self, source: TomlSource, wanted: Any, remove: set[Key], as_comments: set[Key]) -> None:
        self._text, self._wanted = source.text, wanted
        self._newline = "\r\n" if "\r\n" in source.text else "\n"
        self._edits: _Edits = {}
        self._pairs = dict(_pairs(source))
        self._headers = {key: span for key, span in source.scan.headers if not _is_in(key, remove)}
        self._gap: Span | None = None  # the first header that goes
        commented = {key[:depth] for key in as_comments for depth in range(len(key) + 1)}
        around = {key[:depth] for key in remove for depth in range(len(key))}
        for key, span in [*source.scan.headers, *self._pairs.items()]:
            if _is_in(key, remove):
                self._gap = self._gap or (None if key in self._pairs else span)
                self._take_out(span, key in commented)
            elif key in around and key in self._pairs:
                self._rewrite(key)

    def _lines(self, span: Span) -> tuple[int, int]:
        return self._text.rfind("\n", 0, span.start) + 1, self._text.find("\n", span.end) + 1 or len(
            self._text
        )

    def _take_out(self, span: Span, as_comment: bool) -> None:
        """A comment at the end of the line stays."""
        start, end = self._lines(span)
        indent, rest = self._text[start : span.start], self._text[span.end : end].lstrip(" \t")
        if as_comment:
            self._edits[start, end] = f"{indent}# " + self._text[span.start : end - 1].replace("\n", "\n# ")
            self._edits[start, end] += self._text[end - 1]
        else:
            self._edits[start, end] = indent + rest if rest.startswith("#") else ""

    def _rewrite(self, key: Key) -> None:
        """An inline table is written anew."""
        span = self._pairs[key]
        self._edits[span.value, span.end] = format_value(_table_at(self._wanted, key[:-1])[key[-1]])

    def texts(self, add: Mapping[Key, Any]) -> Iterator[str]:
        """New keys under a header of their own; or, since dotted keys can forbid that, under the nearest."""
        new = {}
        for key, value in add.items():
            holder = next((key[:depth] for depth in range(len(key) + 1) if key[:depth] in self._pairs), None)
            if holder and (*self._lines(self._pairs[holder]),) not in self._edits:
                self._rewrite(holder)
            else:
                new[key] = value
        for has_own_headers in (True, False):
            edits = dict(self._edits)
            tables: dict[Key, str] = {}
            for key, value in new.items():
                depth = max(depth for depth in range(len(key)) if not depth or key[:depth] in self._headers)
                table = key[: len(key) - 1 if has_own_headers else depth]
                line = f"{format_key(key[len(table) :])} = {format_value(value)}\n"
                tables[table] = tables.get(table, "") + line
            for table, lines in tables.items():
                at, text = self._placed(table, lines)
                edits[at, at] = edits.get((at, at), "") + text.replace("\n", self._newline)
            yield self._applied(edits)

    def _placed(self, table: Key, lines: str) -> tuple[int, str]:
        if not table:
            return 0, lines
        span = self._headers.get(table) or self._gap
        start, end = self._lines(span) if span else (len(self._text), len(self._text))
        indent = self._text[start : span.start] if span else ""
        lines = "".join(f"{indent}{'  ' * bool(indent)}{line}\n" for line in lines.splitlines())
        at, header = (end, "") if table in self._headers else (start, f"{indent}[{format_key(table)}]\n")
        return at, "\n" * (at > 0 and self._text[at - 1] != "\n") + header + lines

    def _applied(self, edits: _Edits) -> str:
        pieces: list[str] = []
        done = 0
        for (start, end), text in sorted(edits.items()):
            between = self._text[done:start]
            is_spare_gap = pieces and not pieces[-1] and not between.strip()  # between two lines that go
            pieces += ["" if is_spare_gap and not text else between, text]
            done = end
        return "".join(pieces) + self._text[done:]


def _is_in(key: Key, tables: set[Key]) -> bool:
    return any(key[:depth] in tables for depth in range(len(key) + 1))


def _pairs(source: TomlSource) -> Iterator[tuple[Key, Span]]:
    """Each `key = value` that is a statement, and not part of another's value."""
    done = 0
    for key, span in sorted(source.spans.items(), key=lambda item: item[1]):
        if done <= span.start < span.value:
            done = span.end
            yield key, span


def tidied(source: TomlSource) -> bytes:
    """Without what removals leave behind: headers that hold only other headers, and runs of blank lines."""
    headers = source.scan.headers
    text = source.text
    for (key, span), (next_key, next_span) in reversed(list(zip(headers, headers[1:]))):
        is_bare = not source.text[span.end : next_span.start].strip()
        if is_bare and next_key[: len(key)] == key and isinstance(key[-1], str):
            start, end = (source.text.rfind("\n", 0, at) + 1 for at in (span.start, next_span.start))
            text = text[:start] + text[end:]
    squeezed = re.sub(r"(?<=\n)(?:\r?\n)+(?=\r?\n|\Z)", "", text)
    # Blank lines may be part of a string.
    contents = (("\ufeff" * source.has_bom + one).encode() for one in (squeezed, text, source.text))
    return next(one for one in contents if same(TomlSource.load(source.name, one).data, source.data))
