"""Read a flag's text as the value that a config file would have for it.

Each parser follows the `Set` method of a flag's type: in pflag, in k8s.io/component-base's cli/flag, or in
Kubernetes' pkg/util/flag. It raises `ValueError` for a text that the type refuses.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._formats.durations import parse_duration
from ..._formats.go_values import parse_bool, parse_sloppy_ip
from ..._formats.quantities import parse_quantity
from ..._model.tuples import NamedTuple
from .._value_forms import FORMS
from .builds import Flag

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class FlagType(NamedTuple):
    wording: str  # completes "--flag takes ..."
    parse: Callable[[str], Any]


def _demand(condition: object) -> None:
    if not condition:
        raise ValueError


def _boolean(text: str) -> bool:
    if (value := parse_bool(text)) is None:
        raise ValueError
    return value


def _whole(low: int, high: int) -> FlagType:
    def parse(text: str) -> int:
        _demand(re.fullmatch(r"[+-]?\w+" if low < 0 else r"\w+", text, re.ASCII))
        is_octal = re.fullmatch(r"[+-]?0[\d_]+", text)  # to Go, as to C
        number = int(text, 8 if is_octal else 0)
        _demand(low <= number <= high)
        return number

    return FlagType("a whole number", parse)


def _level(text: str) -> int:
    _demand(text.isascii() and text.isdigit() and int(text) < 2**31)
    return int(text)


def _duration(text: str) -> str:
    _demand(parse_duration(text) is not None)
    return text


def _quantity(text: str) -> str:
    _demand(parse_quantity(text) is not None)
    return text


def _address(text: str) -> str:
    _demand(not text or parse_sloppy_ip(text) is not None)
    return text


def _strings(text: str) -> list[str]:
    """pflag reads a list as one line of CSV, in which a quote may only enclose a whole item."""
    item = r'("([^"]|"")*"|[^",]*)'
    _demand(re.fullmatch(f"{item}(,{item})*", text))
    return next(csv.reader([text]), []) if '"' in text else text.split(",") if text else []


def _pair(item: str, separator: str) -> tuple[str, str]:
    name, found, value = item.partition(separator)
    _demand(found)
    return name.strip(), value.strip()


def _pairs(separator: str, text: str) -> list[tuple[str, str]]:
    return [_pair(item, separator) for item in text.split(",") if item]


def _map(separator: str, text: str) -> dict[str, str]:
    return dict(_pairs(separator, text))


def _labels(text: str) -> dict[str, str]:
    """`ConfigurationMap` takes a name without `=` too, and gives it an empty value."""
    return dict(_pair(item if "=" in item else f"{item}=", "=") for item in text.split(",") if item)


def _switches(text: str) -> dict[str, bool]:
    return {name: _boolean(value) for name, value in _pairs("=", text)}


def _headers(text: str) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for name, value in _pairs(":", text):
        headers.setdefault(name, []).append(value)
    return headers


def _modules(text: str) -> list[dict[str, Any]]:
    pairs = [item.split("=") for item in text.split(",") if item]
    _demand(all(len(pair) == 2 and pair[0] for pair in pairs))
    return [{"filePattern": pattern, "verbosity": _level(level)} for pattern, level in pairs]


def _taints(text: str) -> list[dict[str, str]]:
    """`ParseTaints` in pkg/util/taints. An item that ends in `-` removes a taint, so here it does nothing."""
    taints: list[dict[str, str]] = []
    for item in text.split(",") if text else ():
        setting, colon, effect = item.removesuffix("-").partition(":")
        key, _, value = setting.partition("=") if colon else (setting, "", "")
        _demand(FORMS["<label-name>"].fits(key) and FORMS["<label-value>"].fits(value))
        _demand(effect in _EFFECTS or (item.endswith("-") and not colon))
        if not item.endswith("-"):
            _demand(all((taint["key"], taint["effect"]) != (key, effect) for taint in taints))
            taints.append({"key": key, **({"value": value} if value else {}), "effect": effect})
    return taints


def _reservations(text: str) -> list[dict[str, Any]]:
    reservations = []
    for item in text.split(";") if text else ():
        node, _, rest = item.partition(":")
        pairs = [limit.partition("=") for limit in rest.split(",")]
        _demand(re.fullmatch(r"[+-]?[0-9]+", node))
        _demand(all(FORMS["<memory>"].fits(name) for name, _, _ in pairs))
        limits = {name: _quantity(amount) for name, _, amount in pairs}
        reservations.append({"numaNode": int(node), "limits": limits})
    return reservations


_STRING = FlagType("a string", str)
_BOOLEAN = FlagType("true or false", _boolean)
_BY_TYPE = {
    "bool": _BOOLEAN,
    "int": _whole(-(2**63), 2**63 - 1),
    "int32": _whole(-(2**31), 2**31 - 1),
    "int64": _whole(-(2**63), 2**63 - 1),
    "uint": _whole(0, 2**64 - 1),
    "uint32": _whole(0, 2**32 - 1),
    "uint64": _whole(0, 2**64 - 1),
    "float": FlagType("a number", float),
    "duration": FlagType("a duration, such as 1m30s", _duration),
    "quantity": FlagType("a quantity, such as 512Ki", _quantity),
    "ip": FlagType("an IP address", _address),
    "strings": FlagType("a list with commas, and without stray quotes", _strings),
    "mapStringString": FlagType("pairs such as a=1,b=2", partial(_map, "=")),
    "mapStringBool": FlagType("pairs such as A=true,B=false", _switches),
    "colonSeparatedMultimapStringString": FlagType("pairs such as a:1,b:2", _headers),
}
_THRESHOLDS = FlagType("pairs such as memory.available<100Mi,nodefs.available<10%", partial(_map, "<"))
# For these flags, the type's name in `kubelet --help` does not say how the text is read.
_BY_NAME = {
    "--v": FlagType("a whole number", _level),
    "--vmodule": FlagType("pairs such as pattern=4", _modules),
    "--version": _STRING,
    "--eviction-hard": _THRESHOLDS,
    "--eviction-soft": _THRESHOLDS,
    "--cpu-manager-policy-options": FlagType(
        "one pair such as a=true", lambda text: dict([_pair(text, "=")])
    ),
    "--node-labels": FlagType("labels such as a=1,b=2", _labels),
    "--reserved-memory": FlagType("a NUMA node and its limits, such as 0:memory=1Gi", _reservations),
    "--register-with-taints": FlagType(
        f"taints such as example.com/gpu=true:NoSchedule, each once, and each with {' or '.join(_EFFECTS)}",
        _taints,
    ),
}


def flag_type(name: str, flag: Flag) -> FlagType:
    """How a flag's text is read. A type that we do not know takes any text."""
    return _BY_NAME.get(name) or (_BOOLEAN if flag.is_switch else _BY_TYPE.get(flag.type, _STRING))
