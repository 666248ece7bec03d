"""Load a config with its drop-ins, and know where each value came from."""

from typing import TYPE_CHECKING

from ._model.lazy import exports

if TYPE_CHECKING:
    from . import cni as cni
    from . import containerd as containerd
    from . import systems as systems
    from ._checks.findings import Finding
    from ._doctor.diagnosis import doctor
    from ._doctor.report import Diagnosis
    from ._fleet.comparison import Comparison, compare
    from ._load.changes import Change, diff
    from ._load.config import Config
    from ._load.explanation import Explanation
    from ._load.in_memory import merge
    from ._load.layers import File, Folders, FormatName, Layer
    from ._load.plain import load, load_all
    from ._load.value_layers import Environment, Values
    from ._model.assignments import Assignment
    from ._model.errors import ConfigError, Origin, Related
    from ._model.rules import Rule
    from ._model.user_rules import Rules, by_key
    from ._writes.plan import Plan, Result
    from ._writes.restart import RestartError
    from .systems._system import System
else:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "._load.changes": ["Change", "diff"],
            "._load.config": ["Config"],
            "._model.errors": ["ConfigError", "Origin", "Related"],
            "._doctor.diagnosis": ["doctor"],
            "._doctor.report": ["Diagnosis"],
            "._fleet.comparison": ["Comparison", "compare"],
            "._load.explanation": ["Explanation"],
            "._checks.findings": ["Finding"],
            "._model.assignments": ["Assignment"],
            "._load.plain": ["load", "load_all"],
            "._load.in_memory": ["merge"],
            "._load.layers": ["File", "Folders", "FormatName", "Layer"],
            "._load.value_layers": ["Environment", "Values"],
            ".systems._system": ["System"],
            "._model.user_rules": ["Rules", "by_key"],
            "._model.rules": ["Rule"],
            "._writes.plan": ["Plan", "Result"],
            "._writes.restart": ["RestartError"],
        },
        subpackages=("cni", "containerd", "systems"),
    )

__version__ = "0.3.0"
__all__ = [
    "Assignment",
    "Change",
    "Comparison",
    "Config",
    "ConfigError",
    "Diagnosis",
    "Environment",
    "Explanation",
    "File",
    "Finding",
    "Folders",
    "FormatName",
    "Layer",
    "Origin",
    "Plan",
    "Related",
    "RestartError",
    "Result",
    "Rule",
    "Rules",
    "System",
    "Values",
    "by_key",
    "compare",
    "diff",
    "doctor",
    "load",
    "load_all",
    "merge",
]
