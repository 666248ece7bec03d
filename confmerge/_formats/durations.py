"""Parse and print durations such as `1m30s`, as Go does."""

from __future__ import annotations

import datetime
import re

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "\u03bcs": 1000, "ms": 10**6, "s": _SECOND}
_UNITS |= {"m": 60 * _SECOND, "h": 3600 * _SECOND}


def parse_duration(text: str) -> int | None:
    """A duration in nanoseconds, or None if Go's `time.ParseDuration` refuses the text."""
    negative = text.startswith("-")
    body = text[1:] if text.startswith(("+", "-")) else text
    if not body:
        return None
    if body == "0":
        return 0
    total = 0
    largest = 2**63 if negative else 2**63 - 1
    for term in re.finditer(r"(?=[\s\S])([0-9]*)(?:\.([0-9]*))?([^0-9.]*)", body):
        whole, fraction, unit = term[1].lstrip("0"), (term[2] or "")[:18], term[3]
        if not (term[1] or fraction) or unit not in _UNITS or len(whole) > 19:
            return None
        total += int(whole or 0) * _UNITS[unit]
        total += int(int(fraction or 0) * (_UNITS[unit] / 10 ** len(fraction)))  # Go uses floats here too
        if total > largest:
            return None
    return -total if negative else total


def format_duration(nanoseconds: int) -> str:
    """A duration as Go's `Duration.String` prints it: `1m30s`, `1.5ms`, `0s`."""
    sign = "-" if nanoseconds < 0 else ""
    size = abs(nanoseconds)
    if 0 < size < _SECOND:
        unit = next(unit for unit in ("ms", "µs", "ns") if size >= _UNITS[unit])
        return sign + _decimal(size, unit)
    minutes, rest = divmod(size, _UNITS["m"])
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return sign + hours + (f"{minutes % 60}m" if minutes else "") + _decimal(rest, "s")


def _decimal(nanoseconds: int, unit: str) -> str:
    whole, fraction = divmod(nanoseconds, _UNITS[unit])
    return f"{whole}.{str(fraction + _UNITS[unit])[1:]}".rstrip("0").rstrip(".") + unit


def parse_timedelta(text: str) -> datetime.timedelta | None:
    """As `parse_duration`, cut down to the microseconds that a `timedelta` holds."""
    nanoseconds = parse_duration(text)
    return None if nanoseconds is None else datetime.timedelta(microseconds=nanoseconds // 1000)
