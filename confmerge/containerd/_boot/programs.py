"""The programs that a config names, looked up as the daemon does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.findings import Finding, finding
from ..._host.files import Files
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._model.codes import Code, Severity
from ..._model.errors import Related
from ..._model.frozen import replace
from ..._model.tree import Traced
from .._facts.plugins import DEFAULT_RUNTIME_NAME, RUNC_TYPES, RUNTIME, RUNTIMES
from .._facts.releases import in_range
from .._facts.startup import LINUX_V1, OPT
from .._load.load import ContainerdLoad
from .._load.runtime_options import shadowed_options
from .._node.discovery import Launch
from .._node.host import lines
from .cri import runtimes_in_use

MISSING_PROGRAM = Code(
    "missing-program",
    "error",
    "A program that the node needs is missing from the daemon's PATH, or is not executable. This is an "
    "error for containerd itself, for the default runtime's shim or binary, for `mkfs.erofs` if a "
    "setting names the erofs differ, and for the kubelet and its credential providers. It is a warning for "
    "another runtime or a stream processor.",
    echo_of=["no-such-shim"],
)


_OTHER_FOLDERS = ("/opt/bin", "/opt/kata/bin", "/usr/local/nvidia/toolkit", "/snap/bin", "/root/go/bin")


def daemon_path(load: ContainerdLoad, launch: Launch) -> list[str]:
    """The folders on the daemon's PATH. The `opt` plugin puts its own `bin` folder first."""
    opt = load.find("plugins", OPT, "path")
    return [os.path.join("/", opt.value, "bin"), *launch.path] if opt and opt.value else launch.path


def option_of(load: ContainerdLoad, runtime: Traced, name: str) -> Traced | None:
    """The value of a runtime's option. If it is set in several letter cases, the value that wins."""
    shadowed = shadowed_options(runtime, load.release)
    forms = (name, name.lower(), name.upper(), name[0].lower() + name[1:])
    options: Traced = runtime.value["options"]
    for written, traced in options.children():
        is_match = written.lower() == name.lower() if load.release.ignores_letter_case else written in forms
        if is_match and written not in shadowed:
            return traced
    return None


def cgroup_driver_switch(load: ContainerdLoad, runtime: Traced) -> Traced | None:
    """The setting that turns on the systemd cgroup driver for a runc-type or v1 Linux runtime."""
    if runtime.value["runtime_type"].value == LINUX_V1:
        return load.find("plugins", RUNTIME, "systemd_cgroup")
    return option_of(load, runtime, "SystemdCgroup")


def cgroup_driver(load: ContainerdLoad, runtime: Traced) -> str:
    """The cgroup driver of a runc-type or v1 Linux runtime."""
    switch = cgroup_driver_switch(load, runtime)
    return "systemd" if switch and switch.value is True else "cgroupfs"


def reported_cgroup_driver(load: ContainerdLoad) -> str | None:
    """The driver that CRI's `RuntimeConfig` tells the kubelet. None before 2.0, which lacks that call.

    `getCgroupDriver` in internal/cri/server takes it from the first runc-type runtime that has options,
    starting with the default. If none has any, it looks whether the node runs systemd.
    """
    if in_range("-1.7", load.release.number):
        return None
    runtimes, default = runtimes_of(load)
    for name in sorted(runtimes, key=lambda name: (name != default, name)):
        options = runtimes[name].value["options"]
        if runtimes[name].value["runtime_type"].value in RUNC_TYPES and (
            options.value or not options.is_built_in
        ):
            return cgroup_driver(load, runtimes[name])
    return "systemd"


def runtimes_of(load: ContainerdLoad) -> tuple[dict[str, Traced], str]:
    """CRI's runtimes with their defaults, and the default runtime's name. Empty if CRI is disabled."""
    section = load.tree.find(*load.spell(RUNTIMES[:-1]))
    if not section or load.cri_disabled_by:
        return {}, ""
    return runtimes_in_use(section)


def choice_of_default(load: ContainerdLoad) -> list[Related]:
    """The line that names the default runtime, if a file does, for a finding about that runtime."""
    return lines((load.find(*DEFAULT_RUNTIME_NAME), "makes it the default runtime"))


def missing_programs(load: ContainerdLoad, launch: Launch) -> Iterator[Finding]:
    """Report the missing programs of runtimes and stream processors.

    A missing program is an error if no ordinary pod can start, and a warning if only some pods fail.
    """
    path = daemon_path(load, launch)
    runtimes, default = runtimes_of(load)
    for name, runtime in runtimes.items():
        # k3s declares a Windows runtime on every node.
        if (runtime.is_built_in and name != default) or ".runhcs." in runtime.value["runtime_type"].value:
            continue
        severity: Severity = "error" if name == default else "warning"
        if name != default and launch.distro and launch.distro.has_idle_runtimes:
            severity = "note"  # its template declares the runtimes of add-ons that are not enabled
        fate = "no pod can start" if name == default else "pods that ask for it fail"
        for traced, program, folders in _programs_needed(load, launch, runtime, path):
            problem = f'runtime "{name}" needs {program}, which {{}}, so {fate}'
            for found in _look_up(load, traced, program, folders, problem, severity):
                yield replace(found, related=tuple(choice_of_default(load))) if name == default else found
    for name, processor in load.in_effect.value["stream_processors"].children():
        if not (traced := processor.value["path"]).is_built_in and traced.value not in ("", "ctd-decoder"):
            problem = (
                f'stream processor "{name}" needs {traced.value}, which {{}}, so its layers do not unpack'
            )
            yield from _look_up(load, traced, traced.value, path, problem, "warning")


def has_default_shim(load: ContainerdLoad, launch: Launch) -> bool:
    """Whether the node has a shim of an older release that the default runtime can use.

    `getRuntimeOptionsType` in internal/cri/config gives such a shim its options in a form that it refuses.
    """
    runtimes, default = runtimes_of(load)
    if not (runtime := runtimes.get(default)) or runtime.value["runtime_type"].value == LINUX_V1:
        return False
    if runtime.value["options"].value:
        return False
    shim = next(_programs_needed(load, launch, runtime, daemon_path(load, launch)), None)
    return bool(shim and find_program(load.files, shim[1], shim[2]))


def _programs_needed(
    load: ContainerdLoad, launch: Launch, runtime: Traced, path: list[str]
) -> Iterator[tuple[Traced, str, list[str]]]:
    """Yield each program that a runtime needs, as (the setting behind it, its name, the folders to search).

    `resolveRuntimePath` in core/runtime/v2 also looks for a shim in the folder of containerd's own binary.
    """
    kind, own = runtime.value["runtime_type"], runtime.value["runtime_path"]
    named = own if own.value else kind
    beside = [os.path.dirname(load.files.resolved(launch.binary))] if launch.binary else []
    parts = named.value.split(".")
    if named.value.startswith("/"):
        yield named, named.value, []
    elif named.value == LINUX_V1:
        yield named, "containerd-shim", path
    elif len(parts) > 1 and parts[0] and "/" not in named.value:
        yield named, f"containerd-shim-{parts[-2]}-{parts[-1]}", path + beside
    if kind.value in RUNC_TYPES:
        binary = option_of(load, runtime, "BinaryName")
        if binary and binary.value and isinstance(binary.value, str):
            yield binary, binary.value, path
        else:
            yield kind, "runc", path


def _look_up(
    load: ContainerdLoad, traced: Traced, program: str, path: list[str], problem: str, severity: Severity
) -> Iterator[Finding]:
    """Yield a finding if a program is not found. The cause replaces the last `{}` in `problem`."""
    files = load.files
    if not find_program(files, os.path.join("/", program) if "/" in program else program, path):
        why, help = why_missing(files, program, path, [*SYSTEM_PATH, *_OTHER_FOLDERS])
        if not help:
            folders = ":".join(dict.fromkeys(path))
            help = "install it" if "/" in program else f"install it in one of {folders}"
        origin = traced.origin._replace(file=load.main) if traced.is_built_in else traced.origin
        yield finding(MISSING_PROGRAM, origin, why.join(problem.rsplit("{}", 1)), help, severity=severity)


def why_missing(files: Files, program: str, path: list[str], others: list[str]) -> tuple[str, str]:
    """Return why a program cannot be run, and help if the node's files suggest any.

    `others` are further folders where the program may be. A folder that this user may not read raises
    `PermissionError`.
    """
    places = [os.path.join("/", program)] if "/" in program else [f"{folder}/{program}" for folder in path]
    for place in places:
        with suppress(NotADirectoryError, ValueError):
            if files.status(place):
                return "is not executable", f"run `chmod +x {place}`" if files.is_file(place) else ""
    elsewhere = find_program(files, os.path.basename(program), others)
    why = "does not exist" if "/" in program else "is not in the folders that containerd searches"
    return why, f"there is {elsewhere}; name that path, or link to it" if elsewhere else ""
