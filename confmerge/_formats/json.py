"""Read strict JSON, as Go does, with a position for every key and item. Python's `json` gives none."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from .._model.budget import Budget, check_value, too_large
from .._model.errors import ConfigError
from .._model.keys import Key, quote
from .._model.sources import Span
from .._model.tree import Traced
from .documents import SYNTAX_ERROR, Document, describe_odd_character
from .render import to_json

_GAP = re.compile(r"[ \t\r\n]*")
_SCALAR_START = re.compile(r'"|-?[0-9]|true|false|null')
_VALUE = r"""(?:"[^"]*"\s*:\s*)?(?:"[^"]*"?|[\[{]|[^\s,:\[\]{}"]+)"""  # a value, with its key if any
_decode_scalar = json.JSONDecoder().raw_decode


class JsonSource(Document):
    """A JSON text."""

    has_comments = False

    @staticmethod
    def render(tree: Traced) -> str:
        return to_json(tree.plain())

    def parse(self, budget: Budget) -> None:
        self.data = parse_json(self, budget)


def parse_json(document: Document, budget: Budget) -> Any:
    """Parse a document's text as JSON. Return the data, and store the positions in its `layout`."""
    # A text that may have too many values is counted first, which costs far less than finding positions.
    if len(document.text) > budget.values_left:
        unescaped = document.text.replace("\\\\", "__").replace('\\"', "__")
        budget.foresee(re.finditer(_VALUE, unescaped), document)
    return _JsonParser(document, budget).document()


class _JsonParser:
    """Parses a text in one pass, counting its values against the budget.

    A method that reads something takes the offset at which it starts, and returns the offset after it.
    """

    def __init__(self, document: Document, budget: Budget) -> None:
        self._document = document
        self._budget = budget
        self._text = document.text
        self._count = 0

    def document(self) -> Any:
        offset = self.skip_gap(0)
        if offset == len(self._text):
            raise self.fault("there is nothing in it", 0, "write its content, or delete the file")
        if self._document.has_many:
            data: Any = []
            while offset < len(self._text):
                if self._text[offset] not in "{[":
                    raise self.unexpected("an object", offset)
                value, offset = self.value((len(data),), offset, offset)
                data.append(value)
        else:
            data, offset = self.value((), offset, offset)
            if offset < len(self._text):
                raise self.unexpected("the end of the text", offset)
        self._budget.spend(self._count, self._document.origin_at(0))
        return data

    def skip_gap(self, offset: int) -> int:
        gap = _GAP.match(self._text, offset)
        return gap.end() if gap else offset

    def value(self, key: Key, start: int, offset: int) -> tuple[Any, int]:
        """Read the value at `offset`. `start` is the offset of its key, or else its own offset."""
        self._count += 1
        if self._count > self._budget.values_left:
            self._budget.spend(self._count, self._document.origin_at(offset))
        depth = len(key) - 1 if self._document.has_many else len(key)
        if self._text.startswith(("{", "["), offset):
            check_value(self._document, None, depth + 1, offset)
            value, end = self._container(key, offset)
        else:
            value, end = self._scalar(offset)
            check_value(self._document, value, depth, offset)
        self._document.layout[key] = Span(start, offset, end)
        return value, self.skip_gap(end)

    def _container(self, key: Key, offset: int) -> tuple[Any, int]:
        members: Any = {} if self._text[offset] == "{" else []
        closer = "]" if isinstance(members, list) else "}"
        offset = self.skip_gap(offset + 1)
        while not self._text.startswith(closer, offset):
            if members:
                comma, offset = offset, self._expect(",", f'"," or "{closer}"', offset)
                if self._text.startswith(closer, offset):
                    raise self.fault(f'a trailing comma before "{closer}"', comma, "remove the comma")
            if isinstance(members, list):
                item, offset = self.value((*key, len(members)), offset, offset)
                members.append(item)
            else:
                offset = self._pair(key, members, offset)
        return members, offset + 1

    def _pair(self, key: Key, members: dict[str, Any], start: int) -> int:
        if not self._text.startswith('"', start):
            raise self.unexpected("a key in double quotes", start)
        name, offset = self._scalar(start)
        here = (*key, name)
        if name in members:
            self._document.note_repeat(here, members[name], self._document.layout[here].start, start)
        members[name], offset = self.value(here, start, self._expect(":", '":"', self.skip_gap(offset)))
        return offset

    def _scalar(self, offset: int) -> tuple[Any, int]:
        if not _SCALAR_START.match(self._text, offset):  # Python would also take NaN and Infinity
            raise self.unexpected("a value", offset)
        try:
            value, end = _decode_scalar(self._text, offset)
        except json.JSONDecodeError as error:
            cause = re.sub(r"( starting)? at$", "", error.msg)
            raise self.fault(cause[0].lower() + cause[1:], error.pos) from None
        except ValueError:  # Python refuses to convert an integer of thousands of digits
            raise too_large(self._document.origin_at(offset)) from None
        if isinstance(value, float) and math.isinf(value):
            raise self.fault("the number is too large", offset)
        return value, end

    def _expect(self, mark: str, wanted: str, offset: int) -> int:
        if not self._text.startswith(mark, offset):
            raise self.unexpected(wanted, offset)
        return self.skip_gap(offset + 1)

    def unexpected(self, wanted: str, offset: int) -> ConfigError:
        """The error for finding something other than `wanted` at an offset."""
        found = self._text[offset : offset + 1]
        if found in ("#", "/"):
            return self.fault("a comment", offset, "remove it; JSON has no comments")
        if words := describe_odd_character(found):
            return self.fault(words[0], offset, words[1])
        if not found:
            return self.fault(f"expected {wanted}, but the text ends", len(self._text.rstrip()))
        return self.fault(f"expected {wanted}, not {quote(found)}", offset)

    def fault(self, cause: str, offset: int, help: str = "correct the JSON at this position") -> ConfigError:
        origin = self._document.origin_at(offset)
        return ConfigError(f"invalid JSON: {cause}", origin, code=SYNTAX_ERROR, help=help)
