"""Parse URLs and host names as Go's net/url and net do. Python's own parser accepts much more."""

from __future__ import annotations

import re

from .._model.on_demand import ipaddress, url_parse
from .._model.tuples import NamedTuple

_BAD_ESCAPE = r"%(?![0-9A-Fa-f]{2})"
_HOST = re.compile(r"""(?:[\w.~!$&'()*+,;=:\[\]<>"-]|[^\x00-\x7f]|%25|%[89A-Fa-f].)*""")
_USER = re.compile(r"[\w.~!$&'()*+,;=:%@-]*", re.ASCII)


class Url(NamedTuple):
    """The parts of a URL that containerd keeps. It drops the user, the query and the fragment.

    `host` includes the port. `has_login` says that the URL was written with a user.
    """

    scheme: str
    host: str
    path: str
    has_login: bool = False


def parse_url(text: str) -> Url:
    """Parse a URL as Go's `url.Parse` does.

    Raises `ValueError` with the cause, which never quotes the text.
    """
    text, _, fragment = text.partition("#")
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("it holds a control character")
    found = re.match(r"([A-Za-z][A-Za-z0-9+.-]*):", text)
    scheme, rest = (found[1].lower(), text[found.end() :]) if found else ("", text)
    rest, host, user = rest.partition("?")[0], "", ""
    if scheme and not rest.startswith("/"):
        return Url(scheme, "", "")  # `name:5000` is a scheme and an opaque part
    if ":" in rest.partition("/")[0]:
        raise ValueError("it has a colon, but no scheme")
    if any("%" in part and re.search(_BAD_ESCAPE, part) for part in (rest, fragment)):
        raise ValueError("a % is not followed by two hex digits")
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, path = rest[2:].partition("/")
        user, _, host = authority.rpartition("@")
        rest = slash + path
        if not re.fullmatch(r"\[.*\](:[0-9]*)?|(?!\[)([^:]*|.*:[0-9]*)", host):
            raise ValueError("its port is not a number")
        if not _HOST.fullmatch(host) or not _USER.fullmatch(user):
            raise ValueError("its host has a character that no host name can have")
    return Url(scheme, _unescaped(host), _unescaped(rest), bool(user))


def _unescaped(text: str) -> str:
    if "%" not in text:
        return text
    return url_parse.unquote(text)


def split_port(host: str) -> tuple[str, str]:
    """Split a host and its port as `net.SplitHostPort` does.

    Where that fails, return the whole host and "".
    """
    found = re.fullmatch(r"(?:\[([^\[\]]*)\]|([^:\[\]]*)):([^:\[\]]*)", host)
    return (found[1] or found[2] or "", found[3]) if found else (host, "")


def is_loopback(host: str) -> bool:
    """Whether a host is this machine, as `IsLocalhost` in remotes/docker/resolver.go decides."""
    name = split_port(host)[0]
    if not name.startswith("127.") and ":" not in name:
        return name == "localhost"
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
