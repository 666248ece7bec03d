"""Work out which URLs a kubelet's pull of an image tries, and why."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import quote

from .._checks.findings import at_editable_lines, from_error, relocated, to_error
from .._formats.render import format_value
from .._host.checkout import Rendered, files_for
from .._host.files import Files, StrPath, clean, naming_failures
from .._model.credentials import redact, redact_message, redact_urls
from .._model.display import counted, short_repr
from .._model.errors import ConfigError, Origin, printable
from .._model.keys import format_key
from .._model.tuples import NamedTuple
from ._checks.names import CRI_DISABLED
from ._facts.plugins import DEFAULT_MAIN
from ._facts.schema import Build
from ._judge import JUDGE
from ._load.load import ContainerdLoad, load_of_node
from ._node.builds import build_for
from ._registries.endpoints import PullPath, Registries
from ._registries.hosts import FOR_TAGS, NOWHERE, Host
from ._registries.hosts_file import PANIC
from ._registries.legacy import WILDCARD
from ._registries.names import Image, meant_registry, parse_image, upstream_host
from ._registries.rewrites import REWRITE, Rewritten, applies_rewrites, rewritten
from ._registries.unread_folders import unread_for


@dataclass(frozen=True)
class Endpoint:
    """One request for an image's manifest.

    `origin` is the line that names the host; for the registry's own address it has no line. `http_fallback`
    says that the request is repeated in plain HTTP if the host does not speak TLS. `credentials` are sent if
    the host asks for a login, unless the pod has a pull secret. `rewrite_origin` is the line of the
    `rewrite` that has changed the repository's name in `url`, on k3s and RKE2.

    >>> first = resolve_image("nginx", "/etc/containerd/config.toml", "2.1", root="mirrored").endpoints[0]
    >>> first.origin.short, first.skip_verify
    ('/etc/containerd/certs.d/docker.io/hosts.toml:1', False)
    """

    url: str
    origin: Origin
    skip_verify: bool
    http_fallback: bool
    ca: tuple[str, ...]
    client: tuple[tuple[str, str], ...]
    headers: Mapping[str, list[str]] = field(repr=False, hash=False)
    credentials: Mapping[str, str] = field(repr=False, hash=False)
    credentials_origin: Origin | None
    rewrite_origin: Origin | None = None

    def __repr__(self) -> str:
        return short_repr(self, self.url)

    def to_dict(self, *, show_secrets: bool = False) -> dict[str, Any]:
        """Return the endpoint as JSON data. Credentials are hidden unless `show_secrets` is set."""
        secrets = {"headers": dict(self.headers), "credentials": dict(self.credentials)}
        return {
            "url": _shown(self.url, show_secrets),
            "skip_verify": self.skip_verify,
            **self.origin._asdict(),
            "http_fallback": self.http_fallback,
            "ca": list(self.ca),
            "client": [list(pair) for pair in self.client],
            **(secrets if show_secrets else redact((), secrets)),
            "credentials_origin": self.credentials_origin and self.credentials_origin._asdict(),
            "rewrite_origin": self.rewrite_origin and self.rewrite_origin._asdict(),
        }

    def _details(self, show_secrets: bool) -> Iterator[str]:
        """Yield the lines that `Pull.to_text` prints below the endpoint's URL."""
        shown = self.to_dict(show_secrets=show_secrets)
        yield f"from: {self.origin.short}" if self.origin.line else "from: the image's name"
        if self.rewrite_origin:
            yield f"repository: changed by a rewrite  # {self.rewrite_origin.short}"
        tls = ["not verified" if self.skip_verify else "verified", *(f"trusts {path}" for path in self.ca)]
        tls += [f"presents {cert}" for cert, _ in self.client]
        if self.http_fallback:
            tls.append("plain HTTP if the host speaks no TLS")
        yield f"tls: {', '.join(tls) if self.url.startswith('https:') else 'none'}"
        if self.headers:
            yield f"headers: {format_value(shown['headers'])}"
        if self.credentials_origin:
            yield f"credentials: {format_value(shown['credentials'])}  # {self.credentials_origin.short}"


class UnusedHost(NamedTuple):
    """A host, file or folder that seems to apply to a pull but does not, with the reason.

    >>> mirror = Mirror("https://cache.example", capabilities=["pull"])
    >>> _ = Node("2.1", "mirrored").add_mirror("cache", "docker.io", mirror)
    >>> resolve_image("nginx", "/etc/containerd/config.toml", "2.1", root="mirrored").skipped[0].reason
    'its capabilities lack resolve, which a pull by tag needs'
    """

    name: str
    origin: Origin
    reason: str

    def __repr__(self) -> str:
        return short_repr(self, f"{self.name}: {self.reason}")


@dataclass(frozen=True)
class Pull:
    """The result of `resolve_image`: the endpoints that a pull tries, in order, and the hosts that it skips.

    `puller_origin` is the config line that made containerd use the local puller, if there is such a line.

    >>> pull = resolve_image("nginx", "/etc/containerd/config.toml", "2.1", root="mirrored")
    >>> pull.image, pull.puller, len(pull.endpoints)
    ('docker.io/library/nginx:latest', 'transfer', 2)
    """

    image: str
    puller: Literal["local", "transfer"]
    puller_reason: str
    puller_origin: Origin | None
    endpoints: list[Endpoint]
    skipped: list[UnusedHost]

    def __repr__(self) -> str:
        return short_repr(self, f"of {self.image}: {counted(len(self.endpoints), 'endpoint')}")

    def to_dict(self, *, show_secrets: bool = False) -> dict[str, Any]:
        """Return the pull as JSON data. Credentials are hidden unless `show_secrets` is set."""
        return {
            "image": self.image,
            "puller": self.puller,
            "puller_reason": self.puller_reason,
            "puller_origin": self.puller_origin and self.puller_origin._asdict(),
            "endpoints": [endpoint.to_dict(show_secrets=show_secrets) for endpoint in self.endpoints],
            "skipped": [
                {
                    "name": _shown(name, show_secrets),
                    **origin._asdict(),
                    "reason": _shown(reason, show_secrets),
                }
                for name, origin, reason in self.skipped
            ],
        }

    def to_text(self, *, show_secrets: bool = False) -> str:
        """Return the text that `confmerge registry resolve` prints."""
        chosen = f"  # {self.puller_origin.short}" if self.puller_origin else ""
        lines = [f"image: {self.image}", f"puller: {self.puller}, {self.puller_reason}{chosen}", ""]
        for number, endpoint in enumerate(self.endpoints, 1):
            lines.append(f"{number}. {endpoint.url}")
            lines += [f"   {line}" for line in endpoint._details(show_secrets)]
        if not self.endpoints:
            lines.append("no host is tried, so the pull fails")
        for name, origin, reason in self.skipped:
            place = f"  # {origin.short}" if origin.short != name else ""
            lines += ["", f"skipped: {name}{place}", f"   why: {reason}"]
        return "\n".join(printable(_shown(line, show_secrets)) for line in lines)

    def __str__(self) -> str:
        return self.to_text()


def _shown(text: str, show_secrets: bool) -> str:
    return text if show_secrets else redact_message(text)


def resolve_image(
    image: str,
    path: StrPath,
    release: StrPath,
    *,
    root: StrPath | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> Pull:
    """Return the URLs that a kubelet's pull of an image tries on a release, in order. Only files are read.

    Raises `ConfigError` if the pull cannot start, as when CRI does not start or a certificate is missing.

    >>> pull = resolve_image("nginx", "/etc/containerd/config.toml", "2.1", root="mirrored")
    >>> pull.endpoints[0].url
    'https://mirror.example/v2/library/nginx/manifests/latest?ns=docker.io'
    """
    files = files_for(path, root, node_path, rendered)
    main = files.main_name(path)
    with naming_failures(root, main):
        return pull_on(build_for(release, files, main), image, files, main)


def pull_on(build: Build, image: str, files: Files, main: str) -> Pull:
    """As `resolve_image`, for a build that has been found already."""
    return _pull_of(image, load_for_pulls(files, main, build))


def load_for_pulls(files: Files, main: str, build: Build) -> ContainerdLoad:
    """Load the config.

    The main file may be missing at its default path: containerd then uses its defaults.
    """
    return load_of_node(files, main, build, has_main=main != DEFAULT_MAIN or files.exists(main))


def _pull_of(name: str, load: ContainerdLoad) -> Pull:
    registries, original = Registries(load), load.editable
    image = parse_image(name, registries.traits)
    refuse_without_cri(load)
    route = registries.route(image.registry)
    if failure := route.failure or registries.certificate_failure(image.registry):
        raise to_error(relocated(from_error(failure), original))
    by, needed = ("digest", frozenset({"pull"})) if image.has_digest else ("tag", FOR_TAGS)
    endpoints, skipped = [], list(_unused_settings(registries, route, image.registry))
    for host in route.hosts:
        lacking = " and ".join(sorted(needed - host.capabilities))
        if host.flaw:
            skipped.append(UnusedHost(host.url if host.host else host.origin.short, host.origin, host.flaw))
        elif lacking:
            reason = f"its capabilities lack {lacking}, which a pull by {by} needs"
            skipped.append(UnusedHost(host.url, host.origin, reason))
        else:
            name_there = rewritten(image.repository, host.rewrites)
            endpoints.append(_endpoint(registries, host, image, name_there, original))
            for rule, reason in name_there.passed_over:
                skipped.append(UnusedHost(f"the rewrite of {rule.pattern}", rule.origin, reason))
    if line := registries.local_because:
        reason = f"because of {format_key(line.path[-1:])}"
    else:
        reason = "the default" if registries.traits.has_transfer_pull else "the only one in this release"
    skipped = [unused._replace(origin=original(unused.origin)) for unused in skipped]
    chosen_at = original(line.origin) if line else None
    return Pull(str(image), registries.puller, reason, chosen_at, endpoints, skipped)


def refuse_without_cri(load: ContainerdLoad) -> None:
    """Raise `ConfigError` if the config has an error or disables CRI, so that a kubelet can pull nothing."""
    for found in at_editable_lines(JUDGE.errors(load.accepted()), load):
        if found.code != PANIC:  # that crash comes only with a pull from the registry concerned
            raise to_error(found)
    if item := load.cri_disabled_by:
        message = "CRI is disabled, so a kubelet pulls nothing"
        help = "take it out of disabled_plugins"
        raise ConfigError(message, item.origin, code=CRI_DISABLED, help=help)


def _endpoint(
    registries: Registries,
    host: Host,
    image: Image,
    name_there: Rewritten,
    original: Callable[[Origin], Origin],
) -> Endpoint:
    """Build the request to one host, as `request` and `addNamespace` in remotes/docker/resolver.go do."""
    server = host._replace(path="").url
    path = clean(f"{host.url.removeprefix(server)}/{name_there.repository}/manifests/{image.reference}")
    path = quote(path, safe="%/$&+,:;=@!'()*[]")
    is_proxy = host.host not in (image.registry, upstream_host(image.registry))
    query = f"?ns={quote(image.registry, safe='')}" if is_proxy else ""
    headers = {name: values.plain() for name, values in registries.headers.items()}
    for name, values in host.header:
        headers.setdefault(name, []).extend(values)
    login, tls = dict(registries.logins).get(host.host), host.behaviour
    return Endpoint(
        url=f"{server}{path}{query}",
        origin=original(host.origin),
        skip_verify=bool(tls.skip_verify),
        http_fallback=host.http_fallback,
        ca=tuple(file.path for file in tls.ca or ()),
        client=tuple((cert.path, key.path) for cert, key in tls.client),
        headers=headers,
        credentials={name: value for name, value in login.plain().items() if value} if login else {},
        credentials_origin=original(login.origin) if login else None,
        rewrite_origin=original(name_there.rule.origin) if name_there.rule else None,
    )


def _unused_settings(registries: Registries, route: PullPath, registry: str) -> Iterator[UnusedHost]:
    """Yield the folders, files, mirrors and credentials that seem meant for a registry but are not used."""
    for path, reason in unread_for(registries, registry):
        yield UnusedHost(path, Origin(path), reason)
    if route.folder and (file := route.folder.file):
        if fault := file.fault:
            reason = f"containerd rejects the whole file: {fault.message}"
            yield UnusedHost(file.source.name, fault.origin or NOWHERE, reason)
        for table in file.dropped:
            yield UnusedHost(redact_urls(str(table.path[-1])), table.origin, "it has no header of its own")
        for table in file.unknown:
            if table.path[-1] == REWRITE and not applies_rewrites(registries.load):
                yield UnusedHost(REWRITE, table.origin, "only the containerd of k3s and RKE2 knows this key")
        named = {pem.path for host in route.hosts for pem in host.pem_files}
        for pem in route.folder.loose.pem_files:
            if pem.path not in named:
                yield UnusedHost(pem.path, pem.origin, "hosts.toml does not name it")
    for name, mirror in registries.mirrors.items():
        if name == WILDCARD and registry in registries.mirrors:
            yield UnusedHost(name, mirror.origin, f"{registry} has mirrors of its own")
        elif name != registry and meant_registry(name) == registry:
            yield UnusedHost(redact_urls(name), mirror.origin, f"the name must be exactly {registry}")
    contacted = {host.host for host in route.hosts}
    for name, login in registries.logins:
        if name not in contacted and meant_registry(name) == registry:
            reason = "credentials are looked up by the host that is contacted"
            yield UnusedHost(f"credentials for {redact_urls(name)}", login.origin, reason)
