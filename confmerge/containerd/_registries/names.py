"""The names of images and registries, and of the folders that stand for registries."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from ..._formats.go_urls import split_port
from ..._model.errors import ArgumentError
from ..._model.tuples import NamedTuple
from .._facts.pulls import PullTraits

# The folder for every registry that has no folder of its own. We also use it as the name of such a registry.
DEFAULT = "_default"
HUB, HUB_HOST, HUB_ALIAS = "docker.io", "registry-1.docker.io", "index.docker.io"

_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?")
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_DIGEST = r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}"
_LONGEST = 255
_USUAL_PORTS = ("80", "443")


class Image(NamedTuple):
    """A parsed image name. `reference` is the digest if there is one, and otherwise the tag."""

    registry: str
    repository: str
    reference: str

    @property
    def has_digest(self) -> bool:
        return ":" in self.reference

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}{'@' if self.has_digest else ':'}{self.reference}"


def parse_image(text: str, traits: PullTraits) -> Image:
    """Parse an image name as `ParseDockerRef` in github.com/distribution/reference does."""

    def refuse(cause: str) -> ArgumentError:
        help = "write it as in a pod: nginx, team/app:1 or registry.example:5000/team/app@sha256:..."
        return ArgumentError(f"{text!r} is not an image name: {cause}", help=help)

    if not isinstance(text, str) or "://" in text:
        raise refuse("it must be a string without a scheme")
    if re.fullmatch("[0-9a-f]{64}", text):
        raise refuse("it is an image's ID")
    registry, slash, rest = text.partition("/")
    if not slash or not _starts_with_registry(registry, traits.takes_wide_names):
        registry, rest = HUB, text
    registry = HUB if registry == HUB_ALIAS else registry
    name, at, digest = rest.partition("@")
    repository, colon, tag = name.partition(":")
    if registry == HUB and "/" not in repository:
        repository = f"library/{repository}"
    if max(len(registry), len(repository)) > _LONGEST:
        raise refuse(f"it is longer than {_LONGEST} characters")
    if not _is_host(registry) or (registry[0] == "[" and not traits.takes_wide_names):
        raise refuse("its registry is not a host name with an optional port")
    if not re.fullmatch(rf"{_PART}(?:/{_PART})*", repository):
        raise refuse("a repository has lower-case letters and digits, with . _ - or / between them")
    if colon and not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise refuse("a tag has 1 to 128 letters, digits, _ . and -")
    if at and not re.fullmatch(_DIGEST, digest):
        raise refuse("a digest is sha256: and 64 hex digits")
    return Image(registry, repository, digest or tag or "latest")


def _is_host(name: str) -> bool:
    """Whether a name can be the host in an image name.

    A name with an underscore is valid as part of a repository, and containerd then takes it for the host.
    """
    return len(name) <= _LONGEST and bool(_REGISTRY.fullmatch(name) or re.fullmatch(_PART, name))


def _starts_with_registry(first: str, by_capital: bool) -> bool:
    """Whether the first part of an image name is a registry.

    With `by_capital`, a capital letter makes it one.
    """
    return "." in first or ":" in first or first == "localhost" or (by_capital and first.lower() != first)


def is_registry(name: str) -> bool:
    """Whether an image can have this registry. Such a name is also safe to use as a folder's name."""
    is_host = _is_host(name) and not re.search(r"_[0-9]+$", name)  # `_5000` is a misspelt port, not a domain
    return is_host and _starts_with_registry(name, True) and name != HUB_ALIAS


def meant_registry(name: str) -> str | None:
    """Return the registry that somebody probably meant by a URL, an alias or a folder's name."""
    host = re.sub(r"^\w+://", "", name.strip()).partition("/")[0].rpartition("@")[2]
    host = re.sub(r"_([0-9]+)_?$", r":\1", host)
    if host in (HUB_ALIAS, HUB_HOST):
        return HUB
    return host if is_registry(host) else None


def with_likely_port(registry: str, hosts: Iterable[str]) -> str | None:
    """The name that a registry's images probably have, if it differs from `registry` in its port.

    `hosts` are those of the registry's entry. An image's name seldom spells out port 80 or 443, and an
    entry that sends `host` to `host:5000` is most often meant for images named `host:5000/...`.
    """
    name, port = split_port(registry)
    host_name = f"[{name}]" if ":" in name and port else name
    if port in _USUAL_PORTS:
        return host_name
    ports = {other for host, other in map(split_port, hosts) if host == name.strip("[]")}
    if not port:
        ports -= {"", *_USUAL_PORTS}
    if len(ports) != 1 or port in ports:
        return None
    return f"{host_name}:{ports.pop()}".rstrip(":")


def upstream_host(registry: str) -> str:
    """Return the host that serves a registry. It differs from the registry's name only for Docker Hub."""
    return HUB_HOST if registry == HUB else registry


def folder_names(registry: str) -> list[str]:
    """A registry's own folder names, in the order of `hostPaths` in remotes/docker/config/config_unix.go."""
    host, _, port = registry.rpartition(":")
    return [f"{host}_{port}_", registry] if host else [registry]


def registry_of(folder: str) -> str | None:
    """Return the registry that uses a folder of this name, or None if no registry would."""
    name = re.sub(r"_([^_]+)_$", r":\1", folder)
    return name if name == DEFAULT or (is_registry(name) and folder in folder_names(name)) else None


def root_of(path: str) -> str:
    """Return the root, such as certs.d, that holds the folder of the hosts.toml at `path`."""
    return posixpath.dirname(posixpath.dirname(path))


def checked_registry(name: str) -> str:
    """Return a registry's name, or raise `ArgumentError`. Only a checked name may become part of a path."""
    if isinstance(name, str) and (name == DEFAULT or is_registry(name)):
        return name
    meant = meant_registry(name) if isinstance(name, str) else None
    if meant:
        help = f"write {meant}"
    else:
        help = f"write it as in an image, such as docker.io or apps.example:5000, or {DEFAULT}"
    raise ArgumentError(f"{name!r} is not a registry's name", help=help)
