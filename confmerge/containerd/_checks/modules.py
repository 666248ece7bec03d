"""containerd's checks. A new module of checks needs a line here."""

from __future__ import annotations

from ..._checks.check import checks_in, common_checks
from .._load.load import ContainerdLoad
from .._registries.presence import is_lone_hosts_file

# Of two findings at one place, that of the earlier module comes first.
_MODULES = [
    ".files",
    ".startup",
    ".deprecated",
    ".ignored_settings",
    ".runc",
    ".names",
    ".distros",
    ".registries",
]


def _is_config(load: ContainerdLoad) -> bool:
    return not is_lone_hosts_file(load)


_OF_A_CONFIG = [*common_checks(), *checks_in(*_MODULES, package=__package__)]
CHECKS = [
    *(check.only_if(_is_config) for check in _OF_A_CONFIG),
    *checks_in(".lone_hosts_file", package=__package__),
]
