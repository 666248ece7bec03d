"""Checks of the kubelet, above all of the settings on which it must agree with containerd."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import NOT_CHECKED
from .._host.packages import installed_version
from .._model.codes import Code
from .._model.errors import Origin
from .._model.keys import format_key
from .._model.tree import Traced
from ..containerd._boot.programs import cgroup_driver_switch, runtimes_of
from ..containerd._facts.plugins import IMAGES, RUNC_TYPES, RUNTIMES
from ..containerd._facts.releases import in_range
from ..containerd._facts.startup import LINUX_V1
from ..containerd._load.load import ContainerdLoad
from ..containerd._load.shared_tables import spelling_for
from ..containerd._node.discovery import find_program
from ..containerd._node.host import lines
from ..systems._kubelet.on_node import Kubelet, socket_path
from .named_paths import absent_file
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
    "neither dpkg nor the feature gate shows whether the kubelet asks.",
)
PAUSE_IMAGE_MISMATCH = Code(
    "pause-image-mismatch",
    "warning",
    "The kubelet's `--pod-infra-container-image` names another registry, while containerd still takes its "
    "sandbox image from Kubernetes' own registry. Any other difference between the two images is a note.",
)
SWAP_ON = Code(
    "swap-on",
    "warning",
    "The kubelet does not start, since `/proc/swaps` lists a device and `failSwapOn` is not false.",
)


_USUAL_SOCKET = "/run/containerd/containerd.sock"


@check(
    KUBELET_WITHOUT_CRI,
    KUBELET_SOCKET,
    CGROUP_DRIVER_MISMATCH,
    PAUSE_IMAGE_MISMATCH,
    SWAP_ON,
    NOT_CHECKED,
    subject="the kubelet",
    needs=has_loaded,
)
def check_kubelet(node: ExaminedNode) -> Iterator[Finding]:
    """Report the kubelet's own faults, and where its settings do not fit containerd's or the node."""
    kubelet, distro, disabled = node.kubelet, node.launch.distro, node.load.cri_disabled_by
    if disabled and node.serves_kubelet:
        message = "this disables CRI, through which the kubelet reaches containerd, so the kubelet exits"
        help = "take it out of disabled_plugins; Docker's package of containerd comes with this line"
        yield finding(KUBELET_WITHOUT_CRI, disabled.origin, message, help)
    if not kubelet:
        message = "no kubelet's files were read, so nothing was compared with its settings"
        help = "under a root, mount /var/lib/kubelet too"
        if distro:
            message, help = f"{distro.name} configures its kubelet, which was not looked at", "nothing to do"
        yield finding(NOT_CHECKED, Origin(distro.main if distro else "kubelet.service"), message, help)
        return
    node.sources += kubelet.sources
    yield from kubelet.findings
    if not kubelet.is_command_known:
        message = "no unit shows the kubelet's command line, so only its usual files were read"
        yield finding(NOT_CHECKED, Origin("kubelet.service"), message, "under a root, mount /etc and /usr")
    if kubelet.load and kubelet.load.record.faults:
        return
    if not distro:
        yield from _check_socket(node, kubelet)
    if node.serves_kubelet and not disabled:
        for found in [*_check_cgroup_driver(node, kubelet), *_check_pause_image(node, kubelet)]:
            # A distribution runs its own kubelet, so the files may be left over from an earlier install.
            yield replace(found, severity="note") if distro else found
    yield from _check_swap(node, kubelet)
    yield from _check_paths(node, kubelet)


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
        found = finding(
            KUBELET_SOCKET,
            endpoint.origin if endpoint else node.origin(address),
            f"the kubelet connects to {wanted}, but containerd listens on {address.value}",
            f"give the kubelet containerRuntimeEndpoint: unix://{address.value}, or change its flag",
            lines((address, "containerd's socket")) if endpoint else (),
        )
        # If the command line is not known, a flag that we cannot see may name the right socket.
        yield found if endpoint or kubelet.is_command_known else replace(found, severity="warning")


def _check_cgroup_driver(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet and a default runtime that use different cgroup drivers."""
    load = node.load
    runtimes, name = runtimes_of(load)
    if not (runtime := runtimes.get(name)):
        return
    if runtime.value["runtime_type"].value not in (*RUNC_TYPES, LINUX_V1):
        return
    switch = cgroup_driver_switch(load, runtime)
    driver = kubelet.setting("cgroup-driver", "cgroupDriver")
    kubelet_driver = driver.value if driver else "cgroupfs"
    runtime_driver = "systemd" if switch and switch.value is True else "cgroupfs"
    asks = _asks_the_runtime(node, kubelet)
    if runtime_driver == kubelet_driver or asks:
        return
    message = (
        f'the kubelet uses the {kubelet_driver} cgroup driver, but runtime "{name}" uses {runtime_driver}'
    )
    if runtime_driver == "cgroupfs":
        help = _how_to_use_systemd(load, name, runtime)
    else:
        help = "give the kubelet cgroupDriver: systemd"
    origin = node.origin(switch if switch and not switch.is_built_in else runtime)
    related = lines((driver, "the kubelet's driver"))
    found = finding(
        CGROUP_DRIVER_MISMATCH, origin, f"{message}, so pods fail or keep restarting", help, related
    )
    if asks is None:
        message += (
            "; that does no harm from kubelet 1.31, which asks the runtime, and its version is not known"
        )
        yield replace(found, severity="note", message=message)
    else:
        yield found if driver or kubelet.is_command_known else replace(found, severity="warning")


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


def _asks_the_runtime(node: ExaminedNode, kubelet: Kubelet) -> bool | None:
    """Whether the kubelet takes its cgroup driver from containerd. None if that is not known.

    containerd answers CRI's `RuntimeConfig` from 2.0, and the kubelet asks by default from 1.31.
    """
    if in_range("-1.7", node.load.release.number):
        return False
    if (gate := kubelet.feature_gate("KubeletCgroupDriverFromCRI")) is not None:
        return gate
    minor = re.match(r"1\.(\d{1,3})\b", installed_version(node.files, "kubelet") or "")
    return int(minor[1]) >= 31 if minor else None


def _check_pause_image(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report a kubelet's flag that names another pause image than containerd uses."""
    flag = kubelet.flag("pod-infra-container-image")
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


def _check_paths(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report files and sockets that the kubelet's settings name, and that are not there."""
    named = {
        "no pod can start": kubelet.setting("resolv-conf", "resolvConf"),
        "the kubelet exits": kubelet.flag("client-ca-file")
        or kubelet.key("authentication", "x509", "clientCAFile"),
    }
    for consequence, traced in named.items():
        if traced and str(traced.value).startswith("/") and node.is_live:
            yield from absent_file(node, traced.origin, traced.value, consequence)
    # The kubelet may get images from another program than containerd, such as stargz's proxy.
    if (images := kubelet.setting("image-service-endpoint", "imageServiceEndpoint")) and node.is_live:
        yield from absent_file(
            node, images.origin, node.real_socket(socket_path(images.value)), "the kubelet exits"
        )


def _check_swap(node: ExaminedNode, kubelet: Kubelet) -> Iterator[Finding]:
    """Report swap that is on, unless the kubelet is set to tolerate it."""
    if not kubelet.is_command_known or not node.files.is_file("/proc/swaps"):
        return
    flags = [
        word.value.partition("=")[2] for word in kubelet.arguments if word.value.startswith("--fail-swap-on")
    ]
    key = kubelet.key("failSwapOn")
    tolerates = flags[-1].lower() in ("0", "f", "false") if flags else bool(key and key.value is False)
    if not tolerates and node.files.read("/proc/swaps").strip().count(b"\n"):
        message = "swap is on, and the kubelet then refuses to start"
        help = "run `swapoff -a` and take swap out of /etc/fstab, or set failSwapOn: false"
        yield finding(SWAP_ON, Origin("/proc/swaps"), message, help)
