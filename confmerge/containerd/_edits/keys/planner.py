"""Draft `set` and `unset`: try edits in memory, and take the first that does just what was asked."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...._formats.render import to_toml
from ...._formats.toml import TomlSource
from ...._model.errors import ConfigError
from ...._model.keys import Key, format_key, is_under
from ...._model.sources import Source
from ...._model.tree import trace
from ...._writes.blame import Blame
from ...._writes.draft import Draft
from ...._writes.key_changes import VALUE
from ...._writes.key_places import LOCAL
from ...._writes.permissions import closed_files
from ...._writes.refusals import NOT_IN_EFFECT
from ..._facts.plugins import RUNTIMES
from ..._load.load import ContainerdLoad
from ..._load.settings import CANONICAL, canonical_key
from ..drop_ins.fragments import with_cgroup_driver
from ..drop_ins.state import NodeState
from . import refusals
from .attempts import Attempt, attempts
from .goals import SettingGoal, deciding, goal_without_item, goals_for, refuse_fixed_table, value_of_text
from .intent import KeyIntent, lost_default
from .names import MeantKey, home_of, key_to_set, key_to_unset
from .notes import what_shows_through
from .revision import Edit, Revision, WrittenKey


def setting(node: NodeState, key: Key, value: Any, is_text: bool) -> Draft:
    """Draft the change that gives a key a value. With `is_text`, the value takes the key's type first."""
    start = _start(node)
    load = start.load
    meant, value, goals = _asked(load, key, value, is_text)
    goals += _drivers_of_new_runtimes(start, goals)
    is_table = isinstance(value, dict) and not meant.item
    with Blame().refusals():
        revision = _without_lines(start, meant.home, goals) if is_table else start
        for goal in goals:
            revision = _reaching(revision, goal)
        if is_table:
            _refuse_surplus(revision, meant.home, goals)
    keys = [meant.home, *(goal.key for goal in goals)]
    return _draft(start, revision, KeyIntent(keys, load, revision.load, removes=is_table), goals)


def _asked(
    load: ContainerdLoad, key: Key, value: Any, is_text: bool
) -> tuple[MeantKey, Any, list[SettingGoal]]:
    """The key that is meant, the value in its type, and the settings that make up that value."""
    meant = key_to_set(load, key)
    refuse_fixed_table(load, meant.home)
    if is_text:
        value = value_of_text(load, meant, value)
    goals = goals_for(load, meant, value)
    refusals.refuse_unknown_runtime(load, goals)
    return meant, value, goals


def fragment_for(node: NodeState, key: Key, value: Any, is_text: bool) -> TomlSource:
    """A fragment that sets what `setting` would set."""
    return _as_fragment(_asked(node.current, key, value, is_text)[2])


def _as_fragment(goals: Sequence[SettingGoal]) -> TomlSource:
    data: dict[Any, Any] = {}
    for goal in goals:
        (*tables, name), value = CANONICAL.setting(goal.key, goal.value)
        table = data
        for part in tables:
            table = table.setdefault(part, {})
        table[name] = value
    return TomlSource.load(VALUE, to_toml(trace(data, Source(VALUE, data))).encode())


def unsetting(node: NodeState, key: Key) -> Draft:
    """Draft the removal of the owner's lines of a key, or of one item of an array."""
    start = _start(node)
    meant = key_to_unset(start.load, key)
    refuse_fixed_table(start.load, meant.home)
    with Blame().refusals():
        if meant.item:
            revision = _reaching(start, goal_without_item(start.load, meant))
        else:
            revision = _without_lines(start, meant.home, [])
    draft = _draft(start, revision, KeyIntent([meant.home], start.load, revision.load, removes=True), [])
    return draft if meant.item else replace(draft, warnings=list(what_shows_through(revision, meant.home)))


def _start(node: NodeState) -> Revision:
    """The node as it is. A wrong value may be mended, but a file that does not parse may not."""
    refusals.refuse_mistyped_main(node)
    for source in node.current.record.sources:
        if source.faults:
            raise node.current.record.with_import(source.faults[0])
    if node.current.is_misread or not node.current.record.sources:
        node.current.accepted()
    return Revision(node, {})


def _draft(start: Revision, revision: Revision, intent: KeyIntent, goals: Sequence[SettingGoal]) -> Draft:
    node, before, after = start.node, start.load, revision.load
    blame = Blame(revision.original, side_effect=refusals.side_effect_refusal_for(before))
    with blame.refusals():
        after.accepted()
        writes = revision.writes()
        if writes:
            _refuse_unprovable(start)
        for goal in goals:
            if not goal.is_met_in(after):
                raise refusals.not_in_effect(start, revision, goal)
        # The writer does not compare a load that has a fault, but here the fault is only the key's value.
        for difference in intent.side_effects() if before.record.faults else ():
            raise blame.side_effect(difference, after)
    deleted = (write.path for write in writes if write.content is None)
    emptied = [path for path in deleted if os.path.basename(path) == f"{LOCAL}.toml"]
    spare = next((os.path.dirname(path) for path in emptied if node.made_folder(path)), None)
    warnings = list(closed_files(node.files, writes))
    needs_import = goals and any(os.path.dirname(write.path) == node.default_folder for write in writes)
    return Draft(
        before,
        writes,
        intent.covers,
        warnings,
        blame=blame,
        own_folders=node.folders,
        relies_on=node.relied_on if needs_import else (),
        spare_folder=spare,
    )


def _refuse_unprovable(start: Revision) -> None:
    try:
        start.node.refuse_unprovable()
    except ConfigError as error:
        raise refusals.without_place(start, error) from None


def _reaching(start: Revision, goal: SettingGoal) -> Revision:
    """The first attempt that reaches a goal and does nothing else.

    If every attempt that reaches the goal has a flaw, the least flawed is returned, for the proof to refuse.
    """
    refusals.refuse_if_unread(start, goal)
    if goal.is_met_in(start.load) and not start.load.record.faults:
        return start
    errors: list[ConfigError] = []
    missing: list[Revision] = []
    faulty: list[Revision] = []
    harmful: list[Revision] = []
    for revision in _tried(start, goal, errors):
        if not goal.is_met_in(revision.load):
            missing.append(revision)
        elif KeyIntent([goal.key], start.load, revision.load).side_effects():
            harmful.append(revision)
        elif revision.load.record.faults:
            faulty.append(revision)
        else:
            return revision
    if faulty or harmful:
        return [*faulty, *harmful][0]
    if errors and not missing:
        raise refusals.without_place(start, errors[0])
    raise refusals.not_in_effect(start, next(iter(missing), None), goal)


def _tried(start: Revision, goal: SettingGoal, errors: list[ConfigError]) -> Iterator[Revision]:
    """Yield the revision of each attempt that can be made, and add the others' errors to `errors`."""
    try:
        for attempt in attempts(start, goal):
            try:
                revision = _keeping_defaults(start, attempt, goal)
            except ConfigError as error:
                errors.append(error)
            else:
                yield revision
    except ConfigError as error:  # there is no place for `90-local`, which is the last attempt
        errors.append(error)


def _keeping_defaults(start: Revision, attempt: Attempt, goal: SettingGoal) -> Revision:
    """Make an attempt. If its new line displaces built-in defaults, write those beside it.

    On 1.x a file's first runtime replaces the built-in runc, and on any release a stream processor's entry
    replaces the built-in entry.
    """
    revision = start.after(attempt.edits)
    load = revision.load
    if not attempt.place or not goal.is_met_in(load):
        return revision
    defaults = (lost_default(found, load) for found in KeyIntent([goal.key], start.load, load).side_effects())
    edits = [attempt.place.adding(*default) for default in defaults if default]
    if not edits:
        return revision
    # Values first, and then tables, as containerd prints them.
    kept = start.after(sorted([*attempt.edits, *edits], key=lambda edit: len(edit.key)))
    return kept if goal.is_met_in(kept.load) else revision


def _surplus_lines(start: Revision, home: Key, goals: Sequence[SettingGoal]) -> list[WrittenKey]:
    """The owner's lines and tables at or below a key that hold no goal. A table stands for its keys."""
    kept = [canonical_key(goal.key) for goal in goals]
    surplus: list[WrittenKey] = []
    for line in start.lines_under(home):
        identity = canonical_key(home_of(start.load, line.key))
        is_needed = identity in kept or (
            isinstance(line.value, dict) and any(is_under(key, identity) for key in kept)
        )
        is_inside = (
            bool(surplus) and surplus[-1].source is line.source and is_under(line.key, surplus[-1].key)
        )
        if not (is_needed or is_inside or start.keeper_of(line.source)):
            surplus.append(line)
    return surplus


def _without_lines(start: Revision, home: Key, goals: Sequence[SettingGoal]) -> Revision:
    """The revision without the owner's lines at or below a key, but for those that the goals need.

    A table may go with its last line. On 1.x an earlier file's table would then come alive, so in that case
    an empty table stays.
    """
    lines = _surplus_lines(start, home, goals)
    if not lines:
        return start
    revision = start.after([line.becoming(None) for line in lines])
    if not KeyIntent([home], start.load, revision.load, removes=True).side_effects():
        return revision
    sources = {source.name: source for source in revision.load.record.sources}
    tables = dict.fromkeys((line.source.name, line.key[:-1]) for line in lines if line.source.name in sources)
    gone = [
        Edit(path, key, {}) for path, key in tables if not trace(sources[path].data, sources[path]).find(*key)
    ]
    return revision.after(gone)


def _refuse_surplus(revision: Revision, home: Key, goals: Sequence[SettingGoal]) -> None:
    """Raise if another's file gives a table a setting that the table's new value lacks."""
    load, kept = revision.load, {canonical_key(goal.key) for goal in goals}
    table = deciding(load, home)
    for key, traced in table.settings(home) if table and table.is_table else ():
        is_default = traced.is_built_in or traced.is_table or load.schema.is_default(key, traced.plain())
        if not is_default and canonical_key(key) not in kept:
            message = f"{format_key(key)} would stay, since this file is not yours to edit"
            help = "set the table's keys one by one"
            raise ConfigError(message, load.editable(traced.origin), code=NOT_IN_EFFECT, help=help)


def _drivers_of_new_runtimes(start: Revision, goals: Sequence[SettingGoal]) -> list[SettingGoal]:
    """The goals that give a new runc-type runtime the node's cgroup driver, as an install does."""
    of_runtimes = [goal for goal in goals if is_under(CANONICAL.key(goal.key), RUNTIMES)]
    if not of_runtimes or start.load.record.faults:
        return []
    drivers = with_cgroup_driver(_as_fragment(of_runtimes), start.load)
    return [SettingGoal(start.load.spell(key), value, value) for key, value in drivers.items()]
