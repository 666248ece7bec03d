"""Addresses in the forms that Go's `net` package reads. Each parser raises `ValueError`."""

from __future__ import annotations

import re
from functools import lru_cache
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
    ip_address,
    ip_interface,
)
from typing import Union

Address = Union[IPv4Address, IPv6Address]
Cidr = Union[IPv4Interface, IPv6Interface]  # a prefix that may have host bits
Prefix = Union[IPv4Network, IPv6Network]

DEFAULTS = {4: "0.0.0.0/0", 6: "::/0"}


def parse_address(text: str) -> Address:
    """Parse an IP address. As in Go, an IPv4-mapped IPv6 address counts as IPv4."""
    if "%" in text:  # Python accepts a zone, as in fe80::1%eth0, and Go does not
        raise ValueError(text)
    address = ip_address(text)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


@lru_cache(maxsize=2**14)  # a route is copied on its way into a table, and each copy is checked
def parse_cidr(text: str) -> Cidr:
    if not re.fullmatch(r"[^%/]+/[0-9]+", text):  # Python also takes a netmask, or no length at all
        raise ValueError(text)
    return ip_interface(text)


def parse_cidr_or_address(text: str) -> Cidr:
    return parse_cidr(text) if "/" in text else ip_interface(parse_address(text))


def has_host_bits(cidr: Cidr) -> bool:
    return cidr.ip != cidr.network.network_address
