"""The options of k3s and RKE2."""

from __future__ import annotations

from .._model.tree import Traced
from .runtime_node import RuntimeNode
from .static_pods import read_manifest


def is_rancher(node: RuntimeNode) -> bool:
    return bool(node.launch.distro and node.launch.distro.name in ("k3s", "rke2"))


def options_path(node: RuntimeNode) -> str:
    assert node.launch.distro
    given = node.service.flag("config", "c") if node.service else None
    return str(given.value) if given else f"/etc/rancher/{node.launch.distro.name}/config.yaml"


def option_files(node: RuntimeNode) -> list[str]:
    first = options_path(node)
    names = [name for name in node.files.names(f"{first}.d") if name.endswith((".yaml", ".yml"))]
    return [first, *(f"{first}.d/{name}" for name in names)]


def rancher_option(node: RuntimeNode, name: str) -> Traced | None:
    if node.service and (given := node.service.flag(name)):
        return given
    trees = filter(None, (read_manifest(node, path) for path in reversed(option_files(node))))
    return next(filter(None, (tree.find(name) for tree in trees)), None)
