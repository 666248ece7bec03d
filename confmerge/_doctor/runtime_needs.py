"""What a runtime needs of the node beyond its programs: its base spec, its cgroups and its filesystem."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._host.files import Files
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.tree import Traced
from ..containerd._boot.oci_spec import lacks_mount_namespace
from ..containerd._boot.plugins import cri_snapshotter
from ..containerd._boot.programs import choice_of_default, option_of, runtimes_of
from ..containerd._boot.startup_files import UNUSABLE_FILE
from ..containerd._facts.plugins import RUNC_TYPES
from ..containerd._facts.releases import in_range
from ..containerd._facts.startup import LINUX_V1
from ..containerd._node.host import CGROUPS, has_cgroup_v1, path_to_open
from .kubelet_machine import MACHINE_MISMATCH
from .named_paths import ABSENT_PATH
from .node import ExaminedNode, has_loaded
from .running_parts import cgroup_tree, shows_cgroups

# The snapshotters that work only on the filesystem of their name.
_OF_A_FILESYSTEM = ("btrfs", "zfs")
_MOUNTS = "/proc/1/mounts"  # the node's own, also when a container reads it


@check(UNUSABLE_FILE, MACHINE_MISMATCH, ABSENT_PATH, subject="what the runtimes need", needs=has_loaded)
def check_runtime_needs(node: ExaminedNode) -> Iterator[Finding]:
    """Report what fails a runtime's pods. For a kubelet's default runtime, that is an error."""
    runtimes, default = runtimes_of(node.load)
    for name, runtime in runtimes.items():
        faults = [*_base_spec(node, runtime), *_cgroups(node, runtime)]
        faults += _filesystem(node, runtime, is_default=name == default)
        for found in faults:
            if name == default and node.serves_kubelet:
                message = f"{found.message}, so no pod can start"
                related = (*found.related, *choice_of_default(node.load))
                yield replace(found, severity="error", message=message, related=related)
            else:
                message = f'{found.message}, so pods that ask for "{name}" fail'
                yield replace(found, severity="warning", message=message)


def _base_spec(node: ExaminedNode, runtime: Traced) -> Iterator[Finding]:
    """`runtimeSpec` in internal/cri/server takes a base spec in place of its own, and merges nothing."""
    named = runtime.value["base_runtime_spec"]
    if not named.value or runtime.value["runtime_type"].value not in RUNC_TYPES:
        return
    path = path_to_open(named.value)
    if node.files.is_file(path) and lacks_mount_namespace(node.files.read(path).decode(errors="replace")):
        message = f"{path} replaces containerd's whole spec, and gives containers no mount namespace"
        help = "start from the output of `ctr oci spec`, and make your changes in that"
        yield finding(UNUSABLE_FILE, named.origin, message, help, [Related(Origin(path), "the spec")])


def _cgroups(node: ExaminedNode, runtime: Traced) -> Iterator[Finding]:
    kind, files = runtime.value["runtime_type"], node.files
    has_shim = kind.value == LINUX_V1 and in_range("-1.7", node.load.release.number)
    if has_shim and files.is_file(f"{CGROUPS}/cgroup.controllers"):
        message = f"{LINUX_V1} works only with cgroup v1, and the node has v2"
        yield finding(MACHINE_MISMATCH, kind.origin, message, 'write "io.containerd.runc.v2"')
    own = option_of(node.load, runtime, "ShimCgroup") if kind.value in RUNC_TYPES else None
    if own and own.value and isinstance(own.value, str) and shows_cgroups(files) and not has_cgroup_v1(files):
        path = cgroup_tree(files) + path_to_open(own.value)
        if node.kind(path) != "folder":
            message = f"the shim cannot join the cgroup {path}, which does not exist"
            yield finding(ABSENT_PATH, own.origin, message, "make it, or remove the option")


def _filesystem(node: ExaminedNode, runtime: Traced, *, is_default: bool) -> Iterator[Finding]:
    """Report a snapshotter whose filesystem is mounted nowhere. CRI's own counts for the default runtime."""
    named = runtime.find("snapshotter")
    if is_default and not (named and named.value):
        named = cri_snapshotter(node.load)
    if not named or named.value not in _OF_A_FILESYSTEM or node.load.find("proxy_plugins", named.value):
        return
    mounts = ""
    with suppress(OSError):  # a snapshot of its own, since mounts come and go with the pods
        mounts = Files(node.files.root).read(_MOUNTS).decode(errors="replace")
    if mounts and f" {named.value} " not in mounts:
        message = f"the {named.value} snapshotter needs its folder on {named.value}, and the node has none"
        yield finding(MACHINE_MISMATCH, named.origin, message, 'write "overlayfs"')
