"""Write hosts as hosts.toml text that every release reads alike."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from ..._formats.render import format_value
from ..._host.files import clean
from ..._model.keys import format_key
from .hosts import CAPABILITIES, Host

EMPTY_HOST_TABLE = "[host]\n"  # before 1.7.32, containerd rejects a file that has no `host` table


def written_url(host: Host, taken: Collection[str] = ()) -> str:
    """Return the URL to write for a host, with slashes appended until it is not among the `taken` URLs.

    TOML allows only one table of a name, but containerd ignores the extra slashes.
    """
    scheme, path = "http" if host.http_fallback else host.scheme, clean("/" + host.path)
    url = f"{scheme}://{host.host.replace('%', '%25')}{'' if path == '/v2' else quote(path, safe='/:@')}"
    while url in taken:
        url += "/"
    return url


def host_table(host: Host, url: str) -> str:
    return f"[{format_key(('host', url))}]\n{_keys(host)}"


def top_keys(server: Host) -> str:
    """Render the top-level keys of a hosts.toml. A `server` without a host name means the registry itself."""
    return (f"server = {format_value(written_url(server))}\n" if server.host else "") + _keys(server)


def whole_file(hosts: Sequence[Host]) -> str:
    """Render a complete hosts.toml. The last of the `hosts` becomes its `server`."""
    tables: dict[str, str] = {}
    for host in hosts[:-1]:
        url = written_url(host, tables)
        tables[url] = host_table(host, url)
    return "\n".join(filter(None, [top_keys(hosts[-1]), *(tables.values() or [EMPTY_HOST_TABLE])]))


def _keys(host: Host) -> str:
    capabilities = [name for name in CAPABILITIES if name in host.capabilities]
    ca = None if host.ca is None else [file.path for file in host.ca]
    client = [cert.path if cert.path == key.path else [cert.path, key.path] for cert, key in host.client]
    values: dict[str, Any] = {
        "capabilities": capabilities if host.host and len(capabilities) < len(CAPABILITIES) else None,
        "override_path": (bool(host.host) and not clean("/" + host.path).endswith("/v2")) or None,
        "skip_verify": host.skip_verify,
        "ca": ca[0] if ca and len(ca) == 1 else ca,
        "client": client or None,
        "header": {name: list(texts) for name, texts in host.header} or None,
        "dial_timeout": host.dial_timeout or None,
    }
    return "".join(f"{name} = {format_value(value)}\n" for name, value in values.items() if value is not None)
