"""`Mirror`, which an operator adds, and the search for the hosts.toml files that hold such mirrors."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields

from ..._formats.go_urls import Url, parse_url, split_port
from ..._formats.toml_edit import flattened
from ..._host.files import clean
from ..._model.credentials import HIDDEN
from ..._model.display import safe_line, short_repr
from ..._model.errors import ArgumentError, Origin
from ..._model.sources import Source
from ..._model.tuples import NamedTuple
from .endpoints import Registries
from .folders import SPEGEL_BACKUP, HostsFolders
from .hosts import CAPABILITIES, Capability, Host, PemFile
from .mirror_blocks import SharedFile
from .mirror_headers import checked_headers
from .mirror_list import listed_roots
from .presence import HOSTS_FILE, REGISTRY, folder_beside

_ARGUMENT = Origin("<mirror>")


@dataclass(frozen=True)
class Mirror:
    """A mirror's URL, with its settings for hosts.toml. Certificates are absolute paths on the node.

    `client_key` is needed only if the key is not in the file `client_cert`. `headers` are sent with each
    request to this mirror alone. Their values count as credentials.

    >>> mirror = Mirror("https://cache.example/v2/hub", override_path=True)
    >>> containerd.Node("2.1", "mirrored").add_mirror("cache", "docker.io", mirror).restart_required
    False
    """

    url: str
    capabilities: Sequence[Capability] = ("pull", "resolve")
    ca: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    skip_verify: bool = False
    override_path: bool = False
    headers: Mapping[str, str | Sequence[str]] = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        """The call that makes this mirror, without the default arguments and the credentials."""
        arguments = [repr(self.url)]
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.name not in ("url", "headers") and value != setting.default:
                arguments.append(f"{setting.name}={value!r}")
        if self.headers:
            arguments.append(f"headers={HIDDEN}")
        return safe_line(f"Mirror({', '.join(arguments)})")


def mirror_host(mirror: Mirror | str) -> Host:
    """Turn a mirror into a `Host`. Raises `ArgumentError` for what containerd would misread or ignore."""
    mirror = mirror if isinstance(mirror, Mirror) else Mirror(mirror)
    scheme, name, path, _ = _checked_url(mirror.url)
    if not mirror.override_path and not clean(path).endswith("/v2"):
        path = path.rstrip("/") + "/v2"
    names = [mirror.capabilities] if isinstance(mirror.capabilities, str) else list(mirror.capabilities)
    if "pull" not in names or not set(names) <= set(CAPABILITIES):
        help = f"give pull, and any of {', '.join(CAPABILITIES[1:])}"
        raise ArgumentError(f"{names!r} cannot be a mirror's capabilities", help=help)
    ca, cert, key = map(_checked_path, (mirror.ca, mirror.client_cert, mirror.client_key))
    if key and not cert:
        raise ArgumentError("a client key needs its certificate", help="give the client certificate too")
    return Host(
        scheme,
        name,
        path,
        capabilities=frozenset(names),
        skip_verify=True if mirror.skip_verify else None,
        ca=(ca,) if ca else None,
        client=((cert, key or cert),) if cert else (),
        header=checked_headers(mirror.headers),
    )


def _checked_url(text: str) -> Url:
    """Parse and validate a mirror's URL. An error never quotes the URL, which may hold a password."""
    try:
        if not isinstance(text, str) or not text.startswith(("http://", "https://")):
            raise ValueError("it must start with https:// or http://")
        if not re.fullmatch("[!-~]+", text):
            raise ValueError("it has a space, or a character that is not plain ASCII")
        if re.search("[?#]", text) or "@" in text.split("/")[2]:
            raise ValueError("containerd drops a user, a password, a query and a fragment")
        url = parse_url(text)
        port = split_port(url.host)[1]
        if not re.fullmatch(r"(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?", url.host, re.ASCII):
            raise ValueError("it has no host name or address")
        if port and not 0 < int(port) < 65536:
            raise ValueError("its port is not from 1 to 65535")
    except ValueError as error:
        help = "write it as https://mirror.example:5000"
        raise ArgumentError(f"the mirror's URL cannot be used: {error}", help=help) from None
    return url


def _checked_path(path: str | None) -> PemFile | None:
    if path is not None and not (str(path).startswith("/") and str(path).isprintable()):
        raise ArgumentError(f"{path!r} is not an absolute path", help="write it as the node sees it")
    return None if path is None else PemFile(clean(str(path)), _ARGUMENT)


def checked_owner(name: str) -> str:
    """Return the name under which a mirror is added, or raise `ArgumentError` if it is not valid."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", name):
        raise ArgumentError(f"{name!r} cannot name a mirror", help="use letters, digits, dots, - and _")
    return name


def every_root(registries: Registries) -> HostsFolders:
    """Return every root that may hold our marks, whether or not `config_path` still names it."""
    files, load = registries.files, registries.load
    roots = [
        *registries.folders.roots,
        *registries.listed,
        files.absolute(folder_beside(load.main)),
        *listed_roots(files, load.main),
        *(root for source in load.record.sources for root in roots_named_in(source)),
    ]
    roots += [posixpath.join(root, SPEGEL_BACKUP) for root in roots]
    return registries.folders_in(list(dict.fromkeys(roots)))


def roots_named_in(source: Source) -> Iterator[str]:
    """Yield the roots in one file's `config_path`, even if another file overrides that setting."""
    for key, value in flattened(source.data).items():
        if key[-2:] == (REGISTRY[-1], "config_path") and isinstance(value, str):
            yield from (clean(f"/{root}") for root in value.split(":") if root and "\0" not in root)


def marked_files(folders: HostsFolders) -> dict[str, SharedFile]:
    """Return each hosts.toml that has one of our blocks, by path.

    A file with several links is listed once.
    """
    found: dict[str, SharedFile] = {}
    for folder in map(folders.read, folders.paths):
        if folder.file and (file := SharedFile(folder.file.source)).blocks:
            found.setdefault(folders.files.real(file.source.name), file)
    return {file.source.name: file for file in found.values()}


class AddedMirror(NamedTuple):
    """A mirror that `registry add` wrote under `name`, and the hosts.toml that holds it.

    >>> node = Node("2.1", "mirrored")
    >>> node.add_mirror("cache", "docker.io", "https://cache.example").changed, node.status().mirrors
    (True, [<AddedMirror cache: https://cache.example for docker.io>])
    """

    name: str
    registry: str
    url: str
    file: str

    def __repr__(self) -> str:
        return short_repr(self, f"{self.name}: {self.url} for {self.registry}")


def added_mirrors(registries: Registries) -> Iterator[AddedMirror]:
    for path, file in marked_files(every_root(registries)).items():
        for block in file.mirrors:
            yield AddedMirror(str(block.owner), str(file.registry), str(block.fields.get("url", "")), path)


def unreadable_hosts(registries: Registries) -> Iterator[str]:
    """Yield each hosts.toml that may hold mirrors, and that cannot be read."""
    folders = every_root(registries)
    for folder in map(folders.read, folders.paths):
        if folder.failure and not folder.file and not registries.files.is_file(folder.path):
            yield posixpath.join(folder.path, HOSTS_FILE)


def owners_of_hosts(registries: Registries, name: str) -> list[tuple[Host, str | None]]:
    """Return a registry's hosts, each with the name that it was added under, or None if it is not ours."""
    route = registries.route(name)
    file = SharedFile(route.folder.file.source) if route.folder and route.folder.file else None
    return with_owners(route.used, file)


def with_owners(hosts: list[Host], file: SharedFile | None) -> list[tuple[Host, str | None]]:
    """Pair each host with the owner of the block in `file` that defines it, or with None."""
    blocks = (file.block_at(host.origin.line) if file else None for host in hosts)
    return [(host, block.owner if block else None) for host, block in zip(hosts, blocks)]
