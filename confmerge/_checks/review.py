"""The last step of every `check`: what the caller's own texts, comments and `ignore` change."""

from __future__ import annotations

from collections.abc import Collection

from .._host.files import Files
from .._model.errors import Origin
from .codes import finding
from .findings import Finding
from .silencing import unsilenced


def reviewed(
    findings: list[Finding], files: Files, ignored: Collection[str], show_secrets: bool, *, obeys: bool = True
) -> list[Finding]:
    """`obeys` says whether comments can silence a finding."""
    findings = findings + _never_read(findings, files)
    if obeys:
        findings = unsilenced(findings, files, show_secrets)
    return [found for found in findings if found.code not in ignored]


def _never_read(findings: list[Finding], files: Files) -> list[Finding]:
    """A text that was given under a wrong name must not pass for checked."""
    if any(found.severity == "error" for found in findings):
        return []  # the load may have stopped short of it
    told = {found.file for found in findings}
    told |= {line.origin.file for found in findings for line in found.related}
    message = "nothing reads a file of this name, so its text was not checked"
    help = "give the name that the rendered file has beside the main file"
    return [
        finding("file-not-imported", Origin(name, 1, 1), message, help)
        for name in files.unread()
        if name not in told
    ]
