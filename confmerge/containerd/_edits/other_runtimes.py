"""Refuse a change to containerd that is meant for pods, on a node whose pods use CRI-O or Docker."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..._checks.findings import some_of
from ..._distros.inputs import MirrorChange, as_toml
from ..._formats.render import to_json
from ..._formats.toml import TomlSource
from ..._host.files import Files
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._model.errors import ConfigError, Origin
from ..._model.keepers import Advice
from ..._model.keys import Key, format_key, is_under
from ..._model.tuples import NamedTuple
from ..._writes.refusals import NOT_IN_EFFECT
from ...systems._crio.load import CRIO
from ...systems._installs import likeliest
from ...systems._kubelet.on_node import kubelet_of_unit
from ...systems.systemd._daemons import Daemons
from .._facts.plugins import CRI, DEFAULT_RUNTIME_NAME, IMAGES, RUNTIME, RUNTIMES
from .._load.settings import CANONICAL
from .drop_ins.state import NodeState
from .migration.rewrite import Rewrite, translated

_FOR_CONTAINERD = "to change containerd all the same, give its main file as CONFIG"
# The keys of a runtime that its text for CRI-O or Docker stands for. Those have one cgroup driver for all.
_CARRIED = (("runtime_type",), ("options", "BinaryName"), ("options", "SystemdCgroup"))
_DOCKER = "merge the text below into /etc/docker/daemon.json, then restart Docker"


class OtherRuntime(NamedTuple):
    """The runtime that the kubelet uses, and the line that says so."""

    is_crio: bool
    origin: Origin

    @property
    def title(self) -> str:
        return "CRI-O" if self.is_crio else "Docker"

    def refusal(self, advice: Advice | None) -> ConfigError:
        help, snippet = advice or Advice(f"make the change in {self.title}'s own files")
        message = f"pods on this node use {self.title}, which does not read containerd's files"
        help = f"{help}; {_FOR_CONTAINERD}"
        return ConfigError(message, self.origin, code=NOT_IN_EFFECT, help=help, snippet=snippet)


def other_runtime(root: str | None) -> OtherRuntime | None:
    """The runtime of the node's kubelet, unless that is containerd."""
    with suppress(OSError, ConfigError):  # a node that cannot be read is not judged
        # With a snapshot of its own, the plan does not depend on the kubelet's files.
        files = Files(root)
        for install in likeliest(
            Daemons(files), lambda install: install.service and install.external_runtime
        ):
            if (named := install.external_runtime) and re.search("crio|docker", named.value):
                return OtherRuntime("crio" in named.value, named.origin)
        kubelet = kubelet_of_unit(files)
        if kubelet and kubelet.endpoint and kubelet.other_runtime:
            return OtherRuntime("crio" in kubelet.other_runtime, kubelet.endpoint.origin)
    return None


def refuse_settings(node: NodeState, fragment: Callable[[], TomlSource]) -> None:
    """Raise if the settings are CRI's, or the node has no containerd that could read them."""
    if node.distro or not (runtime := other_runtime(node.files.root)):
        return
    settings = translated(fragment(), Rewrite(CANONICAL))
    is_for_cri = any(key[0] == "plugins" and key[1] in (CRI, IMAGES, RUNTIME) for key in settings if key[1:])
    if not is_for_cri and node.files.exists(node.main):
        return
    raise runtime.refusal(_runtimes_advice(node.files, runtime, settings))


def _runtimes_advice(files: Files, runtime: OtherRuntime, settings: Mapping[Key, Any]) -> Advice | None:
    """The text for the OCI runtimes among the settings, with the names of the settings that it leaves out."""
    programs = {
        str(key[len(RUNTIMES)]): find_program(files, str(value), SYSTEM_PATH) or str(value)
        for key, value in settings.items()
        if is_under(key, RUNTIMES) and key[-1] == "BinaryName"
    }
    if not programs:
        return None
    default = settings.get(DEFAULT_RUNTIME_NAME) if settings.get(DEFAULT_RUNTIME_NAME) in programs else None
    advice = (
        _crio_runtimes(files, programs, default) if runtime.is_crio else _docker_runtimes(programs, default)
    )
    carried = [(*RUNTIMES, name, *key) for name in programs for key in _CARRIED]
    carried += [("version",), *([DEFAULT_RUNTIME_NAME] if default else [])]
    left = [
        format_key(key[2:] or key) for key, value in settings.items() if key not in carried and value != {}
    ]
    return advice._replace(help=f"{advice.help}; it leaves out {some_of(left)}") if left else advice


def _docker_runtimes(programs: dict[str, str], default: str | None) -> Advice:
    data: dict[str, Any] = {"runtimes": {name: {"path": path} for name, path in programs.items()}}
    return Advice(_DOCKER, to_json(data | ({"default-runtime": default} if default else {})))


def _crio_runtimes(files: Files, programs: dict[str, str], default: str | None) -> Advice:
    """A runtime's table needs a `monitor_path`, unless conmon is on the PATH. Take the default runtime's."""
    monitor: dict[str, Any] = {}
    with suppress(ConfigError):
        settings = CRIO.load(root=files.root).to_dict().get("crio", {}).get("runtime", {})
        present = settings.get("runtimes", {}).get(settings.get("default_runtime", "crun"), {})
        monitor = {name: path for name, path in present.items() if name == "monitor_path"}
    table: dict[str, Any] = {"default_runtime": default} if default else {}
    table["runtimes"] = {name: {"runtime_path": path, **monitor} for name, path in programs.items()}
    help = "install the text below in its place, with --system crio"
    return Advice(help, as_toml({"crio": {"runtime": table}}))


def refuse_mirror(node: NodeState, change: MirrorChange) -> None:
    if not node.distro and (runtime := other_runtime(node.files.root)):
        is_simple = change.is_plain and not change.tls.keys() - {"insecure_skip_verify"}
        advise = _crio_mirror if runtime.is_crio else _docker_mirror
        raise runtime.refusal(advise(change) if is_simple else None)


def _docker_mirror(change: MirrorChange) -> Advice | None:
    """Docker has mirrors only for Docker Hub."""
    if change.registry != "docker.io" or change.has_own_path:
        return None
    insecure = {"insecure-registries": [change.host]} if change.tls else {}
    return Advice(_DOCKER, to_json({"registry-mirrors": [change.url], **insecure}))


def _crio_mirror(change: MirrorChange) -> Advice | None:
    """As in containers-registries.conf(5). What follows the host there goes after /v2 in a URL."""
    if change.registry == "*" or not f"{change.path}/".startswith("/v2/"):
        return None
    mirror: dict[str, Any] = {"location": change.host + change.path.removeprefix("/v2")}
    if change.tls or change.scheme == "http":
        mirror["insecure"] = True
    help = "save the text below as /etc/containers/registries.conf.d/90-local.conf, then reload CRI-O"
    return Advice(help, as_toml({"registry": [{"location": change.registry, "mirror": [mirror]}]}))
