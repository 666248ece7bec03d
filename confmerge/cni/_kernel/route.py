"""A route, and what became of it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

from ..._model.display import short_repr
from ..._model.errors import ArgumentError, ConfigError, Origin, Related, printable
from ..._model.frozen import frozen
from .addresses import DEFAULTS, Address, Cidr, Prefix, parse_address, parse_cidr_or_address

MAIN_TABLE = 254
SCOPE_GLOBAL, SCOPE_LINK, SCOPE_HOST = 0, 253, 254

State = Literal["active", "shadowed", "rejected", "deleted"]


@frozen
class Route:
    """One next hop to a destination. Comparing routes ignores `source` and `origin`.

    `dst` is a prefix, an address or `default`, and is stored in CIDR form. `source` names the route's
    owner, such as a network. `scope` is the kernel's number for the scope; None means the scope that `ip
    route` would choose.

    >>> Route("default", "eth0", "10.0.0.1").dst
    '0.0.0.0/0'
    """

    dst: str
    dev: str | None = None
    gateway: str | None = None
    metric: int = 0
    table: int = MAIN_TABLE
    scope: int | None = None
    connected: bool = False  # made by the kernel, for an address on the device
    source: str | None = None
    origin: Origin | None = None

    _uncompared = ("source", "origin")

    def __post_init__(self) -> None:
        try:
            via = None if self.gateway is None else parse_address(str(self.gateway))
        except ValueError:
            raise ArgumentError(f"the gateway {self.gateway!r} is not an IP address", self.origin) from None
        try:
            written = DEFAULTS[via.version if via else 4] if self.dst == "default" else str(self.dst)
            dst = parse_cidr_or_address(written)
        except ValueError:
            raise ArgumentError(f"the destination {self.dst!r} is not an IP prefix", self.origin) from None
        if self.dev is not None and not (isinstance(self.dev, str) and self.dev):
            raise ArgumentError(f"the device {self.dev!r} is not a name", self.origin)
        for name, bits in ("metric", 32), ("table", 32), ("scope", 8):
            number = getattr(self, name)
            if number is not None and (type(number) is not int or not 0 <= number < 2**bits):
                raise ArgumentError(f"the {name} {number!r} is not from 0 to {2**bits - 1}", self.origin)
        vars(self).update(
            dst=str(dst),
            gateway=str(via) if via and str(via) != "0.0.0.0" else None,  # 0.0.0.0 means no gateway
            metric=self.metric or 0,
            table=self.table or MAIN_TABLE,
        )

    @cached_property
    def cidr(self) -> Cidr:
        """The destination as written, host bits included."""
        return parse_cidr_or_address(self.dst)

    @cached_property
    def prefix(self) -> Prefix:
        """The destination without host bits."""
        return self.cidr.network

    @cached_property
    def via(self) -> Address | None:
        """The gateway as an address object."""
        return parse_address(self.gateway) if self.gateway else None

    @property
    def is_default(self) -> bool:
        return self.prefix.prefixlen == 0

    @cached_property
    def _rank(self) -> tuple[int, ...]:
        """The sort key for listings. As in `ip route`, a default route is first in IPv4, last in IPv6."""
        prefix = self.prefix
        table = -1 if self.table == MAIN_TABLE else self.table
        is_late = self.is_default == (prefix.version == 6)
        return table, prefix.version, is_late, int(prefix.network_address), -prefix.prefixlen, self.metric

    def __repr__(self) -> str:
        return short_repr(self, str(self))

    def __str__(self) -> str:
        parts = {
            "via": self.gateway,
            "dev": self.dev,
            "table": None if self.table == MAIN_TABLE else self.table,
            "proto": "kernel" if self.connected else None,
            "metric": self.metric,
        }
        words = [f"{name} {value}" for name, value in parts.items() if value]
        return printable(" ".join(["default" if self.dst in DEFAULTS.values() else self.dst, *words]))


@frozen
class RouteEntry:
    """A route, and what became of it.

    `by` is the route that shadowed, blocked or replaced this route, and `cause` is the config line that is
    responsible. `assumes` states a condition that `state` depends on and that the config does not settle.

    >>> table = RouteTable()
    >>> _ = table.add(Route("10.1.0.0/16", "net1")), table.append(Route("10.1.0.0/16", "net2"))
    >>> table.entries[1].state, table.entries[1].reason
    ('shadowed', 'a route on net1 comes first')
    """

    route: Route
    state: State
    reason: str = ""
    by: Route | None = None
    cause: Origin | None = None
    assumes: str = ""

    def __repr__(self) -> str:
        return short_repr(self, f"{self.route}: {self.state}")

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {
            **_route_fields(self.route),
            "state": self.state,
            "reason": self.reason or None,
            "by": self.by and _route_fields(self.by),
            "cause": self.cause and self.cause._asdict(),
            "assumes": self.assumes or None,
        }


def _route_fields(route: Route) -> dict[str, Any]:
    names = "dst", "dev", "gateway", "metric", "table", "connected", "source"
    position = route.origin._asdict() if route.origin else dict.fromkeys(Origin._fields)
    return {name: getattr(route, name) for name in names} | position


class RouteError(ConfigError):
    """The kernel would refuse to add or delete a route. `by` is the route in the way, if any."""

    def __init__(self, route: Route, code: str, reason: str, by: Route | None = None) -> None:
        related = origins_of([by] if by else [])
        super().__init__(f"the kernel refuses {route}: {reason}", route.origin, code=code, related=related)
        self.route = route
        self.reason = reason
        self.by = by

    def __reduce__(self) -> tuple[Any, ...]:
        # Copying and pickling would otherwise call the class with the message alone.
        return type(self), (self.route, self.code, self.reason, self.by)


def origins_of(routes: list[Route]) -> list[Related]:
    """Point a finding at the config lines of the first ten routes."""
    return [Related(route.origin, f"{route} comes from here") for route in routes[:10] if route.origin]


def listing_order(route: Route) -> tuple[int, ...]:
    return route._rank
