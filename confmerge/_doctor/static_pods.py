"""The containers of the node's static pods, as far as their manifests can be read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from .._formats.kubernetes import KubernetesSource
from .._model.errors import ConfigError
from .._model.tree import Traced
from ..containerd._node.host import path_to_open
from .near_names import names_in
from .runtime_node import RuntimeNode


def static_containers(node: RuntimeNode) -> Iterator[Traced]:
    """Each container in the kubelet's `staticPodPath`.

    Manifests only add evidence to other checks, so one that cannot be read is passed over.
    """
    setting = node.kubelet.setting("staticPodPath") if node.kubelet else None
    if not setting:
        return
    folder = path_to_open(setting.value)
    names = [name for name in names_in(node.files, folder) if not name.startswith(".")]
    for path in (f"{folder}/{name}" for name in names):
        manifest = read_manifest(node, path)
        containers = manifest.find("spec", "containers") if manifest else None
        if containers and containers.is_array:
            node.sources.append(containers.source)
            yield from containers.value


def read_manifest(node: RuntimeNode, path: str) -> Traced | None:
    """A file as Kubernetes reads it. None if it is missing, closed to us or malformed."""
    with suppress(OSError, ConfigError):
        source = node.files.parse(path, node.files.read(path), KubernetesSource)
        return None if source.faults else source.tree()
    return None
