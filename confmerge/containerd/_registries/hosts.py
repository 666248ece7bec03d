"""`Host`: one server to pull from, and the certificates that it needs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, get_args

from ..._formats.go_urls import split_port
from ..._formats.pem import CERTIFICATE, PRIVATE_KEY
from ..._host.files import Files, clean, why_unreadable
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin, Related
from ..._model.sources import BUILT_IN
from ..._model.tuples import NamedTuple
from .rewrites import RewriteRule

BAD_CERTIFICATE = Code(
    "bad-certificate",
    "warning",
    "A certificate or key is not in PEM format, or a node's `hosts.toml` names one that does not exist. "
    "The whole pull then fails, from the other hosts too. On 1.x, a `ca_file` under `registry.configs` that "
    "is not PEM is ignored instead, so only the system's CAs are trusted.",
)


Capability = Literal["pull", "resolve", "push", "referrers"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
HEADER_NAME = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+"
FOR_TAGS = frozenset({"pull", "resolve"})
NOWHERE = Origin(BUILT_IN.name)


class PemFile(NamedTuple):
    """The path of a certificate or key on the node, and the line that names it."""

    path: str
    origin: Origin


class Host(NamedTuple):
    """One server to pull from, like `hostConfig` in remotes/docker/config/hosts.go.

    None means an unset key.
    """

    scheme: str = ""
    host: str = ""
    path: str = ""
    origin: Origin = NOWHERE
    capabilities: frozenset[str] = frozenset(CAPABILITIES)
    skip_verify: bool | None = None
    ca: tuple[PemFile, ...] | None = None
    client: tuple[tuple[PemFile, PemFile], ...] = ()  # a certificate and its key, which may be one file
    header: tuple[tuple[str, tuple[str, ...]], ...] = ()
    dial_timeout: str = ""
    http_fallback: bool = False
    has_login: bool = False  # the URL was written with a user, which containerd drops
    rewrites: tuple[RewriteRule, ...] = ()

    @property
    def url(self) -> str:
        """The root of the registry's API."""
        return f"{self.scheme}://{self.host.removesuffix(':')}{clean('/' + self.path).rstrip('/')}"

    @property
    def flaw(self) -> str | None:
        """The reason why Go's HTTP client would send no request to this host, or None."""
        if self.scheme not in ("http", "https") or not self.host:
            return "it is not read as an http:// or https:// URL with a host"
        if not re.fullmatch(r"0*[0-9]{0,5}", port := split_port(self.host)[1]) or int(port[-5:] or 0) > 65535:
            return "its port is above 65535"
        if re.search(r"[?#]|%(?![0-9A-Fa-f]{2})", self.path):
            return "its path is unescaped, and then read as a URL once more"
        for name, values in self.header:
            is_name = re.fullmatch(HEADER_NAME, name)
            if not is_name or re.search(r"[\x00-\x08\n-\x1f\x7f]", "".join(values)):
                return "one of its headers is not valid in HTTP"
        return None

    @property
    def pem_files(self) -> list[PemFile]:
        return list(dict.fromkeys([*(self.ca or ()), *(file for pair in self.client for file in pair)]))

    @property
    def behaviour(self) -> Host:
        """A normalised copy, which is equal for hosts that a pull treats alike, however they are written."""
        is_tls = self.scheme == "https"
        return Host(
            path=self.url,
            capabilities=self.capabilities & FOR_TAGS,
            skip_verify=is_tls and bool(self.skip_verify),
            ca=tuple(PemFile(file.path, NOWHERE) for file in self.ca or () if is_tls),
            client=tuple(
                (PemFile(cert.path, NOWHERE), PemFile(key.path, NOWHERE))
                for cert, key in self.client
                if is_tls
            ),
            header=tuple(sorted(self.header)),
            http_fallback=self.http_fallback,
            rewrites=tuple(sorted(rule._replace(origin=NOWHERE) for rule in self.rewrites)),
        )

    def __str__(self) -> str:
        """The URL and its settings. A header's value may be a credential, so it is left out."""
        alike = self.behaviour
        settings = []
        if self.http_fallback:
            settings.append("then HTTP")
        if alike.skip_verify:
            settings.append("skip_verify")
        settings += [f"ca {file.path}" for file in alike.ca or ()]
        settings += [f"client {cert.path}" for cert, _ in alike.client]
        settings += [f"header {name}" for name, _ in alike.header]
        settings += [f"rewrite {rule.pattern} to {rule.template}" for rule in alike.rewrites]
        if "resolve" not in self.capabilities:
            settings.append("not for tags")
        return f"{self.url} ({', '.join(settings)})" if settings else self.url


def pem_file(written: str, folder: str, origin: Origin) -> PemFile:
    """Return the `PemFile` for a path as written. A relative path starts at `folder`."""
    return PemFile(clean(posixpath.join(folder, written)), origin)


def certificate_faults(
    files: Files, host: Host, *, allows_empty_ca: bool = False
) -> Iterator[tuple[PemFile, ConfigError]]:
    """Yield each certificate or key of a host that `updateTLSConfigFromHost` would fail on, with the error.

    Only the PEM framing is checked, not the data inside it.
    """
    needs = [(file, b"" if allows_empty_ca else CERTIFICATE) for file in host.ca or ()]
    needs += [need for cert, key in host.client for need in ((cert, CERTIFICATE), (key, PRIVATE_KEY))]
    for file, pattern in needs:
        try:
            if "\0" in file.path:
                raise FileNotFoundError(2, "")
            if re.search(pattern, files.read(file.path)):
                continue
            wanted = "unencrypted private key" if pattern is PRIVATE_KEY else "certificate"
            cause = f"it holds no {wanted} in PEM"
        except PermissionError:  # containerd runs as root, and can read what we cannot
            continue
        except OSError as error:
            if not files.sees(file.path, is_secret=any(file == key for _, key in host.client)):
                continue
            cause = why_unreadable(error)
        message = f"cannot use {file.path}: {cause}; the whole pull fails, from the other hosts too"
        related = [Related(Origin(file.path), "the file")] if file.origin.line else []
        help = "put the PEM file there, or take its name away"
        yield file, ConfigError(message, file.origin, code=BAD_CERTIFICATE, help=help, related=related)
