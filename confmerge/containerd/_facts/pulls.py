"""How each release turns registry settings into endpoints. Patch releases differ, too."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal

from ..._model.tuples import NamedTuple
from .releases import Number, in_range

DEFAULT_CONFIG_PATH = "/etc/containerd/certs.d:/etc/docker/certs.d"


class PullTraits(NamedTuple):
    """How one release finds a registry's endpoints. The defaults are the newest release's behaviour."""

    has_transfer_pull: bool = True
    fills_config_path: bool = True  # with a default at start-up, unless config_path or mirrors is set
    reads_default_folder: bool = True
    loopback_default: Literal["https", "http", "by-port"] = "by-port"
    # An http:// host with a TLS setting is tried over HTTPS first, except on these ports.
    # None means that the release never tries HTTPS for such a host.
    plain_ports: tuple[str, ...] | None = ("80",)
    needs_host_table: bool = False
    finds_hosts_by_header: bool = True  # if false, by the keys of the `host` table
    dial_timeout: Literal["unknown", "tls-key", "known"] = "known"
    capabilities: tuple[str, ...] = ("pull", "resolve", "push", "referrers")
    takes_wide_names: bool = True  # a registry may be an IPv6 address, or one word with a capital letter


# From remotes/docker/config/hosts.go and config_unix.go, plugins/cri/images/plugin.go and reference/docker.
_TRAITS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("-1.6", {"takes_wide_names": False}),
    ("-1.6.8", {"loopback_default": "https"}),
    ("-1.6.16", {"reads_default_folder": False}),
    ("1.6.9-1.6.24,1.7.0-1.7.7", {"loopback_default": "http"}),
    ("-1.6.24,1.7.0-1.7.6", {"plain_ports": None}),
    ("1.7.7", {"plain_ports": ()}),
    ("1.6.25-1.6,1.7.8-1.7.23", {"plain_ports": ("", "80")}),
    ("-1.7.31", {"needs_host_table": True}),
    ("-1.7", {"finds_hosts_by_header": False}),
    ("-2.0", {"has_transfer_pull": False}),
    ("-2.0.6", {"dial_timeout": "unknown"}),
    ("2.0.7-2.0", {"dial_timeout": "tls-key"}),
    ("-2.1", {"capabilities": ("pull", "resolve", "push")}),
    ("-2.2.1", {"fills_config_path": False}),
)


@cache
def pull_traits(number: Number) -> PullTraits:
    traits: dict[str, Any] = {}
    for releases, row in _TRAITS:
        if in_range(releases, number):
            traits |= row
    return PullTraits(**traits)
