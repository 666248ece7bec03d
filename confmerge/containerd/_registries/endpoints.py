"""A release's registry settings, and the hosts that they give each registry."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

from ..._formats.go_urls import is_loopback, parse_url, split_port
from ..._host.files import Files, clean
from ..._model.errors import ConfigError, Origin
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from ..._model.tuples import NamedTuple
from .._facts.pulls import DEFAULT_CONFIG_PATH, pull_traits
from .._load.load import ContainerdLoad
from .folders import Folder, HostsFolders
from .hosts import NOWHERE, Host, certificate_faults
from .legacy import legacy_hosts
from .names import DEFAULT, HUB, HUB_HOST, is_registry, registry_of, upstream_host
from .presence import REGISTRY
from .puller import local_puller_cause, uses_transfer_service
from .rewrites import applies_rewrites

# Several checks each make a `Registries` of one load, and share the folders that have been read, by roots.
_folders_of: WeakKeyDictionary[ContainerdLoad, dict[tuple[str, ...], HostsFolders]] = WeakKeyDictionary()


class PullPath(NamedTuple):
    """Where the pulls from one registry go.

    `hosts` are in the order tried, and `folder` is where they were read from. `failure`, if set, is the
    reason why no pull can start.
    """

    hosts: list[Host]
    folder: Folder | None = None
    failure: ConfigError | None = None

    @property
    def used(self) -> list[Host]:
        """The hosts that a pull can send a request to."""
        return [host for host in self.hosts if "pull" in host.capabilities and not host.flaw]

    @property
    def behaviour(self) -> list[Host]:
        """The used hosts, in a form that is equal for routes on which pulls behave alike."""
        return [host.behaviour for host in self.used]


class Registries:
    """The registry settings of one load, and the route that they give each registry.

    `listed` holds the roots that `config_path` lists, and `folders` the roots that the puller really reads.
    `local_because` is the setting that rules out the transfer service, if any. `is_legacy` says that
    `mirrors` and `configs` decide the hosts, rather than hosts.toml files. Folders are read when they are
    first needed.
    """

    def __init__(self, load: ContainerdLoad, files: Files | None = None) -> None:
        self.load, self.files = load, files or load.files
        self.traits = pull_traits(load.release.number)
        self.mirrors, self.configs, self.auths, self.headers = map(
            self._entries, ("mirrors", "configs", "auths", "headers")
        )
        self.tls = {host: tls for host, config in self.configs.items() if (tls := config.find("tls"))}
        self.config_path = load.find(*REGISTRY, "config_path") or trace("", BUILT_IN)
        if not self.config_path.value and not self.mirrors and self.traits.fills_config_path:
            self.config_path = trace(DEFAULT_CONFIG_PATH, BUILT_IN)
        self.local_because = local_puller_cause(load)
        is_transfer = uses_transfer_service(load)
        self.puller: Literal["local", "transfer"] = "transfer" if is_transfer else "local"
        written: str = self.config_path.value
        self.is_legacy = not written and not is_transfer
        self.listed = list(map(self.files.name_of, _roots(written.split(":"))))
        self._folders = _folders_of.setdefault(load, {}) if self.files is load.files else {}
        # The transfer service is handed the whole list as the name of one folder.
        as_one = list(map(self.files.name_of, _roots([written])))
        self.folders = self.folders_in(as_one if is_transfer else self.listed)
        self._routes: dict[str, PullPath] = {}

    def _entries(self, name: str) -> dict[str, Traced]:
        table = self.load.find(*REGISTRY, name)
        return table.value if table else {}

    @property
    def config_path_origin(self) -> Origin:
        """The line that sets `config_path`, or else the main file."""
        return Origin(self.load.main) if self.config_path.is_built_in else self.config_path.origin

    def folders_in(self, roots: list[str]) -> HostsFolders:
        """Return the folders under these roots. The result is cached, so each file is read once."""
        return self._folders.setdefault(tuple(roots), HostsFolders(self.files, roots, self.load.release))

    @cached_property
    def logins(self) -> list[tuple[str, Traced]]:
        """Each table of credentials, with the host that `ValidateImageConfig` files it under."""
        logins = [(host, auth) for host, config in self.configs.items() if (auth := config.find("auth"))]
        for written, auth in self.auths.items():
            with suppress(ValueError):  # an invalid URL stops CRI from starting at all
                url = parse_url(written)
                logins.append((url.host if url.scheme else written, auth))
        return [(host, auth) for host, auth in logins if any(auth.plain().values())]

    @cached_property
    def named(self) -> list[str]:
        """The registries that may have a route of their own, followed by `_default` for all the rest."""
        folders = (registry_of(path.rpartition("/")[2]) for path in self.folders.paths)
        names = [*self.mirrors, *self.tls, *folders]
        if HUB_HOST in self.tls:
            names.append(HUB)
        return [*sorted({name for name in names if name and is_registry(name)}), DEFAULT]

    def route(self, registry: str) -> PullPath:
        """Return a registry's route. No certificate is opened; `certificate_failure` does that."""
        if registry not in self._routes:
            self._routes[registry] = self._find_route(registry)
        return self._routes[registry]

    def _find_route(self, registry: str) -> PullPath:
        if self.is_legacy:
            try:
                return PullPath(legacy_hosts(registry, self.mirrors, self.tls))
            except ConfigError as error:
                return PullPath([], failure=error)
        folder = self.folders.used_for(registry)
        if folder and folder.failure:
            return PullPath([], folder, folder.failure)
        return PullPath(self.completed(folder.hosts if folder else [Host()], registry), folder)

    def certificate_failure(self, registry: str) -> ConfigError | None:
        """Return the error for the first unusable certificate or key on a registry's route, if any."""
        for host in self.route(registry).hosts:
            for _, fault in certificate_faults(self.files, host, allows_empty_ca=self.is_legacy):
                return fault
        return None

    def completed(self, hosts: list[Host], registry: str) -> list[Host]:
        """Fill in the hosts' defaults, as `ConfigureHosts` in remotes/docker/config/hosts.go does."""
        if not applies_rewrites(self.load):
            hosts = [host._replace(rewrites=()) for host in hosts]
        last = hosts[-1] if hosts[-1].host else self._upstream(hosts[-1], registry)
        return [self._https_first(host) for host in [*hosts[:-1], last]]

    def _upstream(self, top: Host, registry: str) -> Host:
        """Return the registry's own host, for a folder that names no `server`.

        `top` has the top-level keys.
        """
        host = top._replace(
            scheme="https",
            host=upstream_host(registry),
            path="/v2",
            origin=NOWHERE,
            capabilities=Host().capabilities,
        )
        rule, port = self.traits.loopback_default, split_port(registry)[1]
        if rule == "https" or not is_loopback(registry):
            return host
        if rule == "by-port" and port == "80":
            return host._replace(scheme="http")
        scheme = "https" if rule == "by-port" and port in ("", "443") else "http"
        return host._replace(scheme=scheme, skip_verify=True)

    def _https_first(self, host: Host) -> Host:
        """Make an http:// host with a TLS setting try HTTPS first, on the releases and ports that do so."""
        timeout_counts = host.dial_timeout and self.traits.dial_timeout == "tls-key"
        has_tls_key = host.skip_verify is not None or host.ca is not None or host.client or timeout_counts
        ports = self.traits.plain_ports
        if host.scheme != "http" or not has_tls_key or ports is None or split_port(host.host)[1] in ports:
            return host
        return host._replace(scheme="https", http_fallback=True)


def _roots(written: list[str]) -> list[str]:
    """Return the roots as absolute paths.

    They are relative to the daemon's working directory, / under systemd.
    """
    return list(dict.fromkeys(clean("/" + path) for path in written if path and "\0" not in path))
