"""Runtimes that load, but will not run containers as their author meant."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._model.codes import Code, Tag
from ..._model.errors import Related
from ..._model.keys import format_key
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced, same
from .._facts.plugins import DEFAULT_RUNTIME_NAME, RUNC_TYPES, RUNTIMES
from .._load.decoder import declared_name, wrong_type
from .._load.load import ContainerdLoad
from .._load.runtime_options import RUNC_BY_LOWER_NAME, RUNC_OPTIONS, shadowed_options
from .needs import is_read, misses_an_import

UNKNOWN_RUNC_OPTION = Code(
    "unknown-runc-option",
    "warning",
    "runc has no such option, or a runtime gets the same option in [another letter "
    "case](releases.md#how-they-differ).",
    tags=[Tag.NO_EFFECT],
)
RUNC_OPTION_TYPE = Code(
    "runc-option-type",
    "warning",
    "A runc option has the wrong type, so its pods fail to start. "
    "In the default runtime, that [stops every pod](startup.md#what-stops-every-pod).",
)
MISSING_RUNTIME_TYPE = Code(
    "missing-runtime-type",
    "warning",
    "No file gives a runtime its `runtime_type`, so pods that ask for the runtime fail. "
    "In the default runtime, that [stops every pod](startup.md#what-stops-every-pod).",
)
SYSTEMD_CGROUP_MISMATCH = Code(
    "systemd-cgroup-mismatch",
    "warning",
    "A runc-type runtime's cgroup driver differs from `runc`'s. Not reported if `runc` is neither "
    "configured nor the default.",
)


_TYPES = {"string": str, "bool": bool, "int": int}


@check(UNKNOWN_RUNC_OPTION, RUNC_OPTION_TYPE, MISSING_RUNTIME_TYPE, SYSTEMD_CGROUP_MISMATCH, needs=is_read)
def check_runtimes(load: ContainerdLoad) -> Iterator[Finding]:
    runtimes = load.tree.find(*load.spell(RUNTIMES))
    if not runtimes or not load.find(*RUNTIMES) or load.cri_disabled_by:
        return
    for name, runtime in runtimes.value.items():
        runtime_type = runtime.value["runtime_type"]
        written = runtime.source.data and runtime.source.spans.get((*runtime.path, "runtime_type"))
        is_type_dropped = runtime_type.is_built_in and written  # a file does write the key
        if not runtime_type.value and not is_type_dropped and not misses_an_import(load):
            yield finding(
                MISSING_RUNTIME_TYPE,
                (runtime if runtime_type.is_built_in else runtime_type).origin,
                f'no file gives runtime "{name}" a runtime_type, so pods that ask for it fail',
                'set runtime_type, as in runtime_type = "io.containerd.runc.v2"',
            )
        yield from _options_in_losing_case(load, runtime)
        if runtime_type.value in RUNC_TYPES:
            yield from _bad_runc_options(load, runtime)
            yield from _cgroup_driver_mismatch(load, name, runtimes)


def _options_in_losing_case(load: ContainerdLoad, runtime: Traced) -> Iterator[Finding]:
    """Options that a runtime never gets, because the same option in another letter case wins."""
    options, sources = runtime.value["options"].value, load.record.sources
    for written, winning in shadowed_options(runtime, load.release).items():
        traced, winner = options[written], options[winning]
        if traced.is_built_in or same(traced.plain(), winner.plain()):
            continue
        # Losing to a later file is normal. So is losing as an empty value from `containerd config default`.
        lead = -1 if winner.is_built_in else sources.index(winner.source) - sources.index(traced.source)
        if lead < 0 or (lead == 0 and traced.value):
            yield finding(
                UNKNOWN_RUNC_OPTION,
                traced.origin,
                f"the runtime never gets {written}, since {winning} is the same option and wins",
                f"write it as {winning}" if winner.is_built_in else "write the option in one letter case",
                [] if winner.is_built_in else [Related(winner.origin, "this one wins")],
            )


def _bad_runc_options(load: ContainerdLoad, runtime: Traced) -> Iterator[Finding]:
    """Options that runc does not have, or whose values have the wrong type."""
    options, shadowed = runtime.value["options"], shadowed_options(runtime, load.release)
    for written, traced in options.value.items():
        name = declared_name(written, options, RUNC_BY_LOWER_NAME, load.release)
        if traced.is_built_in or (not name and written in shadowed):
            continue
        if not name or (name in load.release.missing_runc_options and traced.value):
            near = nearest_name(written, RUNC_OPTIONS.keys() - {name})
            in_runtime = load.schema.find(*load.spell((*RUNTIMES, "*", written)))
            help = f"did you mean {near}?" if near and not name else "remove it"
            yield finding(
                UNKNOWN_RUNC_OPTION,
                traced.origin,
                f"runc has no option {format_key([written])}, and ignores it",
                "it belongs in the runtime's own table, not in its options" if in_runtime else help,
            )
        elif type(traced.value) is not _TYPES[RUNC_OPTIONS[name]]:
            error = wrong_type(traced, RUNC_OPTIONS[name])
            yield finding(
                RUNC_OPTION_TYPE, traced.origin, f"{error.message}; its pods fail to start", error.help
            )


def _systemd_cgroup(load: ContainerdLoad, runtime: Traced) -> Traced | None:
    """The line of a file that decides a runtime's `SystemdCgroup`, in any letter case, or None."""
    options = runtime.value["options"]
    found = [
        traced
        for written, traced in sorted(options.value.items())
        if declared_name(written, options, RUNC_BY_LOWER_NAME, load.release) == "SystemdCgroup"
    ]
    return found[-1] if found and not found[-1].is_built_in else None


def _cgroup_driver_mismatch(load: ContainerdLoad, name: str, runtimes: Traced) -> Iterator[Finding]:
    runc, default_name = runtimes.value.get("runc"), load.find(*DEFAULT_RUNTIME_NAME)
    if not runc or runc.value["runtime_type"].value not in RUNC_TYPES:
        return
    if runc.is_built_in and default_name and default_name.value != "runc":
        return  # no file mentions runc, and it is not the default runtime
    own, runcs = (_systemd_cgroup(load, runtime) for runtime in (runtimes.value[name], runc))
    if bool(own and own.value) != bool(runcs and runcs.value):
        wanted = "true" if runcs and runcs.value else "false"
        has = f"sets SystemdCgroup = {str(bool(own.value)).lower()}" if own else "does not set SystemdCgroup"
        yield finding(
            SYSTEMD_CGROUP_MISMATCH,
            (own or runtimes.value[name]).origin,
            f'runtime "{name}" {has}, but it is {wanted} for runc',
            "give both the value that matches the kubelet's cgroup driver; `install --inherit` copies it",
            [Related(runcs.origin, f"runc has SystemdCgroup = {wanted}")] if runcs else [],
        )
