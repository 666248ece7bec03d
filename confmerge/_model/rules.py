"""Rules: which strategy merges which keys."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from typing import Any, NamedTuple, NoReturn, Union

from .errors import ArgumentError
from .keys import BARE, Key, format_key, split_key, unquote
from .strategies import STRATEGIES, Strategy


class ByKey(NamedTuple):
    """The strategy that `by_key` returns."""

    fields: tuple[str, ...]


Rule = Union[str, ByKey, Strategy, Callable[[Any, Any], Any]]
_ANY_KEY, _ANY_KEYS = 1, 2  # `*` and `**`; a quoted "*" stays a string
_Pattern = tuple[Union[str, int], ...]


def by_key(*fields: str) -> ByKey:
    """Merge arrays of tables by identity: tables that agree on `fields` merge, others are appended.

    >>> rules = Rules({"ports": by_key("id")})
    >>> merge({"ports": [{"id": 1, "tls": False}]}, {"ports": [{"id": 1, "tls": True}]}, rules=rules)["ports"]
    [{'id': 1, 'tls': True}]
    """
    if not fields or not all(isinstance(field, str) for field in fields):
        raise ArgumentError("by_key takes one or more field names, as in by_key('dst', 'metric')")
    return ByKey(fields)


class Rules:
    """Key patterns, each with the strategy for a key that two layers both set.

    In a pattern, `*` is one key and `**` any number of keys. Where several match, the one with the
    most literal keys wins, then the later one. `base` applies where none matches; without it,
    tables merge and everything else is replaced.

    >>> merge({"a": {"tags": [1]}}, {"a": {"tags": [2]}}, rules=Rules({"*.tags": "append"})).value("a.tags")
    [1, 2]
    """

    def __init__(self, rules: Mapping[str, Rule] | None = None, *, base: Rules | None = None) -> None:
        if not isinstance(rules, (Mapping, type(None))) or not isinstance(base, (Rules, type(None))):
            raise ArgumentError("Rules takes a mapping of patterns to strategies, and other Rules as base")
        own = [(_parse_pattern(text), _checked(text, strategy)) for text, strategy in (rules or {}).items()]
        own.sort(key=lambda rule: (sum(isinstance(part, str) for part in rule[0]), _ANY_KEYS not in rule[0]))
        self._rules: list[tuple[_Pattern, Rule]] = own[::-1] + (base._rules if base else [])

    @staticmethod
    def default() -> Rules:
        """containerd 2.x's rules, which `load` applies to TOML files when none are given."""
        return _DEFAULT

    def strategy_for(self, key: Key) -> Rule:
        """The strategy at a key. Array indexes do not count as keys."""
        rule = rule_at(self, key)
        return "merge" if rule is None else rule


# What our own modules need of rules. They are functions, so that the public class does not show them.


def check_rules(rules: Rules | None) -> None:
    """Refuse a caller's `rules=` of the wrong type."""
    if not isinstance(rules, (Rules, type(None))):
        raise ArgumentError("rules must be a confmerge.Rules", help="write rules=Rules({...})")


def rule_at(rules: Rules, key: Key) -> Rule | None:
    """The strategy of the best pattern that matches a key, if any does."""
    names = tuple(part for part in key if isinstance(part, str))
    return next((strategy for pattern, strategy in rules._rules if _matches(pattern, names)), None)


def rules_by_pattern(rules: Rules) -> dict[str, Rule]:
    """Each pattern as text, with its strategy."""
    return {_format_pattern(pattern): strategy for pattern, strategy in reversed(rules._rules)}


def picklable(rules: Rules) -> Rules:
    """The same rules, with a stand-in for each function that pickle cannot store, such as a lambda."""
    stored = Rules()
    for pattern, strategy in rules._rules:
        try:
            pickle.dumps(strategy)
        except Exception:  # a user's callable may raise anything
            stored._rules.append((pattern, partial(_lost_function, _format_pattern(pattern))))
        else:
            stored._rules.append((pattern, strategy))
    return stored


def _lost_function(pattern: str, earlier: Any, later: Any) -> NoReturn:
    """Fail when the function is needed, since any other strategy would give a wrong value."""
    raise ArgumentError(
        f"the function that merges {pattern} could not be pickled with its Config",
        help="pass rules=, or define the function at the top level of a module",
    )


def _format_pattern(pattern: _Pattern) -> str:
    return ".".join("*" * part if isinstance(part, int) else format_key((part,)) for part in pattern)


def _parse_pattern(text: str) -> _Pattern:
    parts = split_key(text, rf"{BARE}|\*\*?") if isinstance(text, str) else []
    if not parts or any(part[0] == "[" for part in parts):
        raise ArgumentError(f"the pattern {text!r} must be a dotted key, with no array index")
    wildcards = {"*": _ANY_KEY, "**": _ANY_KEYS}
    return tuple(wildcards.get(part) or unquote(part) for part in parts)


def _checked(pattern: str, strategy: Rule) -> Rule:
    if strategy is by_key:
        raise ArgumentError(f"by_key needs its fields for {pattern!r}, as in by_key('dst')")
    if callable(strategy):
        try:
            signature(strategy).bind(None, None)
        except TypeError:
            raise ArgumentError(f"the function for {pattern!r} must take (earlier, later)") from None
        except ValueError:
            pass  # some built-ins, such as max, have no signature
    elif not isinstance(strategy, (ByKey, Strategy)) and strategy not in list(STRATEGIES):
        raise ArgumentError(
            f"unknown strategy {strategy!r} for {pattern!r}",
            help=f"use one of {', '.join(STRATEGIES)}, by_key(...), or a function",
        )
    return strategy


def _matches(pattern: _Pattern, names: tuple[str, ...]) -> bool:
    if _ANY_KEYS not in pattern and len(pattern) != len(names):
        return False
    reached = {0}  # how many names the pattern so far can have used
    for part in pattern:
        if part == _ANY_KEYS:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {used + 1 for used in reached if used < len(names) and part in (_ANY_KEY, names[used])}
        if not reached:
            return False
    return len(names) in reached


# Go merges these as struct fields, where a zero value means "not set".
_OWN_SCALARS = {
    "": "version root state temp plugin_dir oom_score",
    "grpc.": "address uid gid max_recv_message_size max_send_message_size "
    "tcp_address tcp_tls_ca tcp_tls_cert tcp_tls_key tcp_tls_common_name",
    "ttrpc.": "address uid gid",
    "debug.": "address uid gid level format log_trace_id",
    "metrics.": "address grpc_histogram",
    "cgroup.": "path",
}
_DEFAULT = Rules(
    {table + name: "ignore-empty" for table, names in _OWN_SCALARS.items() for name in names.split()}
    | {
        "disabled_plugins": "union",
        "required_plugins": "union",
        "proxy_plugins.*": "replace",
        "stream_processors.*": "replace",
    }
)
