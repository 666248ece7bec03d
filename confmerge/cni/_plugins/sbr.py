"""The plugins that take a device's routes out of the main table: sbr and vrf."""

from __future__ import annotations

from itertools import count

from ..._model.errors import Origin
from ..._model.frozen import replace
from ..._model.tree import Traced
from .._configs import fields
from .._kernel.addresses import DEFAULTS
from .._kernel.route import Route
from .link import UNKNOWN_ADDRESSES, UNKNOWN_PLUGIN, VERSION_DEPENDENT, Lease, Link

_FIRST_TABLE = 100


def run_sbr(link: Link, plugin: Traced, cause: Origin) -> None:
    """Move the device's routes into one table per address. A packet's source address picks the table.

    Follows `doRoutes` in plugins/meta/sbr/main.go.
    """
    if not link.leases and not link.is_opaque:
        raise link.failure(cause, f"sbr finds no address on {link.dev}", help='give the network "ipam"')
    if own_table := fields.field(plugin, "table", int):
        link.sandbox.rule_tables.add(own_table.value)
        message = 'with "table", sbr only adds a rule; CNI plugins before 1.6 ignore it, and move the routes'
        link.warn(VERSION_DEPENDENT, own_table.origin, message)
        return
    routes = link.listed()
    moved = {id(route) for lease in link.leases for route in _fill_table(link, lease, routes, cause)}
    if not link.leases:
        _next_table(link)
        message = f"sbr makes a table for each address of {link.dev}, and these are not shown"
        link.warn(UNKNOWN_ADDRESSES, cause, message)
    for route in routes:
        is_lost = link.leases and id(route) not in moved
        reason = "dropped by sbr: its gateway is in no subnet of the device" if is_lost else "moved by sbr"
        link.delete([route], reason, cause)
    link.forget_unknown_default()


def run_vrf(link: Link, cause: Origin) -> None:
    """Take the device's routes out of the main table. The table that they move to is not modelled."""
    message = f"vrf moves the routes of {link.dev} to another table, which is not shown"
    link.warn(UNKNOWN_PLUGIN, cause, message)
    # Delete routes without a gateway last: such a request could match a whole multipath group.
    link.delete(sorted(link.own_routes(), key=lambda route: not route.gateway), "moved by vrf", cause)
    link.become_opaque()
    link.forget_unknown_default()


def _next_table(link: Link) -> int:
    """Reserve the first table number, from 100 on, that no policy rule uses."""
    table = next(number for number in count(_FIRST_TABLE) if number not in link.sandbox.rule_tables)
    link.sandbox.rule_tables.add(table)
    return table


def _fill_table(link: Link, lease: Lease, routes: list[Route], cause: Origin) -> list[Route]:
    """Copy the routes that belong to a lease's address into a new table, and return those routes."""
    table = _next_table(link)
    own = [route for route in routes if _belongs(link, route, lease)]
    held = None
    if lease.gateway:
        default = link.route(DEFAULTS[lease.address.version], lease.gateway, cause, table=table)
        held = link.put_or_fail("add", default, "sbr")
    link.look_through(len(routes))
    for route in own:
        if (copy := replace(route, table=table)) != held:
            held_copy = link.put_or_fail("replace", copy, "sbr")
            link.assume(held_copy, link.sandbox.assumptions.get(id(route), ""))
    return own


def _belongs(link: Link, route: Route, lease: Lease) -> bool:
    """Whether a route's gateway, or else its source address, is in the lease's subnet.

    A route with neither a gateway nor a source address belongs to every lease.
    """
    address = route.via or link.source_addresses.get(route.dst)
    return address is None or address in lease.address.network
