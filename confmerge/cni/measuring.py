"""Hold a text against the limits without parsing it, which would take ten times as long."""

import re

from .. import limits
from ..errors import LimitError, Origin, too_deep
from .documents import Document
from .limits import LINES, VALUES

_BRACKET = re.compile(r"[][{}]")
_MANY_DIGITS = re.compile(r"[0-9][0-9]{18,}([.eE]?)")
_DIGITS = len(str(limits.INTEGER_BOUNDS[1]))


def check_marks(document: Document) -> None:
    """For JSON and YAML alike. Commas count inside strings too, since a string can hold a config."""
    for marks, name, most in ("\r\n", "lines", LINES), (",", "commas", VALUES):
        if max(map(document.text.count, marks)) > most:
            raise LimitError(f"the file has more than {most:,} {name}", Origin(document.name))


def count_values(document: Document, most: int) -> int:
    """The number of values in JSON, give or take empty containers. Counting may stop anywhere past `most`.

    Depth and integers are checked on the way. Faults of syntax are left to the parser.
    """
    # A value has at most two strings, its key and itself.
    pieces = document.text.replace("\\\\", "  ").replace('\\"', "  ").split('"', 4 * most + 1)
    if len(pieces) > 4 * most + 1:
        return most + 1
    pieces[1::2] = [" " * len(string) for string in pieces[1::2]]
    code = " ".join(pieces)
    values = 1 + sum(map(code.count, ",[{"))
    if values <= most:
        _check_depth(document, code)
        _check_integers(document, code)
    return values


def is_past_64_bits(integer: str) -> bool:
    lowest, highest = limits.INTEGER_BOUNDS
    # Python refuses to convert thousands of digits.
    return len(integer.lstrip("+-")) > _DIGITS or not lowest <= int(integer) <= highest


def too_large(origin: Origin) -> LimitError:
    return LimitError("an integer does not fit in 64 bits", origin)


def _check_depth(document: Document, code: str) -> None:
    depth = 0
    for bracket in _BRACKET.finditer(code):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > limits.DEPTH:
            raise too_deep(document.origin_at(bracket.start()))
        if depth < 0:
            return


def _check_integers(document: Document, code: str) -> None:
    for digits in _MANY_DIGITS.finditer(code):
        start = digits.start() - code.endswith("-", 0, digits.start())
        is_whole = not digits[1] and code[start - 1 : start] in " \t\r\n,:["  # no part of a fraction
        if is_whole and is_past_64_bits(code[start : digits.end()]):
            raise too_large(document.origin_at(start))
