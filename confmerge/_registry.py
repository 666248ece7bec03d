"""The one list of programs. A program's module is imported only when the program is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from ._program import Program, ProgramRequest

# Each `--system` name, with the "module:attribute" of a `System` or of a subclass of `Program`.
# A `System` has an attribute in capitals, which is also its name in `confmerge.systems`.
PROGRAMS = {
    "containerd": "confmerge.containerd._program:ContainerdProgram",
    "plain": "confmerge.systems._program:PlainProgram",
    "kubelet": "confmerge.systems._kubelet.system:KUBELET",
    "crio": "confmerge.systems._crio.load:CRIO",
    "networkmanager": "confmerge.systems._networkmanager:NETWORKMANAGER",
    "systemd": "confmerge.systems.systemd._program:SystemdProgram",
}
DEFAULT_PROGRAM = "containerd"
# A `System` with options of its own has a `Program` of its own.
_OWN_PROGRAMS = {"kubelet": "confmerge.systems._kubelet.program:KubeletProgram"}

# The command's help needs these two facts before any program is imported. Tests hold them to the programs.
READ_ONLY = ("systemd",)  # `install` and `remove` do not offer these programs
DISTRO_NAMES = ("k3s", "rke2", "k0s", "microk8s", "canonical-k8s", "talos", "none")

# The checks that hold a planned change against the whole node. They are `doctor`'s.
NODE_CHECK_MODULES = ("confmerge._doctor.proof",)
# What finds the faults that a changed unit brings a known program, by the name of the unit or its command.
UNIT_JUDGES = dict.fromkeys(
    ("kubelet", "k3s", "k3s-agent", "rke2", "rke2-server", "rke2-agent"),
    "confmerge.systems._kubelet.unit_change:new_kubelet_findings",
)

_SYSTEM_PROGRAM = "confmerge.systems._program:SystemProgram"
_APPLICATION_PROGRAM = "confmerge.systems._imported:application_program"


def program_named(name: str, request: ProgramRequest) -> Program:
    """Import the program of a `--system` name, and give it a request. Any other name is `module:NAME`."""
    if name not in PROGRAMS:
        return cast("Program", imported(_APPLICATION_PROGRAM)(name, request))
    registered = imported(_OWN_PROGRAMS.get(name, PROGRAMS[name]))
    if isinstance(registered, type):
        return cast("Program", registered(request))
    return cast("Program", imported(_SYSTEM_PROGRAM)(request, registered))


def systems_by_module() -> dict[str, list[str]]:
    """The attribute of each registered `System`, listed under the name of its module."""
    systems: dict[str, list[str]] = {}
    for reference in PROGRAMS.values():
        module, _, attribute = reference.partition(":")
        if attribute.isupper():
            systems.setdefault(module, []).append(attribute)
    return systems


def imported(reference: str) -> Any:
    """The object that "module:name" stands for."""
    module, _, attribute = reference.partition(":")
    return getattr(import_module(module), attribute)
