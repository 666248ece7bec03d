"""The settings on which the kubelet and containerd must agree."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED
from .._host.packages import installed_version
from .._host.search_path import find_program
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.keys import format_key
from .._model.tree import Traced
from ..containerd._boot.programs import (
    cgroup_driver,
    cgroup_driver_switch,
    choice_of_default,
    reported_cgroup_driver,
    runtimes_of,
)
from ..containerd._facts.plugins import IMAGES, RUNC_TYPES, RUNTIMES
from ..containerd._facts.startup import LINUX_V1
from ..containerd._load.load import ContainerdLoad
from ..containerd._load.shared_tables import spelling_for
from ..containerd._node.host import lines
from ..systems._kubelet.judging import judged
from ..systems._kubelet.on_node import Kubelet, socket_path
from ..systems._kubelet.startup import Startup
from .kubelet_start import cgroup_driver_of
from .node import ExaminedNode, has_loaded

KUBELET_WITHOUT_CRI = Code(
    "kubelet-without-cri",
    "error",
    "containerd's CRI plugin is disabled, although the node has a kubelet that needs it.",
)
KUBELET_SOCKET = Code(
    "kubelet-socket",
    "error",
    "The kubelet connects to another socket than the one on which containerd listens.",
)
CGROUP_DRIVER_MISMATCH = Code(
    "cgroup-driver-mismatch",
    "error",
    "The kubelet and containerd's default runtime use different cgroup drivers. That does no harm from "
    "containerd 2.0 with kubelet 1.31, which asks the runtime for its driver. The finding is a note if "
    "the kubelet's version is not known, and some versions would ask.",
)
PAUSE_IMAGE_MISMATCH = Code(
    "pause-image-mismatch",
    "warning",
    "The kubelet's `--pod-infra-container-image` names another registry, while containerd still takes its "
    "sandbox image from Kubernetes' own registry. Any other difference between the two images is a note.",
)
CRI_TOO_OLD = Code(
    "cri-too-old",
    "error",
    "The node's package of containerd is older than 1.6. It lacks version 1 of CRI, which the kubelet needs "
    "from 1.26.",
)


_USUAL_SOCKET = "/run/containerd/containerd.sock"
_RUNTIMES_SOCKETS = ("containerd.sock", "crio.sock", "cri-dockerd.sock", "dockershim.sock")


@check(
    KUBELET_WITHOUT_CRI,
    KUBELET_SOCKET,
    CGROUP_DRIVER_MISMATCH,
    PAUSE_IMAGE_MISMATCH,
    CRI_TOO_OLD,
    NOT_CHECKED,
    subject="the kubelet",
    needs=has_loaded,
)
def check_agreement(node: ExaminedNode) -> Iterator[Finding]:
    """Report where the kubelet's settings do not fit containerd's."""
    kubelet, distro, disabled = node.kubelet, node.launch.distro, node.load.cri_disabled_by
    if disabled and node.serves_kubelet:
        message = "this disables CRI, through which the kubelet reaches containerd, so the kubelet exits"
        help = "take it out of disabled_plugins; Docker's package of containerd comes with this line"
        yield finding(KUBELET_WITHOUT_CRI, disabled.origin, message, help)
    if not kubelet or kubelet.load.record.faults:
        return
    if not distro:
        yield from _check_socket(node, kubelet)
        yield from _check_image_socket(node, kubelet)
    if node.serves_kubelet and not disabled:
        yield from _check_cri_version(node, kubelet)
        for found in [*_check_cgroup_driver(node, kubelet), *_check_pause_image(node, kubelet)]:
            # A distribution runs its own kubelet, so the files may be left over from an earlier install.
            yield replace(found, severity="note") if distro else found


def _check_socket(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet that connects to another socket than containerd's."""
    endpoint, address = kubelet.endpoint, node.in_force("address")
    if endpoint and any(find_program(node.files, name, node.launch.path) for name in kubelet.other_runtime):
        message = "the kubelet uses another runtime, so it was not compared with containerd"
        yield finding(
            NOT_CHECKED, endpoint.origin, message, f"to use containerd, write unix://{address.value}"
        )
        return
    wanted = socket_path(endpoint.value) if endpoint else _USUAL_SOCKET
    if node.real_socket(wanted) != node.real_socket(address.value):
        related = [Related(kubelet.load.place_for_defaults, "names no endpoint")]
        if endpoint:
            related = [*lines((address, "containerd's socket")), *node.why_default(address)]
        found = finding(
            KUBELET_SOCKET,
            endpoint.origin if endpoint else node.origin(address),
            f"the kubelet connects to {wanted}, but containerd listens on {address.value}",
            f"give the kubelet containerRuntimeEndpoint: unix://{address.value}, or change its flag",
            related,
        )
        # If the command line is not known, a flag that we cannot see may name the right socket.
        yield found if endpoint or kubelet.load.is_command_known else replace(found, severity="warning")


def _check_image_socket(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report an image service at a runtime's socket, although that is not where this containerd listens.

    Any other socket may be a proxy's, such as stargz's. A running node shows whether the socket is there.
    """
    endpoint, address = kubelet.setting("imageServiceEndpoint"), node.in_force("address")
    if not endpoint or node.is_live or not node.serves_kubelet:
        return
    wanted = socket_path(endpoint.value)
    if kubelet.endpoint and socket_path(kubelet.endpoint.value) == wanted:
        return  # `_check_socket` judges that one
    is_elsewhere = node.real_socket(wanted) != node.real_socket(address.value)
    if is_elsewhere and os.path.basename(wanted) in _RUNTIMES_SOCKETS:
        message = f"the kubelet asks {wanted} for images, but containerd listens on {address.value}"
        help = "remove the setting, so that the kubelet asks its runtime"
        yield finding(KUBELET_SOCKET, endpoint.origin, message, help, lines((address, "containerd's socket")))


def _check_cri_version(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a containerd that speaks only CRI v1alpha2. Every release that confmerge models speaks v1."""
    binary = node.launch.binary
    is_packaged = binary and node.files.resolved(binary) == "/usr/bin/containerd"
    version = installed_version(node.files, "containerd", "containerd.io") if is_packaged else None
    if not (binary and version and re.match(r"1\.[0-5]\.", version)):
        return
    message = f"containerd {version} lacks version 1 of CRI, so the kubelet exits"
    found = finding(CRI_TOO_OLD, Origin(binary), message, "upgrade containerd to 1.6 or later")
    yield from judged(kubelet.load, lambda startup: [found] if startup.build.minor >= 26 else [])


def _check_cgroup_driver(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet and a default runtime that use different cgroup drivers.

    If only the runtime uses systemd, no sandbox starts. If only the kubelet does, each pod starts, and is
    killed and made anew again and again. Without `cgroupsPerQOS`, the kubelet names no cgroup for a pod, so
    its own driver does not count, and containerd makes up a path that only cgroupfs takes.
    """
    load = node.load
    runtimes, name = runtimes_of(load)
    runtime = runtimes.get(name)
    if not runtime or runtime.value["runtime_type"].value not in (*RUNC_TYPES, LINUX_V1):
        return
    switch = cgroup_driver_switch(load, runtime)
    if switch and not isinstance(switch.value, bool):
        return  # that is `runc-option-type`
    own, reported = cgroup_driver(load, runtime), reported_cgroup_driver(load)
    other = "cgroupfs" if own == "systemd" else "systemd"
    message = f'the kubelet uses the {other} cgroup driver, but runtime "{name}" uses {own}'
    help = "give the kubelet cgroupDriver: systemd"
    if own == "cgroupfs":
        help = _how_to_use_systemd(load, name, runtime)
    origin = node.origin(switch if switch and not switch.is_built_in else runtime)
    found = finding(CGROUP_DRIVER_MISMATCH, origin, f"{message}, so pods fail or keep restarting", help)

    def mismatch(startup: Startup) -> Iterator[Finding]:
        if not startup.value("cgroupsPerQOS"):
            if own == "systemd" and (off := startup.find("cgroupsPerQOS")):
                yield _without_pod_cgroups(off, name, origin)
            return
        if cgroup_driver_of(startup, reported) == own:
            return
        written = startup.find("cgroupDriver")
        default = Related(kubelet.load.place_for_defaults, "sets no cgroupDriver")
        related = [*(lines((written, "the kubelet's driver")) or [default]), *choice_of_default(load)]
        severity = found.severity if written or kubelet.load.is_command_known else "warning"
        yield replace(found, severity=severity, related=tuple(related))

    # The oldest version never asks the runtime. If it agrees, and so does the runtime's answer, all do.
    oldest = Startup(kubelet.load, kubelet.load.builds[0])
    if reported == other or any(mismatch(oldest)):
        yield from judged(kubelet.load, mismatch)


def _without_pod_cgroups(off: Traced, runtime: str, driver: Origin) -> Finding:
    message = (
        f'without cgroupsPerQOS, pods get no slice, which the systemd cgroup driver of runtime "{runtime}" '
        "needs, so no pod can start"
    )
    help = "turn it on again, or set SystemdCgroup = false for the runtime"
    related = [Related(driver, "the runtime's driver")]
    return finding(CGROUP_DRIVER_MISMATCH, off.origin, message, help, related)


def _how_to_use_systemd(load: ContainerdLoad, name: str, runtime: Traced) -> str:
    """Advice on how to give a runtime the systemd cgroup driver.

    It names the table and, if need be, the runtime's type. The option alone could leave the runtime without
    a type, or be in another config version's spelling.
    """
    if runtime.value["runtime_type"].value == LINUX_V1:
        return 'give it runtime_type = "io.containerd.runc.v2", and set SystemdCgroup = true in its options'
    if not (declared := runtime.value["runtime_type"]).is_built_in:
        return f"set SystemdCgroup = true under [{format_key(declared.path[:-1])}.options]"
    table = format_key(spelling_for(load).key((*RUNTIMES, name)))
    return f'under [{table}], set runtime_type = "io.containerd.runc.v2" and options.SystemdCgroup = true'


def _check_pause_image(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet's flag that names another pause image than containerd uses."""
    flag = kubelet.load.flag("--pod-infra-container-image")
    image = node.load.find("plugins", IMAGES, "pinned_images", "sandbox")
    if not flag or not flag.value or not image or not image.value or flag.value == image.value:
        return
    found = finding(
        PAUSE_IMAGE_MISMATCH,
        node.origin(image),
        f"containerd starts each pod from {image.value}, although the kubelet's flag names {flag.value}",
        "name the same image here; the kubelet's flag does not choose it",
        lines((flag, "the kubelet's flag")),
    )
    # A difference is common: most kubeadm nodes differ in the tag, and EKS and GKE give containerd an image
    # of their own. It harms only a node that cannot reach Kubernetes' registry, and whose owner has told
    # the kubelet alone of another one.
    is_harmful = _is_upstream(image) and not _is_upstream(flag)
    yield found if is_harmful else replace(found, severity="note")


def _is_upstream(image: Traced) -> bool:
    """Whether an image comes from Kubernetes' own registry."""
    return image.value.partition("/")[0] in ("registry.k8s.io", "k8s.gcr.io")
