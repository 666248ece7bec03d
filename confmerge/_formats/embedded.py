"""Read JSON that a manifest holds inside a string, and give positions in the manifest.

Quoting and folding change a string's white space freely, but keep all other characters in order. So the nth
visible character of the JSON is the nth that the manifest writes for the string.
"""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from operator import not_

from .._model import limits
from .._model.credentials import redact
from .._model.errors import LimitError, Origin
from .._model.sources import Span
from .._model.tree import Traced
from .documents import Document
from .json import JsonSource

_ESCAPE_OR_CHARACTER = re.compile(
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"  # a surrogate pair is one character
    r"|\\(?:x(\w{2})|u(\w{4})|U(\w{8}))|(\\[\sntrfvNLP_])|\\.|\S"
)
_ANCHOR_AND_TAG = r"(?:[&!]\S*\s+(?:#.*\s+)*)*"


class Embedded(JsonSource):
    """The JSON in a string of another document. Its origins are positions in that outer document."""

    def __init__(self, string: Traced) -> None:
        if len(string.value) > limits.EMBEDDED_CHARACTERS:
            raise LimitError(
                f"the string has more than {limits.EMBEDDED_CHARACTERS:,} characters", string.origin
            )
        super().__init__(string.source.name, string.value)
        self._string = string
        self._written = array("I")
        if isinstance(string.source, Document):
            string.source.inner_secrets.append(self._secret_spans_outside)

    def _secret_spans_outside(self) -> Iterator[Span]:
        """The position of each credential in the outer file, however that file folds or escapes it."""
        if self.data is None:
            return
        before = self._visible_before
        written = self._written_offsets(before[-1])
        for key, (_, start, end) in self.spans.items():
            if self.text[start] == '"' and before[end] <= len(written):
                value = json.loads(self.text[start:end], strict=False)
                if redact(key, value) != value:
                    yield Span(written[before[start]], written[before[start]], written[before[end] - 1] + 1)

    def origin_at(self, offset: int) -> Origin:
        index = self._visible_before[offset]
        written = self._written_offsets(index + 1)
        if not written:
            return self._string.origin
        return self._string.source.origin_at(written[min(index, len(written) - 1)])

    @cached_property
    def _visible_before(self) -> Sequence[int]:
        """For each offset in the JSON, the number of characters before it that are not white space."""
        return array("I", accumulate(map(not_, map(str.isspace, self.text)), initial=0))

    def _written_offsets(self, wanted: int) -> Sequence[int]:
        """The outer file's offsets of at least the first `wanted` visible characters, if there are that many.

        The scan goes no further than it must, so a fault early in a long string is reported at once.
        """
        self._written.extend(islice(self._unscanned, max(wanted - len(self._written), 0)))
        return self._written

    @cached_property
    def _unscanned(self) -> Iterator[int]:
        _, start, end = self._string.source.spans[self._string.path]
        return _visible_characters(self._string.source.text, start, end)


def _visible_characters(text: str, start: int, end: int) -> Iterator[int]:
    """The offset at which a JSON or YAML scalar writes each character of its value, white space aside."""
    head = re.compile(rf"""{_ANCHOR_AND_TAG}(["']|[|>].*|)""").match(text, start, end)
    assert head  # every part of the pattern is optional
    if head[1] == '"':
        for found in _ESCAPE_OR_CHARACTER.finditer(text, head.end(), end - 1):
            code = found[1] or found[2] or found[3]
            if not (found[4] or (code and chr(int(code, 16)).isspace())):
                yield found.start()
    else:
        pattern, end = (r"''|\S", end - 1) if head[1] == "'" else (r"\S", end)
        yield from (found.start() for found in re.compile(pattern).finditer(text, head.end(), end))
