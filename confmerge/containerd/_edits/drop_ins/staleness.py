"""Refuse an install or a removal that would change other settings by renewing our stale files.

Only `sync` may make such changes, and not even `sync` may lose a setting that a file still has.
"""

from __future__ import annotations

from ...._checks.findings import some_of
from ...._model.errors import ConfigError, Related
from ...._model.keys import format_key
from ...._model.tree import Traced, same
from ...._writes.marks import header_of
from ...._writes.refusals import SIDE_EFFECT
from ..._checks.files import STALE_GENERATED_FILE
from ..._facts.plugins import inside_plugin
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from .intents import intended_by
from .state import NodeState


def refusal_of_stale_files(before: ContainerdLoad, after: ContainerdLoad, drop_in: str) -> ConfigError | None:
    """The refusal, if bringing our files up to date would change more than `drop_in`'s own settings."""
    if before.record.faults or not any(map(header_of, before.record.sources)):
        return None
    intends = intended_by(drop_in, before, after)
    for difference in JUDGE.differences(before, after):
        if not difference.registry and not intends(difference):
            key = format_key(after.spell(difference.key))
            line = difference.after if difference.is_set else difference.before
            return ConfigError(
                f"the installed files are stale, and renewing them changes {key}",
                line and line.traced.origin,
                code=STALE_GENERATED_FILE,
                help="see what would change with `confmerge sync --dry-run`, and run `confmerge sync` first",
            )
    return None


def refuse_loss_of_kept(node: NodeState, after: ContainerdLoad) -> None:
    """Raise if a setting would be lost because the generated file no longer has its plugin's table."""
    now = node.current
    lost = {key: line for key, line in node.kept.items() if _is_lost(now.find(*key), after.find(*key))}
    if not lost:
        return
    plugin = next(iter(lost))[:2]
    lost = {key: line for key, line in lost.items() if key[:2] == plugin}
    table = node.base.before_defaults.find(*plugin)
    raise ConfigError(
        f"this table replaces the one that sets {some_of(list(map(inside_plugin, lost)))}, "
        "which would be lost once no drop-in needs the generated file's copy",
        table.origin if table else None,
        code=SIDE_EFFECT,
        help="repeat those settings in this table, or delete their lines and run `confmerge sync`",
        related=[Related(line.origin, "in effect now, through the generated file") for line in lost.values()],
    )


def _is_lost(old: Traced | None, new: Traced | None) -> bool:
    """Whether a setting that was in effect is gone, or has fallen back to a default that differs."""
    if not (old and new):
        return bool(old)
    return new.is_built_in and not new.is_table and not same(new.plain(), old.plain())
