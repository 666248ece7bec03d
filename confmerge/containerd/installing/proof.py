"""The promise of an install: the fragment is in effect, and nothing else changes. Each breach raises."""

from collections.abc import Callable, Iterator, Sequence

from ...changes import Setting, differing
from ...errors import ConfigError, Origin, Related
from ...keys import Key, format_key
from ...ledger import EFFECTIVE, Assignment
from ...tree import same
from ...writing import Write
from ..checking import config_findings
from ..generated import our_files
from ..meaning import canonical_key, is_implied, meaning
from ..ownership import GENERATED
from ..prediction import Prediction


def refuse_unless_in_effect(after: Prediction, drop_in: str) -> None:
    """Every value of the drop-in must be in effect, by its own line or by an equal one."""
    if drop_in not in after.dump.files:
        raise ConfigError(
            f"{after.release} would not load {drop_in}",
            after.record.sources[0].origin(("imports",)),
            code="not-in-effect",
            help="mend what `confmerge check` reports about the imports",
        )
    assignments = after.dump.assignments
    own = [entry for entry in assignments if entry.file == drop_in and entry.key != ("version",)]
    keys = {entry.key for entry in own}
    winners = {entry.key: entry for entry in assignments if entry.key in keys and entry.outcome == EFFECTIVE}
    generated = {source.name for source in our_files(after.record.sources, GENERATED)}
    copies = {entry.written_key: entry for entry in assignments if entry.file in generated}
    for entry in own:
        copy = copies.get(entry.written_key)
        stand_in = copy if copy and same(copy.value, entry.value) else entry
        lost = [part for part in stand_in.items or [stand_in] if part.outcome not in (EFFECTIVE, "duplicate")]
        if lost and not _holds_anyway(after, entry, lost[0], winners.get(entry.key)):
            winner = winners.get(entry.key)
            culprit = lost[0].by if not winner or winner is entry else winner.origin
            raise _not_in_effect(
                after, entry, lost[0], culprit, is_shadowed=copy is not None and stand_in is entry
            )
    _refuse_hidden_bin_dirs(after, own)


def _holds_anyway(after: Prediction, entry: Assignment, lost: Assignment, winner: Assignment | None) -> bool:
    if lost.outcome in ("unknown-key", "unknown-plugin", "plugin-disabled"):
        return False
    actual = after.effect.find(*entry.key)
    if entry.value == {} or (actual is None and lost.outcome == "empty-ignored"):
        return True
    if winner and winner is not entry and same(winner.value, entry.value):
        return True
    wanted = after.spelling.setting(entry.written_key, entry.value)[1]
    return actual is not None and same(actual.plain(), wanted)


def _not_in_effect(
    after: Prediction, entry: Assignment, lost: Assignment, culprit: Origin | None, is_shadowed: bool
) -> ConfigError:
    reason = "a later drop-in overrides it" if is_shadowed else lost.reason
    if lost.outcome in ("overridden", "replaced"):
        help = "this line loads later; change it, or make its file load before the drop-in"
    else:
        about_it = (
            finding.help
            for finding in config_findings(after)
            if lost.origin in (finding.origin, *(line.origin for line in finding.related))
        )
        help = next(about_it, "change the fragment")
    return ConfigError(
        f"{format_key(lost.written_key)} would not be in effect on {after.release}: {reason}",
        culprit or lost.origin,
        code="not-in-effect",
        help=help,
        related=[Related(entry.origin, "the fragment sets it here")] if culprit else [],
    )


def _refuse_hidden_bin_dirs(after: Prediction, own: list[Assignment]) -> None:
    """A `bin_dir` takes the place of a `bin_dirs` that is empty or the default, in the daemon alone."""
    for entry in own:
        if (
            entry.key[-1] == "bin_dirs"
            and (bin_dir := after.effect.find(*entry.key[:-1], "bin_dir"))
            and bin_dir.value
        ):
            message = "the fragment's cni.bin_dirs would not be in effect beside this bin_dir"
            raise ConfigError(
                message, bin_dir.origin, code="not-in-effect", help="use bin_dirs in both files"
            )


def _side_effects(
    without: Prediction, having: Prediction, drop_in: str
) -> Iterator[tuple[Key, Setting | None, Setting | None]]:
    """What differs between the trees without and with a drop-in, beyond what it sets."""
    own = {
        canonical_key(having.spell(entry.written_key))
        for entry in having.dump.assignments
        if entry.file == drop_in
    }
    for key, old, new in differing(meaning(without), meaning(having)):
        follows = bool(new and is_implied(key, new) and new.node.source.name == drop_in)
        if follows and (not old or old.node.is_built_in or is_implied(key, old)):
            continue  # the ttrpc socket follows the gRPC address, as it did before
        is_blank_of_new_entry = not old and new and new.node.is_built_in
        is_default_of_disabled = not new and old and old.node.is_built_in and not having.find(*key[:2])
        if key not in own and not is_blank_of_new_entry and not is_default_of_disabled:
            yield key, old, new


def refuse_side_effects(without: Prediction, having: Prediction, drop_in: str) -> None:
    for key, old, new in _side_effects(without, having, drop_in):
        line = next((side.node for side in (old, new) if side and not side.node.is_built_in), None)
        fate = "would come alive" if line and not (old and line is old.node) else "would be lost"
        raise ConfigError(
            f"{format_key(having.spell(key))} {fate} on {having.release}, and the fragment does not set it",
            line.origin if line else Origin(drop_in),
            code="side-effect",
            help="set it in the fragment too, or mend what `confmerge check` reports",
        )


def refuse_losses_on_removal(without: Prediction, having: Prediction, drop_in: str) -> None:
    for key, _, kept in _side_effects(without, having, drop_in):
        if kept and not kept.node.is_built_in and kept.node.source.name != drop_in:
            raise ConfigError(
                f"{format_key(having.spell(key))} is in effect only with this drop-in on {having.release}",
                kept.node.origin,
                code="side-effect",
                help="run `confmerge migrate` first, so that it stands by itself",
            )


def refuse_unsafe_steps(
    before: Prediction,
    load: Callable[[dict[str, bytes | None]], Prediction],
    after: Prediction,
    writes: Sequence[Write],
) -> None:
    """After any step, containerd must load the tree with every setting that the change leaves alone."""
    if len(writes) < 2 or before.record.faults:
        return
    old, new = meaning(before), meaning(after)
    lasting = {key: old[key] for key in old.keys() & new.keys() if same(old[key].value, new[key].value)}
    for count in range(1, len(writes)):
        between = load({write.path: write.content for write in writes[:count]})
        now = meaning(between.accepted())
        for key, setting, _ in differing(lasting, {key: now[key] for key in lasting.keys() & now.keys()}):
            if setting and not setting.node.is_built_in:
                raise ConfigError(
                    f"an interruption of this change could lose {format_key(after.spell(key))}",
                    setting.node.origin,
                    code="unsafe-steps",
                    help="run `confmerge sync` first",
                )
