"""Keep registry passwords and tokens out of terminals and CI logs."""

import re
from typing import Any

from .keys import Key

HIDDEN = "<hidden>"
_SECRET_WORDS = r"passw(?:or)?d|secret|token|authorization|(?:api|client|private|etcd)[_-]?key|credential"
# A password may hold a slash, but host:port/path is no login.
_URL_LOGIN = r"""(?<=://)(?:[^/:\s"']{0,200}:(?![0-9]+/)(?:(?!://)[^\s"']){0,4000}|[^/\s"']+)(?=@)"""
# An endpoint may leave its scheme out, but name:tag@sha256 is an image.
_BARE_LOGIN = r"""(?<![^"'])[^/:\s"']{1,200}:[^/\s"']{1,4000}(?=@(?!sha[0-9]))"""
_SECRET_NAME = rf"(?:{_SECRET_WORDS}|\bauth\b|\bheaders\.[^=]{{1,99}}?)[\w-]{{0,40}}"
_ASSIGNED_SECRET = rf"""(?i)({_SECRET_NAME}\\*["']?[ \t]*[=:](?![ \t]*[{{])[ \t]*)"""
# One well-formed string, or else the rest of the line, unless it is empty or hidden already.
_SECRET_VALUE = rf"""(?!\[?"{HIDDEN}")(?:"(?:[^"\\]|\\.)+"(?=[ \t]*(?:[,}}\]#]|$))|(?!""(?!")|''(?!'))\S.*)"""


def is_secret(key: Key) -> bool:
    """Whether the value at this key is a credential, under any spelling of its tables."""
    names = [part.lower() for part in key if isinstance(part, str)]
    if not names:
        return False
    name, tables = names[-1], names[:-1]
    # A misspelt key beside `username` is still somebody's password.
    in_login = "auth" in tables or "auths" in tables
    is_header = "headers" in tables or "header" in tables
    named = name in ("auth", "pass", "pwd") or re.search(_SECRET_WORDS, name) is not None
    return named or is_header or (in_login and name != "username")


def redact(key: Key, value: Any) -> Any:
    """Copy a plain value with its credentials hidden. Empty ones stay, since they tell nothing."""
    if isinstance(value, dict):
        return {redact_urls(name): redact((*key, name), item) for name, item in value.items()}
    if isinstance(value, list):
        return [redact(key, item) for item in value]
    if value and not isinstance(value, bool) and is_secret(key):
        return HIDDEN
    if isinstance(value, str):
        value = re.sub(rf"(?is)((?:{_SECRET_WORDS})\w{{0,40}}=).+", rf"\1{HIDDEN}", value)
        return redact_urls(value)
    return value


def redact_urls(text: str) -> str:
    """Hide the `user:password` of each URL."""
    return re.sub(f"{_URL_LOGIN}|{_BARE_LOGIN}", HIDDEN, text) if "@" in text else text


def redact_line(line: str) -> str:
    """Hide what looks like a credential in raw text: a comment, or a line that does not parse."""
    return re.sub(_ASSIGNED_SECRET + _SECRET_VALUE, rf'\1"{HIDDEN}"', redact_urls(line))
