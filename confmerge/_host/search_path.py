"""Find a program on a node by its name or its path."""

from __future__ import annotations

from collections.abc import Iterable

from .files import Files, clean

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")  # systemd's


def find_program(files: Files, name: str, folders: Iterable[str]) -> str | None:
    """Find a program as Go's `exec.LookPath` does.

    A symlink is not resolved, since the k3s binary decides what to be from the name that it is run under.
    """
    paths = [name] if "/" in name else (f"{folder}/{name}" for folder in folders)
    return next((clean(path) for path in paths if "\0" not in path and files.is_program(path)), None)
