"""`ValidateKubeletConfiguration` in pkg/kubelet/apis/config/validation, which runs before all else."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...._checks.findings import Finding
from ...._formats.go_urls import parse_url
from ...._model.codes import Code
from ..._value_forms import FORMS, Form
from ..defaulting import GATED_DEFAULTS, nanoseconds
from ..in_force import Startup
from .forms import NOT_EMPTY, at_least, between, lasting, one_of, quantity
from .rules import FormRule, Relation, Rules, apply, gate_is_on, needs_gate, since, until

SERIAL_PULLS = Code(
    "serial-pulls",
    "error",
    "The kubelet does not start, since `maxParallelImagePulls` is above 1 while `serializeImagePulls` is "
    "true. That is its default, unless the main file sets the limit above 1.",
)

_COUNTS = "eventBurst eventRecordQPS kubeAPIBurst kubeAPIQPS maxOpenFiles maxPods podsPerCore registryBurst"
_NUMBERS: Rules = [
    FormRule(f"{_COUNTS} registryPullQPS", at_least(0)),
    FormRule("nodeLeaseDurationSeconds maxParallelImagePulls containerLogMaxWorkers", at_least(1)),
    FormRule("containerLogMaxFiles", at_least(2), since(33)),
    FormRule("nodeStatusMaxImages", at_least(-1)),
    FormRule("port", between(1, 65535)),
    FormRule("healthzPort readOnlyPort", between(0, 65535)),
    FormRule("iptablesDropBit iptablesMasqueradeBit", between(0, 31)),
    FormRule("oomScoreAdj", between(-1000, 1000)),
    FormRule("memoryThrottlingFactor", Form("a number above 0, up to 1", lambda factor: 0 < factor <= 1)),
    FormRule("userNamespaces.idsPerPod", between(65536, 2**32 - 1)),
    FormRule("userNamespaces.idsPerPod", Form("a multiple of 65536", lambda count: count % 65536 == 0)),
    FormRule("containerLogMonitorInterval", lasting("3s")),
]

_CHOICES: Rules = [
    FormRule("hairpinMode", one_of("promiscuous-bridge", "hairpin-veth", "none")),
    FormRule("topologyManagerPolicy", one_of("none", "best-effort", "restricted", "single-numa-node")),
    FormRule("topologyManagerScope", one_of("container", "pod")),
    needs_gate("topologyManagerPolicy", "TopologyManager", is_used=lambda policy: policy != "none"),
    needs_gate("topologyManagerScope", "TopologyManager", is_used=lambda scope: scope != "container"),
    FormRule("memorySwap.swapBehavior", one_of("LimitedSwap", "UnlimitedSwap", or_empty=True), until(29)),
    FormRule("memorySwap.swapBehavior", one_of("NoSwap", "LimitedSwap", or_empty=True), since(30)),
    needs_gate("memorySwap.swapBehavior", "NodeSwap"),
    FormRule("memoryReservationPolicy", one_of("None", "TieredReservation")),
    needs_gate("memoryReservationPolicy", "MemoryQoS", is_used=lambda policy: policy == "TieredReservation"),
    FormRule("runOnce", Form("only false", lambda is_on: not is_on), since(32)),
    FormRule("containerRuntimeEndpoint", NOT_EMPTY, since(27)),
    FormRule("podLogsDir", FORMS["<clean-path>"]),
    needs_gate("serverTLSBootstrap", "RotateKubeletServerCertificate"),
    needs_gate("enableSystemLogQuery", "NodeLogQuery"),
    Relation(
        "{0} needs {1}",
        "enableSystemLogQuery enableSystemLogHandler",
        lambda has_query, has_handler: has_handler or not has_query,
        "turn the handler on, or the query off",
    ),
]

_CFS_GATE = "CustomCPUCFSQuotaPeriod"
_CPUS_AND_MEMORY: Rules = [
    needs_gate("cpuCFSQuotaPeriod", _CFS_GATE, is_used=lambda period: nanoseconds(period) != 100 * 10**6),
    FormRule("cpuCFSQuotaPeriod", lasting("1us", "1s"), until(25), gate_is_on(_CFS_GATE)),
    FormRule("cpuCFSQuotaPeriod", lasting("1ms", "1s"), since(26), gate_is_on(_CFS_GATE)),
    FormRule("reservedSystemCPUs", FORMS["<cpus>"]),
    *(
        Relation(
            "{0} cannot go with {1}",
            f"reservedSystemCPUs {owner}ReservedCgroup",
            lambda cpus, cgroup: not (cpus and cgroup),
            "remove one of them",
        )
        for owner in ("system", "kube")
    ),
]


def _has_each_limit_once(reservations: list[dict[str, Any]]) -> bool:
    limits = [(one.get("numaNode", 0), name) for one in reservations for name in one.get("limits", {})]
    return len(set(limits)) == len(limits)


_RESERVED_MEMORY: Rules = [
    FormRule("reservedMemory.*.limits.*", FORMS["<memory>"], is_of_names=True),
    FormRule("reservedMemory.*.limits.*", quantity("a quantity other than zero", bool)),
    FormRule("reservedMemory", Form("each resource only once for a NUMA node", _has_each_limit_once)),
]

_VERIFICATION = "imagePullCredentialsVerificationPolicy"
_ALLOWLIST, _SECRET_PULLS = "preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages"
# `getAllowlistImagePattern` in pkg/kubelet/images/pullmanager
_REGISTRY = r"(?:[\w.-]+\.[\w-]+|localhost|\[[0-9a-fA-F:]+\])(?::[0-9]+)?|[\w-]+:[0-9]+"
_IMAGE_PATTERN = rf"[^*\s][^*]*/\*|(?!docker\.io/[^/]*\Z)({_REGISTRY})/[a-z0-9][a-z0-9._/-]*"
_IMAGES: Rules = [
    FormRule("imageGCHighThresholdPercent imageGCLowThresholdPercent", between(0, 100)),
    Relation(
        "{0} must be less than {1}",
        "imageGCLowThresholdPercent imageGCHighThresholdPercent",
        lambda low, high: low < high,
        "set both; their defaults are 80 and 85",
    ),
    FormRule("imageMaximumGCAge", lasting("0s")),
    FormRule("imageMinimumGCAge", lasting("0s"), since(36)),
    needs_gate("imageMaximumGCAge", "ImageMaximumGCAge", is_used=nanoseconds),
    Relation(
        "{0} must be more than {1}",
        "imageMaximumGCAge imageMinimumGCAge",
        lambda most, least: not 0 < nanoseconds(most) <= nanoseconds(least),
        "raise the maximum, or lower the minimum, which is 2m by default",
    ),
    Relation(
        "it pulls one image at a time, and so refuses a larger limit",
        "maxParallelImagePulls serializeImagePulls",
        lambda limit, is_serial: not is_serial or (limit or 1) <= 1,
        "add serializeImagePulls: false",
        code=SERIAL_PULLS,
    ),
    FormRule(
        _VERIFICATION,
        one_of("NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"),
        when=gate_is_on(_SECRET_PULLS),
    ),
    needs_gate(_ALLOWLIST, _SECRET_PULLS),
    Relation(
        "{0} needs NeverVerifyAllowlistedImages in {1}",
        f"{_ALLOWLIST} {_VERIFICATION}",
        lambda images, policy: not images or policy == "NeverVerifyAllowlistedImages",
        "set that policy, or remove the list",
        when=gate_is_on(_SECRET_PULLS),
    ),
    FormRule(
        f"{_ALLOWLIST}.*",
        Form(
            "an image's full name without a tag or a digest, or a prefix that ends in /*",
            lambda pattern: re.fullmatch(_IMAGE_PATTERN, pattern, re.ASCII),
        ),
    ),
]

_BY_PRIORITY, _PERIODS = (
    "shutdownGracePeriodByPodPriority",
    "shutdownGracePeriodCriticalPods shutdownGracePeriod",
)
_SHUTDOWN: Rules = [
    FormRule(_PERIODS, lasting("1s", or_zero=True), when=gate_is_on("GracefulNodeShutdown")),
    *(
        needs_gate(key, "GracefulNodeShutdown", is_used=lambda period: nanoseconds(period) > 0)
        for key in _PERIODS.split()
    ),
    needs_gate(_BY_PRIORITY, "GracefulNodeShutdownBasedOnPodPriority"),
    Relation(
        "{0} must not be more than {1}",
        _PERIODS,
        lambda critical, whole: nanoseconds(critical) <= max(nanoseconds(whole), 0),
        "raise the whole period, of which the critical pods' is the last part",
    ),
    Relation(
        "{0} cannot go with {1}",
        f"{_BY_PRIORITY} shutdownGracePeriod",
        lambda periods, whole: not periods or nanoseconds(whole) <= 0,
        "remove one of them",
    ),
]

_RESTARTS: Rules = [
    FormRule(
        "crashLoopBackOff.maxContainerRestartPeriod",
        Form("a duration from 1s to 5m", lambda period: 1000 <= nanoseconds(period) // 10**6 <= 300_000),
    ),
]


def _enforcement_rules(owner: str) -> Rules:
    """The rules for what is reserved for `kube`, or for `system`."""
    kinds = {f"{owner}-reserved", f"{owner}-reserved-compressible"}
    one_kind = Form(f"only one of {' and '.join(sorted(kinds))}", lambda enforced: not kinds <= set(enforced))
    return [
        FormRule("enforceNodeAllocatable", one_kind, since(32)),
        Relation(
            f"{owner}-reserved in {{0}} needs {{1}}",
            f"enforceNodeAllocatable {owner}ReservedCgroup",
            lambda enforced, cgroup: cgroup or kinds.isdisjoint(enforced),
            "name the cgroup, or remove the item",
        ),
    ]


_ENFORCED = ("pods", "system-reserved", "kube-reserved", "none")
_COMPRESSIBLE = ("system-reserved-compressible", "kube-reserved-compressible")
_CGROUPS: Rules = [
    FormRule("enforceNodeAllocatable.*", one_of(*_ENFORCED), until(31)),
    FormRule("enforceNodeAllocatable.*", one_of(*_ENFORCED, *_COMPRESSIBLE), since(32)),
    FormRule(
        "enforceNodeAllocatable",
        Form("none only as its one item", lambda enforced: "none" not in enforced or len(enforced) == 1),
    ),
    FormRule(
        "enforceNodeAllocatable",
        Form("each item only once", lambda enforced: len(set(enforced)) == len(enforced)),
        since(31),
    ),
    *_enforcement_rules("system"),
    *_enforcement_rules("kube"),
    Relation(
        "{0} can be false only with an empty {1}",
        "cgroupsPerQOS enforceNodeAllocatable",
        lambda is_on, enforced: is_on or not enforced,
        "add enforceNodeAllocatable: []",
        until(30),
    ),
    Relation(
        "{0} can be false only if {1} enforces nothing",
        "cgroupsPerQOS enforceNodeAllocatable",
        lambda is_on, enforced: is_on or enforced in ([], ["none"]),
        'add enforceNodeAllocatable: ["none"]',
        since(31),
    ),
    Relation(
        "{0} needs {1}",
        "systemCgroups cgroupRoot",
        lambda cgroups, root: root or not cgroups,
        "add cgroupRoot: /",
    ),
]

_TAINTS: Rules = [
    FormRule("registerWithTaints.*", Form("a taint with a key", lambda taint: "key" in taint)),
    FormRule("registerWithTaints.*.key", FORMS["<label-name>"]),
    FormRule("registerWithTaints.*.value", FORMS["<label-value>"]),
    FormRule(
        "registerWithTaints.*.effect", one_of("NoSchedule", "PreferNoSchedule", "NoExecute", or_empty=True)
    ),
    FormRule("registerWithTaints.*.timeAdded", Form("no value", lambda time: False)),
]


def _is_tracing_endpoint(text: str) -> bool:
    """`validateEndpoint` in k8s.io/component-base's tracing/api/v1."""
    try:
        return parse_url(text if "//" in text else f"dns://{text}").scheme in ("dns", "unix", "unix-abstract")
    except ValueError:
        return False


_TRACING: Rules = [
    needs_gate("tracing", "KubeletTracing", is_used=lambda table: table is not None),
    FormRule("tracing.samplingRatePerMillion", between(0, 1_000_000)),
    FormRule("tracing.endpoint", Form("host:port, or a dns:// or unix:// address", _is_tracing_endpoint)),
]

_RULES: Rules = [
    *_NUMBERS,
    *_CHOICES,
    *_CPUS_AND_MEMORY,
    *_RESERVED_MEMORY,
    *_IMAGES,
    *_SHUTDOWN,
    *_RESTARTS,
    *_CGROUPS,
    *_TAINTS,
    *_TRACING,
]


def _rules_of_gated_defaults() -> Iterator[Relation]:
    """A key that is filled in while a gate is on must be set if, and only if, the gate is on in the end."""
    for key, (gate, _) in GATED_DEFAULTS.items():
        setting = ".".join(map(str, key))
        yield needs_gate(setting, gate)._replace(help="turn the gate on everywhere, or remove the setting")
        yield Relation(
            f"the feature gate {gate} needs {{0}}",
            f"{setting} featureGates.{gate}",
            lambda value, is_on: value or not is_on,
            "set the key, or turn the gate on in the main file",
        )


def config_findings(startup: Startup) -> Iterator[Finding]:
    previous = f"1.{startup.build.minor - 1}"
    hidden_metrics = Form("only the minor version before the kubelet's own", ("", previous).__contains__)
    own: Rules = [FormRule("showHiddenMetricsForVersion", hidden_metrics), *_rules_of_gated_defaults()]
    return apply([*_RULES, *own], startup)
