"""CRI-O's OCI runtimes and their monitors: `ValidateRuntimes` and `TranslateMonitorFields` in pkg/config.

A fault in a runtime's table stops CRI-O only if that is the default runtime. Any other is dropped. But a
fault in the monitor of any runtime that is left stops CRI-O.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_VALUE, MISSING_DEFAULT_RUNTIME
from ..._model.errors import Related
from ..._model.keys import quote
from ..._model.tree import Traced
from .annotations import unknown_annotations
from .load import EXITS, CrioLoad
from .settings import CrioSettings
from .versions import MINORS, CrioVersion, packaged_crio

_TYPES = ("oci", "vm", "pod")
_SHIM_NAME = r"containerd-shim-[a-zA-Z0-9+-]+-v2"  # `RuntimeTypeVMBinaryPattern`
_INHERITED = ("runtime_path", "runtime_type", "runtime_config_path")
_DEFAULT_SLICE = "system.slice"
# Keys that only one type of runtime may set.
_ONLY_FOR = {"runtime_config_path": "vm", "no_sync_log": "oci", "stream_websockets": "pod"}


@check(MISSING_DEFAULT_RUNTIME, BAD_VALUE, needs=is_sound)
def check_runtime_tables(load: CrioLoad) -> Iterator[Finding]:
    """Report what the files alone show of the runtimes, for the packaged version or else the newest."""
    installed = packaged_crio(load.files) if load.service else None
    version = installed.candidates[0] if installed else CrioVersion(MINORS[-1])
    return Runtimes(CrioSettings(load), version, is_whole=load.is_whole).findings()


class Runtime:
    """One runtime's table. `program` is what CRI-O looks for on its PATH if the table names no path."""

    def __init__(self, name: str, table: Traced, program: str) -> None:
        self.name, self.table, self.program = name, table, program
        self.subject = f'runtime "{name}"'
        self.type = kind.value if (kind := self.own("runtime_type")) else "oci"

    def own(self, key: str) -> Traced | None:
        """A key of the runtime's table, unless it is empty."""
        found = self.table.find(key)
        return found if found and found.value else None


class Runtimes:
    """The rules for the runtimes under one version. `doctor` adds those that need the node's programs.

    Without `is_whole`, another file may define the default runtime or choose the cgroup manager.
    """

    def __init__(self, settings: CrioSettings, version: CrioVersion, *, is_whole: bool = True) -> None:
        self._settings, self.version, self._is_whole = settings, version, is_whole
        self._tables = settings.runtimes(version.built_in_runtime)
        self._default = settings.default_runtime(version.built_in_runtime)

    def findings(self) -> Iterator[Finding]:
        if self._is_whole and self._default.value not in self._tables:
            message = f"no file defines this default runtime, so {EXITS}"
            help = "add its table to crio.runtime.runtimes"
            yield finding(MISSING_DEFAULT_RUNTIME, self._default.origin, message, help)
        for name in self._tables:
            yield from self._check(self._runtime(name))
        for _, workload in self._settings.get("runtime", "workloads").children():
            for found in unknown_annotations(workload, self.version):
                yield replace(found, message=f"{found.message}, so {EXITS}")

    def _runtime(self, name: str) -> Runtime:
        """A runtime with what it inherits from the default runtime."""
        table, parent = self._tables[name], self._tables.get(self._default.value)
        switch = table.find("inherit_default_runtime")
        if not (self.version.inherits_runtimes and switch and switch.value and parent):
            return Runtime(name, table, name)
        own = {key: traced for key, traced in table.children() if key not in _INHERITED}
        taken = {key: traced for key, traced in parent.children() if key in _INHERITED}
        return Runtime(name, table.holding(own | taken), self._default.value)

    def _check(self, runtime: Runtime) -> Iterator[Finding]:
        # CRI-O drops its built-in runtime on many a node, and nobody has asked for it there.
        is_wanted = runtime.name == self._default.value or not runtime.table.is_built_in
        if refusal := next(self.refusals(runtime), None):
            if is_wanted:
                yield self._with_fate(
                    runtime, refusal, EXITS, "CRI-O drops it, and pods that ask for it fail"
                )
            return
        for found in self.pod_failures(runtime):
            yield self._with_fate(runtime, found, "no pod can start", "pods that ask for it fail")
        if runtime.type == "oci":
            yield from self.monitor_faults(runtime, is_wanted)

    def _with_fate(self, runtime: Runtime, found: Finding, if_default: str, otherwise: str) -> Finding:
        if runtime.name != self._default.value:
            return replace(found, message=f"{found.message}, so {otherwise}", severity="warning")
        related = (*found.related, *_line_of(self._default, "makes it the default runtime"))
        return replace(found, message=f"{found.message}, so {if_default}", severity="error", related=related)

    def refusals(self, runtime: Runtime) -> Iterator[Finding]:
        """Yield what `RuntimeHandler.Validate` refuses."""
        subject, path = runtime.subject, runtime.own("runtime_path")
        if runtime.type not in _TYPES:
            message = f"{subject} has the type {quote(runtime.type)}, which CRI-O lacks"
            help = f"write one of {', '.join(_TYPES)}"
            yield finding(BAD_VALUE, runtime.table.value["runtime_type"].origin, message, help)
        program = os.path.basename(path.value) if path else runtime.program
        if runtime.type == "vm" and not re.search(_SHIM_NAME, program):
            message = f"{subject} has the type vm, but its program is not named containerd-shim-NAME-v2"
            yield finding(BAD_VALUE, (path or runtime.table).origin, message, "name the shim in runtime_path")
        for key, kind in _ONLY_FOR.items():
            if (given := runtime.own(key)) and runtime.type != kind:
                message = f"{subject} has {key}, which only the type {kind} may have"
                yield finding(BAD_VALUE, given.origin, message, f'remove it, or set runtime_type = "{kind}"')
        for found in unknown_annotations(runtime.table, self.version):
            yield replace(found, message=f"in {subject}, {found.message}")

    def pod_failures(self, runtime: Runtime) -> Iterator[Finding]:
        """Yield the faults that CRI-O does not meet until a pod needs the runtime. The files show none."""
        yield from ()

    def monitor_faults(self, runtime: Runtime, is_sure_to_stay: bool) -> Iterator[Finding]:
        """Yield the faults of conmon's settings, if CRI-O is sure not to drop the runtime before."""
        manager = self._settings.get("runtime", "cgroup_manager")
        given = self.monitor_setting(runtime, "conmon_cgroup", "monitor_cgroup")
        cgroup = given.value if given else _DEFAULT_SLICE
        if manager.value == "cgroupfs":
            is_taken = cgroup == "pod" or (cgroup == _DEFAULT_SLICE and self.version.drops_default_slice)
            allowed = '"pod"'
        else:
            is_taken, allowed = cgroup == "pod" or cgroup.endswith(".slice"), '"pod" or a slice'
        if is_taken or not is_sure_to_stay or not (given or self._is_whole):
            return
        message = f"under {manager.value}, conmon's cgroup must be {allowed}, and it is {cgroup}, so {EXITS}"
        if given:
            yield finding(
                BAD_VALUE, given.origin, message, 'write "pod"', _line_of(manager, "the cgroup manager")
            )
        else:
            help = 'set conmon_cgroup = "pod" under [crio.runtime]'
            yield finding(BAD_VALUE, manager.origin, message, help)

    def monitor_setting(self, runtime: Runtime, old_key: str, key: str) -> Traced | None:
        """A monitor's setting. The old key for all runtimes beats it, even if a flag gives the old key."""
        old = self._settings.get("runtime", old_key)
        return old if old.value else runtime.own(key)


def _line_of(setting: Traced, text: str) -> list[Related]:
    """The line of a setting, or nothing if the setting has its default."""
    return [Related(setting.origin, text)] if setting.origin.line else []
