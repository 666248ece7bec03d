"""Whether a root shows the parts of a node that exist only while it runs: /run, /proc and /sys."""

from __future__ import annotations

from .._host.files import Files
from ..containerd._node.host import CGROUPS, has_cgroup_v1

# An entry that each of the kernel's filesystems has on every running node.
_ALWAYS_THERE = {"/proc": "self", "/sys": "kernel", "/dev": "null"}


def shows(files: Files, top: str) -> bool:
    """Whether the root shows a top-level folder's content. A copy lacks what the kernel makes up."""
    return top not in _ALWAYS_THERE or files.exists(f"{top}/{_ALWAYS_THERE[top]}")


def cgroup_tree(files: Files) -> str:
    """The folder that has every cgroup. Under cgroup v1, that of one controller stands for all."""
    return f"{CGROUPS}/memory" if has_cgroup_v1(files) else CGROUPS


def shows_cgroups(files: Files) -> bool:
    """Whether the root has the node's whole tree of cgroups, and not just the files at its top."""
    return files.is_folder(f"{cgroup_tree(files)}/system.slice")
