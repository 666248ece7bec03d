"""Run a pod's attachments in order, as `CmdAdd` in Multus's pkg/multus/multus.go does."""

from __future__ import annotations

from ..._checks.findings import Finding
from ..._model.errors import ConfigError, Related
from ..._model.keys import quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .._configs import fields
from .._configs.versions import ATTACHMENT_FAILS
from .._kernel.route import RouteEntry
from .._pods.attachments import CLUSTER_DEVICE, Attachment
from . import default_route, interfaces, refused_settings, route_override, sbr
from .link import UNKNOWN_PLUGIN, Link, Sandbox

LEAVE_ROUTES_ALONE = frozenset({"portmap", "bandwidth", "firewall", "tuning", "loopback", "passthru"})
_REFERENCE_PLUGINS = interfaces.TYPES | LEAVE_ROUTES_ALONE | {"sbr", "vrf"}


def attach_all(attachments: list[Attachment], findings: list[Finding]) -> tuple[Sandbox, list[RouteEntry]]:
    """Attach all of a pod's networks. Return its network namespace, and the state of each route.

    A pod with `default-route` is simulated twice, since Multus 4.2.2 changed the effect of that key.
    """
    _refuse_shared_devices(attachments)
    request = default_route.first_request(attachments)
    newer = _attach(attachments, findings, None)
    if request is None:
        return newer, newer.entries()
    older = _attach(attachments, findings, request)
    return older, default_route.compare_releases(older, newer, request)


def _attach(attachments: list[Attachment], findings: list[Finding], deletion: Traced | None) -> Sandbox:
    """Run each attachment's plugins in a new network namespace.

    `deletion` is the `default-route` that makes Multus delete default routes. With None, it deletes none.
    """
    sandbox = Sandbox(list(findings))
    if not deletion and all(attachment.dev != CLUSTER_DEVICE for attachment in attachments):
        sandbox.unknown_defaults.append(CLUSTER_DEVICE)
    for attachment in attachments:
        link = Link(sandbox, attachment)
        if attachment.chain is None:
            link.become_opaque()
        for position, plugin in enumerate(attachment.plugins):
            _run_plugin(link, plugin, is_first=position == 0)
        route_override.check_pod_arguments(link)
        if deletion:
            default_route.delete_defaults(link, deletion)
        default_route.add_defaults(link)
    return sandbox


def _run_plugin(link: Link, plugin: Traced, *, is_first: bool) -> None:
    kind = fields.required(plugin, "type", str, "the plugin")
    if kind.value in _REFERENCE_PLUGINS:
        refused_settings.check(link, plugin, kind.value, is_first=is_first)
    if kind.value in interfaces.TYPES:
        interfaces.create(link, plugin, kind.value)
    elif kind.value == route_override.NAME:
        route_override.run(link, plugin)
    elif kind.value == "sbr":
        sbr.run_sbr(link, plugin, kind.origin)
    elif kind.value == "vrf":
        sbr.run_vrf(link, kind.origin)
    elif kind.value not in LEAVE_ROUTES_ALONE:
        message = f"the plugin {quote(kind.value)} is unknown, so any routes that it sets are not shown"
        near = nearest_name(kind.value, [*sorted(_REFERENCE_PLUGINS), route_override.NAME], 0.9)
        link.warn(UNKNOWN_PLUGIN, kind.origin, message, f"did you mean {quote(near)}?" if near else "")
        for route in link.listed():
            link.assume(route, f"{kind.value} leaves it alone")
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
                code=ATTACHMENT_FAILS,
                help="choose another name; an entry without one gets net<position>, counted over all entries",
                related=related if first is not attachment else (),
            )
