"""The promise of an added mirror: it is tried first, and nothing else about any pull changes."""

from __future__ import annotations

from contextlib import suppress

from ..._base.errors import ConfigError, Origin, Related
from ..._report.codes import finding, some_of
from ..._report.findings import Finding
from .endpoints import Registries
from .hosts import Host
from .hosts_writes import Contents
from .mirror_blocks import SharedFile
from .mirror_files import as_own, without_own
from .mirrors import every_root, marked_files
from .names import DEFAULT
from .urls import is_loopback


def changed_by_config(unset: Registries, set_: Registries) -> str | None:
    """A registry that fares otherwise with config_path than without, our own mirrors apart."""
    old, new = _without_mirrors(unset), _without_mirrors(set_)
    for name in dict.fromkeys([*old.named, *new.named]):
        first, second = old.route(name), new.route(name)
        is_only_the_default = is_loopback(name) and not (first.folder or second.folder)
        if first.behaviour != second.behaviour and not is_only_the_default:
            return name
    return None


def would_come_alive(registries: Registries, name: str) -> ConfigError:
    folder, root = registries.route(name).folder, registries.folders.roots[0]
    return ConfigError(
        f"setting config_path would bring alive files that nothing reads, and change the pulls from {name}",
        folder.origin if folder else Origin(root),
        code="side-effect",
        help=f'set config_path = "{root}" yourself, or move those files away',
    )


def refuse_side_effects(before: Registries, after: Registries, contents: Contents) -> None:
    """Behind the mirrors, a written file must give what its registry has without them. No other changes."""
    bare = _without_mirrors(before)
    for name in dict.fromkeys([*before.named, *after.named]):
        route = after.route(name)
        if route.folder and route.folder.file and route.folder.file.source.name in contents:
            if fault := route.folder.file.fault:
                fault.message = f"containerd would ignore this whole file: {fault.message}"
                raise _in_original(fault, before, name)
            wanted, found = (
                bare.route(name),
                [host for host, owner in owners_of_hosts(after, name) if not owner],
            )
        else:
            wanted, found = before.route(name), route.used
        if wanted.behaviour != [host.behaviour for host in found]:
            raise ConfigError(
                f"this would also change the pulls from {name}, to {some_of(list(map(str, found)))}",
                route.folder.origin if route.folder else Origin(after.prediction.main),
                code="side-effect",
                help="mend what `confmerge check` reports, or give each registry a file of its own",
            )


def refuse_unless_tried(after: Registries, path: str, owner: str, registry: str, *, is_first: bool) -> None:
    if failure := after.route(registry).failure or after.certificate_failure(registry):
        raise failure
    owners = [name for _, name in owners_of_hosts(after, registry)]
    if owner not in (owners[:1] if is_first else owners):
        raise ConfigError(
            f"{after.prediction.release} would not try the mirror first for {registry}",
            Origin(path),
            code="not-in-effect",
            help=f'give each host a [host."URL"] header; {DEFAULT} needs containerd 1.6.17',
        )


def hidden_from(after: Registries, owner: str) -> list[Finding]:
    """A person's folder may be there to keep its registry from the mirrors, so it is left as it is."""
    hidden = [
        name for name in after.named if all(other != owner for _, other in owners_of_hosts(after, name))
    ]
    folders = [folder for name in hidden if (folder := after.route(name).folder)]
    if not folders:
        return []
    message = f"the mirror is not used for {some_of(hidden)}, since a registry's own folder hides {DEFAULT}"
    related = [Related(folder.origin, "hides it too") for folder in folders[1:]]
    help = "add the mirror for each of them by name, if it should serve them"
    return [finding("default-hidden", folders[0].origin, message, help, related)]


def _without_mirrors(registries: Registries) -> Registries:
    """The same config, with the folders as they would be had no mirror been added."""
    marked = marked_files(every_root(registries))
    own = {path: own for path, file in marked.items() if (own := as_own(file))}
    contents = without_own(own)
    for path in marked.keys() - own.keys():
        with suppress(ConfigError):  # a damaged block is a person's text
            contents[path] = marked[path].without([one for one in marked[path].blocks if one.owner]).content
    return Registries(registries.prediction.after(contents)) if contents else registries


def owners_of_hosts(registries: Registries, name: str) -> list[tuple[Host, str | None]]:
    """A registry's hosts, each with whoever added it."""
    route = registries.route(name)
    file = SharedFile(route.folder.file.source) if route.folder and route.folder.file else None
    blocks = (file.block_at(host.origin.line) if file else None for host in route.used)
    return [(host, one.owner if one else None) for host, one in zip(route.used, blocks)]


def _in_original(fault: ConfigError, before: Registries, name: str) -> ConfigError:
    """Our block moves the lines below it, so a fault that the file has now is told as it is now."""
    folder = before.route(name).folder
    original = folder.file.fault if folder and folder.file else None
    origin = original.origin if original and original.file == fault.file else fault.origin
    return ConfigError(fault.message, origin, code="rejected-hosts-file", help=fault.help)
