"""Which of the kubelet's default eviction thresholds are in effect, and the changes that would upset them."""

from __future__ import annotations

from collections.abc import Collection

from ..._checks.findings import some_of
from ..._model.errors import ConfigError
from ..._model.keys import Key
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from ..._writes.refusals import NOT_IN_EFFECT, SIDE_EFFECT

# The eviction signals that have a default threshold.
SIGNALS = [
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
]
MERGE_DEFAULTS = "mergeDefaultEvictionSettings"


class DefaultThresholds(NamedTuple):
    """The signals whose default threshold is in effect, and whether the main file asks to keep them."""

    signals: list[str]
    are_merged: bool


def default_thresholds(main: Traced | None, tree: Traced, deleted: Collection[Key]) -> DefaultThresholds:
    """Only a main file brings defaults. `deleted` has the keys that a drop-in sets to null."""
    if not main:
        return DefaultThresholds([], False)
    own, merges = main.find("evictionHard"), main.find(MERGE_DEFAULTS)
    are_merged = bool(merges and merges.value is True)
    if (own and own.is_table and not are_merged) or ("evictionHard",) in deleted:
        return DefaultThresholds([], are_merged)
    keys = [("evictionHard", signal) for signal in SIGNALS]
    return DefaultThresholds(
        [key[1] for key in keys if key not in deleted and not tree.find(*key)], are_merged
    )


def refuse_threshold_change(before: DefaultThresholds, after: DefaultThresholds, below: Key) -> None:
    """Raise if a change to `evictionHard`, or to the key `below` it, loses defaults or fails to drop them."""
    lost = [signal for signal in before.signals if signal not in (*after.signals, *below)]
    if below and lost:
        message = f"this would also discard the default eviction thresholds for {some_of(lost)}"
        help = f"set {MERGE_DEFAULTS} to true first, or set all of evictionHard"
        raise ConfigError(message, code=SIDE_EFFECT, help=help)
    if not below and after.signals and not after.are_merged:
        message = f"in a drop-in, evictionHard keeps the default thresholds for {some_of(after.signals)}"
        raise ConfigError(message, code=NOT_IN_EFFECT, help="give each of them a value, or null")
