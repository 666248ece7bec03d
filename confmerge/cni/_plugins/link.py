"""One attachment while its chain runs: what each plugin sees, and how it changes the pod's routes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..._checks.findings import Finding, finding
from ..._model.codes import Code, code_named
from ..._model.errors import ConfigError, LimitError, Origin, Related
from ..._model.frozen import replace
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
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
    "The chain has a plugin that confmerge does not model, so the routes that the plugin sets are not "
    "shown. For the vrf plugin, the table that it moves the routes to is not shown.",
    help="compare with `ip route` in a running pod",
)
UNVERIFIED_ROUTE = Code(
    "unverified-route",
    "warning",
    "The kernel may refuse a route. The given files do not show whether its gateway is reachable, or "
    "whether another device already has a default route.",
    help="the given files cannot tell; compare with `ip route` in a running pod",
)
VERSION_DEPENDENT = Code(
    "version-dependent",
    "note",
    "The routes depend on a release that is installed on the node. `priority`, `table` and `scope` in a "
    "route under `ipam`, and the `table` of sbr, need CNI plugins 1.6 or later. A pod's `default-route` "
    "deletes other default routes only before Multus 4.2.2.",
    help="check the release on the node",
)
UNKNOWN_ADDRESSES = Code(
    "unknown-addresses",
    "note",
    "A device's addresses are chosen at run time, by DHCP, an unknown IPAM plugin or the node. The "
    "routes that depend on those addresses are missing from the prediction, or are uncertain.",
    help="compare with `ip route` in a running pod",
)


class Lease(NamedTuple):
    """An address for the pod. If IPAM picks it at run time, `address` holds the subnet's own address."""

    address: Cidr
    gateway: Address | None
    origin: Origin


class Sandbox:
    """A pod's network namespace."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self.table = RouteTable()
        self.assumptions: dict[int, str] = {}  # id of a route in the table -> its conditions
        self.unknown_defaults: list[str] = []  # devices that may hold a default route
        self.claims: Counter[Prefix] = Counter()  # attempts to add a route, by destination
        self.allocations: Counter[object] = Counter()  # host-local's leases, by pool and address
        self.rule_tables: set[int] = set()  # the tables that policy rules point to
        self.steps = 0  # routes looked through so far, for `limits.POD_STEPS`

    def entries(self) -> list[RouteEntry]:
        """The table's entries, each with the conditions that it depends on."""
        assumed = self.assumptions
        return [replace(entry, assumes=assumed.get(id(entry.route), "")) for entry in self.table.entries]


class Link:
    """One device of a pod, and what the plugins of its chain have done to it so far."""

    def __init__(self, sandbox: Sandbox, attachment: Attachment) -> None:
        self.sandbox = sandbox
        self.attachment = attachment
        self.dev = attachment.dev
        self.created_by: Traced | None = None  # the known plugin that created the device
        self.is_opaque = False  # whether the device may have addresses and routes that no config shows
        self.reported: list[Route] = []  # the routes in the result that the next plugin gets
        self.assumes = ""  # a condition that every route added from now on depends on
        self.leases: list[Lease] = []
        self.source_addresses: dict[str, Address] = {}  # the `src` of routes without a gateway, by dst
        written = attachment.version
        self.version: str = (written and written.value) or versions.KNOWN[0]

    @property
    def is_before_cni_0_3(self) -> bool:
        """Whether the CNI version is older than 0.3.0.

        A plugin's result then needs an address, and has room for only one address of each IP family.
        """
        return self.version in versions.KNOWN[:2]

    def route(self, dst: object, gateway: object, origin: Origin, **more: Any) -> Route:
        """Build a route on this device. Plugins leave the scope at zero, even without a gateway."""
        details: dict[str, Any] = {"scope": SCOPE_GLOBAL, "source": self.attachment.network, **more}
        return Route(str(dst), self.dev, str(gateway) if gateway else None, origin=origin, **details)

    def all_routes(self) -> list[Route]:
        """The routes in the pod's main table, on any device."""
        routes = self.sandbox.table.routes
        self.look_through(len(routes))
        return [route for route in routes if route.table == MAIN_TABLE]

    def own_routes(self) -> list[Route]:
        """This device's routes in the main table."""
        return [route for route in self.all_routes() if route.dev == self.dev]

    def listed(self) -> list[Route]:
        """The routes that a plugin finds when it lists this device's routes.

        Hops of a multipath route are left out, since the kernel lists such a route without a device.
        """
        hops = self.sandbox.table.next_hops
        return [route for route in self.own_routes() if route.prefix.version == 4 or len(hops(route)) == 1]

    def look_through(self, routes: int) -> None:
        """Count routes that a plugin looks through, and raise `LimitError` past the pod's limit."""
        self.sandbox.steps += routes
        if self.sandbox.steps > limits.POD_STEPS:
            message = f"the plugins of one pod look through more than {limits.POD_STEPS:,} routes"
            raise LimitError(message, self.attachment.selection.origin)

    def _claim(self, dst: Prefix) -> None:
        """Count the work of adding a route, which is compared with the earlier routes to `dst`."""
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
        """Add a route with one of the verbs of `ip route`, and record the conditions that it depends on.

        Return the route as the table holds it, or raise `RouteError`.
        """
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
        """Add a route for a plugin that fails, and the pod with it, if the kernel refuses the route."""
        try:
            return self.put(verb, route)
        except RouteError as error:
            raise self._stopped(plugin, error) from None

    def put_or_warn(self, route: Route, plugin: str, *, fatal: bool = False) -> None:
        """Add a route for a plugin that ignores the kernel's refusal, and warn if the route is refused.

        With `fatal`, the plugin ignores only a taken slot, and any other refusal fails the pod.
        """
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
        """Record conditions that the state of `held`, a route in the table, depends on."""
        known = self.sandbox.assumptions.get(id(held), "")
        fresh = [condition for condition in conditions if condition not in known]
        self.sandbox.assumptions[id(held)] = " and ".join(filter(None, [known, *fresh]))

    def become_opaque(self) -> None:
        """Record that from now on the device may have addresses and routes that no config shows."""
        self.is_opaque = True
        self.sandbox.table.forget_addresses(self.dev)
        if self.dev not in self.sandbox.unknown_defaults:
            self.sandbox.unknown_defaults.append(self.dev)

    def forget_unknown_default(self) -> None:
        """Record that any default route that this device may have had, unseen, is now gone."""
        if self.dev in self.sandbox.unknown_defaults:
            self.sandbox.unknown_defaults.remove(self.dev)

    def warn(
        self, code: Code, origin: Origin, message: str, help: str = "", related: Iterable[Related] = ()
    ) -> None:
        self.sandbox.findings.append(finding(code, origin, message, help=help, related=related))

    def failure(
        self, origin: Origin | None, cause: str, related: Iterable[Related] = (), help: str = ""
    ) -> ConfigError:
        """Build the error for a failing plugin. The runtime then removes all of the pod's networks."""
        message = f"attaching {self.attachment.network} as {self.dev} fails, and the pod with it: {cause}"
        return ConfigError(message, origin, code=ATTACHMENT_FAILS, related=related, help=help)

    def advice_on_route_keys(self) -> dict[str, str]:
        """Help for keys that people carry over from `ip route`, but that a CNI route does not have."""
        device = (
            "a config never names its device: the pod's networks annotation does, with name@interface, "
            f"or else it is net<position>; here it is {self.dev}"
        )
        return {
            **dict.fromkeys(["dev", "device", "interface", "ifname", "iface", "oif"], device),
            **dict.fromkeys(["via", "gateway", "nexthop"], 'did you mean "gw"?'),
        }
