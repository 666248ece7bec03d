"""Whether a node has CRI-O. A node with containerd asks this, and imports no other module of CRI-O's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._host.files import Files
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._model.errors import ConfigError
from ...containerd._node.discovery import Launch
from ...systems.systemd._daemons import find_daemon
from ..runtime_node import RuntimeNode

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

    from .node import CrioNode

USUAL_MAIN, _USUAL_FOLDER = "/etc/crio/crio.conf", "/etc/crio/crio.conf.d"


def is_crio(node: RuntimeNode) -> TypeGuard[CrioNode]:
    return node.runtime == "crio"


def is_crio_set_up(files: Files, containerd: Launch) -> bool:
    """Whether CRI-O has files or a unit. Its program alone counts only on a node without containerd."""
    if files.exists(USUAL_MAIN) or files.exists(_USUAL_FOLDER):
        return True
    try:
        if find_daemon(files, "crio.service"):
            return True
    except (OSError, ConfigError):
        return False  # containerd's unit lies in the same folders, and its search reports the failure
    return not (containerd.service or containerd.binary) and bool(find_program(files, "crio", SYSTEM_PATH))
