"""The kernel's rules within one slot. A slot holds the routes with the same table, destination and metric."""

from __future__ import annotations

from typing import Literal

from ..._model.codes import Code
from .route import SCOPE_GLOBAL, SCOPE_LINK, Route, RouteError

ROUTE_SLOT_TAKEN = Code(
    "route-slot-taken",
    "warning",
    "The kernel refuses a route, because another route already has the same destination and metric. The "
    "other route may be the one that the kernel makes for a device's own subnet.",
    help="the first claim wins: use a longer prefix, reorder the networks, or drop the other route",
)


Verb = Literal["add", "replace", "append", "prepend"]


def scope_of(route: Route) -> int:
    """A route's scope. If the route sets none, this is the scope that `ip route` would choose."""
    if route.scope is not None:
        return route.scope
    return SCOPE_GLOBAL if route.gateway else SCOPE_LINK


class Slot:
    """The IPv4 routes of one slot, in the kernel's order.

    Follows `fib_table_insert` and `fib_table_delete` in Linux's net/ipv4/fib_trie.c. Routes are told apart
    by object identity, since two owners can have equal routes.
    """

    def __init__(self) -> None:
        self.routes: list[Route] = []

    def insert(self, verb: Verb, route: Route) -> list[Route]:
        """Insert a route, and return the routes that it replaced. Raise `RouteError` if it is refused."""
        if verb == "add" and self.routes:
            first = self.routes[0]
            raise RouteError(route, ROUTE_SLOT_TAKEN, f"a route on {first.dev} has taken its slot", first)
        if verb == "replace" and self.routes:
            return self._replace(route)
        self._refuse_duplicate(route, self.routes)
        self.routes.insert(self._place(verb), route)
        return []

    def remove(self, routes: list[Route]) -> None:
        gone = set(map(id, routes))
        self.routes = [route for route in self.routes if id(route) not in gone]

    def group(self, route: Route) -> list[Route]:
        """The next hops that share traffic with `route`, including `route` itself."""
        return [route]

    def listed(self) -> list[Route]:
        """The routes in the order in which the kernel lists them."""
        return list(self.routes)

    def matching(self, request: Route) -> list[Route]:
        """The routes that a delete request removes. A field that the request omits matches any value."""
        for route in self.routes:
            if self._matches(request, route):
                return [route] if request.gateway else self.group(route)
        return []

    def _matches(self, request: Route, route: Route) -> bool:
        return (
            request.dev in (None, route.dev)
            and request.gateway in (None, route.gateway)
            and (route.connected or not request.connected)
            and (route.prefix.version == 6 or request.scope in (None, scope_of(route)))
        )

    def _place(self, verb: Verb) -> int:
        return 0 if verb == "prepend" else len(self.routes)

    def _replace(self, route: Route) -> list[Route]:
        self._refuse_duplicate(route, self.routes[1:])
        displaced, self.routes[0] = self.routes[0], route
        return [displaced]

    def _identity(self, route: Route) -> object:
        """The fields that the kernel compares to decide whether two routes are the same."""
        return route.dev, route.gateway, scope_of(route), route.connected

    def _refuse_duplicate(self, route: Route, others: list[Route]) -> None:
        identity = self._identity(route)
        for other in others:
            if self._identity(other) == identity:
                raise RouteError(route, ROUTE_SLOT_TAKEN, "the same route is already there", other)


class Ipv6Slot(Slot):
    """The IPv6 routes of one slot. Follows `fib6_add_rt2node` in Linux's net/ipv6/ip6_fib.c.

    Unlike in IPv4, a route cannot be prepended, and the routes with a gateway form one multipath group.
    """

    def group(self, route: Route) -> list[Route]:
        return [other for other in self.routes if other.gateway] if route.gateway else [route]

    def listed(self) -> list[Route]:
        # A multipath group is listed together, at its first hop. In `self.routes` each later hop keeps
        # its own position, which matters once the first hop is deleted.
        first = next((index for index, route in enumerate(self.routes) if route.gateway), 0)
        return self.routes[:first] + sorted(self.routes[first:], key=lambda route: not route.gateway)

    def _place(self, verb: Verb) -> int:
        return len(self.routes)

    def _replace(self, route: Route) -> list[Route]:
        of_its_kind = (i for i, old in enumerate(self.routes) if bool(old.gateway) == bool(route.gateway))
        index = next(of_its_kind, 0)
        displaced = self.group(self.routes[index])
        self.remove(displaced)
        self.routes.insert(index, route)
        return displaced

    def _identity(self, route: Route) -> object:
        return route.dev, route.gateway
