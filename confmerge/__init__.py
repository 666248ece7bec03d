"""Load a config with its drop-ins, and know where each value came from."""

from typing import TYPE_CHECKING

from ._base.lazy import exports

if TYPE_CHECKING:
    from ._base.errors import ConfigError, Origin
    from ._doctor.diagnosis import Diagnosis, doctor
    from ._merge.assignments import Assignment
    from ._merge.rules import Rules, by_key
    from ._report.changes import Change, diff
    from ._report.config import Config
    from ._report.explanation import Explanation
    from ._report.findings import Finding
    from ._system.in_memory import merge
    from ._system.layers import File, Folders
    from ._system.load import load, load_all
    from .systems._system import System
else:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "._report.changes": ["Change", "diff"],
            "._report.config": ["Config"],
            "._base.errors": ["ConfigError", "Origin"],
            "._doctor.diagnosis": ["Diagnosis", "doctor"],
            "._report.explanation": ["Explanation"],
            "._report.findings": ["Finding"],
            "._merge.assignments": ["Assignment"],
            "._system.load": ["load", "load_all"],
            "._system.in_memory": ["merge"],
            "._system.layers": ["File", "Folders"],
            ".systems._system": ["System"],
            "._merge.rules": ["Rules", "by_key"],
        },
        subpackages=("cni", "containerd", "systems"),
    )

__version__ = "0.2.0"
__all__ = [
    "Assignment",
    "Change",
    "Config",
    "ConfigError",
    "Diagnosis",
    "Explanation",
    "File",
    "Finding",
    "Folders",
    "Origin",
    "Rules",
    "System",
    "by_key",
    "diff",
    "doctor",
    "load",
    "load_all",
    "merge",
]
