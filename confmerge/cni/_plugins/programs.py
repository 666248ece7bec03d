"""The programs that a plugin of a chain runs from the CNI bin folders."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._configs import fields
from . import interfaces
from .multus import LEAVE_ROUTES_ALONE

# No runtime runs an IPAM plugin: the plugin that has the `ipam` table decides what its `type` means.
# These run the program of that name, through `ipam.ExecAdd` of the reference plugins.
_RUN_THEIR_IPAM = interfaces.TYPES | {"flannel", "calico", "weave-net"}
# These run a program only for the IPAM types listed. Any other they serve themselves, leave to their agent,
# which has programs of its own, or ignore.
_RUN_ONLY = {
    "azure-vnet": ("azure-vnet-ipam",),  # it asks the daemon CNS over HTTP for the type azure-cns
    "cilium-cni": ("azure-ipam",),  # which goes with Cilium's IPAM mode delegated-plugin
    "antrea": (),  # its agent runs host-local in the agent's own container
    "ovn-k8s-cni-overlay": (),
    "kube-ovn": (),
    "aws-cni": (),
    "egress-cni": (),  # AWS writes its `ipam` table whether or not it is enabled
    "egress-v4-cni": (),
    "multus": (),
    "multus-shim": (),
    **dict.fromkeys(LEAVE_ROUTES_ALONE, ()),
}


class NeededProgram(NamedTuple):
    """A program's name as the config has it. Without `is_certain`, the plugin may do without the program."""

    name: Traced
    is_certain: bool = True


def programs_of(plugin: Traced) -> Iterator[NeededProgram]:
    """The programs that one plugin of a chain runs: itself, its delegate and its IPAM plugin."""
    kind = fields.required(plugin, "type", str, "the plugin")
    yield NeededProgram(kind)
    ipam = fields.field(fields.field(plugin, "ipam", dict), "type", str)
    if kind.value == "flannel":  # flannel runs a delegate plugin and an IPAM plugin
        named = plugin.find("delegate", "type")
        yield NeededProgram(named if named and isinstance(named.value, str) else kind.holding("bridge"))
        ipam = ipam or kind.holding("host-local")
    if not ipam or not ipam.value:
        return
    if kind.value in _RUN_THEIR_IPAM or ipam.value in _RUN_ONLY.get(kind.value, ()):
        yield NeededProgram(ipam)
    elif kind.value not in _RUN_ONLY:
        yield NeededProgram(ipam, is_certain=False)
