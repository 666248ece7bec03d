"""What differs between CRI-O's versions, which of them a node may run, and how a doubt about that counts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..._checks.findings import Finding
from ..._host.binaries import Binary
from ..._host.files import Files
from ..._host.packages import installed_version
from ..._model.errors import ConfigError
from ..._model.tuples import NamedTuple

MINORS = range(25, 37)  # the versions 1.25 to 1.36, whose source the rules follow
_VERSION = r"1\.(\d{1,3})\.\d{1,4}"


class CrioVersion(NamedTuple):
    """One minor version. Unless another file is named, each fact is from its pkg/config/config.go."""

    minor: int

    @property
    def built_in_runtime(self) -> str:
        """The runtime that needs no table, and that is the default unless a file names another."""
        return "crun" if self.minor >= 31 else "runc"

    @property
    def reports_cgroup_driver(self) -> bool:
        """Whether it has CRI's `RuntimeConfig`, in server/runtime_config.go."""
        return self.minor >= 28

    @property
    def knows_cni_1_1(self) -> bool:
        """Whether its go.mod has libcni 1.2, which brought CNI 1.1.0 and `cniVersions`."""
        return self.minor >= 31

    @property
    def inherits_runtimes(self) -> bool:
        """Whether it knows `inherit_default_runtime`."""
        return self.minor >= 32

    @property
    def reads_cni_drop_ins(self) -> bool:
        """Whether its go.mod has libcni 1.3."""
        return self.minor >= 33

    @property
    def drops_default_slice(self) -> bool:
        """Whether, under cgroupfs, it passes over the monitor's default cgroup, which is system.slice."""
        return self.minor >= 33

    @property
    def has_runtime_seccomp(self) -> bool:
        """Whether it reads a runtime's own `seccomp_profile`."""
        return self.minor >= 34


class InstalledCrio(NamedTuple):
    """The version on a node, such as `1.33.2`, and its source: `binary` or `package`. None if not known.

    `doubt` is the error that came from asking the binary, if that failed.
    """

    version: str | None = None
    source: str | None = None
    doubt: ConfigError | None = None

    @property
    def candidates(self) -> list[CrioVersion]:
        """The versions that the node may run."""
        minors = [int(self.version.split(".")[1])] if self.version else MINORS
        return list(map(CrioVersion, minors))


def installed_crio(files: Files, binary: str | None) -> InstalledCrio:
    """Ask the binary, or else the package manager's records. No binary under a root is run."""
    doubt = None
    if binary and files.root is None:
        try:
            program = Binary(files, binary, "CRI-O", "or mend this one")
            if said := re.search(_VERSION, program.output("--version").decode(errors="replace")):
                return InstalledCrio(said[0], "binary")
            doubt = program.unusable("`--version` names no version")
        except ConfigError as error:
            doubt = error
    is_packaged = binary and files.resolved(binary) == "/usr/bin/crio"
    packaged = packaged_crio(files) if is_packaged else None
    return (packaged or InstalledCrio())._replace(doubt=doubt)


def packaged_crio(files: Files) -> InstalledCrio | None:
    """The version in the package manager's records, if they have one."""
    listed = re.match(_VERSION, installed_version(files, "cri-o") or "")
    return InstalledCrio(listed[0], "package") if listed else None


def across_versions(
    versions: Sequence[CrioVersion], likely: int | None, find: Callable[[CrioVersion], Iterable[Finding]]
) -> list[Finding]:
    """The findings of `find` under each version. One that holds for only some names them, and counts less.

    Such an error stays one if no version is free of errors, and it holds for a version that has the fewest.
    It is a warning if it holds for the minor version `likely`. Anything else becomes a note.
    """
    holding: dict[Finding, list[int]] = {}
    errors = {}
    for version in versions:
        findings = dict.fromkeys(find(version))
        errors[version.minor] = sum(found.severity == "error" for found in findings)
        for found in findings:
            holding.setdefault(found, []).append(version.minor)
    fewest = min(errors.values())
    weighed = []
    for found, minors in holding.items():
        if len(minors) < len(versions):
            span = " to ".join(dict.fromkeys(f"1.{minor}" for minor in (minors[0], minors[-1])))
            found = replace(found, message=f"{found.message} (CRI-O {span})")
            is_certain = found.severity == "error" and any(errors[minor] == fewest for minor in minors)
            if not is_certain and found.severity != "note":
                found = replace(found, severity="warning" if likely in minors else "note")
        weighed.append(found)
    return weighed
