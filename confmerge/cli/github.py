"""`--format github`: annotations that name each file by its path in the repository."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from .._checks.findings import Finding, github_annotation, relocated
from .._host.checkout import repository_of
from .._host.files import Files


def renamed(finding: Finding, rename: Callable[[str], str]) -> Finding:
    """The finding with each of its file names passed through `rename`."""
    return relocated(finding, lambda origin: origin._replace(file=rename(origin.file)))


def annotation(finding: Finding, files: Files) -> str:
    """A finding as one line of a GitHub Actions log.

    GitHub shows an annotation beside its line only if the path starts at the top of the repository.
    """
    return github_annotation(renamed(finding, lambda name: _in_repository(files, name))) + "\n"


def _in_repository(files: Files, name: str) -> str:
    """A file's path from the top of its repository or workspace, as far as either can be found."""
    if name.startswith("<") or "\0" in name or not files.sees(name):
        return name
    local = Files().absolute(name)
    with suppress(OSError):  # a symlink loop
        local = files.entry(name)
        local = files.real(name) if files.is_file(name) else local  # the lines are in a link's target
    folder, base = os.path.split(os.path.abspath(local))
    with suppress(OSError):
        folder = Files().real(folder)
    top = repository_of(folder)
    # A submodule's files, and those of a checkout without git, are named from the workspace.
    if workspace := os.environ.get("GITHUB_WORKSPACE"):
        workspace = Files().real(workspace)
        if f"{folder}/".startswith(f"{workspace}/") and (not top or repository_of(workspace) == workspace):
            top = workspace
    if not top and not files.is_node:
        return name
    if not top and f"{folder}/".startswith(os.path.join(os.getcwd(), "")):
        top = os.getcwd()
    return os.path.relpath(os.path.join(folder, base), top) if top else os.path.join(folder, base)
