"""What a distribution's row means for containerd's files under one release."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Literal

from ..._distros.owners import is_on_node, owner_of, ranchers_at, with_own_main
from ..._distros.table import DISTROS, K0S_MERGED, Distro
from ..._host.files import Files
from ..._model.errors import ConfigError
from .plugins import DEFAULT_MAIN
from .releases import Release

DistroName = Literal["k3s", "rke2", "k0s", "microk8s", "canonical-k8s", "talos", "none"]
# The built-in template of k3s and RKE2 gained an `imports` line in February 2026, and a key that is written
# twice stops containerd. To TOML this is another key, but every release of containerd reads it as `imports`.
LASTING_IMPORTS = "IMPORTS"
BASE_TEMPLATE = '{{ template "base" . }}'


def template_of(distro: Distro, files: Files, release: Release) -> str | None:
    """The template that the distribution renders the main file from, if the node has a template.

    With containerd 2.x, the template for 1.x is still used if the template for 2.x does not exist.
    """
    usable = distro.templates[: _major_index(release) + 1]
    return next((path for path in reversed(usable) if files.is_file(path)), None)


def drop_in_folder(distro: Distro, files: Files, release: Release) -> str | None:
    """The drop-in folder that goes with the template in use, or else with the release."""
    template = template_of(distro, files, release)
    index = distro.templates.index(template) if template else _major_index(release)
    return distro.drop_ins[index] if distro.drop_ins else None


def regenerates(distro: Distro, files: Files) -> bool:
    """Whether the distribution overwrites the main file. k0s leaves a file without its mark alone."""
    return owner_of(files, distro.main) is not None or not distro.drop_ins


def merges_drop_ins(distro: Distro, files: Files, release: Release) -> bool:
    """Whether the distribution lists the drop-ins itself and merges their CRI tables.

    k0s does so up to its release 1.35, which has containerd 1.x.
    """
    if distro.name != "k0s" or not regenerates(distro, files):
        return False
    return release.highest_version <= 2 or K0S_MERGED.encode() in (files.read_optional(distro.main) or b"")


def drops_imports(distro: Distro, files: Files, release: Release) -> bool:
    """Whether the next main file that is rendered from the template is sure to have no `imports`."""
    template = template_of(distro, files, release)
    content = files.read_optional(template) if template else None
    return content is not None and not re.search(rb'(?i:imports)|template\s+"base"', content)


def passes_flags(distro: Distro, files: Files) -> bool:
    """Whether the distribution gives containerd the row's flags.

    k3s and RKE2 do so only with their template for config version 2 (`getContainerdArgs` in k3s's
    pkg/agent/containerd/config_linux.go).
    """
    if not distro.flags_end_with:
        return True
    version = None
    with suppress(OSError, ConfigError):  # the load reports a main file that cannot be read
        version = re.search(rb"(?m)^\W*version[ \t]*=[ \t]*(\d)", files.read_optional(distro.main) or b"")
    older, newer = map(files.is_file, distro.templates)
    return not version or int(version[1]) < distro.flags_end_with or (older and not newer)


def how_to_import(distro: Distro, files: Files, release: Release, pattern: str) -> str:
    """Advice on making containerd import `pattern` without losing what the distribution writes."""
    line, restart = f'imports = ["{pattern}"]', f"then restart {distro.name}"
    if not regenerates(distro, files):
        return f"add {line} to {distro.main}, above its first table"
    if distro.name == "k0s":
        return f"put the file in {distro.drop_ins[0]}, {restart}; leave the k0s_managed line as it is"
    if own_input := distro.inputs.containerd:
        return f"put these settings in {own_input.place}"
    if len(distro.templates) == 1:  # there is no built-in template to fall back on
        return f"add {line} to {distro.templates[0]}, above its first table, {restart}"
    template = template_of(distro, files, release)
    if template and drops_imports(distro, files, release):  # a whole config, without the built-in template
        return f"add {line} to {template}, above its first table, {restart}"
    # Once the built-in template has its own import, that is the only one, so no other folder would last.
    folder = drop_in_folder(distro, files, release)
    line = f'{LASTING_IMPORTS} = ["{folder}/*.toml"]'
    move = "" if os.path.dirname(pattern) == folder else f"move the files to {folder}, "
    own_line = f'imports = ["{folder}/*.toml"]'
    why = f"; the capitals keep the line valid once {distro.name}'s own template has {own_line}"
    if template:
        return (
            f"{move}add {line} to {template}, above its first table and any {BASE_TEMPLATE}, {restart}{why}"
        )
    template = distro.templates[_major_index(release)]
    return f"{move}create {template} with the two lines {line} and {BASE_TEMPLATE}, {restart}{why}"


def how_to_change(distro: Distro, files: Files, release: Release) -> str:
    """Advice on where to make a change that would otherwise go into the main file."""
    if not regenerates(distro, files):
        return f"change it by hand; without its k0s_managed line, {distro.name} leaves it alone"
    if distro.name == "k0s":
        return f"change the drop-ins in {distro.drop_ins[0]}, and leave the k0s_managed line as it is"
    if own_input := distro.inputs.containerd:
        return f"make the change in {own_input.place}"
    template = distro.templates[0] if len(distro.templates) == 1 else template_of(distro, files, release)
    if template:
        return f"change its template, {template}"
    if distro.templates:
        return f"leave it to {distro.name}, which writes it from its own options for its own containerd"
    return f"leave it to {distro.title}"


def _major_index(release: Release) -> int:
    """The index into a `Distro`'s `drop_ins` and `templates`: 0 for containerd 1.x, and 1 for 2.x."""
    return 1 if release.highest_version > 2 else 0


def distro_owning(files: Files, main: str) -> Distro | None:
    """The distribution that starts its own containerd with the main file at this path, if any."""
    with suppress(OSError, ConfigError):  # the load reports a symlink loop later
        for row in DISTROS.values():
            distro = with_own_main(files, row)
            is_alike = os.path.basename(main) == os.path.basename(distro.main)
            is_its_path = is_alike and files.entry(distro.main) == files.entry(main)
            if is_its_path and (row.main != DEFAULT_MAIN or is_on_node(files, row)):
                return distro
        moved = ranchers_at(files, files.absolute(main))
        return moved if moved and moved.main == files.absolute(main) else None
    return None
