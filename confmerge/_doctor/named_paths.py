"""Files that containerd opens only when it needs them, and files for features that are switched off."""

from __future__ import annotations

import os
from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._formats.documents import Document
from .._formats.json import JsonSource
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.keys import Key
from .._model.tree import Traced
from ..containerd._boot.faults import matches
from ..containerd._boot.plugins import proxy_name
from ..containerd._boot.programs import option_of, runtimes_of
from ..containerd._boot.startup_files import UNUSABLE_FILE, nri_plugins
from ..containerd._facts.plugins import IMAGES, RUNTIME, RUNTIMES
from ..containerd._facts.startup import NRI, SNAPSHOTTER, TASKS
from ..containerd._node.host import lines, path_to_open
from ..containerd._registries.named_paths import named_paths
from ..containerd._registries.presence import has_registry_settings
from .node import ExaminedNode, has_loaded

ABSENT_PATH = Code(
    "absent-path",
    "warning",
    "A path that a setting names is not there: a registry's certificate, a `conf_template`, an RDT or block "
    "I/O file, a shim's `ConfigPath` or a seccomp profile. If containerd's socket is there, this also covers "
    "a proxy plugin's socket. It is an error if no pod starts without the path, as with the default "
    "runtime's snapshotter, or a file that [the kubelet needs](doctor.md). An absent `config_path`, or the "
    "absent socket of a snapshotter that CRI does not use, is a note.",
)
FEATURE_OFF = Code(
    "feature-off",
    "warning",
    "The node has CDI specs or NRI plugins that containerd is set not to use. For CDI specs this is a note "
    "if the node has no kubelet, or if the specs are NVIDIA's and NVIDIA's runtime reads them itself.",
)


# The keys that name a file which containerd opens after it has started, with what fails without the file.
_OPENED_LATER: dict[Key, str] = {
    ("plugins", RUNTIME, "cni", "conf_template"): "containerd cannot write the pod network",
    ("plugins", TASKS, "rdt_config_file"): "pods that ask for an RDT class fail",
    ("plugins", TASKS, "blockio_config_file"): "pods that ask for a block I/O class fail",
}
_SNAPSHOTTER_KEYS: tuple[Key, ...] = (
    ("plugins", IMAGES, "snapshotter"),
    ("plugins", IMAGES, "runtime_platforms", "*", "snapshotter"),
    (*RUNTIMES, "*", "snapshotter"),
)
CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")


@check(ABSENT_PATH, subject="the files that the config names", needs=has_loaded)
def check_named_paths(node: ExaminedNode) -> Iterator[Finding]:
    """Report missing files that the config names, but that containerd does not need in order to start."""
    load = node.load
    for pattern, consequence in _OPENED_LATER.items():
        for _, traced in matches(load, pattern):
            yield from absent_file(node, traced.origin, traced.value, consequence)
    for name, runtime in runtimes_of(load)[0].items():
        config = option_of(load, runtime, "ConfigPath")
        if config and isinstance(config.value, str):
            yield from absent_file(node, config.origin, config.value, f'pods that ask for "{name}" may fail')
    seccomp = load.find("plugins", RUNTIME, "unset_seccomp_profile")
    if seccomp and seccomp.value.startswith("localhost/"):
        consequence = "containers that name no seccomp profile fail"
        yield from absent_file(node, seccomp.origin, seccomp.value.removeprefix("localhost/"), consequence)
    if node.is_live:
        yield from _check_proxies(node)


def _check_proxies(node: ExaminedNode) -> Iterator[Finding]:
    """Report proxy plugins whose socket is not there.

    A snapshotter that nothing uses gives only a note: kind declares one on every node, and starts it only
    on the nodes that use it.
    """
    load = node.load
    used = {traced.value for key in _SNAPSHOTTER_KEYS for _, traced in matches(load, key)}
    runtimes, default = runtimes_of(load)
    own = runtimes[default].find("snapshotter") if default in runtimes else None
    chosen = own if own and own.value else load.find(*_SNAPSHOTTER_KEYS[0])
    of_every_pod = chosen.value if chosen else None
    for (_, name, _), traced in matches(load, ("proxy_plugins", "*", "address")):
        is_idle = proxy_name(load, str(name)).startswith(SNAPSHOTTER) and name not in used
        for found in absent_file(
            node, traced.origin, traced.value, f'nothing serves the proxy plugin "{name}"'
        ):
            if name == of_every_pod and node.serves_kubelet:
                message = f"{found.message}; it is the snapshotter of every pod, so none can start"
                yield replace(found, severity="error", message=message)
            else:
                yield replace(found, severity="note") if is_idle else found


@check(ABSENT_PATH, subject="registry certificates", needs=has_loaded)
def check_registry_paths(node: ExaminedNode) -> Iterator[Finding]:
    """Report missing certificates and folders that the registry settings name."""
    if not has_registry_settings(node.load):
        return
    paths = [named for named in named_paths(node.load) if not named.is_checked]
    for named in paths:
        if named.kind == "certificate":
            yield from absent_file(node, named.origin, named.path, "pulls from this registry fail")
    folders = [named for named in paths if named.kind == "folder"]
    if folders and not any(node.kind(named.path) == "folder" for named in folders):
        message = (
            f"there is no folder {' or '.join(named.path for named in folders)}, so no registry has settings"
        )
        found = finding(ABSENT_PATH, folders[0].origin, message, "nothing to do if none is meant to have any")
        yield replace(found, severity="note")


def absent_file(node: ExaminedNode, origin: Origin, path: str, consequence: str) -> Iterator[Finding]:
    """Yield a finding at `origin` if there is no file at `path`. `consequence` ends its message."""
    if path and (kind := node.kind(path)) != "file":
        message = f"{path} {'is a folder' if kind else 'does not exist'}, so {consequence}"
        yield finding(ABSENT_PATH, origin, message, "put it there, or correct the path")


@check(FEATURE_OFF, UNUSABLE_FILE, subject="CDI specs", needs=has_loaded)
def check_cdi(node: ExaminedNode) -> Iterator[Finding]:
    """Report CDI specs that containerd does not use, or cannot read.

    Docker, nerdctl and NVIDIA's runtime read the specs themselves, so a spec that may be meant for them
    gives only a note.
    """
    if node.load.cri_disabled_by:
        return
    runtimes = runtimes_of(node.load)[0].values()
    binaries = filter(None, (option_of(node.load, runtime, "BinaryName") for runtime in runtimes))
    has_nvidia = any("nvidia-container-runtime" in str(binary.value) for binary in binaries)
    for found in _check_cdi_folders(node):
        is_for_others = not node.serves_kubelet or (has_nvidia and "nvidia" in os.path.basename(found.file))
        yield replace(found, severity="note") if found.code == FEATURE_OFF and is_for_others else found


def _check_cdi_folders(node: ExaminedNode) -> Iterator[Finding]:
    """For each folder with CDI specs, report why containerd does not search it, or else check the specs."""
    load = node.load
    switch, setting = (load.find("plugins", RUNTIME, name) for name in ("enable_cdi", "cdi_spec_dirs"))
    searched = [path_to_open(path) for path in setting.plain()] if setting else []
    folders = {node.files.real(folder): folder for folder in [*CDI_FOLDERS, *searched]}
    for real, folder in folders.items():
        names = [name for name in node.files.names(folder) if name.endswith((".json", ".yaml"))]
        if not (specs := [f"{folder}/{name}" for name in names]):
            continue
        if not setting:
            yield _switched_off(specs, "this release has no CDI", "upgrade to containerd 1.7 or later", None)
        elif switch and not switch.value:  # from 2.4 there is no switch, and CDI is always on
            yield _switched_off(
                specs, "enable_cdi is false", "set enable_cdi = true in the CRI table", switch
            )
        elif real not in map(node.files.real, searched):
            yield _switched_off(specs, "cdi_spec_dirs lacks this folder", f'add "{folder}" to it', setting)
        else:
            yield from _check_specs(node, filter(node.files.is_file, specs))


def _check_specs(node: ExaminedNode, paths: Iterator[str]) -> Iterator[Finding]:
    """Report CDI specs that do not parse, or that lack a required field."""
    from .._formats.yaml import YamlSource  # PyYAML is slow to import

    for path in paths:
        content = node.files.read(path)
        source: Document = node.files.parse(path, content, JsonSource)
        if source.faults:  # the CDI library reads both suffixes as YAML
            source = node.files.parse(path, content, YamlSource)
        data = source.data if isinstance(source.data, dict) else {}
        lacking = [name for name in ("cdiVersion", "kind", "devices") if not data.get(name)]
        if source.faults or lacking:
            node.sources.append(source)
            fault = source.faults[0] if source.faults else None
            why = fault.message if fault else f"it has no {lacking[0]}"
            message = f"containerd passes over this CDI spec, so pods that ask for its devices fail: {why}"
            found = finding(UNUSABLE_FILE, (fault and fault.origin) or Origin(path), message, "make it anew")
            yield replace(found, severity="warning")


@check(FEATURE_OFF, subject="NRI plugins", needs=has_loaded)
def check_nri(node: ExaminedNode) -> Iterator[Finding]:
    """Report NRI plugins that are installed while NRI is disabled."""
    nri = node.load.find("plugins", NRI)
    if nri and (switch := nri.value["disable"]).value:
        plugins = nri_plugins(node, nri.value["plugin_path"].value or "/opt/nri/plugins")
        if plugins:
            yield _switched_off(plugins, "NRI is disabled", f'set disable = false in plugins."{NRI}"', switch)


def _switched_off(paths: list[str], why: str, help: str, switch: Traced | None) -> Finding:
    """One finding for files that containerd does not use. `switch` is the setting that is to blame."""
    related = [*lines((switch, "the setting")), *(Related(Origin(path), "nor this") for path in paths[1:])]
    message = f"containerd does not use {os.path.basename(paths[0])}, since {why}"
    return finding(FEATURE_OFF, Origin(paths[0]), message, f"{help}, or remove the file", related)
