"""Plugin names, short and long, and the paths and keys that several modules need."""

from __future__ import annotations

from ..._model.keys import Key, format_key

DEFAULT_MAIN = "/etc/containerd/config.toml"
DEFAULT_SOCKET = "/run/containerd/containerd.sock"
MAIN_NAMES = ("config.toml", "containerd.toml")  # the second is k0s's

CRI = "io.containerd.grpc.v1.cri"
IMAGES = "io.containerd.cri.v1.images"
RUNTIME = "io.containerd.cri.v1.runtime"
TASK = "io.containerd.runtime.v2.task"
SHIM_MANAGER = "io.containerd.shim.v1.manager"
SERVER = "io.containerd.server.v1."
PROMETHEUS = "io.containerd.metrics.v1.grpc-prometheus"
PLUGIN_LISTS = ("disabled_plugins", "required_plugins")
RUNC_TYPES = ("io.containerd.runc.v2", "io.containerd.runc.v1")

# In the spelling of config version 3.
RUNTIMES: Key = ("plugins", RUNTIME, "containerd", "runtimes")
DEFAULT_RUNTIME_NAME: Key = ("plugins", RUNTIME, "containerd", "default_runtime_name")

PROXY_PLUGIN_TYPES = {
    "snapshot": "io.containerd.snapshotter.v1",
    "content": "io.containerd.content.v1",
    "diff": "io.containerd.differ.v1",
    "sandbox": "io.containerd.sandbox.controller.v1",
}
_TYPES_OF_SHORT_NAMES = {
    name: plugin_type
    for plugin_type, names in {
        "monitor.v1": "cgroups",
        "runtime.v1": "linux",
        "runtime.v2": "task",
        "gc.v1": "scheduler",
        "metadata.v1": "bolt",
        "internal.v1": "opt restart tracing",
        "tracing.processor.v1": "otlp",
        "snapshotter.v1": "aufs btrfs devmapper native overlayfs zfs windows windows-lcow",
    }.items()
    for name in names.split()
}


def long_name(name: str) -> str:
    """Expand a short plugin name of config version 1 to the full name.

    Follows `v1MigratePluginName` in cmd/containerd/server/config/config.go.
    """
    if "." in name:
        return name
    fallback_type = "service.v1" if name.endswith("-service") else "grpc.v1"
    return f"io.containerd.{_TYPES_OF_SHORT_NAMES.get(name, fallback_type)}.{name}"


def short_name(name: str) -> str:
    """The name under which containerd 1.x looks a plugin up in config version 1."""
    return name.rpartition(".")[2]


def inside_plugin(key: Key) -> str:
    """Format a key for a message, leaving out the leading `plugins."<name>"`."""
    return format_key(key[2:] if key[0] == "plugins" and key[2:] else key)
