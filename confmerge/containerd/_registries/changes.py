"""The registries whose endpoints differ between two loads."""

from __future__ import annotations

from ..._checks.findings import Finding, finding
from ..._host.files import Files, naming_failures
from ..._load.changes import ENDPOINTS, Change
from ..._model.codes import Code, Tag
from ..._model.errors import Origin
from .._load.load import ContainerdLoad
from .endpoints import PullPath, Registries
from .hosts import NOWHERE, Host, PemFile
from .legacy import entry_for
from .names import DEFAULT
from .unread_folders import as_on_its_node, in_unread_roots

LOOPBACK_REGISTRIES = Code(
    "loopback-registries",
    "note",
    "Once `config_path` is set, other registries on localhost are tried with HTTPS first, and no longer "
    "with HTTP.",
    tags=[Tag.OF_PLAN],
)


def endpoint_changes(
    before: ContainerdLoad, after: ContainerdLoad, *, takes_copies: bool = False
) -> list[Change]:
    """One change for each registry whose endpoints, their order or their TLS settings differ.

    Its key is the registry, or `_default` for all that have no settings of their own. With
    `takes_copies`, a config away from its node is compared with the certs.d beside it, as `check` judges it.
    """
    if before.cri_disabled_by or after.cri_disabled_by:
        return []
    with naming_failures(before.files.root, before.main):
        return _changes_between(*map(as_on_its_node if takes_copies else Registries, (before, after)))


def _changes_between(old: Registries, new: Registries) -> list[Change]:
    changes = []
    for name in [*sorted({*old.named, *new.named} - {DEFAULT}), DEFAULT]:
        first, second = old.route(name), new.route(name)
        if _comparable_hosts(first, old.files) != _comparable_hosts(second, new.files):
            reason = _reason(new, name, second) or (
                (why := _reason(old, name, first)) and f"until now, {why}"
            )
            if not reason and _tls_tables(old, first) and not new.tls:
                reason = "the registry.configs.*.tls settings are no longer applied"
            shown, origins = (_shown(first), _shown(second)), (_origin(old, first), _origin(new, second))
            changes.append(Change(ENDPOINTS, name, *shown, *origins, reason))
    return changes


def _comparable_hosts(route: PullPath, files: Files) -> list[Host]:
    """Its behaviour. Two copies of a tree have two names for what is one certificate on the node."""

    def moved(pem: PemFile) -> PemFile:
        return pem._replace(path=files.on_node(pem.path))

    return [
        host._replace(
            ca=tuple(map(moved, host.ca or ())),
            client=tuple((moved(cert), moved(key)) for cert, key in host.client),
        )
        for host in route.behaviour
    ]


def _shown(route: PullPath) -> list[str]:
    return [str(host).replace(f"://{DEFAULT}/", "://REGISTRY/") for host in route.used]


def _origin(registries: Registries, route: PullPath) -> Origin:
    lines = [host.origin for host in route.hosts if host.origin.line] + _tls_tables(registries, route)
    return lines[0] if lines else route.folder.origin if route.folder else NOWHERE


def _tls_tables(registries: Registries, route: PullPath) -> list[Origin]:
    """The `configs.*.tls` that a route's hosts get."""
    tables = (entry_for(host.host, registries.tls) for host in route.used if registries.is_legacy)
    return [table.origin for table in tables if table]


def _reason(registries: Registries, name: str, route: PullPath) -> str:
    """What keeps a load from using the hosts that are written for a registry."""
    file = route.folder.file if route.folder else None
    if route.failure:
        return route.failure.message
    if file and file.fault:
        return f"containerd rejects {file.source.name}: {file.fault.message}"
    if file and file.dropped:
        return f"the host at {file.dropped[0].origin.short} has no [host] header of its own"
    if route.folder or registries.mirrors:
        return ""
    return next((f"{path} is not read: {why}" for path, why in in_unread_roots(registries, name)), "")


def loopback_note(before: Registries, after: Registries, help: str) -> list[Finding]:
    """Nothing in the files tells which registries on this machine itself are in use."""
    urls = (registries.route("localhost:1").used[-1:] for registries in (before, after))
    old, new = ([host.url for host in hosts if not host.origin.line] for hosts in urls)
    if not old or old == new:
        return []
    message = "with config_path set, a registry on localhost that has no folder is tried over HTTPS first"
    message += ", and without a port only over HTTPS"
    return [finding(LOOPBACK_REGISTRIES, Origin(after.load.main), message, help)]
