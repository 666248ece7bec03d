"""The plugins that create a pod's device, and give it the addresses and routes from IPAM."""

from __future__ import annotations

from ..._model.frozen import replace
from ..._model.tree import Traced
from .._configs import fields
from .._configs.fields import IGNORED_KEY
from .._kernel.addresses import DEFAULTS
from .._kernel.route import SCOPE_LINK
from . import ipam
from .ipam import IpamRoute
from .link import Lease, Link

# Each of these plugins sets its device up with `ConfigureIface` in the CNI plugins' pkg/ipam/ipam_linux.go.
TYPES = frozenset(
    {"bridge", "ptp", "macvlan", "ipvlan", "vlan", "host-device", "dummy", "tap", "sriov", "ib-sriov", "ovs"}
)


def create(link: Link, plugin: Traced, kind: str) -> None:
    """Run a plugin of one of the `TYPES`: create the device, then add IPAM's addresses and routes."""
    if link.created_by:
        raise link.failure(plugin.origin, f"{kind} cannot create {link.dev}: an earlier plugin created it")
    link.created_by = plugin
    link.sandbox.table.add_device(link.dev)
    if misplaced := plugin.find("routes"):
        link.warn(IGNORED_KEY, misplaced.origin, f'{kind} ignores "routes" here', 'move it into "ipam"')
    config = fields.field(plugin, "ipam", dict)
    if not config or not fields.value(config, "type", str):
        if kind in ("ptp", "vlan", "dummy"):
            raise link.failure(plugin.origin, f'{kind} needs "ipam" with a "type"')
        if config and config.value:
            message = f'"ipam" has no "type", so {kind} ignores it and {link.dev} gets no address'
            link.warn(IGNORED_KEY, config.origin, message, 'add "type", such as "static" or "host-local"')
        if link.is_opaque:  # a plugin such as ipvlan can take its addresses from the plugin before it
            link.become_opaque()
        elif link.is_before_cni_0_3:
            cause = f"under CNI {link.version}, {kind} cannot report a device without an address"
            raise link.failure(plugin.origin, cause, help='set cniVersion to 0.3.0 or later, or add "ipam"')
        return
    leases = ipam.leases(link, plugin, config)
    if leases is None:
        link.become_opaque()
        return
    requests = ipam.routes(link, config, leases)
    if kind == "bridge":
        leases = _with_bridge_gateways(link, plugin, leases)
        requests += _bridge_default_routes(link, plugin, leases, requests)
    link.leases = leases
    link.reported = [request.route for request in requests]
    _configure(link, kind, leases, requests)
    if kind == "ptp":
        for lease in leases:
            _route_subnet_through_gateway(link, lease)


def _with_bridge_gateways(link: Link, plugin: Traced, leases: list[Lease]) -> list[Lease]:
    """If the bridge is the gateway, give each lease that lacks a gateway its subnet's first address."""
    if not (fields.value(plugin, "isGateway", bool) or fields.value(plugin, "isDefaultGateway", bool)):
        return leases
    leases = [_with_first_address_as_gateway(lease) for lease in leases]
    ipv4 = [lease for lease in leases if lease.address.version == 4]
    on_bridge = {(lease.gateway, lease.address.network.prefixlen) for lease in ipv4}
    if len(on_bridge) > 1 and not fields.value(plugin, "forceAddress", bool):
        raise link.failure(ipv4[-1].origin, "a bridge that is the gateway takes only one IPv4 address")
    return leases


def _bridge_default_routes(
    link: Link, plugin: Traced, leases: list[Lease], requests: list[IpamRoute]
) -> list[IpamRoute]:
    """The default routes that `isDefaultGateway` adds, as `calcGateways` in plugins/main/bridge/bridge.go."""
    switch = fields.nonzero(plugin, "isDefaultGateway", bool)
    if not switch:
        return []
    # The bridge overlooks a default route without a "gw". It adds the same route again, and fails.
    covered = {route.dst for route, has_gw in requests if has_gw}
    added = []
    for lease in leases:
        if (default := DEFAULTS[lease.address.version]) not in covered:
            covered.add(default)
            added.append(IpamRoute(link.route(default, lease.gateway, switch.origin), True))
    return added


def _with_first_address_as_gateway(lease: Lease) -> Lease:
    first = lease.address.network.network_address
    is_last = int(first) == 2**first.max_prefixlen - 1
    return lease if lease.gateway or is_last else lease._replace(gateway=first + 1)


def _configure(link: Link, kind: str, leases: list[Lease], requests: list[IpamRoute]) -> None:
    """Add the addresses and routes. A route without a "gw" gets the first gateway of its IP family."""
    for lease in leases:
        link.add_address(lease.address, lease.origin)
    gateways = {lease.gateway.version: str(lease.gateway) for lease in reversed(leases) if lease.gateway}
    for route, has_gw in requests:
        routed = route if has_gw else replace(route, gateway=gateways.get(route.prefix.version))
        link.put_or_fail("prepend", routed, kind)


def _route_subnet_through_gateway(link: Link, lease: Lease) -> None:
    """Replace the subnet's connected route with a route through the gateway.

    ptp does this because only the host is at the other end of the link. Follows `setupContainerVeth` in
    plugins/main/ptp/ptp.go.
    """
    subnet = lease.address.network
    if lease.gateway is None:
        raise link.failure(lease.origin, f"ptp needs a gateway for {lease.address}")
    on_link = [route for route in link.listed() if route.prefix == subnet]
    if not on_link:
        raise link.failure(lease.origin, f"ptp finds no route to {subnet} to replace")
    link.delete(on_link[:1], "ptp routes the subnet through the gateway", lease.origin)
    to_gateway = link.route(lease.gateway, None, lease.origin, scope=SCOPE_LINK)
    link.source_addresses[link.put_or_fail("add", to_gateway, "ptp").dst] = lease.address.ip
    link.put_or_fail("add", link.route(subnet, lease.gateway, lease.origin), "ptp")
