"""Rules that the kubelet's values must keep together. The kubelet does not start if one is broken.

They follow `ValidateKubeletConfiguration` in pkg/kubelet/apis/config/validation/validation.go,
`ParseThresholdConfig` in pkg/kubelet/eviction/helpers.go, and `NewManager` of the CPU and memory managers in
pkg/kubelet/cm. Rules about feature gates are left out, since a gate's default depends on the version.
"""

from __future__ import annotations

from typing import Any

from ..._formats.durations import parse_duration
from .._key_rules import KeyRule
from .._value_forms import is_positive

# The default of each key that a rule reads.
DEFAULTS: dict[str, Any] = {
    "cgroupRoot": "",
    "cgroupsPerQOS": True,
    "cpuManagerPolicy": "none",
    "cpuManagerPolicyOptions": {},
    "enableSystemLogHandler": True,
    "enableSystemLogQuery": False,
    "enforceNodeAllocatable": ["pods"],
    "evictionSoft": {},
    "evictionSoftGracePeriod": {},
    "imageGCHighThresholdPercent": 85,
    "imageGCLowThresholdPercent": 80,
    "imageMaximumGCAge": "0s",
    "imageMinimumGCAge": "2m",
    "imagePullCredentialsVerificationPolicy": "",
    "kubeReserved": {},
    "kubeReservedCgroup": "",
    "logging.format": "text",
    "logging.vmodule": [],
    "memoryManagerPolicy": "None",
    "preloadedImagesVerificationAllowlist": [],
    "registerWithTaints": [],
    "reservedMemory": [],
    "reservedSystemCPUs": "",
    "shutdownGracePeriod": "0s",
    "shutdownGracePeriodByPodPriority": [],
    "shutdownGracePeriodCriticalPods": "0s",
    "systemCgroups": "",
    "systemReserved": {},
    "systemReservedCgroup": "",
}


def _time(duration: str) -> int:
    return parse_duration(duration) or 0


def _has_no_repeats(items: list[Any]) -> bool:
    return all(item not in items[:index] for index, item in enumerate(items))


def _reservations(reserved: list[Any]) -> list[tuple[Any, str]]:
    """The NUMA node and the resource of each limit in `reservedMemory`."""
    tables = (item for item in reserved if isinstance(item, dict) and isinstance(item.get("limits"), dict))
    return [(table.get("numaNode", 0), resource) for table in tables for resource in table["limits"]]


def _reserves_memory(reserved: list[Any]) -> bool:
    is_from_flag = any(isinstance(item, str) and "memory=" in item for item in reserved)
    return is_from_flag or any(resource == "memory" for _, resource in _reservations(reserved))


def _enforcement_rules(owner: str) -> list[KeyRule]:
    """The rules for what is reserved for `kube`, or for `system`."""
    kinds, cgroup_key = (f"{owner}-reserved", f"{owner}-reserved-compressible"), f"{owner}ReservedCgroup"
    return [
        KeyRule(
            f"{{}} can have {kinds[0]} only with a {{}}",
            ("enforceNodeAllocatable", cgroup_key),
            lambda enforced, cgroup: cgroup or not any(kind in enforced for kind in kinds),
        ),
        KeyRule(
            f"{{}} cannot have both {' and '.join(kinds)}",
            ("enforceNodeAllocatable",),
            lambda enforced: not all(kind in enforced for kind in kinds),
        ),
        KeyRule(
            "{} cannot go with {}",
            ("reservedSystemCPUs", cgroup_key),
            lambda cpus, cgroup: not (cpus and cgroup),
        ),
    ]


RULES = [
    KeyRule(
        "{} (80 by default) must be less than {}",
        ("imageGCLowThresholdPercent", "imageGCHighThresholdPercent"),
        lambda low, high: low < high,
    ),
    KeyRule(
        "{} (2m by default) must be less than {}",
        ("imageMinimumGCAge", "imageMaximumGCAge"),
        lambda least, most: not _time(most) or _time(least) < _time(most),
    ),
    KeyRule(
        "{} must not be more than {}",
        ("shutdownGracePeriodCriticalPods", "shutdownGracePeriod"),
        lambda critical, whole: _time(critical) <= _time(whole),
    ),
    KeyRule(
        "{} cannot go with {}",
        ("shutdownGracePeriodByPodPriority", "shutdownGracePeriod"),
        lambda periods, whole: not (periods and _time(whole)),
    ),
    KeyRule("{} needs {}", ("systemCgroups", "cgroupRoot"), lambda cgroups, root: root or not cgroups),
    KeyRule(
        '{} can be false only with ["none"] in {}',
        ("cgroupsPerQOS", "enforceNodeAllocatable"),
        lambda is_on, enforced: is_on or enforced in ([], ["none"]),
    ),
    KeyRule(
        '{} can have "none" only by itself',
        ("enforceNodeAllocatable",),
        lambda enforced: "none" not in enforced or len(enforced) == 1,
    ),
    KeyRule("{} cannot have an item twice", ("enforceNodeAllocatable",), _has_no_repeats),
    *_enforcement_rules("system"),
    *_enforcement_rules("kube"),
    KeyRule(
        "{} can have only signals that are in {}",
        ("evictionSoft", "evictionSoftGracePeriod"),
        lambda thresholds, periods: all(
            signal in periods or limit in ("0%", "100%") for signal, limit in thresholds.items()
        ),
    ),
    KeyRule(
        "{} can be static only with {}, or with a cpu above zero in {} or {}",
        ("cpuManagerPolicy", "reservedSystemCPUs", "kubeReserved", "systemReserved"),
        lambda policy, cpus, *reserved: (
            policy != "static" or cpus or any(is_positive(table.get("cpu")) for table in reserved)
        ),
    ),
    KeyRule(
        "{} needs a static {}",
        ("cpuManagerPolicyOptions", "cpuManagerPolicy"),
        lambda options, policy: not options or policy == "static",
    ),
    KeyRule(
        "{} can be Static only with memory in {}",
        ("memoryManagerPolicy", "reservedMemory"),
        lambda policy, reserved: policy != "Static" or _reserves_memory(reserved),
    ),
    KeyRule(
        "{} cannot have a resource twice for one NUMA node",
        ("reservedMemory",),
        lambda reserved: _has_no_repeats(_reservations(reserved)),
    ),
    KeyRule(
        "each item of {} needs a key",
        ("registerWithTaints",),
        lambda taints: all(taint.get("key") for taint in taints if isinstance(taint, dict)),
    ),
    KeyRule(
        "{} needs {}",
        ("enableSystemLogQuery", "enableSystemLogHandler"),
        lambda has_query, has_handler: has_handler or not has_query,
    ),
    KeyRule(
        "{} needs NeverVerifyAllowlistedImages in {}",
        ("preloadedImagesVerificationAllowlist", "imagePullCredentialsVerificationPolicy"),
        lambda images, policy: not images or policy == "NeverVerifyAllowlistedImages",
    ),
    KeyRule(
        "{} needs text in {}",
        ("logging.vmodule", "logging.format"),
        lambda modules, format: not modules or format in ("", "text"),
    ),
]
