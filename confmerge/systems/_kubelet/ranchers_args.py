"""The flags that k3s and RKE2 give their built-in kubelet through the option `kubelet-arg`."""

from __future__ import annotations

from contextlib import suppress

from ..._load.system_load import SystemLoad
from ..._model.tree import Traced
from ..systemd import find_service, flag_values

_OPTION = "kubelet-arg"
_UNITS = {"k3s": ("k3s", "k3s-agent"), "rke2": ("rke2-server", "rke2-agent")}


def kubelet_args(load: SystemLoad, distro: str) -> list[Traced]:
    """Each item of `kubelet-arg` as a flag. A list in the unit takes the place of the config files' list."""
    services = filter(None, (find_service(load.files, f"{unit}.service") for unit in _UNITS[distro]))
    items = [item for service in services for item in flag_values(service.arguments, _OPTION)]
    return [item.holding(f"--{item.value.lstrip('-')}") for item in items or _in_config_files(load, distro)]


def _in_config_files(load: SystemLoad, distro: str) -> list[Traced]:
    """The items that the config files give. A later file replaces the list, or adds with `kubelet-arg+`."""
    paths = [main := f"/etc/rancher/{distro}/config.yaml"]
    with suppress(OSError):
        names = load.files.names(f"{main}.d")
        paths += [f"{main}.d/{name}" for name in names if name.endswith((".yaml", ".yml"))]
    items: list[Traced] = []
    for source in filter(None, (load.peek(path, "yaml") for path in paths)):
        for name, traced in source.tree().children():
            if name in (_OPTION, f"{_OPTION}+"):
                given = traced.value if traced.is_array else [traced]
                items = given if name == _OPTION else [*items, *given]
    return [item for item in items if isinstance(item.value, str)]
