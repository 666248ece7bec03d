"""Findings about credentials that containerd accepts at start-up, and then cannot log in with."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._model.codes import Code
from ..._model.on_demand import base64
from ..._model.tree import Traced
from .._registries.endpoints import Registries

UNUSABLE_CREDENTIALS = Code(
    "unusable-credentials",
    "warning",
    "containerd cannot log in with these credentials: a `username` or a `password` stands alone, or `auth` "
    "is not `USER:PASSWORD` in padded base64. Of `username`, `identitytoken` and `auth`, it takes the "
    "first that is set.",
)


# What Go's `base64.StdEncoding` takes. Some versions of Python's decoder are laxer about padding.
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_ENCODE = "write the output of `printf %s USER:PASSWORD | base64 -w0`, or use username and password"


def unusable_logins(registries: Registries) -> Iterator[Finding]:
    for _, login in registries.logins:
        if flaw := _flaw(login):
            line, problem, help = flaw
            message = f"{problem}, so pulls that need this login fail"
            yield finding(UNUSABLE_CREDENTIALS, line.origin, message, help)


def _flaw(login: Traced) -> tuple[Traced, str, str] | None:
    """What makes a login unusable, as its line, the problem and the help. None if the login is usable.

    `ParseAuth` in the CRI plugin's image_pull.go takes the first of username, identitytoken and auth.
    """
    given = {name: line for name, line in login.children() if line.value}
    if "username" in given:
        if "password" in given:
            return None
        if rival := next((name for name in ("identitytoken", "auth") if name in given), None):
            return given["username"], f"a username with no password hides {rival}", "remove the username"
        return given["username"], "this username has no password", "set password too"
    if "identitytoken" in given:
        return None
    if "auth" in given:
        problem = _encoding_flaw(given["auth"].value)
        return (given["auth"], problem, _ENCODE) if problem else None
    if "password" in given:
        return given["password"], "a password with no username is never sent", "set username too"
    return None


def _encoding_flaw(auth: str) -> str | None:
    encoded = re.sub(r"[\r\n]", "", auth)  # Go skips line breaks, such as `base64` writes
    if not re.fullmatch(_BASE64, encoded):
        return "auth is not padded base64"
    _, colon, password = base64.b64decode(encoded).partition(b":")
    if not colon:
        return "auth decodes to text without a colon"
    return None if password.strip(b"\0") else "auth decodes to a user without a password"
