"""Read key files as GLib does (gkeyfile.c, `g_key_file_parse_line`). Every value is a string, as written."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._model.budget import Budget
from .._model.errors import WRONG_TYPE, ConfigError
from .._model.keys import Key, format_key
from .._model.sources import Span
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from .documents import SYNTAX_ERROR, Document, decode_text
from .render import format_value

_SPACE = " \t\n\r\f"
_LINE = re.compile(r"[ \t\r\f]*(.*)\n?")
_HEADER = re.compile(r"\[([^\]]*)\][ \t]*")
_is_section_name = re.compile(r"[^\[\x00-\x1f\x7f]+").fullmatch
_is_key_name = re.compile(r"[^\[\]]*[^\[\] ](?:\[[\w.@-]*\])?").fullmatch  # `name[de]` is a translation
_find_binary = re.compile("[\0\udc80-\udcff]").search


class KeyFileSource(Document):
    """A key file. `data` maps each section to its keys. If a key is set twice, the last value counts."""

    holds_only_strings = True
    allows_repeats = True

    @staticmethod
    def decode(name: str, content: bytes) -> str:
        """Keep bytes that are not UTF-8, since GLib accepts a comment in any encoding."""
        return content.decode("utf-8-sig", "surrogateescape")

    def parse(self, budget: Budget) -> None:
        self.keys: list[tuple[str, str]] = []  # each line's section and key, in order, repeats included
        self.statements: list[tuple[Key, Span]] = []  # each header and each key's line, likewise
        budget.spend(self.text.count("\n") + 1, self.origin_at(0), "lines and values")
        section = None
        for found in _LINE.finditer(self.text):
            start, line = found.start(1), found[1]
            line = line.removesuffix("\r") if found[0].endswith("\n") else line
            if not line or line[0] == "#":
                continue
            if binary := _find_binary(line):
                raise self._binary_fault(start + binary.start())
            if header := _HEADER.fullmatch(line):
                section = self._open_section(header[1], start)
                self.statements.append(((section,), Span(start, start, start + len(line))))
            else:
                self._assign(section, line, start)

    def _open_section(self, section: str, start: int) -> str:
        if not _is_section_name(section):
            raise self._fault("a section's name cannot be empty, or hold [ or a control character", start)
        self.data.setdefault(section, {})
        self.layout.setdefault((section,), Span(start, start, start))
        return section

    def _assign(self, section: str | None, line: str, start: int) -> None:
        name, equals, rest = line.partition("=")
        if not name or not equals:
            if line[0] == ";":
                raise self._fault("; does not start a comment", start, "start the line with #")
            if line[0] == "[":
                raise self._fault("a header must be [section], alone on its line", start)
            raise self._fault("the line is not a [section], a key=value or a # comment", start)
        if section is None:
            raise self._fault("a key before the first section", start, "put a [section] header above it")
        name, value = name.rstrip(_SPACE), rest.lstrip(_SPACE)
        if not _is_key_name(name):
            raise self._fault("a key's name cannot hold [ or ]", start)
        if name == "Encoding" and section == next(iter(self.data)) and value.upper() != "UTF-8":
            raise self._fault("Encoding can only be UTF-8", start)
        table, end = self.data[section], start + len(line)
        if name in table:
            self.note_repeat((section, name), table[name], self.layout[section, name].start, start)
        table[name] = value
        self.layout[section, name] = Span(start, end - len(value), end)
        self.keys.append((section, name))
        self.statements.append(((section, name), self.layout[section, name]))

    def _binary_fault(self, offset: int) -> ConfigError:
        """The error for a NUL at an offset. For a byte that is not UTF-8, `decode_text` raises its own."""
        if self.text[offset] != "\0":
            # Earlier lines are emptied, since a comment among them may hold such a byte without harm.
            line_start = self.text.rfind("\n", 0, offset) + 1
            blanked = "\n" * self.text.count("\n", 0, offset) + self.text[line_start:]
            decode_text(self.name, blanked.encode(errors="surrogateescape"))
        return self._fault("a NUL character", offset, "save the file as UTF-8")

    def _fault(self, cause: str, offset: int, help: str = "correct the line") -> ConfigError:
        origin = self.origin_at(offset)
        return ConfigError(f"invalid key file: {cause}", origin, code=SYNTAX_ERROR, help=help)

    def setting_for(self, written: Key) -> Key:
        name = str(written[-1])
        return (written[0], name[:-1].rstrip()) if written[1:] and is_edit(name) else written

    def is_scalar_at(self, offset: int) -> bool:
        return True

    @staticmethod
    def render(tree: Traced) -> str:
        blocks = []
        for section, table in tree.children():
            if not table.is_table or not section.isprintable() or not re.fullmatch(r"[^\[\]]+", section):
                raise _unwritable((section,), table)
            lines = (_render_line((section, name), traced) for name, traced in table.children())
            blocks.append(f"[{section}]\n{''.join(lines)}")
        return "\n".join(blocks)


def is_edit(name: str) -> bool:
    """Whether this is the name in `key+=` or `key-=`."""
    return len(name) > 1 and name[-1] in "+-"


def _render_line(key: Key, traced: Traced) -> str:
    items: list[Any] = traced.plain() if traced.is_array else [traced.plain()]
    texts = [item if isinstance(item, str) else format_value(item) for item in items]
    name = str(key[-1])
    value = COMMAS.join(texts) if traced.is_array else texts[0]
    is_nested = any(item is None or isinstance(item, (dict, list)) for item in items)
    is_name = name.isprintable() and re.fullmatch(r"[^ #=](?:[^=]*[^ =])?", name)
    if is_nested or not is_name or re.search("^[ \t\f]|[\r\n\ud800-\udfff]", value):
        raise _unwritable(key, traced)
    return f"{name}={value}\n"


def _unwritable(key: Key, traced: Traced) -> ConfigError:
    help = "a key file has sections, and in them keys with a value on one line"
    message = f"a key file cannot hold {format_key(key)}"
    return ConfigError(message, traced.origin, code=WRONG_TYPE, help=help)


_ESCAPES: Mapping[str, str] = {"s": " ", "t": "\t", "n": "\n", "r": "\r", "\\": "\\", ",": ",", ";": ";"}
_WRITTEN = {ord(char): "\\" + letter for letter, char in _ESCAPES.items()}


class ListSyntax(NamedTuple):
    """The rules by which a string is split into a list, and a list is joined into a string.

    With `trims`, spaces around an item and empty items are dropped. Without it, the rules are those of GLib's
    `g_key_file_get_string_list`. If `may_be_empty` is false, a list that loses its last item becomes unset.
    """

    separators: str
    trims: bool
    may_be_empty: bool = True

    def split(self, text: str) -> list[str]:
        cuts = [found.start() for found in re.finditer(rf"\\.|[{self.separators}]", text) if not found[0][1:]]
        pieces = [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)])]
        if self.trims:
            return [item for piece in pieces if (item := self.trimmed(piece.lstrip(_SPACE)))]
        if any(letter not in "stnr\\," or not letter for letter in re.findall(r"\\(.?)", text)):
            return []  # GLib gives nothing for a value with an unknown escape
        return [unescaped(piece) for piece in (pieces if pieces[-1] else pieces[:-1])]

    def trimmed(self, piece: str) -> str:
        """The item that a piece of text stands for, without its trailing spaces and its escapes."""
        return unescaped(piece.rstrip(_SPACE))

    def join(self, items: list[str]) -> str:
        """Join items with commas, escaping each character that `split` would cut at or drop."""
        ends = r"^[ \t]|[ \t]\Z" if self.trims else r"(?:^|(?<=,))[ \t\n\r]+"
        special = re.compile(rf"{ends}|[\\\n\r{self.separators}]")
        return ",".join(special.sub(lambda found: found[0].translate(_WRITTEN), item) for item in items)


def unescaped(text: str) -> str:
    """Replace each known escape by its character. An unknown escape stays, and a last lone backslash goes."""

    def replacement(escape: re.Match[str]) -> str:
        return _ESCAPES.get(escape[1], escape[0]) if escape[1] else ""

    return re.sub(r"\\(.?)", replacement, text)


COMMAS = ListSyntax(",", trims=False)
TRIMMED = ListSyntax(",;", trims=True)
