"""The check of registry settings and hosts folders. containerd starts despite these faults."""

from __future__ import annotations

from itertools import chain

from ..._checks.check import check, codes_in
from ..._checks.findings import Finding, finding
from ..._host.files import why_unreadable
from ..._writes.marks import MARK_START
from .._load.load import ContainerdLoad
from .._registries.endpoints import Registries
from .._registries.folders import STALE_HOSTS_COPY, UNREADABLE_HOSTS_FILE, HostsFolders
from .._registries.presence import folder_beside
from .._registries.unread_folders import is_copy
from . import hosts_file, hosts_folders, registry_logins, registry_settings
from .hosts_folders import folder_findings, unread_root_findings
from .registry_logins import unusable_logins
from .registry_settings import (
    deprecated_registry_settings,
    hosts_never_contacted,
    mirror_findings,
    tls_findings,
)


@check(*codes_in(registry_settings, registry_logins, hosts_folders, hosts_file), STALE_HOSTS_COPY)
def check_registries(load: ContainerdLoad) -> list[Finding]:
    registries = Registries(load)
    folders, is_on_node = registries.folders, not is_copy(registries)
    if not is_on_node and folders.roots == registries.listed:
        folders = registries.folders_in([folder_beside(load.main)])
    if (registries.mirrors or registries.tls) and not registries.is_legacy:
        return []  # CRI does not start, and `check_startup` reports that
    finders = (mirror_findings, tls_findings, unusable_logins, deprecated_registry_settings)
    findings = [found for find in finders for found in find(registries)]
    try:
        findings += chain(
            unread_root_findings(registries, folders), folder_findings(registries, folders, is_on_node)
        )
        findings += hosts_never_contacted(registries)
        if is_on_node:  # a copy names its certificates by their paths on the node
            findings += _stale_copies(folders)
    except OSError as error:
        message = f"the folders of hosts cannot be judged: {why_unreadable(error)}"
        help = "run as a user who can read them"
        findings.append(finding(UNREADABLE_HOSTS_FILE, registries.config_path_origin, message, help))
    load.other_sources.extend(folders.sources)
    return list(dict.fromkeys(findings))


def _stale_copies(folders: HostsFolders) -> list[Finding]:
    """Findings for the copies that `registry add` made. Only a file with one of our marks can hold one."""
    files = (folders.read(path).file for path in folders.paths)
    if not any(file and MARK_START in file.source.text for file in files):
        return []
    from .._registries.mirror_copies import stale_copy_findings

    return list(stale_copy_findings(folders))
