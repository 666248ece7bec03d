"""Sources: what values are read from, kept whole so that positions can be looked up on demand."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import tomli

from .errors import ConfigError, LimitError, Origin, Related, too_deep
from .keys import Key, format_key
from .nesting import too_deep_at
from .redaction import HIDDEN, is_secret, redact_line

if TYPE_CHECKING:
    from .positions import Layout, Span


# Characters that editors and web pages leave behind, and that are hard to see in an error.
_CULPRITS = {
    "\0": ("a NUL character", "save the file as UTF-8"),
    "\r": ("a carriage return by itself", "save the file with LF or CRLF line ends"),
    "\u00a0\u200b\u202f\u3000\ufeff": ("a no-break or invisible space", "type a plain space, or delete it"),
    "\u2018\u2019\u201c\u201d": ("a curly quote", "type a straight quote"),
    "`": ("a backtick", "remove the Markdown around the TOML"),
}
_find_time = re.compile(r":(?<=\d\d:)\d\d").search


class Source:
    """Named data. A subclass for a text format sets `text` and provides `spans`."""

    text = ""
    is_built_in = False
    faults: tuple[ConfigError, ...] = ()  # why the text could not be parsed

    def __init__(self, name: str, data: Any = None) -> None:
        self.name = name
        self.data = data

    @property
    def spans(self) -> Mapping[Key, "Span"]:
        return {}

    def origin(self, key: Key) -> Origin:
        """The position of a key as written here, or else of the nearest table around it."""
        while key and key not in self.spans:
            key = key[:-1]
        return self.origin_at(self.spans[key].start if key in self.spans else 0)

    def value_at(self, key: Key) -> Any:
        """What this source has at a key as written. The caller must not change it."""
        value = self.data
        for part in key:
            value = value[part]
        return value

    def origin_at(self, offset: int) -> Origin:
        if not self.text:
            return Origin(self.name)
        line = bisect_right(self._line_starts, offset)
        return Origin(self.name, line, offset - self._line_starts[line - 1] + 1)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def lines(self, show_secrets: bool = False) -> list[str]:
        """The text's lines, without their ends."""
        return self._plain_lines if show_secrets else self._redacted_lines

    @cached_property
    def _plain_lines(self) -> list[str]:
        return re.split(r"\r?\n", self.text)

    def _secret_spans(self) -> list["Span"]:
        return [span for key, span in self.spans.items() if is_secret(key)]

    @cached_property
    def _redacted_lines(self) -> list[str]:
        pieces, done = [], 0
        for _, value, end in sorted(self._secret_spans()):
            written = self.text[value:end]
            if value >= done and written[:1] not in "[{" and written not in ('""', "''", "true", "false"):
                pieces += [self.text[done:value], f'"{HIDDEN}"', "\n" * written.count("\n")]
                done = end
        return [redact_line(line) for line in re.split(r"\r?\n", "".join(pieces) + self.text[done:])]


BUILT_IN = Source("<built-in default>")
BUILT_IN.is_built_in = True


def decode_text(name: str, content: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark."""
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        lines = content[: error.start].decode("utf-8-sig").split("\n")
        raise ConfigError(
            f"the text is not UTF-8 (byte 0x{content[error.start]:02x})",
            Origin(name, len(lines), len(lines[-1]) + 1),
            code="bad-encoding",
            help="save the file as UTF-8, not as UTF-16 or Latin-1",
        ) from None


class TomlSource(Source):
    """One TOML file. If it cannot be parsed, `faults` says why, and `data` has at most its top-level keys."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.has_bom = content.startswith(b"\xef\xbb\xbf")
        try:
            self.text = decode_text(name, content)
            if (offset := too_deep_at(content, self.text)) is not None:
                raise too_deep(self.origin_at(offset))
            self.data = tomli.loads(self.text)
        except LimitError:
            raise
        except ConfigError as error:
            self.faults = (error,)
        except tomli.TOMLDecodeError as error:
            self.faults = self._describe(error)
        except RecursionError:
            raise too_deep(self.origin(max(self.spans, key=len, default=()))) from None
        except ValueError:  # Python refuses to convert an integer of thousands of digits
            longest = max(re.finditer(r"[\d_]+", self.text), key=lambda digits: len(digits[0]))
            raise LimitError("an integer does not fit in 64 bits", self.origin_at(longest.start())) from None

    @cached_property
    def data(self) -> dict[str, Any]:
        if not self.faults:
            return tomli.loads(self.text)
        # With `version` and `imports`, the load can go on and find the faults of the other files too.
        ends = [self._line_starts[(fault.line or 1) - 1] for fault in self.faults if self.text]
        ends += [header.start for _, header in self.layout.headers[:1]]
        try:
            return tomli.loads(self.text[: min(ends, default=0)])
        except tomli.TOMLDecodeError:  # the fault is inside a value of several lines
            return {}

    def take_data(self) -> dict[str, Any]:
        """Hand the parsed data over. Most loads never need it again, and the others parse anew."""
        data = self.data
        del self.data
        return data

    @cached_property
    def layout(self) -> "Layout":
        from .positions import Layout  # compiling its patterns is wasted on most loads

        return Layout(self.text)

    @property
    def spans(self) -> Mapping[Key, "Span"]:
        return self.layout.spans

    @property
    def toml_1_1(self) -> list[tuple[str, int]]:
        """Each use of what TOML 1.0 lacks, with its offset. Most files need no scan to tell."""
        text = self.text
        return self.layout.toml_1_1 if "{" in text or "\\" in text or _find_time(text) else []

    def _secret_spans(self) -> list["Span"]:
        spans = super()._secret_spans() + [span for key, span in self.layout.strays if is_secret(key)]
        if not self.faults:
            return spans
        # Where a string is broken, nobody can say at which quote it was meant to end.
        line_ends = (self.text.find("\n", span.end - 1) % (len(self.text) + 1) for span in spans)
        return [
            span._replace(end=end) if span.end > span.value else span
            for span, end in zip(spans, line_ends, strict=True)
        ]

    def _describe(self, error: tomli.TOMLDecodeError) -> tuple[ConfigError, ...]:
        faults = []
        for key, first, later in self.layout.repeats:
            is_table = self.text[later] == "["
            faults.append(
                ConfigError(
                    f"{'table' if is_table else 'key'} {format_key(key)} is declared twice; "
                    f"the first is at {self.origin_at(first).short}",
                    self.origin_at(later),
                    code="duplicate-table" if is_table else "duplicate-key",
                    help="move these keys under the first header" if is_table else "keep one of the two",
                    related=[Related(self.origin_at(first), "first declared here")],
                )
            )
        if not faults or not error.msg.startswith(("Cannot declare", "Cannot overwrite", "Duplicate")):
            # tomli counts from the text with LF line ends.
            char = self.text.replace("\r\n", "\n")[error.pos :][:1]
            culprit = next((culprit for chars, culprit in _CULPRITS.items() if char and char in chars), None)
            cause, help = culprit or (error.msg, "correct the TOML at this position")
            origin = Origin(self.name, error.lineno, error.colno)
            faults.append(ConfigError(f"invalid TOML: {cause}", origin, code="syntax-error", help=help))
        # A block that was appended twice repeats its keys too; its header is the one cause.
        tables = [fault for fault in faults if fault.code != "duplicate-key"]
        return tuple(tables if any(fault.code == "duplicate-table" for fault in faults) else faults)
