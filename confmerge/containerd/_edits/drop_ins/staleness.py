"""Refuse an install or a removal that would change other settings by renewing our stale files.

Only `sync` may make such changes.
"""

from __future__ import annotations

from ...._model.errors import ConfigError, Related
from ...._model.keys import format_key
from ...._model.tree import same
from ...._writes.marks import header_of
from ...._writes.refusals import SIDE_EFFECT
from ..._checks.files import STALE_GENERATED_FILE
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from .intents import intended_by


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


def refuse_losses_from_refreshing(before: ContainerdLoad, after: ContainerdLoad) -> None:
    """Raise if renewing the generated file would lose a setting that only its stale copy keeps in effect."""
    for entry in after.config.assignments:
        old, new = before.in_effect.find(*entry.key), after.in_effect.find(*entry.key)
        gone = (
            old
            and not old.is_built_in
            and (not new or (new.is_built_in and not same(new.plain(), old.plain())))
        )
        if entry.outcome == "replaced" and old and gone and same(old.plain(), entry.value):
            rivals = [
                source
                for source in after.record.sources
                if not header_of(source) and entry.written_key[:2] in source.spans
            ]
            raise ConfigError(
                f"this table replaces the one that sets {format_key(entry.written_key)}, which would be lost",
                rivals[-1].origin(entry.written_key[:2]) if rivals else entry.origin,
                code=SIDE_EFFECT,
                help="install this file with confmerge too, or run `confmerge sync` to accept the loss",
                related=[Related(entry.origin, "in effect now, through the generated file")],
            )
