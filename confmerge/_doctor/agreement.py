"""The settings on which the kubelet and its runtime must agree. The public functions serve CRI-O too."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED
from .._host.packages import installed_version
from .._host.search_path import find_program
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.keys import format_key
from .._model.tree import Traced
from ..containerd._boot.programs import (
    cgroup_driver,
    cgroup_driver_switch,
    choice_of_default,
    runtimes_of,
)
from ..containerd._facts.plugins import DEFAULT_SOCKET, IMAGES, RUNC_TYPES, RUNTIMES
from ..containerd._facts.startup import LINUX_V1
from ..containerd._load.load import ContainerdLoad
from ..containerd._load.shared_tables import spelling_for
from ..containerd._node.host import lines
from ..systems._kubelet.in_force import startups_of
from ..systems._kubelet.judging import judged
from ..systems._kubelet.on_node import Kubelet, socket_path
from ..systems._kubelet.startup import Startup
from .kubelet_start import cgroup_driver_of
from .node import ExaminedNode, has_loaded
from .runtime_node import RuntimeNode

KUBELET_WITHOUT_CRI = Code(
    "kubelet-without-cri",
    "error",
    "containerd's CRI plugin is disabled, although the node has a kubelet that needs it.",
)
KUBELET_SOCKET = Code(
    "kubelet-socket",
    "error",
    "The kubelet connects to another socket than the one on which containerd or CRI-O listens.",
)
CGROUP_DRIVER_MISMATCH = Code(
    "cgroup-driver-mismatch",
    "error",
    "The kubelet uses another cgroup driver than CRI-O or containerd's default runtime. That does no harm "
    "from kubelet 1.31, which asks containerd from 2.0 and CRI-O from 1.28 for the driver. The finding is a "
    "note if the kubelet's version is not known, and some versions would ask.",
)
PAUSE_IMAGE_MISMATCH = Code(
    "pause-image-mismatch",
    "warning",
    "The kubelet's `--pod-infra-container-image` names another registry, while the runtime still takes its "
    "sandbox image from Kubernetes' own registry. Any other difference between the two images is a note.",
)
CRI_TOO_OLD = Code(
    "cri-too-old",
    "error",
    "The node's package of containerd is older than 1.6. It lacks version 1 of CRI, which the kubelet needs "
    "from 1.26.",
)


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
    # A snap's file has all of its kubelet's flags. Any other distribution adds flags that no file shows.
    is_known = not distro or bool(distro.flag_folder and kubelet.load.install)
    if is_known:
        yield from check_sockets(node, kubelet)
    if node.serves_kubelet and not disabled:
        yield from _check_cri_version(node, kubelet)
        image = node.load.find("plugins", IMAGES, "pinned_images", "sandbox")
        for found in [*_check_cgroup_driver(node, kubelet), *check_pause_image(node, kubelet, image)]:
            yield found if is_known else replace(found, severity="note")


def check_sockets(node: RuntimeNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet that asks another socket than the runtime's, for pods or for images."""
    yield from _check_socket(node, kubelet)
    yield from _check_image_socket(node, kubelet)


def _check_socket(node: RuntimeNode, kubelet: Kubelet) -> Iterator[Finding]:
    endpoint, address, runtime = kubelet.endpoint, node.socket, node.runtime_name
    others = (name for name in kubelet.other_runtime if name != node.runtime)
    if endpoint and any(find_program(node.files, name, node.launch.path) for name in others):
        message = f"the kubelet uses another runtime, so it was not compared with {runtime}"
        yield finding(
            NOT_CHECKED, endpoint.origin, message, f"to use {runtime}, write unix://{address.value}"
        )
        return
    wanted = socket_path(endpoint.value) if endpoint else DEFAULT_SOCKET
    if node.real_socket(wanted) != node.real_socket(address.value):
        related = [Related(kubelet.load.place_for_defaults, "names no endpoint")]
        if endpoint:
            related = [*lines((address, f"{runtime}'s socket")), *node.why_default(address)]
        found = finding(
            KUBELET_SOCKET,
            endpoint.origin if endpoint else node.origin(address),
            f"the kubelet connects to {wanted}, but {runtime} listens on {address.value}",
            f"give the kubelet containerRuntimeEndpoint: unix://{address.value}, or change its flag",
            related,
        )
        # If the command line is not known, a flag that we cannot see may name the right socket.
        yield found if endpoint or kubelet.load.is_command_known else replace(found, severity="warning")


def _check_image_socket(node: RuntimeNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report an image service at a runtime's socket, although that is not where this runtime listens.

    Any other socket may be a proxy's, such as stargz's. A running node shows whether the socket is there.
    """
    endpoint, address = kubelet.setting("imageServiceEndpoint"), node.socket
    if not endpoint or node.is_live or not node.serves_kubelet:
        return
    wanted = socket_path(endpoint.value)
    if kubelet.endpoint and socket_path(kubelet.endpoint.value) == wanted:
        return  # `_check_socket` judges that one
    is_elsewhere = node.real_socket(wanted) != node.real_socket(address.value)
    if is_elsewhere and os.path.basename(wanted) in _RUNTIMES_SOCKETS:
        message = f"the kubelet asks {wanted} for images, but {node.runtime_name} listens on {address.value}"
        help = "remove the setting, so that the kubelet asks its runtime"
        related = lines((address, f"{node.runtime_name}'s socket"))
        yield finding(KUBELET_SOCKET, endpoint.origin, message, help, related)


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
    """Compare the kubelet with containerd's default runtime.

    Without `cgroupsPerQOS`, containerd makes up a path for a pod's cgroup that only cgroupfs takes.
    """
    load = node.load
    runtimes, name = runtimes_of(load)
    runtime = runtimes.get(name)
    if not runtime or runtime.value["runtime_type"].value not in (*RUNC_TYPES, LINUX_V1):
        return
    switch = cgroup_driver_switch(load, runtime)
    if switch and not isinstance(switch.value, bool):
        return  # that is `runc-option-type`
    own, origin = (
        cgroup_driver(load, runtime),
        node.origin(switch if switch and not switch.is_built_in else runtime),
    )

    def without_pod_cgroups(off: Traced) -> list[Finding]:
        return [_without_pod_cgroups(off, name, origin)] if own == "systemd" else []

    help = _how_to_use_systemd(load, name, runtime) if own == "cgroupfs" else ""
    yield from check_driver(
        node, kubelet, f'runtime "{name}"', own, origin, help, choice_of_default(load), without_pod_cgroups
    )


def check_driver(
    node: RuntimeNode,
    kubelet: Kubelet,
    subject: str,
    own: str,
    origin: Origin,
    how_to_use_systemd: str,
    related: Sequence[Related] = (),
    without_pod_cgroups: Callable[[Traced], list[Finding]] = lambda _: [],
) -> Iterator[Finding]:
    """Report a kubelet whose cgroup driver is not `own`, which `subject` takes from the line at `origin`.

    If only the runtime uses systemd, no sandbox starts. If only the kubelet does, each pod fails, or is
    killed and made anew again and again. Without `cgroupsPerQOS`, the kubelet names no cgroup for a pod, so
    its own driver does not count, and `without_pod_cgroups` is asked about that line instead.
    """
    reported, other = node.reported_cgroup_driver, "cgroupfs" if own == "systemd" else "systemd"
    message = f"the kubelet uses the {other} cgroup driver, but {subject} uses {own}"
    help = how_to_use_systemd if own == "cgroupfs" else "give the kubelet cgroupDriver: systemd"
    found = finding(CGROUP_DRIVER_MISMATCH, origin, f"{message}, so pods fail or keep restarting", help)

    def mismatch(startup: Startup) -> Iterator[Finding]:
        if not startup.value("cgroupsPerQOS"):
            if off := startup.find("cgroupsPerQOS"):
                yield from without_pod_cgroups(off)
            return
        if cgroup_driver_of(startup, reported) == own:
            return
        written = startup.find("cgroupDriver")
        default = Related(kubelet.load.place_for_defaults, "sets no cgroupDriver")
        kubelets = lines((written, "the kubelet's driver")) or [default]
        severity = found.severity if written or kubelet.load.is_command_known else "warning"
        yield replace(found, severity=severity, related=(*kubelets, *related))

    # The oldest version never asks the runtime. If it agrees, and so does the runtime's answer, all do.
    oldest = startups_of(kubelet.load)[0]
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


def check_pause_image(node: RuntimeNode, kubelet: Kubelet, image: Traced | None) -> Iterator[Finding]:
    """Report a kubelet's flag that names another pause image than the runtime's `image`."""
    flag = kubelet.load.flag("--pod-infra-container-image")
    if not flag or not flag.value or not image or not image.value or flag.value == image.value:
        return
    found = finding(
        PAUSE_IMAGE_MISMATCH,
        node.origin(image),
        f"{node.runtime_name} starts each pod from {image.value}, although the kubelet's flag names "
        f"{flag.value}",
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
