"""Run a pod's attachments in order, as Multus does."""

from ..errors import ConfigError, Related
from ..keys import quote
from ..suggestions import nearest_name
from ..tree import Node
from . import fields, interfaces, override
from .addresses import DEFAULTS, parse_address
from .attachments import Attachment
from .link import Link, Sandbox

_LEAVE_ROUTES_ALONE = frozenset({"portmap", "bandwidth", "firewall", "tuning", "loopback", "passthru"})
_MOVE_ROUTES = frozenset({"sbr", "vrf"})


def attach_all(sandbox: Sandbox, attachments: list[Attachment]) -> None:
    _refuse_shared_devices(attachments)
    request = _default_route_request(attachments)
    if request:
        sandbox.unknown_defaults.clear()
    for attachment in attachments:
        link = Link(sandbox, attachment)
        if attachment.chain is None:
            link.become_opaque()
        for plugin in attachment.plugins:
            _run_plugin(link, plugin)
        override.check_pod_arguments(link)
        if request:
            _move_default_route(link, request)


def _run_plugin(link: Link, plugin: Node) -> None:
    kind = fields.required(plugin, "type", str, "the plugin")
    if kind.value in interfaces.TYPES:
        interfaces.create(link, plugin, kind.value)
    elif kind.value == override.NAME:
        override.run(link, plugin)
    elif kind.value not in _LEAVE_ROUTES_ALONE:
        message = f"the plugin {quote(kind.value)} is unknown, so any routes that it sets are not shown"
        condition = f"{kind.value} leaves it alone"
        if kind.value in _MOVE_ROUTES:
            condition = f"{kind.value} does not move it to another table"
            message = f"{kind.value} can move the routes of {link.dev} to another table, which is not shown"
        near = nearest_name(kind.value, [*interfaces.TYPES, override.NAME, *_LEAVE_ROUTES_ALONE], 0.9)
        link.warn("unknown-plugin", kind.origin, message, f"did you mean {quote(near)}?" if near else "")
        for route in link.listed():
            link.assume(route, condition)
        link.become_opaque()


def _refuse_shared_devices(attachments: list[Attachment]) -> None:
    holders: dict[str, Attachment] = {}
    for attachment in attachments:
        first = holders.setdefault(attachment.dev, attachment)
        if first is not attachment or attachment.dev == "lo":
            related = [Related(first.selection.origin, f"{first.network} has it")]
            raise ConfigError(
                f"Multus cannot attach {attachment.network} as {attachment.dev}: that interface exists",
                attachment.selection.origin,
                code="attachment-fails",
                help="choose another name; an entry without one gets net<position>, counted over all entries",
                related=related if first is not attachment else (),
            )


def _default_route_request(attachments: list[Attachment]) -> Node | None:
    requests = [one.selection.default_route for one in attachments if one.selection.default_route]
    gateways: dict[int, Node] = {}
    for gateway in (item for request in requests for item in request.value):
        family = parse_address(gateway.value).version
        if gateways.setdefault(family, gateway) is not gateway:
            raise ConfigError(
                f"Multus refuses a second IPv{family} gateway in default-route",
                gateway.origin,
                code="attachment-fails",
                help="give one gateway for each family in all",
                related=[Related(gateways[family].origin, "the first is here")],
            )
    return requests[0] if requests else None


def _move_default_route(link: Link, request: Node) -> None:
    """Once any entry has `default-route`, every device loses its default routes, in both families."""
    doomed = [route for route in link.listed() if route.is_default]
    link.delete(doomed, "deleted by Multus for default-route", request.origin)
    link.forget_unknown_default()
    own = link.attachment.selection.default_route
    if own is None:
        return
    message = (
        "default-route is shown as documented, deleting the other default routes; "
        "a regression in Multus 4.2.2 keeps them, and drops this route if its slot is taken"
    )
    link.warn("version-dependent", own.origin, message)
    for node in own.value:
        gateway = parse_address(node.value)
        route = link.route(DEFAULTS[gateway.version], gateway, node.origin)
        # Multus passes over a taken slot, and of other errors keeps only the last gateway's.
        link.put_or_lose(route, "Multus", fatal=node is own.value[-1])
