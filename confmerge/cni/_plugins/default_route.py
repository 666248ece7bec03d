"""The annotation's `default-route`, whose effect depends on the release of Multus.

`DeleteDefaultGW` in pkg/netutils/netutils.go recognises a default route by its missing destination. The
netlink library in Multus 4.2.2 fills that destination in, so from that release on no route is deleted.
"""

from __future__ import annotations

from collections import defaultdict

from ..._checks.findings import Finding, finding
from ..._model.errors import ConfigError, Related
from ..._model.frozen import replace
from ..._model.tree import Traced
from .._configs.versions import ATTACHMENT_FAILS
from .._kernel.addresses import DEFAULTS, parse_address
from .._kernel.route import MAIN_TABLE, RouteEntry, origins_of
from .._pods.attachments import Attachment
from .link import VERSION_DEPENDENT, Link, Sandbox

_CONDITION = "Multus is older than 4.2.2"


def first_request(attachments: list[Attachment]) -> Traced | None:
    """Return the first `default-route` in a pod's annotation, if any.

    Raise `ConfigError` if the entries together name two gateways of one IP family.
    """
    selections = [attachment.selection for attachment in attachments]
    requests = [selection.default_route for selection in selections if selection.default_route]
    gateways: dict[int, Traced] = {}
    for gateway in (item for first_request in requests for item in first_request.value):
        family = parse_address(gateway.value).version
        if gateways.setdefault(family, gateway) is not gateway:
            raise ConfigError(
                f"Multus refuses a second IPv{family} gateway in default-route",
                gateway.origin,
                code=ATTACHMENT_FAILS,
                help="give one gateway for each family in all",
                related=[Related(gateways[family].origin, "the first is here")],
            )
    return requests[0] if requests else None


def delete_defaults(link: Link, asked: Traced) -> None:
    """Delete a device's default routes in both IP families, as Multus before 4.2.2 does.

    Multus does this on every device as soon as any entry of the annotation has `default-route`.
    """
    doomed = [route for route in link.listed() if route.is_default]
    link.delete(doomed, "deleted by Multus for default-route", asked.origin)
    link.forget_unknown_default()


def add_defaults(link: Link) -> None:
    """Add a default route for each gateway in this attachment's own `default-route`."""
    own = link.attachment.selection.default_route
    gateways: list[Traced] = own.value if own else []
    for traced in gateways:
        gateway = parse_address(traced.value)
        route = link.route(DEFAULTS[gateway.version], gateway, traced.origin)
        # `SetDefaultGW` ignores a taken slot, and returns any other error only for the last gateway.
        link.put_or_warn(route, "Multus", fatal=traced is gateways[-1])


def compare_releases(older: Sandbox, newer: Sandbox, asked: Traced) -> list[RouteEntry]:
    """Return the route entries under Multus before 4.2.2, marking those that differ from 4.2.2 on.

    A marked entry gives its newer state in `assumes`. If the results may differ, `older` gets a warning.
    """
    newer_entries: dict[object, list[RouteEntry]] = defaultdict(list)
    for entry in newer.entries():
        newer_entries[entry.route, entry.route.origin].append(entry)
    before, entries = older.entries(), []
    for entry in before:
        counterparts = newer_entries[entry.route, entry.route.origin]
        counterpart = counterparts.pop(0) if counterparts else replace(entry, state="deleted")
        if (counterpart.state, counterpart.assumes) != (entry.state, entry.assumes):
            fate = counterpart.state + (f" if {counterpart.assumes}" if counterpart.assumes else "")
            condition = f"{_CONDITION} (from 4.2.2 on: {fate})"
            entry = replace(entry, assumes=" and ".join(filter(None, [entry.assumes, condition])))
        entries.append(entry)
    if entries != before or newer.unknown_defaults:
        older.findings.append(_warning(newer, asked))
    return entries


def _warning(newer: Sandbox, asked: Traced) -> Finding:
    winners = [
        entry.route
        for entry in newer.entries()
        if entry.state == "active" and entry.route.is_default and entry.route.table == MAIN_TABLE
    ]
    message = "from Multus 4.2.2 on, default-route deletes no route, and adds none where one is in its slot"
    if winners and not newer.unknown_defaults:
        message += f", so traffic takes {' and '.join(map(str, winners[:3]))}"
    help = 'a default route in this network\'s "ipam" comes first in IPv4, on any release'
    note = finding(VERSION_DEPENDENT, asked.origin, message, help=help, related=origins_of(winners[:3]))
    return replace(note, severity="warning")
