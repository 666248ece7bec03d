"""The variables that a node's daemons get: from systemd's defaults, their units, and a distribution."""

from __future__ import annotations

import os
import re

from .._formats.go_proxies import NO_PROXY, name_in_force
from .._formats.unit_files import EnvironmentFile, Statement, UnitFile
from .._model import limits
from .._model.errors import LimitError, Origin
from .._model.keys import Key
from .._model.sources import BUILT_IN, Span
from .._model.tree import Traced, trace
from ..systems._installs import Install
from ..systems.systemd import Service
from .ranchers_options import install_of, is_rancher
from .runtime_node import RuntimeNode

Variables = dict[str, Traced]

# systemd-system.conf(5). Of files with one name, the earlier folder's counts.
_MANAGER_FOLDERS = ("/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd")
_FOR_CONTAINERD = "CONTAINERD_"


def in_force(variables: Variables, name: str) -> Traced | None:
    """A proxy variable, in the letter case that Go takes."""
    spelling = name_in_force({key: traced.value for key, traced in variables.items()}, name)
    return variables[spelling] if spelling else None


def of_service(node: RuntimeNode, service: Service) -> Variables:
    """What a service's program gets: `DefaultEnvironment=`, the unit's variables, and those of `env A=b`."""
    node.sources += service.documents
    unset = {item.value for item in service.items(("Service", "UnsetEnvironment"))}
    variables = {name: traced for name, traced in _of_manager(node).items() if name not in unset}
    variables |= service.variables
    if service.arguments and os.path.basename(service.arguments[0].value) == "env":
        for word in service.arguments[1:]:
            name, equals, value = word.value.partition("=")
            if not equals:
                break
            variables[name] = word.holding(value)
    return variables


def of_runtime(node: RuntimeNode) -> Variables | None:
    """What the runtime gets, and passes on to CNI plugins. None if the files do not tell."""
    launch, service = node.launch, node.service
    if not service or not service.arguments or not (launch.distro or launch.arguments):
        return None
    variables = of_service(node, service)
    if is_rancher(node):
        return _as_rancher_passes_on(node, variables)
    path = shell_file_of(node)
    return of_shell_file(node, path, variables) if path else variables


def shell_file_of(node: RuntimeNode) -> str | None:
    """The file of variables that the node's distribution has a shell read, if it has one."""
    distro = node.launch.distro
    return f"{distro.flag_folder}/containerd-env" if distro and distro.flag_folder else None


def of_shell_file(node: RuntimeNode, path: str, earlier: Variables) -> Variables | None:
    """The variables after a shell has read a file of assignments. None if a command makes a proxy's."""
    variables = dict(earlier)
    if not node.files.is_file(path):
        return variables
    file = node.files.parse(path, node.files.read(path), EnvironmentFile)
    node.sources.append(file)
    room = limits.FILE_BYTES

    def value_of(reference: re.Match[str]) -> str:
        nonlocal room
        known = variables.get(reference[1] or reference[2])
        text = str(known.value) if known else ""
        room -= len(text)
        if room < 0:  # each line can double a value
            raise LimitError("its variables expand to more than a file may hold", Origin(path))
        return text

    for line in file.entries:
        name = re.sub(r"^export\s+", "", line.key)
        if line.value is None or not name.isidentifier():
            continue
        value = re.split(r"\s#", line.value)[0].rstrip().removesuffix(";")
        if not line.words[0].written.lstrip().startswith("'"):
            if name.lower().endswith("_proxy") and re.search(r"`|\$\(|\$\{\w+[^\w}]", value):
                return None
            value = re.sub(r"\$(?:(\w+)|\{(\w+)\})", value_of, value)
        variables[name] = trace(value, Statement(file, (name,), value, {(): line.span}), (name,))
    return variables


def _of_manager(node: RuntimeNode) -> Variables:
    """The variables of `DefaultEnvironment=`, which systemd gives to every service."""
    files = node.files
    drop_ins: dict[str, str] = {}
    for folder in (f"{above}/system.conf.d" for above in reversed(_MANAGER_FOLDERS)):
        drop_ins |= {name: f"{folder}/{name}" for name in files.names(folder) if name.endswith(".conf")}
    mains = [path for folder in _MANAGER_FOLDERS if files.is_file(path := f"{folder}/system.conf")]
    variables: Variables = {}
    for path in filter(files.is_file, [*mains[:1], *(drop_ins[name] for name in sorted(drop_ins))]):
        file, section = files.parse(path, files.read(path), UnitFile), ""
        node.sources.append(file)
        for line in file.entries:
            if line.key.startswith("["):
                section = line.key
            elif (section, line.key) == ("[Manager]", "DefaultEnvironment") and line.value is not None:
                if not line.words:
                    variables.clear()
                for word in line.words:
                    name, _, value = word.text.partition("=")
                    place: dict[Key, Span] = {(): Span(word.start, word.start, word.end)}
                    variables[name] = trace(value, Statement(file, (name,), value, place), (name,))
    return variables


def _as_rancher_passes_on(node: RuntimeNode, variables: Variables) -> Variables:
    """`Run` in k3s's pkg/agent/containerd: `CONTAINERD_A` takes the place of `A`, additions and all."""
    install = install_of(node)
    if any(word.value == "server" for word in install.arguments):
        own = [variables.pop(name) for name in (NO_PROXY, NO_PROXY.lower()) if name in variables]
        entries = [traced.value for traced in own]
        entries += [".svc", "." + _option_text(install, "cluster-domain", "cluster.local")]
        entries += [
            _option_text(install, name, default) for name, default in install.distro.unproxied_options
        ]
        place = own[0] if own else trace("", BUILT_IN)
        variables[NO_PROXY] = place.holding(",".join(entries))
    prefixed = (name for name in variables if name.startswith(_FOR_CONTAINERD))
    return variables | {name.removeprefix(_FOR_CONTAINERD): variables[name] for name in prefixed}


def _option_text(install: Install, name: str, default: str) -> str:
    return ",".join(item.value for item in install.list_option(name)) or default
