"""What a given containerd release makes of a config tree, and safe ways to change that tree."""

from typing import TYPE_CHECKING

from .._base.lazy import exports

if TYPE_CHECKING:
    from .._install.plan import Plan, Result
    from .._install.restart import RestartError
    from ._check.entry import check
    from ._diff import diff
    from ._load.prediction import load
    from ._migrate.planner import plan_migration
    from ._node.node import Node
    from ._registries.migration_planner import plan_registry_migration
    from ._registries.mirrors import Mirror
    from ._registries.resolve import Endpoint, Pull, resolve_image
else:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "._check.entry": ["check"],
            "._diff": ["diff"],
            "._migrate.planner": ["plan_migration"],
            "._node.node": ["Node"],
            "._registries.migration_planner": ["plan_registry_migration"],
            "._registries.mirrors": ["Mirror"],
            "._registries.resolve": ["Endpoint", "Pull", "resolve_image"],
            ".._install.plan": ["Plan", "Result"],
            ".._install.restart": ["RestartError"],
            "._load.prediction": ["load"],
        },
    )

__all__ = [
    "Endpoint",
    "Mirror",
    "Node",
    "Plan",
    "Pull",
    "RestartError",
    "Result",
    "check",
    "diff",
    "load",
    "plan_migration",
    "plan_registry_migration",
    "resolve_image",
]
