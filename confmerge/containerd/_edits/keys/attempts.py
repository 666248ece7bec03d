"""The ways in which a goal might be reached, the smallest change first.

Where a line counts depends on the release, on the files' versions and on what else they hold. So nothing
here predicts that: the planner loads each attempt, and takes the first that does exactly what was asked.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from ...._model.errors import ConfigError
from ...._model.keys import Key
from ...._model.sources import Source
from ...._model.tree import Traced, trace
from ...._model.tuples import NamedTuple
from ...._writes.key_places import LOCAL
from ...._writes.marks import DROP_IN, header_of
from ..._facts.key_history import in_each_spelling
from ..._facts.plugins import IMAGES, PLUGIN_LISTS, RUNTIMES, long_name
from ..._facts.renames import SNAPSHOT_KEYS, Spelling
from ..._load.load import ContainerdLoad
from ..._load.shared_tables import spelling_for
from .goals import SettingGoal, deciding
from .keepers import keeper_of_path
from .revision import Edit, Revision, WrittenKey

# Each attempt costs a load, so of a thousand drop-ins with the key only the likeliest are tried one by one.
_MOST_FILES = 8


class Destination(NamedTuple):
    """A file that may take a new line, and the spelling to write the line in."""

    path: str
    spelling: Spelling

    def adding(self, key: Key, value: Any) -> Edit:
        if key[0] in PLUGIN_LISTS:
            return Edit(self.path, key, value)  # all files' versions decide the names, not this file's
        return Edit(self.path, *self.spelling.setting(key, value))


class Attempt(NamedTuple):
    """Edits to try. If they add a line, `place` says where."""

    edits: list[Edit]
    place: Destination | None = None


def attempts(revision: Revision, goal: SettingGoal) -> Iterator[Attempt]:
    """Yield the changes of the owner's lines, and then the additions of a line."""
    lines = list(revision.lines_of(goal.key))
    own = [line for line in reversed(lines) if not revision.keeper_of(line.source)]
    if winner := deciding(revision.load, goal.key):
        origin = revision.load.editable(winner.origin)
        own.sort(key=lambda line: line.source.origin(line.key) != origin)
    yield from map(Attempt, _changes(goal, own, lines))

    # A line that overrode an installed drop-in would break that install's promise.
    is_installed = any(line not in own and header_of(line.source).get("kind") == DROP_IN for line in lines)
    for place in _places(revision, goal.key, only_main=is_installed):
        for value in _shares(goal, lines):
            edits = [*_version_line(revision, place), place.adding(goal.key, value)]
            yield Attempt(edits, place)
            if companion := _table_of_runtimes(revision.load, goal, place):
                yield Attempt([*edits, companion], place)
        if removals := [line.becoming(None) for line in own]:
            yield Attempt([*removals, place.adding(goal.key, goal.value)], place)


def _changes(goal: SettingGoal, own: list[WrittenKey], lines: list[WrittenKey]) -> Iterator[list[Edit]]:
    """Yield edits of lines that exist: of one item, of one line, and at last of all the owner's lines."""
    likeliest = own[:_MOST_FILES]
    for line in likeliest if goal.item else ():
        if trace(line.value, line.source).find(*goal.item):
            item = None if goal.drops_item else _item_of(goal)
            yield [Edit(line.source.name, line.key + goal.item, item)]
    for line in likeliest:
        for value in _shares(goal, [other for other in lines if other != line]):
            if edit := _rewriting(line, goal.key, value):
                yield [edit]
    if len(own) < 2:
        return
    if not isinstance(goal.value, list):
        # containerd ignores a zero in an import, so the lines before it must become zero too.
        yield [edit for line in own if (edit := _rewriting(line, goal.key, goal.value))]
    for line in likeliest:
        for value in _shares(goal, [other for other in lines if other not in own]):
            if edit := _rewriting(line, goal.key, value):
                yield [edit, *(other.becoming(None) for other in own if other != line)]


def _item_of(goal: SettingGoal) -> Any:
    value = goal.value
    for part in goal.item:
        value = value[part]
    return value


def _shares(goal: SettingGoal, others: list[WrittenKey]) -> Iterator[Any]:
    """Yield what one line might hold beside other lines. containerd appends the lists of plugins."""
    if goal.key[0] in PLUGIN_LISTS:
        listed = [name for line in others if isinstance(line.value, list) for name in line.value]
        taken = {long_name(name) for name in listed if isinstance(name, str)}
        rest = [name for name in goal.value if long_name(name) not in taken]
        if rest != goal.value:
            yield rest
    yield goal.value


def _rewriting(line: WrittenKey, key: Key, value: Any) -> Edit | None:
    """The edit that gives a line a value, in the shape of the line's own key. None if it cannot fit."""
    if key[0] in PLUGIN_LISTS:
        return line.becoming(value)
    shapes = {str(name[-1]).lower(): shaped for name, shaped in in_each_spelling(key, value).items()}
    shaped = shapes.get(str(line.key[-1]).lower())
    return None if shaped is None else line.becoming(shaped)


def _places(revision: Revision, key: Key, only_main: bool) -> Iterator[Destination]:
    """Yield the files that may take a new line: the main file or else `90-local`, and then the others.

    An import may have to take the line because its table replaces the main file's.
    """
    load = revision.load
    main, *imports = load.record.sources
    has_main = not revision.keeper_of(main)
    if has_main:
        yield from _in_file(load, main, key)
    if only_main:
        imports = []
    elif not has_main:
        with suppress(ConfigError):  # if no import takes the line either, the last step raises it again
            yield from _in_local(revision, key)
    holding = (
        place
        for source in reversed(imports)
        for place in _in_file(load, source, key)
        if _tree_of(source).find(*place.spelling.key(key)[:2]) and not revision.keeper_of(source)
    )
    yield from islice(holding, _MOST_FILES)
    if has_main:
        # In a tree of mixed versions, the main file's own names may be the ones that are not read.
        others = _spellings(load, main, key, [load.versions.merged, load.release.highest_version])
        yield from (place for place in others if place not in _in_file(load, main, key))
    if not only_main:
        yield from _in_local(revision, key)


def _in_local(revision: Revision, key: Key) -> list[Destination]:
    load, node = revision.load, revision.node
    for source in load.record.sources:
        if os.path.basename(source.name) == f"{LOCAL}.toml" and not revision.keeper_of(source):
            return _in_file(load, source, key)
    path = node.path_for(LOCAL, is_unfit=partial(keeper_of_path, node))
    return [Destination(path, spelling_for(node.base))]


def _in_file(load: ContainerdLoad, source: Source, key: Key) -> list[Destination]:
    """A file, in its version's spelling. Without a version, its tables decide, or else the other files."""
    if declared := load.versions.declared.get(source.name):
        versions = [declared.value]
    elif _is_blank_main(load, source):
        versions = [load.release.highest_version]
    else:
        tree = _tree_of(source)
        versions = [version for version in (1, 2) if tree.find(*_spelling(load, version).key(key)[:2])]
        versions.append(load.versions.merged)
    return _spellings(load, source, key, versions)


def _spellings(load: ContainerdLoad, source: Source, key: Key, versions: list[int]) -> list[Destination]:
    """A file in the spelling of each of these versions, as far as it can take the key in that spelling."""
    spellings = dict.fromkeys(_spelling(load, version) for version in versions)
    usable = (spelling for spelling in spellings if not _has_other_name(load, source, spelling.key(key)))
    return [Destination(source.name, spelling) for spelling in usable]


def _spelling(load: ContainerdLoad, version: int) -> Spelling:
    return Spelling.of(load.release, min(max(version, 1), load.release.highest_version))


def _has_other_name(load: ContainerdLoad, source: Source, key: Key) -> bool:
    """Whether a file names the key's plugin in its other form, short or long.

    Of two such tables in one file, containerd 2.x keeps either at random.
    """
    plugins = _tree_of(source).find("plugins")
    if key[0] != "plugins" or not plugins or not plugins.is_table or load.release.migrates == "never":
        return False
    return any(name != key[1] and long_name(name) == long_name(str(key[1])) for name in plugins.value)


def _is_blank_main(load: ContainerdLoad, source: Source) -> bool:
    return source.name == load.main and not source.data


def _version_line(revision: Revision, place: Destination) -> list[Edit]:
    """The `version` for a main file that sets nothing yet, and would otherwise be of config version 1."""
    main = revision.load.record.sources[0]
    if place.path == main.name and _is_blank_main(revision.load, main):
        return [Edit(place.path, ("version",), place.spelling.version)]
    return []


def _table_of_runtimes(load: ContainerdLoad, goal: SettingGoal, place: Destination) -> Edit | None:
    """A line that repeats runc's type, for a key that 2.x migrates only beside a table of runtimes.

    See `migrateConfig` in plugins/cri/images/plugin.go. An empty table would do too, but on 1.x it would
    remove runc.
    """
    key = (*RUNTIMES, "runc", "runtime_type")
    is_snapshot_key = goal.key[:-1] == ("plugins", IMAGES) and goal.key[-1] in SNAPSHOT_KEYS
    if is_snapshot_key and place.spelling.version < 3 and (runtime_type := load.find(*key)):
        return place.adding(key, runtime_type.value)
    return None


def _tree_of(source: Source) -> Traced:
    return trace(source.data, source)
