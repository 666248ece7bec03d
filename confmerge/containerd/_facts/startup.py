"""Start-up as data: what each plugin needs, which values it refuses, and what is deprecated.

Each row starts with a range of releases. Keys are spelt as in the newest config version.
"""

from __future__ import annotations

from functools import cache
from typing import Literal

from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from .plugins import CRI, IMAGES, RUNTIME, RUNTIMES, SERVER, SHIM_MANAGER, TASK
from .releases import Number, in_range

PREFIX = "io.containerd."
CONTENT = "io.containerd.content.v1."
DIFFER = "io.containerd.differ.v1."
SANDBOXER = "io.containerd.sandbox.controller.v1."
SNAPSHOTTER = "io.containerd.snapshotter.v1."
METADATA = "io.containerd.metadata.v1.bolt"
NRI = "io.containerd.nri.v1.nri"
OPT = "io.containerd.internal.v1.opt"
OTLP = "io.containerd.tracing.processor.v1.otlp"
TASKS = "io.containerd.service.v1.tasks-service"
TRACING = "io.containerd.internal.v1.tracing"
TRANSFER = "io.containerd.transfer.v1.local"
LINUX_V1 = "io.containerd.runtime.v1.linux"
LOG_LEVELS = ("trace", "debug", "info", "warn", "warning", "error", "fatal", "panic")
SMALLEST_MESSAGE = 2048  # in bytes; less than CRI's verbose Status takes with the default config
DEVMAPPER, EROFS = SNAPSHOTTER + "devmapper", SNAPSHOTTER + "erofs"

_SERVICES = "containers content diff images introspection leases namespaces snapshots tasks"
# The plugins that make an in-process client (`WithInMemoryServices` in client/services.go).
_CLIENTS = """grpc.v1.cri cri.v1.images podsandbox.controller.v1.podsandbox
    internal.v1.restart monitor.container.v1.restart"""

# Rows of (releases, plugins, the plugins that each of them needs). The needs come from the `ic.Get...` calls
# in each plugin's `InitFn`; `Requires` only sets the start order. A plugin that a release lacks is not
# needed. `TYPE.*` needs every enabled plugin of that type, and at least one of them.
# `TYPE.*?` also needs every enabled plugin of that type, but is satisfied if there is none.
_NEEDS = (
    ("all", "metadata.v1.bolt", "content.v1.*"),
    ("2.0-", "metadata.v1.bolt", "snapshotter.v1.*? event.v1.exchange"),
    (
        "all",
        """gc.v1.scheduler lease.v1.manager differ.v1.walking differ.v1.erofs mount-manager.v1.bolt
        runtime.v1.linux runtime.v2.task sandbox.store.v1.local shim.v1.manager streaming.v1.manager
        transfer.v1.local service.v1.containers-service service.v1.content-service service.v1.images-service
        service.v1.leases-service service.v1.namespaces-service service.v1.snapshots-service
        service.v1.tasks-service""",
        "metadata.v1.bolt",
    ),
    (
        "all",
        """grpc.v1.events monitor.v1.cgroups monitor.task.v1.cgroups runtime.v1.linux runtime.v2.task
        service.v1.containers-service service.v1.namespaces-service""",
        "event.v1.exchange",
    ),
    ("-2.0", "service.v1.content-service", "event.v1.exchange"),
    ("-1.6", "service.v1.snapshots-service", "event.v1.exchange"),
    ("all", "lease.v1.manager service.v1.images-service service.v1.leases-service", "gc.v1.scheduler"),
    ("all", "service.v1.images-service service.v1.introspection-service", "warning.v1.deprecations"),
    ("-1.7", "service.v1.tasks-service grpc.v1.snapshots", "warning.v1.deprecations"),
    ("2.2-", "runtime.v2.task", "warning.v1.deprecations"),
    ("2.3-", "nri.v1.nri", "warning.v1.deprecations"),
    ("all", "service.v1.diff-service", "differ.v1.*"),
    ("all", "service.v1.tasks-service", "runtime.v1.linux runtime.v2.task"),
    ("all", "runtime.v2.task sandbox.controller.v1.shim", "shim.v1.manager"),
    ("all", "runtime.v2.shim", "runtime.v2.task"),
    ("all", "sandbox.controller.v1.local", "runtime.v2.shim sandbox.store.v1.local"),
    ("all", "transfer.v1.local grpc.v1.leases", "lease.v1.manager"),
    ("2.0-2.2", "transfer.v1.local", "image-verifier.v1.bindir"),
    ("all", "internal.v1.tracing", "tracing.processor.v1.*"),
    ("1.6.32-1.6,1.7.16-", "internal.v1.tracing", "tracing.processor.v1.otlp"),
    *(("all", f"grpc.v1.{name}", f"service.v1.{name}-service") for name in _SERVICES.split()),
    ("all", "grpc.v1.mounts", "mount-manager.v1.bolt"),
    ("all", "grpc.v1.sandboxes", "sandbox.store.v1.local"),
    ("all", "grpc.v1.streaming grpc.v1.transfer", "streaming.v1.manager"),
    ("all", "grpc.v1.transfer", "transfer.v1.local"),
    ("1.7", "grpc.v1.sandbox-controllers", "sandbox.controller.v1.local"),
    ("2.0-", "grpc.v1.sandbox-controllers", "sandbox.controller.v1.*? podsandbox.controller.v1.*?"),
    ("all", _CLIENTS, " ".join(f"service.v1.{name}-service" for name in _SERVICES.split())),
    ("all", _CLIENTS, "lease.v1.manager sandbox.store.v1.local sandbox.controller.v1.local"),
    ("2.1-", _CLIENTS, "transfer.v1.local mount-manager.v1.bolt"),
    ("2.0-", "grpc.v1.cri podsandbox.controller.v1.podsandbox", "cri.v1.runtime cri.v1.images"),
    ("2.0-", "grpc.v1.cri", "podsandbox.controller.v1.podsandbox sandbox.controller.v1.*"),
    ("all", "server.v1.debug", "http.v1.pprof"),
    ("all", "server.v1.grpc-tcp", "grpc.v1.cri"),
    ("all", "server.v1.ttrpc", "grpc.v1.events"),
    ("2.3.0", "server.v1.grpc server.v1.grpc-tcp server.v1.ttrpc", "grpc.v1.*"),
)


@cache
def needs_of(number: Number) -> dict[str, list[str]]:
    """Map the full name of each plugin of a release to the plugins, or patterns of plugins, that it needs."""
    needs: dict[str, list[str]] = {}
    for releases, plugins, needed in _NEEDS:
        if in_range(releases, number):
            names = [PREFIX + name for name in needed.split()]
            for plugin in plugins.split():
                needs.setdefault(PREFIX + plugin, []).extend(names)
    return needs


# What a fault does to a plugin. If the plugin `fails`, so do the plugins that need it. If it `skips`
# itself, it counts as disabled. If it `exits`, the whole daemon ends as soon as the plugin runs.
Effect = Literal["fails", "skips", "exits"]


class ValueRule(NamedTuple):
    """A rule for the value of one key. In `key`, `*` stands for every entry or item.

    `accepts` is the name of a kind of value in _boot/values.py, or a tuple of the allowed strings.
    """

    releases: str
    key: Key
    accepts: str | tuple[str, ...]
    effect: Effect = "fails"
    plugin: str | None = None  # the plugin that refuses the value, if the key is in another plugin's table


def _in(plugin: str, *key: str) -> Key:
    return ("plugins", plugin, *key)


UNPACK_CONFIG = _in(TRANSFER, "unpack_config")
VALUE_RULES = (
    # cmd/containerd/command/main.go
    ValueRule("all", ("debug", "level"), "log level"),
    ValueRule("all", ("debug", "format"), ("", "text", "json")),
    # plugins/server/*/plugin.go
    ValueRule("2.3-", _in(SERVER + "grpc", "address"), "not empty"),
    *(
        ValueRule("2.3-", _in(SERVER + name, "address"), "not empty", "skips")
        for name in ("debug", "grpc-tcp", "metrics", "ttrpc")
    ),
    ValueRule("2.3-", _in(CRI, "disable_tcp_service"), "false", "skips", SERVER + "grpc-tcp"),
    ValueRule("all", _in(SERVER + "grpc", "max_send_message_size"), "message size", "fails", CRI),
    # internal/cri/config/config.go, and the tickers in internal/cri/server
    ValueRule("all", _in(CRI, "stream_idle_timeout"), "duration"),
    ValueRule("all", _in(IMAGES, "image_pull_progress_timeout"), "duration"),
    ValueRule("all", _in(IMAGES, "registry", "auths", "*"), "named by URL"),
    ValueRule("2.0-", _in(IMAGES, "runtime_platforms", "*", "platform"), "platform or empty"),
    ValueRule("-2.2", _in(IMAGES, "stats_collect_period"), "seconds", "exits"),
    ValueRule("all", _in(RUNTIME, "drain_exec_sync_io_timeout"), "duration"),
    ValueRule("2.3-", _in(RUNTIME, "stats_collect_period"), "duration"),
    ValueRule("2.3-", _in(RUNTIME, "stats_collect_period"), "period", "exits", CRI),
    ValueRule("2.3-", _in(RUNTIME, "stats_retention_period"), "duration"),
    # Each plugin's `InitFn`, and each snapshotter's `NewSnapshotter`
    ValueRule("all", _in(METADATA, "content_sharing_policy"), ("", "shared", "isolated")),
    ValueRule("all", _in(TASK, "platforms", "*"), "platform"),
    ValueRule("2.3-", _in(SHIM_MANAGER, "socket_dir"), "shim socket folder"),
    ValueRule("1.7.1-", (*UNPACK_CONFIG, "*", "platform"), "platform"),
    ValueRule("all", _in(DEVMAPPER, "pool_name"), "not empty", "skips"),
    ValueRule("all", _in(DEVMAPPER, "base_image_size"), "size"),
    ValueRule("-1.6", _in(DEVMAPPER, "fs_type"), ("", "ext4", "xfs")),
    ValueRule("1.7-", _in(DEVMAPPER, "fs_type"), ("", "ext4", "xfs", "ext2")),
    ValueRule("1.7.4-", _in(SNAPSHOTTER + "blockfile", "scratch_file"), "scratch file", "skips"),
    ValueRule("2.2-", _in(EROFS, "default_size"), "size or empty"),
    ValueRule("2.3-", _in(EROFS, "dmverity_mode"), ("", "auto", "on", "off")),
    ValueRule("-1.6.31,1.7.0-1.7.15,1.7.19-1.7", _in(OTLP, "endpoint"), "not empty", "skips"),
    ValueRule("-1.6.31,1.7.0-1.7.15,1.7.19-1.7", _in(OTLP, "protocol"), ("", "http/protobuf", "grpc")),
    ValueRule("1.6.32-1.6,1.7.16-1.7.18,2.0-", _in(OTLP, "endpoint"), "from the environment", "skips"),
    # `getClient` in server.go: gRPC refuses the target at once, where 2.x waits for the first call.
    ValueRule("-1.7", ("proxy_plugins", "*", "address"), "proxy address"),
)

# Rows of (releases, the pattern for a platform's first part, the pattern for its later parts),
# from `Parse` in github.com/containerd/platforms.
PLATFORM_PARTS = (
    ("-1.7.18", r"[\w-]+", r"[\w-]+"),
    ("1.7.19-1.7", r"[\w-]+(\([\w.-]*\))?", r"[\w-]+"),
    ("2.0-2.2", r"[\w-]+(\([\w.-]*\))?", r"[\w.-]+"),
    ("2.3-", r"[\w-]+(\([\w.%-]*(\+[\w.%-]+)*\))?", r"[\w.-]+"),
)

# These releases create /run/containerd even if `state` is elsewhere (`CreateTopLevelDirectories`).
MAKES_USUAL_STATE = "1.6.35-1.6,1.7.21-2.2"

# The runtime types whose shims ship with containerd, each with the releases that ship the shim.
OWN_SHIMS = {"io.containerd.runc.v2": "all", "io.containerd.runc.v1": "-1.7", LINUX_V1: "-1.7"}

_OLD = _in(CRI, "containerd")
_OTEL = "set the OTEL_* environment variables in containerd's unit"
# Rows of (releases, key, the deprecated value or None for any value, advice), from pkg/deprecation.
# A row without advice uses `replacement` in key_history.py. The registry's keys have checks of their own.
DEPRECATED_SETTINGS: tuple[tuple[str, Key, object, str | None], ...] = (
    ("-1.7", _in(RUNTIME, "systemd_cgroup"), None, None),
    ("-1.7", (*_OLD, "default_runtime", "runtime_type"), None, None),
    ("-1.7", (*_OLD, "untrusted_workload_runtime", "runtime_type"), None, None),
    ("-1.7", (*RUNTIMES, "*", "runtime_engine"), None, None),
    ("-1.7", (*RUNTIMES, "*", "runtime_root"), None, None),
    *(
        ("-1.7", (*RUNTIMES, "*", "runtime_type"), name, 'write "io.containerd.runc.v2"')
        for name in ("io.containerd.runc.v1", LINUX_V1)
    ),
    ("-1.7", _in(IMAGES, "snapshotter"), "aufs", 'write "overlayfs"'),
    ("1.7", (*RUNTIMES, "*", "options", "CriuPath"), None, "put criu on containerd's PATH"),
    ("1.6.25-1.6,1.7.9-2.0", ("plugin_dir",), None, "run the plugin as a proxy plugin"),
    *(("1.6.32-1.6,1.7.16-", _in(OTLP, name), None, _OTEL) for name in ("endpoint", "protocol", "insecure")),
    *(("1.6.32-1.6,1.7.16-", _in(TRACING, name), None, _OTEL) for name in ("service_name", "sampling_ratio")),
    ("2.1-", _in(RUNTIME, "cni", "bin_dir"), None, "list the folder in bin_dirs"),
    ("2.3-", _in(RUNTIME, "enable_cdi"), False, "remove it; CDI is to be always on"),
    *(
        ("2.3-", (*RUNTIMES, "*", "options", name), None, "remove it; the client sets it for each task")
        for name in ("TaskApiAddress", "TaskApiVersion")
    ),
)
