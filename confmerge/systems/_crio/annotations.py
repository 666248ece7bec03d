"""The names that `allowed_annotations` may list: `AllAllowedAnnotations` in pkg/annotations."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_VALUE
from ..._model.keys import quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .versions import MINORS, CrioVersion

# Patch releases gain names too, so these are the names of all versions together.
_BEFORE_CRIO_IO = """
    cgroup2-mount-hierarchy-rw cpu-c-states cpu-freq-governor cpu-load-balancing cpu-quota cpu-shared devices
    disable-fips irq-load-balancing link-logs platform-runtime-path pod-linux-overhead pod-linux-resources
    seccomp-notifier-action seccomp-profile shm-size skip-gomaxprocs spoofed try-skip-volume-selinux-label
    umask unified-cgroup userns-mode
"""
_AFTER_CRI_O = """
    Devices DisableFIPS LinkLogs PlatformRuntimePath PodLinuxOverhead PodLinuxResources ShmSize Spoofed
    TrySkipVolumeSELinuxLabel UnifiedCgroup cgroup2-mount-hierarchy-rw seccompNotifierAction umask userns-mode
"""
_OTHERS = """
    bundle io.containers.trace-syscall io.kubernetes.cri.container-type io.kubernetes.cri.rdt-class
    module.wasm.image/variant org.criu.config org.opencontainers.image.stopSignal org.systemd.property.
    run.oci. seccomp-profile.kubernetes.cri-o.io stop
"""
_KNOWN = [
    *(f"{name}.crio.io" for name in _BEFORE_CRIO_IO.split()),
    *(f"io.kubernetes.cri-o.{name}" for name in _AFTER_CRI_O.split()),
    *_OTHERS.split(),
]


def unknown_annotations(table: Traced, version: CrioVersion) -> Iterator[Finding]:
    """Report names in a runtime's or a workload's list that CRI-O refuses. A later version may know more."""
    listed = table.find("allowed_annotations")
    for item in listed.value if listed and version.minor <= MINORS[-1] else ():
        if item.value not in _KNOWN:
            near = nearest_name(item.value, _KNOWN, 0.85)
            help = f"did you mean {near}?" if near else "remove it; the list takes only CRI-O's own names"
            yield finding(BAD_VALUE, item.origin, f"{quote(item.value)} is no annotation of CRI-O's", help)
