"""Compare the effective settings of two releases, or of two config trees."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._host.checkout import Rendered, files_for, split_between, warn_of_unread
from .._host.files import StrPath
from .._load.changes import Change, change, changes_at_editable_lines, differing, group_between_trees
from .._load.copies import unplaced_copy
from .._load.load import Setting
from .._model.assignments import EFFECTIVE
from .._model.errors import ConfigError
from .._model.keys import Key
from ._facts.plugins import PLUGIN_LISTS
from ._load.acted_on import acted_on, is_disabled, why_not_acted_on
from ._load.load import ContainerdLoad
from ._load.settings import is_implied
from ._node.builds import build_for
from ._registries.changes import endpoint_changes


def diff(
    path: StrPath,
    from_release: StrPath,
    to_release: StrPath,
    *,
    root: StrPath | None = None,
    to_path: StrPath | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> list[Change]:
    """Return the effective settings that differ between two releases. A key that only moved is not a change.

    With `to_path`, the second release loads that tree instead of `path`. `node_path` applies to both trees.

    >>> [change.key for change in diff("config.toml", "1.7", "2.1") if change.group == "alive"]
    ['plugins."io.containerd.cri.v1.runtime".enable_selinux']
    """
    paths = [path, to_path] if to_path else [path]
    trees = [
        files_for(tree_path, root, node_path, texts)
        for tree_path, texts in zip(paths, split_between(paths, rendered))
    ]
    # Use one snapshot for both loads where possible, since standard input can be read only once.
    files, later = trees[0], trees[-1] if node_path or rendered else trees[0]
    main = files.main_name(path)
    old = build_for(from_release, files, main)
    new = old if to_release == from_release else build_for(to_release, files, main, successor_of=old)
    before = _accepted(ContainerdLoad(files, main, old))
    after = _accepted(ContainerdLoad(later, later.main_name(paths[-1]), new))
    if to_path:
        for side in (before, after):
            if copy := unplaced_copy(side.files, side.main, side.record):
                raise copy
    changes = changes_between(before, after, is_upgrade=not to_path)
    for tree in trees:
        warn_of_unread(tree)
    return changes


def changes_between(before: ContainerdLoad, after: ContainerdLoad, *, is_upgrade: bool) -> list[Change]:
    """Return the changes of settings and of endpoints between two loads, at the lines that people edit."""
    settings = _upgrade_changes(before, after) if is_upgrade else tree_changes(before, after)
    return changes_at_editable_lines(
        [*settings, *endpoint_changes(before, after, takes_copies=True)], before, after
    )


def _accepted(load: ContainerdLoad) -> ContainerdLoad:
    try:
        return load.accepted()
    except ConfigError as error:
        error.message += f" (on {load.release})"
        raise


def tree_changes(before: ContainerdLoad, after: ContainerdLoad) -> list[Change]:
    """Return the settings that differ between the loads of two trees."""
    return [
        change(
            group_between_trees(old, new),
            _shown_key(key, old, new, after),
            *_in_later_spelling(key, old, new, after),
        )
        for key, old, new in _differences(before, after, before.settings(), after.settings())
    ]


def _upgrade_changes(before: ContainerdLoad, after: ContainerdLoad) -> Iterator[Change]:
    """Yield what an upgrade changes: settings that are lost, settings that come alive, and new defaults."""
    why_not_before, why_not_after = _reasons(before), _reasons(after)
    for key, old, new in _differences(before, after, acted_on(before, after), acted_on(after, before)):
        shown, sides = _shown_key(key, old, new, after), _in_later_spelling(key, old, new, after)
        was_set, is_set = (side if side and not side.traced.is_built_in else None for side in (old, new))
        loses, gains = bool(was_set), bool(is_set)
        if was_set and is_set and (_line(was_set) == _line(is_set) or key[0] in PLUGIN_LISTS):
            loses, gains = _loses_and_gains(was_set.value, is_set.value)
        elif was_set and is_set and not is_set.value and is_implied(key, is_set):
            gains = False  # no file asked for this zero: a migration filled it in beside another key
        if was_set and loses:
            reason = why_not_after.get(_line(was_set)) or why_not_acted_on(key, after, before)
            yield change("lost", shown, *sides, reason)
        if is_set and gains:
            reason = why_not_before.get(_line(is_set)) or why_not_acted_on(key, before, after)
            yield change("alive", shown, *sides, f"on {before.release}, {reason}" if reason else "")
        if not was_set and not is_set:
            yield change("defaults", shown, *sides)


def _loses_and_gains(old: Any, new: Any) -> tuple[bool, bool]:
    """Return whether a line that two releases read differently loses something, and gains something.

    An array may do both, since only some of its parts may differ. Any other value counts as lost.
    """
    if not (isinstance(old, list) and isinstance(new, list)):
        return True, False
    old_parts, new_parts = _parts(old), _parts(new)
    gains = any(part not in old_parts for part in new_parts)
    return any(part not in new_parts for part in old_parts) or not gains, gains


def _parts(items: list[Any]) -> list[Any]:
    """Return an array's items, with each field of a table as an item of its own."""
    parts: list[Any] = []
    for position, item in enumerate(items):
        parts += [(position, field) for field in item.items()] if isinstance(item, dict) else [item]
    return parts


def _differences(
    before: ContainerdLoad,
    after: ContainerdLoad,
    old_settings: Mapping[Key, Setting],
    new_settings: Mapping[Key, Setting],
) -> Iterator[tuple[Key, Setting | None, Setting | None]]:
    """Yield the settings that differ, except the defaults of disabled plugins and values that say nothing."""
    for key, old, new in differing(old_settings, new_settings):
        is_default = all(side.traced.is_built_in for side in (old, new) if side)
        if is_default and (is_disabled(key, before) or is_disabled(key, after)):
            continue
        if old and not new and _says_nothing(key, old, before, after):
            continue
        if new and not old and _says_nothing(key, new, after, before):
            continue
        yield key, old, new


def _says_nothing(key: Key, setting: Setting, having: ContainerdLoad, lacking: ContainerdLoad) -> bool:
    """Whether a value that only one load has is blank, or is the default of a key that the other lacks."""
    if lacking.schema.find(*lacking.spelling.key(key)):
        return setting.traced.is_built_in and not setting.value and key[-1] != "runtime_type"
    return setting.traced.is_built_in or having.schema.is_default(
        *having.spelling.setting(key, setting.value)
    )


def _shown_key(key: Key, old: Setting | None, new: Setting | None, after: ContainerdLoad) -> Key:
    """Return the second release's name for a key.

    If that release lacks the key, use the file's name for it.
    """
    spelt = after.spelling.key(key)
    if old and not new and not old.traced.is_built_in and not after.schema.find(*spelt):
        return old.traced.path
    return spelt


def _in_later_spelling(
    key: Key, old: Setting | None, new: Setting | None, after: ContainerdLoad
) -> tuple[Setting | None, Setting | None]:
    """Return the old and the new setting, with their values as the second load would write them."""
    first, second = (
        side and Setting(after.spelling.setting(key, side.value)[1], side.traced) for side in (old, new)
    )
    return first, second


def _line(setting: Setting) -> tuple[str, Key]:
    """Identify the line that a setting comes from, by its file and its key as written."""
    return setting.traced.source.name, setting.traced.path


def _reasons(load: ContainerdLoad) -> dict[tuple[str, Key], str]:
    """Map each line without effect to the reason.

    An array of tables gets the reason for an unknown key in it.
    """
    reasons = {}
    for entry in load.config.assignments:
        parts = [entry, *(item for item in entry.items if item.outcome == "unknown-key")]
        if lost := next((part for part in parts if part.outcome != EFFECTIVE), None):
            reasons[entry.file, entry.written_key] = lost.reason + (f" ({lost.by.short})" if lost.by else "")
    return reasons
