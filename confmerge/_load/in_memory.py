"""`merge`: mappings and `Config`s laid over one another, with no file read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .._model.budget import check_values
from .._model.errors import ArgumentError
from .._model.keys import setting_of
from .._model.mappings import plain_data
from .._model.nulls import is_null
from .._model.policies import Policy, merge_under
from .._model.record import Loss, Record
from .._model.rules import check_rules
from .._model.sources import Source
from .._model.tree import Traced, trace
from .config import Config, policies_of, record_of, tree_of

if TYPE_CHECKING:
    from .._model.user_rules import Rules


def merge(*layers: Mapping[str, Any], rules: Rules | None = None) -> Config:
    """Merge mappings in memory, which are neither changed nor aliased.

    Tables merge, and otherwise the later value wins, even if it is 0, false or empty. A `Config` among
    the layers keeps its origins, and brings the rules that it was loaded with, unless `rules` is given.
    If the rules of two `Config`s conflict, `ConfigError` is raised. `imports` is an ordinary key.

    >>> merge({"log": {"level": "info", "json": True}}, {"log": {"json": False}}).to_dict()
    {'log': {'level': 'info', 'json': False}}
    """
    check_rules(rules)
    policies = [policy for layer in layers if isinstance(layer, Config) for policy in policies_of(layer)]
    if rules is not None:
        null_deletes = bool(policies) and all(policy.null_deletes for policy in policies)
        policies = [Policy(trace({}, Source("<rules>")), rules, null_deletes)]

    record = Record()
    trees: list[Traced] = []
    for number, layer in enumerate(layers, 1):
        if isinstance(layer, Config):
            record.include(record_of(layer))
            is_patch = bool(trees) and any(policy.null_deletes for policy in policies)
            trees += _with_deletions(layer) if is_patch else [tree_of(layer)]
        elif isinstance(layer, Mapping):
            name = f"<mapping {number}>"
            source = Source(name, plain_data(layer, name))
            check_values(source, source.data)
            record.sources.append(source)
            trees.append(trace(source.data, source))
        else:
            raise ArgumentError(f"layer {number} is a {type(layer).__name__}, not a mapping")

    inherited = len(record.losses)
    merged = merge_under(policies, trees, record)
    record.losses[inherited:] = [loss for loss in record.losses[inherited:] if not _is_lost_to_itself(loss)]
    if rules is not None:
        policies = [policies[0]._replace(tree=merged)]
    return Config(merged, record, policies=policies)


def _with_deletions(config: Config) -> Iterator[Traced]:
    """Yield a config as layers, with the nulls put back that its own load removed.

    In a merge, those nulls must delete keys from the earlier layers too.
    """
    tree = tree_of(config).copy()
    for null, key, outcome, _, _ in record_of(config).losses:
        table = tree.find(*key[:-1])
        if outcome != "deletes" or not is_null(null) or not (table and table.is_table):
            continue
        if key[-1] not in table.value:
            table.value[key[-1]] = null
        elif key == setting_of(key) and not is_null(table.value[key[-1]]):
            patch = null  # a later file set the key afresh, so the null goes in a layer before it
            for name in reversed(key):
                patch = null.holding({name: patch})
            yield patch
    yield tree


def _is_lost_to_itself(loss: Loss) -> bool:
    """Whether a line was overridden by itself, as happens when two layers were built on one `Config`."""
    return loss.by is not None and (loss.by.source, loss.by.path) == (loss.traced.source, loss.traced.path)
