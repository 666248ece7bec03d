"""`Diagnosis`, the report that `doctor` gives of one node."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, get_args

from .._checks.findings import Finding, count_by_severity, from_error
from .._host.files import Files, StrPath
from .._model.codes import Severity
from .._model.display import short_repr
from .._model.errors import ConfigError
from .._model.frozen import frozen
from .runtime_node import RuntimeNode


@frozen
class Diagnosis:
    """The result of `doctor`. `node` describes the node as plain data, and `findings` says what is wrong.

    `upgrade_to` has the release of each program whose upgrade was judged. `settings` lists what is in effect
    now, by section.

    >>> from confmerge import doctor
    >>> doctor(root="host", release="2.1").node["config"]
    '/etc/containerd/config.toml'
    """

    node: dict[str, Any]
    findings: list[Finding]
    upgrade_to: dict[str, str] | None = None
    settings: dict[str, list[dict[str, Any]] | None] | None = None

    def __repr__(self) -> str:
        return short_repr(self, f"of {self.node.get('config')}: {count_by_severity(self.findings)}")

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {
            "node": self.node,
            "upgrade_to": self.upgrade_to,
            "findings": [found.to_dict() for found in self.findings],
            "settings": self.settings,
        }


def report_of(
    node: RuntimeNode | None,
    summary: dict[str, Any],
    findings: list[Finding],
    upgrades: dict[str, str],
    *,
    show_secrets: bool,
    lists_settings: bool,
) -> Diagnosis:
    """Put a node's report together, with the worst findings first. `node` is None if it hit a limit."""
    findings = sorted(findings, key=lambda found: get_args(Severity).index(found.severity))
    override = node.kubelet.load.flag("--hostname-override") if node and node.kubelet else None
    hostname = _hostname(summary["root"], override.value if override else "")
    settings = None
    if lists_settings:
        from .in_effect.sections import settings_of

        settings = settings_of(node, summary, show_secrets=show_secrets)
    # The name comes first, so that a report whose end is cut off still shows whose it is.
    identity = {"hostname": hostname, "addresses": _addresses(summary["root"], hostname)}
    return Diagnosis(identity | summary, findings, upgrades or None, settings)


def report_of_failure(root: StrPath | None, error: ConfigError) -> Diagnosis:
    """The report of a node that `doctor` could not examine, so that a fleet does not lose the node."""
    node = {"hostname": _hostname(root, ""), "root": None if root is None else os.fspath(root)}
    return Diagnosis(node, [from_error(error)])


def _hostname(root: StrPath | None, kubelets_name: str) -> str | None:
    """The machine's name. Under a root, /proc comes last: it gives the name of the reader's own namespace."""
    if root is None:
        return os.uname().nodename
    static = _name_in(root, "/etc/hostname")
    if static and static.partition(".")[0] != "localhost":
        return static
    return kubelets_name.strip() or _name_in(root, "/proc/sys/kernel/hostname") or static


def _addresses(root: StrPath | None, hostname: str | None) -> list[str]:
    """The addresses that /etc/hosts gives the machine's name, with or without its domain (hosts(5))."""
    if not hostname:
        return []
    names = {hostname.lower(), hostname.lower().partition(".")[0]}
    rows = _rows_of(root, "/etc/hosts")
    return list(dict.fromkeys(address for address, *hosts in rows if names & set(map(str.lower, hosts))))


def _name_in(root: StrPath, path: str) -> str | None:
    """The name in a file, which may have comments (hostname(5))."""
    rows = _rows_of(root, path)
    return rows[0][0][:253] if rows else None  # the longest name that DNS has


def _rows_of(root: StrPath | None, path: str) -> list[list[str]]:
    """The words of each line that has any before its comment. A file that cannot be read has no rows."""
    with suppress(OSError, ConfigError):
        lines = Files(root).read(path).decode("utf-8-sig", errors="replace").splitlines()
        return [words for line in lines if (words := line.partition("#")[0].split())]
    return []
