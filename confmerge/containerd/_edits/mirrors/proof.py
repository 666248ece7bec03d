"""What a change of mirrors may do to each registry's endpoints. The `Writer` refuses any other change."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain

from ...._checks.findings import Finding, finding, some_of
from ...._formats.go_urls import is_loopback
from ...._host.files import Contents
from ...._model.errors import ConfigError, Origin, Related
from ...._writes.refusals import NOT_IN_EFFECT, SIDE_EFFECT
from ..._checks.hosts_file import REJECTED_HOSTS_FILE
from ..._checks.hosts_folders import DEFAULT_HIDDEN
from ..._registries.endpoints import Registries
from ..._registries.hosts import Host
from ..._registries.mirror_blocks import SharedFile
from ..._registries.mirror_files import as_own, without_own
from ..._registries.mirrors import every_root, marked_files, owners_of_hosts, with_owners
from ..._registries.names import DEFAULT


def gains_only_the_mirror(
    before: Registries, after: Registries, owner: str, registry: str, rendered: Collection[str]
) -> Callable[[str], bool]:
    """A test, by registry, of whether the endpoints change only by gaining the owner's mirror.

    `before` already has the `config_path` that the mirror needs. `rendered` has the paths of our own files
    that were written anew.
    """
    bare = cache(lambda: _without_mirrors(before))

    def is_intended(name: str) -> bool:
        if registry not in (name, DEFAULT):
            return before.route(name).behaviour == after.route(name).behaviour
        old, new = owners_of_hosts(before, name), owners_of_hosts(after, name)
        if _file_of(after, name) in rendered:
            return bare().route(name).behaviour == [host.behaviour for host, other in new if not other]
        return _all_but(old, owner) == _all_but(new, owner)

    return is_intended


def loses_only_the_mirrors(
    before: Registries, after: Registries, owner: str, marked: Mapping[str, SharedFile], contents: Contents
) -> Callable[[str], bool]:
    """A test, by registry, of whether the endpoints change only by losing the owner's mirrors.

    `after` still has the `config_path` that the mirrors needed.
    """
    # By real path, since a symlink may give two registries one file.
    edited = {before.files.real(path): file for path, file in marked.items() if path in contents}

    def is_intended(name: str) -> bool:
        old, path = before.route(name), _file_of(before, name)
        if not (path and (file := edited.get(before.files.real(path)))):
            return old.behaviour == after.route(name).behaviour
        if not contents[file.source.name] or (old.folder and old.folder.file and old.folder.file.fault):
            return True  # the file goes, or containerd has been ignoring it
        return _all_but(with_owners(old.used, file), owner) == after.route(name).behaviour

    return is_intended


def _file_of(registries: Registries, name: str) -> str | None:
    folder = registries.route(name).folder
    return folder.file.source.name if folder and folder.file else None


def _all_but(hosts: list[tuple[Host, str | None]], owner: str) -> list[Host]:
    """The behaviour of each host that is not a mirror of this owner."""
    return [host.behaviour for host, other in hosts if other != owner]


def changed_by_config(without_path: Registries, with_path: Registries) -> list[str]:
    """The registries whose endpoints differ with and without `config_path`, leaving our mirrors aside."""
    old, new = _without_mirrors(without_path), _without_mirrors(with_path)
    changed = []
    for name in dict.fromkeys([*old.named, *new.named]):
        first, second = old.route(name), new.route(name)
        is_only_the_default = is_loopback(name) and not (first.folder or second.folder)
        if first.behaviour != second.behaviour and not is_only_the_default:
            changed.append(name)
    return changed


def refuse_files_coming_alive(
    without_path: Registries, with_path: Registries, registry: str, mirror: Host
) -> None:
    """Raise if setting `config_path` would change a registry's endpoints through files that lie unread.

    The certificates of the new `mirror` for `registry` may come alive where they give nothing away.
    """
    real, root = with_path.files.real, with_path.folders.roots[0]
    bare = _without_mirrors(with_path)
    for name in changed_by_config(without_path, with_path):
        folder = bare.route(name).folder
        origin = folder.origin if folder else Origin(root)
        help = f'set config_path = "{root}" yourself, or move it out of {root}'
        if folder and not (folder.file or folder.failure) and (loose := _certificates_of(folder.loose)):
            harmless = set(map(real, _harmless_certificates(name, registry, mirror)))
            if not (path := next((path for path in loose if real(path) not in harmless), None)):
                continue
            origin = Origin(path)
            if real(path) in map(real, _certificates_of(mirror)):
                place = posixpath.join(posixpath.dirname(root), posixpath.basename(path))
                help = f"move it out of {root}, such as to {place}, and give the mirror that path"
        message = f"nothing reads this now, and setting config_path would let it change the pulls from {name}"
        raise ConfigError(message, origin, code=SIDE_EFFECT, help=help)


def _certificates_of(host: Host) -> list[str]:
    """The paths of a host's CAs, client certificates and keys."""
    return [file.path for file in chain(host.ca or (), *host.client)]


def _harmless_certificates(name: str, registry: str, mirror: Host) -> list[str]:
    """The files of a mirror for `registry` that the pulls from the registry `name` may use too.

    All of them are meant for the mirror's own host. The mirrored registry may trust the CA, if the mirror
    decides what its tags mean anyway. It must not be shown the mirror's client certificate.
    """
    if name == mirror.host:
        return _certificates_of(mirror)
    if name == registry != DEFAULT and "resolve" in mirror.capabilities:
        return [file.path for file in mirror.ca or ()]
    return []


def refuse_unless_tried(
    before: Registries, after: Registries, path: str, owner: str, registry: str, *, is_first: bool
) -> None:
    """Raise unless pulls would try the owner's mirror: as the first endpoint, if `is_first`."""
    folder = after.route(registry).folder
    if fault := folder and folder.file and folder.file.fault:
        raise _rejected(fault, before, registry)
    if failure := after.route(registry).failure or after.certificate_failure(registry):
        raise failure
    owners = [name for _, name in owners_of_hosts(after, registry)]
    if owner not in (owners[:1] if is_first else owners):
        raise ConfigError(
            f"{after.load.release} would not try the mirror first for {registry}",
            Origin(path),
            code=NOT_IN_EFFECT,
            help=f'give each host a [host."URL"] header; {DEFAULT} needs containerd 1.6.17',
        )


def refuse_unless_sent(after: Registries, path: str, owner: str, registry: str, wanted: Host) -> None:
    """Raise unless the requests to the owner's mirror would carry each header that was asked for."""
    host = next(host for host, name in owners_of_hosts(after, registry) if name == owner)
    if not set(wanted.header) <= set(host.header):
        raise ConfigError(
            f"{after.load.release} would not send this mirror the headers that were given",
            Origin(path),
            code=NOT_IN_EFFECT,
            help="delete the header lines that were added for the mirror outside its marks",
        )


def _rejected(fault: ConfigError, before: Registries, name: str) -> ConfigError:
    """The refusal for a hosts.toml that containerd would reject.

    Our block moves the lines below it, so a fault that the file has already is shown at its line on disk.
    """
    folder = before.route(name).folder
    original = folder.file.fault if folder and folder.file else None
    origin = original.origin if original and original.file == fault.file else fault.origin
    message = f"containerd would ignore this whole file: {fault.message}"
    return ConfigError(message, origin, code=REJECTED_HOSTS_FILE, help=fault.help)


def hidden_from(after: Registries, owner: str) -> list[Finding]:
    """Warn of the registries that do not get a `_default` mirror, because they have their own folders.

    Those folders are left alone: a person may have made one to keep its registry away from the mirrors.
    """
    hidden = [
        name for name in after.named if all(other != owner for _, other in owners_of_hosts(after, name))
    ]
    folders = [folder for name in hidden if (folder := after.route(name).folder)]
    if not folders:
        return []
    message = f"the mirror is not used for {some_of(hidden)}, since a registry's own folder hides {DEFAULT}"
    related = [Related(folder.origin, "hides it too") for folder in folders[1:]]
    help = "add the mirror for each of them by name, if it should serve them"
    return [finding(DEFAULT_HIDDEN, folders[0].origin, message, help, related)]


def _without_mirrors(registries: Registries) -> Registries:
    """The same config, with the folders as they would be had no mirror been added."""
    marked = marked_files(every_root(registries))
    own = {path: own for path, file in marked.items() if (own := as_own(file))}
    contents = without_own(own)
    for path in marked.keys() - own.keys():
        with suppress(ConfigError):  # a damaged block counts as a person's text, and stays
            contents[path] = (
                marked[path].without([block for block in marked[path].blocks if block.owner]).content
            )
    return Registries(registries.load.after(contents)) if contents else registries
