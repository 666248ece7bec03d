"""Whether the plugins of a network that loads would give a pod its address."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from .._checks.findings import Finding, finding, from_error
from .._host.files import Files
from .._model.codes import Code
from .._model.errors import ConfigError, LimitError, Origin, Related
from .._model.frozen import replace
from .._model.tree import Traced
from ..cni._configs import fields, versions
from ..cni._plugins import interfaces
from ..cni._plugins.multus import LEAVE_ROUTES_ALONE, attach_all
from ..cni._pods.annotation import Selection
from ..cni._pods.attachments import CLUSTER_DEVICE, Attachment
from ..systems.systemd._search import is_booted
from .runtime_node import RuntimeNode

CNI_NOT_READY = Code(
    "cni-not-ready",
    "error",
    "Pods get no network: the CNI folder has no config, or its first config does not load as its suffix "
    "says, has a bad name or version, holds only `loopback`, gives no address, or has a setting that [a "
    "reference plugin refuses](cni.md#what-stops-a-pod). containerd 1.x knows no CNI version past 1.0.0. A "
    "setting that only newer plugins refuse is a warning. On a node without a kubelet, an empty folder is "
    "a note.",
)


# Keys that the reference plugins came to read after their release 1.0: one of bridge, the rest of a route.
_NEWER_KEYS = ("disablecontainerinterface", "priority", "table", "scope")
_NEWER_VERSIONS = ("1.0.0", "1.1.0")
_FLANNELS_SUBNET = "/run/flannel/subnet.env"


def check_attaching(chain: Traced, *, is_first: bool) -> Iterator[Finding]:
    """Report settings that the reference plugins refuse for every pod, as `cni routes` would.

    containerd takes a pod's address from its first network, and fails the pod if that gives none.
    """
    if error := _refusal(chain):
        found = from_error(error)
        is_certain = not isinstance(error, LimitError) and _refusal(_as_old_plugins_read(chain))
        severity = found.severity if is_certain else "warning"
        yield replace(found, code=str(CNI_NOT_READY), severity=severity, help=found.help or "mend it")
    elif is_first and (plugin := _without_addresses(chain)):
        message = 'this has no "ipam" with a "type", so pods get no address, and none can start'
        help = 'add one, such as "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}'
        yield finding(CNI_NOT_READY, plugin.origin, message, help)


def _refusal(chain: Traced) -> ConfigError | None:
    name = fields.value(chain, "name", str)
    try:
        attach_all([Attachment(Selection(chain.origin, name), CLUSTER_DEVICE, chain)], [])
    except ConfigError as error:
        return error
    return None


def _as_old_plugins_read(chain: Traced) -> Traced:
    """The chain without the settings to which the oldest plugins that take its version may not object.

    Before their release 1.0, which brought CNI 1.0.0, the plugins passed over a route that exists already.
    """
    version = versions.chosen(chain)
    dropped = _NEWER_KEYS if version and version.value in _NEWER_VERSIONS else (*_NEWER_KEYS, "routes")

    def stripped(traced: Traced) -> Traced:
        if traced.is_table:
            kept = (pair for pair in traced.value.items() if pair[0].lower() not in dropped)
            return traced.holding({key: stripped(child) for key, child in kept})
        return traced.holding(list(map(stripped, traced.value))) if traced.is_array else traced

    return stripped(chain)


def _without_addresses(chain: Traced) -> Traced | None:
    """The plugin that makes the pod's device, if it has no IPAM and no later plugin could add an address."""
    first, *others = chain.value["plugins"].value
    if fields.value(first, "type", str) not in interfaces.TYPES:
        return None
    if any(fields.value(plugin, "type", str) not in LEAVE_ROUTES_ALONE for plugin in others):
        return None
    return None if fields.value(fields.field(first, "ipam", dict), "type", str) else first


def check_plugin_version(node: RuntimeNode, path: str, version: Traced) -> Iterator[Finding]:
    """Report a plugin that was built before the network's CNI version came out.

    A plugin compares the version with a list of texts, and those texts lie in its binary. So a binary that
    has the older versions' texts and lacks this one refuses it. Nothing needs to be run.
    """
    if version.value not in _NEWER_VERSIONS:
        return
    binary = b""
    with suppress(OSError, LimitError):
        binary = Files(node.files.root).read(path)  # not kept in the node's snapshot, since it is large
    lists_versions = binary.startswith(b"\x7fELF") and b"0.3.1" in binary and b"0.4.0" in binary
    if lists_versions and version.value.encode() not in binary:
        message = f"a plugin is too old for the CNI version {version.value}, so no pod can start"
        help = "write an older version, such as 0.4.0, or install newer plugins"
        yield finding(CNI_NOT_READY, version.origin, message, help, [Related(Origin(path), "too old")])


def check_flannel(node: RuntimeNode, plugins: list[Traced]) -> Iterator[Finding]:
    """Report a flannel plugin that lacks the file in which flannel's daemon leaves the node's subnet."""
    for plugin in plugins:
        if fields.value(plugin, "type", str) == "flannel" and is_booted(node.files):
            path = fields.value(plugin, "subnetFile", str) or _FLANNELS_SUBNET
            if not node.kind(path):
                message = f"flannel's daemon has not written {path}, so no pod on this network can start"
                help = "see the log of flannel's pod; if the cluster no longer uses flannel, remove this file"
                yield finding(CNI_NOT_READY, plugin.origin, message, help)
