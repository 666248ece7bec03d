"""The endpoints that a migration to hosts.toml must keep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...._model.errors import ArgumentError, ConfigError
from ..._checks.hosts_file import NO_ENDPOINT
from ..._load.load import ContainerdLoad
from ..._registries.endpoints import PullPath, Registries
from ..._registries.hosts import FOR_TAGS, Host
from ..._registries.legacy import WILDCARD, entry_for, legacy_hosts, with_tls
from ..._registries.names import DEFAULT, HUB, HUB_HOST, is_registry, parse_image
from ..._registries.presence import REGISTRY
from ..._registries.rendering import whole_file
from .registry_edits import written_tls


class Goal:
    """The endpoints that each registry must have afterwards: today's, with all TLS settings applied.

    `names` has the registries that may need a hosts.toml.
    """

    def __init__(self, load: ContainerdLoad, keep: Sequence[str]) -> None:
        self.now = now = Registries(load)
        self.tls = written_tls(now)
        # Mirrors beside a config_path stop CRI from starting. The goal is then what the mirrors would do.
        self._is_legacy = now.is_legacy or bool(now.mirrors)
        self.has_work = bool(now.mirrors or self.tls)
        hosts = [host.host for name in [*now.mirrors, DEFAULT] for host in self.route(name).hosts]
        names = [*now.mirrors, *now.configs, *self.tls, *hosts, *keep, *self._pinned_registries()]
        if HUB_HOST in self.tls:
            names.append(HUB)
        if not self._is_legacy:
            names += now.named
        # Images are rarely named after Docker Hub's host, so it gets no folder just for being an endpoint.
        spare = {HUB_HOST} - {*now.mirrors, *self.tls, *keep}
        self.names = sorted(set(filter(is_registry, names)) - spare)

    def _pinned_registries(self) -> Iterator[str]:
        """The registry of the sandbox image."""
        if image := self.now.load.find(*REGISTRY[:2], "pinned_images", "sandbox"):
            with suppress(ArgumentError):
                yield parse_image(image.value, self.now.traits).registry

    def route(self, name: str) -> PullPath:
        """The endpoints that pulls from a registry must try after the migration."""
        if self._is_legacy:
            hosts = legacy_hosts(name if name != WILDCARD else DEFAULT, self.now.mirrors, {})
        elif failure := self.now.route(name).failure:
            raise failure
        else:
            hosts = self.now.route(name).hosts
        # On an http:// host, a TLS key would make containerd try HTTPS first.
        return PullPath([self._secured(host) if host.scheme == "https" else host for host in hosts])

    def _secured(self, host: Host) -> Host:
        """The host with the config's TLS settings for it, unless the host has TLS settings of its own."""
        is_plain = not (host.skip_verify or host.ca or host.client)
        return with_tls(host, tls) if is_plain and (tls := entry_for(host.host, self.tls)) else host

    def content(self, name: str) -> bytes:
        """The hosts.toml that gives a registry its `route`."""
        route = self.route(name)
        if not (hosts := route.used):
            message = f"no endpoint of {name} can be pulled from, so there is nothing to keep"
            raise ConfigError(message, route.hosts[0].origin, code=NO_ENDPOINT, help="correct them first")
        if self._is_legacy:
            hosts = [host._replace(capabilities=FOR_TAGS) for host in hosts[:-1]] + hosts[-1:]
        if hosts[-1].host == DEFAULT:
            hosts[-1] = hosts[-1]._replace(host="")
        return whole_file(hosts).encode()
