"""Findings about one hosts.toml."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import takewhile

from ..._checks.findings import Finding, as_finding, finding
from ..._formats.go_urls import split_port
from ..._host.files import Files
from ..._model.codes import Code
from ..._model.frozen import replace
from ..._model.keys import format_key, quote
from ..._model.suggestions import fold, nearest_name
from ..._model.tree import Traced
from .._registries.hosts import FOR_TAGS, NOWHERE, Host, certificate_faults
from .._registries.hosts_file import HOST_KEYS, PANIC, TOP_KEYS, Fields, HostsFile
from .._registries.legacy import BAD_ENDPOINT
from .._registries.names import DEFAULT, HUB, HUB_ALIAS, HUB_HOST

REJECTED_HOSTS_FILE = Code(
    "rejected-hosts-file",
    "warning",
    "containerd ignores a whole `hosts.toml` that has one wrong piece of syntax, type or capability. "
    "Before 1.7.32, it also ignores a file without a `host` table.",
)
IGNORED_HOSTS_KEY = Code(
    "ignored-hosts-key",
    "warning",
    "A key of a `hosts.toml` is unknown or misplaced, such as `server` below a table's header.",
)
HOST_WITHOUT_HEADER = Code(
    "host-without-header",
    "warning",
    "A host has no header of its own. 2.x finds hosts by their headers, and so misses inline tables and "
    "dotted keys. 1.x tries inline tables in a random order.",
)
DOUBLED_API_PATH = Code(
    "doubled-api-path",
    "warning",
    "A host's URL has `/v2/` in its path, and containerd appends another `/v2`.",
)
WRONG_SERVER = Code(
    "wrong-server",
    "warning",
    "A URL names Docker's website in place of its registry, or `_default` sends every registry's pulls to "
    "Docker Hub.",
)
NO_ENDPOINT = Code(
    "no-endpoint",
    "warning",
    "No host of a registry has both the `resolve` and the `pull` capability, so no image can be pulled by "
    "its tag.",
)
FLAT_CLIENT_PAIR = Code(
    "flat-client-pair",
    "warning",
    "A certificate and its key are two items of `client`. They must be one item, which is a list of the two.",
)
HOST_SKIPPED_FOR_TAGS = Code(
    "host-skipped-for-tags",
    "note",
    "A host lacks the `pull` or the `resolve` capability, so it is not asked for a tag.",
)
DEFAULT_SERVER = Code(
    "default-server", "note", "`server` in `_default` takes the place of every registry that has no folder."
)


_WEBSITES = (HUB, "www.docker.io", "hub.docker.com", "docker.com", "www.docker.com")
_NO_LOGIN = "for credentials, use a pull secret, or registry.configs.HOST.auth in the config"
# Help for keys that people copy from the older registry settings, or from other programs.
_INSTEAD = {
    **dict.fromkeys(("insecure", "insecureskipverify", "tlsverify"), "write skip_verify = true"),
    **dict.fromkeys(("auth", "username", "password", "token", "identitytoken"), _NO_LOGIN),
    **dict.fromkeys(("endpoint", "endpoints", "mirror", "mirrors"), 'write [host."URL"] for each mirror'),
    **dict.fromkeys(("certfile", "keyfile"), 'write client = [["client.cert", "client.key"]]'),
    "cafile": 'write ca = "ca.crt"',
    "plainhttp": "start the URL with http://",
    "tls": "write skip_verify, ca and client directly under the host's header",
    "server": "server belongs at the top of the file, before the first [table] header",
}


def hosts_file_findings(files: Files, file: HostsFile, is_on_node: bool) -> Iterator[Finding]:
    """All findings about one hosts.toml.

    A missing certificate is reported only if `is_on_node`, since a copy of the file may come without it.
    """
    if fault := file.fault:
        if fault.code == PANIC:
            yield as_finding(fault)
        else:
            message = "containerd ignores this whole file, and pulls from the registry itself: "
            message += fault.message
            found = finding(REJECTED_HOSTS_FILE, fault.origin or NOWHERE, message, fault.help, fault.related)
            yield replace(found, severity="note") if _only_names_its_registry(file) else found
        return
    split = {traced.path[:2]: name for traced in file.unknown if (name := _unquoted_name(traced))}
    for key, name in split.items():
        message = f"the dots split this name, so the host is {quote(str(key[1]))}"
        yield finding(BAD_ENDPOINT, file.source.origin(key), message, f"write [host.{quote(name)}]")
    for traced in file.unknown:
        # The containerd of k3s and RKE2 has one more key.
        is_of_fork = traced.path[-1] == "rewrite" and "/rancher/" in file.source.name
        if traced.path[:2] not in split and not is_of_fork:
            message = f"containerd ignores the unknown key {format_key(traced.path)}"
            yield finding(IGNORED_HOSTS_KEY, traced.origin, message, _help_for_key(traced))
    for tables, fate in ((file.dropped, "never tried"), (file.unordered, "tried in a random order")):
        for table in tables:
            help = f"write [host.{format_key(table.path[1:])}] on a line by itself, with its keys below"
            message = f"this host has no [host] header of its own, so it is {fate}"
            yield finding(HOST_WITHOUT_HEADER, table.origin, message, help)
    for host, fields in zip(file.hosts, file.fields):
        if host.origin.line:
            yield from _host_findings(host, fields, file)
        yield from _certificate_findings(files, host, is_on_node)
    yield from _server_findings(file)


def _unquoted_name(traced: Traced) -> str | None:
    """The URL that was meant, if this key is a piece of it, as in `[host.mirror.example]`."""
    if len(traced.path) != 3 or not traced.is_table or re.search("[.:/]", str(traced.path[1])):
        return None
    while traced.value and all(child.is_table for child in traced.value.values()):
        traced = next(iter(traced.value.values()))
    return "https://" + ".".join(map(str, traced.path[1:]))


def _help_for_key(traced: Traced) -> str:
    name = str(traced.path[-1])
    near = nearest_name(name, HOST_KEYS if traced.path[1:] else TOP_KEYS)
    if fold(name) in _INSTEAD and fold(near or "") != fold(name):
        return _INSTEAD[fold(name)]
    return f"did you mean {near}?" if near else f"remove it; a host's keys are {', '.join(HOST_KEYS)}"


def bad_addresses(host: Host) -> Iterator[Finding]:
    """A finding if a host's URL is malformed or wrong. The host may also be an endpoint of `mirrors`."""
    help = "start it with https:// or http://, in lower case"
    if host.flaw:
        help = "correct it" if host.host and host.scheme in ("http", "https") else help
        yield finding(BAD_ENDPOINT, host.origin, f"containerd passes over this URL: {host.flaw}", help)
    elif host.host.endswith(":") or host.host in ("http", "https"):
        message = f"containerd reads this as {host.url}, with the host {host.host.rstrip(':')}"
        yield finding(BAD_ENDPOINT, host.origin, message, help)
    elif host.has_login:
        message = "containerd drops the user and password of a URL"
        yield finding(BAD_ENDPOINT, host.origin, message, _NO_LOGIN)
    elif split_port(host.host)[0] in _WEBSITES:
        message = f"{host.host} is Docker's website and not its registry, so a pull that reaches it fails"
        yield finding(WRONG_SERVER, host.origin, message, f"write https://{HUB_HOST}")


def _host_findings(host: Host, fields: Fields, file: HostsFile) -> Iterator[Finding]:
    # MicroK8s lists Docker Hub's registry first, and Docker's website as `server`. That does no harm, since
    # a pull reaches the website only once the registry has failed.
    earlier = takewhile(lambda other: other is not host, file.hosts)
    follows_hub = any(other.host == HUB_HOST and other.capabilities >= FOR_TAGS for other in earlier)
    if not (follows_hub and host.host in _WEBSITES):
        yield from bad_addresses(host)
    overrides = "override_path" in fields and fields["override_path"].value
    if "/v2/" in host.path and not overrides:
        message = f"containerd appends /v2 to this path, and asks {host.url}"
        yield finding(DOUBLED_API_PATH, host.origin, message, "add override_path = true")
    if len(host.capabilities & FOR_TAGS) == 1 and host is not file.hosts[-1]:
        lacking = min(FOR_TAGS - host.capabilities)
        message = f"without the capability {lacking}, this host is not asked what a tag means"
        help = f'add "{lacking}" if you trust it, or if the node cannot reach the registry itself'
        yield finding(HOST_SKIPPED_FOR_TAGS, fields["capabilities"].origin, message, help)


def _certificate_findings(files: Files, host: Host, is_on_node: bool) -> Iterator[Finding]:
    faults = list(certificate_faults(files, host))
    failing = {pem for pem, _ in faults}
    singles = [cert for cert, key in host.client if cert == key and cert in failing]
    if len(singles) == 2 and (files.is_file(singles[0].path) or _is_named_as_key(singles[1].path)):
        message = "each item of client is a whole identity, so neither file has both parts; the pull fails"
        help = 'put the certificate and its key in a list of their own: client = [["CERT", "KEY"]]'
        yield finding(FLAT_CLIENT_PAIR, singles[0].origin, message, help)
        faults = [(pem, fault) for pem, fault in faults if pem not in singles]
    yield from (as_finding(fault) for pem, fault in faults if is_on_node or files.is_file(pem.path))


def _is_named_as_key(path: str) -> bool:
    return "key" in posixpath.basename(path).lower()


def _server_findings(file: HostsFile) -> Iterator[Finding]:
    """Findings about `server` and the other keys at the top of the file."""
    server, fields = file.hosts[-1], file.fields[-1]
    if not server.host:
        ignored = []
        if not server.capabilities >= FOR_TAGS:
            ignored.append("capabilities")
        if "override_path" in fields and fields["override_path"].value:
            ignored.append("override_path")
        for name in ignored:
            message = f"{name} at the top of the file is for server, and is ignored without one"
            help = 'set server, or move the key under a [host."URL"] header'
            yield finding(IGNORED_HOSTS_KEY, fields[name].origin, message, help)
        return
    if not any(host.capabilities >= FOR_TAGS for host in file.hosts) and "capabilities" in fields:
        message = "no host in this file has both pull and resolve, so no image can be pulled by its tag"
        help = 'write capabilities = ["pull", "resolve"] for one of them'
        yield finding(NO_ENDPOINT, fields["capabilities"].origin, message, help)
    if posixpath.basename(posixpath.dirname(file.source.name)) == DEFAULT:
        message = f"in {DEFAULT}, this server takes the place of every registry that has no folder"
        help = 'to fall back on each registry itself, remove server and name the mirror as [host."URL"]'
        is_hub = server.host in (HUB_HOST, HUB_ALIAS)
        yield finding(WRONG_SERVER if is_hub else DEFAULT_SERVER, server.origin, message, help)


def _only_names_its_registry(file: HostsFile) -> bool:
    """Whether a file says only what containerd does without it, as minikube's for Docker Hub does."""
    registry = os.path.basename(os.path.dirname(file.source.name))
    return bool(file.source.data == {"server": f"https://{HUB_HOST if registry == HUB else registry}"})
