"""Values that the kubelet cannot decode, keys that it does not know, and drop-ins that it does not read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from ...._checks.findings import Finding, finding
from ...._checks.shared_codes import UNKNOWN_KEY, UNUSABLE_VALUE
from ...._checks.skipped_files import FILE_NOT_READ
from ...._model.errors import WRONG_TYPE, Origin
from ...._model.keys import Key, format_key
from ...._model.suggestions import REMEMBERED_NAMES, fold, nearest_name
from ...._model.tree import Traced
from ..._key_types import KeyType
from ..builds import any_version, known_since_until
from ..decoding import Mistyped
from ..in_force import Startup
from .rules import NO_START, SETTINGS_CONFLICT

ALPHA_VARIABLE, ALPHA_MINORS = "KUBELET_CONFIG_DROPIN_DIR_ALPHA", (28, 29)
# kubeadm and kubectl leave these in a file, and they set nothing.
_OF_ANY_OBJECT = [("metadata",)]


def wrong_types(startup: Startup) -> Iterator[Finding]:
    for bad in startup.mistyped:
        message = f"{NO_START.wording}: {format_key(bad.key)} takes {bad.wanted.wording}"
        yield finding(WRONG_TYPE, bad.traced.origin, message, _help_for_type(bad))


def _help_for_type(bad: Mistyped) -> str:
    value, wanted = bad.traced.value, bad.wanted
    if value is None:
        return "give it a value, or remove the line"
    if wanted.name == "list" and not bad.traced.is_table:
        return "put the value in brackets: [...]"
    if wanted.name == "duration" and re.fullmatch(r"[0-9.]+", str(value)):
        return "add a unit: s, m or h"
    if wanted.name == "string" and isinstance(value, (bool, int, float)):
        kind = "a boolean" if isinstance(value, bool) else "a number"
        return f"put it in quotes, since without them it is {kind}"
    is_quoted = isinstance(value, str) and re.fullmatch(r"(?i)true|false|-?[0-9.]+", value)
    if wanted.kind in (bool, int, float) and is_quoted:
        return "remove the quotes"
    return "give another value"


def unknown_keys(startup: Startup) -> Iterator[Finding]:
    """The kubelet logs an unknown key of the main file, passes over one of a drop-in, and starts."""
    for tree in startup.load.file_trees:
        for key, traced in _unknown(tree, startup.build.keys, (), startup.load.in_drop_in(tree)):
            help = _help_for_key(tuple(part for part in key if isinstance(part, str)), startup.build.minor)
            is_null = traced.value is None and not help
            if key not in _OF_ANY_OBJECT and not is_null and (help or startup.build.is_recorded):
                message = f"the kubelet ignores the unknown key {format_key(key)}"
                help = help or "remove it, or check the KubeletConfiguration reference"
                yield finding(UNKNOWN_KEY, traced.origin, message, help)


def _unknown(traced: Traced, wanted: KeyType, key: Key, ignores_case: bool) -> Iterator[tuple[Key, Traced]]:
    if not wanted.takes(traced.value):
        return
    fields = {str(name).lower(): name for name in wanted.members}
    for part, child in traced.children():
        # `miscased-key` reports a key that only a drop-in may spell so, and one that starts with a capital.
        is_miscased = wanted.name == "table" and (ignores_case or part[:1].isupper())
        if inner := wanted.find((fields.get(part.lower(), part) if is_miscased else part,)):
            yield from _unknown(child, inner, (*key, part), ignores_case)
        else:
            yield (*key, part), child


def _help_for_key(key: tuple[str, ...], minor: int) -> str | None:
    if "." not in key[-1] and (versions := known_since_until("keys", ".".join(key))):
        first, removed_in = versions
        is_early = minor < int(first.removeprefix("1."))
        return f"only kubelet {first} and later have it" if is_early else f"kubelet {removed_in} removed it"
    return _nearest_place(key)


@lru_cache(maxsize=REMEMBERED_NAMES)
def _nearest_place(key: tuple[str, ...]) -> str | None:
    """Help for a key that is misspelt, under the wrong parent, or named after its flag."""
    *parent, name = key
    places = _places()
    beside = [known for known, keys in places.items() if (*parent, known) in keys]
    if "." in name and name.partition(".")[0] in beside:
        return "a dot nests nothing in YAML, so write a level for each dot"
    if name in places and (elsewhere := places[name][0]) != key:
        return f"it belongs {f'under {format_key(elsewhere[:-1])}' if elsewhere[1:] else 'at the top level'}"
    flags = {fold(flag): flag for flag in any_version().flags}
    if not parent and fold(name) not in map(fold, beside) and (flag := flags.get(fold(name))):
        own = any_version().flags[flag].key
        return f"did you mean {format_key(own)}?" if own else f"only the flag {flag} sets this"
    if near := nearest_name(name, beside):
        return f"did you mean {near}?"
    near = nearest_name(name.rpartition(".")[2], places, 0.85)
    return near and f"did you mean {format_key(places[near][0])}, with a level for each dot?"


@cache
def _places() -> dict[str, list[Key]]:
    """For each name of a field, the keys that end in it, shortest first and without indexes."""
    places: dict[str, list[Key]] = {}
    for key, _ in sorted(any_version().keys.walk(), key=lambda pair: len(pair[0])):
        if key and isinstance(key[-1], str) and key[-1] != "*":
            places.setdefault(key[-1], []).append(tuple(part for part in key if isinstance(part, str)))
    return places


def drop_in_support(startup: Startup) -> Iterator[Finding]:
    """Report drop-ins that this version does not read, or reads only in part or with a variable."""
    load, flag = startup.load, startup.flag("--config-dir")
    if flag and flag.value and startup.build.minor in ALPHA_MINORS and load.service and load.is_command_known:
        if ALPHA_VARIABLE not in load.service.variables:
            message = f"{NO_START.wording}: --config-dir needs the variable {ALPHA_VARIABLE}"
            yield finding(SETTINGS_CONFLICT, flag.origin, message, "set it, to any value, in the unit")
    elif "--config-dir" not in startup.build.flags and not load.flag("--config-dir"):
        for tree in filter(load.in_drop_in, load.file_trees):
            message = "the kubelet does not read this file: it has no --config-dir before 1.28"
            yield finding(FILE_NOT_READ, Origin(tree.source.name), message, "move its keys to the main file")
    if line := startup.unread_resolv_conf:
        message = "the kubelet ignores resolvConf in a drop-in before 1.32"
        yield finding(UNUSABLE_VALUE, line.origin, message, "move it to the main file")
