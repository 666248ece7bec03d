"""The kubelet's settings and flags, and the API server that its kubeconfig names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..._formats.durations import format_duration
from ..._formats.kubeconfig import current_cluster
from ..._formats.kubernetes import KubernetesSource
from ..._formats.quantities import parse_quantity
from ..._model.errors import ConfigError
from ..._model.keys import Key
from ...containerd._node.host import path_to_open
from ...systems._key_types import KeyType
from ...systems._kubelet.builds import any_version
from ...systems._kubelet.decoding import POINTERS
from ...systems._kubelet.eviction import MERGE_DEFAULTS
from ...systems._kubelet.in_force import Startup, startups_of
from ...systems._kubelet.load import KubeletLoad
from .entries import ReportEntry, entry_of, leaves, plain_duration, plain_path

# These say where the other settings are written, or how they are combined.
_NO_SETTINGS = ("apiVersion", "kind", MERGE_DEFAULTS, "--config", "--config-dir")
_QUANTITIES = "containerLogMaxSize evictionHard evictionMinimumReclaim evictionSoft kubeReserved"
_QUANTITIES += " reservedMemory systemReserved"
_SETS = ("allowedUnsafeSysctls", "enforceNodeAllocatable", "tlsCipherSuites")
# The defaults of flags without a key (`NewKubeletFlags` in cmd/kubelet/app/options/options.go). Any flag
# that is not listed does the same when it is empty or false as when it is not given.
_FLAG_DEFAULTS = {
    "--cert-dir": "/var/lib/kubelet/pki",
    "--container-runtime": "remote",
    "--maximum-dead-containers": -1,
    "--maximum-dead-containers-per-container": 1,
    "--register-schedulable": True,
    "--root-dir": "/var/lib/kubelet",
}
_CLUSTER_KEYS = ("server", "proxy-url", "tls-server-name", "insecure-skip-tls-verify")


def kubelet_entries(load: KubeletLoad) -> Iterator[ReportEntry]:
    """A flag that has a config key is listed under that key. If the version is unknown, take the newest."""
    startup = startups_of(load)[-1]
    for name, key_type in startup.build.keys.members.items():
        if name not in _NO_SETTINGS:
            yield from _below(startup, (name,), key_type)
    yield from _flags(startup)
    if kubeconfig := load.flag("--kubeconfig"):
        # A node that has not joined yet has no kubeconfig. The checks report one that cannot be used.
        with suppress(OSError, ConfigError):
            yield from _cluster(load, path_to_open(kubeconfig.value))


def _below(startup: Startup, key: Key, key_type: KeyType) -> Iterator[ReportEntry]:
    if key_type.name == "table":
        for name, member in key_type.members.items():
            yield from _below(startup, (*key, name), member)
        return
    value, traced = startup.value(*key), startup.find(*key)
    if key == ("featureGates",):
        for name, is_on in value.items():
            defaults = {build.gates[name].default for build in startup.load.builds if name in build.gates}
            as_unset = defaults == {is_on} and not {"AllAlpha", "AllBeta"} & set(value) - {name}
            yield entry_of((*key, name), is_on, startup.find(*key, name), as_unset=as_unset)
    elif key_type.name == "map":
        for name, item in value.items():
            yield entry_of((*key, name), _spelt(key, item), startup.find(*key, name))
    elif key == ("registerWithTaints",):
        taints = [
            "{key}={value}:{effect}".format_map({"key": "", "value": "", "effect": ""} | t) for t in value
        ]
        yield entry_of(key, sorted(taints), traced, as_unset=not taints)
    elif traced and key_type.innermost.name == "table":
        yield from (entry_of(inner, _spelt(key, leaf.plain()), leaf) for inner, leaf in leaves(key, traced))
    elif value is not None:
        is_duration = key_type.name in ("duration", "interval")
        if is_duration:
            value = format_duration(value) if isinstance(value, int) else plain_duration(value)
        is_zero = value == "0s" if is_duration else not value or (key_type.name, value) == ("amount", "0")
        yield entry_of(key, _spelt(key, value), traced, as_unset=is_zero and key[-1] not in POINTERS)


def _spelt(key: Key, value: Any) -> Any:
    """One spelling for all that the kubelet reads alike."""
    if key[0] in _SETS:
        return sorted(set(value))
    if key[0] == "evictionSoftGracePeriod":
        return plain_duration(value)
    if key[0] in _QUANTITIES.split() and isinstance(value, str):
        return _plain_quantity(value)
    return plain_path(value)


def _plain_quantity(text: str) -> str:
    """A quantity in its largest binary unit, so that `1024Mi` and `1Gi` are equal. A percentage stays."""
    amount = parse_quantity(text)
    if amount is None or (amount * 1000).denominator != 1 or abs(amount) >= 2**63:
        return text
    if amount.denominator != 1:
        return f"{amount * 1000}m"
    for power, unit in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
        if amount and amount % 2**power == 0:
            return f"{amount // 2**power}{unit}"
    return str(amount)


def _flags(startup: Startup) -> Iterator[ReportEntry]:
    """The flags for which this version has no config key."""
    for name, flag in any_version().flags.items():
        has_key = flag.key and startup.build.keys.find(flag.key)
        if has_key or name in _NO_SETTINGS or not (traced := startup.load.flag(name)):
            continue
        for key, leaf in leaves((name,), traced):
            value = plain_duration(leaf.value) if flag.type == "duration" else plain_path(leaf.plain())
            is_default = value == _FLAG_DEFAULTS[name] if name in _FLAG_DEFAULTS else value in ("", False)
            # A label with an empty value is still a label.
            yield entry_of(key, value, leaf, as_unset=is_default and not traced.is_table)


def _cluster(load: KubeletLoad, path: str) -> Iterator[ReportEntry]:
    """How the current context reaches its API server. Nothing is taken from `users`, which has the logins."""
    source = load.files.parse(path, load.files.read(path), KubernetesSource)
    if source.faults:
        return
    cluster = current_cluster(source.tree())
    for name in _CLUSTER_KEYS:
        if cluster and (traced := cluster.find(name)) and isinstance(traced.value, (str, bool)):
            yield entry_of(("kubeconfig", name), traced.value, traced, as_unset=not traced.value)
