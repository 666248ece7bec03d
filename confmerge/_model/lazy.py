"""Import a package's public names on first use.

pytest imports our plugin on every run, and a command's time is mostly start-up.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module


def exports(
    package: str, modules: dict[str, list[str]], subpackages: tuple[str, ...] = ()
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a package, given the names that each module holds."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> object:
        if name not in homes:
            if name in subpackages:
                return import_module(f".{name}", package)
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return find, lambda: sorted(homes)
