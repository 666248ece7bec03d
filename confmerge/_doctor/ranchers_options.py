"""The options of k3s and RKE2, for the checks that hold only on those."""

from __future__ import annotations

from ..systems._installs import Install
from .runtime_node import RuntimeNode


def is_rancher(node: RuntimeNode) -> bool:
    """Whether the node runs k3s or RKE2, which alone among the distributions have a file of options."""
    return bool(node.launch.distro and node.launch.distro.options)


def install_of(node: RuntimeNode) -> Install:
    """The node's distribution with its options. Those that cannot be read have a finding already."""
    assert node.launch.install
    return node.launch.install
