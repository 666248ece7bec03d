"""A resolv.conf that works on the node, and not in the pods to which the kubelet copies it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._formats.go_urls import is_loopback
from .._model.codes import Code, Severity
from .._model.errors import Related
from ..containerd._node.host import path_to_open
from .runtime_node import RuntimeNode

LOOPBACK_RESOLVER = Code(
    "loopback-resolver",
    "warning",
    "The kubelet's `resolvConf` names only servers on localhost, which in a pod is the pod itself. A CoreDNS "
    "that forwards to that file finds a loop and exits. This is a note on a node without systemd-resolved.",
)

_DEFAULT = "/etc/resolv.conf"
_UPSTREAM_SERVERS = "/run/systemd/resolve/resolv.conf"


def _shows_kubelets_flags(node: RuntimeNode) -> bool:
    """A distribution chooses a resolv.conf by itself, in a flag that no file shows."""
    return bool(node.kubelet and node.kubelet.load.is_command_known and not node.launch.distro)


@check(LOOPBACK_RESOLVER, subject="the kubelet's resolvConf", needs=_shows_kubelets_flags)
def check_resolver(node: RuntimeNode) -> Iterator[Finding]:
    assert node.kubelet
    load = node.kubelet.load
    setting = load.tree.find("resolvConf")
    if setting and not (setting.value and isinstance(setting.value, str)):
        return
    path = path_to_open(setting.value) if setting else _DEFAULT
    if not node.files.is_file(path):
        return
    source = node.read_text(path)
    servers = list(re.finditer(r"(?m)^[ \t]*nameserver[ \t]+(\S+)", source.text))
    if servers and all(is_loopback(server[1]) for server in servers):
        message = (
            f"{path} names only servers on localhost, so in pods that take it, such as CoreDNS, DNS loops"
        )
        has_upstream = node.files.is_file(_UPSTREAM_SERVERS) and path != _UPSTREAM_SERVERS
        other = _UPSTREAM_SERVERS if has_upstream else "a file that names the real servers"
        severity: Severity = "warning" if has_upstream else "note"
        yield finding(
            LOOPBACK_RESOLVER,
            setting.origin if setting else load.place_for_defaults,
            message,
            f"set resolvConf to {other}; nothing to do if CoreDNS is told its servers",
            [Related(source.origin_at(servers[0].start(1)), "the server")],
            severity=severity,
        )
