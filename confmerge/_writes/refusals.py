"""The codes that all planners share for refusing a change."""

from __future__ import annotations

from .._model.codes import Code, Tag

NOT_IN_EFFECT = Code(
    "not-in-effect",
    "error",
    "The requested change would have no effect: another file or a flag would override one of its lines, or "
    "the program would ignore the line.",
    tags=[Tag.REFUSAL],
)
SIDE_EFFECT = Code(
    "side-effect",
    "error",
    "The change would also alter something that was not requested, as when a table is replaced whole or a "
    "file is masked.",
    tags=[Tag.REFUSAL],
)
