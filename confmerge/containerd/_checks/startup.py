"""Faults that `containerd config dump` accepts, and that then stop the daemon, its CRI plugin or pods."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check, codes_in
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import MISSING_DEFAULT_RUNTIME
from ..._model.codes import Code, Tag
from ..._model.errors import Related
from .._boot import boot, cri, daemon, faults, listeners, values
from .._load.load import ContainerdLoad
from .._load.versions import listed
from . import late_values, pod_failures
from .advice import help_for_plugin
from .needs import is_read, misses_an_import

REQUIRED_PLUGIN_MISSING = Code(
    "required-plugin-missing",
    "error",
    "A required plugin is disabled, or does not exist.",
    tags=[Tag.MENDED_BY_NODE],
)


@check(REQUIRED_PLUGIN_MISSING, needs=is_read)
def check_required_plugins(load: ContainerdLoad) -> Iterator[Finding]:
    for name, item in listed(load.before_defaults, "required_plugins").items():
        if disabled := load.disabled.get(name):
            message = f'plugin "{name}" is both required and disabled, so containerd will not start'
            related = [Related(disabled.origin, "disabled here")]
            yield finding(REQUIRED_PLUGIN_MISSING, item.origin, message, "remove one of the two", related)
        elif name not in load.plugin_names and not load.record.faults:
            message = f'the required plugin "{name}" does not exist, so containerd will not start'
            help = help_for_plugin(load, name) or "remove it, unless your build of containerd adds it"
            yield finding(REQUIRED_PLUGIN_MISSING, item.origin, message, help)


@check(*codes_in(boot, cri, daemon, faults, listeners, values, pod_failures, late_values), needs=is_read)
def check_startup(load: ContainerdLoad) -> Iterator[Finding]:
    start = boot.Boot(load)
    findings = list(start.findings())
    faulty = {found.origin for found in findings}
    findings += (
        found for found in pod_failures.failures_after_startup(load, start) if found.origin not in faulty
    )
    if _is_for_windows(load):
        findings = [found for found in findings if found.code not in Tag.LINUX_ONLY]
    if misses_an_import(load):
        findings = [found for found in findings if found.code != MISSING_DEFAULT_RUNTIME]
    yield from findings


def _is_for_windows(load: ContainerdLoad) -> bool:
    """Whether the config is a Windows node's, which shows in a named pipe as its gRPC address.

    A build that comes from asking a binary is for this system, so it is not for Windows.
    """
    address = load.find("grpc", "address")
    return bool(address and address.value.startswith("\\\\.\\pipe\\") and not load.build.platform)
