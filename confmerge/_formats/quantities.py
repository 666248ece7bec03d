"""Parse quantities such as `500m` and `1Gi`, as `ParseQuantity` in k8s.io/apimachinery does."""

from __future__ import annotations

import re
from fractions import Fraction

# The digits may be left out, so `Mi` is zero. The limits on lengths only keep the arithmetic small.
_QUANTITY = re.compile(
    r"(?=.)(?P<sign>[+-]?)0*(?P<whole>[0-9]{0,99})(?:\.(?P<fraction>[0-9]{0,99}))?"
    r"(?:(?P<binary>[KMGTPE])i|(?P<decimal>[numkMGTPE])|[eE](?P<exponent>[+-]?[0-9]{1,3}))?"
)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


def parse_quantity(text: str) -> Fraction | None:
    """A quantity's amount, or None if Kubernetes refuses the text."""
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    digits = int(f"{found['sign']}0{found['whole']}{found['fraction'] or ''}")
    return digits * Fraction(10) ** _scale(found) * (1 << _bits(found))


def is_int64_quantity(text: str) -> bool:
    """Whether `AsInt64` gives a quantity's amount.

    It does so only if the parser has kept the amount as an integer. That rules out `1.5Gi`, whose amount is
    a whole number too.
    """
    if not (found := _QUANTITY.fullmatch(text)):
        return False
    digits = max(len(found["whole"]), 1) + len(found["fraction"] or "")
    room = 14 - _bits(found) * 3 // 10 if found["binary"] else 18
    return _scale(found) >= 0 and digits <= room and -(2**63) <= (parse_quantity(text) or 0) < 2**63


def _scale(found: re.Match[str]) -> int:
    """The power of ten by which a quantity's digits are multiplied."""
    power = _POWERS_OF_TEN.get(found["decimal"]) or int(found["exponent"] or 0)
    return power - len(found["fraction"] or "")


def _bits(found: re.Match[str]) -> int:
    return 10 * ("KMGTPE".index(found["binary"]) + 1) if found["binary"] else 0
