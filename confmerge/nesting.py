"""Spot deep nesting before parsing: tomli's memory grows with the square of a dotted key's length."""

import re

from . import limits

_ALL_BUT_MARKS = bytes(set(range(256)) - set(b".[]{}=,\n"))
_DEEP_KEY, _DEEP_ARRAY = b"." * limits.DEPTH, b"[" * (limits.DEPTH + 1)


def too_deep_at(content: bytes, text: str) -> int | None:
    """The offset of a dotted key or an array that alone is past the limit. `trace` finds all others."""
    marks = content.translate(None, _ALL_BUT_MARKS)
    if len(marks) < limits.DEPTH or (_DEEP_KEY not in marks and _DEEP_ARRAY not in marks):
        return None
    from .positions import STRING

    code = re.sub(rf"{STRING}|#.*", lambda found: " " * len(found[0]), text)
    key = rf"(?<![^=,\[\]{{}}\n])(?:[^.=,\[\]{{}}\n]*\.){{{limits.DEPTH}}}"
    found = re.search(rf"{key}|(?:\[[ \t]*){{{limits.DEPTH + 1}}}", code)
    return found.start() if found else None
