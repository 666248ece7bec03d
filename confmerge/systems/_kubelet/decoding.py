"""Decode a table into the kubelet's Go struct, as encoding/json does."""

from __future__ import annotations

from typing import Any

from ..._model.keys import Key
from ..._model.nulls import is_null
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._key_types import KeyType

# These fields are pointers, so the kubelet can tell a zero in a file from a key that is left out. So is each
# boolean whose default is true. Any other field takes its default for a zero.
_POINTERS = """
    containerLogMaxFiles containerLogMaxWorkers containerLogMonitorInterval cpuCFSQuotaPeriod eventRecordQPS
    healthzPort idsPerPod imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit
    iptablesMasqueradeBit kubeAPIQPS maxContainerRestartPeriod maxParallelImagePulls memoryThrottlingFactor
    nodeStatusMaxImages oomScoreAdj podPidsLimit registryPullQPS resolvConf samplingRatePerMillion
    singleProcessOOMKill timeAdded tracing userNamespaces
"""
POINTERS = frozenset(_POINTERS.split())


class Mistyped(NamedTuple):
    key: Key
    traced: Traced
    wanted: KeyType


def zero_of(key_type: KeyType) -> Any:
    """What a Go field of this type holds if nothing sets it, in the form that a file would have."""
    return "0s" if key_type.name in ("duration", "interval") else key_type.kind()


def decode(table: Traced, keys: KeyType, mistyped: list[Mistyped], *, ignores_case: bool = False) -> Traced:
    """Copy the keys that the struct has. A value of the wrong type goes into `mistyped` instead.

    With `ignores_case`, a key may have any letter case. The keys are then read in sorted order, so of two
    spellings the one in lower case wins.
    """

    def struct(key: Key, traced: Traced, wanted: KeyType) -> Traced:
        fields = {str(name).lower() if ignores_case else name: name for name in wanted.members}
        members = {}
        for written in sorted(traced.value):
            name, member = fields.get(written.lower() if ignores_case else written), traced.value[written]
            if name is None:
                continue
            # A null leaves a field alone. Only a duration's own decoder sees it, and takes it for "".
            is_refused = wanted.members[name].name == "duration" and name not in POINTERS
            if (is_refused or not is_null(member)) and (
                decoded := value((*key, name), member, wanted.members[name])
            ):
                members[name] = decoded
        return traced.holding(members)

    def entries(key: Key, traced: Traced, wanted: KeyType) -> Traced:
        """Decode a map or a list, in which a null stands for a zero."""
        (inner,) = wanted.members.values()
        members = {}
        for part, member in traced.children():
            written = member.holding(zero_of(inner)) if is_null(member) else member
            if decoded := value((*key, part), written, inner):
                members[part] = decoded
        return traced.holding(members if traced.is_table else list(members.values()))

    def value(key: Key, traced: Traced, wanted: KeyType) -> Traced | None:
        if not wanted.takes(traced.value):
            mistyped.append(Mistyped(key, traced, wanted))
            return None
        if wanted.name == "table":
            return struct(key, traced, wanted)
        return entries(key, traced, wanted) if wanted.name in ("map", "list") else traced

    return struct((), table, keys)
