"""Where the kubelet's settings lie on each kind of node, and what generates them."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ..._host.files import Files
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin
from ..._model.tree import Traced

# The file below `--root-dir` in which each manager records its policy.
STATE_FILES = {"cpuManagerPolicy": "cpu_manager_state", "memoryManagerPolicy": "memory_manager_state"}
USUAL_MAIN, USUAL_FOLDER = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d"
# From 1.32, k3s and RKE2 give their built-in kubelet this folder below their data folder, and no main file.
RANCHERS_FOLDER = "/agent/etc/kubelet.conf.d"
_RANCHERS_DATA = ("/var/lib/rancher/k3s", "/var/lib/rancher/rke2")
_MICROK8S_FLAGS = "/var/snap/microk8s/current/args/kubelet"
# The drop-ins that k3s and RKE2 write at each start (`extractConfigArgs` and `writeKubeletConfig` in k3s).
_RANCHERS_FILE = (
    r"/agent/etc/kubelet\.conf\.d/(00-\w+-defaults\.conf$|10-cli-config\.conf$|20-cli-config-dir/)"
)


def ranchers_folder(files: Files) -> str | None:
    """The drop-in folder of k3s or RKE2, if the node has such a folder."""
    return next(filter(files.is_folder, (data + RANCHERS_FOLDER for data in _RANCHERS_DATA)), None)


def ranchers_name(files: Files, folder: str | None) -> str | None:
    """`k3s` or `rke2`, by their drop-in folder, or before 1.32 by their data folder."""
    agents = (f"{data}/agent" for data in _RANCHERS_DATA)
    path = folder or next(filter(files.is_folder, agents), None)
    return path and ("rke2" if "rke2" in path else "k3s")


def without_config(files: Files, program: Traced | None) -> ConfigError | None:
    """The error that says where this node's kubelet takes its settings from, if that is known.

    `program` is the kubelet in a unit that has neither `--config` nor `--config-dir`.
    """
    if program:
        message = "the kubelet has no config file: its unit has no --config, so it has only its flags"
        return _error(message, program.origin, "change its flags, or give it a file with --config")
    with suppress(OSError):
        if files.is_file(_MICROK8S_FLAGS):
            message = "MicroK8s gives its kubelet the flags in this file, and by default no config file"
            help = "change the flags there; if they have --config, give that file as CONFIG"
            return _error(message, Origin(_MICROK8S_FLAGS), help)
        if re.search(rb'(?m)^ID="?talos\b', files.read_optional("/etc/os-release") or b""):
            message = "the kubelet has no config file of yours: Talos makes it from the machine config"
            return _error(message, Origin("/etc/os-release"), "change machine.kubelet.extraConfig there")
        for data in _RANCHERS_DATA:
            if files.is_folder(f"{data}/agent"):
                message = "the kubelet has no config file: k3s and RKE2 make kubelet.conf.d only from 1.32"
                return _error(message, Origin(f"{data}/agent"), "use their option kubelet-arg")
    return None


def generator_of(files: Files, path: str, *, has_folder: bool) -> tuple[str, str] | None:
    """What writes a file anew, and what to do in place of an edit. None for a file that people edit."""
    path = files.absolute(path)
    folder, name = os.path.split(path)
    if re.search(_RANCHERS_FILE, path):
        return "k3s or RKE2 at each start", "change their options, or use a drop-in with a later name"
    if re.fullmatch(r"/etc/kubernetes/kubelet/config\.json(\.d/\d+-nodeadm\.conf)?", path):
        return "EKS when it sets the node up", "change the node's NodeConfig, or use a later drop-in"
    if name == "config.yaml" and files.is_file(f"{folder}/kubeadm-flags.env"):
        help = "change the ConfigMap kubelet-config, and run `kubeadm upgrade node phase kubelet-config`"
        if not has_folder:
            help += f"; or make {USUAL_FOLDER}, and name it with --config-dir in the unit"
        return "kubeadm at each upgrade", help
    return None


def _error(message: str, origin: Origin, help: str) -> ConfigError:
    return ConfigError(message, origin, code=UNREADABLE_FILE, help=help)
