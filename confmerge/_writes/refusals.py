"""The codes with which any planner refuses a change that would break its promise."""

from __future__ import annotations

from .._model.codes import Code, Tag

NOT_IN_EFFECT = Code(
    "not-in-effect",
    "error",
    "What was asked for would have no effect: a line would lose to another file or to a flag, or be ignored.",
    tags=[Tag.REFUSAL],
)
SIDE_EFFECT = Code(
    "side-effect",
    "error",
    "Something would change that was not asked for, as when a table is replaced whole or a file is masked.",
    tags=[Tag.REFUSAL],
)
