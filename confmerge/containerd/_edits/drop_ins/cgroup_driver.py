"""The cgroup driver that a new runc-type runtime takes, unless its fragment chooses one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...._model.errors import ConfigError
from ...._model.keys import Key
from ...._model.tree import Traced
from ..._boot.programs import cgroup_driver_switch, runtimes_of
from ..._facts.plugins import RUNC_TYPES, RUNTIMES
from ..._facts.releases import in_range
from ..._facts.startup import LINUX_V1
from ..._load.load import ContainerdLoad
from ..._node.host import is_read_by, kubelet_beside, launch_beside

OPTION = "SystemdCgroup"


def uses_systemd(load: ContainerdLoad, fragment: Mapping[Key, Any]) -> bool:
    """Whether the node's pods use the systemd cgroup driver, once the fragment's settings are in effect.

    The default runtime is asked first, as in `getCgroupDriver` in
    internal/cri/server/runtime_config_linux.go. From 2.0 the kubelet can ask containerd for that answer. On
    1.x it cannot, so the kubelet's own setting counts if the runtime has none.
    """
    for name, runtime in _in_deciding_order(load):
        written = _written_in(fragment, name)
        switch = cgroup_driver_switch(load, runtime)
        if written is not None:
            return written is True
        if switch and not switch.is_built_in:
            return switch.value is True
        if not in_range("-1.7", load.release.number):
            return False
        break
    return _kubelet_driver(load) == "systemd"


def _kubelet_driver(load: ContainerdLoad) -> str | None:
    """The cgroup driver that the node's kubelet is set to, or None if no such setting can be read."""
    with suppress(OSError, ConfigError):
        launch = launch_beside(load)
        kubelet = kubelet_beside(load.files, launch) if is_read_by(load, launch) else None
        if kubelet and (driver := kubelet.setting("cgroupDriver")):
            return str(driver.value)
    return None


def _in_deciding_order(load: ContainerdLoad) -> Iterator[tuple[str, Traced]]:
    """The runtimes that can choose a cgroup driver: the default runtime, `runc`, then the rest by name."""
    runtimes, default = runtimes_of(load)
    for name in sorted(runtimes, key=lambda name: (name != default, name != "runc", name)):
        if runtimes[name].value["runtime_type"].value in (*RUNC_TYPES, LINUX_V1):
            yield name, runtimes[name]


def _written_in(fragment: Mapping[Key, Any], runtime: str) -> object:
    """The value that the fragment gives to a runtime's `SystemdCgroup`, or None."""
    options = (*RUNTIMES, runtime, "options")
    values = (value for key, value in fragment.items() if key[:-1] == options and _is_option(key[-1]))
    return next(values, None)


def _is_option(name: object) -> bool:
    return str(name).lower() == OPTION.lower()
