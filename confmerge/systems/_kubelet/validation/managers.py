"""The CPU, memory and topology managers: `NewManager` and policy_options.go of each, in pkg/kubelet/cm."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from ...._checks.findings import Finding
from ...._formats.go_values import parse_bool
from ...._model.tuples import NamedTuple
from ..._value_forms import Form
from ..in_force import Startup
from .forms import BOOLEAN_TEXT, amount_of, one_of, percentage_of
from .resources import TURNED_OFF
from .rules import NO_START, FormRule, Relation, Rules, apply, conflict, needs_gate, value_of


class PolicyOption(NamedTuple):
    """An option of a manager's policy, with the minor version in which it reached each stage."""

    alpha: int
    beta: int | None = None
    stable: int | None = None
    form: Form = BOOLEAN_TEXT

    def gate_in(self, manager: str, minor: int) -> str | None:
        if self.stable and minor >= self.stable:
            return None
        return f"{manager}Policy{'Beta' if self.beta and minor >= self.beta else 'Alpha'}Options"


_CPU_OPTIONS = {
    "full-pcpus-only": PolicyOption(22, 23, 33),
    "distribute-cpus-across-numa": PolicyOption(23, 33),
    "align-by-socket": PolicyOption(25),
    "distribute-cpus-across-cores": PolicyOption(31),
    "strict-cpu-reservation": PolicyOption(32, 33, 35),
    "prefer-align-cpus-by-uncorecache": PolicyOption(32, 34, 36),
}
_EXCLUSIVE_CPU_OPTIONS = [
    ("full-pcpus-only", "distribute-cpus-across-cores"),
    ("distribute-cpus-across-numa", "distribute-cpus-across-cores"),
    ("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-cores"),
    ("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"),
]
_NUMA_NODES = Form("a number of 8 or more", lambda text: re.fullmatch(r"\+?0*([89]|[1-9][0-9]{1,17})", text))
_TOPOLOGY_OPTIONS = {
    "prefer-closest-numa-nodes": PolicyOption(26, 28, 32),
    "max-allowable-numa-nodes": PolicyOption(31, 31, 35, _NUMA_NODES),
}


def _option_rules(
    key: str, manager: str, options: Mapping[str, PolicyOption], minor: int
) -> Iterator[FormRule | Relation]:
    known = {name: option for name, option in options.items() if minor >= option.alpha}
    if known:
        yield FormRule(f"{key}.*", one_of(*known), is_of_names=True)
    for name, option in known.items():
        yield FormRule(f"{key}.{name}", option.form)
        if gate := option.gate_in(manager, minor):
            yield needs_gate(f"{key}.{name}", gate, is_used=lambda text: text is not None)


def _is_on(option: str | None) -> bool:
    return bool(option and parse_bool(option))


def _reserves_cpu(cpus: str, *reserved: Mapping[str, str]) -> bool:
    """An amount that is malformed has its own finding, and so counts here."""
    return bool(cpus) or any(amount_of(table.get("cpu", "0")) != 0 for table in reserved)


_CPU_KEY = "cpuManagerPolicyOptions"
_STATIC_CPU_RULES = [
    Relation(
        "a static {0} needs CPUs that are reserved for the system",
        "cpuManagerPolicy reservedSystemCPUs kubeReserved systemReserved",
        lambda policy, *reserved: _reserves_cpu(*reserved),
        "set reservedSystemCPUs, or cpu in kubeReserved or systemReserved",
    ),
    *(
        Relation(
            "{0} cannot go with {1}",
            f"{_CPU_KEY}.{first} {_CPU_KEY}.{second}",
            lambda *options: not all(map(_is_on, options)),
            "remove one of them",
        )
        for first, second in _EXCLUSIVE_CPU_OPTIONS
    ),
    Relation(
        "{0} cannot go with single-numa-node in {1}",
        f"{_CPU_KEY}.align-by-socket topologyManagerPolicy",
        lambda option, policy: not _is_on(option) or policy != "single-numa-node",
        "remove the option, or choose another policy",
    ),
]
_CPU_RULES: Rules = [
    FormRule("cpuManagerPolicy", one_of("none", "static")),
    needs_gate(_CPU_KEY, "CPUManagerPolicyOptions"),
    Relation(
        "{0} needs a static {1}",
        f"{_CPU_KEY} cpuManagerPolicy",
        lambda options, policy: not options or policy != "none",
        "add cpuManagerPolicy: static, or remove the options",
    ),
]


def cpu_manager_findings(startup: Startup) -> Iterator[Finding]:
    if not startup.gate("CPUManager"):
        return
    yield from apply(_CPU_RULES, startup)
    if startup.value("cpuManagerPolicy") == "static":
        yield from apply(_STATIC_CPU_RULES, startup)
        yield from apply(_option_rules(_CPU_KEY, "CPUManager", _CPU_OPTIONS, startup.build.minor), startup)


def topology_manager_findings(startup: Startup) -> Iterator[Finding]:
    key, minor = "topologyManagerPolicyOptions", startup.build.minor
    yield from apply([needs_gate(key, "TopologyManagerPolicyOptions")], startup)
    if startup.value("topologyManagerPolicy") != "none":  # without a policy, the options are not read
        yield from apply(_option_rules(key, "TopologyManager", _TOPOLOGY_OPTIONS, minor), startup)


def memory_manager_findings(startup: Startup) -> Iterator[Finding]:
    if not startup.gate("MemoryManager"):
        return
    yield from apply([FormRule("memoryManagerPolicy", one_of("None", "Static"))], startup)
    if startup.value("memoryManagerPolicy") == "Static":
        yield from _reserved_memory_findings(startup)


def _reserved_memory_findings(startup: Startup) -> Iterator[Finding]:
    """`validateReservedMemory`: the NUMA nodes' reservations must add up to what the node keeps from pods."""
    threshold = startup.value("evictionHard", "memory.available") or "0"
    if threshold in TURNED_OFF or value_of(startup, "--experimental-allocatable-ignore-eviction"):
        threshold = "0"
    kept = [*(startup.value(key).get("memory", "0") for key in ("kubeReserved", "systemReserved")), threshold]
    limits: list[Mapping[str, Any]] = [one.get("limits", {}) for one in startup.value("reservedMemory")]
    reserved, wanted = _total([table.get("memory", 0) for table in limits]), _total(kept)
    keys = [("reservedMemory",), ("memoryManagerPolicy",), ("kubeReserved",), ("systemReserved",)]
    if not reserved:
        demand, help = "a Static memoryManagerPolicy needs memory in reservedMemory", "add it"
    elif any(name != "memory" for table in limits for name in table):
        demand, help = "the Static memory manager can reserve only memory", "remove the huge pages"
    # A percentage depends on the node's memory.
    elif wanted is not None and percentage_of(threshold) is None and reserved != wanted:
        demand = "reservedMemory must add up to the memory in kubeReserved, systemReserved and evictionHard"
        help = f"reserve {_in_mebibytes(wanted)} in all, and not {_in_mebibytes(reserved)}"
    else:
        return
    yield from conflict(startup, [*keys, ("evictionHard",)], f"{NO_START.wording}: {demand}", help)


def _total(quantities: list[Any]) -> Fraction | None:
    """The sum of some quantities, or None if one is malformed."""
    amounts = [amount for quantity in quantities if (amount := amount_of(quantity)) is not None]
    return sum(amounts, Fraction()) if len(amounts) == len(quantities) else None


def _in_mebibytes(amount: Fraction) -> str:
    return f"{amount // 2**20}Mi" if amount % 2**20 == 0 else f"{int(amount)} bytes"
