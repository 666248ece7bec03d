"""Sort the settings that have no effect by their cause, leaving out those that do no harm."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ..._checks.shared_codes import DROP_IN_CONFLICT, OLD_AND_NEW_NAME, TABLE_REPLACED, UNKNOWN_KEY
from ..._formats.durations import format_duration, parse_duration
from ..._model.assignments import EFFECTIVE, Assignment, loss_of, traced_of
from ..._model.codes import Code, Tag
from ..._model.keys import Key
from ..._model.record import Loss
from ..._model.tree import Traced, same, trace
from ..._writes.marks import MARK
from .._facts.generated import is_generated
from .._facts.key_history import is_idle, repeats_a_default
from .._facts.plugins import IMAGES, RUNTIME, RUNTIMES
from .._facts.renames import Spelling
from .._load.later_releases import is_for_later_releases
from .._load.load import ContainerdLoad

MISSING_VERSION = Code(
    "missing-version",
    "warning",
    "A file has no version, or version 1, and uses the plugin names of a later version. containerd ignores "
    "those tables.",
    tags=[Tag.NO_EFFECT],
)
MIXED_VERSIONS = Code(
    "mixed-versions",
    "warning",
    "The files have different config versions. One file's version decides how the names in all files are "
    "read, so settings of the others are ignored.",
    tags=[Tag.NO_EFFECT],
)
WRONG_VERSION_NAME = Code(
    "wrong-version-name",
    "warning",
    "A table, or a name in `disabled_plugins`, belongs to another config version.",
    tags=[Tag.NO_EFFECT],
)
DROPPED_BY_MIGRATION = Code(
    "dropped-by-migration",
    "warning",
    "containerd's migration [loses the setting](releases.md#what-containerds-migration-loses).",
    tags=[Tag.NO_EFFECT],
)
EMPTY_VALUE_IGNORED = Code(
    "empty-value-ignored",
    "warning",
    "An empty value was meant to clear an earlier value or a default, but containerd keeps the earlier one.",
    tags=[Tag.NO_EFFECT],
)
PLUGIN_DISABLED = Code(
    "plugin-disabled",
    "warning",
    "Settings have no effect, because their plugin is disabled.",
    tags=[Tag.NO_EFFECT],
)
UNKNOWN_PLUGIN = Code(
    "unknown-plugin",
    "warning",
    "The release has no such plugin. Ignore this code if your build adds one.",
    tags=[Tag.NO_EFFECT],
)
UNUSED_DEFAULT = Code(
    "unused-default",
    "note",
    "A file has keys that the release lacks. They do no harm, since they only repeat another release's "
    "defaults.",
    tags=[Tag.ONCE_PER_FILE, Tag.NO_EFFECT],
)


_BEATEN = ("overridden", "replaced")
# A finding code, and what the settings of one finding have in common, such as their file.
Cause = tuple[Code, Hashable]


class Causes:
    """Groups the lines that have no effect. `groups` maps each cause to its assignments, in load order."""

    def __init__(self, load: ContainerdLoad) -> None:
        self._load = load
        self._order = {source: index for index, source in enumerate(load.record.sources)}
        everything = [part for whole in load.config.assignments for part in _parts(whole)]
        applied = {(entry.file, entry.written_key) for entry in everything if entry.outcome == EFFECTIVE}
        self._last_tables: dict[Key, Traced | None] = {}
        self.groups: dict[Cause, list[Assignment]] = {}
        for entry in everything:
            if entry.key == ("version",) or is_for_later_releases(entry):
                continue
            if (entry.file, entry.written_key) not in applied and not self._is_option(entry):
                cause = self._cause(entry, loss_of(entry))
            else:
                cause = self._under_disabled_cri(entry)
            if cause:
                self.groups.setdefault(cause, []).append(entry)
        for entries in self.groups.values():
            entries.sort(key=lambda entry: (self._order[traced_of(entry).source], entry.origin))

    def _is_option(self, entry: Assignment) -> bool:
        """Whether a line reached a runtime's merged options. runc.py reports those that are lost later on."""
        return (
            entry.key[:4] == self._load.spell(RUNTIMES)
            and entry.key[5:6] == ("options",)
            and entry.outcome in ("unknown-option", "overridden")
            and loss_of(entry).traced is self._load.tree.find(*loss_of(entry).key)
        )

    def _cause(self, entry: Assignment, loss: Loss) -> Cause | None:
        """The cause for which a line is lost, or None if the loss does no harm."""
        winner = self._load.in_effect.find(*entry.key)
        if loss.outcome in ("unknown-key", "unknown-plugin"):
            return self._unknown(entry, loss, winner)
        if loss.outcome == "duplicate" or (winner and self._agrees(entry, winner)):
            return None
        if _is_lost_for_being_empty(entry, loss):
            return (EMPTY_VALUE_IGNORED, entry) if winner and self._meant_to_clear(entry, winner) else None
        if entry.value == {} and not (loss.outcome == "replaced" and self._is_lost_map_entry(entry)):
            return None  # a bare header is only layout
        rival = winner if winner and not winner.is_built_in else None
        if rival and not rival.is_table and self._renamed(entry, rival):
            return OLD_AND_NEW_NAME, entry.key
        if loss.outcome in _BEATEN:
            return self._lost_to_a_later_file(entry, loss, rival)
        return self._never_read(entry, loss, winner)

    def _never_read(self, entry: Assignment, loss: Loss, winner: Traced | None) -> Cause | None:
        """The cause for a line that nothing reads: its plugin is disabled, or it is misnamed or dropped."""
        if not winner and self._repeats_a_default(entry) and not self._is_in_map_entry(entry):
            return None
        if loss.outcome == "plugin-disabled":
            return PLUGIN_DISABLED, loss.by
        if loss.outcome in ("not-migrated", "wrong-version"):
            return self._misnamed(entry)
        return DROPPED_BY_MIGRATION, (entry.file, loss.reason, loss.by)

    def _unknown(self, entry: Assignment, loss: Loss, winner: Traced | None) -> Cause | None:
        """The cause for a key or a plugin that the release does not have."""
        is_harmless = self._repeats_a_default(entry) and (not winner or self._agrees(entry, winner))
        is_harmless = is_harmless or is_idle(entry.written_key, entry.value)
        if entry.value == {} and (is_harmless or loss.outcome == "unknown-plugin"):
            return None
        if is_harmless:
            return UNUSED_DEFAULT, entry.file
        return UNKNOWN_PLUGIN if loss.outcome == "unknown-plugin" else UNKNOWN_KEY, loss.traced

    def _repeats_a_default(self, entry: Assignment) -> bool:
        return repeats_a_default(self._load.release, entry.written_key, entry.value)

    def _agrees(self, entry: Assignment, winner: Traced) -> bool:
        """Whether the value that a lost line asks for is in effect all the same."""
        wanted: Any = self._load.spelling.setting(entry.written_key, entry.value)[1]
        field = self._load.schema.find(*entry.key)
        is_duration = field and field.kind in ("duration", "nanoseconds")
        if is_duration and (length := parse_duration(str(wanted))) is not None:
            wanted = format_duration(length)
        return same(wanted, winner.plain())

    def _meant_to_clear(self, entry: Assignment, winner: Traced) -> bool:
        """Whether an empty value was meant to clear the winner: a default, or an earlier file's value."""
        source = traced_of(entry).source
        if entry.key[0] == "timeouts":
            return False  # an empty timeout is an error, with a finding of its own
        if entry.value == {} and not traced_of(entry).is_inline_table:
            return False  # a bare header is only layout
        if winner.is_built_in:
            return not winner.is_table and bool(winner.value) and entry.key == entry.written_key
        return any(
            not traced.is_built_in and traced.value and self._order[traced.source] < self._order[source]
            for _, traced in winner.walk()
            if not traced.is_table and not traced.is_array
        )

    def _renamed(self, entry: Assignment, rival: Traced) -> bool:
        """Whether the winner is the same setting, written for another config version."""
        if is_generated(rival.source.name):
            return False  # no person chose the generated name, and its line may only repeat a default
        first, second = (Spelling(2).key(key)[:2] == key[:2] for key in (entry.written_key, rival.path))
        names_differ = entry.written_key[2:] != rival.path[2:] or first != second
        spell = self._load.spell
        is_case = str(entry.written_key).lower() == str(rival.path).lower()
        return names_differ and not is_case and spell(rival.path) == entry.key

    def _is_lost_map_entry(self, entry: Assignment) -> bool:
        """Whether the key names an entry of a map, such as a runtime, and that entry is not in effect."""
        table = self._load.schema.find(*entry.key[:-1])
        return bool(table and table.kind == "map") and not self._load.in_effect.find(*entry.key)

    def _is_in_map_entry(self, entry: Assignment) -> bool:
        """Whether a line has a value, and lies inside an entry of a map, such as a runtime."""
        tables = (self._load.schema.find(*entry.key[:depth]) for depth in range(len(entry.key)))
        return bool(entry.value) and any(table and table.kind == "map" for table in tables)

    def _lost_to_a_later_file(self, entry: Assignment, loss: Loss, rival: Traced | None) -> Cause | None:
        restated = rival or self._load.before_defaults.find(*entry.written_key)
        if loss.traced.is_table and loss.by:
            theirs = self._later_table_of_others(entry)
            if theirs and (not restated or self._is_copied_default(entry, restated)):
                return TABLE_REPLACED, theirs
            if not restated:
                return TABLE_REPLACED, loss.by
        main = self._load.main
        if rival and entry.file != main and rival.source.name not in (main, entry.file):
            return DROP_IN_CONFLICT, entry.key
        return None

    def _later_table_of_others(self, entry: Assignment) -> Traced | None:
        """The table that the generated file copies in place of a line's table, if a later file has one.

        A drop-in of ours may load between the two, but the line would be lost without that drop-in too.
        """
        plugin = entry.written_key[:2]
        if plugin not in self._last_tables:
            self._last_tables[plugin] = self._copied_table(plugin)
        table = self._last_tables[plugin]
        return table if table and self._order[table.source] > self._order[traced_of(entry).source] else None

    def _copied_table(self, plugin: Key) -> Traced | None:
        """A plugin's last table in other people's files, if the generated file's table is the one in use."""
        in_use = self._load.before_defaults.find(*plugin) if plugin[0] == "plugins" else None
        if self._load.release.merges_plugin_tables or not (in_use and is_generated(in_use.source.name)):
            return None
        theirs = (source for source in self._load.record.sources[::-1] if not MARK.match(source.text))
        return next(filter(None, (trace(source.data, source).find(*plugin) for source in theirs)), None)

    def _is_copied_default(self, entry: Assignment, restated: Traced) -> bool:
        """Whether a line of the generated file comes from no other file, and only spells out a default."""
        is_default = repeats_a_default(self._load.release, entry.written_key, restated.plain())
        return is_default and is_generated(self._load.editable(restated.origin).file)

    def _misnamed(self, entry: Assignment) -> Cause:
        """The cause for a line whose name does not fit the config version in which it is read."""
        versions = self._load.versions
        declared = versions.declared.get(entry.file)
        fits_own_file = declared and Spelling(declared.value).key(entry.written_key) == entry.written_key
        if not declared or (declared.value == 1 and fits_own_file):
            return MISSING_VERSION, entry.file
        if fits_own_file and versions.decided_by and versions.merged != declared.value:
            return MIXED_VERSIONS, versions.decided_by
        table = entry.written_key[: 2 if entry.written_key[0] == "plugins" else 1]
        return WRONG_VERSION_NAME, (entry.file, table)

    def _under_disabled_cri(self, entry: Assignment) -> Cause | None:
        """The cause for a line that loads, but is for CRI's images or runtime plugin while CRI is disabled.

        2.x still loads these two plugins, but nothing uses them.
        """
        item = self._load.cri_disabled_by
        in_helper = entry.key[:2] in (("plugins", IMAGES), ("plugins", RUNTIME))
        if item and in_helper and not self._repeats_a_default(entry):
            return PLUGIN_DISABLED, item
        return None


def _is_lost_for_being_empty(entry: Assignment, loss: Loss) -> bool:
    """Whether a line is lost because it is empty. Outside `plugins`, Go takes a zero value for unset."""
    is_zero = not entry.value and entry.written_key[0] != "plugins"
    return loss.outcome == "empty-ignored" or (is_zero and loss.outcome not in _BEATEN)


def _parts(whole: Assignment) -> list[Assignment]:
    """An assignment, followed by the unknown keys in its tables if it is an array that is in effect."""
    return [
        whole,
        *(item for item in whole.items if whole.outcome == EFFECTIVE and item.outcome == "unknown-key"),
    ]
