"""The files, folders and programs beside its runtimes that CRI-O needs to start, or to start a pod."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator
from dataclasses import replace

from ..._checks.check import check
from ..._checks.findings import Finding, finding, from_error
from ..._checks.shared_codes import MISSING_FILE, NOT_CHECKED, UNUSABLE_VALUE
from ..._formats.json import JsonSource
from ..._host.search_path import find_program
from ..._model.errors import Origin
from ...containerd._boot.programs import MISSING_PROGRAM
from ...containerd._boot.startup_files import NOT_A_FOLDER, UNUSABLE_FILE
from ...containerd._node.host import lines
from ...systems._crio.load import EXITS
from ..named_paths import ABSENT_PATH
from ..node import has_loaded
from .node import CrioNode
from .programs import look_up

_USUAL_POLICY = "/etc/containers/policy.json"
_PACKAGED_POLICIES = (_USUAL_POLICY, "/etc/crio/policy.json")  # the second is that of cri-o/packaging
_NO_PULLS = "every pull fails, that of the pause image too"
# The folders that CRI-O makes as it starts.
_FOLDERS = (
    ("root",),
    ("runroot",),
    ("log_dir",),
    ("runtime", "namespaces_dir"),
    ("runtime", "container_exits_dir"),
    ("runtime", "container_attach_socket_dir"),
    ("image", "signature_policy_dir"),
    ("network", "network_dir"),
    ("network", "plugin_dirs"),
)


@check(MISSING_PROGRAM, NOT_CHECKED, subject="CRI-O's programs", needs=has_loaded)
def check_helpers(node: CrioNode) -> Iterator[Finding]:
    """Report a missing pinns, with which CRI-O makes a pod's namespaces, and a missing taskset."""
    named = node.settings.get("runtime", "pinns_path")
    for found in look_up(node, "CRI-O", named, "pinns_path", None if named.value else "pinns"):
        found = replace(found, message=f"{found.message}, so it does not start")
        yield found if named.value else _if_whole_node(node, found)
    cpus = node.settings.get("runtime", "infra_ctr_cpuset")
    if cpus.value and node.shows_programs and not find_program(node.files, "taskset", node.launch.path):
        message = f"infra_ctr_cpuset needs taskset, which is not on CRI-O's PATH, so {EXITS}"
        yield _if_whole_node(node, finding(MISSING_PROGRAM, cpus.origin, message, "install util-linux"))


def _if_whole_node(node: CrioNode, found: Finding) -> Finding:
    """What a package brings is missed only in a root with the whole operating system."""
    if node.around.has_system or node.around.is_live:
        return found
    return replace(
        found, severity="note", help=f"{found.help}; nothing to do if this is only part of the node"
    )


@check(NOT_A_FOLDER, subject="CRI-O's folders", needs=has_loaded)
def check_folders(node: CrioNode) -> Iterator[Finding]:
    """Report a file where CRI-O makes a folder."""
    for key in _FOLDERS:
        setting = node.settings.get(*key)
        for item in setting.value if setting.is_array else [setting]:
            path = node.path(item.value)
            while item.value and not node.kind(path) and path != "/":
                path = os.path.dirname(path)
            if item.value and node.kind(path) == "file":
                message = f"{key[-1]} needs a folder at {path}, which is a file, so {EXITS}"
                yield finding(
                    NOT_A_FOLDER, node.origin(item), message, "move the file, or name another folder"
                )


@check(MISSING_FILE, ABSENT_PATH, UNUSABLE_FILE, subject="the files that CRI-O names", needs=has_loaded)
def check_named_files(node: CrioNode) -> Iterator[Finding]:
    """Report the missing files that settings name, and a seccomp profile that is no JSON."""
    settings = node.settings
    needed = [settings.get("runtime", "blockio_config_file")]
    if settings.get("api", "stream_enable_tls").value:
        needed += [settings.get("api", key) for key in ("stream_tls_cert", "stream_tls_key")]
    for setting in needed:
        if setting.value and node.lacks(setting.value):
            message = f"{setting.value} does not exist, so {EXITS}"
            yield finding(MISSING_FILE, setting.origin, message, "put it there, or correct the path")
    profile = settings.get("runtime", "seccomp_profile")
    if profile.value and node.lacks(profile.value):
        message = f"{profile.value} does not exist, so CRI-O takes its built-in seccomp profile"
        # Installers name the profile of the package containers-common, whether or not that is installed.
        is_packaged = profile.value.startswith("/usr/share/containers/")
        help = "put it there, or remove the setting"
        yield finding(ABSENT_PATH, profile.origin, message, help, severity="note" if is_packaged else None)
    elif profile.value and (fault := json_fault(node, profile.value)):
        message = f"the seccomp profile cannot be read: {fault.message}, so {EXITS}"
        yield replace(fault, message=message, related=tuple(lines((profile, "names it"))))


@check(UNUSABLE_FILE, subject="CRI-O's OCI hooks", needs=has_loaded)
def check_hooks(node: CrioNode) -> Iterator[Finding]:
    """Report a hook that is no JSON: `New` in pkg/hooks of containers/common fails on it."""
    for folder in map(node.path, node.settings.get("runtime", "hooks_dir").plain()):
        for name in node.files.names(folder):
            if name.endswith(".json") and (fault := json_fault(node, f"{folder}/{name}")):
                yield replace(fault, message=f"this OCI hook cannot be read: {fault.message}, so {EXITS}")


@check(ABSENT_PATH, UNUSABLE_FILE, UNUSABLE_VALUE, subject="the signature policy", needs=has_loaded)
def check_policy(node: CrioNode) -> Iterator[Finding]:
    """Report a policy.json with which no image can be pulled. `DefaultPolicy` reads it for each pull."""
    named = node.settings.get("image", "signature_policy")
    own = f"/root/.config{_USUAL_POLICY.removeprefix('/etc')}"
    path = node.path(named.value) if named.value else own if node.files.is_file(own) else _USUAL_POLICY
    naming = tuple(lines((named, "names it")))
    if node.lacks(path):
        help = 'put one there, such as {"default": [{"type": "insecureAcceptAnything"}]}'
        origin = named.origin if named.value else Origin(path)
        message = f"the signature policy {path} does not exist, so {_NO_PULLS}"
        found = finding(ABSENT_PATH, origin, message, help, severity="error")
        yield _if_whole_node(node, found) if path in _PACKAGED_POLICIES else found
    elif fault := json_fault(node, path):
        message = f"the signature policy cannot be read: {fault.message}, so {_NO_PULLS}"
        yield replace(fault, message=message, related=naming)
    elif node.files.is_file(path):
        policy = node.files.parse(path, node.files.read(path), JsonSource).tree()
        if not (first := policy.find("default", 0, "type")):
            message = f'the signature policy has no "default" list of requirements, so {_NO_PULLS}'
            help = 'add one, such as "default": [{"type": "reject"}], and allow your registries'
            yield finding(UNUSABLE_FILE, policy.origin, message, help, naming)
        elif first.value == "reject" and not (
            (allowed := policy.find("transports", "docker")) and allowed.value
        ):
            message = "the signature policy rejects the images of every registry, so every pull fails"
            help = 'allow your registries under "transports" and "docker"'
            yield finding(UNUSABLE_VALUE, first.origin, message, help, naming)


def json_fault(node: CrioNode, written: str) -> Finding | None:
    """The finding for a file that does not hold a JSON object. None also for a path that is no file."""
    path = node.path(written)
    if not node.files.is_file(path):
        return None
    source = node.files.parse(path, node.files.read(path), JsonSource)
    node.sources.append(source)
    if source.faults:
        found = from_error(source.faults[0])
        return finding(UNUSABLE_FILE, found.origin, found.message, found.help or "mend it")
    if node.files.read(path).startswith(codecs.BOM_UTF8):
        return finding(UNUSABLE_FILE, source.origin_at(0), "it has a byte order mark", "save it without one")
    if not isinstance(source.data, dict):
        return finding(UNUSABLE_FILE, source.origin_at(0), "it holds no JSON object", "mend it")
    return None
