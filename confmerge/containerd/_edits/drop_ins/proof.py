"""Prove an install's promise: the fragment is in effect, and nothing else changes."""

from __future__ import annotations

from collections.abc import Iterator

from ...._checks.findings import Finding, finding, with_source_lines
from ...._load.changes import differing
from ...._load.load import Setting
from ...._model.assignments import EFFECTIVE, Assignment
from ...._model.errors import ConfigError, Origin, Related
from ...._model.keys import Key, format_key
from ...._model.tree import same
from ...._writes.marks import GENERATED
from ...._writes.refusals import NOT_IN_EFFECT, SIDE_EFFECT
from ..._checks.upgrade import LOST_ON_UPGRADE
from ..._facts.key_history import RECORDED_RELEASES, has_key, span_of
from ..._facts.plugins import CRI, IMAGES, RUNTIME
from ..._facts.schema import upstream_build
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._load.settings import canonical_key, is_implied
from ..._load.shared_tables import our_files

_CRI_TABLES = [("plugins", name) for name in (CRI, IMAGES, RUNTIME)]


def refuse_unless_in_effect(after: ContainerdLoad, drop_in: str) -> None:
    """Raise unless each value of the drop-in is in effect, through its own line or an equal one."""
    if drop_in not in after.config.files:
        raise ConfigError(
            f"{after.release} would not load {drop_in}",
            after.record.sources[0].origin(("imports",)),
            code=NOT_IN_EFFECT,
            help="mend what `confmerge check` reports about the imports",
        )
    assignments = after.config.assignments
    own = [entry for entry in assignments if entry.file == drop_in and entry.key != ("version",)]
    keys = {entry.key for entry in own}
    winners = {entry.key: entry for entry in assignments if entry.key in keys and entry.outcome == EFFECTIVE}
    generated = {source.name for source in our_files(after.record.sources, GENERATED)}
    copies = {entry.written_key: entry for entry in assignments if entry.file in generated}
    for entry in own:
        # On 1.x a value takes effect through its copy in the generated file, so the copy's fate counts.
        copy = copies.get(entry.written_key)
        stand_in = copy if copy and same(copy.value, entry.value) else entry
        lost = [part for part in stand_in.items or [stand_in] if part.outcome not in (EFFECTIVE, "duplicate")]
        winner = winners.get(entry.key)
        if lost and not _holds_anyway(after, entry, lost[0], winner):
            culprit = lost[0].by if not winner or winner is entry else winner.origin
            raise _not_in_effect(
                after, entry, lost[0], culprit, is_shadowed=copy is not None and stand_in is entry
            )
    _refuse_hidden_bin_dirs(after, own)
    _refuse_disabled_cri(after, own)


def _holds_anyway(
    after: ContainerdLoad, entry: Assignment, lost: Assignment, winner: Assignment | None
) -> bool:
    """Whether a setting has the value that the drop-in asks for, although the drop-in's line is lost."""
    if lost.outcome in ("unknown-key", "unknown-plugin", "plugin-disabled"):
        return False
    actual = after.in_effect.find(*entry.key)
    if entry.value == {} or (actual is None and lost.outcome == "empty-ignored"):
        return True
    if winner and winner is not entry and same(winner.value, entry.value):
        return True
    wanted = after.spelling.setting(entry.written_key, entry.value)[1]
    return actual is not None and same(actual.plain(), wanted)


def _not_in_effect(
    after: ContainerdLoad, entry: Assignment, lost: Assignment, culprit: Origin | None, is_shadowed: bool
) -> ConfigError:
    """The refusal for a lost line. It points at the `culprit` that makes the line lose, if there is one."""
    reason = "a later drop-in overrides it" if is_shadowed else lost.reason
    if lost.outcome in ("overridden", "replaced"):
        help = "this line loads later; change it, or make its file load before the drop-in"
    else:
        helps = (
            finding.help
            for finding in JUDGE.with_advice(JUDGE.findings(after), after)
            if lost.origin in (finding.origin, *(line.origin for line in finding.related))
        )
        help = next(helps, "change the fragment")
    return ConfigError(
        f"{format_key(lost.written_key)} would not be in effect on {after.release}: {reason}",
        culprit or lost.origin,
        code=NOT_IN_EFFECT,
        help=help,
        related=[Related(entry.origin, "the fragment sets it here")] if culprit else [],
    )


def _refuse_hidden_bin_dirs(after: ContainerdLoad, own: list[Assignment]) -> None:
    """Raise if the drop-in sets `bin_dirs` while a `bin_dir` is set too.

    The daemon uses `bin_dir` in place of an empty or default `bin_dirs`, although a dump shows both.
    """
    for entry in own:
        bin_dir = after.in_effect.find(*entry.key[:-1], "bin_dir") if entry.key[-1] == "bin_dirs" else None
        if bin_dir and bin_dir.value:
            message = "the fragment's cni.bin_dirs would not be in effect beside this bin_dir"
            raise ConfigError(message, bin_dir.origin, code=NOT_IN_EFFECT, help="use bin_dirs in both files")


def _refuse_disabled_cri(after: ContainerdLoad, own: list[Assignment]) -> None:
    """Raise if the drop-in has a CRI setting while CRI is disabled.

    On 2.x, CRI is three plugins. If one is disabled, the dump still shows the settings of the other two.
    """
    for entry in own:
        if entry.key[:2] in _CRI_TABLES and (item := after.cri_disabled_by):
            raise ConfigError(
                f"{format_key(entry.written_key)} would not be in effect on {after.release}: CRI is disabled",
                item.origin,
                code=NOT_IN_EFFECT,
                help="take this name out of disabled_plugins",
                related=[Related(entry.origin, "the fragment sets it here")],
            )


def upgrade_warnings(after: ContainerdLoad, drop_in: str) -> list[Finding]:
    """Warn if a later release would ignore settings of the drop-in because it is in config version 1.

    A drop-in takes the config version of the node's other files.
    """
    if after.versions.merged != 1 or after.release.merges_plugin_tables:
        return []
    settings = after.settings()
    own = {canonical_key(entry.key) for entry in after.config.assignments if entry.file == drop_in}
    losing = []
    for release in (release for release in RECORDED_RELEASES if release.merges_plugin_tables):
        later = ContainerdLoad(after.files, after.main, upstream_build(release)).settings()
        if any(key in own and has_key(release, key) for key, _, _ in differing(settings, later)):
            losing.append(release)
    if not losing:
        return []
    warning = finding(
        LOST_ON_UPGRADE,
        after.record.sources[0].origin(("version",)),
        f"these files are of config version 1, so {span_of(losing)} would ignore settings of {drop_in}",
        "run `confmerge migrate --to-version 2 --write` now, "
        "or `confmerge sync` for the new release before it first starts",
    )
    return with_source_lines([warning], after.record.sources)


def _side_effects(
    without: ContainerdLoad, after: ContainerdLoad, drop_in: str
) -> Iterator[tuple[Key, Setting | None, Setting | None]]:
    """The settings that differ between the loads without and with a drop-in, and that it does not set."""
    own = {
        canonical_key(after.spell(entry.written_key))
        for entry in after.config.assignments
        if entry.file == drop_in
    }
    for key, old, new in differing(without.settings(), after.settings()):
        follows = bool(new and is_implied(key, new) and new.traced.source.name == drop_in)
        if follows and (not old or old.traced.is_built_in or is_implied(key, old)):
            continue  # the ttrpc socket follows the gRPC address, as it did before
        is_blank_of_new_entry = not old and new and new.traced.is_built_in
        is_default_of_disabled = not new and old and old.traced.is_built_in and not after.find(*key[:2])
        if key not in own and not is_blank_of_new_entry and not is_default_of_disabled:
            yield key, old, new


def refuse_side_effects(without: ContainerdLoad, after: ContainerdLoad, drop_in: str) -> None:
    """Raise if the drop-in would change a setting that it does not set. `without` is the load without it."""
    if side_effect := next(_side_effects(without, after, drop_in), None):
        key, old, new = side_effect
        line = next((side.traced for side in (old, new) if side and not side.traced.is_built_in), None)
        fate = "would come alive" if line and not (old and line is old.traced) else "would be lost"
        raise ConfigError(
            f"{format_key(after.spell(key))} {fate} on {after.release}, and the fragment does not set it",
            line.origin if line else Origin(drop_in),
            code=SIDE_EFFECT,
            help="set it in the fragment too, or mend what `confmerge check` reports",
        )
