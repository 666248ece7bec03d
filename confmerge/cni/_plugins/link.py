"""One attachment while its chain runs: what each plugin sees, and how it changes the pod's routes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..._checks.findings import Finding, finding
from ..._model.codes import Code, code_named
from ..._model.errors import ConfigError, LimitError, Origin, Related
from ..._model.tree import Traced
from .. import _limits as limits
from .._configs import versions
from .._configs.versions import ATTACHMENT_FAILS
from .._kernel.addresses import Address, Cidr, Prefix, has_host_bits
from .._kernel.route import MAIN_TABLE, SCOPE_GLOBAL, Route, RouteEntry, RouteError
from .._kernel.slots import Verb
from .._kernel.table import HOST_BITS, RouteTable
from .._pods.attachments import Attachment

UNKNOWN_PLUGIN = Code(
    "unknown-plugin",
    "note",
    "The plugin is not modelled, or is vrf.",
    help="compare with `ip route` in a running pod",
)
UNVERIFIED_ROUTE = Code(
    "unverified-route",
    "warning",
    "The files cannot tell whether the gateway is reachable, or the default route's slot is free.",
    help="the given files cannot tell; compare with `ip route` in a running pod",
)
VERSION_DEPENDENT = Code(
    "version-dependent",
    "note",
    "`priority`, `table` and `scope` under `ipam` need CNI plugins 1.6. So does sbr's `table`. "
    "`default-route` has another result from Multus 4.2.2 on.",
    help="check the release on the node",
)
UNKNOWN_ADDRESSES = Code(
    "unknown-addresses",
    "note",
    "DHCP, an unknown IPAM plugin or the node chooses the addresses.",
    help="compare with `ip route` in a running pod",
)


class Lease(NamedTuple):
    """An address for the pod. Where IPAM picks one at run time, the subnet's own address stands for it."""

    address: Cidr
    gateway: Address | None
    origin: Origin


@dataclass
class Sandbox:
    """A pod's network namespace."""

    findings: list[Finding]
    table: RouteTable = field(default_factory=RouteTable)
    assumptions: dict[int, str] = field(default_factory=dict)  # by the id of a route in the table
    unknown_defaults: list[str] = field(default_factory=list)  # devices that may hold a default route
    claims: Counter[Prefix] = field(default_factory=Counter)
    allocations: Counter[object] = field(default_factory=Counter)  # by host-local's pool, and by address
    rule_tables: set[int] = field(default_factory=set)  # those that a policy rule names
    steps: int = 0

    def entries(self) -> list[RouteEntry]:
        assumed = self.assumptions
        return [replace(entry, assumes=assumed.get(id(entry.route), "")) for entry in self.table.entries]


class Link:
    """One device of a pod, and what the plugins of its chain have done to it so far."""

    def __init__(self, sandbox: Sandbox, attachment: Attachment) -> None:
        self.sandbox = sandbox
        self.attachment = attachment
        self.dev = attachment.dev
        self.made_by: Traced | None = None  # the known plugin that created the device
        self.is_opaque = False  # whether something unknown may have set it up
        self.reported: list[Route] = []  # the routes in the result that the next plugin gets
        self.assumes = ""  # what every route from here on depends on
        self.leases: list[Lease] = []
        self.source_addresses: dict[str, Address] = {}  # the `src` of routes without a gateway, by dst
        written = attachment.version
        self.version: str = (written and written.value) or versions.KNOWN[0]

    @property
    def has_old_results(self) -> bool:
        """Before CNI 0.3.0 a plugin's result has room for one address of each family, and needs one."""
        return self.version in versions.KNOWN[:2]

    def route(self, dst: object, gateway: object, origin: Origin, **more: Any) -> Route:
        """A route on this device. Plugins leave the scope at zero, also for a device route."""
        details: dict[str, Any] = {"scope": SCOPE_GLOBAL, "source": self.attachment.network, **more}
        return Route(str(dst), self.dev, str(gateway) if gateway else None, origin=origin, **details)

    def all_routes(self) -> list[Route]:
        """The pod's main table."""
        routes = self.sandbox.table.routes
        self.look_through(len(routes))
        return [route for route in routes if route.table == MAIN_TABLE]

    def own_routes(self) -> list[Route]:
        return [route for route in self.all_routes() if route.dev == self.dev]

    def listed(self) -> list[Route]:
        """What a plugin finds when it lists this device's routes. A multipath group has no device."""
        hops = self.sandbox.table.next_hops
        return [route for route in self.own_routes() if route.prefix.version == 4 or len(hops(route)) == 1]

    def look_through(self, routes: int) -> None:
        """Count work against the pod's limit."""
        self.sandbox.steps += routes
        if self.sandbox.steps > limits.POD_STEPS:
            message = f"the plugins of one pod look through more than {limits.POD_STEPS:,} routes"
            raise LimitError(message, self.attachment.selection.origin)

    def _claim(self, dst: Prefix) -> None:
        self.sandbox.claims[dst] += 1
        self.look_through(self.sandbox.claims[dst])

    def add_address(self, address: Cidr, origin: Origin) -> None:
        self._claim(address.network)
        source = self.attachment.network
        if connected := self.sandbox.table.add_address(self.dev, str(address), source=source, origin=origin):
            self.assume(connected, self.assumes)
            if address.version == 4:
                self.source_addresses[connected.dst] = address.ip

    def put(self, verb: Verb, route: Route) -> Route:
        """Return the route as the table holds it, or raise `RouteError`."""
        self._claim(route.prefix)
        held: Route = getattr(self.sandbox.table, verb)(route)
        assert route.origin
        if has_host_bits(route.cidr):
            self.warn(HOST_BITS, route.origin, f"{route.dst} has host bits set, so it becomes {held.dst}")
        conditions = []
        if self.is_opaque and route.via and not (route.via.version == 6 and route.via.is_link_local):
            conditions.append(f"{route.via} is on the link of {self.dev}")
        if route.is_default and verb == "add" and self.sandbox.unknown_defaults:
            conditions.append(f"{' or '.join(self.sandbox.unknown_defaults[:3])} has no default route")
        for condition in conditions:
            self.warn(UNVERIFIED_ROUTE, route.origin, f"the kernel takes {route} only if {condition}")
        self.assume(held, self.assumes, *conditions)
        return held

    def put_or_fail(self, verb: Verb, route: Route, plugin: str) -> Route:
        try:
            return self.put(verb, route)
        except RouteError as error:
            raise self._stopped(plugin, error) from None

    def put_or_lose(self, route: Route, plugin: str, *, fatal: bool = False) -> None:
        """Add a route for a plugin that ignores the kernel's refusal. If `fatal`, only a taken slot."""
        try:
            self.put("add", route)
        except RouteError as error:
            if fatal and not error.by:
                raise self._stopped(plugin, error) from None
            assert route.origin
            message = f"{route} is lost, and {plugin} still succeeds: {error.reason}"
            self.warn(code_named(error.code), route.origin, message, related=error.related)

    def _stopped(self, plugin: str, error: RouteError) -> ConfigError:
        cause = f"{plugin} stops when {error.message}"
        return self.failure(error.origin, cause, error.related, "correct or remove the route")

    def delete(self, routes: Iterable[Route], reason: str, cause: Origin) -> None:
        for route in routes:
            self.sandbox.table.delete(replace(route, origin=cause), reason=reason)

    def assume(self, held: Route, *conditions: str) -> None:
        known = self.sandbox.assumptions.get(id(held), "")
        fresh = [condition for condition in conditions if condition not in known]
        self.sandbox.assumptions[id(held)] = " and ".join(filter(None, [known, *fresh]))

    def become_opaque(self) -> None:
        """From here on, the device may have addresses and routes that no config shows."""
        self.is_opaque = True
        self.sandbox.table.forget_addresses(self.dev)
        if self.dev not in self.sandbox.unknown_defaults:
            self.sandbox.unknown_defaults.append(self.dev)

    def forget_unknown_default(self) -> None:
        if self.dev in self.sandbox.unknown_defaults:
            self.sandbox.unknown_defaults.remove(self.dev)

    def warn(
        self, code: Code, origin: Origin, message: str, help: str = "", related: Iterable[Related] = ()
    ) -> None:
        self.sandbox.findings.append(finding(code, origin, message, help=help, related=related))

    def failure(
        self, origin: Origin | None, cause: str, related: Iterable[Related] = (), help: str = ""
    ) -> ConfigError:
        """A plugin's error. The runtime then tears the pod's networks down, so no routes remain."""
        message = f"attaching {self.attachment.network} as {self.dev} fails, and the pod with it: {cause}"
        return ConfigError(message, origin, code=ATTACHMENT_FAILS, related=related, help=help)

    def advice_on_route_keys(self) -> dict[str, str]:
        """For the keys that people carry over from `ip route`."""
        device = (
            "a config never names its device: the pod's networks annotation does, with name@interface, "
            f"or else it is net<position>; here it is {self.dev}"
        )
        return {
            **dict.fromkeys(["dev", "device", "interface", "ifname", "iface", "oif"], device),
            **dict.fromkeys(["via", "gateway", "nexthop"], 'did you mean "gw"?'),
        }
