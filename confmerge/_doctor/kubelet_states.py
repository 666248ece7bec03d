"""The state files of the kubelet's CPU manager and memory manager.

Follows `restoreState` in pkg/kubelet/cm/cpumanager/state and memorymanager/state, and `validateState` in
cpumanager/policy_static.go. The kubelet exits if it cannot take a file up again, and never replaces one.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._checks.findings import Finding
from .._model.codes import Code
from .._model.errors import Origin
from .._model.frozen import replace
from ..systems._kubelet.homes import STATE_FILES
from .kubelet_machine import cpus_in, online_cpus
from .kubelet_start import EXITS, KubeletStart

STALE_STATE = Code(
    "stale-state",
    "error",
    "The kubelet exits, since `cpu_manager_state` or `memory_manager_state` is damaged, or was saved under "
    "another policy, other reserved CPUs or another set of CPUs.",
    help="drain the node, stop the kubelet, and delete that file",
)


_LAST_KNOWN_CHECKSUM = 34  # the last minor version whose checksum is known to be `_checksum`


def manager_states(start: KubeletStart) -> Iterator[Finding]:
    for key, name in STATE_FILES.items():
        path = f"{start.root_folder}/{name}"
        is_off = key == "memoryManagerPolicy" and not start.gate("MemoryManager")
        if is_off or start.around.kind(path) != "file":
            continue
        state = None
        with suppress(ValueError, RecursionError):
            state = json.loads(start.disk.read(path))
        if not isinstance(state, dict) or _has_wrong_checksum(start, state):
            yield _stale(start, Origin(path), path, f"{path} is damaged")
        elif state.get("policyName") != start.value(key):
            policy = start.find(key)
            found = _stale(start, start.origin(policy), path, f"{key} differs from the policy in {path}")
            may_be_hidden = start.load.service and not (policy or start.load.is_command_known)
            yield replace(found, severity="note") if may_be_hidden else found
        elif state["policyName"] == "static":
            yield from _static_cpus(start, state, path)


def _stale(start: KubeletStart, origin: Origin, path: str, problem: str) -> Finding:
    return start.file_fault(STALE_STATE, origin, path, f"{problem}, so {EXITS}", STALE_STATE.help)


def _has_wrong_checksum(start: KubeletStart, state: dict[str, Any]) -> bool:
    """Whether a CPU manager's state that assigns no CPUs was edited by hand.

    The checksum is FNV-1a of the Go struct as go-spew prints it. A checksum of 0 is not verified.
    """
    is_plain = state.keys() == {"policyName", "defaultCpuSet", "checksum"}
    if not is_plain or not state["checksum"] or start.minor > _LAST_KNOWN_CHECKSUM:
        return False
    return state["checksum"] not in (_checksum(state, "map[string]" * depth + "string") for depth in (1, 2))


def _checksum(state: dict[str, Any], entries_type: str) -> int:
    printed = (
        f"(*state.CPUManagerCheckpoint){{PolicyName:(string){state['policyName']} "
        f"DefaultCPUSet:(string){state['defaultCpuSet']} Entries:({entries_type})map[] "
        "Checksum:(checksum.Checksum)0}"
    )
    checksum = 0x811C9DC5
    for byte in printed.encode(errors="replace"):
        checksum = (checksum ^ byte) * 0x01000193 % 2**32
    return checksum


def _static_cpus(start: KubeletStart, state: dict[str, Any], path: str) -> Iterator[Finding]:
    """Compare the CPUs that pods share, and those that containers hold, with the settings and the machine."""
    shared = cpus_in(state.get("defaultCpuSet"))
    if not shared:
        return  # the kubelet starts afresh
    setting, options = start.setting("reservedSystemCPUs"), start.find("cpuManagerPolicyOptions")
    reserved = cpus_in(start.value("reservedSystemCPUs"))
    strict = options.find("strict-cpu-reservation") if options else None
    is_strict = bool(strict and str(strict.value).lower() in ("1", "t", "true"))
    online, known = online_cpus(start), shared | reserved | _assigned(state.get("entries"))
    if is_strict and reserved & shared:
        problem = f"{path} lets pods share CPUs that are now strictly reserved"
        yield _stale(start, start.origin(strict), path, problem)
    elif not is_strict and reserved - shared:
        problem = f"reservedSystemCPUs has CPUs that {path} does not have free"
        yield _stale(start, start.origin(setting), path, problem)
    # Which CPUs a quantity reserves depends on the machine's topology, so strict ones may be unaccounted for.
    elif online and known != online and (reserved or not is_strict):
        yield _stale(start, Origin(path), path, f"{path} was saved when the machine had other CPUs")


def _assigned(entries: object) -> set[int]:
    """The CPUs that containers hold. `entries` has a table of containers for each pod."""
    if isinstance(entries, dict):
        return set().union(*map(_assigned, entries.values()))
    return cpus_in(entries)
