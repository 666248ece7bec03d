"""The inputs from which k3s and RKE2 write containerd's and the kubelet's files at each start."""

from __future__ import annotations

from collections.abc import Iterator

from ..._formats.kubernetes import KubernetesSource
from ..._model.credentials import HIDDEN
from ..._model.tree import Traced
from ...systems._installs import Install
from ..ranchers_options import install_of
from ..runtime_node import RuntimeNode
from .entries import ReportEntry, entry_of, plain_path

# The options that shape a node (pkg/cli/cmds/agent.go and server.go of k3s, pkg/cli/cmds/root.go of RKE2).
# Only listed options are reported, since many others hold credentials. `kubelet-arg` is in `kubelet`.
_TEXTS = (
    *("snapshotter", "default-runtime", "pause-image", "system-default-registry", "resolv-conf"),
    *("container-runtime-endpoint", "image-service-endpoint", "cluster-domain", "profile"),
    *("flannel-backend", "flannel-conf", "flannel-cni-conf", "node-name"),
)
_LISTS = ("cni", "cluster-dns", "cluster-cidr", "service-cidr", "node-ip", "node-external-ip")
_SWITCHES = (
    *("docker", "selinux", "rootless", "protect-kernel-defaults", "prefer-bundled-bin", "nonroot-devices"),
    *("embedded-registry", "disable-default-registry-endpoint"),
)
_TLS_KEYS = ("ca_file", "cert_file", "key_file", "insecure_skip_verify")


def ranchers_entries(node: RuntimeNode) -> Iterator[ReportEntry]:
    """The options, whether a flag or a file gives them, and registries.yaml."""
    install = install_of(node)
    for name in _TEXTS:
        if (given := install.option(name)) and isinstance(given.value, str):
            yield entry_of((name,), plain_path(given.value), given, as_unset=not given.value)
    for name in _LISTS:
        if items := install.list_option(name):
            yield entry_of((name,), ",".join(item.value for item in items), items[0])
    for name in _SWITCHES:
        if given := _switch(install, name):
            is_on = str(given.value).lower() in ("true", "t", "1")
            yield entry_of((name,), is_on, given, as_unset=not is_on)
    for label in install.list_option("node-label"):
        for text in label.value.split(","):
            name, _, value = text.partition("=")
            yield entry_of(("--node-labels", name), value, label)
    if taints := install.list_option("node-taint"):
        yield entry_of(("node-taint",), sorted(taint.value for taint in taints), taints[0])
    if node.files.is_file(path := install.registries_path):
        source = node.files.parse(path, node.files.read(path), KubernetesSource)
        node.sources.append(source)
        if source.faults and not source.data:
            raise source.faults[0]
        yield from _registries(source.tree())


def _switch(install: Install, name: str) -> Traced | None:
    """An option that is true or false. As a flag, it does not take the next word for its value."""
    for word in reversed(install.arguments):
        flag, equals, value = word.value.partition("=")
        if flag == f"--{name}":
            return word.holding(value if equals else "true")
    return install.option(name)


def _registries(top: Traced) -> Iterator[ReportEntry]:
    """The keys of registries.yaml that are read. Of a login, only its presence is told.

    A value of the wrong type is left out, and has a finding.
    """
    for name, mirror in _members(top, "mirrors"):
        # A mirror without endpoints still counts: it is what the embedded registry serves.
        endpoints = mirror.find("endpoint")
        items = endpoints.value if endpoints and endpoints.is_array else []
        urls = [item.value.rstrip("/") for item in items if isinstance(item.value, str)]
        yield entry_of(("mirrors", name, "endpoint"), urls, endpoints or mirror)
        for pattern, rule in _members(mirror, "rewrite"):
            if isinstance(rule.value, str):
                yield entry_of(("mirrors", name, "rewrite", pattern), rule.value, rule)
    for name, config in _members(top, "configs"):
        for option, traced in _members(config, "tls"):
            if option in _TLS_KEYS and isinstance(traced.value, (str, bool)):
                key = ("configs", name, "tls", option)
                yield entry_of(key, plain_path(traced.value), traced, as_unset=not traced.value)
        if (login := config.find("auth")) and login.value:
            yield ReportEntry(("configs", name, "auth"), HIDDEN, login.origin)


def _members(table: Traced, name: str) -> list[tuple[str, Traced]]:
    found = table.find(name)
    return [(str(key), child) for key, child in found.children()] if found and found.is_table else []
