"""The note of a removal that finds nothing, so that a mistyped name does not pass for a removal."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ..._checks.findings import finding, some_of
from ..._model.codes import Code, Tag
from ..._model.errors import Origin
from ..._writes.draft import Draft
from .._registries.endpoints import Registries
from .._registries.mirrors import added_mirrors
from .drop_ins.state import NodeState
from .mirrors.config_path import DROP_IN

NOTHING_TO_REMOVE = Code(
    "nothing-to-remove",
    "note",
    "Nothing is installed under the name that a removal was given, but something is under other names.",
    tags=[Tag.OF_PLAN],
)


def noting_absence(remove: Callable[[NodeState, str], Draft], name: str, node: NodeState) -> Draft:
    """Draft a removal. If the draft writes nothing, it gets a note of what is installed."""
    draft = remove(node, name)
    if draft.writes or not (commands := _removal_commands(node)):
        return draft
    help = f"what is installed goes with {some_of(commands)}"
    note = finding(NOTHING_TO_REMOVE, Origin(node.main), f"nothing to remove as {name}", help)
    return replace(draft, warnings=[*draft.warnings, note])


def _removal_commands(node: NodeState) -> list[str]:
    # The drop-in that sets config_path is left out, since it is removed with the last mirror.
    commands = [f"`remove {name}`" for name in sorted(node.drop_ins) if name != DROP_IN]
    with suppress(OSError):  # a folder that we may not read must not fail the removal
        mirrors = added_mirrors(Registries(node.current))
        commands += dict.fromkeys(f"`registry remove {mirror.name}`" for mirror in mirrors)
    return commands
