"""Several networks in one CNI folder: whether the one that wins is the cluster's, or a leftover."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum

from .._checks.findings import Finding, finding
from .._host.files import Files
from .._model.codes import Code
from .._model.errors import ConfigError, Origin, Related
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from ..cni._configs.folder import unused_files
from ..cni._plugins import interfaces
from ..cni._plugins.multus import LEAVE_ROUTES_ALONE
from ..systems.systemd._search import is_booted
from .network_chain import CniRuntime, types_of

CNI_FILE_SHADOWED = Code(
    "cni-file-shadowed",
    "warning",
    "A file that looks like the cluster's network is not used, since another file sorts before it. Some "
    "unused files give only the note `cni-file-unused`: those behind Multus, a chained add-on or an add-on "
    "that runs on the node, the networks of Podman, CRI-O and nerdctl, and files in `/etc/cni/net.d` when "
    "the runtime reads another folder.",
)
CNI_FILE_LEFT_OVER = Code(
    "cni-file-left-over",
    "warning",
    "The network that pods get belongs to an add-on that [no longer runs on the node](cni.md#leftovers), "
    "and its file sorts before that of another network.",
)


class AddOn(NamedTuple):
    """A network add-on, and the signs that it runs on a node.

    `marks` matches a network's first plugin, name, bridge or file name. `pods` matches words in the
    name of its agent's pod. `socket` is where that agent listens for the plugin, if it does.
    """

    name: str
    marks: str
    pods: str
    socket: str = ""


# The first row that matches counts: Canal and Multus use the plugins of others.
_ADD_ONS = (
    AddOn("Multus", r"multus(-shim)?", r"multus|spiderpool-agent"),
    AddOn("Canal", r"canal", r"canal"),
    AddOn("Calico", r"calico", r"calico-node|calico-vpp"),
    AddOn("Cilium", r"cilium(-cni)?", r"cilium(?!-operator|-envoy)|anetd", "/run/cilium/cilium.sock"),
    AddOn("flannel", r"flannel", r"flannel"),
    AddOn("Weave Net", r"weave(-net)?", r"weave-net"),
    AddOn("Antrea", r"antrea", r"antrea-agent", "/run/antrea/cni.sock"),
    AddOn("Kube-OVN", r"kube-ovn", r"kube-ovn-cni", "/run/openvswitch/kube-ovn-daemon.sock"),
    AddOn("OVN-Kubernetes", r"ovn-k8s-cni-overlay", r"ovnkube-node"),
    AddOn("Amazon VPC CNI", r"aws-cni", r"aws-node(?!-termination)"),
    AddOn("kube-router", r"kube-?router|kube-bridge", r"kube-router"),
    AddOn("kindnet", r"(cni-)?kindnet", r"kindnet"),
)
# Plugins that hand a pod on to the network of another file.
_DISPATCHERS = ("multus", "multus-shim", "genie", "danm")
# Plugins that only add to another network, whose installers may leave a file of their own.
_HELPERS = ("istio-cni", "linkerd-cni", "kuma-cni", "consul-cni")
# The networks that the packages of Podman, CRI-O and nerdctl bring, by name or by subnet.
_PACKAGED = r'"(podman|crio|nerdctl)\w*"|"10\.(8[58]\.0\.0/16|4\.0\.0/24)"'
_POD_LOGS = "/var/log/pods"  # the kubelet keeps a folder NAMESPACE_NAME_UID there for each of its pods


class Likelihood(IntEnum):
    """Kinds of network, from the least to the most likely to be the cluster's own."""

    NO_INTERFACE = 0
    PACKAGED_BRIDGE = 1
    REFERENCE_PLUGIN = 2
    ADD_ON = 3


def likelihood(chain: Traced) -> Likelihood:
    first = types_of(chain)[0]
    if first in LEAVE_ROUTES_ALONE or first in _HELPERS:
        return Likelihood.NO_INTERFACE
    if first not in interfaces.TYPES or _add_on_of(chain):
        return Likelihood.ADD_ON
    is_packaged = first in ("bridge", "ptp") and re.search(_PACKAGED, chain.source.text)
    return Likelihood.PACKAGED_BRIDGE if is_packaged else Likelihood.REFERENCE_PLUGIN


def is_dispatcher(chain: Traced) -> bool:
    return types_of(chain)[0] in _DISPATCHERS


def check_rivals(cni: CniRuntime, winner: Traced, unused: list[str]) -> Iterator[Finding]:
    """Report a network that wins only since its file sorts before `unused`, and may not be the cluster's.

    What runs on the node decides, if the root shows that. Otherwise a file is a rival if it looks as much
    like the cluster's network as the winner does.
    """
    others = []
    for path in unused:
        with suppress(ConfigError):
            chain = cni.read(path)[0]
            if not _is_part_of(winner, chain) and likelihood(chain) > Likelihood.NO_INTERFACE:
                others.append(chain)
    first, agents = winner.source.name, _Agents(Files(cni.node.files.root))
    used = Related(Origin(first, 1, 1), "this one is used")
    least = Likelihood.PACKAGED_BRIDGE
    if likelihood(winner) > Likelihood.NO_INTERFACE:
        least = max(likelihood(winner), Likelihood.REFERENCE_PLUGIN)
    rivals = [chain.source.name for chain in others if likelihood(chain) >= least]
    help = "remove the file that is not your cluster's, then recreate the pods"
    if found := _left_over(winner, others, agents):
        yield found
    elif rivals and not _may_wrap(winner, others) and not agents.runs(winner):
        message = f"pods do not get this network, since {os.path.basename(first)} sorts before it"
        related = [used, *(Related(Origin(path, 1, 1), "not used either") for path in rivals[1:])]
        yield finding(CNI_FILE_SHADOWED, Origin(rivals[0], 1, 1), message, help, related)
    elif unused:
        yield unused_files(first, unused, cni.node.runtime_name)


def _may_wrap(winner: Traced, others: list[Traced]) -> bool:
    """Whether the winner hands pods on, and may do so to one of the other networks.

    Multus's installer copies the cluster's network into `delegates`, where it outlives its add-on.
    """
    if not is_dispatcher(winner):
        return False
    delegate = winner.value["plugins"].value[0].find("delegates", 0)
    kind = delegate and (delegate.find("plugins", 0, "type") or delegate.find("type"))
    return not kind or any(kind.value in types_of(chain) for chain in others)


def _left_over(winner: Traced, others: list[Traced], agents: _Agents) -> Finding | None:
    """The finding for a winner whose add-on is gone, if another file could be the cluster's network."""
    add_on = _add_on_of(winner)
    heirs = [chain for chain in others if likelihood(chain) >= Likelihood.REFERENCE_PLUGIN]
    if not (add_on and heirs and (sign := agents.why_gone(add_on, heirs))):
        return None
    message = f"pods get this network, since its file sorts first, but {add_on.name} seems to be gone: {sign}"
    help = f"remove this file, then recreate the pods; if the cluster uses {add_on.name}, mend its agent"
    related = [Related(Origin(chain.source.name, 1, 1), "pods do not get this network") for chain in heirs]
    return finding(CNI_FILE_LEFT_OVER, Origin(winner.source.name, 1, 1), message, help, related)


def _is_part_of(winner: Traced, other: Traced) -> bool:
    """Whether the winner is the other file's network too: a newer copy, or one with a chained plugin."""
    types, other_types = types_of(winner), types_of(other)
    if other_types[0] not in types:
        return False
    if set(types) - set(other_types) - LEAVE_ROUTES_ALONE:
        return True
    return likelihood(other) == Likelihood.ADD_ON and _add_on_of(winner) == _add_on_of(other)


def _add_on_of(chain: Traced) -> AddOn | None:
    first = chain.value["plugins"].value[0]
    file = re.sub(r"^[\d_-]+|\.\w+$", "", os.path.basename(chain.source.name))
    names = (traced.value for traced in (chain.find("name"), first.find("bridge")) if traced)
    marks = [types_of(chain)[0], file, *(name for name in names if isinstance(name, str))]
    return next((row for row in _ADD_ONS if any(re.fullmatch(row.marks, mark) for mark in marks)), None)


class _Agents:
    """What a node shows of the add-ons' agents. Pods come and go, so `disk` is no plan's snapshot."""

    def __init__(self, disk: Files) -> None:
        self._disk = disk
        self._pods: list[str] = []
        with suppress(OSError):
            self._pods = [name.partition("_")[2] for name in disk.names(_POD_LOGS)]

    def _has_pod(self, add_on: AddOn | None) -> bool:
        return bool(add_on and any(re.search(rf"\b({add_on.pods})", pod) for pod in self._pods))

    def _has_socket(self, add_on: AddOn) -> bool:
        try:
            return bool(add_on.socket and self._disk.status(add_on.socket))
        except PermissionError:
            return True  # its folder is there, and is closed to us
        except OSError:
            return False

    def runs(self, chain: Traced) -> bool:
        """Whether a network's agent runs. A socket may outlive it, so that counts only if no pod is seen."""
        add_on = _add_on_of(chain)
        return bool(add_on and (self._has_pod(add_on) if self._pods else self._has_socket(add_on)))

    def why_gone(self, add_on: AddOn, others: list[Traced]) -> str | None:
        """The sign that an add-on no longer runs, if there is one.

        An agent may be part of a distribution, as flannel is of k3s. So that it has no pod counts only if
        the add-on of another file has one.
        """
        if self._has_pod(add_on):
            return None
        if rival := next(filter(self._has_pod, map(_add_on_of, others)), None):
            return f"{_POD_LOGS} shows a pod of {rival.name}, and none of its own"
        if add_on.socket and is_booted(self._disk) and not self._has_socket(add_on):
            return f"there is no {add_on.socket}"
        return None
