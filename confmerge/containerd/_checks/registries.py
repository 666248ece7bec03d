"""Gather the findings about registries. None keeps containerd from starting, so they go unseen."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from ..._checks.codes import finding
from ..._checks.findings import Finding, with_source_lines
from ..._formats.toml import TomlSource
from ..._host.files import why_unreadable
from ..._model.sources import Source
from .._load.load import ContainerdLoad
from .._registries.endpoints import Registries
from .._registries.hosts_file import HostsFile
from .._registries.mirror_copies import check_copies
from .._registries.presence import folder_beside
from .._registries.unread_folders import is_copy
from .hosts_file import check_file
from .hosts_folders import check_folders, check_roots
from .registry_logins import check_logins
from .registry_settings import check_contacted, check_deprecated, check_mirrors, check_tls


def check_registries(load: ContainerdLoad, show_secrets: bool = False) -> list[Finding]:
    registries = Registries(load)
    folders, is_on_node = registries.folders, not is_copy(registries)
    if not is_on_node and folders.roots == registries.listed:
        folders = registries.folders_in([folder_beside(load.main)])
    if (registries.mirrors or registries.tls) and not registries.is_legacy:
        return []  # CRI does not start, which is the one thing to say
    checks = (check_mirrors, check_tls, check_logins, check_deprecated)
    findings = [found for check in checks for found in check(registries)]
    try:
        findings += chain(check_roots(registries, folders), check_folders(registries, folders, is_on_node))
        findings += check_contacted(registries)
        if is_on_node:  # a copy names its certificates by their paths on the node
            findings += check_copies(folders)
    except OSError as error:
        message = f"the folders of hosts cannot be judged: {why_unreadable(error)}"
        help = "run as a user who can read them"
        findings.append(finding("unreadable-hosts-file", registries.config_path_origin, message, help))
    return _finished(findings, folders.sources, show_secrets)


def check_lone_file(load: ContainerdLoad, source: Source, show_secrets: bool) -> list[Finding]:
    """A hosts.toml that was given in place of a main file."""
    if not isinstance(source, TomlSource) or not (source.text or source.faults):  # empty is as absent
        return []
    files = load.files
    is_on_node = files.is_node or files.absolute(source.name).startswith(("/etc/", "/var/lib/"))
    findings = check_file(files, HostsFile(source, load.release), is_on_node)
    return _finished(findings, [source], show_secrets)


def _finished(findings: Iterable[Finding], sources: list[TomlSource], show_secrets: bool) -> list[Finding]:
    return with_source_lines(dict.fromkeys(findings), sources, show_secrets)
