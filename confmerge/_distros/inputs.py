"""Put a change into the words of the input from which a distribution writes its files.

Each function here takes a change. It returns the input's data, or None if the input cannot express it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from types import MappingProxyType
from typing import Any, Optional

from .._formats.render import to_toml
from .._model.keys import Key, format_key, nested
from .._model.on_demand import json
from .._model.sources import BUILT_IN
from .._model.tree import trace
from .._model.tuples import NamedTuple

Data = Optional[dict[str, Any]]


class ContainerdChange(NamedTuple):
    """Settings for containerd, spelled in the config `version` of the node's main file."""

    settings: dict[str, Any]
    version: int


class KubeletChange(NamedTuple):
    """Settings for the kubelet. `flags` say the same, or are empty if some setting has no flag."""

    settings: dict[str, Any]
    flags: list[str]


class MirrorChange(NamedTuple):
    """A mirror of a registry, or of every registry if that is `*`.

    `path` is the whole path of the mirror's API. `tls` has the options that are set, by their names in
    containerd's older settings. `is_plain` says that there are no headers, and the usual capabilities.
    """

    registry: str
    scheme: str
    host: str
    path: str
    tls: dict[str, Any]
    is_plain: bool

    @property
    def has_own_path(self) -> bool:
        return self.path != "/v2"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}{self.path if self.has_own_path else ''}"


def as_yaml(data: dict[str, Any]) -> str:
    yaml = import_module("yaml")  # slow to import, and only a refusal needs it

    def represent_text(dumper: Any, text: str) -> Any:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    dumper: Any = type("BlockDumper", (yaml.SafeDumper,), {})
    dumper.add_representer(str, represent_text)
    return str(yaml.dump(data, Dumper=dumper, sort_keys=False, allow_unicode=True, width=1000))


def as_toml(data: dict[str, Any]) -> str:
    return to_toml(trace(data, BUILT_IN)).lstrip("\n")


def as_nix(data: dict[str, Any]) -> str:
    """A line for each option. Nix has no JSON literal, so each value is a string that Nix parses."""
    strings = {option: json.dumps(json.dumps(value)).replace("${", r"\${") for option, value in data.items()}
    return "".join(f"{option} = builtins.fromJSON {string};\n" for option, string in strings.items())


class Input(NamedTuple):
    """Where a distribution takes one kind of change.

    `then` says what brings the input into effect, and `otherwise` what to do if it cannot express a change.
    `instead` has that advice for single settings, with `{}` for the value.
    """

    place: str
    express: Callable[[Any], Data]
    render: Callable[[dict[str, Any]], str] = as_yaml
    then: str = ""
    otherwise: str = ""
    instead: Mapping[str, str] = MappingProxyType({})


class Inputs(NamedTuple):
    """A distribution's input for each kind of change, if it has one."""

    containerd: Input | None = None
    mirror: Input | None = None
    kubelet: Input | None = None
    kubelet_flags: Input | None = None  # if `kubelet` cannot override a flag


def _at(path: str, value: Any) -> dict[str, Any]:
    data: dict[str, Any] = nested(tuple(path.split(".")), value)
    return data


def _leaves(table: dict[str, Any]) -> list[tuple[Key, Any]]:
    return [(key, traced.plain()) for key, traced in trace(table, BUILT_IN).settings() if not traced.is_table]


def _renamed(path: str, settings: Mapping[str, Any], names: Mapping[str, str]) -> Data:
    """The settings under the input's own names, or None if the input lacks one of them."""
    if not settings.keys() <= names.keys():
        return None
    return _at(path, {names[name]: value for name, value in settings.items()})


def _same_names(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


def under(path: str) -> Callable[[ContainerdChange], Data]:
    """The settings as they are, below a dotted path."""
    return lambda change: _at(path, change.settings)


def drop_in(change: ContainerdChange) -> Data:
    return {"version": change.version, **change.settings}


def kubelet_settings(change: KubeletChange) -> Data:
    return change.settings


# k3s and RKE2: `getHostConfigs` in pkg/agent/containerd/config.go, and pkg/configfilearg/parser.go


def ranchers_mirror(change: MirrorChange) -> Data:
    data: dict[str, Any] = {"mirrors": {change.registry: {"endpoint": [change.url]}}}
    if change.tls:
        data["configs"] = {change.host: {"tls": change.tls}}
    return data if change.is_plain else None


def ranchers_kubelet(change: KubeletChange) -> Data:
    return {"kubelet-arg+": [flag.removeprefix("--") for flag in change.flags]} if change.flags else None


# k0s: docs/worker-node-config.md


def k0s_kubelet(change: KubeletChange) -> Data:
    return _at("spec.workerProfiles", [{"name": "local", "values": change.settings}])


# Talos: pkg/machinery/config/types/v1alpha1, and `ProtectedConfigurationFields` in pkg/machinery/kubelet

_TALOS_PROTECTS = _same_names(
    "authentication authorization cgroupRoot kubeletCgroups port protectKernelDefaults resolvConf "
    "rotateCertificates systemCgroups staticPodPath seccompDefault"
)


def talos_containerd(change: ContainerdChange) -> Data:
    part = "/etc/cri/conf.d/20-customization.part"
    return _at("machine.files", [{"path": part, "op": "create", "content": as_toml(change.settings)}])


def talos_mirror(change: MirrorChange) -> Data:
    # Talos takes the contents of certificates, which are not ours to print.
    if not change.is_plain or change.tls.keys() - {"insecure_skip_verify"}:
        return None
    mirror = {"endpoints": [change.url], **({"overridePath": True} if change.has_own_path else {})}
    registries: dict[str, Any] = {"mirrors": {change.registry: mirror}}
    if change.tls:
        registries["config"] = {change.host: {"tls": {"insecureSkipVerify": True}}}
    return _at("machine.registries", registries)


def talos_kubelet(change: KubeletChange) -> Data:
    is_allowed = _TALOS_PROTECTS.keys().isdisjoint(change.settings)
    return _at("machine.kubelet.extraConfig", change.settings) if is_allowed else None


# Bottlerocket: the templates containerd-config-toml_k8s_containerd_sock and kubelet-config

_BOTTLEROCKET_CRI = {
    "max_container_log_line_size": "max-container-log-line-size",
    "max_concurrent_downloads": "max-concurrent-downloads",
    "enable_unprivileged_ports": "enable-unprivileged-ports",
    "enable_unprivileged_icmp": "enable-unprivileged-icmp",
}
_BOTTLEROCKET_KUBELET = {
    "allowedUnsafeSysctls": "allowed-unsafe-sysctls",
    "clusterDNS": "cluster-dns-ip",
    "clusterDomain": "cluster-domain",
    "containerLogMaxFiles": "container-log-max-files",
    "containerLogMaxSize": "container-log-max-size",
    "cpuCFSQuota": "cpu-cfs-quota-enforced",
    "cpuManagerPolicy": "cpu-manager-policy",
    "cpuManagerReconcilePeriod": "cpu-manager-reconcile-period",
    "eventBurst": "event-burst",
    "eventRecordQPS": "event-qps",
    "evictionHard": "eviction-hard",
    "evictionMaxPodGracePeriod": "eviction-max-pod-grace-period",
    "evictionSoft": "eviction-soft",
    "evictionSoftGracePeriod": "eviction-soft-grace-period",
    "imageGCHighThresholdPercent": "image-gc-high-threshold-percent",
    "imageGCLowThresholdPercent": "image-gc-low-threshold-percent",
    "kubeAPIBurst": "kube-api-burst",
    "kubeAPIQPS": "kube-api-qps",
    "kubeReserved": "kube-reserved",
    "maxPods": "max-pods",
    "memoryManagerPolicy": "memory-manager-policy",
    "podPidsLimit": "pod-pids-limit",
    "registryBurst": "registry-burst",
    "registryPullQPS": "registry-qps",
    "reservedSystemCPUs": "reserved-cpus",
    "seccompDefault": "seccomp-default",
    "serverTLSBootstrap": "server-tls-bootstrap",
    "shutdownGracePeriod": "shutdown-grace-period",
    "shutdownGracePeriodCriticalPods": "shutdown-grace-period-for-critical-pods",
    "systemReserved": "system-reserved",
    "topologyManagerPolicy": "topology-manager-policy",
    "topologyManagerScope": "topology-manager-scope",
}


def bottlerocket_containerd(change: ContainerdChange) -> Data:
    # Each of these keys lies right in the table of a CRI plugin.
    settings = {
        str(key[2]) if len(key) == 3 and ".cri" in str(key[1]) else format_key(key): value
        for key, value in _leaves(change.settings)
    }
    return _renamed("settings.container-runtime", settings, _BOTTLEROCKET_CRI)


def bottlerocket_mirror(change: MirrorChange) -> Data:
    mirrors = [{"registry": change.registry, "endpoint": [change.url]}]
    return _at("settings.container-registry.mirrors", mirrors) if change.is_plain and not change.tls else None


def bottlerocket_kubelet(change: KubeletChange) -> Data:
    return _renamed("settings.kubernetes", change.settings, _BOTTLEROCKET_KUBELET)


# EKS: nodeadm/api/v1alpha1/nodeconfig_types.go. nodeadm merges both inputs into its own, key by key.

_NODE_CONFIG = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}


def nodeadm_containerd(change: ContainerdChange) -> Data:
    return _NODE_CONFIG | _at("spec.containerd.config", as_toml(change.settings))


def nodeadm_kubelet(change: KubeletChange) -> Data:
    return _NODE_CONFIG | _at("spec.kubelet.config", change.settings)


def nodeadm_kubelet_flags(change: KubeletChange) -> Data:
    return _NODE_CONFIG | _at("spec.kubelet.flags", change.flags)


# GKE: `ContainerdConfig` and `NodeKubeletConfig` in its API

_GKE_KUBELET = _same_names(
    "allowedUnsafeSysctls containerLogMaxFiles containerLogMaxSize cpuCFSQuota cpuCFSQuotaPeriod "
    "cpuManagerPolicy maxParallelImagePulls podPidsLimit"
) | {
    "imageGCHighThresholdPercent": "imageGcHighThresholdPercent",
    "imageGCLowThresholdPercent": "imageGcLowThresholdPercent",
    "imageMaximumGCAge": "imageMaximumGcAge",
    "imageMinimumGCAge": "imageMinimumGcAge",
}


def gke_mirror(change: MirrorChange) -> Data:
    if change.tls or not change.is_plain:
        return None
    host: dict[str, Any] = {"host": change.url}
    host["capabilities"] = ["HOST_CAPABILITY_PULL", "HOST_CAPABILITY_RESOLVE"]
    if change.has_own_path:
        host["overridePath"] = True
    return {"registryHosts": [{"server": change.registry.replace("*", "_default"), "hosts": [host]}]}


def gke_kubelet(change: KubeletChange) -> Data:
    return _renamed("kubeletConfig", change.settings, _GKE_KUBELET)


# kOps: `applyConfigAdditions` and `buildRegistryHosts` in nodeup/pkg/model/containerd.go, and
# `KubeletConfigSpec` in pkg/apis/kops/v1alpha2/componentconfig.go

_KOPS_KUBELET = _same_names(
    "allowedUnsafeSysctls cgroupDriver containerLogMaxFiles containerLogMaxSize cpuCFSQuota "
    "cpuCFSQuotaPeriod cpuManagerPolicy eventBurst failSwapOn imageGCHighThresholdPercent "
    "imageGCLowThresholdPercent kubeReserved maxPods podPidsLimit protectKernelDefaults readOnlyPort "
    "registryBurst registryPullQPS runtimeRequestTimeout serializeImagePulls shutdownGracePeriod "
    "shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout systemReserved topologyManagerPolicy"
)


def kops_containerd(change: ContainerdChange) -> Data:
    additions = {format_key(key): value for key, value in _leaves(change.settings)}
    if not all(isinstance(value, (str, int)) for value in additions.values()):
        return None
    # Each value is a number or a string, and kOps makes booleans of "true" and "false".
    texts = {key: json.dumps(value) for key, value in additions.items() if isinstance(value, bool)}
    return _at("spec.containerd.configAdditions", additions | texts)


def kops_mirror(change: MirrorChange) -> Data:
    if change.tls or not change.is_plain or not change.path.endswith("/v2"):
        return None
    return _at("spec.containerd.registryMirrors", {change.registry: [change.url]})


def kops_kubelet(change: KubeletChange) -> Data:
    return _renamed("spec.kubelet", change.settings, _KOPS_KUBELET)


# OpenShift: docs/KubeletConfigDesign.md of the Machine Config Operator


def openshift_kubelet(change: KubeletChange) -> Data:
    workers = {"matchLabels": {"pools.operator.machineconfiguration.openshift.io/worker": ""}}
    return {
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "KubeletConfig",
        "metadata": {"name": "local"},
        "spec": {"machineConfigPoolSelector": workers, "kubeletConfig": change.settings},
    }


# Gardener: `KubeletConfig` in pkg/apis/core/v1beta1/types_shoot.go

_GARDENER_KUBELET = _same_names(
    "containerLogMaxFiles containerLogMaxSize cpuCFSQuota cpuManagerPolicy failSwapOn featureGates "
    "imageGCHighThresholdPercent imageGCLowThresholdPercent maxPods podPidsLimit protectKernelDefaults "
    "registryBurst registryPullQPS seccompDefault serializeImagePulls"
)


def gardener_mirror(change: MirrorChange) -> Data:
    """For gardener-extension-registry-cache: docs/usage/registry-mirror/configuration.md."""
    if change.tls or not change.is_plain or change.has_own_path or change.registry == "*":
        return None
    mirror = {
        "upstream": change.registry,
        "hosts": [{"host": change.url, "capabilities": ["pull", "resolve"]}],
    }
    config = {
        "apiVersion": "mirror.extensions.gardener.cloud/v1alpha1",
        "kind": "MirrorConfig",
        "mirrors": [mirror],
    }
    return _at("spec.extensions", [{"type": "registry-mirror", "providerConfig": config}])


def gardener_kubelet(change: KubeletChange) -> Data:
    return _renamed("spec.kubernetes.kubelet", change.settings, _GARDENER_KUBELET)


# NixOS: the options of its modules


def nixos_containerd(change: ContainerdChange) -> Data:
    return {"virtualisation.containerd.settings": change.settings}


def nixos_kubelet(change: KubeletChange) -> Data:
    return {"services.kubernetes.kubelet.extraConfig": change.settings}


def nixos_kubelet_flags(change: KubeletChange) -> Data:
    return {"services.kubernetes.kubelet.extraOpts": " ".join(change.flags)}
