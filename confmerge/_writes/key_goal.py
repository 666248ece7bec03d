"""What a change of one key must achieve, and the cause when a load falls short of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from .._formats.documents import Document
from .._load.changes import differing_settings
from .._load.config import NO_SUCH_KEY
from .._load.differences import Difference, setting_difference
from .._load.system_load import SystemLoad
from .._model.assignments import EFFECTIVE, loss_of
from .._model.errors import ConfigError, MissingKeyError, Origin
from .._model.key_patterns import names_in
from .._model.keys import Key, format_key, is_under, setting_of
from .._model.tree import Traced, same, trace
from .blame import side_effect_refusal
from .effects import takes_effect
from .key_lines import is_spelling, lines_of
from .key_places import Ownership
from .key_shares import patched
from .lasting import WOULD_NOT_LAST
from .marks import header_of
from .refusals import NOT_IN_EFFECT, SIDE_EFFECT

refuse_side_effect = side_effect_refusal("change the table that holds both, or edit the file by hand")


class OverriddenError(ConfigError):
    """A later layer overrides the line that was written. A line in another file may fare better."""


def concerns(key: Key, difference: Difference) -> bool:
    """Whether a difference belongs to a change of this key."""
    setting, sides = setting_of(key), [side for side in (difference.before, difference.after) if side]
    if is_under(difference.key, setting):
        return True
    if is_under(setting, difference.key):  # a table may take the place of a null
        return all(side.value in ({}, None) for side in sides)
    # A program may use one line for several keys, as CRI-O uses `conmon` for each `monitor_path`.
    return any(is_spelling(side.traced.path, setting) for side in sides)


def side_effects(before: SystemLoad, after: SystemLoad, key: Key) -> Iterator[Difference]:
    """Each difference between two loads that does not belong to a change of this key."""
    for other, old, new in differing_settings(before.config, after.config):
        if not concerns(key, difference := setting_difference(format_key(other), other, old, new)):
            yield difference


class KeyGoal:
    """A key and the value that it is to have.

    An array is one setting. So for a key inside an array, `setting` is the key of the array, and `wanted`
    is the whole array with the value in it. For any other key, they are the key and the value.
    """

    def __init__(self, before: SystemLoad, key: Key, value: Any) -> None:
        self.before, self.key, self.value = before, key, value
        self.setting = setting_of(key)
        for depth, part in enumerate(key, 1):
            if isinstance(part, int) and not before.tree.find(*key[:depth]):
                message, help = f"no such item: {format_key(key[:depth])}", "to add one, set the whole list"
                raise MissingKeyError(message, code=NO_SUCH_KEY, help=help)
        found = before.tree.find(*self.setting)
        self.wanted = patched(found and found.plain(), key[len(self.setting) :], value)

    @property
    def is_table_for_table(self) -> bool:
        """Whether the value is a table, and the key has a table now."""
        found = self.before.tree.find(*self.key)
        return bool(found and found.is_table) and isinstance(self.value, dict)

    def is_met(self, load: SystemLoad) -> bool:
        return not self._mismatch(load.tree.find(*self.setting), self.setting, self.wanted)

    def _mismatch(self, found: Traced | None, key: Key, wanted: Any) -> Key | None:
        """The first key at which a value differs from the wanted value, if there is one."""
        if not found:
            return None if wanted is None and self.before.definition.null_deletes else key
        if found.is_table and isinstance(wanted, dict):
            extra = [(*key, name) for name in found.value if name not in wanted]
            extra = [member for member in extra if not self._is_filled_in(found.value[member[-1]], member)]
            inner = (self._mismatch(found.find(name), (*key, name), item) for name, item in wanted.items())
            return next(filter(None, [*inner, *extra]), None)
        if found.is_array and isinstance(wanted, list) and len(found.value) == len(wanted):
            inner = (self._mismatch(found.find(at), (*key, at), item) for at, item in enumerate(wanted))
            return next(filter(None, inner), None)
        is_array_lost = isinstance(wanted, list) and self.key != self.setting
        return (
            None if same(found.plain(), wanted) or (not is_array_lost and _stands_for(found, wanted)) else key
        )

    def _is_filled_in(self, traced: Traced, key: Key) -> bool:
        """Whether a value is the default of a model's field, which a table has whether or not it is given."""
        model = self.before.definition.model
        is_default = all(inner.source in self.before.defaults for _, inner in traced.walk())
        return bool(model and key[-1] in model.names_at(key[:-1])) and is_default

    def refuse_if_only_a_variable_gives_it(self) -> None:
        """Raise if the key has the value already, but from a layer that no file can beat or keep."""
        found = self.before.tree.find(*self.key)
        for _, traced in found.walk() if found else ():
            if not traced.source.is_file and traced.source not in self.before.defaults:
                raise self._beaten_by(self.before, traced, "decides it, whatever the files say")

    def refuse_beaten_from_outside(self) -> None:
        """Raise if a flag or a variable in the program's unit gives the key another value."""
        top = trace(self.wanted, self.before.tree.source)
        for key, traced in (top.is_table and list(top.settings(self.setting))) or [(self.setting, top)]:
            if flag := self.before.beaten_from_outside(key, traced.plain()):
                message = f"{format_key(key)} would not be in effect: the unit gives it another value"
                help = "change it in the unit, or take it out there"
                raise ConfigError(message, flag.origin, code=NOT_IN_EFFECT, help=help)

    def refuse_unless_met(self, after: SystemLoad, edited: Collection[str]) -> None:
        """Raise unless `after` has the value, and is like `before` in all else."""
        after.record.raise_first_fault()
        if wrong := self._mismatch(after.tree.find(*self.setting), self.setting, self.wanted):
            raise self._not_in_effect(after, wrong, edited)
        for entry in after.config.assignments:
            if entry.outcome == "invalid" and entry.key == entry.written_key == self.key:
                kept = after.tree.find(*self.key)
                if kept and kept.origin == entry.origin:
                    raise self._refusal(entry.reason, entry.origin)
        for file in set(self.before.config.files) - set(after.config.files):
            help = "rename one of the two, or add the key to a file that is there"
            raise ConfigError("a new file would mask this file", Origin(file), code=SIDE_EFFECT, help=help)
        for difference in side_effects(self.before, after, self.key):
            raise refuse_side_effect(difference, after)
        self._refuse_to_beat_a_guest(after)
        after.refuse_unseen_change(self.before, self.key)
        if any(path in after.names for path in edited) and (unread := after.unread_folder()):
            raise unread

    def _refuse_to_beat_a_guest(self, after: SystemLoad) -> None:
        """Raise if an installed drop-in's line is no longer in effect: its next install would be refused."""
        guests = {source.name for source in self.before.record.sources if header_of(source)}
        working = {
            entry.origin
            for entry in self.before.config.assignments
            if entry.file in guests and takes_effect(self.before, entry)
        }
        for entry in after.config.assignments:
            if entry.file in guests and entry.origin in working and not takes_effect(after, entry):
                raise self._blocked_at(entry.origin)

    def _not_in_effect(self, after: SystemLoad, wrong: Key, edited: Collection[str]) -> ConfigError:
        """The error that names the line, the variable or the rule by which the value at `wrong` differs."""
        for path in edited:
            if path in after.config.skipped:
                return self._refusal(f"{path} is not read: {after.config.skipped[path]}", Origin(path))
        setting = setting_of(wrong)
        for entry in reversed(after.config.assignments):
            is_ours = entry.file in edited and is_under(entry.key, setting)
            if is_ours and entry.outcome not in (EFFECTIVE, "duplicate", "deletes"):
                by = loss_of(entry).by
                if by and entry.outcome in ("overridden", "replaced", "deleted"):
                    error = self._beaten_by(after, after.tree.find(*entry.key) or by, "overrides it")
                    return OverriddenError(error.message, error.origin, code=error.code, help=error.help)
                if entry.value not in ([], {}):
                    return self._refusal(entry.reason, entry.by or entry.origin)
        found = after.tree.find(*wrong)
        leaves = [inner for _, inner in found.walk() if not any(inner.children())] if found else []
        others = [leaf for leaf in leaves if leaf.source.name not in edited]
        if isinstance(self.wanted, list):
            others.sort(key=lambda leaf: any(same(leaf.plain(), item) for item in self.wanted))
        if others:
            return self._beaten_by(after, others[0], f"still gives {format_key(setting)} a part of its value")
        return self._refusal(f"{after.name} makes another value of the line", found.origin if found else None)

    def _beaten_by(self, load: SystemLoad, winner: Traced, deed: str) -> ConfigError:
        origin = winner.origin
        if not isinstance(winner.source.whole, Document):
            return self._refusal(f"{origin.file} {deed}", origin, "change it there, or take it away")
        obstacle = Ownership(load).obstacle(origin.file)
        if not obstacle:
            return self._refusal(f"{origin.short} {deed}", origin, "change that line, or delete it")
        return self._refusal(f"{origin.short} {deed}, and that file {obstacle.reason}", origin, obstacle.help)

    def _refusal(
        self, cause: str, origin: Origin | None, help: str = "see `confmerge explain`"
    ) -> ConfigError:
        message = f"{format_key(self.key)} would not be in effect: {cause}"
        return ConfigError(message, origin, code=NOT_IN_EFFECT, help=help)

    def without_place(self) -> ConfigError:
        """The error for a program that reads no file in which the owner could set the key."""
        owner = Ownership(self.before)
        deciding = [line.document.origin(line.path) for line in lines_of(self.before, self.setting)]
        for origin in [*deciding[-1:], *(Origin(place.path) for place in owner.all_places())]:
            if owner.obstacle(origin.file):
                return self._blocked_at(origin)
        message = f"{self.before.name} reads no file that could hold {format_key(self.key)}"
        return ConfigError(message, code=NOT_IN_EFFECT, help="give it a main file or a drop-in folder")

    def _blocked_at(self, origin: Origin) -> ConfigError:
        return blocked(Ownership(self.before), self.key, origin)


def blocked(owner: Ownership, key: Key, origin: Origin) -> ConfigError:
    """The error for a key that only this file could change, which is not the owner's to edit."""
    obstacle = owner.obstacle(origin.file)
    assert obstacle
    message = f"{format_key(key)} cannot be changed here: the file {obstacle.reason}"
    return ConfigError(message, origin, code=WOULD_NOT_LAST, help=obstacle.help)


def _stands_for(found: Traced, value: Any) -> bool:
    """Whether a file's scalar is what its format makes of a value, as a key file makes text of a number."""
    source = found.source.whole
    if not isinstance(source, Document) or found.is_table or found.is_array or isinstance(value, dict):
        return False
    key = source.setting_for(names_in(found.path))
    try:
        text = source.render(trace(patched(None, key, value), source))
    except ConfigError:
        return False
    written = type(source).load(source.name, text.encode(errors="replace")).tree().find(*key)
    return bool(written and same(written.plain(), found.value))
