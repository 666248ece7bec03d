"""Fill in the kubelet's defaults: `SetDefaults_KubeletConfiguration` in pkg/kubelet/apis/config/v1beta1."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._formats.durations import parse_duration
from ..._model.keys import Key
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .builds import KubeletBuild
from .decoding import POINTERS

# `applyLegacyDefaults` in cmd/kubelet/app/options: these hold for a kubelet without --config.
LEGACY_DEFAULTS = {
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "readOnlyPort": 10255,
}
# The defaults that are filled in only if a gate is on.
GATED_DEFAULTS: dict[Key, tuple[str, Any]] = {
    ("crashLoopBackOff", "maxContainerRestartPeriod"): ("KubeletCrashLoopBackOffMax", "5m0s"),
    ("imagePullCredentialsVerificationPolicy",): (
        "KubeletEnsureSecretPulledImages",
        "NeverVerifyPreloadedImages",
    ),
}
_THRESHOLDS = ("evictionHard",)


def nanoseconds(duration: str | int) -> int:
    """The length of a duration that has been decoded. Only `logging.flushFrequency` can be a number."""
    return duration if isinstance(duration, int) else parse_duration(duration) or 0


def means_default(build: KubeletBuild, key: Key, value: Any) -> bool:
    """Whether the kubelet cannot tell this value from a key that is left out."""
    key_type = build.keys.find(key)
    if not key_type or key[-1] in POINTERS or key_type.kind in (bool, list, dict):
        return False
    return not (nanoseconds(value) if key_type.name in ("duration", "interval") else value)


def fill_defaults(tree: Traced, build: KubeletBuild, is_on: Callable[[str], bool]) -> None:
    """Give each key that has no value its default. `is_on` tells whether a feature gate is on."""
    defaults = dict(_by_key(build.defaults))
    for key, (gate, default) in GATED_DEFAULTS.items():
        defaults.pop(key, None)
        if build.keys.find(key) and is_on(gate):
            defaults[key] = default
    pulls, updates = tree.find("maxParallelImagePulls"), tree.find("nodeStatusUpdateFrequency")
    defaults["serializeImagePulls",] = not pulls or pulls.value < 2
    if updates and nanoseconds(updates.value):
        defaults["nodeStatusReportFrequency",] = updates.value
    if (limit := tree.find("podPidsLimit")) and limit.value < 0:
        put(tree, ("podPidsLimit",), limit.holding(-1))
    written = set(tree.value)
    for key, default in defaults.items():
        found = tree.find(*key) if key[0] in written else None
        if key[:1] != _THRESHOLDS and (not found or means_default(build, key, found.value)):
            put(tree, key, trace(default, BUILT_IN, key))


def fill_default_thresholds(main: Traced, build: KubeletBuild) -> None:
    """`loadConfigFile` in cmd/kubelet/app/server.go adds these to the main file, and to nothing else."""
    defaults = trace(dict(build.defaults.get("evictionHard", {})), BUILT_IN, _THRESHOLDS)
    own, merges = main.find(*_THRESHOLDS), main.find("mergeDefaultEvictionSettings")
    if not own:
        put(main, _THRESHOLDS, defaults)
    elif merges and merges.value:
        put(main, _THRESHOLDS, own.holding(defaults.value | own.value))


def put(tree: Traced, key: Key, traced: Traced) -> None:
    """Set a key, and add the tables that lead to it."""
    for name in key[:-1]:
        if name not in tree.value:
            tree.value[name] = traced.holding({})
        tree = tree.value[name]
    tree.value[key[-1]] = traced


def _by_key(table: Mapping[str, Any], key: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _by_key(value, (*key, name))
        elif value is not None:
            yield (*key, name), value
