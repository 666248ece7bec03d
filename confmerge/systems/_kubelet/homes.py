"""Where the kubelet's settings lie on each kind of node."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ..._distros.owners import is_on_node, ranchers_at
from ..._distros.table import distro_named
from ..._host.files import Files
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin
from ..._model.tree import Traced
from .._installs import Install, likeliest
from ..systemd._daemons import Daemons, find_daemon

UNIT = "kubelet.service"
# The file below `--root-dir` in which each manager records its policy.
STATE_FILES = {"cpuManagerPolicy": "cpu_manager_state", "memoryManagerPolicy": "memory_manager_state"}
USUAL_MAIN, USUAL_FOLDER = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d"


def kubelets_distro(files: Files, name: str | None, drop_ins: Sequence[str]) -> Install | None:
    """The distribution that starts the node's kubelet: the one of this name, or else the likeliest.

    Beside a distribution whose unit is enabled, a kubelet.service that is not enabled is a leftover.
    """
    daemons = Daemons(files)
    if name:
        return Install(daemons, distro_named(name))
    with suppress(OSError):
        for install in likeliest(daemons, lambda install: _has_kubelet(files, install)):
            return install if install.is_enabled or not find_daemon(files, UNIT) else None
        for distro in filter(None, (ranchers_at(files, folder) for folder in drop_ins)):
            return None if find_daemon(files, UNIT) else Install(daemons, distro)
    return None


def _has_kubelet(files: Files, install: Install) -> bool:
    distro = install.distro
    if not distro.units:
        return is_on_node(files, distro)
    return bool(install.service) or any(map(files.exists, _own_paths(install)))


def _own_paths(install: Install) -> list[str]:
    """The paths that a distribution makes for its kubelet."""
    distro = install.distro
    if distro.flag_folder:
        return [f"{distro.flag_folder}/kubelet"]
    return list(distro.kubelet_files) or [f"{distro.data}/agent"]


def distro_flags(install: Install) -> list[Traced]:
    """The flags for a distribution's kubelet that a file shows: a snap's, k3s's and RKE2's, or k0s's."""
    words = install.flags_of("kubelet")
    words += [item.holding(f"--{item.value.lstrip('-')}") for item in install.list_option("kubelet-arg")]
    for line in install.list_option("kubelet-extra-args")[-1:]:
        words += [line.holding(word) for word in line.value.split()]
    return words


def without_config(install: Install | None, program: Traced | None) -> ConfigError | None:
    """The error that says where this node's kubelet takes its settings from, if that is known.

    `program` is the kubelet in a unit that has neither `--config` nor `--config-dir`.
    """
    if program:
        message = "the kubelet has no config file: its unit has no --config, so it has only its flags"
        return _error(message, program.origin, "change its flags, or give it a file with --config")
    if not install:
        return None
    distro, place = install.distro, Origin(_own_paths(install)[0])
    if distro.flag_folder:
        message = f"the kubelet has no config file: {distro.title} gives it only the flags in this file"
        return _error(message, place, "change the flags there")
    if distro.kubelet_folder:
        message = "the kubelet has no config file: k3s and RKE2 make kubelet.conf.d only from 1.32"
        return _error(message, place, "use their option kubelet-arg")
    source = f", from {distro.inputs.kubelet.place}" if distro.inputs.kubelet else ""
    message = f"the kubelet has no config file: {distro.title} writes this one as it starts{source}"
    return _error(message, place, f"start {distro.title}; under a root, mount the file's folder too")


def _error(message: str, origin: Origin, help: str) -> ConfigError:
    return ConfigError(message, origin, code=UNREADABLE_FILE, help=help)
