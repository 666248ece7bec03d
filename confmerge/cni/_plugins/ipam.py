"""The addresses and routes that the IPAM plugins static, host-local and whereabouts hand out."""

from __future__ import annotations

from collections.abc import Callable
from ipaddress import ip_interface

from ..._model.errors import Related
from ..._model.keys import quote
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._configs import fields
from .._configs.fields import IGNORED_KEY
from .._kernel.addresses import Prefix, parse_cidr
from .._kernel.route import Route
from . import host_local
from .link import UNKNOWN_ADDRESSES, VERSION_DEPENDENT, Lease, Link

_KERNEL_FIELDS = {"priority": "metric", "table": "table", "scope": "scope"}
_ROUTE_KEYS = ("dst", "gw", "mtu", "advmss", *_KERNEL_FIELDS)


class IpamRoute(NamedTuple):
    """A route as IPAM reports it.

    `has_gw` is true even for a "gw" of 0.0.0.0, which asks for a route without a gateway.
    """

    route: Route
    has_gw: bool


def leases(link: Link, plugin: Traced, ipam: Traced) -> list[Lease] | None:
    """The addresses that IPAM gives the device, or None if the config does not determine them."""
    kind = fields.required(ipam, "type", str, "ipam")
    found = _ALLOCATORS[kind.value](link, plugin, ipam) if kind.value in _ALLOCATORS else None
    if found is None:
        givers = {"dhcp": "the DHCP server", **dict.fromkeys(_ALLOCATORS, "settings on the node")}
        giver = givers.get(kind.value, f"the unknown IPAM plugin {quote(kind.value)}")
        message = f"the addresses and routes of {link.dev} come from {giver}, so they are not shown"
        link.warn(UNKNOWN_ADDRESSES, kind.origin, message)
        if kind.value == "dhcp" and (ignored := fields.field(ipam, "routes", list)):
            help = "let the server send them, or add them with route-override"
            link.warn(IGNORED_KEY, ignored.origin, 'the dhcp plugin ignores "routes"', help)
    elif not found:
        help = 'list "addresses", or ask for "ips" in the pod\'s annotation'
        raise link.failure(ipam.origin, f"{kind.value} has no address to give", help=help)
    elif link.is_before_cni_0_3 and kind.value != "whereabouts":
        for family in 4, 6:
            if extra := [lease for lease in found if lease.address.version == family][1:]:
                cause = f"under CNI {link.version}, {kind.value} gives only one IPv{family} address"
                raise link.failure(extra[0].origin, cause, help="set cniVersion to 0.3.0 or later")
    return found


def routes(link: Link, ipam: Traced, given: list[Lease]) -> list[IpamRoute]:
    """The routes under `ipam` that reach the calling plugin. `given` holds the device's addresses."""
    advice = link.advice_on_route_keys()
    advice["metric"] = 'write "priority", which CNI plugins 1.6 and later read'
    families = {lease.address.version for lease in given}
    newer = "set cniVersion to 0.3.0 or later"
    found = []
    for entry in fields.array(ipam, "routes", dict):
        link.sandbox.findings += fields.ignored_keys(entry, _ROUTE_KEYS, "a route under ipam", advice)
        numbers = {}
        for key, name in _KERNEL_FIELDS.items():
            if number := fields.nonzero(entry, key, int):
                if link.is_before_cni_0_3:
                    link.warn(IGNORED_KEY, number.origin, f"CNI {link.version} drops {quote(key)}", newer)
                    continue
                numbers[name] = number.value
                message = f"{quote(key)} is applied here, but CNI plugins before 1.6 ignore it"
                link.warn(VERSION_DEPENDENT, number.origin, message)
        dst = fields.required(entry, "dst", str, "the route")
        gateway = fields.address(fields.field(entry, "gw", str))
        route = link.route(fields.cidr(dst), gateway, dst.origin, **numbers)
        if link.is_before_cni_0_3 and route.prefix.version not in families:
            message = f"CNI {link.version} drops {route.dst}, for {link.dev} has no address of its family"
            link.warn(IGNORED_KEY, dst.origin, message, newer)
        else:
            found.append(IpamRoute(route, bool(gateway)))
    return found


def _from_pod(link: Link) -> list[Traced]:
    return fields.items(link.attachment.selection.ips, str)


def _bare_leases(ips: list[Traced]) -> list[Lease]:
    return [Lease(fields.cidr(ip), None, ip.origin) for ip in ips]


def _listed_leases(ipam: Traced) -> list[Lease]:
    found = []
    for entry in fields.array(ipam, "addresses", dict):
        address = fields.required(entry, "address", str, "the entry")
        gateway = fields.address(fields.field(entry, "gateway", str))
        found.append(Lease(fields.cidr(address), gateway, address.origin))
    return found


def _static(link: Link, plugin: Traced, ipam: Traced) -> list[Lease]:
    """The static plugin's addresses. Follows `LoadIPAMConfig` in plugins/ipam/static/main.go."""
    if misplaced := ipam.find("gateway"):
        help = 'put it beside an "address", or give each route a "gw"'
        link.warn(IGNORED_KEY, misplaced.origin, 'the static plugin ignores "gateway" here', help)
    # Multus always passes the pod's ips in CNI_ARGS, and the plugin adds those to its "addresses".
    # Ips that come through the capability or args.cni replace "addresses", gateways included.
    asked = _bare_leases(_from_pod(link))
    in_args = _bare_leases(fields.array(fields.cni_args(plugin), "ips", str))
    through_capability = fields.items(link.attachment.runtime_config(plugin, "ips", list), str)
    found = _bare_leases(through_capability) or in_args or _listed_leases(ipam) + asked
    seen: dict[object, Lease] = {}
    for lease in found:
        # IPv4 allows an address again under another prefix length.
        first = seen.setdefault(lease.address if lease.address.version == 4 else lease.address.ip, lease)
        if first is not lease:
            related = [Related(first.origin, "it is also given here")]
            raise link.failure(lease.origin, f"{link.dev} cannot get {lease.address.ip} twice", related)
    return found


def _whereabouts(link: Link, plugin: Traced, ipam: Traced) -> list[Lease] | None:
    gateway = fields.address(fields.field(ipam, "gateway", str))
    found = []
    for entry in [ipam, *fields.array(ipam, "ipRanges", dict)]:
        if traced := fields.nonzero(entry, "range", str):
            wanted = "a range, such as 10.1.0.0/24 or 10.1.0.5-10.1.0.9/24"
            subnet = fields.parsed(traced, _subnet_of_range, wanted)
            found.append(Lease(ip_interface(str(subnet)), gateway, traced.origin))
    # If the network config has no range, whereabouts takes the range from its own config file on the node.
    return found + _listed_leases(ipam) + _bare_leases(_from_pod(link)) if found else None


def _subnet_of_range(text: str) -> Prefix:
    return parse_cidr(text.rpartition("-")[2]).network


_ALLOCATORS: dict[str, Callable[[Link, Traced, Traced], list[Lease] | None]] = {
    "static": _static,
    "host-local": host_local.leases,
    "whereabouts": _whereabouts,
}
