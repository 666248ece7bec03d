"""What changes in effect between two releases, or between two trees."""

from collections.abc import Iterator

from ..changes import Change, Setting, change, differing, group_between_trees
from ..collector import collector_paused
from ..errors import ConfigError
from ..files import Files, StrPath
from ..keys import Key
from ..ledger import EFFECTIVE
from .meaning import meaning
from .prediction import Prediction
from .releases import parse_release


@collector_paused()
def diff(
    path: StrPath,
    from_release: str,
    to_release: str,
    *,
    root: StrPath | None = None,
    to_path: StrPath | None = None,
) -> list[Change]:
    """What a change of release changes in effect. A key that only moved is no change.

    With `to_path`, the second release loads that tree instead.
    """
    files = Files(root)
    before = _accepted(Prediction(files, files.main_name(path), parse_release(from_release)))
    after = _accepted(Prediction(files, files.main_name(to_path or path), parse_release(to_release)))
    return tree_changes(before, after) if to_path else list(_upgrade_changes(before, after))


def _accepted(prediction: Prediction) -> Prediction:
    try:
        return prediction.accepted()
    except ConfigError as error:
        error.message += f" (on {prediction.release})"
        raise


def tree_changes(before: Prediction, after: Prediction) -> list[Change]:
    return [
        change(group_between_trees(old, new), _shown(key, old, new, after), *_spelt(key, old, new, after))
        for key, old, new in _differences(before, after)
    ]


def _upgrade_changes(before: Prediction, after: Prediction) -> Iterator[Change]:
    why_not_before, why_not_after = _reasons(before), _reasons(after)
    for key, old, new in _differences(before, after):
        shown, sides = _shown(key, old, new, after), _spelt(key, old, new, after)
        was_set, is_set = (side if side and not side.node.is_built_in else None for side in (old, new))
        if was_set:
            yield change("lost", shown, *sides, why_not_after.get(_line(was_set), ""))
        if is_set and not (
            was_set and _line(was_set) == _line(is_set) and not isinstance(is_set.value, list)
        ):
            reason = why_not_before.get(_line(is_set))
            yield change("alive", shown, *sides, f"on {before.release}, {reason}" if reason else "")
        if not was_set and not is_set:
            yield change("defaults", shown, *sides)


def _differences(
    before: Prediction, after: Prediction
) -> Iterator[tuple[Key, Setting | None, Setting | None]]:
    for key, old, new in differing(meaning(before), meaning(after)):
        if old and not new and _says_nothing(key, old, before, after):
            continue
        if new and not old and _says_nothing(key, new, after, before):
            continue
        yield key, old, new


def _says_nothing(key: Key, setting: Setting, having: Prediction, lacking: Prediction) -> bool:
    """Whether a value on one side only is a blank, or the default of a key that the other lacks."""
    if lacking.schema.find(*lacking.spelling.key(key)):
        return setting.node.is_built_in and not setting.value and key[-1] != "runtime_type"
    return setting.node.is_built_in or having.schema.is_default(*having.spelling.setting(key, setting.value))


def _shown(key: Key, old: Setting | None, new: Setting | None, after: Prediction) -> Key:
    """The second release's name for the key; for one that it lacks, the name that the file used."""
    spelt = after.spelling.key(key)
    if old and not new and not old.node.is_built_in and not after.schema.find(*spelt):
        return old.node.path
    return spelt


def _spelt(
    key: Key, old: Setting | None, new: Setting | None, after: Prediction
) -> tuple[Setting | None, Setting | None]:
    first, second = (
        side and Setting(after.spelling.setting(key, side.value)[1], side.node) for side in (old, new)
    )
    return first, second


def _line(setting: Setting) -> tuple[str, Key]:
    return setting.node.source.name, setting.node.path


def _reasons(prediction: Prediction) -> dict[tuple[str, Key], str]:
    return {
        (entry.file, entry.written_key): entry.reason + (f" ({entry.by.short})" if entry.by else "")
        for entry in prediction.dump.assignments
        if entry.outcome != EFFECTIVE
    }
