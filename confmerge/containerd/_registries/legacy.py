"""The endpoints that the older `mirrors` and `configs.*.tls` settings give, as in CRI's image_pull.go."""

from __future__ import annotations

from collections.abc import Mapping

from ..._formats.go_urls import is_loopback, parse_url
from ..._model.codes import Code
from ..._model.errors import ConfigError
from ..._model.tree import Traced
from .hosts import BAD_CERTIFICATE, Host, pem_file
from .names import DEFAULT, upstream_host
from .rewrites import rewrites_in

BAD_ENDPOINT = Code(
    "bad-endpoint",
    "warning",
    "containerd does not read a host's URL as it was meant. The URL is unquoted, has `HTTP://`, or has no "
    "scheme and starts with `http`. Or it holds a user and password, which are dropped. Or, in `mirrors`, "
    "it ends in a slash, which takes the place of `/v2`.",
)


WILDCARD = "*"


def legacy_hosts(registry: str, mirrors: Mapping[str, Traced], tls: Mapping[str, Traced]) -> list[Host]:
    """Return a registry's hosts, as `registryEndpoints` and `registryHosts` do.

    Raises `ConfigError` if the whole pull would fail.
    """
    mirror = entry_for(registry, mirrors) or mirrors.get(WILDCARD)
    hosts = [endpoint_host(item) for item in mirror.value["endpoint"].value] if mirror else []
    if all(host.host != registry for host in hosts):
        hosts.append(Host(_default_scheme(registry), upstream_host(registry), "/v2"))
    # k3s's fork rewrites for every endpoint of a mirror, and for the registry itself.
    hosts = [host._replace(rewrites=rewrites_in(mirror)) for host in hosts]
    return [with_tls(host, own) if (own := entry_for(host.host, tls)) else host for host in hosts]


def entry_for(host: str, entries: Mapping[str, Traced]) -> Traced | None:
    """Return a host's entry in `mirrors` or `configs`.

    `_default` is our name for any other registry. It has no entry, since in these tables that name matches
    nothing.
    """
    return None if host == DEFAULT else entries.get(host)


def endpoint_host(item: Traced) -> Host:
    """Return the host for one item of a mirror's `endpoint`.

    Raises `ConfigError` if the item is not a URL.
    """
    try:
        url = parse_url(item.value if "://" in item.value else f"none://{item.value}")
    except ValueError as error:
        message = f"this endpoint is not a URL: {error}; the whole pull fails, from the other hosts too"
        help = "write it as https://mirror.example:5000"
        raise ConfigError(message, item.origin, code=BAD_ENDPOINT, help=help) from None
    scheme = url.scheme if "://" in item.value else _default_scheme(url.host)
    return Host(scheme, url.host, url.path or "/v2", item.origin, has_login=url.has_login)


def _default_scheme(host: str) -> str:
    return "http" if is_loopback(host) else "https"


def with_tls(host: Host, tls: Traced) -> Host:
    """Apply a `configs.*.tls` table to a host, as `getTLSConfig` does.

    A relative path starts at the daemon's working directory, which is taken to be /.
    """
    lines = map(tls.find, ("ca_file", "cert_file", "key_file"))
    ca, cert, key = (pem_file(str(at.value), "/", at.origin) if at and at.value else None for at in lines)
    if bool(cert) != bool(key):
        message = "only one of cert_file and key_file is set, so each pull that could use this host fails"
        raise ConfigError(message, tls.origin, code=BAD_CERTIFICATE, help="set both, or neither")
    skips = tls.find("insecure_skip_verify")
    return host._replace(
        skip_verify=True if skips and skips.value is True else None,
        ca=(ca,) if ca else None,
        client=((cert, key),) if cert and key else (),
    )
