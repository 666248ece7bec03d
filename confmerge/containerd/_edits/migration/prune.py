"""Drop the lines that only repeat a default.

A line with a default value may still matter: it may override another file, or keep a table in the file
that replaces the built-in table. So a line goes only if a load without it gives the same result.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from ...._checks.findings import to_error
from ...._formats.toml import TomlSource
from ...._formats.toml_keys import edit_keys
from ...._host.files import Changes, Files
from ...._host.writing import Write
from ...._model.errors import ArgumentError, ConfigError, Origin
from ...._model.keys import Key
from ...._model.tree import fingerprint
from ...._model.tuples import NamedTuple
from ...._writes.marks import GENERATED, header_of
from ..._checks.files import stale_finding
from ..._facts.generated import is_generated
from ..._facts.key_history import RECORDED_RELEASES, has_key, repeats_a_default
from ..._facts.plugins import MAIN_NAMES, RUNTIMES
from ..._facts.renames import BIN_DIRS
from ..._facts.schema import schema_of, upstream_build
from ..._facts.startup import UNPACK_CONFIG
from ..._load.load import ContainerdLoad
from ..._load.settings import canonical_key
from ..._load.shared_tables import our_files, stale_file, without_our_files
from .generated_files import regenerated
from .prefixes import Prefixes
from .rewrite import settings_of

_Line = tuple[Any, ...]  # a file's name, and then the parts of a key
_Keys = frozenset[Key]  # the dropped keys of one file


class _Invariant(NamedTuple):
    """Something that pruning must not change: the `view` of a load, with the `hidden` files read as empty."""

    load: ContainerdLoad
    view: Callable[[ContainerdLoad], Hashable]
    hidden: frozenset[str] = frozenset()


def pruning_writes(loads: list[ContainerdLoad], on_disk: Files) -> list[Write]:
    """The writes that take out the lines that repeat a default in all these loads of the same files."""
    loads = sorted((load for load in loads if not load.record.faults), key=lambda load: load.release.number)
    if stale := stale_file(loads[0]):
        raise to_error(stale_finding(loads[0], stale))

    def regenerate(contents: Changes) -> list[Write]:
        generated = our_files(loads[0].record.sources, GENERATED)
        return [regenerated(source, loads[0].after(contents), on_disk) for source in generated]

    edits = _without_defaults(loads, lambda edits: {write.path: write.content for write in regenerate(edits)})
    writes = [*map(Write, edits, edits.values()), *(regenerate(edits) if edits else ())]
    return [write for write in writes if write.content != loads[0].files.read(write.path)]


def _without_defaults(loads: list[ContainerdLoad], regenerate: Callable[[Changes], Changes]) -> Changes:
    """The pruned contents of each file that changes.

    `loads` are of the same files, oldest release first, and each must give the same result afterwards.
    `regenerate` gives the contents of the generated file that go with some edits.
    """
    _refuse_drop_in(loads[0])
    sources = {
        source.name: source
        for source in loads[-1].record.sources
        if isinstance(source, TomlSource) and not header_of(source)
    }
    left = list(_candidate_lines(sources, loads))
    pruner = _Pruner(loads[0], sources, list(_invariants(loads, left)), _prefixes(loads[0], left), regenerate)
    # Repeat until nothing more goes, since a line may be needed only by another line that goes later.
    for drop in (pruner.drop_rehearsed, pruner.drop):
        while len(kept := drop(left)) < len(left):
            left = kept
    return pruner.contents


def _refuse_drop_in(load: ContainerdLoad) -> None:
    folder, name = os.path.split(load.files.absolute(load.main))
    if folder.endswith(".d") and name not in MAIN_NAMES:
        message = "this looks like a drop-in, where a default may undo another file's value"
        help = "give the main file; its imports are pruned with it"
        raise ArgumentError(message, Origin(load.main), help=help)


def _candidate_lines(sources: dict[str, TomlSource], loads: list[ContainerdLoad]) -> Iterator[_Line]:
    """The lines that repeat a default in every load, and so may be able to go, in load order."""
    changed: set[Key] = set()
    for name, source in sources.items():
        settings = settings_of(source)
        defaults = [
            key
            for key, traced in settings.items()
            if all(_is_default(load, key, traced.plain()) for load in loads)
        ]
        for key in defaults:
            # A default that undoes an earlier file's value stays, even if 1.x loses that value anyway.
            if canonical_key(key) not in changed and not _holds_a_comment(source, key):
                yield (name, *key)
        changed.update(map(canonical_key, settings.keys() - defaults))


def _is_default(load: ContainerdLoad, key: Key, value: Any) -> bool:
    """Whether a value only repeats the default of the load's release."""
    if key == ("imports",):
        return not value
    # Distributions change this default, and a line with upstream's value is how people change it back.
    if value and canonical_key(key) == BIN_DIRS and load.build.platform is None:
        return False
    if not value and _says_something_when_empty(load, key):
        return False
    spelt, spelt_value = load.spelling.setting(key, value)
    if load.schema.find(*spelt):
        return value == {} or load.schema.is_default(spelt, spelt_value)
    return not has_key(load.release, key) and repeats_a_default(load.release, key, value)


def _says_something_when_empty(load: ContainerdLoad, key: Key) -> bool:
    """Whether an empty value for a key acts differently from no value, although the dump is the same."""
    name = canonical_key(key)
    # A runtime with no options at all has no say in the cgroup driver (`getCgroupDriver` in CRI's
    # runtime_config_linux.go), and only an unset unpack_config gets `defaultUnpackConfig`.
    if name == UNPACK_CONFIG or (name[:4], name[5:]) == (RUNTIMES, ("options",)):
        return True
    if load.build.platform or load.release not in RECORDED_RELEASES:
        return False
    # "2.2" may stand for 2.2.0, where CRI starts beside mirrors only if config_path is set to "".
    first_patch = schema_of((*load.release.number[:2], 0)).default.find(*load.spelling.key(key))
    return bool(first_patch and not first_patch.is_table and first_patch.value)


def _holds_a_comment(source: TomlSource, key: Key) -> bool:
    """Whether a comment may lie inside the key's value, or inside an inline table around it."""
    spans = (source.spans.get(key[:depth]) for depth in range(1, len(key) + 1))
    values = (source.text[span.value : span.end] for span in spans if span and span.value > span.start)
    return any("#" in text and "\n" in text for text in values)


def _invariants(loads: list[ContainerdLoad], lines: list[_Line]) -> Iterator[_Invariant]:
    """All that must stay the same when some of these lines are dropped."""
    for load in loads:
        yield _Invariant(load, _whole_config)
    # 2.x migrates some settings only if others stand beside them. Pruning the files of 1.x must not make
    # an upgrade lose more settings.
    if loads[-1].release.migrates == "never":
        idle = {canonical_key(line[1:]) for line in lines}
        newest = ContainerdLoad(loads[0].files, loads[0].main, upstream_build(RECORDED_RELEASES[-1]))
        if not newest.record.faults:
            generated = filter(is_generated, (source.name for source in loads[0].record.sources))
            yield _Invariant(newest, partial(_set_by_files, excluded=idle), frozenset(generated))


def _prefixes(load: ContainerdLoad, lines: list[_Line]) -> Prefixes:
    """A table that a later file replaces must still give the same result if the later files are deleted."""
    tables = (loss.traced for loss in without_our_files(load).record.losses if loss.outcome == "replaced")
    holding_a_line = {line[:depth] for line in lines for depth in range(2, len(line) + 1)}
    ends = {table.source.name for table in tables if (table.source.name, *table.path) in holding_a_line}
    if ends:  # the whole tree too, so that a rehearsal also knows which lines of the last file must stay
        ends.add(load.record.sources[-1].name)
    return Prefixes(load, ends, lambda prefix: (len(prefix.record.faults), _whole_config(prefix)))


def _whole_config(load: ContainerdLoad) -> Hashable:
    """A fingerprint of the dump, and of the part of the dump that plugins read."""
    return fingerprint([load.tree.plain(), load.in_effect.plain()])


def _set_by_files(load: ContainerdLoad, excluded: set[Key]) -> Hashable:
    """A fingerprint of the settings that come from files, without the `excluded` keys."""
    own = ((key, setting) for key, setting in load.settings().items() if not setting.traced.is_built_in)
    return fingerprint(
        {key: setting.value for key, setting in own if key not in excluded and setting.value != []}
    )


class _Pruner:
    """Takes lines out of `sources` as long as every invariant holds. `contents` has the edited files."""

    def __init__(
        self,
        load: ContainerdLoad,
        sources: dict[str, TomlSource],
        invariants: list[_Invariant],
        prefixes: Prefixes,
        regenerate: Callable[[Changes], Changes],
    ) -> None:
        self._load = load
        self._sources = sources
        self._invariants = [(invariant, self._outcome(invariant, {})) for invariant in invariants]
        self._prefixes = prefixes
        self._regenerate = regenerate
        self._generated = [source.name for source in our_files(load.record.sources, GENERATED)]
        self._dropped: dict[str, _Keys] = {}
        self._edited: dict[tuple[str, _Keys], bytes] = {}

    @property
    def contents(self) -> dict[str, bytes]:
        return self._contents(self._dropped)

    def drop(self, lines: list[_Line]) -> list[_Line]:
        """Drop as many of these lines as can go, and return those that must stay."""
        return _refused(lines, self._try)

    def drop_rehearsed(self, lines: list[_Line]) -> list[_Line]:
        """Do as `drop` does, with few loads of all files even if each file has a line that must stay.

        A rehearsal finds the batches of lines that the prefixes let go, which takes only small loads. Then
        the batches are tried together.
        """
        batches: list[list[_Line]] = []
        rehearsed = dict(self._dropped)

        def rehearse(batch: list[_Line]) -> bool:
            more = _with_lines(rehearsed, batch)
            last = max(self._prefixes.positions[name] for name in more)
            if not self._keeps_prefixes(rehearsed, more, last):
                return False
            rehearsed.update(more)
            batches.append(batch)
            return True

        _refused(lines, rehearse)
        self._prefixes.forget_from(0)
        self._drop_batches(batches)
        return [line for line in lines if line[1:] not in self._dropped.get(line[0], ())]

    def _drop_batches(self, batches: list[list[_Line]]) -> None:
        lines = [line for batch in batches for line in batch]
        if len(batches) <= 1:
            self.drop(lines)
        elif not self._try(lines):
            self._drop_batches(batches[: len(batches) // 2])
            self._drop_batches(batches[len(batches) // 2 :])

    def _try(self, lines: list[_Line]) -> bool:
        """Drop all of these lines if every invariant still holds. Return whether they were dropped."""
        more = _with_lines(self._dropped, lines)
        if not self._keeps_prefixes(self._dropped, more, len(self._prefixes.positions)):
            return False
        dropped = self._dropped | more
        try:
            contents = self._contents(dropped)
        except ConfigError:
            return False
        whole = {**contents, **self._regenerate(contents)}
        invariants = (pair for pair in self._invariants if more.keys() - pair[0].hidden)
        if any(self._outcome(invariant, whole) != outcome for invariant, outcome in invariants):
            return False
        self._dropped = dropped
        return True

    def _keeps_prefixes(self, dropped: dict[str, _Keys], more: dict[str, _Keys], last: int) -> bool:
        """Whether the prefixes up to the position `last` stay the same if `more` is dropped too."""

        # Files are edited only as the prefixes reach them, since most tries fail at their first file.
        def content_of(name: str) -> bytes | None:
            if name in self._generated:
                return self._regenerate(self._contents(dropped | more))[name]
            keys = more.get(name) or dropped.get(name)
            return self._content(name, keys) if keys else self._load.files.read(name)

        positions = self._prefixes.positions
        first = min(positions[name] for name in more)
        self._prefixes.forget_from(min([first, *(positions[name] for name in self._generated)]))
        try:
            return self._prefixes.are_unchanged(content_of, first, last)
        except ConfigError:
            return False

    def _contents(self, dropped: dict[str, _Keys]) -> dict[str, bytes]:
        return {name: self._content(name, keys) for name, keys in dropped.items()}

    def _content(self, name: str, dropped: _Keys) -> bytes:
        if (name, dropped) not in self._edited:
            self._edited[name, dropped] = _without(self._sources[name], dropped)
        return self._edited[name, dropped]

    @staticmethod
    def _outcome(invariant: _Invariant, contents: Changes) -> Hashable:
        load = invariant.load.after({**contents, **dict.fromkeys(invariant.hidden, b"")})
        return len(load.record.faults), invariant.view(load)


def _refused(lines: list[_Line], drop: Callable[[list[_Line]], bool], depth: int = 1) -> list[_Line]:
    """Offer the lines to `drop`, and return those that it does not take.

    If it does not take them all, each half is offered by itself. The halves are split between tables, since
    some tables can only go whole.
    """
    if not lines or drop(lines):
        return []
    if len(lines) == 1:
        return lines
    while len(groups := _split(lines, depth)) == 1:
        depth += 1
    halves = groups[: len(groups) // 2], groups[len(groups) // 2 :]
    return [
        line for half in halves for line in _refused([one for group in half for one in group], drop, depth)
    ]


def _with_lines(dropped: dict[str, _Keys], lines: list[_Line]) -> dict[str, _Keys]:
    """For each file that has one of the lines, its dropped keys once those lines are dropped too."""
    keys: dict[str, set[Key]] = {}
    for line in lines:
        keys.setdefault(line[0], set()).add(line[1:])
    return {name: frozenset(keys[name]).union(dropped.get(name, ())) for name in sorted(keys)}


def _split(lines: list[_Line], depth: int) -> list[list[_Line]]:
    """Group neighbouring lines whose first `depth` parts are equal."""
    return [list(group) for _, group in groupby(lines, lambda line: line[:depth])]


def _without(source: TomlSource, dropped: _Keys) -> bytes:
    """A file's content without the dropped lines. A table goes with its last key."""
    keys = settings_of(source)
    gone = [key for key in keys if key in dropped]
    needed = {key[:depth] for key in keys.keys() - set(gone) for depth in range(len(key))}
    outermost = (
        next(key[:depth] for depth in range(1, len(key) + 1) if key[:depth] not in needed) for key in gone
    )
    return edit_keys(source, list(dict.fromkeys(outermost)), {}, tidy=True)
