"""CRI-O's OCI runtimes and their monitors: `ValidateRuntimes` and `TranslateMonitorFields` in pkg/config.

A fault in a runtime's table stops CRI-O only if that is the default runtime. Any other is dropped. But a
fault in the monitor of any runtime that is left stops CRI-O.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_VALUE, MISSING_DEFAULT_RUNTIME, NOT_CHECKED
from ..._model.errors import Origin
from ..._model.keys import quote
from ..._model.tree import Traced
from ...containerd._boot.programs import MISSING_PROGRAM
from ...containerd._boot.startup_files import UNUSABLE_FILE
from ...containerd._node.host import lines
from ..named_paths import ABSENT_PATH
from ..node import has_loaded
from .annotations import unknown_annotations
from .needs import json_fault
from .node import EXITS, CrioNode
from .programs import look_up
from .versions import CrioVersion

_TYPES = ("oci", "vm", "pod")
_SHIM_NAME = r"containerd-shim-[a-zA-Z0-9+-]+-v2"  # `RuntimeTypeVMBinaryPattern`
_INHERITED = ("runtime_path", "runtime_type", "runtime_config_path")
_DEFAULT_SLICE = "system.slice"
# Keys that only one type of runtime may set.
_ONLY_FOR = {"runtime_config_path": "vm", "no_sync_log": "oci", "stream_websockets": "pod"}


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
    yield from node.across_versions(lambda version: _check_all(node, version))


def _check_all(node: CrioNode, version: CrioVersion) -> Iterator[Finding]:
    tables = node.settings.runtimes(version.built_in_runtime)
    default = node.settings.default_runtime(version.built_in_runtime)
    if default.value not in tables:
        message = f"no file defines this default runtime, so {EXITS}"
        yield finding(
            MISSING_DEFAULT_RUNTIME, default.origin, message, "add its table to crio.runtime.runtimes"
        )
    for name, table in tables.items():
        program = name
        inherits = (
            version.inherits_runtimes and (switch := table.find("inherit_default_runtime")) and switch.value
        )
        if inherits and (parent := tables.get(default.value)):
            own = {key: traced for key, traced in table.children() if key not in _INHERITED}
            taken = {key: traced for key, traced in parent.children() if key in _INHERITED}
            table, program = table.holding(own | taken), default.value
        yield from _Runtime(node, version, name, table, default).check(program)


class _Runtime:
    """One runtime under one version. `default` is the setting that names the default runtime."""

    def __init__(
        self, node: CrioNode, version: CrioVersion, name: str, table: Traced, default: Traced
    ) -> None:
        self._node, self._version, self._name, self._table = node, version, name, table
        self._default = default if default.value == name else None
        self._type = kind.value if (kind := self._own("runtime_type")) else "oci"

    def _own(self, key: str) -> Traced | None:
        """A key of the runtime's table, unless it is empty."""
        found = self._table.find(key)
        return found if found and found.value else None

    def check(self, program: str) -> Iterator[Finding]:
        """`program` is what CRI-O looks for on its PATH if the table names no path."""
        if refusal := next(self._refusals(program), None):
            # CRI-O drops its built-in runtime on many a node, and nobody has asked for it there.
            if self._default or not self._table.is_built_in:
                yield self._with_fate(refusal, EXITS, "CRI-O drops it, and pods that ask for it fail")
            return
        for found in self._pod_failures():
            yield self._with_fate(found, "no pod can start", "pods that ask for it fail")
        if self._type == "oci":
            yield from self._check_conmon()
            yield from self._check_monitor_cgroup()

    def _with_fate(self, found: Finding, if_default: str, otherwise: str) -> Finding:
        if not self._default:
            return replace(found, message=f"{found.message}, so {otherwise}", severity="warning")
        related = (*found.related, *lines((self._default, "makes it the default runtime")))
        return replace(found, message=f"{found.message}, so {if_default}", severity="error", related=related)

    def _refusals(self, program: str) -> Iterator[Finding]:
        """Yield what `RuntimeHandler.Validate` refuses."""
        node, subject = self._node, f'runtime "{self._name}"'
        if self._type not in _TYPES:
            message = f"{subject} has the type {quote(self._type)}, which CRI-O lacks"
            help = f"write one of {', '.join(_TYPES)}"
            yield finding(BAD_VALUE, self._table.value["runtime_type"].origin, message, help)
        path = self._own("runtime_path")
        if not path or not node.kind(path.value):
            yield from look_up(node, subject, path or self._table, "runtime_path", None if path else program)
        if self._type == "vm" and not re.search(
            _SHIM_NAME, os.path.basename(path.value) if path else program
        ):
            message = f"{subject} has the type vm, but its program is not named containerd-shim-NAME-v2"
            yield finding(BAD_VALUE, (path or self._table).origin, message, "name the shim in runtime_path")
        for key, kind in _ONLY_FOR.items():
            if (given := self._own(key)) and self._type != kind:
                message = f"{subject} has {key}, which only the type {kind} may have"
                yield finding(BAD_VALUE, given.origin, message, f'remove it, or set runtime_type = "{kind}"')
        if (config := self._own("runtime_config_path")) and node.lacks(config.value):
            message = f"{subject} needs {config.value}, which does not exist"
            yield finding(ABSENT_PATH, config.origin, message, "put it there, or correct the path")
        for found in unknown_annotations(self._table, self._version):
            yield replace(found, message=f"in {subject}, {found.message}")
        if self._version.has_runtime_seccomp and (profile := self._own("seccomp_profile")):
            if node.lacks(profile.value):
                message = f"{subject} needs {profile.value}, which does not exist"
                yield finding(ABSENT_PATH, profile.origin, message, "put it there, or correct the path")
            elif fault := json_fault(node, profile.value):
                message = f"the seccomp profile of {subject} cannot be read: {fault.message}"
                yield finding(UNUSABLE_FILE, fault.origin, message, fault.help, lines((profile, "names it")))

    def _pod_failures(self) -> Iterator[Finding]:
        """Yield the programs that CRI-O does not miss until a pod needs them."""
        subject = f'runtime "{self._name}"'
        if path := self._own("runtime_path"):  # as it starts, CRI-O asks only whether the path exists
            yield from look_up(self._node, subject, path, "runtime_path")
        if self._type == "pod":
            monitor = self._own("monitor_path")
            program = None if monitor else "conmonrs"
            yield from look_up(self._node, subject, monitor or self._table, "monitor_path", program)

    def _monitor_setting(self, old_key: str, key: str) -> Traced | None:
        """A monitor's setting. The old key for all runtimes beats it, even if a flag gives the old key."""
        old = self._node.settings.get("runtime", old_key)
        return old if old.value else self._own(key)

    def _check_conmon(self) -> Iterator[Finding]:
        monitor, subject = self._monitor_setting("conmon", "monitor_path"), f'runtime "{self._name}"'
        if self._table.is_built_in:
            subject = f"the built-in {subject}"
        program = None if monitor else "conmon"
        for found in look_up(self._node, subject, monitor or self._table, "monitor_path", program):
            yield replace(found, message=f"{found.message}, so {EXITS}")

    def _check_monitor_cgroup(self) -> Iterator[Finding]:
        manager = self._node.settings.get("runtime", "cgroup_manager")
        given = self._monitor_setting("conmon_cgroup", "monitor_cgroup")
        cgroup = given.value if given else _DEFAULT_SLICE
        if manager.value == "cgroupfs":
            is_taken = cgroup == "pod" or (cgroup == _DEFAULT_SLICE and self._version.drops_default_slice)
            allowed = '"pod"'
        else:
            is_taken, allowed = cgroup == "pod" or cgroup.endswith(".slice"), '"pod" or a slice'
        if is_taken or (self._table.is_built_in and not self._default and not self._node.shows_programs):
            return
        message = f"under {manager.value}, conmon's cgroup must be {allowed}, and it is {cgroup}, so {EXITS}"
        if given:
            yield finding(
                BAD_VALUE, given.origin, message, 'write "pod"', lines((manager, "the cgroup manager"))
            )
        else:
            help = 'set conmon_cgroup = "pod" under [crio.runtime]'
            yield finding(BAD_VALUE, manager.origin, message, help)
