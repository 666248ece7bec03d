"""A model of the kernel's routing tables that also remembers the rejected and deleted routes."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network

from ..._model.codes import Code, Tag
from ..._model.display import counted, short_repr
from ..._model.errors import ArgumentError, Origin
from ..._model.frozen import replace
from .addresses import Address, Prefix, has_host_bits, parse_address, parse_cidr
from .route import MAIN_TABLE, SCOPE_HOST, SCOPE_LINK, Route, RouteEntry, RouteError, listing_order
from .slots import Ipv6Slot, Slot, Verb, scope_of

UNREACHABLE_GATEWAY = Code(
    "unreachable-gateway",
    "warning",
    "The kernel refuses a route, because its gateway is not on the device's link, or is not in the same "
    "IP family as its destination.",
    help="use a gateway inside a subnet of this network, in the same family",
)
HOST_BITS = Code(
    "host-bits",
    "warning",
    "A route's destination has host bits set, as in `10.1.0.5/24`. The kernel refuses such a route in "
    "IPv4, and clears the host bits in IPv6.",
    help="write the network's address, or a prefix as long as the address for one host",
)
NO_SUCH_ROUTE = Code(
    "no-such-route", "error", "The route that is to be deleted is not in the table.", tags=[Tag.REFUSAL]
)


_IPV6_METRIC = 1024
_IPV6_CONNECTED_METRIC = 256


class _Device:
    def __init__(self) -> None:
        self.addresses: set[Address] = set()
        self.broadcasts: set[Address] = set()


class RouteTable:
    """Routing tables that follow the rules of Linux. The methods are named after the verbs of `ip route`.

    A change that the kernel would refuse raises `ConfigError`, and a refused route is still listed in
    `entries`. A route's gateway is checked for reachability only on a device that `add_device` or
    `add_address` has named.

    >>> table = RouteTable()
    >>> _ = table.add(Route("default", "eth0")), table.add(Route("10.1.0.0/16", "net1"))
    >>> table.lookup("10.1.2.3").dev
    'net1'
    """

    def __init__(self) -> None:
        self._slots: dict[tuple[int, Prefix], dict[int, Slot]] = {}  # (table, dst) -> metric -> slot
        self._lengths: dict[int, set[int]] = {4: set(), 6: set()}  # the prefix lengths to look up
        self._devices: dict[str, _Device] = {}
        self._lost: list[RouteEntry] = []

    def __repr__(self) -> str:
        return short_repr(self, f"with {counted(len(self.routes), 'route')}")

    def add(self, route: Route) -> Route:
        """Add a route, unless another route has the same table, destination and metric (its slot).

        Like `replace`, `append` and `prepend`, this returns the route as the table holds it.
        """
        return self._insert("add", route)

    def replace(self, route: Route) -> Route:
        """Replace the first route in the slot, or add the route if the slot is empty.

        In IPv6, a route with a gateway replaces the routes that have a gateway, and a route without a
        gateway replaces the first route that has none. If there is no such route, the first in the slot is
        replaced.
        """
        return self._insert("replace", route)

    def append(self, route: Route) -> Route:
        """Put a route last in its slot. An IPv6 route with a gateway joins the multipath group."""
        return self._insert("append", route)

    def prepend(self, route: Route) -> Route:
        """Put a route first in its slot. In IPv6 this is `append`."""
        return self._insert("prepend", route)

    def delete(self, route: Route | str, *, reason: str = "") -> list[Route]:
        """Delete the first route that matches, and return the deleted routes.

        A device, gateway or metric that the request leaves out matches any value. In IPv6, a request
        without a gateway deletes a whole multipath group.
        """
        request = route if isinstance(route, Route) else Route(route)
        _refuse_malformed(request)
        for metric, slot in sorted(self._slots.get((request.table, request.prefix), {}).items()):
            if request.metric in (0, metric) and (found := slot.matching(request)):
                self._drop(found, reason or "deleted", request.origin)
                return found
        raise RouteError(request, NO_SUCH_ROUTE, "there is no such route to delete")

    def remove_source(self, source: str) -> list[Route]:
        """Delete one owner's routes, and return them. Other hops of a multipath group stay."""
        owned = [route for route in self.routes if route.source == source]
        self._drop(owned, f"its source {source} was removed", None)
        return owned

    def add_device(self, dev: str) -> None:
        """Declare that a device has only the addresses from `add_address`, so gateways are checked."""
        self._devices.setdefault(dev, _Device())

    def forget_addresses(self, dev: str) -> None:
        """Declare that a device may have any address, so its gateways are no longer checked."""
        self._devices.pop(dev, None)

    def add_address(
        self, dev: str, address: str, *, source: str | None = None, origin: Origin | None = None
    ) -> Route | None:
        """Give a device an address, as `ip address add` does. Return the new connected route, if any.

        A bare subnet, such as `fd00::/64`, stands for an address in that subnet that is not known yet.
        """
        try:
            cidr = parse_cidr(str(address))
        except ValueError:
            raise ArgumentError(f"{address!r} is not an address in CIDR form", origin) from None
        device = self._devices.setdefault(dev, _Device())
        if has_host_bits(cidr) or cidr.network.num_addresses <= 2:
            device.addresses.add(cidr.ip)
        if cidr.version == 4 and cidr.network.num_addresses > 2:
            device.broadcasts.add(cidr.network.broadcast_address)
        if cidr.version == 4 and (cidr.network.prefixlen == 32 or not int(cidr.network.network_address)):
            return None
        metric = _IPV6_CONNECTED_METRIC if cidr.version == 6 else 0
        route = Route(str(cidr.network), dev, None, metric, connected=True, source=source, origin=origin)
        return None if route in self._slot(route).routes else self.append(route)

    @property
    def routes(self) -> list[Route]:
        """The routes that the kernel would list, in its order within each slot.

        Each hop of a multipath group is a route of its own.
        """
        slots = (slot for by_metric in self._slots.values() for slot in by_metric.values())
        return sorted((route for slot in slots for route in slot.listed()), key=listing_order)

    @property
    def entries(self) -> list[RouteEntry]:
        """Every route that was ever added or refused, with its state.

        Within a slot, the rejected and deleted routes come last.
        """
        entries = []
        for by_metric in self._slots.values():
            winners = _winners(by_metric)
            active = set(map(id, winners))
            for route in (route for slot in by_metric.values() for route in slot.listed()):
                if id(route) in active:
                    shared = f"multipath, one of {len(winners)} next hops" if len(winners) > 1 else ""
                    entries.append(RouteEntry(route, "active", shared))
                else:
                    by = winners[0]
                    how = "has a lower metric" if by.metric < route.metric else "comes first"
                    reason = f"a route on {by.dev} {how}"
                    entries.append(RouteEntry(route, "shadowed", reason, by, by.origin))
        return sorted([*entries, *self._lost], key=lambda entry: listing_order(entry.route))

    def lookup(self, address: str, *, table: int = MAIN_TABLE) -> Route | None:
        """The route that carries traffic to an address. For a multipath group, this is the first hop."""
        try:
            target = parse_address(str(address))
        except ValueError:
            raise ArgumentError(f"{address!r} is not an IP address") from None
        return next(self._covering(target, table), None)

    def next_hops(self, route: Route) -> list[Route]:
        """The hops of the multipath group that a route belongs to, or `[route]` if it is in no group."""
        slot = self._slots.get((route.table, route.prefix), {}).get(route.metric)
        return (slot.group(route) if slot else []) or [route]

    def _covering(self, address: Address, table: int) -> Iterator[Route]:
        """Yield the routes whose destination contains an address, best match first."""
        for length in sorted(self._lengths[address.version], reverse=True):
            prefix = (IPv4Network if address.version == 4 else IPv6Network)((int(address), length), False)
            for _, slot in sorted(self._slots.get((table, prefix), {}).items()):
                yield from slot.routes

    def _slot(self, route: Route) -> Slot:
        self._lengths[route.prefix.version].add(route.prefix.prefixlen)
        by_metric = self._slots.setdefault((route.table, route.prefix), {})
        return by_metric.setdefault(route.metric, Slot() if route.prefix.version == 4 else Ipv6Slot())

    def _insert(self, verb: Verb, asked: Route) -> Route:
        if not isinstance(asked, Route):
            raise ArgumentError(f"{verb} takes a Route, not {asked!r}")
        # Always copy the route: a slot tells routes apart by identity, and a caller may add an object twice.
        if asked.prefix.version == 6:
            route = replace(asked, dst=str(asked.prefix), metric=asked.metric or _IPV6_METRIC)
        else:
            route = replace(asked)
        if route.dev is None and route.gateway:  # the kernel takes the device on whose link the gateway is
            on_link = (
                near for near in self._covering(parse_address(route.gateway), MAIN_TABLE) if not near.gateway
            )
            route = replace(route, dev=next((near.dev for near in on_link), None))
        if route.dev is None:
            raise ArgumentError(f"the route {route} needs a device", route.origin)
        try:
            _refuse_malformed(route)
            if fault := self._next_hop_fault(route):
                raise RouteError(route, UNREACHABLE_GATEWAY, fault)
            displaced = self._slot(route).insert(verb, route)
        except RouteError as error:
            cause = error.by.origin if error.by else None
            self._lost.append(RouteEntry(route, "rejected", error.reason, error.by, cause))
            raise
        for old in displaced:
            self._lost.append(RouteEntry(old, "deleted", f"replaced by {route}", route, route.origin))
        return route

    def _drop(self, routes: list[Route], reason: str, cause: Origin | None) -> None:
        for route in routes:
            self._slot(route).remove([route])
            self._lost.append(RouteEntry(route, "deleted", reason, None, cause))

    def _next_hop_fault(self, route: Route) -> str | None:
        """The reason why the kernel would refuse a route's gateway, or None if it would not."""
        via = route.via
        if via is None:
            return None
        if via.version == 6 and (via.is_unspecified or via.is_multicast or via.is_loopback):
            return f"{via} cannot be a gateway"
        if via.version == 4 and scope_of(route) >= SCOPE_HOST:
            return "a route of host scope cannot have a gateway"
        if route.dev not in self._devices:
            return None
        own = self._devices[route.dev]
        if via.version == 6:
            local = [own] if via.is_link_local else self._devices.values()
            if any(via in device.addresses for device in local):
                return f"the gateway {via} is a local address"
            if via.is_link_local:
                return None
        # The kernel asks the route's own table, then the device's addresses, then the main table.
        if route.table != MAIN_TABLE and self._is_on_link(route, via, route.table):
            return None
        if via in own.addresses:
            return None
        if via in own.broadcasts:
            return f"the gateway {via} is the broadcast address of {route.dev}"
        if self._is_on_link(route, via, MAIN_TABLE):
            return None
        return f"the gateway {via} is not on the link of {route.dev}"

    def _is_on_link(self, route: Route, via: Address, table: int) -> bool:
        found = [candidate for candidate in self._covering(via, table) if candidate.dev == route.dev]
        if via.version == 6:  # only the best route counts, and it must not need a gateway itself
            return bool(found) and not found[0].gateway
        return any(scope_of(candidate) >= max(scope_of(route) + 1, SCOPE_LINK) for candidate in found)


def _refuse_malformed(route: Route) -> None:
    if route.prefix.version == 4 and has_host_bits(route.cidr):
        raise RouteError(route, HOST_BITS, f"it has host bits set; the network is {route.prefix}")
    if route.via and route.via.version != route.prefix.version:
        families = f"an IPv{route.via.version} gateway cannot serve an IPv{route.prefix.version} destination"
        raise RouteError(route, UNREACHABLE_GATEWAY, families)


def _winners(by_metric: dict[int, Slot]) -> list[Route]:
    """The routes that carry a destination's traffic: the first route or group at the lowest metric."""
    for _, slot in sorted(by_metric.items()):
        if slot.routes:
            return slot.group(slot.routes[0])
    return []
