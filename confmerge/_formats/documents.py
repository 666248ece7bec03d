"""What all text formats share. A format is a subclass of `Document` that implements `parse`."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from .._model import limits
from .._model.budget import Budget
from .._model.codes import Code, Tag
from .._model.credentials import credentials
from .._model.errors import ConfigError, LimitError, Origin
from .._model.keys import Key, nested
from .._model.sources import Source, Span
from .._model.tree import Traced, trace

BAD_ENCODING = Code("bad-encoding", "error", "The file's text is not UTF-8.", tags=[Tag.STOPS_READING])
BYTE_ORDER_MARK = Code(
    "byte-order-mark",
    "error",
    "The file starts with a byte order mark, which containerd 2.x and NetworkManager refuse.",
)
SYNTAX_ERROR = Code(
    "syntax-error", "error", "The file does not follow the syntax of its format.", tags=[Tag.STOPS_READING]
)
DUPLICATE_KEY = Code("duplicate-key", "error", "A key is set twice in one file.", tags=[Tag.STOPS_READING])


# Characters that editors and web pages leave behind and that are hard to see, each with a name and a help.
_ODD_CHARACTERS = {
    "\0": ("a NUL character", "save the file as UTF-8"),
    "\r": ("a carriage return by itself", "save the file with LF or CRLF line ends"),
    "\u00a0\u200b\u202f\u3000\ufeff": ("a no-break or invisible space", "type a plain space, or delete it"),
    "\u2018\u2019\u201c\u201d": ("a curly quote", "type a straight quote"),
    "`": ("a backtick", "remove the Markdown around the text"),
}


class Document(Source):
    """A file's text, with the data and the positions that were parsed from it.

    A subclass implements `parse`, and `render` if files of its format can be installed.
    """

    has_many = False  # whether the text may hold several documents, so that `data` is a list of them
    has_comments = True  # whether `#` starts a comment; `install` needs one to mark a file as ours
    holds_only_strings = False  # whether `render` writes a value of any type as a string
    allows_repeats = False  # whether a key may be set twice

    def __init__(self, name: str, text: str = "") -> None:
        super().__init__(name, {})
        self.text = text
        self.has_bom = False
        self.content: bytes | None = None  # the file's bytes, kept only if `text` has other line ends

    # These four are made on first use, since a TOML file seldom needs any of them.

    @cached_property
    def layout(self) -> dict[Key, Span]:
        """The position of each key and array item."""
        return {}

    @cached_property
    def repeats(self) -> list[tuple[Key, int, int]]:
        """Each key that is set twice, with both offsets."""
        return []

    @cached_property
    def shadowed(self) -> list[tuple[Key, Any, dict[Key, Span]]]:
        """For each key that is set twice: the key, its earlier value, and the positions in that value."""
        return []

    @cached_property
    def inner_secrets(self) -> list[Callable[[], Iterable[Span]]]:
        """For each string that holds a document of its own, a function that finds the credentials in it."""
        return []

    @classmethod
    def load(cls: type[Parsed], name: str, content: bytes, budget: Budget | None = None) -> Parsed:
        """Parse a file's bytes. If parsing fails, the document's `faults` say why.

        The only error that is raised is `LimitError`, for input that is past a limit.
        """
        document = cls(name)
        document.has_bom = content.startswith(codecs.BOM_UTF8)
        if budget is None:  # a caller that passes a budget has called `measure` already
            budget = Budget()
            cls.measure(name, content, budget)
        try:
            document.text = cls.decode(name, content)
            if content.find(b"\r") >= 0 and content.count(b"\r") != document.text.count("\r"):
                document.content = content
            document.parse(budget)
        except ConfigError as error:
            error.__context__ = None  # the parser's own exception quotes the text, credentials and all
            if isinstance(error, LimitError):
                raise
            document.faults = (error,)
        return document

    @staticmethod
    def decode(name: str, content: bytes) -> str:
        """The text of a file's bytes. `name` is the file's name, for errors."""
        return decode_text(name, content)

    @staticmethod
    def measure(name: str, content: bytes, budget: Budget) -> None:
        """Raise `LimitError` if the bytes alone show that the file is too large. This runs before parsing."""
        if max(content.count(b"\n"), content.count(b"\r")) > limits.LINES:
            raise LimitError(f"the file has more than {limits.LINES:,} lines", Origin(name))

    def parse(self, budget: Budget) -> None:
        """Fill in `data` and `layout` from `text`, and count the values against the budget.

        Raises `ConfigError` if the text is not valid.
        """
        raise NotImplementedError

    @staticmethod
    def render(tree: Traced) -> str:
        """Write a table as a text of this format."""
        raise NotImplementedError

    def tree(self) -> Traced:
        """The data, with each value traced to this document."""
        return trace(self.data, self)

    def setting_for(self, written: Key) -> Key:
        """The key of the setting that a written key changes. In a key file, `plugins+` changes `plugins`."""
        return written

    def note_repeat(self, key: Key, earlier: Any, first: int, offset: int) -> None:
        """Record that a key is set again at `offset`, after it was set to `earlier` at the offset `first`.

        Call this before the later value's positions replace those of the earlier value in `layout`.
        """
        inside = (inner for inner, _ in trace(earlier, self, key).walk(key) if inner in self.layout)
        spans = {key: Span(first, first, first)} | {inner: self.layout[inner] for inner in inside}
        self.repeats.append((key, first, offset))
        self.shadowed.append((key, earlier, spans))

    def excerpt(self, key: Key, value: Any, spans: Mapping[Key, Span]) -> Traced:
        """Trace a setting that is in the text but not in `data`, so that its loss can be recorded."""
        return trace(value, _Excerpt(self, key, value, spans), key)

    @property
    def spans(self) -> Mapping[Key, Span]:
        return self.layout

    def secret_spans(self) -> list[Span]:
        shadowed = [span for _, _, spans in self.shadowed for span in self.secrets_among(spans.items())]
        return super().secret_spans() + shadowed + [span for find in self.inner_secrets for span in find()]


Parsed = TypeVar("Parsed", bound=Document)


class _Excerpt(Source):
    """A source that holds a single setting of a document, and shares the document's text."""

    def __init__(self, document: Document, key: Key, value: Any, spans: Mapping[Key, Span]) -> None:
        super().__init__(document.name, nested(key, value))
        self.text = document.text
        self.line_starts = document.line_starts
        self.declared = document.declared
        self._document = document
        self._spans = spans

    @cached_property
    def credentials(self) -> list[tuple[Key, str, str]]:
        # The base class would first search the whole text.
        return list(credentials(self.data, is_declared=self.declared.covers))

    @property
    def whole(self) -> Source:
        return self._document

    @property
    def spans(self) -> Mapping[Key, Span]:
        return self._spans

    def lines(self) -> list[str]:
        return self._document.lines()

    def lines_as_written(self) -> list[str]:
        return self._document.lines_as_written()


def describe_odd_character(char: str) -> tuple[str, str] | None:
    """The name of a character that is hard to see, and the help for it. None for any other character."""
    return next((words for chars, words in _ODD_CHARACTERS.items() if char and char in chars), None)


def decode_text(name: str, content: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark."""
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        lines = content[: error.start].decode("utf-8-sig").split("\n")
        raise ConfigError(
            f"the text is not UTF-8 (byte 0x{content[error.start]:02x})",
            Origin(name, len(lines), len(lines[-1]) + 1),
            code=BAD_ENCODING,
            help="save the file as UTF-8, not as UTF-16 or Latin-1",
        ) from None
