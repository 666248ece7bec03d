"""Load a containerd-style TOML config with its drop-ins, and know where each value came from."""

from typing import TYPE_CHECKING

from .lazy import exports

if TYPE_CHECKING:
    from .changes import Change, diff
    from .config import Config
    from .errors import ConfigError, Origin
    from .explanation import Explanation
    from .findings import Finding
    from .ledger import Assignment
    from .loading import load, load_all, merge
    from .rules import Rules, by_key
else:
    __getattr__, __dir__ = exports(
        __name__,
        changes=["Change", "diff"],
        config=["Config"],
        errors=["ConfigError", "Origin"],
        explanation=["Explanation"],
        findings=["Finding"],
        ledger=["Assignment"],
        loading=["load", "load_all", "merge"],
        rules=["Rules", "by_key"],
    )

__version__ = "0.1.0"
__all__ = [
    "Assignment",
    "Change",
    "Config",
    "ConfigError",
    "Explanation",
    "Finding",
    "Origin",
    "Rules",
    "by_key",
    "diff",
    "load",
    "load_all",
    "merge",
]
