"""Refuse an install or removal that would also renew stale files, with side effects. Only `sync` may."""

from __future__ import annotations

from ..._base.errors import ConfigError, Related
from ..._base.keys import Key, format_key
from ..._base.tree import same
from ..._install.marks import DROP_IN, header_of, is_generated
from ..._report.changes import differing
from .._generated.shared_tables import our_files
from .._load.prediction import Prediction
from .._load.settings import canonical_key, meaning


def masked_edit(before: Prediction, after: Prediction, drop_in: str) -> ConfigError | None:
    """The refusal, if bringing our files up to date would change more than `drop_in`'s own settings.

    What our other drop-ins set may come back into effect, as their installs promised.
    """
    if before.record.faults or not any(map(header_of, before.record.sources)):
        return None
    own = _keys_of(before, {drop_in}) | _keys_of(after, {drop_in})
    promised = own | _keys_of(after, {source.name for source in our_files(after.record.sources, DROP_IN)})
    for key, old, new in differing(meaning(before), meaning(after)):
        if old and not new and is_generated(old.traced.source.name) and not old.traced.value:
            continue  # an empty default of 1.x that we wrote out, and that a later release leaves unset
        lines = [side.traced for side in (new, old) if side and not side.traced.is_built_in]
        excused = promised if new and not new.traced.is_built_in else own
        if lines and key not in excused and canonical_key(lines[0].path) not in excused:
            return ConfigError(
                f"the installed files are stale, and renewing them changes {format_key(after.spell(key))}",
                lines[0].origin,
                code="stale-generated-file",
                help="see what would change with `confmerge sync --dry-run`, and run `confmerge sync` first",
            )
    return None


def _keys_of(prediction: Prediction, files: set[str]) -> set[Key]:
    return {canonical_key(entry.key) for entry in prediction.dump.assignments if entry.file in files}


def refuse_losses_from_refreshing(before: Prediction, after: Prediction) -> None:
    """A stale generated file may be all that keeps a setting alive."""
    for entry in after.dump.assignments:
        old, new = before.effect.find(*entry.key), after.effect.find(*entry.key)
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
                code="side-effect",
                help="install this file with confmerge too, or run `confmerge sync` to accept the loss",
                related=[Related(entry.origin, "in effect now, through the generated file")],
            )
