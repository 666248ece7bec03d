"""Ask a kubelet's binary for its version, its flags and its gates, and lay them over the recorded facts.

No question lets the kubelet start or write: each ends within the first steps of `NewKubeletCommand` in
cmd/kubelet/app/server.go, which parses the flags, sets their gates, validates them, and then reads --config.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ..._host.binaries import NO_BINARY, Binary
from ..._host.files import Files
from ..._model.errors import ArgumentError, ConfigError
from .builds import Flag, Gate, KubeletBuild, named_build

_INSTEAD = "or name the version, as in --kubelet 1.34"
_HELP_FLAG = re.compile(r"(?m)^ {2}(?:(-\w), | {4})(--[\w.-]+)(?: (\S+))?(?: {2}|$)")
_HELP_GATE = re.compile(r"(?m)^\s+(?:\w+:)?(\w+)=true\|false \((ALPHA|BETA) - default=(true|false)\)")
# In place of a type, --help may show any word that the flag's description quotes, even for a switch.
_PLAIN_TYPE = re.compile(r"bool|strings?|u?int(32|64)?|duration|ip|quantity|mapString(String|Bool)")
# Either of these ends the kubelet after it has set its gates: a label that is not a node's to give itself,
# and a file that cannot exist. There are two in case a wrapper script adds a --config of its own.
_STOPS = ("--node-labels=kubernetes.io/never-starts=", "--config=/dev/null/none")
_STOPPED = re.compile("failed to (validate kubelet flags|load kubelet config)", re.IGNORECASE)
_UNKNOWN_GATE = re.compile(r"unrecognized feature gate: (\w+)")
_LOCKED_GATE = re.compile(r"cannot set feature gate (\w+) to \w+, feature is locked to (true|false)")
_NEEDY_GATE = re.compile(r"(\w+) is enabled, but depends on features that are disabled: \[([\w ]+)\]")
_MOST_QUESTIONS = 12  # for the flags, and as many for the gates; each takes about 50 ms


def ask_binary(files: Files, path: str) -> KubeletBuild:
    """Run the binary at `path` with `--version` and `--help`, and return its build."""
    binary = Binary(files, path, "the kubelet", _INSTEAD)
    line = binary.output("--version").decode(errors="replace").strip().partition("\n")[0]
    if not line.startswith("Kubernetes v"):
        raise binary.unusable(f"it is not the kubelet: --version printed {line[:100]!r}")
    try:
        recorded = named_build(line)
    except ArgumentError as error:
        raise binary.unusable(error.message) from None
    usage = binary.output("--help").decode(errors="replace")
    # The API server, kube-proxy and the scheduler print the same line for --version.
    if (flags := flags_in_help(usage)) and "--root-dir" not in flags:
        raise binary.unusable("it is not the kubelet: --help shows another program's flags")
    return _AskedBuild(recorded, binary, flags, gates_in_help(usage)) if flags else recorded


def missing_binary(files: Files, path: str | None) -> ConfigError:
    """The error for `auto` on a node whose kubelet was not found."""
    where = (f" at {path}" if path else "") + (f" under {files.root}" if files.root is not None else "")
    help = f"mount the host's root and pass --root, give the binary's path, {_INSTEAD}"
    return ConfigError(f"found no kubelet binary{where}", code=NO_BINARY, help=help)


def flags_in_help(usage: str) -> dict[str, str]:
    """Each flag that `--help` shows, with the word that stands for its type."""
    return {
        name: kind or "bool"
        for short, long, kind in _HELP_FLAG.findall(usage)
        for name in filter(None, (long, short))
    }


def gates_in_help(usage: str) -> dict[str, Gate]:
    """The gates that `--help` shows. It leaves out those that are stable or deprecated."""
    found = _HELP_GATE.findall(usage)
    return {name: Gate(default == "true", stage=stage.lower()) for name, stage, default in found}


def ask_flag(binary: Binary, name: str) -> Flag | None:
    """Find out whether the binary has a flag, and whether the flag takes a value. Its type stays unknown."""
    code, _, errors = binary.run("--version", name)
    if not code:
        return Flag("bool", None)
    if "flag needs an argument" in errors:
        return Flag("string", None)
    if re.search("unknown (shorthand )?flag", errors):
        return None
    raise binary.unusable(f"it gave no clear answer about {name}")


def ask_gates(binary: Binary, gates: Mapping[str, bool]) -> tuple[dict[str, Gate | None], dict[str, str]]:
    """Set these gates, and return what the binary objects to. It may stop at its first objection.

    The first table has None for an unknown gate, and the facts of a locked one. The second has the gates
    that are off although another gate needs them, by that other gate, with spaces between them.
    """
    setting = ",".join(f"{name}={str(value).lower()}" for name, value in gates.items())
    _, _, errors = binary.run(f"--feature-gates={setting}", *_STOPS)
    refused: dict[str, Gate | None] = dict.fromkeys(_UNKNOWN_GATE.findall(errors))
    refused.update((name, Gate(value == "true", True)) for name, value in _LOCKED_GATE.findall(errors))
    unmet = dict(_NEEDY_GATE.findall(errors))
    if not (refused or unmet or _STOPPED.search(errors)):
        raise binary.unusable("it gave no clear answer about its feature gates")
    return refused, unmet


class _AskedBuild(KubeletBuild):
    """A build whose binary has shown its `--help`, and can be asked about the names that `--help` hides."""

    def __init__(
        self, recorded: KubeletBuild, binary: Binary, flags: Mapping[str, str], gates: Mapping[str, Gate]
    ) -> None:
        super().__init__(recorded.version, recorded.minor)
        self._binary, self._shown_flags, self._shown_gates = binary, flags, gates
        self._has_doubts = False
        self._settled: dict[object, KubeletBuild] = {}
        new_flags = {name: Flag(kind, None) for name, kind in flags.items() if _PLAIN_TYPE.fullmatch(kind)}
        self.flags = {**new_flags, **recorded.flags}
        known = dict(recorded.gates)
        if not self.is_recorded:
            known = {name: gate._replace(needs=()) for name, gate in known.items()}
        for name, shown in gates.items():
            old = known.get(name, shown)
            # A few gates are locked before they are stable, and --help does not say so.
            is_locked = old.is_locked and old.default == shown.default
            known[name] = shown._replace(is_locked=is_locked, needs=old.needs)
        self.gates = known

    @property
    def is_complete(self) -> bool:
        return not self._has_doubts

    def settled(self, flags: Iterable[str], gates: Mapping[str, bool]) -> KubeletBuild:
        """Ask about each name that is in doubt. On a sound node of a recorded version, no name is."""
        names = sorted(filter(self._doubts_flag, set(flags)))
        values = {name: value for name, value in gates.items() if re.fullmatch(r"\w{1,100}", name, re.ASCII)}
        if self.is_recorded and not any(self._doubts_gate(*setting) for setting in values.items()):
            values = {}
        if not (names or values):
            return self
        question = (*names, *values.items())
        if question not in self._settled:
            self._settled[question] = build = copy.copy(self)
            build._settled, build._has_doubts = {}, True
            with suppress(ConfigError):  # what the binary does not answer is left unjudged
                build._has_doubts = not all([build._settle_flags(names), build._settle_gates(values)])
        return self._settled[question]

    def _doubts_flag(self, name: str) -> bool:
        is_settled = name in self.flags and name in self._shown_flags
        return not is_settled and bool(re.fullmatch(r"--\w[\w.-]{0,100}|-[A-Za-z]", name, re.ASCII))

    def _doubts_gate(self, name: str, value: bool) -> bool:
        """Whether the tables would refuse a setting, or expect `--help` to show a gate that it lacks."""
        gate = self.gates.get(name)
        if not gate or (gate.is_locked and value != gate.default):
            return True
        return bool(gate.stage) and name not in self._shown_gates

    def _settle_flags(self, names: list[str]) -> bool:
        """Correct `flags` by the binary's answers. Return whether every name was asked about."""
        self.flags = flags = dict(self.flags)
        for name in names[:_MOST_QUESTIONS]:
            if flag := ask_flag(self._binary, name):
                flags.setdefault(name, flag)
            else:
                flags.pop(name, None)
        return len(names) <= _MOST_QUESTIONS

    def _settle_gates(self, values: dict[str, bool]) -> bool:
        """Correct `gates` by the binary's answers. Return whether every gate was answered for."""
        self.gates = gates = dict(self.gates)
        for _ in range(_MOST_QUESTIONS):
            refused, unmet = ask_gates(self._binary, values) if values else ({}, {})
            if not refused:
                for name, value in values.items():
                    gate = gates.get(name, Gate(value))
                    gates[name] = gate._replace(is_locked=gate.is_locked and value == gate.default)
                for name, needs in unmet.items():
                    gates[name] = gates.get(name, Gate(True))._replace(needs=tuple(needs.split()))
                return True
            for name, locked in refused.items():
                values.pop(name, None)
                if locked:
                    gates[name] = locked
                else:
                    gates.pop(name, None)
        return False
