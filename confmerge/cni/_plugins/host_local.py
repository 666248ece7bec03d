"""The host-local IPAM plugin.

Follows plugins/ipam/host-local/backend/allocator: `LoadIPAMConfig` in config.go, `Canonicalize` in range.go
and range_set.go, and `Get` in allocator.go.
"""

from __future__ import annotations

from ipaddress import ip_interface

from ..._model.errors import Origin, Related
from ..._model.keys import quote
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._configs import fields
from .._configs.fields import IGNORED_KEY
from .._kernel.addresses import Address, Prefix, has_host_bits, parse_cidr_or_address
from .._pods.attachments import CLUSTER_DEVICE
from .link import UNKNOWN_ADDRESSES, Lease, Link


class _Range(NamedTuple):
    subnet: Prefix
    first: Address
    last: Address
    gateway: Address
    origin: Origin

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    def holds(self, address: Address) -> bool:
        return address in self.subnet and int(self.first) <= int(address) <= int(self.last)

    @property
    def size(self) -> int:
        """The number of addresses that the range can hand out, which excludes the gateway.

        A range that starts past its end still hands out its start.
        """
        return max(int(self.last) - int(self.first), 0) + 1 - self.holds(self.gateway)

    def lease(self, address: Address | None = None) -> Lease:
        cidr = ip_interface(f"{address or self.subnet.network_address}/{self.subnet.prefixlen}")
        return Lease(cidr, self.gateway, self.origin)


def leases(link: Link, plugin: Traced, ipam: Traced) -> list[Lease] | None:
    """Lease one address from each set of ranges. Return None if the runtime supplies the ranges."""
    asked = _requested(link, plugin)
    range_sets = _range_sets(link, plugin, ipam)
    if not range_sets:
        # Multus passes no ipRanges on, so only a cluster network can get them.
        if link.dev == CLUSTER_DEVICE and link.attachment.declares(plugin, "ipRanges"):
            return None
        raise link.failure(ipam.origin, "host-local has no range", help='give it a "subnet", or "ranges"')
    _refuse_overlaps(link, [ip_range for range_set in range_sets for ip_range in range_set])
    store = link.attachment.config_name, fields.value(ipam, "dataDir", str)
    found = [_allocate(link, store, range_set, asked) for range_set in range_sets]
    if asked:  # `_allocate` has removed each requested address that a range could give
        address, traced = next(iter(asked.items()))
        help = "ask for at most one address from each set of ranges, between its rangeStart and rangeEnd"
        raise link.failure(traced.origin, f"host-local has no range left for {address}", help=help)
    return found


def _requested(link: Link, plugin: Traced) -> dict[Address, Traced]:
    """The specific addresses that the pod or the config asks for, each with the value that asks."""
    of_pod = fields.items(link.attachment.selection.ips, str)
    if len(of_pod) > 1:
        cause = "Multus joins the ips with commas in CNI_ARGS, where host-local takes only one address"
        raise link.failure(of_pod[1].origin, cause, help='ask with "cni-args": {"ips": [...]} instead')
    in_runtime_config = fields.items(link.attachment.runtime_config(plugin, "ips", list), str)
    in_args = fields.array(fields.cni_args(plugin), "ips", str)
    return {
        fields.parsed(traced, parse_cidr_or_address, "an IP address").ip: traced
        for traced in [*in_args, *in_runtime_config, *of_pod]
    }


def _range_sets(link: Link, plugin: Traced, ipam: Traced) -> list[list[_Range]]:
    written = fields.items(link.attachment.runtime_config(plugin, "ipRanges", list), list)
    if fields.field(ipam, "subnet", str):
        written.append(ipam.holding([ipam]))
    else:
        for key in "rangeStart", "rangeEnd", "gateway":
            if (stray := fields.field(ipam, key, str)) and fields.address(stray):
                message = f'host-local ignores {quote(key)} without a "subnet" beside it'
                link.warn(IGNORED_KEY, stray.origin, message, 'move it into an entry of "ranges"')
    range_sets = []
    for array in written + fields.array(ipam, "ranges", list):
        range_set = [_range(link, entry) for entry in fields.items(array, dict)]
        if not range_set:
            raise link.failure(array.origin, "host-local has an empty set of ranges")
        for ip_range in range_set:
            if ip_range.subnet.version != range_set[0].subnet.version:
                help = 'give each family a set of its own: "ranges": [[IPv4], [IPv6]]'
                raise link.failure(ip_range.origin, "host-local refuses IPv4 and IPv6 in one set", help=help)
        range_sets.append(range_set)
    return range_sets


def _range(link: Link, entry: Traced) -> _Range:
    traced = fields.required(entry, "subnet", str, "the range")
    cidr = fields.cidr(traced)
    subnet = cidr.network
    if has_host_bits(cidr):
        cause = f"host-local refuses the subnet {cidr}, which has host bits set"
        raise link.failure(traced.origin, cause, help=f"write {subnet}")
    if subnet.num_addresses < 4:
        raise link.failure(traced.origin, f"host-local finds the subnet {subnet} too small")

    def bound(key: str, default: Address) -> Address:
        written = fields.field(entry, key, str)
        address = fields.address(written)
        if written and address and address not in subnet:
            raise link.failure(written.origin, f"host-local finds {key} {address} outside of {subnet}")
        return address or default

    first = bound("rangeStart", subnet[1])
    last = bound("rangeEnd", subnet[-2 if subnet.version == 4 else -1])
    if (end := fields.nonzero(entry, "rangeEnd", str)) and int(last) < int(first):
        raise link.failure(end.origin, f"host-local finds rangeEnd {last} before the range's start, {first}")
    gateway = fields.address(fields.field(entry, "gateway", str)) or subnet[1]
    return _Range(subnet, first, last, gateway, traced.origin)


def _refuse_overlaps(link: Link, ranges: list[_Range]) -> None:
    ordered = sorted(ranges, key=lambda ip_range: (ip_range.subnet.version, int(ip_range.first)))
    for before, ip_range in zip(ordered, ordered[1:]):
        if before.holds(ip_range.first):
            related = [Related(before.origin, f"{before} comes from here")]
            raise link.failure(
                ip_range.origin, f"host-local refuses {ip_range}, which overlaps {before}", related
            )


def _allocate(link: Link, store: object, range_set: list[_Range], asked: dict[Address, Traced]) -> Lease:
    """Lease an address from one set of ranges, and remove it from `asked` if it was requested.

    `store` identifies the folder where the plugin records the addresses that it has handed out.
    """
    taken = link.sandbox.allocations
    pool = store, tuple(map(str, range_set))
    taken[pool] += 1
    fitting = ((address, ip_range) for address in asked for ip_range in range_set if ip_range.holds(address))
    if wanted := next(fitting, None):
        address, ip_range = wanted
        origin = asked.pop(address).origin
        if address == ip_range.gateway:
            raise link.failure(origin, f"host-local refuses to hand out {address}, which is the gateway")
        taken[store, address] += 1
        if taken[store, address] > 1:
            raise link.failure(origin, f"host-local has given {address} to another device of this pod")
        return ip_range.lease(address)
    if taken[pool] > sum(ip_range.size for ip_range in range_set):
        help = "widen the range: its gateway is left out, and each attachment takes an address"
        first = range_set[0]
        raise link.failure(first.origin, f"host-local has no address left in {first}", help=help)
    choices = [ip_range.lease() for ip_range in range_set if ip_range.size]
    if len({(lease.address, lease.gateway) for lease in choices}) > 1:
        link.assumes = f"the address of {link.dev} comes from {choices[0].address}"
        message = "host-local takes the address from any range of this set; the first is shown"
        link.warn(UNKNOWN_ADDRESSES, choices[0].origin, message)
    return choices[0]
