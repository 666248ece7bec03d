"""The route-override plugin: `parseConf` and `processRoutes` in cmd/route-override/route-override.go."""

from __future__ import annotations

from ..._model.codes import Code
from ..._model.errors import Origin, Related
from ..._model.keys import quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .._configs import fields
from .._configs.fields import IGNORED_KEY
from .._kernel.addresses import DEFAULTS
from .._kernel.route import Route, origins_of
from .link import UNKNOWN_ADDRESSES, Link

UNSUPPORTED_VERSION = Code(
    "unsupported-version",
    "warning",
    "The network's `cniVersion` can make the route-override plugin fail. The plugin panics if the "
    "version is missing or older than 0.3.0, and refuses 1.1.0.",
    help="set cniVersion to 0.3.1, 0.4.0 or 1.0.0",
)
DELROUTES_SKIPPED = Code(
    "delroutes-skipped",
    "warning",
    "The route-override plugin skips `delroutes`, because `flushroutes` is true in the same plugin config.",
    help="move delroutes to a route-override of its own, before this one",
)
DELROUTES_NO_EFFECT = Code(
    "delroutes-no-effect",
    "warning",
    "An entry in route-override's `delroutes` deletes nothing. It names a default route, a route that "
    "no earlier plugin of the chain reported, or a route that the device does not have.",
    help="delroutes takes only what an earlier plugin of this chain reported",
)
FLUSH_INCOMPLETE = Code(
    "flush-incomplete",
    "warning",
    "route-override's `flushroutes` or `flushgateway` leaves a route in place. Either the plugin cannot "
    "delete that kind of route, or the default route is on another network's device.",
    help="a flush touches only the device of its own network",
)
REPLACED_BY_ARGS = Code(
    "replaced-by-args",
    "note",
    "The `addroutes` or `delroutes` list in route-override's config is not used, because a list in "
    "`args.cni` or in the pod's `cni-args` replaces it whole.",
    help="repeat in args.cni, or in the pod's cni-args, whatever should stay",
)


NAME = "route-override"
_SETTINGS = {
    "flushroutes": bool,
    "flushgateway": bool,
    "skipcheck": bool,
    "delroutes": list,
    "addroutes": list,
}
_COMMON_KEYS = ("type", "name", "cniVersion", "args", "capabilities", "runtimeConfig", "dns")
_VERSIONS = ("0.3.0", "0.3.1", "0.4.0", "1.0.0")
_ONLY_DST_AND_GW = 'its routes have only "dst" and "gw"; a route under ipam can have "priority" and "table"'


def run(link: Link, plugin: Traced) -> None:
    """Apply one route-override config to the device: first its flushes and deletions, then `addroutes`."""
    if not link.created_by and not link.is_opaque:
        help = "put it after the plugin that creates the interface"
        raise link.failure(plugin.origin, f"{NAME} panics when it is first in the chain", help=help)
    _check_version(link, plugin)
    advice = link.advice_on_route_keys() | {"routes": 'write "addroutes"'}
    link.sandbox.findings += fields.ignored_keys(plugin, [*_SETTINGS, *_COMMON_KEYS], NAME, advice)
    settings = _settings(link, plugin)
    to_delete, to_add = (_routes(link, settings.get(key), key) for key in ("delroutes", "addroutes"))

    if flush := settings.get("flushroutes"):
        if to_delete:
            message = "delroutes is skipped, because flushroutes is true"
            related = [Related(flush.origin, "flushroutes is set here")]
            link.warn(DELROUTES_SKIPPED, settings["delroutes"].origin, message, related=related)
        _flush_routes(link, flush.origin)
    else:
        _delete_routes(link, to_delete, "flushgateway" in settings)
    if flush_gateway := settings.get("flushgateway"):
        _flush_gateway(link, flush_gateway.origin, "flushroutes" in settings)
    for route in to_add:
        link.reported.append(route)  # whether or not the kernel takes it
        link.put_or_warn(route, NAME)


def check_pod_arguments(link: Link) -> None:
    """Warn of keys in the pod's `cni-args` that are meant for route-override but have no effect.

    Any plugin may read any key of `cni-args`, so only keys that resemble route-override's are checked.
    """
    arguments = link.attachment.selection.cni_args
    if not arguments or not link.attachment.chain:
        return
    is_in_chain = any(fields.value(plugin, "type", str) == NAME for plugin in link.attachment.plugins)
    for key, traced in arguments.children():
        meant = nearest_name(key, _SETTINGS, 0.85)
        if meant and not is_in_chain:
            message = f"{quote(key)} has no effect: {link.attachment.network} has no {NAME}"
            link.warn(IGNORED_KEY, traced.origin, message, f"add {NAME} to the network's plugins")
        elif meant and key.casefold() != meant:
            help = f"did you mean {quote(meant)}?"
            link.warn(IGNORED_KEY, traced.origin, f"{NAME} ignores {quote(key)}", help)


def _check_version(link: Link, plugin: Traced) -> None:
    chain = link.attachment.chain
    assert chain
    version = chain.find("cniVersion")
    if not chain.find("cniVersions") and (version is None or version.value not in _VERSIONS):
        written = f"cniVersion {version.value}" if version and version.value else "no cniVersion"
        message = f"{NAME} can fail in a network with {written}; the routes shown are those under 1.0.0"
        link.warn(UNSUPPORTED_VERSION, (version or plugin).origin, message)


def _settings(link: Link, plugin: Traced) -> dict[str, Traced]:
    """The settings that are true or not empty. A setting in `args.cni` replaces the plugin's own."""
    args = fields.field(plugin, "args", dict)
    overrides = fields.field(args, "cni", dict)
    if args and not overrides:
        help = 'remove "args", or write "args": {"cni": {}}'
        raise link.failure(args.origin, f'{NAME} panics on "args" without "cni"', help=help)
    settings = {}
    for key, kind in _SETTINGS.items():
        own, override = fields.field(plugin, key, kind), fields.field(overrides, key, kind)
        if own and own.value and override and kind is list:
            for entry in fields.items(own, dict):
                _route(link, entry)  # the plugin decodes the replaced list too, so a bad entry still fails
            related = [Related(override.origin, "this takes its place")]
            link.warn(REPLACED_BY_ARGS, own.origin, f"{key} is replaced whole, not merged", related=related)
        if (traced := override or own) and traced.value:
            settings[key] = traced
    return settings


def _route(link: Link, entry: Traced) -> Route:
    dst = fields.required(entry, "dst", str, "the route")
    return link.route(fields.cidr(dst), fields.address(fields.field(entry, "gw", str)), dst.origin)


def _routes(link: Link, array: Traced | None, key: str) -> list[Route]:
    advice = dict.fromkeys(["metric", "priority", "table", "mtu", "advmss", "scope"], _ONLY_DST_AND_GW)
    known = ["dst", "gw"]
    if key == "delroutes":
        known, advice = ["dst"], {"gw": "every route to this dst on the device goes, whatever its gateway"}
    entries = fields.items(array, dict)
    for entry in entries:
        link.sandbox.findings += fields.ignored_keys(entry, known, key, link.advice_on_route_keys() | advice)
    return [_route(link, entry) for entry in entries]


def _flush_routes(link: Link, cause: Origin) -> None:
    # The plugin's netlink library cannot delete a route that has neither destination nor gateway.
    doomed = [
        route for route in link.listed() if route.gateway and not route.prefix.network_address.is_link_local
    ]
    link.delete(doomed, "deleted by flushroutes", cause)
    link.reported = []
    link.forget_unknown_default()
    kept = [route for route in link.own_routes() if not route.connected]
    _warn_of_survivors(link, "flushroutes", cause, kept)


def _flush_gateway(link: Link, cause: Origin, after_flush: bool) -> None:
    doomed = [route for route in link.listed() if route.is_default and route.gateway]
    link.delete(doomed, "deleted by flushgateway", cause)
    link.reported = [route for route in link.reported if route.dst not in DEFAULTS.values()]
    link.forget_unknown_default()
    if after_flush:
        return
    kept = [route for route in link.own_routes() if route.is_default]
    _warn_of_survivors(link, "flushgateway", cause, kept)
    others = [route for route in link.all_routes() if route.is_default]
    if not doomed and not kept and not link.is_opaque and (others or link.sandbox.unknown_defaults):
        message = (
            f"flushgateway deletes nothing: {link.dev} has no default route, and other devices keep theirs"
        )
        link.warn(FLUSH_INCOMPLETE, cause, message, related=origins_of(others))


def _warn_of_survivors(link: Link, key: str, cause: Origin, kept: list[Route]) -> None:
    if kept:
        message = f"{key} leaves {kept[0]}"
        if len(kept) > 1:
            message += f" and {len(kept) - 1} more"
        help = "it cannot delete a route without a gateway, a link-local one, or a hop of a multipath route"
        link.warn(FLUSH_INCOMPLETE, cause, message, help, origins_of(kept))


def _delete_routes(link: Link, requests: list[Route], flushes_gateway: bool) -> None:
    if not requests:
        return
    reported = {route.dst for route in link.reported}
    listed: dict[str, list[Route]] = {}
    for route in link.listed():
        listed.setdefault(route.dst, []).append(route)
    for request in requests:
        assert request.origin
        if request.is_default:
            if not flushes_gateway:
                message = f"delroutes never removes {request.dst} from the kernel"
                link.warn(DELROUTES_NO_EFFECT, request.origin, message, 'use "flushgateway": true')
        elif request.dst in reported and request.dst in listed:
            link.delete(listed.pop(request.dst), "deleted by delroutes", request.origin)
        elif link.is_opaque and request.dst not in reported:
            message = f"the config cannot tell whether {link.dev} has a route to {request.dst} to delete"
            link.warn(UNKNOWN_ADDRESSES, request.origin, message)
        else:
            why = f"no earlier plugin of {link.attachment.network} reported {request.dst}"
            if request.dst in reported:
                why = f"{link.dev} has no route of its own to {request.dst} in the main table"
            link.warn(DELROUTES_NO_EFFECT, request.origin, f"delroutes deletes nothing: {why}")
    unwanted = {request.dst for request in requests}
    link.reported = [route for route in link.reported if route.dst not in unwanted]
