"""Who else writes one of containerd's files on a node, so that an edit would not last."""

from __future__ import annotations

from contextlib import suppress

from ..._distros.owners import owner_of
from ..._model.errors import ConfigError
from ..._model.keepers import Keeper
from ..._writes.foreign_files import is_transient, why_not_lasting
from .._facts.distros import how_to_change
from .._facts.plugins import DEFAULT_MAIN
from .._load.load import ContainerdLoad
from .._registries.presence import HOSTS_FILE
from .host import is_read_by, launch_beside


def distros_keeper(load: ContainerdLoad, path: str) -> Keeper | None:
    """The distribution that writes a file anew, with the input that it writes the file from."""
    if not (owner := owner_of(load.files, path)):
        return None
    distro = owner.distro
    if path.endswith(HOSTS_FILE):
        return owner.keeper(distro.inputs.mirror)
    keeper = owner.keeper(distro.inputs.containerd)
    return keeper._replace(advice=how_to_change(distro, load.files, load.release)) if distro.main else keeper


def keeper_of(load: ContainerdLoad, path: str) -> Keeper | None:
    """As `distros_keeper`, but a vendor's folder and /run count too."""
    if keeper := distros_keeper(load, path):
        return keeper
    resolved = load.files.resolved(path)
    reason = why_not_lasting(resolved)
    if not reason or _is_tree_of_callers_own(load):
        return None
    advice = "copy it to /etc/containerd, and import the copy in its place"
    if path == load.main:
        advice = f"put a copy of it at {DEFAULT_MAIN}, and have containerd start with that"
    elif not load.files.exists(path):
        advice = f"have {load.main} name a folder under /etc in place of this one"
    return Keeper(reason, advice, lasts_until_reboot=bool(is_transient(resolved)))


def _is_tree_of_callers_own(load: ContainerdLoad) -> bool:
    """Whether the main file lies where a vendor's would, but is one that the caller has named as theirs."""
    if why_not_lasting(load.main):
        with suppress(OSError, ConfigError):
            return not is_read_by(load, launch_beside(load))
    return False
