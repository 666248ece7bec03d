"""Every CNI finding code, with its severity and the advice that fits most of its cases."""

from collections.abc import Iterable

from ..errors import Origin, Related
from ..findings import Finding, Severity

CODES: dict[str, tuple[Severity, str]] = {
    "drop-ins-need-runtime": ("warning", "list the plugins inline if such a runtime reads this network"),
    "drop-in-ignored": ("warning", "only *.conf files directly in the folder are read"),
    "duplicate-key": ("warning", "keep one of the two"),
    "duplicate-definition": ("warning", "give each network once"),
    "misplaced-annotation": ("warning", "move it to the metadata of the pod template"),
    "host-network": ("warning", "remove hostNetwork, or look at the node's own routes"),
    "ignored-key": ("warning", "remove it"),
    "replaced-by-args": ("note", "repeat in args.cni, or in the pod's cni-args, whatever should stay"),
    "version-dependent": ("note", "check the release on the node"),
    "unsupported-version": ("warning", "set cniVersion to 0.3.1, 0.4.0 or 1.0.0"),
    "route-slot-taken": (
        "warning",
        "the first claim wins: use a longer prefix, reorder the networks, or drop the other route",
    ),
    "route-shadowed": ("warning", "keep the destination on one network, or give one route a longer prefix"),
    "route-multipath": ("warning", "keep the destination on one network, unless traffic is to be split"),
    "unreachable-gateway": ("warning", "use a gateway inside a subnet of this network, in the same family"),
    "host-bits": ("warning", "write the network's address, or a prefix as long as the address for one host"),
    "delroutes-skipped": ("warning", "move delroutes to a route-override of its own, before this one"),
    "delroutes-no-effect": ("warning", "delroutes takes only what an earlier plugin of this chain reported"),
    "flush-incomplete": ("warning", "a flush touches only the device of its own network"),
    "unverified-route": ("warning", "the given files cannot tell; compare with `ip route` in a running pod"),
    "unknown-addresses": ("note", "compare with `ip route` in a running pod"),
    "unknown-plugin": ("note", "compare with `ip route` in a running pod"),
    "unknown-config": ("note", "give the node's config file for this network as well"),
    "unknown-cluster-network": ("note", "give its config with --cluster-network FILE"),
}


def finding(
    code: str, origin: Origin, message: str, *, help: str = "", related: Iterable[Related] = ()
) -> Finding:
    severity, advice = CODES[code]
    return Finding(code, severity, origin, message, help or advice, tuple(related))
