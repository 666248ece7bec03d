"""Rules: which strategy merges which keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, Union

from .errors import ArgumentError
from .key_patterns import ANY_KEYS, KeyPattern, format_pattern, matches, names_in, parse_pattern
from .keys import Key
from .strategies import Strategy
from .tuples import NamedTuple


class ByKey(NamedTuple):
    """The strategy that `by_key` returns."""

    fields: tuple[str, ...]

    def __repr__(self) -> str:
        return f"by_key({', '.join(map(repr, self.fields))})"


StrategyName = Literal["merge", "replace", "append", "prepend", "union", "ignore-empty"]
Rule = Union[StrategyName, ByKey, Strategy, Callable[[Any, Any], Any]]


class RuleSet:
    """Key patterns, each with a strategy. The public `Rules` documents them, and checks what users give.

    Our own loads use this class, since `Rules` needs two modules that are slow to import.
    """

    def __init__(self, rules: Mapping[str, Rule] | None = None, *, base: RuleSet | None = None) -> None:
        own = [(parse_pattern(text), self._checked(text, rule)) for text, rule in (rules or {}).items()]
        own.sort(key=lambda rule: (sum(isinstance(part, str) for part in rule[0]), ANY_KEYS not in rule[0]))
        self._rules: list[tuple[KeyPattern, Rule]] = own[::-1] + (base._rules if base else [])

    def strategy_for(self, key: Key) -> Rule:
        """The strategy at a key. Array indexes do not count as keys."""
        rule = rule_at(self, key)
        return "merge" if rule is None else rule

    def _checked(self, pattern: str, strategy: Rule) -> Rule:
        """Our own strategies need no check."""
        return strategy

    def _picklable(self, pattern: str, strategy: Rule) -> Rule:
        """Our own strategies can all be pickled."""
        return strategy


# These are functions and not methods, so that the public class `Rules` does not show them.


def check_rules(rules: RuleSet | None) -> None:
    """Refuse a `rules=` argument of the wrong type."""
    if not isinstance(rules, (RuleSet, type(None))):
        raise ArgumentError("rules must be a confmerge.Rules", help="write rules=Rules({...})")


def rule_at(rules: RuleSet, key: Key) -> Rule | None:
    """The strategy of the best pattern that matches a key, if any does."""
    names = names_in(key)
    return next((strategy for pattern, strategy in rules._rules if matches(pattern, names)), None)


def rules_by_pattern(rules: RuleSet) -> dict[str, Rule]:
    """Map each pattern, as text, to its strategy."""
    return {format_pattern(pattern): strategy for pattern, strategy in reversed(rules._rules)}


def picklable(rules: RuleSet) -> RuleSet:
    """The same rules, with a stand-in for each function that pickle cannot store, such as a lambda."""
    stored = RuleSet()
    for pattern, strategy in rules._rules:
        stored._rules.append((pattern, rules._picklable(format_pattern(pattern), strategy)))
    return stored


# containerd merges these keys as Go struct fields, where a zero value means "not set".
OWN_SCALARS: dict[str, type] = {
    **dict.fromkeys(["root", "state", "temp", "plugin_dir", "cgroup.path"], str),
    **dict.fromkeys(["version", "oom_score"], int),
    **dict.fromkeys(["grpc.address", "ttrpc.address", "debug.address", "metrics.address"], str),
    **dict.fromkeys(["grpc.uid", "grpc.gid", "ttrpc.uid", "ttrpc.gid", "debug.uid", "debug.gid"], int),
    **dict.fromkeys(["grpc.max_recv_message_size", "grpc.max_send_message_size"], int),
    **dict.fromkeys(["grpc.tcp_address", "grpc.tcp_tls_ca", "grpc.tcp_tls_cert", "grpc.tcp_tls_key"], str),
    **dict.fromkeys(["grpc.tcp_tls_common_name", "debug.level", "debug.format"], str),
    **dict.fromkeys(["debug.log_trace_id", "metrics.grpc_histogram"], bool),
}
# containerd 2.x's rules.
DEFAULT_STRATEGIES: dict[str, StrategyName] = {
    **dict.fromkeys(OWN_SCALARS, "ignore-empty"),
    "disabled_plugins": "union",
    "required_plugins": "union",
    "proxy_plugins.*": "replace",
    "stream_processors.*": "replace",
}
DEFAULT_RULES = RuleSet(DEFAULT_STRATEGIES)
