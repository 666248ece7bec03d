"""Registry entries that miss the node's own images, since the two differ in their port."""

from __future__ import annotations

import os
from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._formats.go_urls import split_port
from .._model.codes import Code
from .._model.errors import Origin
from ..containerd._node.host import lines
from ..containerd._registries.endpoints import Registries
from ..containerd._registries.names import registry_of
from ..containerd._registries.presence import has_registry_settings
from .node import ExaminedNode
from .pulls import needed_images, registry_of_image

REGISTRY_PORT = Code(
    "registry-port",
    "warning",
    "An image in the node's own files, such as the sandbox's, names a registry that has no entry, while its "
    "host has one with another port or without a port.",
)


def _has_entries(node: ExaminedNode) -> bool:
    return node.is_loaded and node.serves_kubelet and has_registry_settings(node.load)


@check(REGISTRY_PORT, subject="the registries of the node's images", needs=_has_entries)
def check_registry_ports(node: ExaminedNode) -> Iterator[Finding]:
    registries = Registries(node.load)
    entries: dict[str, Origin] = {
        name: entry.origin for name, entry in (registries.configs | registries.mirrors).items()
    }
    for path in registries.folders.paths:
        if name := registry_of(os.path.basename(path)):
            entries[name] = registries.folders.read(path).origin
    node.sources += registries.folders.sources
    images = {registry_of_image(image.value): image for image in needed_images(node)}
    for registry in sorted(images.keys() - entries.keys()):
        for name in sorted(entries.keys() - images.keys()):
            # An entry that leads only to its own port is for another registry on the same machine.
            hosts = {host.host for host in registries.route(name).used}
            is_own_registry = bool(split_port(name)[1]) and registry not in hosts
            if split_port(name)[0] == split_port(registry)[0] and not is_own_registry:
                message = f"this entry is for {name}, and is not used for the node's images from {registry}"
                help = f"name it {registry}, exactly as the images do"
                yield finding(
                    REGISTRY_PORT, entries[name], message, help, lines((images[registry], "such an image"))
                )
