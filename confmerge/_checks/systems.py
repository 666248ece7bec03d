"""Which checks a `System` gets."""

from __future__ import annotations

from functools import cache

from .._load.system_load import SystemLoad
from .check import Check, checks_in, common_checks

_MODULES = [
    ".skipped_files",
    ".lost_settings",
    ".key_file_traps",
    ".model_fit",
]


@cache
def checks_of(load_class: type[SystemLoad]) -> list[Check[SystemLoad]]:
    """The checks of every `System`, then those in the modules that define or are named by this class."""
    own_modules = dict.fromkeys(
        base.__module__ for base in load_class.__mro__ if issubclass(base, SystemLoad)
    )
    return [*common_checks(), *checks_in(*_MODULES, *own_modules, *load_class.check_modules, beside=__name__)]
