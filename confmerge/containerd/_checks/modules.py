"""containerd's checks. A new module of checks needs a line here."""

from __future__ import annotations

from typing import Any

from ..._checks.check import Check, DeferredChecks, ListedCheck, checks_in, common_checks
from .._load.load import ContainerdLoad
from .._registries.presence import has_registry_settings, is_lone_hosts_file
from .needs import is_read

# If two findings are at one place, the finding of the earlier module is listed first.
_MODULES = [
    ".files",
    ".startup",
    ".deprecated",
    ".ignored_settings",
    ".runc",
    ".names",
    ".distros",
]


def _is_config(load: ContainerdLoad) -> bool:
    return not is_lone_hosts_file(load)


def _has_registries(load: ContainerdLoad) -> bool:
    return _is_config(load) and is_read(load) and has_registry_settings(load)


_OF_SETTINGS = [*common_checks(), *checks_in(*_MODULES, beside=__name__)]
_OF_REGISTRIES = DeferredChecks(".registries", beside=__name__, needs=_has_registries)

# For a file that is known to be containerd's main file.
CONFIG_CHECKS: list[ListedCheck[ContainerdLoad]] = [*_OF_SETTINGS, _OF_REGISTRIES]
# For a file that a user names, which may also be a hosts.toml.
CHECKS: list[ListedCheck[ContainerdLoad]] = [
    *(check.only_if(_is_config) for check in _OF_SETTINGS),
    _OF_REGISTRIES,
    DeferredChecks(".lone_hosts_file", beside=__name__, needs=is_lone_hosts_file),
]


def upgrade_checks() -> list[Check[Any]]:
    """The checks of `--upgrade-to`, whose context is an `Upgrade`."""
    return checks_in(".upgrade", beside=__name__)
