"""Find certificates and keys in PEM text, and read when a certificate expires."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone

from .._model.on_demand import binascii

CERTIFICATE = rb"(?m)^-----BEGIN CERTIFICATE-----\s+(M[A-Za-z0-9+/=\s]+)^-----END CERTIFICATE-----"
PRIVATE_KEY = rb"(?m)^-----BEGIN (?:\w+ )?(?<!ENCRYPTED )PRIVATE KEY-----\s+M[A-Za-z0-9+/=\s]+^-----END "
_VERSION_TAG, _UTC_TIME_TAG = 0xA0, 0x17


def has_certificate(content: bytes) -> bool:
    return bool(re.search(CERTIFICATE, content))


def has_key(content: bytes) -> bool:
    """Whether the text has a private key without a passphrase."""
    return bool(re.search(PRIVATE_KEY, content))


def first_expiry(content: bytes) -> datetime | None:
    """When the first of the text's certificates expires. None if it has none that can be read."""
    ends = []
    for body in re.findall(CERTIFICATE, content):
        with suppress(ValueError, IndexError):
            ends.append(_not_after(binascii.a2b_base64(body)))
    return min(ends, default=None)


def _not_after(certificate: bytes) -> datetime:
    """Read the end of a certificate's validity, which follows its serial, algorithm and issuer."""
    signed = _members(_members(certificate)[0][1])[0][1]
    fields = [content for tag, content in _members(signed) if tag != _VERSION_TAG]
    tag, written = _members(fields[3])[1]
    text = written.decode("ascii")
    if tag == _UTC_TIME_TAG:
        text = ("20" if text < "50" else "19") + text
    return datetime.strptime(text, "%Y%m%d%H%M%SZ").replace(tzinfo=timezone.utc)


def _members(der: bytes) -> list[tuple[int, bytes]]:
    """Split DER into its values, each as a tag and its content."""
    members, at = [], 0
    while at < len(der):
        tag, length, start = der[at], der[at + 1], at + 2
        if length & 0x80:  # the low bits count the bytes that hold the length
            start += length & 0x7F
            length = int.from_bytes(der[at + 2 : start], "big")
        at = start + length
        members.append((tag, der[start:at]))
    return members
