"""`Source`: a file or mapping that values come from. Its text is kept, to look up positions on demand."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from .credentials import HIDDEN, IN_KEY, credentials, may_hold_secrets, redact, redact_lines
from .errors import ConfigError, Origin
from .keys import Key, quote
from .secret_keys import NO_SECRET_KEYS, SecretKeys
from .secret_names import is_secret
from .tuples import NamedTuple
from .unparsed_text import hide_unparsed

_ASSIGNED_NAME = r"""(?<![\w-])([\w-]+)["']?[ \t]*[=:][ \t]*(?=\S)"""

_NOTHING_TO_HIDE = rf"""(?:[\[{{][^#]*?)?"{HIDDEN}"|(?:""|''|\[\]?|true|false|null)[ \t]*(?:[,}}#]|$)"""


class Span(NamedTuple):
    """Offsets in a text: where a key, header or array item starts, and where its value starts and ends."""

    start: int
    value: int
    end: int


_watched: ContextVar[list[Source] | None] = ContextVar("watched", default=None)


@contextmanager
def watching_sources() -> Iterator[list[Source]]:
    """Collect every `Source` that is created inside the `with` block, whatever its format."""
    sources: list[Source] = []
    token = _watched.set(sources)
    try:
        yield sources
    finally:
        _watched.reset(token)


class Source:
    """Parsed data, with its file's name. A subclass for a text format sets `text` and provides `spans`."""

    text = ""
    is_built_in = False
    is_file = True  # false for a variable, an override and a layer of values in code
    is_shipped = False  # true for a file or a `Config` that the application's code gives to `Values`
    written_as = ""  # the flag that gives this source's one value
    declared = NO_SECRET_KEYS  # the application's own secret keys; set before any credential is looked for
    faults: tuple[ConfigError, ...] = ()  # why the text could not be parsed

    def __init__(self, name: str, data: Any = None) -> None:
        self.name = name
        self.data = data
        if (sources := _watched.get()) is not None:
            sources.append(self)

    @property
    def is_node_file(self) -> bool:
        """Whether this is a file of the node, and not one that ships with the application's code."""
        return self.is_file and not self.is_shipped

    @cached_property
    def credentials(self) -> list[tuple[Key, str, str]]:
        """For each credential: its key, the secret, and what may be shown of the value that holds it."""
        if self.text and not self.declared and not may_hold_secrets(self.text):
            return []
        return list(credentials(self.data, is_declared=self.declared.covers))

    def redact(self, key: Key, value: Any) -> Any:
        """Copy a value that this source has at a key, with its credentials hidden."""
        return HIDDEN if key in self.secret_keys else redact(key, value, is_declared=self.declared.covers)

    @cached_property
    def secret_keys(self) -> set[Key]:
        """The keys whose whole value is a credential.

        The key alone does not always tell: an argument is a credential because of the flag before it.
        """
        return {key for key, _, shown in self.credentials if shown == HIDDEN}

    @property
    def whole(self) -> Source:
        """The source of the whole file, if this source is only a part of one. Otherwise this source."""
        return self

    @property
    def spans(self) -> Mapping[Key, Span]:
        """Where each key is written in `text`."""
        return {}

    def origin(self, key: Key) -> Origin:
        """The position of a key as it is written here. A key without one gets that of the nearest table."""
        while key and key not in self.spans:
            key = key[:-1]
        return self.origin_at(self.spans[key].start if key in self.spans else 0)

    def value_at(self, key: Key) -> Any:
        """The value at a key, as the key is written here. The caller must not change the value."""
        value = self.data
        for part in key:
            value = value[part]
        return value

    def origin_at(self, offset: int) -> Origin:
        """The line and column of an offset in `text`."""
        if not self.text:
            return Origin(self.name)
        line = bisect_right(self.line_starts, offset)
        return Origin(self.name, line, offset - self.line_starts[line - 1] + 1)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def lines(self) -> list[str]:
        """The text's lines, without line ends, and with credentials hidden."""
        return self._redacted_lines

    def lines_as_written(self) -> list[str]:
        """The text's lines, without line ends. They may hold credentials."""
        return self._plain_lines

    @cached_property
    def _plain_lines(self) -> list[str]:
        return re.split(r"\r?\n", self.text)

    def secret_spans(self) -> list[Span]:
        """The spans of the values that are credentials because of their keys."""
        return self.secrets_among(self.spans.items())

    def secrets_among(self, spans: Collection[tuple[Key, Span]]) -> list[Span]:
        """Of the given spans, those of scalars that are credentials because of their keys."""
        tables = {key[:-1] for key, _ in spans}
        return [
            span
            for key, span in spans
            if key not in tables
            and (
                self.declared.covers(key) or is_secret(key, self.text[span.value : span.end].strip("\"' \t"))
            )
        ]

    @property
    def unparsed_from(self) -> int | None:
        """The offset from which the text could not be parsed into `data`. None if all of it was parsed."""
        return 0 if self.faults else None

    def is_scalar_at(self, offset: int) -> bool:
        return self.text[offset : offset + 1] not in "[{"

    @cached_property
    def _redacted_lines(self) -> list[str]:
        shown = dict.fromkeys(self.secret_spans(), HIDDEN)
        for key, _, rest in self.credentials:
            # A string that holds JSON is not replaced whole, since findings point at lines inside it.
            if key in self.spans and rest != IN_KEY and not rest.lstrip().startswith("{"):
                shown.setdefault(self.spans[key], rest)
        pieces, done = [], 0
        for (_, value, end), rest in sorted(shown.items()):
            written = self.text[value:end]
            if (
                value >= done
                and self.is_scalar_at(value)
                and written not in ("", '""', "''", "true", "false")
            ):
                pieces += [self.text[done:value], quote(rest), "\n" * written.count("\n")]
                done = end
        lines = redact_lines("".join(pieces) + self.text[done:])
        if self.unparsed_from is not None and may_hold_secrets(self.text):
            first = self.text.count("\n", 0, self.unparsed_from)
            # Use the lines as written, since their quotes and brackets show where a value ends.
            written_lines = self._plain_lines[first:]
            for number, (before, after) in enumerate(zip(written_lines, hide_unparsed(written_lines)), first):
                if after != before and lines[number]:
                    lines[number] = redact_lines(after)[0]
        return self._without_declared(lines) if self.declared else lines

    def _without_declared(self, lines: list[str]) -> list[str]:
        """Hide the declared secrets that the parser has not seen: in a comment, a slip or broken text."""
        parsed = len(lines) if self.unparsed_from is None else self.text.count("\n", 0, self.unparsed_from)
        for number, line in enumerate(lines[:parsed]):
            for name in re.compile(_ASSIGNED_NAME).finditer(line):
                if self.declared.ends_in(name[1]) and not re.compile(_NOTHING_TO_HIDE).match(
                    line, name.end()
                ):
                    lines[number] = f"{line[: name.end()]}{quote(HIDDEN)}"
                    break
        # Without its table, a line's key is not known. So no broken line is shown.
        return lines[:parsed] + [""] * (len(lines) - parsed)


class LayerSource(Source):
    """A source that is no file: a variable, an override, or values in an application's code."""

    is_file = False

    def __init__(self, name: str, data: Any = None, declared: SecretKeys = NO_SECRET_KEYS) -> None:
        super().__init__(name, data)
        self.declared = declared


BUILT_IN = Source("<built-in default>")
BUILT_IN.is_built_in = True
