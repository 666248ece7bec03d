"""`Rules` and `by_key`: the rules that users write, whose strategies may be any function."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from functools import partial
from inspect import signature
from typing import Any, NoReturn

from .display import short_repr
from .errors import ArgumentError
from .rules import DEFAULT_STRATEGIES, ByKey, Rule, RuleSet, rules_by_pattern
from .strategies import STRATEGIES, Strategy

_RULES_IN_REPR = 3


def by_key(*fields: str) -> ByKey:
    """Merge arrays of tables by identity: tables that agree on `fields` merge, others are appended.

    >>> rules = Rules({"ports": by_key("id")})
    >>> merge({"ports": [{"id": 1, "tls": False}]}, {"ports": [{"id": 1, "tls": True}]}, rules=rules)["ports"]
    [{'id': 1, 'tls': True}]
    """
    if not fields or not all(isinstance(field, str) for field in fields):
        raise ArgumentError("by_key takes one or more field names, as in by_key('dst', 'metric')")
    return ByKey(fields)


class Rules(RuleSet):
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
        super().__init__(rules, base=base)

    def __repr__(self) -> str:
        if self is _DEFAULT:
            return "Rules.default()"
        rules = list(rules_by_pattern(self).items())[::-1]  # the rule that wins comes first
        shown = [f"{pattern}: {_name_of(strategy)}" for pattern, strategy in rules[:_RULES_IN_REPR]]
        if rest := rules[_RULES_IN_REPR:]:
            shown.append(f"and {len(rest)} more")
        return short_repr(self, ", ".join(shown) or "with no pattern")

    @staticmethod
    def default() -> Rules:
        """containerd 2.x's rules, which `load` applies by default to files that may be containerd's."""
        return _DEFAULT

    def _checked(self, pattern: str, strategy: Rule) -> Rule:
        """Return a user's strategy, or raise `ArgumentError` if it cannot be used."""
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

    def _picklable(self, pattern: str, strategy: Rule) -> Rule:
        try:
            pickle.dumps(strategy)
        except Exception:  # a user's callable may raise anything
            return partial(_lost_function, pattern)
        return strategy


def _name_of(strategy: Rule) -> str:
    """A strategy's name. A callable's own `repr` is not used, since it may show the values that it holds."""
    if isinstance(strategy, (str, ByKey)):
        return str(strategy)
    return getattr(strategy, "__name__", type(strategy).__name__)


def _lost_function(pattern: str, earlier: Any, later: Any) -> NoReturn:
    """Stands in for a function that could not be pickled.

    It raises when it is called, since any other strategy would give a wrong value.
    """
    raise ArgumentError(
        f"the function that merges {pattern} could not be pickled with its Config",
        help="pass rules=, or define the function at the top level of a module",
    )


_DEFAULT = Rules(DEFAULT_STRATEGIES)
