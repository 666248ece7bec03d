"""Parse booleans, sizes and addresses as Go programs do."""

from __future__ import annotations

import re

from .._model.on_demand import ipaddress

# Ports by name, after Go's own table (net/lookup.go). A node's /etc/services may name more ports,
# but they are unlikely choices for serving metrics.
_PORTS = {"ftp": 21, "ssh": 22, "telnet": 23, "smtp": 25, "gopher": 70, "http": 80, "pop3": 110, "imap2": 143}
_PORTS |= {"imap3": 220, "https": 443, "submissions": 465, "ftps": 990, "imaps": 993, "pop3s": 995}
_PORTS |= {"www": 80, "http-alt": 8080, "webcache": 8080}
_BYTE = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"


def parse_bool(text: str) -> bool | None:
    """A text as `strconv.ParseBool` reads it, or None if that refuses the text."""
    if text in ("1", "t", "T", "true", "True", "TRUE"):
        return True
    return False if text in ("0", "f", "F", "false", "False", "FALSE") else None


def parse_sloppy_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """An address as `ParseIPSloppy` in k8s.io/utils reads it: with leading zeros, but without a zone."""
    try:
        address = ipaddress.ip_address(re.sub(r"\b0+(?=[0-9a-fA-F])", "", text))
    except ValueError:
        return None
    return None if "%" in text else getattr(address, "ipv4_mapped", None) or address


def parse_size(text: str) -> float | None:
    """The number in a size such as `8GB`, unit aside. None if `RAMInBytes` of docker/go-units refuses it."""
    number = r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)"
    found = re.fullmatch(number + r" ?(b|[kmgtp](i?b)?)?", text, re.IGNORECASE | re.ASCII)
    return float(found[1]) if found else None


def split_host_port(address: str) -> tuple[str, str] | None:
    """The host and the port of an address, or None if Go's `net.SplitHostPort` refuses it."""
    found = re.fullmatch(r"(?:\[([^\[\]]*)\]|([^:\[\]]*)):([^:\[\]]*)", address)
    return (found[1] or found[2] or "", found[3]) if found else None


def parse_port(text: str) -> int | None:
    """A port's number, or None if Go's `net.LookupPort` refuses it. Port 0 means any free port."""
    if found := re.fullmatch(r"(?:\+?0*([0-9]{0,5})|-0*)", text):
        return port if (port := int(found[1] or 0)) < 65536 else None
    return _PORTS.get(text.lower())


def parse_host(text: str) -> str | None:
    """The host to listen on, in a spelling that can be compared. It is empty for all addresses.

    Returns None if the text is neither an IP address nor a valid name, so that no machine can resolve it.
    """
    if ":" in text:
        try:
            address = ipaddress.IPv6Address(text)
        except ValueError:
            return None
        text = "" if address.is_unspecified else str(address.ipv4_mapped or address)
    elif text.strip("0123456789."):  # `isDomainName` in net/dnsclient.go
        if not re.fullmatch(r"((?!-)[\w-]{1,63}(?<!-)(\.|\Z))+", text, re.ASCII):
            return None
    elif text and not re.fullmatch(rf"({_BYTE}\.){{3}}{_BYTE}", text):
        return None
    return {"0.0.0.0": "", "localhost": "127.0.0.1"}.get(text.lower(), text.lower())
