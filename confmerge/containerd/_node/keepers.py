"""Who else writes one of containerd's files on a node, so that an edit would not last."""

from __future__ import annotations

from contextlib import suppress

from ..._model.errors import ConfigError
from ..._model.keepers import Keeper
from ..._writes.foreign_files import is_transient, why_not_lasting
from .._facts.plugins import DEFAULT_MAIN
from .._load.load import ContainerdLoad
from .host import is_read_by, launch_beside


def keeper_of(load: ContainerdLoad, path: str) -> Keeper | None:
    """As `load.keeper_of`, but a vendor's folder and /run count too."""
    if keeper := load.keeper_of(path):
        return keeper
    resolved = load.files.resolved(path)
    reason = why_not_lasting(resolved)
    if not reason or _is_tree_of_callers_own(load):
        return None
    advice = "copy it to /etc/containerd, and import the copy in its place"
    if why_not_lasting(load.files.resolved(load.main)):
        advice = f"put a copy of {load.main} at {DEFAULT_MAIN}, and have containerd start with that"
    elif not load.files.exists(path):
        advice = f"have {load.main} name a folder under /etc in place of this one"
    return Keeper(reason, advice, "reboot" if is_transient(resolved) else "start")


def _is_tree_of_callers_own(load: ContainerdLoad) -> bool:
    """Whether the main file lies where a vendor's would, but is one that the caller has named as theirs."""
    if why_not_lasting(load.main):
        with suppress(OSError, ConfigError):
            return not is_read_by(load, launch_beside(load))
    return False
