"""Feature gates that the kubelet refuses: `SetFromMap` in k8s.io/component-base's featuregate package."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ...._checks.findings import Finding, finding
from ...._formats.render import format_value
from ...._model.codes import Code, Severity
from ...._model.suggestions import REMEMBERED_NAMES, nearest_name
from ...._model.tree import Traced
from ..builds import any_version, known_since_until
from ..in_force import Gates, Startup
from .rules import NO_START, at_latest

BAD_FEATURE_GATE = Code(
    "bad-feature-gate",
    "error",
    "The kubelet does not start, since it does not know a feature gate, the gate is locked to the other "
    "value, or it needs a gate that is off. A name that is like no known gate is an error only if the "
    "kubelet's version is known, since it may be a newer or a vendor's gate.",
)
_LOCKED_BY_KUBELET = "DynamicKubeletConfig"  # its command refuses it, although the gate has no lock


def gate_findings(startup: Startup) -> Iterator[Finding]:
    """The kubelet sets the gates several times as it reads its flags and files, and each time may refuse."""
    found: dict[Finding, None] = {}
    for settings in filter(None, startup.gate_settings):
        for name, line in settings.items():
            found.update(dict.fromkeys(_refused(startup, name, line)))
        found.update(dict.fromkeys(_unmet_needs(startup, settings)))
    return iter(found)


def _refused(startup: Startup, name: str, line: Traced) -> Iterator[Finding]:
    gate = startup.build.gates.get(name)
    if gate and (gate.is_locked or name == _LOCKED_BY_KUBELET) and line.value != gate.default:
        message = f"{NO_START.wording}: the feature gate {name} is locked to {format_value(gate.default)}"
        yield finding(BAD_FEATURE_GATE, line.origin, message, "remove the gate")
    elif not gate:
        yield _unknown(startup, name, line)


def _unknown(startup: Startup, name: str, line: Traced) -> Finding:
    """Releases and vendors add gates, so a name like no known one is refused only by a known build.

    No write may add such a name, since most likely the kubelet would not start again.
    """
    build, is_version_known = startup.build, len(startup.load.builds) == 1
    help = _help_for_gate(name, build.minor)
    if name not in any_version().gates:
        help += "; for a newer or a vendor's gate, --kubelet auto asks the binary"
    if name in any_version().gates or _nearest_gate(name):
        is_refused = build.is_complete or (not build.is_recorded and name in any_version().gates)
    else:
        is_refused = build.is_complete and (is_version_known or startup.load.definition.is_for_write)
    if is_refused:
        message = f"{NO_START.wording}: it has no feature gate {name!r}"
        return finding(BAD_FEATURE_GATE, line.origin, message, help)
    message = (
        f"no kubelet that confmerge knows has the feature gate {name!r}; if this one lacks it too, it exits"
    )
    severity: Severity = "warning" if is_version_known else "note"
    return finding(BAD_FEATURE_GATE, line.origin, message, help, severity=severity)


def _help_for_gate(name: str, minor: int) -> str:
    if not (versions := known_since_until("gates", name)):
        near = _nearest_gate(name)
        return f"did you mean {near}?" if near else "remove the gate"
    first, removed_in = versions
    if minor < int(first.removeprefix("1.")):
        return f"only kubelet {first} and later have it, so remove it"
    return (
        f"kubelet {removed_in} removed the gate, so remove it here too" if removed_in else "remove the gate"
    )


@lru_cache(maxsize=REMEMBERED_NAMES)
def _nearest_gate(name: str) -> str | None:
    return nearest_name(name, any_version().gates, 0.85)


def _unmet_needs(startup: Startup, settings: Gates) -> Iterator[Finding]:
    for name, gate in startup.build.gates.items():
        for needed in gate.needs:
            if startup.gate(name, settings) and not startup.gate(needed, settings):
                lines = [(line, one) for one in (needed, name) if (line := startup.gate_line(one, settings))]
                message = (
                    f"{NO_START.wording}: the feature gate {name} is on, and needs {needed}, which is off"
                )
                help = f"turn {needed} on or {name} off, in the same place"
                yield at_latest(startup, lines, BAD_FEATURE_GATE, message, help)
