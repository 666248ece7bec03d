"""Findings about hosts folders: those that no pull reads, and the contents of the others.

A root is a folder such as certs.d, which has a hosts folder for each registry.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from ..._checks.findings import Finding, as_finding, finding
from ..._model.codes import Code
from ..._model.errors import Origin, Related
from ..._model.keys import format_key
from .._facts.pulls import DEFAULT_CONFIG_PATH
from .._load.shared_tables import spelling_for
from .._registries.endpoints import Registries
from .._registries.folders import SPEGEL_BACKUP, UNREADABLE_HOSTS_FILE, Folder, HostsFolders
from .._registries.hosts import certificate_faults
from .._registries.names import DEFAULT, meant_registry, registry_of, with_likely_port
from .._registries.presence import HOSTS_FILE, REGISTRY
from .._registries.unread_folders import ONE_FOLDER, unread_roots, why_misnamed
from .hosts_file import hosts_file_findings

UNREAD_HOSTS_FOLDER = Code(
    "unread-hosts-folder",
    "warning",
    "No pull reads a hosts folder or file: `config_path` is unset or names another folder, an earlier "
    "folder hides it, or its name is not a registry's (`*`, `host_5000`, a URL, or `registry-1.docker.io` "
    "in place of `docker.io`).",
)
CONFIG_PATH_LIST = Code(
    "config-path-list",
    "warning",
    "From 2.1, the transfer service takes a `config_path` with colons as the name of one folder.",
)
UNUSED_CERTIFICATE = Code(
    "unused-certificate",
    "warning",
    "Beside a `hosts.toml`, a `*.crt` or `*.cert` counts only if that file names it.",
)
DEFAULT_HIDDEN = Code(
    "default-hidden", "note", "A registry's folder hides `_default` even if it has no `hosts.toml`."
)
HOSTS_FOLDER_PORT = Code(
    "hosts-folder-port",
    "note",
    "A hosts folder's name has another port than the URLs in it, or has port 80 or 443, which image names "
    "seldom spell out.",
)


# Misspellings of hosts.toml. Names such as hosts.toml.bak do not match: those were put aside on purpose.
_MEANT_AS_HOSTS = r"(?i).*\.toml(\.txt)?|hosts?(\.(ya?ml|tml|json|conf|cfg|ini|txt))?"
_STRAY_FILES = (".crt", ".cert", ".key", ".pem", ".md", ".txt", ".bak", ".gz", "README", "LICENSE")


def unread_root_findings(registries: Registries, folders: HostsFolders) -> Iterator[Finding]:
    """Findings for roots that hold files for containerd, and that no pull reads.

    The roots in `folders` count as read.
    """
    path, load = registries.config_path, registries.load
    unread = {
        root: (reason, held)
        for root, reason in unread_roots(registries).items()
        if root not in folders.roots and (held := _files_for_containerd(registries.folders_in([root])))
    }
    in_list = [place for reason, held in unread.values() if reason is ONE_FOLDER for place in held]
    # Some releases print the default list in `config default`. It does no harm while its folders are empty.
    is_split = registries.puller == "transfer" and ":" in path.value and not path.is_built_in
    if is_split and (in_list or path.value != DEFAULT_CONFIG_PATH) and not registries.folders.paths:
        help = "name one folder, or set use_local_image_pull = true"
        related = [Related(Origin(place), "is never read") for place in in_list]
        yield finding(CONFIG_PATH_LIST, path.origin, f"{ONE_FOLDER}, so it finds no hosts", help, related)
    table = format_key(spelling_for(load).key(REGISTRY))
    for root, (reason, held) in unread.items():
        if reason is not ONE_FOLDER:
            help = f'set config_path = "{registries.files.absolute(root)}" under [{table}]'
            if registries.mirrors or registries.tls:
                help = "`confmerge registry migrate` moves the older settings there, and sets config_path"
            message = f"a kubelet's pulls read nothing in {root}: {reason}"
            related = [Related(Origin(place), "is never read") for place in held]
            yield finding(UNREAD_HOSTS_FOLDER, registries.config_path_origin, message, help, related)


def _files_for_containerd(folders: HostsFolders) -> list[str]:
    """The files in a root that are meant for containerd."""
    inside = (posixpath.join(path, name) for path in folders.paths for name in folders.files.names(path))
    misplaced = [path for path in folders.paths if path.endswith(".toml")]
    return [*misplaced, *(path for path in inside if path.endswith((f"/{HOSTS_FILE}", ".crt", ".cert")))]


def folder_findings(registries: Registries, folders: HostsFolders, is_on_node: bool) -> Iterator[Finding]:
    """Findings about each entry of the roots that pulls read."""
    files = folders.files
    for root in filter(files.is_file, folders.roots):
        message = f"{root} is a file, so every pull fails"
        help = f"name the folder that holds a folder for each registry, and not a {HOSTS_FILE}"
        yield finding(UNREADABLE_HOSTS_FILE, registries.config_path.origin, message, help)
    read = []
    for path in folders.paths:
        name = posixpath.basename(path)
        if name == SPEGEL_BACKUP:
            continue
        if name.startswith(".") or (files.is_file(path) and name.endswith(_STRAY_FILES)):
            continue  # a certificate or a README, or what Kubernetes keeps in a mounted ConfigMap
        if why := why_misnamed(folders, path):
            help = f"a registry's hosts go in NAME/{HOSTS_FILE}, where NAME is as in the image, or {DEFAULT}"
            if name.endswith(".toml") or _holds_settings(folders, path):
                yield _never_read(path, folders.read(path).origin, why, help)
        else:
            read.append(folders.read(path))
    named = {pem.path for folder in read for host in folder.hosts for pem in host.pem_files}
    for folder in read:
        if folder.file:
            yield from hosts_file_findings(files, folder.file, is_on_node)
            yield from _unused_certificates(folder, named)
            yield from _doubtful_port(folders, folder)
        elif folder.failure:
            yield as_finding(folder.failure)
        else:
            yield from (as_finding(fault) for _, fault in certificate_faults(files, folder.loose))
            yield from _misplaced_hosts_files(folders, folder)
            yield from _hidden_default(folders, folder)


def _never_read(path: str, origin: Origin, why: str, help: str) -> Finding:
    return finding(UNREAD_HOSTS_FOLDER, origin, f"containerd never reads {path}: {why}", help)


def _holds_settings(folders: HostsFolders, path: str) -> bool:
    """Whether a misnamed folder seems to be meant for containerd.

    A folder with only certificates may be Docker's, or a place that hosts.toml files point into.
    """
    names = folders.files.names(path)
    meant = not path.startswith("/etc/docker/") and meant_registry(posixpath.basename(path))
    # A folder that was named with a URL, as in https://host, is two folders deep.
    inside = (folders.files.names(posixpath.join(path, name)) for name in names)
    return HOSTS_FILE in names or bool(meant and names) or any(HOSTS_FILE in deeper for deeper in inside)


def _misplaced_hosts_files(folders: HostsFolders, folder: Folder) -> Iterator[Finding]:
    """In a folder without a hosts.toml: files with a similar name, and hosts.toml files one folder deeper."""
    for name in folders.files.names(folder.path):
        if name != HOSTS_FILE and re.fullmatch(_MEANT_AS_HOSTS, name):
            path = posixpath.join(folder.path, name)
            yield _never_read(path, Origin(path), f"it looks only for {HOSTS_FILE}", "rename the file")
    for inner in (posixpath.join(folder.path, name) for name in folders.files.names(folder.path)):
        if HOSTS_FILE in folders.files.names(inner) and not posixpath.basename(inner).startswith("."):
            why, help = "hosts are for a whole registry, not a repository", "move the file one folder up"
            yield _never_read(inner, Origin(f"{inner}/{HOSTS_FILE}"), why, help)


def _hidden_default(folders: HostsFolders, folder: Folder) -> Iterator[Finding]:
    default = next(map(folders.read, folders.matches(DEFAULT)), None)
    if default and default is not folder and any(host.host for host in default.hosts):
        message = f"this folder has no {HOSTS_FILE}, and hides the hosts of {DEFAULT} all the same"
        help = f"if they should serve this registry too, repeat them in a {HOSTS_FILE} here"
        yield finding(DEFAULT_HIDDEN, folder.origin, message, help, [Related(default.origin, "is hidden")])


def _unused_certificates(folder: Folder, named: set[str]) -> Iterator[Finding]:
    """Certificates beside a hosts.toml that are ignored. `named` has the paths that any hosts.toml names."""
    hosts, loose = folder.hosts, folder.loose
    lost = []
    if not any(host.ca or host.skip_verify for host in hosts):
        lost += [(ca, "ca") for ca in loose.ca or ()]
    if not any(host.client for host in hosts):
        lost += [(cert, "client") for cert, _ in loose.client]
    for pem, key in lost:
        if pem.path not in named:
            message = f"{posixpath.basename(pem.path)} is ignored, since this {HOSTS_FILE} does not name it"
            help = f"name it in {key}, at the top of the file or under the host that needs it"
            related = [Related(pem.origin, "the certificate")]
            yield finding(UNUSED_CERTIFICATE, folder.origin, message, help, related)


def _doubtful_port(folders: HostsFolders, folder: Folder) -> Iterator[Finding]:
    """A note if the port in a folder's name seems wrong. Only the names of the images can tell for sure."""
    registry = registry_of(posixpath.basename(folder.path)) or ""
    likely = with_likely_port(registry, (host.host for host in folder.hosts))
    if likely and all(posixpath.basename(path) == DEFAULT for path in folders.matches(likely)):
        message = f"this folder is for images named {registry}/..., and not for {likely}/..."
        help = "if your images have the other name, rename the folder"
        yield finding(HOSTS_FOLDER_PORT, folder.origin, message, help)
