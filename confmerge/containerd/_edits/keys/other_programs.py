"""Help for a key that is not containerd's, but the kubelet's or a systemd unit's."""

from __future__ import annotations

from ...._model.errors import ConfigError
from ...._model.keys import Key, format_key
from ....systems._kubelet.builds import any_version
from ....systems._kubelet.homes import UNIT as KUBELET_UNIT
from ....systems.systemd._keys import unit_key
from ..._load.load import ContainerdLoad
from ..._node.host import launch_beside

# Go reads these in lower case too, but `--system systemd` takes only a name in capitals for a variable.
_LOWER_CASE_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


def help_from_other_programs(load: ContainerdLoad, asked: Key) -> str | None:
    """Say which `--system` has this key. None if neither the kubelet nor a unit has it."""
    if any_version().keys.find(asked):
        return "that is a key of the kubelet, so add --system kubelet"
    key = ("Environment", *asked) if asked[0] in _LOWER_CASE_VARIABLES else asked
    try:
        unit_key(key)
    except ConfigError:
        return None
    unit = KUBELET_UNIT if str(key[-1]).startswith("KUBELET_") else _unit_of(load)
    return f"that belongs in a unit, as in `confmerge set {format_key(key)} VALUE {unit} --system systemd`"


def _unit_of(load: ContainerdLoad) -> str:
    try:
        service = launch_beside(load).service
    except (OSError, ConfigError):  # a node that cannot be read still gets the usual name
        service = None
    return service.name if service else "containerd.service"
