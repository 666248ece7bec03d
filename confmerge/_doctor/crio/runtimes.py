"""CRI-O's OCI runtimes on their node: the programs and files that each one and its monitor need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_VALUE, MISSING_DEFAULT_RUNTIME, NOT_CHECKED
from ..._model.errors import Origin
from ...containerd._boot.programs import MISSING_PROGRAM
from ...containerd._boot.startup_files import UNUSABLE_FILE
from ...containerd._node.host import lines
from ...systems._crio.load import EXITS
from ...systems._crio.runtimes import Runtime, Runtimes
from ...systems._crio.versions import CrioVersion
from ..named_paths import ABSENT_PATH
from ..node import has_loaded
from .needs import json_fault
from .node import CrioNode
from .programs import look_up


@check(
    MISSING_DEFAULT_RUNTIME,
    MISSING_PROGRAM,
    BAD_VALUE,
    ABSENT_PATH,
    UNUSABLE_FILE,
    NOT_CHECKED,
    subject="CRI-O's runtimes",
    needs=has_loaded,
)
def check_runtimes(node: CrioNode) -> Iterator[Finding]:
    """Report each runtime that CRI-O drops, that stops CRI-O, or that cannot start a pod."""
    if not node.shows_programs:
        message = (
            "no folder of CRI-O's PATH is there, so runtimes, conmon and CNI plugins were not looked for"
        )
        yield finding(NOT_CHECKED, Origin("/usr/bin"), message, "mount the whole host at the root")
    yield from node.across_versions(lambda version: _RuntimesOnNode(node, version).findings())


class _RuntimesOnNode(Runtimes):
    """The rules of `check`, and those that need the rest of the node."""

    def __init__(self, node: CrioNode, version: CrioVersion) -> None:
        super().__init__(node.settings, version)
        self._node = node

    def refusals(self, runtime: Runtime) -> Iterator[Finding]:
        yield from super().refusals(runtime)
        node, subject, path = self._node, runtime.subject, runtime.own("runtime_path")
        if not path:
            yield from look_up(node, subject, runtime.table, "runtime_path", runtime.program)
        elif not node.kind(path.value):
            yield from look_up(node, subject, path, "runtime_path")
        if (config := runtime.own("runtime_config_path")) and node.lacks(config.value):
            message = f"{subject} needs {config.value}, which does not exist"
            yield finding(ABSENT_PATH, config.origin, message, "put it there, or correct the path")
        if self.version.has_runtime_seccomp and (profile := runtime.own("seccomp_profile")):
            if node.lacks(profile.value):
                message = f"{subject} needs {profile.value}, which does not exist"
                yield finding(ABSENT_PATH, profile.origin, message, "put it there, or correct the path")
            elif fault := json_fault(node, profile.value):
                message = f"the seccomp profile of {subject} cannot be read: {fault.message}"
                yield finding(UNUSABLE_FILE, fault.origin, message, fault.help, lines((profile, "names it")))

    def pod_failures(self, runtime: Runtime) -> Iterator[Finding]:
        """Yield the programs that CRI-O does not miss until a pod needs them."""
        if path := runtime.own("runtime_path"):  # as it starts, CRI-O asks only whether the path exists
            yield from look_up(self._node, runtime.subject, path, "runtime_path")
        if runtime.type == "pod":
            monitor = runtime.own("monitor_path")
            program = None if monitor else "conmonrs"
            yield from look_up(self._node, runtime.subject, monitor or runtime.table, "monitor_path", program)

    def monitor_faults(self, runtime: Runtime, is_sure_to_stay: bool) -> Iterator[Finding]:
        monitor = self.monitor_setting(runtime, "conmon", "monitor_path")
        subject = f"the built-in {runtime.subject}" if runtime.table.is_built_in else runtime.subject
        program = None if monitor else "conmon"
        for found in look_up(self._node, subject, monitor or runtime.table, "monitor_path", program):
            yield replace(found, message=f"{found.message}, so {EXITS}")
        yield from super().monitor_faults(runtime, is_sure_to_stay or self._node.shows_programs)
