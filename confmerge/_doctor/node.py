"""One node under one containerd release, which is what each of doctor's checks is given."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from .._checks.findings import Finding
from .._model.errors import ConfigError
from .._model.sources import Source
from .._model.tree import Traced
from ..containerd._boot.programs import option_of, reported_cgroup_driver, runtimes_of
from ..containerd._checks.needs import is_read_whole, misses_an_import
from ..containerd._facts.distros import template_of
from ..containerd._load.load import ContainerdLoad
from ..containerd._load.versions import UNSUPPORTED_VERSION, VERSION_ABOVE_MAIN
from ..containerd._node.addresses import may_show_daemon
from ..containerd._node.discovery import Launch
from ..containerd._node.host import LoadOnNode
from ..systems._kubelet.on_node import Kubelet
from .runtime_node import RunningRuntime, RuntimeNode


class ExaminedNode(LoadOnNode, RuntimeNode):
    """containerd's load, together with the node's kubelet."""

    runtime = runtime_name = "containerd"
    restart_help = "then restart containerd, as `confmerge sync --restart COMMAND` does"
    load: ContainerdLoad
    release_name: str

    def __init__(
        self,
        load: ContainerdLoad,
        launch: Launch,
        kubelet: Kubelet | None,
        gaps: Sequence[Finding],
        *,
        asks_daemon: bool,
    ) -> None:
        LoadOnNode.__init__(self, load, launch)
        RuntimeNode.__init__(self, kubelet, gaps, asks_daemon=asks_daemon)

    @cached_property
    def template(self) -> Source | None:
        """The template from which the distribution makes the main file. If unreadable, it has no text."""
        distro = self.launch.distro
        if not distro or not (path := template_of(distro, self.files, self.load.release)):
            return None
        try:
            return self.read_text(path)
        except OSError:
            return Source(path)

    @property
    def is_loaded(self) -> bool:
        load, refusals = self.load, (UNSUPPORTED_VERSION, VERSION_ABOVE_MAIN)
        is_refused = any(fault.code in refusals for fault in load.record.faults)
        return is_read_whole(load) and not misses_an_import(load) and not is_refused

    @property
    def socket(self) -> Traced:
        return self.in_force("address")

    @property
    def reported_cgroup_driver(self) -> str | None:
        return reported_cgroup_driver(self.load)

    @property
    def words_of_other_runtimes(self) -> set[str]:
        """The types and programs of the runtimes other than the default one."""
        runtimes, default = runtimes_of(self.load) if self.is_loaded else ({}, "")
        names = {
            name: {
                traced.value
                for traced in (runtime.find("runtime_type"), option_of(self.load, runtime, "BinaryName"))
                if traced and traced.value and isinstance(traced.value, str)
            }
            for name, runtime in runtimes.items()
        }
        return set().union(*names.values()) - names.get(default, set()) - {"runc"}

    @cached_property
    def may_be_running(self) -> bool:
        """False if the root has no place for a socket of containerd or systemd, so nothing can be asked."""
        try:
            return may_show_daemon(self.load) or self.is_live
        except (OSError, ConfigError):
            return True  # the checks that ask will report the failure

    def running(self) -> RunningRuntime:
        from ..containerd._node.running import Running

        return Running(self.load)

    @property
    def serves_kubelet(self) -> bool:
        """Whether a kubelet uses this containerd. On a distribution, one always does."""
        return bool(self.launch.distro or (self.kubelet and not self.kubelet.other_runtime))


def has_loaded(node: RuntimeNode) -> bool:
    """`RuntimeNode.is_loaded`, in the form that a check's `needs` takes."""
    return node.is_loaded
