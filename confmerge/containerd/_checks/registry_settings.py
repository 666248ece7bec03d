"""Findings about `mirrors`, `configs` and `auths` in the config itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._checks.findings import Finding, as_finding, finding
from ..._formats.go_urls import split_port
from ..._model.codes import ANY_FAULT, Code
from ..._model.errors import ConfigError, Related
from ..._model.keys import quote
from ..._model.tree import Traced, same
from .._registries.endpoints import Registries
from .._registries.hosts import BAD_CERTIFICATE, Host, certificate_faults
from .._registries.legacy import BAD_ENDPOINT, WILDCARD, endpoint_host, with_tls
from .._registries.names import HUB, HUB_HOST, is_registry, meant_registry, with_likely_port
from .hosts_file import bad_addresses

UNMATCHED_MIRROR = Code(
    "unmatched-mirror",
    "warning",
    "A name in `mirrors` matches no image. It must be exactly an image's registry, or `*`. A name with "
    "another port than its endpoints on the same host, or with port 80 or 443, gives a note.",
)
HOST_NEVER_CONTACTED = Code(
    "host-never-contacted",
    "warning",
    "Credentials or TLS settings are filed under a host that no pull contacts. They are looked up by the "
    "host and port of the request, which for Docker Hub is `registry-1.docker.io`.",
)
DEPRECATED_REGISTRY_SETTING = Code(
    "deprecated-registry-setting",
    "note",
    "`mirrors`, and on 1.x `configs.*.tls`, still work but are deprecated. `confmerge registry migrate` "
    "converts them.",
    echo_of=ANY_FAULT,
)


def mirror_findings(registries: Registries) -> Iterator[Finding]:
    for name, mirror in registries.mirrors.items():
        meant, items = meant_registry(name), mirror.value["endpoint"].value
        is_unmatched = name != WILDCARD and (not is_registry(name) or name == HUB_HOST)
        if is_unmatched and items and not (meant == HUB and HUB in registries.mirrors):
            message = f"images are not looked up under {quote(name)}, so this mirror is not used"
            help = f"write {quote(meant)}" if meant else 'write the host name of the images, or "*" alone'
            yield finding(UNMATCHED_MIRROR, mirror.origin, message, help)
        hosts = []
        for item in items:
            try:
                host = endpoint_host(item)
            except ConfigError as error:
                yield as_finding(error)
                continue
            hosts.append(host.host)
            yield from bad_addresses(host)
            if host.path == "/":
                message = "a path takes the place of /v2, even a lone /, so the requests lack /v2"
                yield finding(BAD_ENDPOINT, host.origin, message, "remove the last slash")
        yield from doubtful_mirror_port(name, registries.mirrors, hosts)


def doubtful_mirror_port(name: str, mirrors: Mapping[str, Traced], hosts: list[str]) -> Iterator[Finding]:
    """A note if the port in a mirror's name seems wrong. Only the names of the images can tell for sure."""
    likely = with_likely_port(name, hosts) if hosts and is_registry(name) else None
    if likely and likely not in mirrors:
        message = f"this entry is for images named {name}/..., and not for {likely}/..."
        help = f"if your images have the other name, write {quote(likely)}"
        yield finding(UNMATCHED_MIRROR, mirrors[name].origin, message, help, severity="note")


def tls_findings(registries: Registries) -> Iterator[Finding]:
    for tls in registries.tls.values():
        try:
            host = with_tls(Host(), tls)
        except ConfigError as error:
            yield as_finding(error)
            continue
        # `getTLSConfig` passes over a CA file without a certificate. In a hosts.toml it would fail the pull.
        fatal = dict(certificate_faults(registries.files, host, allows_empty_ca=True))
        for pem, fault in certificate_faults(registries.files, host):
            if not registries.files.is_file(pem.path):
                continue
            if pem in fatal:
                yield as_finding(fault)
            elif not host.skip_verify:
                message = f"{pem.path} holds no certificate in PEM, so only the system's CAs are trusted"
                yield finding(BAD_CERTIFICATE, pem.origin, message, fault.help)


def deprecated_registry_settings(registries: Registries) -> Iterator[Finding]:
    mirrors = (mirror for mirror in registries.mirrors.values() if mirror.value["endpoint"].value)
    if lines := [*mirrors, *registries.tls.values()]:
        message = "registry.mirrors and registry.configs.*.tls are deprecated in favour of hosts.toml files"
        help = "`confmerge registry migrate` converts them, and proves that pulls go where they did"
        yield finding(DEPRECATED_REGISTRY_SETTING, lines[0].origin, message, help)


def hosts_never_contacted(registries: Registries) -> Iterator[Finding]:
    """Credentials and TLS settings that are filed under a host which no pull contacts.

    containerd looks them up by the host of the request, with its port.
    """
    tables = {"credentials": registries.logins, "TLS settings": list(registries.tls.items())}
    if not any(tables.values()):
        return
    routes = [registries.route(name) for name in registries.named]
    written = {host.host: host for route in routes for host in route.hosts if host.origin.line}
    by_name = {split_port(name)[0]: host for name, host in written.items()}
    for kind, entries in tables.items():
        by_host = dict(entries)
        for name, table in entries:
            meant = meant_registry(name or str(table.path[-1]))
            own = registries.route(meant) if meant else None
            hosts = own.hosts if own else []
            if name in written or (own and own.failure) or _is_repeated(table, hosts, by_host):
                continue
            near = by_name.get(split_port(name)[0])
            near = near if near and near.host not in by_host else None
            if name == HUB_HOST or (not near and any(host.host == name for host in hosts)):
                continue
            contacted = [near] if near else hosts[-1:]
            right = contacted[0].host if contacted else None
            shown = quote(name or str(table.path[-1]))
            message = f"these {kind} are for requests to {shown}, but pulls go to {right or 'no such host'}"
            help = f"file them under configs.{quote(right or 'HOST:PORT')}, with no scheme, path or pattern"
            lines = [host.origin for host in contacted if host.origin.line]
            related = [Related(line, "the endpoint") for line in lines]
            yield finding(HOST_NEVER_CONTACTED, table.origin, message, help, related)


def _is_repeated(table: Traced, hosts: list[Host], by_host: dict[str, Traced]) -> bool:
    """Whether the same values are also filed under one of the `hosts` that pulls do contact."""
    others = (by_host.get(host.host) for host in hosts)
    return any(other and other is not table and same(other.plain(), table.plain()) for other in others)
