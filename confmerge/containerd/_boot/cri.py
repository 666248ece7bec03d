"""CRI settings that are valid one by one, but conflict with each other (containerd's internal/cri/config)."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import some_of
from ..._checks.shared_codes import MISSING_DEFAULT_RUNTIME
from ..._model.codes import Code
from ..._model.errors import Related
from ..._model.tree import Traced
from .._facts.key_history import replacement
from .._facts.plugins import CRI, DEFAULT_RUNTIME_NAME, IMAGES, RUNTIME, RUNTIMES
from .._facts.renames import BIN_DIR, BIN_DIRS
from .._facts.startup import LINUX_V1
from .._load.load import ContainerdLoad
from .faults import INCOMPLETE_TLS, Fault, fault_at, plugin_at, related_lines

UNTRUSTED_RUNTIME_TWICE = Code(
    "untrusted-runtime-twice",
    "error",
    "Both `untrusted_workload_runtime` and `runtimes.untrusted` are set, which CRI in containerd 1.x "
    "refuses.",
)
CONFIG_PATH_CONFLICT = Code(
    "config-path-conflict",
    "error",
    "`registry.config_path` is set together with `registry.mirrors`, which CRI refuses. On containerd "
    "1.x, CRI also refuses it together with `registry.configs.*.tls`.",
)
BIN_DIR_CONFLICT = Code(
    "bin-dir-conflict",
    "error",
    "`cni.bin_dir` is set together with a `cni.bin_dirs` that is neither empty nor the default. CRI in "
    "containerd 2.1 to 2.3 refuses this.",
)
ALL_DEVICES_CONFLICT = Code(
    "all-devices-conflict",
    "error",
    "A runtime sets `privileged_without_host_devices_all_devices_allowed` without "
    "`privileged_without_host_devices`. CRI refuses this from containerd 1.7 on.",
)
LEGACY_RUNTIME_OPTION = Code(
    "legacy-runtime-option",
    "error",
    "`systemd_cgroup`, `no_pivot`, `runtime_engine` or `runtime_root` is set for a runtime whose type "
    "is not `io.containerd.runtime.v1.linux`. CRI in containerd 1.x refuses this.",
)
BAD_IO_TYPE = Code(
    "bad-io-type", "error", "A runtime's `io_type` is neither `fifo` nor `streaming`, so CRI does not start."
)


KEEP_RUNC = "on 1.x, declaring any runtime removes the built-in runc; "
KEEP_RUNC += 'add runtimes.runc with runtime_type = "io.containerd.runc.v2"'


def cri_faults(load: ContainerdLoad) -> Iterator[Fault]:
    if section := load.find(*RUNTIMES[:-1]):
        yield from _runtimes(load, section, plugin_at(load, RUNTIMES))
    yield from _registry(load)
    yield from _bin_dirs(load)
    yield from _streaming(load)


def runtimes_in_use(section: Traced) -> tuple[dict[str, Traced], str]:
    """The runtimes that pods can ask for, and the default runtime's name.

    `section` is CRI's `containerd` table. On 1.x, `ValidatePluginConfig` adds the two legacy tables to the
    runtimes before it validates any runtime.
    """
    runtimes: dict[str, Traced] = dict(section.value["runtimes"].value)
    default_name: str = section.value[DEFAULT_RUNTIME_NAME[-1]].value
    if untrusted := legacy_runtime(section, "untrusted_workload_runtime"):
        runtimes["untrusted"] = untrusted
    if default := legacy_runtime(section, "default_runtime"):
        runtimes["default"], default_name = default, "default"
    return runtimes, default_name


def legacy_runtime(section: Traced, name: str) -> Traced | None:
    """The 1.x table `default_runtime` or `untrusted_workload_runtime`, if it has a `runtime_type`."""
    runtime = section.find(name)
    return runtime if runtime and runtime.value["runtime_type"].value else None


def _runtimes(load: ContainerdLoad, section: Traced, plugin: str) -> Iterator[Fault]:
    untrusted = legacy_runtime(section, "untrusted_workload_runtime")
    if untrusted and (rival := section.find("runtimes", "untrusted")):
        message = "untrusted_workload_runtime and runtimes.untrusted are both set"
        related = (Related(rival.origin, "runtimes.untrusted"),)
        yield Fault(
            plugin, UNTRUSTED_RUNTIME_TWICE, untrusted.origin, message, "keep runtimes.untrusted", related
        )
    runtimes, default_name = runtimes_in_use(section)
    if not default_name or default_name not in runtimes:
        yield _missing_default_runtime(section, list(runtimes), plugin)
    for option in (load.find("plugins", RUNTIME, "systemd_cgroup"), section.find("no_pivot")):
        yield from _legacy_option(option, runtimes.get(default_name))
    for runtime in runtimes.values():
        yield from _runtime(runtime, plugin)


def _missing_default_runtime(section: Traced, known: list[str], plugin: str) -> Fault:
    name, runtimes = section.value[DEFAULT_RUNTIME_NAME[-1]], section.value["runtimes"]
    problem = f'is "{name.value}", but no runtime has that name' if name.value else "is empty"
    others = f"name one of {some_of(known)}, or declare it under containerd.runtimes"
    return Fault(
        plugin,
        MISSING_DEFAULT_RUNTIME,
        (runtimes if name.is_built_in else name).origin,
        f"default_runtime_name {problem}",
        KEEP_RUNC if name.value == "runc" else others,
        () if name.is_built_in else related_lines((runtimes, "the runtimes")),
    )


def _legacy_option(option: Traced | None, runtime: Traced | None) -> Iterator[Fault]:
    if option and option.value and runtime and runtime.value["runtime_type"].value != LINUX_V1:
        message = f"{option.path[-1]} works only with a runtime of type {LINUX_V1}"
        help = f"remove it, and {replacement((str(option.path[-1]).lower(),))}"
        yield Fault(CRI, LEGACY_RUNTIME_OPTION, option.origin, message, help)


def _runtime(runtime: Traced, plugin: str) -> Iterator[Fault]:
    for name in ("runtime_engine", "runtime_root"):
        yield from _legacy_option(runtime.find(name), runtime)
    needed = "privileged_without_host_devices"
    all_devices = runtime.find(f"{needed}_all_devices_allowed")
    if all_devices and all_devices.value and not runtime.value[needed].value:
        message, help = f"{needed}_all_devices_allowed needs {needed}", f"set {needed} = true, or remove it"
        yield Fault(plugin, ALL_DEVICES_CONFLICT, all_devices.origin, message, help)
    io_type = runtime.find("io_type")
    if io_type and io_type.value not in ("", "fifo", "streaming"):
        message = f'io_type cannot be "{io_type.value}"'
        yield Fault(plugin, BAD_IO_TYPE, io_type.origin, message, 'write "fifo" or "streaming"')


def _registry(load: ContainerdLoad) -> Iterator[Fault]:
    key = ("plugins", IMAGES, "registry")
    registry = load.find(*key)
    if not registry or not (path := registry.value["config_path"]).value:
        return
    configs = registry.value["configs"].value.values()
    rivals = {
        "mirrors": list(registry.value["mirrors"].value.values()),
        "configs.*.tls": [tls for config in configs if (tls := config.find("tls"))],
    }
    for name, nodes in rivals.items():
        if nodes:
            if path.is_built_in:
                otherwise = 'set config_path = "" in a version 3 file'
            else:
                otherwise = "remove config_path"
            yield fault_at(
                load,
                key,
                nodes[0] if path.is_built_in else path,
                CONFIG_PATH_CONFLICT,
                f"registry.config_path cannot be combined with registry.{name}",
                f"run `confmerge registry migrate` to move them to hosts.toml files, or {otherwise}",
                [Related(traced.origin, f"an entry of registry.{name}") for traced in nodes],
            )


def _bin_dirs(load: ContainerdLoad) -> Iterator[Fault]:
    bin_dir, bin_dirs = load.in_effect.find(*BIN_DIR), load.in_effect.find(*BIN_DIRS)
    default = load.schema.find(*BIN_DIRS)
    if not (bin_dir and bin_dirs and default):
        return
    if bin_dir.value and bin_dirs.plain() not in ([], default.default.plain()):
        message, help = "cni.bin_dir and cni.bin_dirs are both set", "put every folder in bin_dirs"
        first, *others = related_lines((bin_dir, "sets bin_dir"), (bin_dirs, "sets bin_dirs"))
        yield Fault(RUNTIME, BIN_DIR_CONFLICT, first.origin, message, help, tuple(others))


def _streaming(load: ContainerdLoad) -> Iterator[Fault]:
    """Check the streaming server's TLS settings, as `getStreamListenerMode` does.

    If neither the certificate nor the key is set, CRI makes a self-signed certificate.
    """
    if not (cri := load.in_effect.find("plugins", CRI)):
        return
    pair = cri.value["x509_key_pair_streaming"].value
    given = [name for name, file in pair.items() if file.value]
    if given and not cri.value["enable_tls_streaming"].value:
        message, help = f"{given[0]} is set without enable_tls_streaming", "set that to true, or remove it"
        yield Fault(CRI, INCOMPLETE_TLS, pair[given[0]].origin, message, help)
    elif len(given) == 1:
        (other,) = pair.keys() - given
        help = "set both, or neither for a self-signed certificate"
        yield Fault(CRI, INCOMPLETE_TLS, pair[given[0]].origin, f"{given[0]} is set without {other}", help)
