"""Eviction thresholds and reserved resources.

The rules follow `ParseThresholdConfig` in pkg/kubelet/eviction/helpers.go, `parseResourceList` in
cmd/kubelet/app/server.go, and `ParseQOSReserved` in pkg/kubelet/cm/container_manager.go.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._checks.findings import Finding
from ..._value_forms import Form
from ..in_force import Startup
from .forms import DURATION_TEXT, POSITIVE_QUANTITY, QUANTITY, one_of, quantity_or_percentage
from .rules import NO_START, FormRule, apply, conflict, since, until

_SIGNALS = (
    *("memory.available", "allocatableMemory.available", "pid.available"),
    *("nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree"),
)
_CONTAINER_SIGNALS = ("containerfs.available", "containerfs.inodesFree")
_BY_SIGNAL = "evictionHard.* evictionSoft.* evictionSoftGracePeriod.* evictionMinimumReclaim.*"
TURNED_OFF = ("0%", "100%")  # a threshold with exactly this text is left out


def _reserves_no_cpus(startup: Startup) -> bool:
    """`reservedSystemCPUs` replaces the amounts of CPU before they are parsed."""
    return not startup.value("reservedSystemCPUs")


_RULES = [
    FormRule(_BY_SIGNAL, one_of(*_SIGNALS), until(28), is_of_names=True),
    FormRule(_BY_SIGNAL, one_of(*_SIGNALS, *_CONTAINER_SIGNALS), since(29), is_of_names=True),
    FormRule(
        "evictionHard.* evictionSoft.*",
        quantity_or_percentage(POSITIVE_QUANTITY, "a percentage up to 100%", lambda share: 0 <= share <= 100),
    ),
    FormRule("evictionSoftGracePeriod.*", DURATION_TEXT),
    FormRule(
        "evictionMinimumReclaim.*",
        quantity_or_percentage(QUANTITY, "a percentage above zero", lambda share: share > 0),
    ),
    FormRule(
        "kubeReserved.* systemReserved.*",
        one_of("cpu", "memory", "ephemeral-storage", "pid"),
        is_of_names=True,
    ),
    FormRule("kubeReserved.cpu systemReserved.cpu", QUANTITY, when=_reserves_no_cpus),
    *(
        FormRule(f"kubeReserved.{resource} systemReserved.{resource}", QUANTITY)
        for resource in ("memory", "ephemeral-storage", "pid")
    ),
    FormRule("qosReserved.*", one_of("memory"), is_of_names=True),
    FormRule(
        "qosReserved.memory",
        Form(
            "a whole percentage up to 100%", lambda text: re.fullmatch(r"(\+?0*(100|[0-9]{1,2})|-0+)%+", text)
        ),
    ),
]


def resource_findings(startup: Startup) -> Iterator[Finding]:
    yield from apply(_RULES, startup)
    periods = startup.value("evictionSoftGracePeriod")
    for signal, threshold in startup.value("evictionSoft").items():
        if (
            signal in (*_SIGNALS, *_CONTAINER_SIGNALS)
            and signal not in periods
            and threshold not in TURNED_OFF
        ):
            message = f"{NO_START.wording}: the soft eviction threshold for {signal} has no grace period"
            help = f"add {signal} to {startup.name('evictionSoftGracePeriod')}"
            yield from conflict(
                startup, [("evictionSoft", signal), ("evictionSoftGracePeriod",)], message, help
            )
