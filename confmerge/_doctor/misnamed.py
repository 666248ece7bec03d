"""Files that nothing reads, since their name or their folder is only nearly right."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._host.files import Files
from .._host.globs import has_meta
from .._model.codes import Code
from .._model.errors import ConfigError, Origin
from .._model.frozen import replace
from ..cni._configs.folder import SUFFIXES
from ..containerd._facts.distros import drop_in_folder
from ..containerd._facts.plugins import DEFAULT_MAIN, RUNTIME
from ..containerd._node.host import path_to_open
from ..containerd._registries.endpoints import Registries
from ..containerd._registries.names import registry_of
from ..containerd._registries.presence import HOSTS_FILE, folder_beside
from ..systems._installs import YAML_SUFFIXES
from ..systems.systemd import Service
from .crio.presence import is_crio
from .docker_settings import CERTIFICATES
from .environments import shell_file_of
from .near_names import (
    NearMiss,
    Wanted,
    holds,
    is_folder_put_aside,
    is_put_aside,
    is_template,
    names_in,
    near_misses,
)
from .node import ExaminedNode
from .ranchers_options import install_of, is_rancher
from .runtime_node import RuntimeNode
from .unit import UNUSED_FILE

if TYPE_CHECKING:  # a node with containerd must not pay for importing CRI-O's modules
    from .crio.node import CrioNode

MISNAMED_FILE = Code(
    "misnamed-file",
    "warning",
    "Nothing reads a file, since [its name or its folder](node-checks.md#names-that-are-nearly-right) is "
    "only nearly right. This is a note if the right file has settings too, so this one may be a spare copy.",
)

# What a file of each kind has in it.
_CONTAINERD = r"(?m)^[ \t]*(\[+[\"']?(plugins|proxy_plugins|grpc|debug|metrics)\b|(version|root|imports) *=)"
_CONTAINERD_OR_DOCKER = rf'{_CONTAINERD}|"(insecure-registries|registry-mirrors|runtimes)"'
_TEMPLATE = rf"{_CONTAINERD}|\{{\{{"
_HOSTS = r"(?m)^[ \t]*(\[host\b|server *=)"
_KUBELET = "KubeletConfiguration"
_NETWORK = '"cniVersion"'
_UNIT = r"(?m)^[ \t]*(\[(Service|Unit)\]|Environment=)"
_VARIABLES = r"""(?m)^[ \t]*(export )?\w+=["']?[^\s"'=]"""
_REGISTRIES = r"""(?m)^[ \t{]*"?(mirrors|configs)"?:"""
# A kubeconfig, which has `current-context`, is often kept beside the options under the name `config`.
_OPTIONS = (
    r"(?m)^(?!current-context)[a-z]+-[a-z-]+\+?:|^(token|server|disable|cni|debug|docker|selinux|profile):"
)
_CRIO_REGISTRIES = r"(?m)^[ \t]*(\[\[registry\b|unqualified-search)"
# Debian's packages read the first folder, and Red Hat's the second.
_VARIABLE_FOLDERS = ("/etc/default", "/etc/sysconfig")
_UNITS = "/etc/systemd/system"


def _once_for_each_file(findings: Iterable[Finding], node: RuntimeNode) -> list[Finding]:
    """Give way to another check that says that a file is not read, unless that is only `unused-file`."""
    findings = list(findings)
    others = [found for found in findings if found.code != MISNAMED_FILE and found.severity != "note"]
    reported = {found.file for found in others}
    reported |= {line.origin.file for found in others for line in found.related}
    kept = [found for found in findings if found.code != MISNAMED_FILE or found.file not in reported]
    misnamed = {found.file for found in kept if found.code == MISNAMED_FILE}
    return [found for found in kept if found.code != UNUSED_FILE or found.file not in misnamed]


@check(MISNAMED_FILE, subject="misnamed files", refine=_once_for_each_file, in_proofs=False)
def check_names(node: RuntimeNode) -> Iterator[Finding]:
    files, wanted = node.files, list(_wanted(node))
    in_use = [node.main, *(entry.path for entry in wanted), *node.networks, *_files_read(node)]
    seen = {files.real(path) for path in in_use}
    misses = [(entry, miss) for entry in wanted for miss in near_misses(files, entry)]
    for entry, (path, meant) in [*misses, *_hosts_files_astray(node)]:
        if files.real(path) in seen or _is_of_another_unit(node, path):
            continue
        seen.add(files.real(path))
        message = f"{entry.reader} does not read this file, but would read {meant}"
        found = finding(MISNAMED_FILE, Origin(path), message, "move it there, or delete it")
        if files.is_file(meant) and holds(files, meant, entry.content):
            if files.read(meant) == files.read(path):
                continue
            message = f"{entry.reader} does not read this file, but {meant}"
            found = replace(
                found, severity="note", message=message, help="move its settings there, or delete it"
            )
        elif is_template(path) and not is_template(meant):
            help = "nothing to do if an installer makes that file from this one; else move it there"
            found = replace(found, severity="note", help=help)
        yield found


def _files_read(node: RuntimeNode) -> list[str]:
    sources = [*node.load.record.sources, *(node.service.documents if node.service else ())]
    return [
        *(source.name for source in sources if source.is_file),
        *(node.kubelet.files if node.kubelet else ()),
        *(install_of(node).option_paths() if is_rancher(node) else ()),
    ]


def _services(node: RuntimeNode) -> list[Service]:
    return list(filter(None, [node.service, node.kubelet.service if node.kubelet else None]))


def _is_of_another_unit(node: RuntimeNode, path: str) -> bool:
    """Whether a file lies among the drop-ins of another service that exists."""
    unit = os.path.basename(os.path.dirname(path)).removesuffix(".d")
    if not path.startswith(f"{_UNITS}/") or os.path.dirname(path) == _UNITS or not unit.endswith(".service"):
        return False
    if unit in (service.name for service in _services(node)):
        return False
    with suppress(ConfigError):
        return Service(node.files, unit).is_present
    return False


def _wanted(node: RuntimeNode) -> Iterator[Wanted]:
    """The paths that the node's runtime, kubelet and distribution read."""
    if isinstance(node, ExaminedNode):
        yield from _of_containerd(node)
    elif is_crio(node):
        yield from _of_crio(node)
    if is_rancher(node):
        yield from _of_rancher(node)
    for service in _services(node):
        yield from _of_service(node, service)
    if node.kubelet:
        load = node.kubelet.load
        if main := load.path_in_unit("--config"):
            yield Wanted(main, "the kubelet", _KUBELET)
        if folder := load.path_in_unit("--config-dir"):
            yield Wanted(folder.rstrip("/"), "the kubelet", _KUBELET, (".conf",), ("kubelet.conf.d",))


def _of_containerd(node: ExaminedNode) -> Iterator[Wanted]:
    load, distro, main = node.load, node.launch.distro, node.launch.main
    if distro:
        above = os.path.dirname(os.path.dirname(main))
        elsewhere = (
            above,
            f"{distro.data}/agent/containerd",
            f"/etc/rancher/{distro.name}",
            "/etc/containerd",
        )
        for template in distro.templates:
            yield Wanted(template, distro.name, _TEMPLATE, elsewhere=elsewhere)
        if drop_ins := drop_in_folder(distro, node.files, load.release):
            yield Wanted(drop_ins, distro.name, _CONTAINERD, (".toml",))
        if variables := shell_file_of(node):
            yield Wanted(variables, distro.name, _VARIABLES)
    else:
        aliases = ("config.toml", "containerd.toml", "conf.toml", "daemon.json")
        yield Wanted(main, "containerd", _CONTAINERD_OR_DOCKER, aliases=aliases)
    for glob in load.record.globs:
        folder, pattern = os.path.split(glob.pattern)
        if pattern.startswith("*.") and not has_meta(folder + pattern[1:]):
            yield Wanted(folder, "containerd", _CONTAINERD, (pattern[1:],), ("conf.d", "config.d"))
    if node.serves_kubelet and (networks := load.find("plugins", RUNTIME, "cni", "conf_dir")):
        yield _networks(node, path_to_open(str(networks.value)))


def _networks(node: RuntimeNode, folder: str) -> Wanted:
    return Wanted(folder, node.runtime_name, _NETWORK, SUFFIXES, aliases=("conf.d", "network.d"))


def _of_crio(node: CrioNode) -> Iterator[Wanted]:
    """The files that CRI-O shares with other programs. crio/unread_files.py looks after its own."""
    registries = node.containers_paths()[1]
    yield Wanted(registries, "CRI-O", _CRIO_REGISTRIES, elsewhere=("/etc/crio",))
    yield Wanted(f"{registries}.d", "CRI-O", _CRIO_REGISTRIES, (".conf",), aliases=("registries.d",))
    if node.is_loaded:
        yield _networks(node, node.path(node.settings.get("network", "network_dir").value))


def _of_rancher(node: RuntimeNode) -> Iterator[Wanted]:
    assert node.launch.distro
    name, data, options = node.launch.distro.name, node.launch.distro.data, install_of(node).options_path
    others = [other for other in ("k3s", "rke2") if not node.files.is_folder(f"/var/lib/rancher/{other}")]
    beside = (
        "/etc/rancher",
        f"/etc/{name}",
        f"/etc/rancher/{name}",
        *(f"/etc/rancher/{other}" for other in others),
    )
    inside = (
        data,
        *(f"{data}/{part}" for part in ("agent", "agent/etc", "agent/etc/containerd", "server/manifests")),
    )
    aliases = ("registries.yaml", "private-registry.yaml", "mirrors.yaml")
    elsewhere = (*beside, *inside, "/etc/containerd")
    registries = install_of(node).registries_path
    yield Wanted(registries, name, _REGISTRIES, aliases=aliases, elsewhere=elsewhere, is_distinctive=True)
    yield Wanted(options, name, _OPTIONS, aliases=("config.yaml", "conf.yaml"), elsewhere=(*beside, data))
    yield Wanted(f"{options}.d", name, _OPTIONS, YAML_SUFFIXES, aliases=("conf.d",))
    yield Wanted(f"{data}/agent/etc/kubelet.conf.d", "the kubelet", _KUBELET, (".conf",))


def _of_service(node: RuntimeNode, service: Service) -> Iterator[Wanted]:
    """A unit's drop-ins and environment files. People mix up the units of a distribution's roles."""
    name, distro = service.name.removesuffix(".service"), node.launch.distro
    units = (distro.name, *distro.units) if distro and service is node.service else ()
    roles = [unit for unit in units if unit != name]
    aliases = (f"{name}.service.conf.d", *(f"{role}.service.d" for role in roles))
    yield Wanted(f"{_UNITS}/{name}.service.d", "systemd", _UNIT, (".conf",), aliases, ("/etc/systemd",))
    for item in service.items(("Service", "EnvironmentFile")):
        path = item.value.removeprefix("-")
        folder, file = os.path.split(path)
        if name in file and not has_meta(path):
            aliases = (*(file.replace(name, role) for role in roles), file.replace(".service", ""))
            elsewhere = _VARIABLE_FOLDERS if folder in _VARIABLE_FOLDERS else ()
            yield Wanted(path, service.name, _VARIABLES, aliases=aliases, elsewhere=elsewhere)


def _reads_hosts_files(node: RuntimeNode) -> bool:
    if not isinstance(node, ExaminedNode) or not node.is_loaded or not node.serves_kubelet:
        return False
    return bool(Registries(node.load).listed)


@check(MISNAMED_FILE, subject="the usual hosts folders", needs=_reads_hosts_files, in_proofs=False)
def check_usual_hosts_folders(node: ExaminedNode) -> Iterator[Finding]:
    """Note the hosts.toml files that lie where most guides put them. They may be for `ctr` or nerdctl."""
    roots = Registries(node.load).listed
    yield from _unread_hosts_files(node.files, CERTIFICATES, roots)
    if os.path.dirname(node.main) != os.path.dirname(DEFAULT_MAIN):  # else `check` looks there
        yield from _unread_hosts_files(node.files, folder_beside(DEFAULT_MAIN), roots)


def _unread_hosts_files(files: Files, usual: str, roots: Sequence[str]) -> Iterator[Finding]:
    if files.real(usual) in map(files.real, roots):
        return
    for name in filter(registry_of, names_in(files, usual)):
        path, meant = (f"{root}/{name}/{HOSTS_FILE}" for root in (usual, roots[0]))
        if holds(files, path, _HOSTS) and not files.exists(meant):
            message = f"the pods' pulls do not read this file, but would read {meant}"
            help = "if pods need it, add its hosts with `confmerge registry add`"
            yield finding(MISNAMED_FILE, Origin(path), message, help, severity="note")


def _hosts_files_astray(node: RuntimeNode) -> Iterator[tuple[Wanted, NearMiss]]:
    """Each hosts.toml beside the folder that `config_path` names, or in a folder beside it, of any name."""
    if not isinstance(node, ExaminedNode) or not node.is_loaded or not node.serves_kubelet:
        return
    files, listed = node.files, Registries(node.load).listed
    roots = listed or [folder_beside(node.main)]
    wanted, above = Wanted(roots[0], "containerd", _HOSTS), os.path.dirname(roots[0])
    if above.count("/") < 2:
        above = os.path.dirname(node.main)
    read = {files.real(root) for root in (*roots, folder_beside(node.main), CERTIFICATES)}
    for name in names_in(files, above):
        folder = f"{above}/{name}"
        if is_folder_put_aside(name) or files.real(folder) in read:
            continue
        places = {f"{folder}/{inner}": inner for inner in names_in(files, folder)} | {folder: name}
        for place, registry in places.items():
            miss = NearMiss(f"{place}/{HOSTS_FILE}", f"{roots[0]}/{registry}/{HOSTS_FILE}")
            if registry_of(registry) and not is_put_aside(registry) and holds(files, miss.path, _HOSTS):
                yield wanted, miss
    if holds(files, f"{above}/{HOSTS_FILE}", _HOSTS):
        yield wanted, NearMiss(f"{above}/{HOSTS_FILE}", f"{roots[0]}/REGISTRY/{HOSTS_FILE}")
