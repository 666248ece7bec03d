"""What `config dump` passes, and then stops the daemon or its CRI plugin."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.codes import finding
from ..._checks.findings import Finding
from ..._model.errors import Related
from .._boot.boot import Boot
from .._load.load import ContainerdLoad
from .._load.versions import listed
from .advice import for_plugin
from .deprecated import check_deprecated
from .pod_failures import check_usable

# Findings that rest on Linux's plugins and sockets.
_OF_LINUX = ("missing-plugin", "runtime-plugin-missing", "no-unpack-config", "bad-address", "relative-socket")


def check_startup(load: ContainerdLoad) -> Iterator[Finding]:
    for name, item in listed(load.before_defaults, "required_plugins").items():
        if disabled := load.disabled.get(name):
            message = f'plugin "{name}" is both required and disabled, so containerd will not start'
            related = [Related(disabled.origin, "disabled here")]
            yield finding("required-plugin-missing", item.origin, message, "remove one of the two", related)
        elif name not in load.plugin_names and not load.record.faults:
            message = f'the required plugin "{name}" does not exist, so containerd will not start'
            help = for_plugin(load, name) or "remove it, unless your build of containerd adds it"
            yield finding("required-plugin-missing", item.origin, message, help)
    boot = Boot(load)
    findings = list(boot.findings())
    faulty = {found.origin for found in findings}
    findings += (found for found in check_usable(load, boot) if found.origin not in faulty)
    skipped = _OF_LINUX if _is_for_windows(load) else ()
    yield from (found for found in findings if found.code not in skipped)
    yield from check_deprecated(load)


def _is_for_windows(load: ContainerdLoad) -> bool:
    """Only a Windows node listens on a named pipe. A binary that answered us is for this system."""
    address = load.find("grpc", "address")
    return bool(address and address.value.startswith("\\\\.\\pipe\\") and not load.build.platform)
