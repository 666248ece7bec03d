"""Settings with which the daemon starts, and that then fail pulls, pods or clients."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._model.codes import Code, Severity, Tag
from ..._model.keys import format_key
from ..._model.tree import Traced
from .._boot.boot import Boot
from .._boot.cri import KEEP_RUNC, legacy_runtime, runtimes_in_use
from .._boot.faults import matches
from .._boot.listeners import sockets_of
from .._boot.plugins import cri_snapshotter, missing_plugin_texts, registered, unpack_entries
from .._facts.plugins import CRI, IMAGES, RUNC_TYPES, RUNTIMES
from .._facts.releases import in_range
from .._facts.startup import OWN_SHIMS, SANDBOXER, SNAPSHOTTER, TRANSFER
from .._load.load import ContainerdLoad
from .._registries.puller import uses_transfer_service
from .late_values import unusable_values

RUNC_REMOVED = Code(
    "runc-removed",
    "warning",
    "On 1.x, a file declares runtimes, which take the place of the built-in `runc`. Pods that ask for "
    "`runc` fail. This is a note if the default runtime is of runc's type, and so does runc's work.",
)
RELATIVE_SOCKET = Code(
    "relative-socket",
    "warning",
    "A socket's path is relative. An address that starts with `unix://` counts as a relative path too.",
    tags=[Tag.LINUX_ONLY],
)
NO_SUCH_SHIM = Code(
    "no-such-shim",
    "warning",
    "A `runtime_type` is malformed, or is a runc type for which the release has no shim. "
    "In the default runtime, that [stops every pod](startup.md#what-stops-every-pod).",
)
RUNTIME_PLUGIN_MISSING = Code(
    "runtime-plugin-missing",
    "warning",
    "A runtime's own `snapshotter` or `sandboxer` is unknown, disabled or not configured, or runc has the "
    "sandboxer `shim`, so its pods fail. "
    "In the default runtime, that [stops every pod](startup.md#what-stops-every-pod).",
    tags=[Tag.LINUX_ONLY],
)
NO_UNPACK_CONFIG = Code(
    "no-unpack-config",
    "warning",
    "A snapshotter is not in the transfer service's `unpack_config`, so pulls for it fail. From 2.1, CRI "
    "pulls through that service.",
    tags=[Tag.LINUX_ONLY],
)


_PLATFORM_SNAPSHOTTERS = ("plugins", IMAGES, "runtime_platforms", "*", "snapshotter")


def failures_after_startup(load: ContainerdLoad, boot: Boot) -> Iterator[Finding]:
    yield from _relative_sockets(load)
    section = load.find(*RUNTIMES[:-1])
    if not section or not boot.is_on(CRI):
        return
    runtimes, default_name = runtimes_in_use(section)
    if default_name in runtimes and not legacy_runtime(section, "default_runtime"):
        yield from _removed_runc(load, section.value["runtimes"], runtimes[default_name])
    for name, runtime in runtimes.items():
        yield from _missing_shim(load, name, runtime)
        yield from _missing_runtime_plugins(load, boot, name, runtime)
    yield from _missing_unpack_configs(load, boot)
    yield from unusable_values(load)


def _relative_sockets(load: ContainerdLoad) -> Iterator[Finding]:
    proxies = matches(load, ("proxy_plugins", "*", "address"))
    paths = [(socket.name, socket.address) for socket in sockets_of(load)]
    paths += [(format_key(key), path) for key, path in proxies]
    # One finding for each line. If the ttrpc socket follows from gRPC's line, the later name, gRPC's, stays.
    relative = {path.origin: (name, path) for name, path in paths if path.value[:1] not in "/@"}
    for name, path in relative.values():
        message = f"{name} is not an absolute path, so the socket is not where its clients look"
        yield finding(RELATIVE_SOCKET, path.origin, message, "write an absolute path, without unix://")


def _removed_runc(load: ContainerdLoad, runtimes: Traced, default: Traced) -> Iterator[Finding]:
    """A node may drop runc on purpose, as Bottlerocket does: its default runtime is runc behind a wrapper.

    Any other default, such as Kata's or gVisor's, cannot run the system's pods that need the host.
    """
    if "runc" not in runtimes.value:
        runc = load.spell((*RUNTIMES, "runc"))
        # If a file declares runc and its table is lost, the finding about that table is enough.
        if not any(entry.key[: len(runc)] == runc for entry in load.config.assignments):
            message = "these runtimes replace the built-in runc, so pods that ask for runc fail"
            stands_in = default.value["runtime_type"].value in RUNC_TYPES
            severity: Severity = "note" if stands_in else "warning"
            yield finding(RUNC_REMOVED, runtimes.origin, message, KEEP_RUNC, severity=severity)


def _missing_shim(load: ContainerdLoad, name: str, runtime: Traced) -> Iterator[Finding]:
    """A finding if a runtime's type is malformed, or names one of containerd's shims that the release lacks.

    `resolveRuntimePath` in core/runtime/v2 makes `containerd-shim-NAME-VERSION` of a type's last two parts.
    """
    traced = runtime.value["runtime_type"]
    written = traced.value
    if not written or written.startswith("/") or runtime.value["runtime_path"].value:
        return
    parts = written.split(".")
    if len(parts) < 2 or not parts[0] or "/" in written:
        problem = "is neither a type, such as io.containerd.runc.v2, nor a shim's absolute path"
    else:
        releases = OWN_SHIMS.get(written) or OWN_SHIMS.get(".".join(["io.containerd", *parts[-2:]]))
        if releases and in_range(releases, load.release.number):
            return  # the shim comes with the release
        if not releases and parts[-2] != "runc":
            return  # the shim is another project's
        problem = "has no shim in this release"
    yield finding(
        NO_SUCH_SHIM,
        traced.origin,
        f'the runtime_type "{written}" {problem}, so pods that ask for "{name}" fail',
        'write "io.containerd.runc.v2", and name another program than runc in options.BinaryName',
    )


def _missing_runtime_plugins(
    load: ContainerdLoad, boot: Boot, name: str, runtime: Traced
) -> Iterator[Finding]:
    for key, plugin_type in (("snapshotter", SNAPSHOTTER), ("sandboxer", SANDBOXER)):
        traced = runtime.find(key)
        if not traced or traced.value in ("", "podsandbox") or load.record.faults:
            continue
        if plugin_type + traced.value not in registered(load):
            problem, help = missing_plugin_texts(load, plugin_type, traced.value)
        elif not boot.is_on(plugin_type + traced.value):
            problem, help = f'the {key} "{traced.value}" is disabled or not configured', "switch it on"
        elif key == "sandboxer" and traced.value == "shim" and _has_runc_shim(runtime):
            problem, help = "runc's shim cannot be a sandboxer", 'write "podsandbox"'
        else:
            continue
        yield finding(
            RUNTIME_PLUGIN_MISSING, traced.origin, f'{problem}, so pods that ask for "{name}" fail', help
        )


def _has_runc_shim(runtime: Traced) -> bool:
    return runtime.value["runtime_type"].value in RUNC_TYPES and not runtime.value["runtime_path"].value


def _missing_unpack_configs(load: ContainerdLoad, boot: Boot) -> Iterator[Finding]:
    """A finding for each snapshotter that pulls use, and that the transfer service cannot unpack for.

    `getSupportedPlatform` in core/transfer/local/pull.go knows only the snapshotters in `unpack_config`.
    """
    if not in_range("2.1-", load.release.number) or not boot.starts(TRANSFER):
        return
    pulled_for = [cri_snapshotter(load), *dict(matches(load, _PLATFORM_SNAPSHOTTERS)).values()]
    # Before 2.3, layers are unpacked for a runtime's own snapshotter only when a pod starts.
    if in_range("2.3-", load.release.number):
        pulled_for += dict(matches(load, (*RUNTIMES, "*", "snapshotter"))).values()
    entries = unpack_entries(load)
    unpacked = {entry.value["snapshotter"].value for entry in entries}
    for traced in pulled_for:
        if traced and traced.value not in unpacked and boot.starts(SNAPSHOTTER + traced.value):
            if not uses_transfer_service(load):
                return
            if not traced.is_built_in:
                line = traced
            elif entries:
                line = entries[0]
            else:
                line = load.in_effect.value["plugins"].value[TRANSFER]
            yield finding(
                NO_UNPACK_CONFIG,
                line.origin,
                f'the transfer service has no unpack_config for "{traced.value}", so pulls fail',
                f'add [[plugins."{TRANSFER}".unpack_config]] with platform = "linux" and this snapshotter, '
                "or set use_local_image_pull = true",
            )
