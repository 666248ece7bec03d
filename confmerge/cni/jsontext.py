"""Read strict JSON, as Go does, with a position for every key and item. `json` gives none."""

import json
import math
import re
from typing import Any

from ..errors import ConfigError
from ..keys import Key, quote
from ..positions import Span
from .documents import Document
from .measuring import too_large

_GAP = re.compile(r"[ \t\r\n]*")
_SCALAR_START = re.compile(r'"|-?[0-9]|true|false|null')
_decode_scalar = json.JSONDecoder().raw_decode


def parse_json(document: Document, *, many: bool = False) -> None:
    """Fill in a measured document. With `many`, its data lists the objects that follow one another."""
    parser = _Parser(document)
    offset = parser.skip_gap(0)
    if offset == len(document.text):
        raise parser.fault("there is nothing in it", 0)
    if many:
        document.data = []
        while offset < len(document.text):
            if document.text[offset] not in "{[":  # measuring does not count bare scalars
                raise parser.unexpected("an object", offset)
            value, offset = parser.value((len(document.data),), offset, offset)
            document.data.append(value)
    else:
        document.data, offset = parser.value((), offset, offset)
        if offset < len(document.text):
            raise parser.unexpected("the end of the text", offset)


class _Parser:
    """Each method returns the offset of the next token."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text

    def skip_gap(self, offset: int) -> int:
        gap = _GAP.match(self._text, offset)
        return gap.end() if gap else offset

    def value(self, key: Key, start: int, offset: int) -> tuple[Any, int]:
        opener = self._text[offset : offset + 1]
        value, end = self._container(key, offset) if opener in ("{", "[") else self._scalar(offset)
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
            self._document.repeats.append((here, self._document.layout[here].start, start))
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
        found = self._text[offset : offset + 1]
        if found in ("#", "/"):
            return self.fault("a comment", offset, "remove it; JSON has no comments")
        if found == "\0":
            return self.fault("a NUL character", offset, "save the file as UTF-8")
        if not found:
            return self.fault(f"expected {wanted}, but the text ends", len(self._text.rstrip()))
        return self.fault(f"expected {wanted}, not {quote(found)}", offset)

    def fault(self, cause: str, offset: int, help: str = "correct the JSON at this position") -> ConfigError:
        origin = self._document.origin_at(offset)
        return ConfigError(f"invalid JSON: {cause}", origin, code="syntax-error", help=help)
