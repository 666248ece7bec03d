"""Which requests a Go program sends through a proxy, after http/httpproxy/proxy.go in golang.org/x/net."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from .go_urls import Url, parse_url, split_port

NO_PROXY = "NO_PROXY"
PROXY_OF = {"https": "HTTPS_PROXY", "http": "HTTP_PROXY"}  # neither stands in for the other
_PORTS = {"https": "443", "http": "80"}
_DOMAIN = re.compile(r"(\*?\.)?[\w-]+(\.[\w-]+)*\.?")


def name_in_force(variables: Mapping[str, str], name: str) -> str | None:
    """The spelling of a variable that Go takes: upper case unless that is empty, else lower case."""
    return next((spelling for spelling in (name, name.lower()) if variables.get(spelling)), None)


def proxy_url(text: str) -> Url | None:
    """The proxy that a variable names, as `parseProxy` reads it. None if no request could get through."""
    with suppress(ValueError):
        url = parse_url(text if "://" in text else f"http://{text}")
        # With a bare / or # in its password, a login is cut there, and its start is taken for the host.
        is_cut = "@" in text and not url.has_login
        if url.host and not is_cut:
            return url
    return None


def hostname_of(host: str) -> str:
    """A URL's host without its port and brackets, in lower case."""
    return split_port(host)[0].strip("[]").lower()


def address_of(text: str) -> IPv4Address | IPv6Address | None:
    """An IP address as `net.ParseIP` reads it, which is without a zone or leading zeros."""
    if "%" in text or re.search(r"(^|\.)0\d+(\.|$)", text):
        return None
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def range_of(text: str) -> IPv4Network | IPv6Network | None:
    """A range as `net.ParseCIDR` reads it."""
    start, _, length = text.partition("/")
    if address_of(start) and re.fullmatch("[0-9]{1,9}", length):
        with suppress(ValueError):
            return ip_network(f"{start}/{int(length)}", strict=False)
    return None


def entries_of(no_proxy: str) -> list[str]:
    return [entry.strip().lower() for entry in no_proxy.split(",") if entry.strip()]


def matches_nothing(entry: str) -> bool:
    """Whether no host can match an entry of `NO_PROXY`, such as `10.*`, a URL, or names without a comma."""
    name, port = split_port(entry)
    if entry == "*" or range_of(entry):
        return False
    is_part_of_address = re.fullmatch(r"[0-9.]+", name) and not address_of(name)
    is_host = address_of(name) or _DOMAIN.fullmatch(name)
    return bool(is_part_of_address or not is_host or not re.fullmatch("[0-9]*", port))


def is_exempt(url: Url, no_proxy: str, *, is_kubernetes: bool = False) -> bool:
    """Whether a request goes straight to its host although there is a proxy: the reverse of `useProxy`.

    Kubernetes' clients also take a range with leading zeros (`NewProxierWithNoProxyCIDR` in apimachinery).
    """
    host, port = hostname_of(url.host), split_port(url.host)[1] or _PORTS.get(url.scheme, "")
    address = address_of(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = entries_of(no_proxy)
    if is_kubernetes:
        entries += [re.sub(r"\b0+(?=\d)", "", entry) for entry in no_proxy.split(",") if "/" in entry]
    return any(_matches(entry, host, port) for entry in entries)


def _matches(entry: str, host: str, port: str) -> bool:
    address = address_of(host)
    if entry == "*":
        return True
    if network := range_of(entry):
        return bool(address and address in network)
    name, only_port = split_port(entry)
    if not name or only_port not in ("", port):
        return False
    if address:
        return address == address_of(name)
    name = name[1:] if name.startswith("*.") else name
    return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")
