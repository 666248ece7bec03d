"""The settings on which the kubelet and CRI-O must agree."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import NOT_CHECKED
from ..agreement import (
    CGROUP_DRIVER_MISMATCH,
    KUBELET_SOCKET,
    PAUSE_IMAGE_MISMATCH,
    check_driver,
    check_pause_image,
    check_sockets,
)
from ..node import has_loaded
from .node import CrioNode


@check(
    KUBELET_SOCKET,
    CGROUP_DRIVER_MISMATCH,
    PAUSE_IMAGE_MISMATCH,
    NOT_CHECKED,
    subject="the kubelet",
    needs=has_loaded,
)
def check_agreement(node: CrioNode) -> Iterator[Finding]:
    """Report where the kubelet's settings do not fit CRI-O's."""
    kubelet = node.kubelet
    if not kubelet or kubelet.load.record.faults:
        return
    # A kubelet that uses CRI-O always names the socket. If that is not seen, neither is the rest.
    if not (kubelet.endpoint or kubelet.load.is_command_known):
        message = "the kubelet's endpoint cannot be seen, so its settings were not compared with CRI-O's"
        yield finding(NOT_CHECKED, kubelet.load.place_for_defaults, message, "nothing to do")
        return
    yield from check_sockets(node, kubelet)
    manager = node.settings.get("runtime", "cgroup_manager")
    if manager.value in ("systemd", "cgroupfs"):
        help = 'under [crio.runtime], set cgroup_manager = "systemd"'
        yield from check_driver(node, kubelet, "CRI-O", manager.value, node.origin(manager), help)
    image = node.settings.get("image", "pause_image")
    for found in check_pause_image(node, kubelet, image):
        if found.severity != "note" or not image.is_built_in:  # the default's tag is not known
            yield found
