"""Runtimes that load, but will not run containers as their author meant."""

from collections.abc import Iterator

from ...errors import Related
from ...findings import Finding
from ...keys import format_key
from ...suggestions import nearest_name
from ...tree import Node
from ..decoding import declared_name, wrong_type
from ..names import DEFAULT_RUNTIME_NAME, RUNC_TYPES, RUNTIMES
from ..prediction import Prediction
from .codes import finding

RUNC_OPTIONS = {
    name: kind
    for kind, names in {
        "string": "BinaryName Root ShimCgroup CriuPath CriuImagePath CriuWorkPath TaskApiAddress",
        "bool": "SystemdCgroup NoPivotRoot NoNewKeyring",
        "int": "IoUid IoGid TaskApiVersion",
    }.items()
    for name in names.split()
}
_BY_LOWER_NAME = {name.lower(): name for name in RUNC_OPTIONS}
_TYPES = {"string": str, "bool": bool, "int": int}


def check_runtimes(prediction: Prediction) -> Iterator[Finding]:
    runtimes = prediction.find(*RUNTIMES)
    if not runtimes or prediction.cri_disabled_by:
        return
    for name, runtime in runtimes.value.items():
        runtime_type = runtime.value["runtime_type"]
        written = runtime.source.data and runtime.source.spans.get((*runtime.path, "runtime_type"))
        if not runtime_type.value and not (runtime_type.is_built_in and written):
            yield finding(
                "missing-runtime-type",
                (runtime if runtime_type.is_built_in else runtime_type).origin,
                f'no file gives runtime "{name}" a runtime_type, so pods that ask for it fail',
                'set runtime_type, as in runtime_type = "io.containerd.runc.v2"',
            )
        if runtime_type.value in RUNC_TYPES:
            yield from _check_options(prediction, runtime.value["options"])
            yield from _check_cgroup_driver(prediction, name, runtimes)


def _check_options(prediction: Prediction, options: Node) -> Iterator[Finding]:
    for written, node in options.value.items():
        name = declared_name(written, options, _BY_LOWER_NAME, prediction.release)
        if node.is_built_in:
            continue
        if not name or (name in prediction.release.missing_runc_options and node.value):
            near = nearest_name(written, RUNC_OPTIONS.keys() - {name})
            in_runtime = prediction.schema.find(*prediction.spell((*RUNTIMES, "*", written)))
            help = f"did you mean {near}?" if near and not name else "remove it"
            yield finding(
                "unknown-runc-option",
                node.origin,
                f"runc has no option {format_key([written])}, and ignores it",
                "it belongs in the runtime's own table, not in its options" if in_runtime else help,
            )
        elif type(node.value) is not _TYPES[RUNC_OPTIONS[name]]:
            error = wrong_type(node, RUNC_OPTIONS[name])
            yield finding(
                "runc-option-type", node.origin, f"{error.message}; its pods fail to start", error.help
            )


def _systemd_cgroup(prediction: Prediction, runtime: Node) -> Node | None:
    options = runtime.value["options"]
    found = [
        node
        for written, node in sorted(options.value.items())
        if declared_name(written, options, _BY_LOWER_NAME, prediction.release) == "SystemdCgroup"
    ]
    return found[-1] if found and not found[-1].is_built_in else None


def _check_cgroup_driver(prediction: Prediction, name: str, runtimes: Node) -> Iterator[Finding]:
    runc, default_name = runtimes.value.get("runc"), prediction.find(*DEFAULT_RUNTIME_NAME)
    if not runc or runc.value["runtime_type"].value not in RUNC_TYPES:
        return
    if runc.is_built_in and default_name and default_name.value != "runc":
        return  # no file mentions runc, and no pod gets it unasked
    own, runcs = (_systemd_cgroup(prediction, runtime) for runtime in (runtimes.value[name], runc))
    if bool(own and own.value) != bool(runcs and runcs.value):
        wanted = "true" if runcs and runcs.value else "false"
        has = f"sets SystemdCgroup = {str(bool(own.value)).lower()}" if own else "does not set SystemdCgroup"
        yield finding(
            "systemd-cgroup-mismatch",
            (own or runtimes.value[name]).origin,
            f'runtime "{name}" {has}, but it is {wanted} for runc',
            "give both the value that matches the kubelet's cgroup driver; `install --inherit` copies it",
            [Related(node.origin, f"runc has SystemdCgroup = {wanted}") for node in [runcs] if node],
        )
