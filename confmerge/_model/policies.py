"""The rules that a `Config` remembers, and how the rules of several `Config`s apply to one merge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from .errors import ArgumentError, Related
from .keys import Key, format_key, setting_of
from .merge import Layers
from .nulls import delete, is_null, settle_nulls
from .record import Record
from .rules import ByKey, Rule, RuleSet, picklable, rule_at, rules_by_pattern
from .tree import Traced, same
from .tuples import NamedTuple

_HELP = "pass rules= to say which apply, or pass one of the Configs as a plain mapping with to_dict()"


class Policy(NamedTuple):
    """The rules under which one load merged its layers, with the `tree` that resulted."""

    tree: Traced
    rules: RuleSet
    null_deletes: bool = False
    is_guessed: bool = False  # nothing told whose files these are, so another load's rule for a key wins

    def holds(self, key: Key) -> bool:
        """Whether this load has a value for the setting that the key belongs to."""
        return self.tree.find(*setting_of(key)) is not None

    def rule_for(self, key: Key) -> Rule | None:
        """This load's rule for a key. None if the load has neither a rule for the key nor a value there."""
        rule = rule_at(self.rules, key)
        return "merge" if rule is None and self.holds(key) else rule

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.tree, picklable(self.rules), self.null_deletes, self.is_guessed)


class _JointRules:
    """The rules of several policies, taken together.

    Where the policies differ on a key, the policy at index `preferred` wins, and the key is added to
    `disputed`.
    """

    def __init__(self, policies: Sequence[Policy], preferred: int) -> None:
        self._policies = [*policies[preferred:], *policies[:preferred]]
        self.disputed: list[Key] = []

    def strategy_for(self, key: Key) -> Rule:
        given = [(policy, rule) for policy in self._policies if (rule := policy.rule_for(key)) is not None]
        rules = [rule for policy, rule in given if not policy.is_guessed] or [rule for _, rule in given]
        if any(rule != rules[0] for rule in rules):
            self.disputed.append(key)
        return rules[0] if rules else "merge"


def merge_under(policies: Sequence[Policy], trees: Sequence[Traced], record: Record) -> Traced:
    """Merge trees under all the policies. Raise if the result depends on which policy is followed."""
    _refuse_contradictions(policies)
    null_deletes = any(policy.null_deletes for policy in policies)
    rules = _JointRules(policies, 0)
    if null_deletes:
        _refuse_disputed_nulls(policies, trees, rules)
    merged = _merge(trees, rules, null_deletes, record)
    for preferred in range(1, len(policies) if rules.disputed else 0):
        other_rules = _JointRules(policies, preferred)
        other = _merge(trees, other_rules, null_deletes, Record())
        if not same(merged.plain(), other.plain()):
            differing = [key for key in rules.disputed if not _agree(merged, other, key)]
            key = max(differing or rules.disputed, key=len)
            first, second = (_name(joint.strategy_for(key)) for joint in (rules, other_rules))
            related = [Related(found.origin, "set here") for tree in trees if (found := tree.find(*key))]
            raise _conflict(format_key(key), first, second, related)
    return merged


def _merge(trees: Sequence[Traced], rules: _JointRules, null_deletes: bool, record: Record) -> Traced:
    layers = Layers(rules, record, [delete] if null_deletes else [])
    for tree in trees:
        layers.add(tree.copy())
    if null_deletes:
        settle_nulls(layers.tree, (), record, lambda key: isinstance(rules.strategy_for(key), ByKey))
    return layers.tree


def _agree(first: Traced, second: Traced, key: Key) -> bool:
    """Whether two trees have the same value at a key."""
    in_first, in_second = first.find(*key), second.find(*key)
    return same(in_first and in_first.plain(), in_second and in_second.plain())


def _refuse_contradictions(policies: Sequence[Policy]) -> None:
    """Raise if two policies give one pattern different strategies, whatever the layers hold.

    Two functions are let through, since functions cannot be compared.
    """
    for first, second in combinations((rules_by_pattern(policy.rules) for policy in policies), 2):
        for pattern, rule in first.items():
            other = second.get(pattern, rule)
            if rule != other and not (callable(rule) and callable(other)):
                raise _conflict(pattern, _name(rule), _name(other))


def _refuse_disputed_nulls(policies: Sequence[Policy], trees: Sequence[Traced], rules: _JointRules) -> None:
    """Raise if a null would delete a key that belongs to a policy under which null is an ordinary value."""
    keeping = [policy for policy in policies if not policy.null_deletes]
    for tree in trees if keeping else ():
        for key, null in _nulls(tree, (), rules):
            if any(policy.holds(key) for policy in keeping):
                related = [Related(null.origin, "the null")]
                raise _conflict(format_key(key), "a null deletes it", "a null is a value", related)


def _nulls(table: Traced, key: Key, rules: _JointRules) -> Iterator[tuple[Key, Traced]]:
    """Yield the nulls that would delete a key. A null in an array does so only if the items are merged."""
    for name, traced in table.children():
        here = (*key, name)
        if is_null(traced) and table.is_table:
            yield here, traced
        elif traced.is_table or (traced.is_array and isinstance(rules.strategy_for(here), ByKey)):
            yield from _nulls(traced, here, rules)


def _name(rule: Rule) -> str:
    if isinstance(rule, ByKey):
        return repr(rule)
    return f'"{rule}"' if isinstance(rule, str) else getattr(rule, "__name__", "a function")


def _conflict(where: str, first: str, second: str, related: Sequence[Related] = ()) -> ArgumentError:
    message = f"the rules of the Configs conflict at {where}: in one {first}, and in another {second}"
    return ArgumentError(message, help=_HELP, related=related)
