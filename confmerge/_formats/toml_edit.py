"""Change the text of a person's TOML file. Every such edit goes through `TomlEdit`."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from .._model.codes import Code, Tag
from .._model.errors import ConfigError
from .._model.keys import Key
from .._model.sources import Source
from .._model.tree import same, trace
from .documents import Document
from .toml import TomlSource
from .toml_positions import STRING

CANNOT_REWRITE = Code(
    "cannot-rewrite",
    "error",
    "The file cannot be edited without changing more than was asked for.",
    tags=[Tag.REFUSAL],
)


Settings = Mapping[Key, Any]  # each scalar, whole array and empty table, by its full key
_STRING_OR_COMMENT = re.compile(rf"{STRING}|#.*")


class _Splice(NamedTuple):
    """New text that replaces a range of the original text."""

    start: int
    end: int
    text: str
    is_inside_line: bool


class TomlEdit:
    """Collects changes to a file's text. `content` checks that the result parses as wanted, and returns it.

    Every offset refers to the original `source.text`, whatever changes came before. Give new text with LF
    line ends: they are converted to match the line before. A byte order mark is kept, and a file that has
    no final newline gets none.

    >>> source = TomlSource.load("config.toml", b"a = 1 # why\\r\\nb = 2")
    >>> edit = TomlEdit(source)
    >>> edit.insert_lines(len(source.text), "c = 3\\n")
    >>> edit.content(flattened(source.data) | {("c",): 3})
    b'a = 1 # why\\r\\nb = 2\\r\\nc = 3'
    """

    def __init__(self, source: TomlSource, *, keep_bom: bool = True) -> None:
        self.source = source
        self._bom = "\ufeff" if source.has_bom and keep_bom else ""
        self._splices: list[_Splice] = []
        # A missing final newline is added while we edit, so that the last line is like any other.
        self._text = source.text
        self._lacks_last_newline = bool(source.text) and not source.text.endswith("\n")
        if self._lacks_last_newline:
            self._text += self._newline_before(len(source.text))

    def line_start(self, offset: int) -> int:
        return self.source.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        """The offset just after the end of the line that holds `offset`, its newline included."""
        return self.source.text.find("\n", offset) + 1 or len(self.source.text)

    def replace(self, start: int, end: int, text: str) -> None:
        """Replace a part of a line, or a value that spans several."""
        self._splices.append(_Splice(start, end, text.replace("\n", self._newline_before(start)), True))

    def insert_lines(self, at: int, lines: str) -> None:
        """Insert whole lines, at the start of a line or the end of the file."""
        at = self._past_added_newline(at)
        self._splices.append(_Splice(at, at, lines.replace("\n", self._newline_before(at)), False))

    def remove_lines(self, start: int, end: int) -> None:
        self._splices.append(
            _Splice(self._past_added_newline(start), self._past_added_newline(end), "", False)
        )

    def replace_all(self, text: str) -> None:
        """Replace the whole text. Lines and strings that the file had before keep their line ends."""
        text = _with_strings_of(self._text, _with_line_ends_of(self._text, text))
        self._splices = [_Splice(0, len(self._text), text, False)]

    def content(
        self, wanted: Settings, *, emptied: Collection[Key] = (), refusal: ConfigError | None = None
    ) -> bytes:
        """The bytes of the edited file. Raises `refusal` unless they hold exactly the `wanted` settings.

        The tables in `emptied` may be either empty or absent. If the original file did not parse, there are
        no settings to compare, so the only edit that is allowed is to remove lines.
        """
        content = (self._bom + self._edited_text()).encode()
        if self.source.faults:
            if not self._text or any(splice.text or splice.is_inside_line for splice in self._splices):
                raise self.source.faults[0]
        elif not parses_as(TomlSource, self.source.name, content, wanted, emptied):
            raise refusal or cannot_edit(self.source, ())
        return content

    def _edited_text(self) -> str:
        pieces, done = [], 0
        for splice in sorted(
            self._splices, key=lambda splice: (splice.start, splice.end, splice.is_inside_line)
        ):
            pieces += [self._text[done : splice.start], splice.text]
            done = max(done, splice.end)
        text = "".join(pieces) + self._text[done:]
        return text.removesuffix("\n").removesuffix("\r") if self._lacks_last_newline else text

    def _past_added_newline(self, offset: int) -> int:
        """Move an offset at the end of the file past the newline that `__init__` may have added."""
        return len(self._text) if offset == len(self.source.text) else offset

    def _newline_before(self, offset: int) -> str:
        """The line end, LF or CRLF, of the line before an offset. On the first line, that line's own end."""
        at = max(self._text.rfind("\n", 0, offset), self._text.find("\n"))
        return "\r\n" if self._text.endswith("\r\n", 0, at + 1) else "\n"


def flattened(data: Mapping[str, Any], table: Key = ()) -> dict[Key, Any]:
    """Each scalar, whole array and empty table in `data`, by its full key. `table` is the key of `data`."""
    return {key: traced.plain() for key, traced in trace(data, Source("")).settings(table)}


def parses_as(
    format: type[Document], name: str, content: bytes, wanted: Settings, emptied: Collection[Key] = ()
) -> bool:
    """Whether `content` is valid and holds exactly the `wanted` settings.

    The tables in `emptied` may be either empty or absent.
    """
    result = format.load(name, content)
    if result.faults or not isinstance(result.data, dict):
        return False
    found, expected = (
        {key: value for key, value in settings.items() if value != {} or key not in emptied}
        for settings in (flattened(result.data), wanted)
    )
    return same(found, expected)


def cannot_edit(source: TomlSource, key: Key) -> ConfigError:
    """The error for a file that cannot be edited safely, placed at a key."""
    message = "this file cannot be edited safely"
    return ConfigError(message, source.origin(key), code=CANNOT_REWRITE, help="edit it by hand")


def with_lf(text: str) -> str:
    """The text with LF at the end of every line, the last included."""
    text = text.replace("\r\n", "\n")
    return text + "\n" if text and not text.endswith("\n") else text


def _with_line_ends_of(old: str, new: str) -> str:
    """The new text, in which each line has the line end of its counterpart in the old text."""
    if old.count("\r\n") in (0, old.count("\n")):
        return new.replace("\n", "\r\n") if "\r\n" in old else new
    old_ends = re.findall(r"\r?\n", old)
    old_lines, new_lines = (with_lf(text).split("\n")[:-1] for text in (old, new))
    return "".join(line + old_ends[at] for line, at in zip(new_lines, _counterparts(old_lines, new_lines)))


def _counterparts(old: list[str], new: list[str]) -> Iterator[int]:
    """For each new line, the index of the old line that it repeats, replaces or follows."""
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for count in range(new_end - new_start):
            yield max(min(old_start + count, old_end - 1), 0)


def _with_strings_of(old: str, new: str) -> str:
    """The new text, in which each multi-line string that the old text had too keeps its old line ends.

    containerd keeps a CRLF inside such a string. tomli turns it into LF, so parsing the result back would not
    show that the value had changed.
    """
    written: dict[str, deque[str]] = defaultdict(deque)
    for token in _STRING_OR_COMMENT.findall(old):
        if "\n" in token:
            written[with_lf(token)].append(token)

    def as_written(found: re.Match[str]) -> str:
        tokens = written.get(with_lf(found[0]))
        return tokens.popleft() if tokens else found[0]

    return _STRING_OR_COMMENT.sub(as_written, new) if written else new
