"""Which distribution writes a file anew, and what to tell it in place of an edit."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from .._host.files import Files
from .._model.errors import ConfigError
from .._model.keepers import Advice, Keeper
from .inputs import Input
from .table import RANCHERS_AGENT, ROWS, Distro, Occasion, OwnedFiles

_OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")


class Owner(NamedTuple):
    """A distribution that writes a file anew, and when it does so."""

    distro: Distro
    when: Occasion

    @property
    def reason(self) -> str:
        """Words that continue a sentence about the file."""
        return f"is written anew by {self.distro.title} {self.when.words}"

    def keeper(self, own_input: Input | None) -> Keeper:
        """The owner as a write's proof knows it. `own_input` is its input for this kind of file."""
        place = own_input.place if own_input else f"the settings of {self.distro.title}, if they offer it"
        return Keeper(self.reason, f"make the change in {place}", self.when.event)

    def advice(self, own_input: Input | None, change: object) -> Advice:
        """The exact text that makes a change through one of the owner's inputs, and where that text goes."""
        if own_input and (data := own_input.express(change)):
            then = f", then {own_input.then}" if own_input.then else ""
            return Advice(f"merge the text below into {own_input.place}{then}", own_input.render(data))
        for name, value in getattr(change, "settings", {}).items():
            if own_input and name in own_input.instead:
                return Advice(own_input.instead[name].format(value))
        otherwise = f"; {own_input.otherwise}" if own_input and own_input.otherwise else ""
        return Advice(f"as far as confmerge knows, {self.distro.title} has no setting for this{otherwise}")


def owner_of(files: Files, path: str) -> Owner | None:
    """The distribution on this node that writes the file anew. None for a file that people edit."""
    with suppress(OSError, ConfigError):  # a node that cannot be read is not judged
        paths = {files.absolute(path), files.resolved(path)}
        for distro in _rows_for(files, files.absolute(path)):
            for owned in distro.rewrites:
                if _covers(owned, files, paths) and is_on_node(files, distro):
                    return Owner(distro, owned.when)
    return None


def _rows_for(files: Files, path: str) -> Iterator[Distro]:
    """Each row. For a path of k3s or RKE2, that distribution comes first, with the path's data folder."""
    if distro := ranchers_at(files, path):
        yield distro
    yield from ROWS.values()


def ranchers_at(files: Files, path: str) -> Distro | None:
    """k3s or RKE2, if the path lies in the agent's folder of either, wherever its data folder is."""
    data, is_ranchers, _ = path.partition(RANCHERS_AGENT)
    if not is_ranchers:
        return None
    has_rke2 = "k3s" not in data and files.is_folder("/etc/rancher/rke2")
    return ROWS["rke2" if "rke2" in data or has_rke2 else "k3s"].at(data)


def _covers(owned: OwnedFiles, files: Files, paths: set[str]) -> bool:
    for path in paths:
        if any(fnmatchcase(path, pattern) for pattern in owned.paths):
            content = files.read_optional(path) if owned.mark else None
            return not owned.mark or bool(re.search(owned.mark.encode(), content or b""))
    return False


def is_on_node(files: Files, distro: Distro) -> bool:
    """Whether the node has the row's signs. A row without any is known by the path that is asked about."""
    if not (distro.signs or distro.os_ids) or any(map(files.exists, distro.signs)):
        return True
    if not distro.os_ids:
        return False
    text = next(filter(None, map(files.read_optional, _OS_RELEASE)), b"").decode(errors="replace")
    return not set(distro.os_ids).isdisjoint(re.findall(r"""(?m)^ID=["']?([\w.-]+)""", text))
