"""What an IPAM plugin hands out: static, host-local and whereabouts."""

from collections.abc import Callable
from ipaddress import ip_interface
from typing import NamedTuple

from ..errors import Origin
from ..keys import quote
from ..tree import Node
from . import fields
from .addresses import Address, Cidr, Prefix, has_host_bits, parse_cidr, parse_cidr_or_address
from .link import Link
from .route import Route

_KERNEL_FIELDS = {"priority": "metric", "table": "table", "scope": "scope"}
_ROUTE_KEYS = ("dst", "gw", "mtu", "advmss", *_KERNEL_FIELDS)


class Lease(NamedTuple):
    """An address for the pod. One that is chosen later stands as its subnet's own address."""

    address: Cidr
    gateway: Address | None
    origin: Origin


class Request(NamedTuple):
    """A route as IPAM reports it. A "gw" of 0.0.0.0 counts as one, and asks for a device route."""

    route: Route
    has_gw: bool


def leases(link: Link, plugin: Node, ipam: Node) -> list[Lease] | None:
    """None where the config cannot tell."""
    kind = fields.required(ipam, "type", str, "ipam")
    found = _ALLOCATORS[kind.value](link, plugin, ipam) if kind.value in _ALLOCATORS else None
    if found is None:
        giver = {
            "dhcp": "the DHCP server",
            **dict.fromkeys(_ALLOCATORS, "settings on the node"),
        }.get(kind.value, f"the unknown IPAM plugin {quote(kind.value)}")
        message = f"the addresses and routes of {link.dev} come from {giver}, so they are not shown"
        link.warn("unknown-addresses", kind.origin, message)
        if kind.value == "dhcp" and (ignored := fields.field(ipam, "routes", list)):
            help = "let the server send them, or add them with route-override"
            link.warn("ignored-key", ignored.origin, 'the dhcp plugin ignores "routes"', help)
    elif not found:
        help = 'list "addresses", or ask for "ips" in the pod\'s annotation'
        raise link.failure(ipam.origin, f"{kind.value} has no address to give", help=help)
    return found


def routes(link: Link, ipam: Node) -> list[Request]:
    advice = link.advice_on_route_keys() | {
        "metric": 'write "priority", which CNI plugins 1.6 and later read'
    }
    found = []
    for entry in fields.items(fields.field(ipam, "routes", list), dict):
        link.sandbox.findings += fields.ignored_keys(entry, _ROUTE_KEYS, "a route under ipam", advice)
        numbers = {}
        for key, name in _KERNEL_FIELDS.items():
            if (number := fields.field(entry, key, int)) and number.value:
                numbers[name] = number.value
                message = f"{quote(key)} is applied here, but CNI plugins before 1.6 ignore it"
                link.warn("version-dependent", number.origin, message)
        dst = fields.required(entry, "dst", str, "the route")
        gateway = fields.address(fields.field(entry, "gw", str))
        found.append(Request(link.route(fields.cidr(dst), gateway, dst.origin, **numbers), bool(gateway)))
    return found


def _from_args(plugin: Node) -> list[Node]:
    args = fields.field(fields.field(plugin, "args", dict), "cni", dict)
    return fields.items(fields.field(args, "ips", list), str)


def _from_pod(link: Link) -> list[Node]:
    return fields.items(link.attachment.selection.ips, str)


def _has_capability(plugin: Node, name: str) -> bool:
    node = fields.exact(fields.field(plugin, "capabilities", dict), name, bool)
    return bool(node and node.value)


def _bare_leases(ips: list[Node]) -> list[Lease]:
    return [Lease(fields.cidr(ip), None, ip.origin) for ip in ips]


def _listed_leases(ipam: Node) -> list[Lease]:
    found = []
    for entry in fields.items(fields.field(ipam, "addresses", list), dict):
        address = fields.required(entry, "address", str, "the entry")
        gateway = fields.address(fields.field(entry, "gateway", str))
        found.append(Lease(fields.cidr(address), gateway, address.origin))
    return found


def _static(link: Link, plugin: Node, ipam: Node) -> list[Lease]:
    if misplaced := ipam.find("gateway"):
        help = 'put it beside an "address", or give each route a "gw"'
        link.warn("ignored-key", misplaced.origin, 'the static plugin ignores "gateway" here', help)
    # Multus always passes the pod's ips in CNI_ARGS, where they add to the list. Through the
    # capability or args.cni they replace it, gateways included.
    asked = _bare_leases(_from_pod(link))
    if asked and _has_capability(plugin, "ips"):
        return asked
    return _bare_leases(_from_args(plugin)) or _listed_leases(ipam) + asked


def _host_local(link: Link, plugin: Node, ipam: Node) -> list[Lease] | None:
    range_sets = [fields.items(one, dict) for one in fields.items(fields.field(ipam, "ranges", list), list)]
    if fields.field(ipam, "subnet", str):
        range_sets.insert(0, [ipam])
    if not range_sets and _has_capability(plugin, "ipRanges"):
        return None
    asked = {
        fields.parsed(ip, parse_cidr_or_address, "an IP address").ip: ip
        for ip in _from_args(plugin) + _from_pod(link)
    }
    found = []
    for range_set in range_sets:
        choices = [_range(link, entry) for entry in range_set]
        if not choices:
            raise link.failure(ipam.origin, "host-local has an empty set of ranges")
        wanted = ((ip, one) for ip in asked for one in choices if ip in one.address.network)
        ip, lease = next(wanted, (None, choices[0]))
        if ip:
            del asked[ip]
            lease = lease._replace(address=ip_interface(f"{ip}/{lease.address.network.prefixlen}"))
        elif len({(one.address, one.gateway) for one in choices}) > 1:
            link.assumes = f"the address of {link.dev} comes from {lease.address.network}"
            message = "host-local takes the address from any range of this set; the first is shown"
            link.warn("unknown-addresses", lease.origin, message)
        found.append(lease)
    for ip, node in asked.items():
        raise link.failure(node.origin, f"host-local has no range left for {ip}")
    return found


def _range(link: Link, entry: Node) -> Lease:
    node = fields.required(entry, "subnet", str, "the range")
    subnet = fields.cidr(node)
    if has_host_bits(subnet):
        cause = f"host-local refuses the subnet {subnet}, which has host bits set"
        raise link.failure(node.origin, cause, help=f"write {subnet.network}")
    if subnet.network.num_addresses < 4:
        raise link.failure(node.origin, f"host-local finds the subnet {subnet} too small")
    return Lease(subnet, fields.address(fields.field(entry, "gateway", str)) or subnet.ip + 1, node.origin)


def _whereabouts(link: Link, plugin: Node, ipam: Node) -> list[Lease] | None:
    gateway = fields.address(fields.field(ipam, "gateway", str))
    found = []
    for entry in [ipam, *fields.items(fields.field(ipam, "ipRanges", list), dict)]:
        if (node := fields.field(entry, "range", str)) and node.value:
            subnet = fields.parsed(
                node, _subnet_of_range, "a range, such as 10.1.0.0/24 or 10.1.0.5-10.1.0.9/24"
            )
            found.append(Lease(ip_interface(str(subnet)), gateway, node.origin))
    # Without a range of its own, it takes one from its config file on the node.
    return found + _listed_leases(ipam) + _bare_leases(_from_pod(link)) if found else None


def _subnet_of_range(text: str) -> Prefix:
    return parse_cidr(text.rpartition("-")[2]).network


_ALLOCATORS: dict[str, Callable[[Link, Node, Node], list[Lease] | None]] = {
    "static": _static,
    "host-local": _host_local,
    "whereabouts": _whereabouts,
}
