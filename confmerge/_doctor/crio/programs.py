"""Look for a program that CRI-O needs, as `validateExecutablePath` in pkg/config/config.go does."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._model.tree import Traced
from ...containerd._boot.programs import MISSING_PROGRAM, why_missing
from .node import CrioNode

# Where packages and add-ons put runtimes and monitors, off the PATH.
_OTHER_FOLDERS = (
    "/usr/libexec/crio",
    "/usr/libexec/podman",
    "/usr/lib/cri-o-runc/sbin",
    "/opt/bin",
    "/opt/kata/bin",
    "/usr/local/nvidia/toolkit",
)


def look_up(
    node: CrioNode, subject: str, setting: Traced, key: str, on_path: str | None = None
) -> Iterator[Finding]:
    """Yield a finding if a program cannot be run. The caller ends its message with the consequence.

    The program is `on_path`, to be found on CRI-O's PATH, and then `setting` is only the place to report.
    Otherwise it is the path in `setting`. `key` is the key that can name a path.
    """
    program = node.path(setting.value) if on_path is None else on_path
    if not node.shows_programs or find_program(node.files, program, node.launch.path):
        return
    if on_path is None and not (node.kind(program) or node.lacks(program)):
        return
    why, help = why_missing(node.files, program, node.launch.path, [])
    if on_path and not help:
        why = "is not on CRI-O's PATH"
    elsewhere = find_program(node.files, os.path.basename(program), [*SYSTEM_PATH, *_OTHER_FOLDERS])
    if elsewhere and not help:
        help = f'set {key} = "{elsewhere}"'
        if setting.is_built_in and key != "pinns_path":
            help += " in a table for this runtime under crio.runtime.runtimes"
    message = f"{subject} needs {program}, which {why}"
    yield finding(MISSING_PROGRAM, node.origin(setting), message, help or f"install it, or name it in {key}")
