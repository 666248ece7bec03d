"""The kubelet's settings against what /proc and /sys say of the machine.

Follows `NewContainerManager` and `setupNode` in pkg/kubelet/cm/container_manager_linux.go, and
`validateNodeAllocatable` beside them. What the root does not show is not judged.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction

from .._checks.findings import Finding
from .._formats.quantities import parse_quantity
from .._host.disks import filesystem_bytes
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.tree import Traced
from ..containerd._node.host import CGROUPS, has_cgroup_v1, lines
from .kubelet_start import EXITS, KubeletStart
from .named_paths import ABSENT_PATH
from .running_parts import cgroup_tree, shows_cgroups

SWAP_ON = Code(
    "swap-on",
    "error",
    "The kubelet does not start, since `/proc/swaps` lists a device and `failSwapOn` is not false.",
)
CGROUP_V1 = Code(
    "cgroup-v1",
    "error",
    "The node has cgroup v1, which the kubelet refuses: with `failCgroupV1`, which is true by default from "
    "1.35, with `LimitedSwap`, or with `singleProcessOOMKill: false`.",
)
MACHINE_MISMATCH = Code(
    "machine-mismatch",
    "error",
    "The machine lacks what the settings ask for. The kubelet exits without its reserved CPUs, memory, disk "
    "or NUMA nodes, the kernel settings of `protectKernelDefaults`, or the memory controller. A runtime "
    "needs cgroup v1 for `io.containerd.runtime.v1.linux`, and btrfs or zfs for the snapshotter of that "
    "name; unless it is the default runtime, that is a warning.",
)


# What `setupKernelTunables` wants. With protectKernelDefaults, it refuses to set them itself.
_KERNEL_SETTINGS = {
    "vm.overcommit_memory": "1",
    "vm.panic_on_oom": "0",
    "kernel.panic": "10",
    "kernel.panic_on_oops": "1",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.keys.root_maxbytes": "25000000",
}
_MOST_CPUS = 1 << 16  # more than any kernel has; it keeps a mistyped range from filling the memory
_TO_CGROUP_V2 = "boot the node with systemd.unified_cgroup_hierarchy=1"


def swap(start: KubeletStart) -> Iterator[Finding]:
    if start.value("failSwapOn") and "\n" in start.around.text("/proc/swaps"):  # its first line is a header
        message = "swap is on, and the kubelet then refuses to start"
        help = "run `swapoff -a` and take swap out of /etc/fstab, or set failSwapOn: false"
        related = [Related(start.origin(start.find("failSwapOn")), "failSwapOn is not false")]
        yield start.fault(SWAP_ON, Origin("/proc/swaps"), message, help, related, about="swapoff")


def cgroup_version(start: KubeletStart) -> Iterator[Finding]:
    if not has_cgroup_v1(start.disk):
        yield from _controllers(start)
        return
    if start.value("failCgroupV1"):
        message = f"the node has cgroup v1, and failCgroupV1 is true, so {EXITS}"
        help = f"{_TO_CGROUP_V2}, or set failCgroupV1: false"
        yield start.fault(CGROUP_V1, start.origin(start.find("failCgroupV1")), message, help)
    needing_v2 = []
    if (
        start.minor >= 30
        and start.gate("NodeSwap")
        and start.value("memorySwap", "swapBehavior") == "LimitedSwap"
    ):
        needing_v2.append(("LimitedSwap", start.find("memorySwap", "swapBehavior")))
    if (kills_one := start.find("singleProcessOOMKill")) and kills_one.value is False:
        needing_v2.append(("singleProcessOOMKill: false", kills_one))
    for name, traced in needing_v2:
        message = f"{name} needs cgroup v2, and the node has v1, so {EXITS}"
        yield start.fault(CGROUP_V1, start.origin(traced), message, f"remove it, or {_TO_CGROUP_V2}")


def _controllers(start: KubeletStart) -> Iterator[Finding]:
    """Report a kernel without the memory controller, as a Raspberry Pi's is by default."""
    path = f"{CGROUPS}/cgroup.controllers"
    controllers = start.around.text(path).split()
    if (
        shows_cgroups(start.disk)
        and controllers
        and "memory" not in controllers
        and start.value("cgroupsPerQOS")
    ):
        message = f"the kernel's memory controller is off, so {EXITS}"
        help = "boot the node with cgroup_enable=memory"
        yield start.fault(MACHINE_MISMATCH, Origin(path), message, help)


def named_cgroups(start: KubeletStart) -> Iterator[Finding]:
    """The kubelet makes neither its `cgroupRoot`, nor a reserved cgroup whose limits it is to enforce."""
    if not shows_cgroups(start.disk):
        return
    is_systemd = start.cgroup_driver == "systemd"
    needed: list[tuple[Traced, list[str]]] = []
    if start.value("cgroupsPerQOS") and (root := start.setting("cgroupRoot")):
        needed.append((root, root.value.split("/")))
    for owner in ("kube", "system"):
        is_enforced = any(kind.startswith(owner) for kind in start.value("enforceNodeAllocatable") or ())
        if is_enforced and (named := start.setting(f"{owner}ReservedCgroup")):
            parts = named.value.rstrip("/").split("/")
            # `ParseSystemdToCgroupName` reads the last part as the name of a slice.
            needed.append((named, parts[-1].removesuffix(".slice").split("-") if is_systemd else parts))
    for traced, parts in needed:
        names = [part.replace("\0", "\\0") for part in parts if part]
        path = "/".join([cgroup_tree(start.disk), *(_slices(names) if is_systemd else names)])
        if start.around.kind(path) != "folder":
            message = f"the cgroup {path} does not exist, so {EXITS}"
            help = "make it before the kubelet starts, or correct the name"
            if is_systemd:
                help += "; the systemd driver adds .slice to each part"
            yield start.fault(ABSENT_PATH, traced.origin, message, help, about=names[-1])


def _slices(names: list[str]) -> list[str]:
    """The folders of a cgroup under the systemd driver, as `ToSystemd` names them: a.slice/a-b.slice."""
    escaped = [name.replace("-", "_") for name in names]
    return ["-".join(escaped[: depth + 1]) + ".slice" for depth in range(len(escaped))]


def kernel_settings(start: KubeletStart) -> Iterator[Finding]:
    if not (protects := start.setting("protectKernelDefaults")):
        return
    wrong = [
        f"{name}={wanted}"
        for name, wanted in _KERNEL_SETTINGS.items()
        if start.around.text(f"/proc/sys/{name.replace('.', '/')}") not in ("", wanted)
    ]
    if wrong:
        message = f"with protectKernelDefaults, {EXITS} unless the kernel has {', '.join(wrong)}"
        help = "set them in /etc/sysctl.d, and run `sysctl --system`"
        yield start.fault(MACHINE_MISMATCH, protects.origin, message, help, about="sysctl")


def cpus_in(text: object) -> set[int]:
    """The numbers in a list such as `0-3,8`. Empty for anything else."""
    spans = [re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part) for part in str(text).split(",")]
    numbers: set[int] = set()
    for span in spans:
        if not span:
            return set()
        first, last = int(span[1]), int(span[2] or span[1])
        numbers.update(range(first, min(last, first + _MOST_CPUS) + 1))
    return numbers


def online_cpus(start: KubeletStart) -> set[int]:
    return cpus_in(start.around.text("/sys/devices/system/cpu/online"))


def reserved_hardware(start: KubeletStart) -> Iterator[Finding]:
    """Report reserved CPUs and NUMA nodes that the machine does not have."""
    reserved, online = start.setting("reservedSystemCPUs"), online_cpus(start)
    if reserved and online and (absent := cpus_in(reserved.value) - online):
        message = f"the machine has no CPU {min(absent)} to reserve, so {EXITS}"
        yield start.fault(MACHINE_MISMATCH, reserved.origin, message, "name only CPUs that `lscpu` lists")
    nodes, memory = (
        cpus_in(start.around.text("/sys/devices/system/node/online")),
        start.setting("reservedMemory"),
    )
    if nodes and memory and start.value("memoryManagerPolicy") == "Static":
        for item in memory.value:
            if (number := item.find("numaNode")) and number.value not in nodes:
                message = f"the machine has no NUMA node {number.value} to reserve memory on, so {EXITS}"
                yield start.fault(MACHINE_MISMATCH, number.origin, message, "name a node that `lscpu` lists")


def capacity(start: KubeletStart) -> Iterator[Finding]:
    """Report reservations that, with the hard eviction threshold, are more than the machine has."""
    memory = re.search(r"(?m)^MemTotal: +([0-9]{1,18}) kB", start.around.text("/proc/meminfo"))
    has_disk = start.around.is_booted and start.disk.is_folder(start.root_folder)
    counts_disk = has_disk and (start.minor < 25 or start.value("localStorageCapacityIsolation"))
    # reservedSystemCPUs takes the place of the other reservations of CPU.
    cpus = 0 if start.value("reservedSystemCPUs") else len(online_cpus(start))
    resources = (
        ("cpu", "", cpus),
        ("memory", "memory.available", int(memory[1]) * 1024 if memory else 0),
        (
            "ephemeral-storage",
            "nodefs.available",
            counts_disk and filesystem_bytes(start.disk, start.root_folder),
        ),
    )
    for resource, signal, total in resources:
        keys = [("kubeReserved", resource), ("systemReserved", resource)]
        if signal and not start.flag("--experimental-allocatable-ignore-eviction"):
            keys.append(("evictionHard", signal))
        amounts = {key: _amount(start.value(key[0]), key[1], total) for key in keys}
        if total and sum(amounts.values()) > total:
            largest, *others = sorted(amounts, key=lambda key: -amounts[key])
            size = f"{total} CPUs" if resource == "cpu" else f"{total >> 20} MiB"
            message = f"more {resource} is held back than the machine's {size}, so {EXITS}"
            related = lines(*((start.find(*key), "this counts too") for key in others))
            origin = start.origin(start.find(*largest))
            yield start.fault(MACHINE_MISMATCH, origin, message, "hold back less, or check the unit", related)


def _amount(table: dict[str, str] | None, name: str, total: int) -> Fraction:
    """A quantity, or a percentage of `total`. `100%` switches a threshold off."""
    text = (table or {}).get(name, "")
    if text.endswith("%"):
        share = parse_quantity(text[:-1]) or Fraction(0)
        return share * total / 100 if share < 100 else Fraction(0)
    return parse_quantity(text) or Fraction(0)
