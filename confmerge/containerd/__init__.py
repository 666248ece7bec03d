"""What a given containerd release makes of a config tree, and safe ways to change that tree."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .checking import check
    from .comparing import diff
    from .migrating import plan_migration
    from .node import Node
    from .planning import Plan, Result
    from .prediction import load
else:
    __getattr__, __dir__ = exports(
        __name__,
        checking=["check"],
        comparing=["diff"],
        migrating=["plan_migration"],
        node=["Node"],
        planning=["Plan", "Result"],
        prediction=["load"],
    )

__all__ = ["Node", "Plan", "Result", "check", "diff", "load", "plan_migration"]
