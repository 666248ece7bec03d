"""Settings that make one of the CNI project's reference plugins fail, on any node."""

from __future__ import annotations

import re

from ..._model.keys import quote
from ..._model.tree import Traced
from .._configs import fields, versions
from .._pods.annotation import RATES_AND_BURSTS
from .link import Link

_NEED_A_RESULT = frozenset({"portmap", "bandwidth", "firewall", "tuning", "sbr", "vrf"})
_MODES = {"macvlan": ("bridge", "private", "vepa", "passthru"), "ipvlan": ("l2", "l3", "l3s")}
_SET_THE_MAC = frozenset({"bridge", "macvlan", "tuning"})
_BRIDGE_SWITCHES = ("isGateway", "isDefaultGateway", "forceAddress", "ipMasq")
_LARGEST_BURST = (2**32 - 1) * 8 - 1  # in bits


def check(link: Link, plugin: Traced, kind: str, *, is_first: bool) -> None:
    """Raise `ConfigError` if a plugin of type `kind` would refuse its settings or its place in the chain."""
    _check_version(link, plugin, kind)
    if is_first and kind in _NEED_A_RESULT:
        help = "put it after the plugin that creates the interface"
        raise link.failure(plugin.origin, f"{kind} cannot be first in the chain", help=help)
    mode = fields.nonzero(plugin, "mode", str) if kind in _MODES else None
    if mode and mode.value not in _MODES[kind]:
        help = f"use one of {', '.join(_MODES[kind])}"
        raise link.failure(mode.origin, f"{kind} has no mode {quote(mode.value)}", help=help)
    if kind in _SET_THE_MAC:
        _check_mac(link, plugin, kind)
    if kind in ("bridge", "ptp"):
        _check_mtu(link, plugin)
    if kind == "bridge":
        _check_bridge(link, plugin)
    elif kind == "portmap":
        _check_ports(link, plugin)
    elif kind == "bandwidth":
        _check_bandwidth(link, plugin)


def _check_version(link: Link, plugin: Traced, kind: str) -> None:
    accepted = versions.accepted_by(kind)
    if link.version not in accepted:
        written = link.attachment.version
        given = f"cniVersion {quote(written.value)}" if written else "a network without a cniVersion"
        help = f"use one of {', '.join(accepted)}"
        raise link.failure((written or plugin).origin, f"{kind} does not support {given}", help=help)


def _check_mac(link: Link, plugin: Traced, kind: str) -> None:
    mac = link.attachment.selection.mac
    in_args = fields.cni_args(plugin)
    if mac and mac.value and not (in_args and in_args.find("mac")):
        octets = bytes.fromhex(re.sub("[-:.]", "", mac.value))
        if len(octets) == 6:
            is_multicast = bool(octets[0] & 1)
            is_refused = is_multicast or not any(octets)
        else:
            is_refused = kind != "tuning"  # Ethernet needs six bytes, but tuning may run on any device
        if is_refused:
            help = "use six bytes, not all zero, of which the first is even, such as 02:00:00:00:00:01"
            cause = f"the kernel refuses {mac.value} as the address of {link.dev}"
            raise link.failure(mac.origin, cause, help=help)


def _check_mtu(link: Link, plugin: Traced) -> None:
    if (mtu := fields.nonzero(plugin, "mtu", int)) and not 68 <= mtu.value <= 65535:
        raise link.failure(mtu.origin, f"the kernel takes an mtu from 68 to 65535, not {mtu.value}")


def _check_bridge(link: Link, plugin: Traced) -> None:
    for key in _BRIDGE_SWITCHES:
        fields.field(plugin, key, bool)  # raises for another type, which Go does not decode
    name = fields.nonzero(plugin, "bridge", str)
    if name and (len(name.value.encode(errors="replace")) > 15 or re.search(r"[/:\s]", name.value)):
        help = "use at most 15 characters, without a slash, a colon or a space"
        raise link.failure(name.origin, f"the kernel refuses {quote(name.value)} as a name", help=help)
    if (vlan := fields.field(plugin, "vlan", int)) and not 0 <= vlan.value <= 4094:
        raise link.failure(vlan.origin, f"bridge takes a vlan from 0 to 4094, not {vlan.value}")
    promiscuous = fields.nonzero(plugin, "promiscMode", bool)
    if fields.value(plugin, "hairpinMode", bool) and promiscuous:
        raise link.failure(promiscuous.origin, "bridge refuses promiscMode together with hairpinMode")
    disabled = fields.nonzero(plugin, "disableContainerInterface", bool)
    if disabled and fields.value(fields.field(plugin, "ipam", dict), "type", str):
        raise link.failure(disabled.origin, 'bridge refuses disableContainerInterface together with "ipam"')


def _check_ports(link: Link, plugin: Traced) -> None:
    mappings = link.attachment.runtime_config(plugin, "portMappings", list)
    for mapping in fields.items(mappings, dict):
        for key in "hostPort", "containerPort":
            if not 0 < fields.value(mapping, key, int) < 2**16:
                origin = (fields.field(mapping, key, int) or mapping).origin
                raise link.failure(origin, f"portmap needs a {key} from 1 to 65535")


def _check_bandwidth(link: Link, plugin: Traced) -> None:
    """Check rates and bursts, as `validateRateAndBurst` in plugins/meta/bandwidth/main.go does.

    Limits in the plugin's own config win over those that the pod asks for.
    """
    has_own = any(fields.field(plugin, key, int) for key in RATES_AND_BURSTS)
    limits = plugin if has_own else link.attachment.runtime_config(plugin, "bandwidth", dict)
    if limits is None:
        return
    for direction in "ingress", "egress":
        rate, burst = (fields.value(limits, direction + key, int) for key in ("Rate", "Burst"))
        if (rate or burst) and not (rate > 0 and 0 < burst <= _LARGEST_BURST):
            cause = f"bandwidth needs both a positive {direction}Rate and an {direction}Burst under 4 GB"
            raise link.failure(limits.origin, cause)
