"""Change parts of a file's text, and keep its byte order mark, its line ends and every other byte."""

from __future__ import annotations

from .._model.tuples import NamedTuple
from .documents import Document


class Splice(NamedTuple):
    """New text that replaces a range of the original text."""

    start: int
    end: int
    text: str
    is_inside_line: bool


class TextEdit:
    """Collects changes to a file's text.

    Every offset refers to the original `source.text`, whatever changes came before. Give new text with LF
    line ends: they are converted to match the line before. A byte order mark is kept, and a file that has
    no final newline gets none.
    """

    def __init__(self, source: Document, *, keep_bom: bool = True) -> None:
        self.source = source
        self.splices: list[Splice] = []
        self.original = source.content.decode("utf-8-sig") if source.content else source.text
        self._bom = "\ufeff" if source.has_bom and keep_bom else ""
        # A missing final newline is added while we edit, so that the last line is like any other.
        self.lacks_last_newline = bool(source.text) and not source.text.endswith("\n")
        if self.lacks_last_newline:
            self.original += self._newline_before(len(source.text))

    def line_start(self, offset: int) -> int:
        return self.source.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        """The offset just after the end of the line that holds `offset`, its newline included."""
        return self.source.text.find("\n", offset) + 1 or len(self.source.text)

    def before(self, offset: int) -> str:
        """The part of a line that stands before an offset."""
        return self.source.text[self.line_start(offset) : offset]

    def starts_line(self, offset: int) -> bool:
        """Whether only indentation stands before an offset."""
        return not self.before(offset).strip()

    def indent(self, offset: int) -> str:
        """The indentation of the line that holds an offset."""
        before = self.before(offset)
        return before[: len(before) - len(before.lstrip(" \t"))]

    def replace(self, start: int, end: int, text: str) -> None:
        """Replace a part of a line, or a value that spans several."""
        self.splices.append(Splice(start, end, text.replace("\n", self._newline_before(start)), True))

    def insert_lines(self, at: int, lines: str) -> None:
        """Insert whole lines, at the start of a line or the end of the file."""
        at = self._past_added_newline(at)
        self.splices.append(Splice(at, at, lines.replace("\n", self._newline_before(at)), False))

    def remove_lines(self, start: int, end: int) -> None:
        self.splices.append(Splice(self._past_added_newline(start), self._past_added_newline(end), "", False))

    def remove(self, start: int, end: int) -> None:
        """Remove a range, and its lines too if nothing else stands on them, not even a comment."""
        rest = self.source.text[end : self.line_end(end)]
        if not self.starts_line(start):
            self.replace(start, end, "")
        elif rest.strip():
            self.replace(start, end + len(rest) - len(rest.lstrip()), "")
        else:
            self.remove_lines(self.line_start(start), self.line_end(end))

    def unchecked_content(self) -> bytes:
        """The bytes of the edited file. The caller must parse them back before they are written."""
        pieces, done = [], 0
        for splice in sorted(
            self.splices, key=lambda splice: (splice.start, splice.end, splice.is_inside_line)
        ):
            pieces += [self.original[done : splice.start], splice.text]
            done = max(done, splice.end)
        text = "".join(pieces) + self.original[done:]
        if self.lacks_last_newline and self.source.text.endswith("\r"):  # that character is the file's own
            text = text.removesuffix(self.original[len(self.source.text) :])
        elif self.lacks_last_newline:
            text = text.removesuffix("\n").removesuffix("\r")
        return (self._bom + text).encode(errors="surrogateescape")  # a key file's comment may be Latin-1

    def _past_added_newline(self, offset: int) -> int:
        """Move an offset at the end of the file past the newline that `__init__` may have added."""
        return len(self.original) if offset == len(self.source.text) else offset

    def _newline_before(self, offset: int) -> str:
        """The line end of the line before an offset. On the first line, that line's own end."""
        at = max(self.source.text.rfind("\n", 0, offset), self.source.text.find("\n"))
        if at < 0:
            return "\n"
        return "\r\n" if self.original.endswith("\r\n", 0, at + 1) else self.original[at]
