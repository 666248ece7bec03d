"""What an upgrade of the kubelet would break."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._model.codes import Tag

if TYPE_CHECKING:  # a plain load must not pay for importing this
    from ..._checks.findings import Finding


def broken_by_upgrade(before: Iterable[Finding], after: Iterable[Finding]) -> list[Finding]:
    """Of the later version's findings: its errors, its new warnings, and what could not be judged."""
    known = {(found.code, found.origin) for found in before if found.severity != "note"}
    return [
        found
        for found in after
        if found.severity == "error"
        or found.code in Tag.NOT_JUDGED
        or (found.severity == "warning" and (found.code, found.origin) not in known)
    ]
