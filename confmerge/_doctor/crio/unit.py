"""CRI-O's unit: whether it starts the daemon, and whether the daemon takes its command line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ..._checks.check import check
from ..._checks.findings import Finding, finding, from_error
from ..._checks.shared_codes import BAD_FLAG, NOT_CHECKED
from ..._host.search_path import SYSTEM_PATH
from ..._model.errors import Origin
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from ...containerd._boot.programs import MISSING_PROGRAM, why_missing
from ...systems._crio.load import EXITS
from ...systems._crio.versions import MINORS, CrioVersion
from ...systems._key_types import KeyType
from ...systems.systemd import Service, service_findings
from .node import CrioNode

# The flags of `getCrioFlags` in internal/criocli/criocli.go that set no key, by whether they take a value.
_OTHER_FLAGS = "config c config-dir d log log-format profile-cpu profile-mem profile-port address"
_OTHER_FLAGS += " registries-conf registries-conf-dir registry nri-config-file"
_OTHER_SWITCHES = "profile enable-profile-unix-socket seccomp-use-default-when-empty"
# Flags that were removed, each with the last minor version that has it.
_REMOVED_AFTER = {"nri-config-file": 26, "seccomp-use-default-when-empty": 29, "registry": 30}


@check(MISSING_PROGRAM, NOT_CHECKED, subject="CRI-O's unit")
def check_unit(node: CrioNode) -> Iterator[Finding]:
    """Report a unit that is missing, masked or faulty, or whose program is not there."""
    if not (service := node.service):
        masked = Service(node.files, node.load.unit)
        if masked.search.unit_file:  # a unit file, but no service
            yield from map(from_error, masked.record.faults)
        else:
            message = "there is no unit for CRI-O, so its flags and PATH are taken to be the usual ones"
            yield finding(NOT_CHECKED, Origin(node.load.unit), message, "under a root, mount /etc and /usr")
        return
    yield from service_findings(service)
    program = node.load.program
    if not program and service.executable:
        message = "this program starts CRI-O with flags that cannot be seen, so the usual ones are assumed"
        yield finding(NOT_CHECKED, service.executable.origin, message, "nothing to do if it adds none")
    elif program and not node.launch.binary and node.around.shows_programs:
        why, help = why_missing(node.files, program.value, list(SYSTEM_PATH), list(SYSTEM_PATH))
        why = why if "/" in program.value else "is not in the folders that systemd searches"
        message = f"{program.value} {why}, so {EXITS}"
        yield finding(MISSING_PROGRAM, program.origin, message, help or "install CRI-O")


@check(BAD_FLAG)
def check_flags(node: CrioNode) -> Iterator[Finding]:
    """Report a flag that CRI-O lacks, a flag without its value, a stray word, and a bad `--runtimes`."""
    yield from node.across_versions(lambda version: _refused_words(node, version))
    for item in node.settings.runtime_flags:
        if not 3 <= len(item.value.split(":")) <= 7:
            message = f"each item of --runtimes needs three to seven parts, so {EXITS}"
            yield finding(BAD_FLAG, item.origin, message, "write NAME:PATH:ROOT")


def _refused_words(node: CrioNode, version: CrioVersion) -> Iterator[Finding]:
    """Read the command line as Go's `flag` package does, up to the first word that it refuses."""
    takes_value = _flags(node.load.key_types)
    words = iter(node.launch.arguments[1:])
    for word in words:
        name, equals, _ = word.value.lstrip("-").partition("=")
        if word.value == "--" and next(words, None) is None:
            return
        if not word.value.startswith("-") or not name:
            help = "remove it; a switch takes its value only after =, as in --enable-metrics=true"
            yield finding(
                BAD_FLAG, word.origin, f"this word is no flag and no flag's value, so {EXITS}", help
            )
            return
        if name not in takes_value or version.minor > _REMOVED_AFTER.get(name, version.minor):
            yield _unknown_flag(word, name, version, list(takes_value))
            return
        if takes_value[name] and not equals and next(words, None) is None:
            yield finding(BAD_FLAG, word.origin, f"this flag lacks its value, so {EXITS}", "add it")


def _unknown_flag(word: Traced, name: str, version: CrioVersion, known: list[str]) -> Finding:
    near = None if name in known else nearest_name(name, known)
    help = f"did you mean --{near}?" if near else "take it out"
    found = finding(BAD_FLAG, word.origin, f"CRI-O has no flag --{name}, so it does not start", help)
    may_be_new = version.minor > MINORS[-1] and name not in known
    return replace(found, severity="note") if may_be_new else found


@cache
def _flags(key_types: KeyType) -> dict[str, bool]:
    """Each flag's name without its dashes, and whether the flag takes a value."""
    flags = dict.fromkeys(_OTHER_FLAGS.split(), True) | dict.fromkeys(_OTHER_SWITCHES.split(), False)
    for _, key_type in key_types.walk():
        flags |= {flag.lstrip("-"): key_type.kind is not bool for flag in key_type.flags if flag[0] == "-"}
    return flags
