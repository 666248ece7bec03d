"""Whether a root shows the parts of a node that exist only while it runs: /run, /proc and /sys."""

from __future__ import annotations

from .._host.files import Files

# An entry that each of the kernel's filesystems has on every running node.
_ALWAYS_THERE = {"/proc": "self", "/sys": "kernel", "/dev": "null"}


def is_booted(files: Files) -> bool:
    """Whether the root is a running system with its whole /run. This is how `sd_booted` tells."""
    return files.is_folder("/run/systemd/system")


def shows(files: Files, top: str) -> bool:
    """Whether the root shows a top-level folder's content. A copy lacks what the kernel makes up."""
    return top not in _ALWAYS_THERE or files.exists(f"{top}/{_ALWAYS_THERE[top]}")
