"""The forms that the kubelet demands of values whose Go type does not say it all."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction

from ...._formats.durations import parse_duration
from ...._formats.go_values import parse_bool, parse_sloppy_ip
from ...._formats.quantities import parse_quantity
from ..._value_forms import Form
from ..defaulting import nanoseconds


def one_of(*choices: str, or_empty: bool = False) -> Form:
    wording = " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
    return Form(wording, lambda value: value in choices or (or_empty and value == ""), choices)


def between(low: int, high: int) -> Form:
    return Form(f"a number from {low} to {high}", lambda number: low <= number <= high)


def at_least(low: int) -> Form:
    return Form(f"a number of {low} or more", lambda number: number >= low)


def lasting(least: str, most: str = "", *, or_zero: bool = False) -> Form:
    """A duration within these limits."""

    def fits(duration: str) -> bool:
        length = nanoseconds(duration)
        is_within = nanoseconds(least) <= length and (not most or length <= nanoseconds(most))
        return is_within or (or_zero and length == 0)

    wording = f"a duration from {least} to {most}" if most else f"a duration of {least} or more"
    return Form(f"0s, or {wording}" if or_zero else wording, fits)


def amount_of(quantity: str | float) -> Fraction | None:
    """The amount of a quantity, or None if it is malformed. Some keys also take a number."""
    return parse_quantity(str(quantity))


def percentage_of(text: str) -> float | None:
    """`parsePercentage` in pkg/kubelet/eviction/helpers.go. None for a text that is no percentage."""
    found = re.fullmatch(r"([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)%+", text)
    return float(found[1]) if found else None


def quantity(wording: str, holds: Callable[[Fraction], bool]) -> Form:
    return Form(wording, lambda text: (amount := amount_of(text)) is not None and holds(amount))


def quantity_or_percentage(amounts: Form, wording: str, holds: Callable[[float], bool]) -> Form:
    def fits(text: str) -> object:
        return amounts.fits(text) if (percentage := percentage_of(text)) is None else holds(percentage)

    return Form(f"{amounts.wording}, or {wording}", fits)


QUANTITY = quantity("a quantity such as 500m, 100Mi or 1G", lambda amount: amount >= 0)
POSITIVE_QUANTITY = quantity("a quantity above zero, such as 100Mi or 1G", lambda amount: amount > 0)
POSITIVE_DURATION = Form("a duration above zero", lambda duration: nanoseconds(duration) > 0)
DURATION_TEXT = Form(
    "a duration such as 1m30s", lambda text: (length := parse_duration(text)) is not None and length >= 0
)
BOOLEAN_TEXT = Form('"true" or "false"', lambda text: parse_bool(text) is not None)
IP_ADDRESS = Form("an IP address", lambda text: parse_sloppy_ip(text) is not None)
NOT_EMPTY = Form("a value that is not empty", bool)
