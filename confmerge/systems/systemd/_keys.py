"""The keys that `set` and `unset` take, and the values of each.

systemd passes over a line with a wrong name or value, and only logs that. So a setting can be changed only if
it is listed here. Each pattern admits a part of what its `config_parse_*` in src/core/load-fragment.c takes.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum, auto

from ..._load.config import NO_SUCH_KEY
from ..._model.errors import ArgumentError, MissingKeyError
from ..._model.keys import Key, format_key
from ..._model.tuples import NamedTuple
from ._settings import COMMANDS, ENVIRONMENT, FILES, FROM_FILES, TYPES, UNSET, VARIABLE, WORKING_DIRECTORY


class SettingShape(Enum):
    SINGLE = auto()  # the last line decides
    LIST = auto()  # lines add up, and an empty one clears the list
    VARIABLE = auto()


class ValueSyntax(NamedTuple):
    description: str
    accepts: Callable[[str], object]


def _one_of(*words: str) -> ValueSyntax:
    return ValueSyntax(f"one of {', '.join(words)}", words.__contains__)


def _matching(description: str, pattern: str) -> ValueSyntax:
    return ValueSyntax(description, re.compile(pattern, re.ASCII).fullmatch)


def _between(least: int, most: int) -> ValueSyntax:
    def accepts(text: str) -> bool:
        return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,9}", text)) and least <= int(text) <= most

    return ValueSyntax(f"a number from {least} to {most}", accepts)


def _limit(description: str, pattern: str) -> ValueSyntax:
    def size(text: str) -> float:
        return float(text.rstrip("KMGT")) * 1024.0 ** ("KMGT".find(text[-1]) + 1)

    def accepts(text: str) -> bool:
        found = re.fullmatch(rf"(0|infinity|{pattern})(?::(0|infinity|{pattern}))?", text)
        return bool(found and size(found[1]) <= size(found[2] or found[1]))

    return ValueSyntax(f"{description}, infinity, or SOFT:HARD with SOFT at most HARD", accepts)


_COUNT = "[1-9][0-9]{0,17}"
_BYTES = f"{_COUNT}|[1-9][0-9]{{0,8}}[KMG]|[1-9][0-9]{{0,5}}T"
_SHARE = "(?:100|[1-9][0-9]?)%"
_SPAN = r"\d{1,6}(?:\.\d{1,3})?(?:us|ms|s|sec|m|min|h|d|w)"
_TIME = _matching(
    "a time such as 90, 5s or 1min 30s, or infinity", rf"\d{{1,9}}|infinity|{_SPAN}(?: ?{_SPAN}){{0,4}}"
)
_MEMORY = f"{_BYTES}|{_SHARE}|infinity"
_SIZE = "a size such as 512M or 80%, or infinity"
_BOOLEAN = _one_of("yes", "no", "true", "false", "on", "off", "1", "0")
_TEXT = _matching("a text, with %% for a percent sign", r"(?:[^%]|%[%nNpPiIjJH])+")

# The settings of which the last line decides. None stands for a value that `UnitReader` judges.
SINGLES: dict[Key, ValueSyntax | None] = {
    WORKING_DIRECTORY: None,
    ("Unit", "Description"): _TEXT,
    **{
        ("Service", name): syntax
        for names, syntax in {
            "Type": _one_of(*TYPES),
            "Restart": _one_of(
                "no", "always", "on-success", "on-failure", "on-abnormal", "on-abort", "on-watchdog"
            ),
            "RestartSec TimeoutStartSec TimeoutStopSec": _TIME,
            "KillMode": _one_of("control-group", "mixed", "process"),
            "OOMPolicy": _one_of("continue", "stop", "kill"),
            "OOMScoreAdjust": _between(-1000, 1000),
            "Nice": _between(-20, 19),
            "CPUWeight IOWeight": _between(1, 10000),
            "CPUQuota": _matching("a share such as 150%", "[1-9][0-9]{0,5}%"),
            "TasksMax": _matching(
                "a number, a share such as 15%, or infinity", f"{_COUNT}|{_SHARE}|infinity"
            ),
            "MemoryHigh MemoryMax": _matching(_SIZE, _MEMORY),
            "MemoryMin MemoryLow MemorySwapMax": _matching(_SIZE, f"0|{_MEMORY}"),
            "LimitNOFILE LimitNPROC": _limit("a number", _COUNT),
            "LimitCORE LimitMEMLOCK LimitSTACK": _limit("a size such as 64M", _BYTES),
            "Delegate RemainAfterExit": _BOOLEAN,
            "SyslogIdentifier": _TEXT,
        }.items()
        for name in names.split()
    },
}
OTHER_COMMANDS: list[Key] = [
    ("Service", f"Exec{name}")
    for name in ("Condition", "StartPre", "StartPost", "Reload", "Stop", "StopPost")
]
LISTS: list[Key] = [COMMANDS, ENVIRONMENT, FILES, UNSET, *OTHER_COMMANDS]


class UnitKey(NamedTuple):
    """A key in full. `setting` is a section and a name, and `below` is a variable's name or indexes."""

    shape: SettingShape
    setting: Key
    below: Key = ()

    @property
    def path(self) -> Key:
        return (*self.setting, *self.below)

    def __str__(self) -> str:
        return format_key(self.path)


def unit_key(asked: Key) -> UnitKey:
    """Complete a key. Its section may be left out, and a name in capitals stands for a variable."""
    if len(asked) == 1 and re.fullmatch("[A-Z_][A-Z0-9_]*", str(asked[0])):
        asked = (*ENVIRONMENT, *asked)
    for setting in [*SINGLES, *LISTS, FROM_FILES]:
        for name in (setting, setting[1:]):
            if asked[: len(name)] == name:
                return _with_parts_below(setting, asked[len(name) :])
    if "Arguments" in asked[:2]:
        help = "change Service.ExecStart, or the variable that `confmerge explain` names"
        raise ArgumentError("Process.Arguments is made from other settings, and has no line", help=help)
    names = {str(setting[1]).lower(): setting[1] for setting in [*SINGLES, *LISTS]}
    meant = next((names[part.lower()] for part in map(str, asked) if part.lower() in names), None)
    help = (
        "write a variable as Environment.NAME; for a setting that `set` does not know, use `systemctl edit`"
    )
    message = f"{format_key(asked)} is no setting of a service that confmerge can judge"
    raise MissingKeyError(message, code=NO_SUCH_KEY, help=f"did you mean {meant}?" if meant else help)


def _with_parts_below(setting: Key, below: Key) -> UnitKey:
    if setting in (ENVIRONMENT, FROM_FILES):
        if len(below) == 1 and VARIABLE.fullmatch(str(below[0])):
            return UnitKey(SettingShape.VARIABLE, setting, below)
        if below or setting == FROM_FILES:
            help = "a name has letters, digits and _, and starts with no digit"
            raise ArgumentError(f"{format_key((*setting, *below))} names no variable", help=help)
    most_indexes = 2 if setting == COMMANDS else int(setting in LISTS)
    if len(below) > most_indexes or not all(isinstance(part, int) and part >= 0 for part in below):
        message = f"no such key: {format_key((*setting, *below))}"
        raise MissingKeyError(message, code=NO_SUCH_KEY, help=f"change {format_key(setting)}")
    return UnitKey(SettingShape.LIST if setting in LISTS else SettingShape.SINGLE, setting, below)
