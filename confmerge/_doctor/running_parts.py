"""Whether a root shows the parts of a node that exist only while it runs: /run, /proc and /sys."""

from __future__ import annotations

from .._host.files import Files


def is_booted(files: Files) -> bool:
    """Whether the root is a running system with its whole /run. This is how `sd_booted` tells."""
    return files.is_folder("/run/systemd/system")
