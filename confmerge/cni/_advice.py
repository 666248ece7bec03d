"""For each CNI finding, the advice that fits most of its cases."""

from __future__ import annotations

from collections.abc import Iterable

from .._checks import codes
from .._checks.findings import Finding
from .._model.errors import Origin, Related

ADVICE = {
    "drop-ins-need-runtime": "list the plugins inline if such a runtime reads this network",
    "drop-in-ignored": "only *.conf files directly in the folder are read",
    "cni-file-unused": "nothing to do if that is meant, as it is for the network that Multus wraps",
    "duplicate-key": "keep one of the two",
    "duplicate-definition": "give each network once",
    "misplaced-annotation": "move it to the metadata of the pod template",
    "host-network": "remove hostNetwork, or look at the node's own routes",
    "ignored-key": "remove it",
    "replaced-by-args": "repeat in args.cni, or in the pod's cni-args, whatever should stay",
    "version-dependent": "check the release on the node",
    "unsupported-version": "set cniVersion to 0.3.1, 0.4.0 or 1.0.0",
    "route-slot-taken": (
        "the first claim wins: use a longer prefix, reorder the networks, or drop the other route"
    ),
    "route-shadowed": "keep the destination on one network, or give one route a longer prefix",
    "route-multipath": "keep the destination on one network, unless traffic is to be split",
    "unreachable-gateway": "use a gateway inside a subnet of this network, in the same family",
    "host-bits": "write the network's address, or a prefix as long as the address for one host",
    "delroutes-skipped": "move delroutes to a route-override of its own, before this one",
    "delroutes-no-effect": "delroutes takes only what an earlier plugin of this chain reported",
    "flush-incomplete": "a flush touches only the device of its own network",
    "unverified-route": "the given files cannot tell; compare with `ip route` in a running pod",
    "unknown-addresses": "compare with `ip route` in a running pod",
    "unknown-plugin": "compare with `ip route` in a running pod",
    "unknown-config": "give the node's config file for this network as well",
    "unknown-cluster-network": "give its config with --cluster-network FILE",
}


def finding(
    code: str, origin: Origin, message: str, *, help: str = "", related: Iterable[Related] = ()
) -> Finding:
    return codes.finding(code, origin, message, help or ADVICE[code], related, by="cni")
