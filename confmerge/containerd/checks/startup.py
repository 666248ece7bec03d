"""What `config dump` passes, and then stops the daemon or its CRI plugin."""

from collections.abc import Iterator

from ...errors import Related
from ...findings import Finding, from_error
from ...tree import Node
from ..decoding import bad_duration
from ..durations import parse_duration
from ..history import replacement
from ..names import CRI, DEFAULT_RUNTIME_NAME, IMAGES, RUNTIME, RUNTIMES
from ..prediction import Prediction
from ..spelling import BIN_DIR, BIN_DIRS
from ..versions import listed
from .advice import for_plugin
from .codes import finding, some_of

_LINUX_V1 = "io.containerd.runtime.v1.linux"
_STOPS_CRI = "the CRI plugin will not start"
_DURATIONS = (
    (CRI, "stream_idle_timeout"),
    (IMAGES, "image_pull_progress_timeout"),
    (RUNTIME, "drain_exec_sync_io_timeout"),
    (RUNTIME, "stats_collect_period"),
    (RUNTIME, "stats_retention_period"),
)


def check_daemon(prediction: Prediction) -> Iterator[Finding]:
    # The daemon reads the files' own timeouts; only the dump puts a default in place of an empty one.
    for _, timeout in timeouts.children() if (timeouts := prediction.merged.find("timeouts")) else ():
        if parse_duration(timeout.value) is None:
            yield from_error(bad_duration(timeout))
    for name, item in listed(prediction.merged, "required_plugins").items():
        if disabled := prediction.disabled.get(name):
            message = f'plugin "{name}" is both required and disabled, so containerd will not start'
            related = [Related(disabled.origin, "disabled here")]
            yield finding("required-plugin-missing", item.origin, message, "remove one of the two", related)
        elif name not in prediction.plugin_names and not prediction.record.faults:
            message = f'the required plugin "{name}" does not exist, so containerd will not start'
            help = for_plugin(prediction, name) or "remove it, unless your build of containerd adds it"
            yield finding("required-plugin-missing", item.origin, message, help)


def check_cri(prediction: Prediction) -> Iterator[Finding]:
    section = prediction.find(*RUNTIMES[:-1])
    if prediction.cri_disabled_by or not section:
        return
    runtimes: dict[str, Node] = dict(section.value["runtimes"].value)
    legacy_default, untrusted = (
        _typed(section.find(name)) for name in ("default_runtime", "untrusted_workload_runtime")
    )
    if untrusted and runtimes.setdefault("untrusted", untrusted) is not untrusted:
        message = f"untrusted_workload_runtime and runtimes.untrusted are both set; {_STOPS_CRI}"
        related = [Related(runtimes["untrusted"].origin, "runtimes.untrusted")]
        yield finding(
            "untrusted-runtime-twice", untrusted.origin, message, "keep runtimes.untrusted", related
        )
    if legacy_default:
        runtimes["default"] = legacy_default
    else:
        yield from _check_default_runtime(prediction, section)

    default = legacy_default or runtimes.get(section.value["default_runtime_name"].value)
    for option in (prediction.find("plugins", RUNTIME, "systemd_cgroup"), section.find("no_pivot")):
        yield from _check_legacy_option(option, default)
    for runtime in runtimes.values():
        yield from _check_runtime(runtime)
    yield from _check_registry(prediction)
    yield from _check_bin_dirs(prediction)
    for key in _DURATIONS:
        node = prediction.find("plugins", *key)
        if node and isinstance(node.value, str) and node.value and parse_duration(node.value) is None:
            yield from_error(bad_duration(node))


def _typed(runtime: Node | None) -> Node | None:
    return runtime if runtime and runtime.value["runtime_type"].value else None


def _check_default_runtime(prediction: Prediction, section: Node) -> Iterator[Finding]:
    name, runtimes = section.value[DEFAULT_RUNTIME_NAME[-1]], section.value["runtimes"]
    keep_runc = "on 1.x, declaring any runtime removes the built-in runc; "
    keep_runc += 'add runtimes.runc with runtime_type = "io.containerd.runc.v2"'
    if name.value not in runtimes.value:
        problem = f'is "{name.value}", but no runtime has that name' if name.value else "is empty"
        others = f"name one of {some_of(list(runtimes.value))}, or declare it under containerd.runtimes"
        yield finding(
            "missing-default-runtime",
            (runtimes if name.is_built_in else name).origin,
            f"default_runtime_name {problem}; {_STOPS_CRI}",
            keep_runc if name.value == "runc" else others,
            [Related(runtimes.origin, "the runtimes")]
            if not (name.is_built_in or runtimes.is_built_in)
            else [],
        )
    elif "runc" not in runtimes.value:
        runc = prediction.spell((*RUNTIMES, "runc"))
        # If a file did declare it, the finding about that file's table says so.
        if not any(entry.key[: len(runc)] == runc for entry in prediction.dump.assignments):
            message = "these runtimes replace the built-in runc, so pods that ask for runc fail"
            yield finding("runc-removed", runtimes.origin, message, keep_runc)


def _check_legacy_option(option: Node | None, runtime: Node | None) -> Iterator[Finding]:
    if option and option.value and runtime and runtime.value["runtime_type"].value != _LINUX_V1:
        message = f"{option.path[-1]} works only with a runtime of type {_LINUX_V1}; {_STOPS_CRI}"
        help = f"remove it, and {replacement((str(option.path[-1]).lower(),))}"
        yield finding("legacy-runtime-option", option.origin, message, help)


def _check_runtime(runtime: Node) -> Iterator[Finding]:
    for name in ("runtime_engine", "runtime_root"):
        yield from _check_legacy_option(runtime.find(name), runtime)
    needed = "privileged_without_host_devices"
    all_devices = runtime.find(f"{needed}_all_devices_allowed")
    if all_devices and all_devices.value and not runtime.value[needed].value:
        message = f"{needed}_all_devices_allowed needs {needed}; {_STOPS_CRI}"
        yield finding(
            "all-devices-conflict", all_devices.origin, message, f"set {needed} = true, or remove it"
        )
    io_type = runtime.find("io_type")
    if io_type and io_type.value not in ("", "fifo", "streaming"):
        message = f'io_type cannot be "{io_type.value}"; {_STOPS_CRI}'
        yield finding("bad-io-type", io_type.origin, message, 'write "fifo" or "streaming"')


def _check_registry(prediction: Prediction) -> Iterator[Finding]:
    registry = prediction.find("plugins", IMAGES, "registry")
    if not registry or not (path := registry.value["config_path"]).value:
        return
    configs = registry.value["configs"].value.values()
    rivals = {
        "mirrors": list(registry.value["mirrors"].value.values()),
        "configs.*.tls": [tls for config in configs if (tls := config.find("tls"))],
    }
    for name, nodes in rivals.items():
        if nodes:
            otherwise = (
                'set config_path = "" in a version 3 file' if path.is_built_in else "remove config_path"
            )
            yield finding(
                "config-path-conflict",
                (nodes[0] if path.is_built_in else path).origin,
                f"registry.config_path cannot be combined with registry.{name}; {_STOPS_CRI}",
                f"move them to hosts.toml files under config_path, or {otherwise}",
                [Related(node.origin, f"an entry of registry.{name}") for node in nodes],
            )


def _check_bin_dirs(prediction: Prediction) -> Iterator[Finding]:
    one, many = prediction.effect.find(*BIN_DIR), prediction.effect.find(*BIN_DIRS)
    default = prediction.schema.default.find(*BIN_DIRS)
    if one and many and default and one.value and many.plain() not in ([], default.plain()):
        message = f"cni.bin_dir and cni.bin_dirs are both set; {_STOPS_CRI}"
        related = [Related(many.origin, "sets bin_dirs")]
        yield finding("bin-dir-conflict", one.origin, message, "put every folder in bin_dirs", related)
