"""Rewrite a tree's files in another config version, or without the lines that repeat a default."""

from __future__ import annotations

from typing import Any

from ..._base.errors import ArgumentError, ConfigError, Origin, Related
from ..._base.keys import Key, format_key
from ..._formats.toml import TomlSource
from ..._host.files import Files, StrPath, is_stream, naming_failures
from ..._host.writing import Write
from ..._install.blame import Blame
from ..._install.draft import Draft, everything
from ..._install.marks import DROP_IN, GENERATED, header_of, is_generated
from ..._install.permissions import guarded_write
from ..._install.plan import Plan
from ..._install.writer import Target, Writer
from ..._report.changes import differing
from ..._report.codes import finding
from ..._report.findings import to_error, with_source_lines
from .._builds import build_for
from .._check.check import UNREAD, remaining_faults
from .._check.files import stale_finding
from .._facts.distros import distro_owning
from .._facts.key_history import RECORDED_RELEASES, has_key
from .._facts.plugins import PLUGIN_LISTS, RUNTIMES
from .._facts.releases import Release
from .._facts.schema import Build, upstream_build
from .._generated.originals import at_originals, unedited_originals
from .._generated.shared_tables import generated_content, our_files, stale_file, without_our_files
from .._load.builtin_migration import lacked_runtimes
from .._load.prediction import Prediction
from .._load.settings import canonical_key, is_implied, meaning
from .._node.checked_load import CheckedLoad
from .._node.running import Containerd
from .._registries.check_settings import check_deprecated
from .._registries.endpoints import Registries
from .obsolete_keys import retired_warnings, spelling_for_all, to_retire, without_comments_on_defaults
from .prune import Contents, without_defaults
from .rewrite import Rewrite, rewrite


def plan_migration(
    path: StrPath,
    to_version: int | None = None,
    *,
    release: StrPath | None = None,
    root: StrPath | None = None,
    prune: bool = False,
) -> Plan:
    """Plan to rewrite each file in config version 2, 3 or 4, keeping its comments.

    The result is verified on `release`; without one, on the newest release made for that version.
    Keys with no successor become comments, and are named in the plan's `warnings`.

    `prune` drops the lines that only repeat a default of `release`, or without one, of every release
    that reads the files. It needs no `to_version`.

    >>> plan_migration("config.toml", 3).apply().files
    ['config.toml', 'conf.d/50-debug.toml']
    """
    return migration(path, to_version, release, root, prune).plan()


def migration(
    path: StrPath, to_version: int | None, release: StrPath | None, root: StrPath | None, prune: bool = False
) -> Writer:
    if to_version is None and not prune:
        raise ArgumentError("migrate has nothing to do", help="add --to-version 2, 3 or 4, --prune, or both")
    if to_version not in (None, 2, 3, 4):
        raise ArgumentError(f"cannot migrate to config version {to_version!r}", help="choose 2, 3 or 4")
    files = Files(root)
    main = files.main_name(path)
    if is_stream(main):
        raise ArgumentError("migrate needs a main file, not standard input")
    named = None if release is None else build_for(release, files, main)
    with naming_failures(root, main):
        readers = _readers(to_version or (1 if named else _version_of(files, main)), named)

    def planner(files: Files) -> Draft:
        if to_version is None:
            return _plan_pruning(files, main, readers)
        return _plan(files, main, to_version, named, prune)

    return Writer(Target(root, main, Containerd(root, main, readers[0], is_guessed=not named)), planner)


def _version_of(files: Files, main: str) -> int:
    """The main file's, as far as it narrows down the releases that read it."""
    declared = Prediction(files, main, upstream_build(RECORDED_RELEASES[-1])).versions.declared.get(main)
    return min(int(declared.value), 4) if declared else 1


def _refuse_regenerated(files: Files, main: str, release: Release) -> None:
    if distro := distro_owning(files, main):
        message = f"this file is {distro.name}'s to write, so confmerge does not migrate it"
        help = distro.how_to_change(files, release)
        raise ConfigError(message, Origin(main), code="regenerated-file", help=help)


def _plan_pruning(files: Files, main: str, readers: list[Build]) -> Draft:
    before = _first_that_loads(files, main, readers).accepted()
    _refuse_regenerated(files, main, before.release)
    writes = _pruned([], before, readers, files)
    after = before.after({write.path: write.content for write in writes})
    warnings = remaining_faults(after)
    if not writes:
        message = "no line can go without changing something"
        warnings.append(finding("nothing-to-migrate", Origin(main), message, "nothing to do", by="plan"))
    return Draft(CheckedLoad(before), writes, warnings=warnings, blame=Blame(unedited_originals(after)))


def _pruned(writes: list[Write], tree: Prediction, builds: list[Build], on_disk: Files) -> list[Write]:
    """The `writes` that led to `tree`, and those that take out what is a default on all that load it."""
    loads = (_on(build, tree) for build in sorted(builds, key=lambda build: build.release.number))
    trees = [load for load in loads if not load.record.faults]
    if stale := stale_file(trees[0]):
        raise to_error(stale_finding(trees[0], stale))

    def copies(contents: Contents) -> list[Write]:
        generated = our_files(trees[0].record.sources, GENERATED)
        return [regenerated(source, trees[0].after(contents), on_disk) for source in generated]

    edits = without_defaults(trees, lambda edits: {one.path: one.content for one in copies(edits)})
    more = [*map(Write, edits, edits.values()), *(copies(edits) if edits else ())]
    latest = {on_disk.real(write.path): write for write in [*writes, *more]}
    return [write for write in latest.values() if write.content != on_disk.read(write.path)]


def _plan(files: Files, main: str, to_version: int, named: Build | None, prune: bool) -> Draft:
    readers = _readers(to_version, named)
    before = _first_that_loads(files, main, readers + _readers(to_version, None))
    target = readers[0]
    _refuse_regenerated(files, main, target.release)

    rewrites = _rewrites(before, to_version, [build.release for build in readers])
    if prune:
        rewrites = {
            source: without_comments_on_defaults(source, how, target.release)
            for source, how in rewrites.items()
        }
    writes, same_release = _try(rewrites, before)
    if not before.record.faults:
        # A first try shows what translating the keys alone would lose.
        added = _add_implied_settings(rewrites, before, _on(target, same_release))
        if _shield_snapshot_keys(rewrites, before, same_release) or added:
            writes, same_release = _try(rewrites, before)
    after = _on(target, same_release)
    with Blame(unedited_originals(after)).refusals():
        after.accepted()
    if not before.record.faults:
        _refuse_losses(before, after)
    if prune:
        writes = _pruned(writes, after, readers, files)
        same_release = before.after({write.path: write.content for write in writes})
        after = _on(target, same_release)

    # The main file goes first on the way up and last on the way down: 2.3 refuses a drop-in above it.
    if main in before.versions.declared and before.versions.declared[main].value > to_version:
        writes.reverse()
    retired = [
        one for source, how in rewrites.items() for one in retired_warnings(source, how, readers[0].release)
    ]
    warnings = with_source_lines(retired, rewrites) + remaining_faults(after)
    warnings += with_source_lines(at_originals(check_deprecated(Registries(before)), before), rewrites)
    return Draft(
        CheckedLoad(before),
        writes,
        everything,
        warnings,
        Blame(unedited_originals(after)),
        other_readers=[CheckedLoad(_on(target, before))] if before.build != target else [],
        keeps_settings_throughout=False,
    )


def _rewrites(before: Prediction, version: int, readers: list[Release]) -> dict[TomlSource, Rewrite]:
    sources = [source for source in before.record.sources if isinstance(source, TomlSource) and source.data]
    spelling = spelling_for_all(readers, version, sources)
    return {
        source: Rewrite(spelling, dict(to_retire(source, spelling, readers, before)), {})
        for source in sources
    }


def _readers(version: int, named: Build | None) -> list[Build]:
    """The releases that the result is for. The first is the one that it is verified on."""
    if named is None:
        able = [release for release in RECORDED_RELEASES if release.highest_version >= version]
        able.sort(key=lambda release: (-release.highest_version, release.number), reverse=True)
        return list(map(upstream_build, able))
    if named.release.highest_version < version:
        raise ArgumentError(f"{named.release} cannot read config version {version}")
    return [named]


def _first_that_loads(files: Files, main: str, builds: list[Build]) -> Prediction:
    """If none does, the first one's failed load: a migration can mend files of mixed versions."""
    first = Prediction(files, main, builds[0])
    for fault in first.record.faults:
        if fault.code in UNREAD or fault.code == "missing-import":
            raise fault
    if not first.record.faults:
        return first
    others = (
        Prediction(files, main, build) for build in dict.fromkeys(builds) if build.release != first.release
    )
    return next((other for other in others if not other.record.faults), first)


def _try(rewrites: dict[TomlSource, Rewrite], before: Prediction) -> tuple[list[Write], Prediction]:
    """The writes for these rewrites, and the load that would follow them."""
    files = before.files
    writes: dict[str, Write] = {}
    for source, how in rewrites.items():
        content = rewrite(source, how).encode()
        if content != files.read(source.name):
            writes.setdefault(files.real(source.name), Write(source.name, content))
    tree = before.after({write.path: write.content for write in writes.values()})
    # Only 1.x needs the generated file, and it reads no higher version than 2.
    if all(how.spelling.version == 2 for how in rewrites.values()):
        for source in our_files(tree.record.sources, GENERATED):
            writes.pop(files.real(source.name), None)
            write = regenerated(source, tree, files)
            if write.content != files.read(source.name):
                writes[files.real(source.name)] = write
            tree = tree.after({source.name: write.content})
    return list(writes.values()), tree


def regenerated(generated: TomlSource, tree: Prediction, on_disk: Files) -> Write:
    """Build it anew. A translated copy would override the settings that the migration puts into effect."""
    if tree.release.merges_plugin_tables:
        tree = _on(_readers(2, None)[0], tree)
    drop_ins, made_folder = our_files(tree.record.sources, DROP_IN), header_of(generated).get("made_folder")
    content = generated_content(without_our_files(tree), drop_ins, bool(made_folder))
    copied = [tree.files.real(source.name) for source in tree.record.sources if "plugins" in source.data]
    return guarded_write(on_disk, generated.name, content, copied)


def _on(build: Build, tree: Prediction) -> Prediction:
    return tree if tree.build == build else Prediction(tree.files, tree.main, build)


def _add(rewrites: dict[TomlSource, Rewrite], source: TomlSource, key: Key, value: Any) -> None:
    rewrites[source] = rewrites[source]._replace(add={**rewrites[source].add, key: value})


def _shield_snapshot_keys(rewrites: dict[TomlSource, Rewrite], before: Prediction, after: Prediction) -> bool:
    """In version 2, containerd's migration keeps these keys only beside a table of runtimes.

    An empty one would do, but would leave 1.x without runc.
    """
    runc_type, added = (*RUNTIMES, "runc", "runtime_type"), False
    runc = before.find(*runc_type)
    for loss in after.record.losses:
        old = before.find(*loss.key) if lacked_runtimes(loss) else None
        if runc and old and isinstance(source := old.source, TomlSource):
            _add(rewrites, source, rewrites[source].spelling.key(runc_type), runc.value)
            added = True
    return added


def _add_implied_settings(rewrites: dict[TomlSource, Rewrite], before: Prediction, after: Prediction) -> bool:
    """Write out what an old key brought along, such as the ttrpc socket beside `grpc.address`."""
    added = False
    for key, old, _ in differing(meaning(before), meaning(after)):
        if old and is_implied(key, old) and isinstance(source := old.traced.source, TomlSource):
            new_key, value = rewrites[source].spelling.setting(key, old.value)
            if new_key[0] == "plugins" and old.traced.path[0] != "plugins":
                _add(rewrites, source, new_key, value)
                added = True
    return added


def _refuse_losses(before: Prediction, after: Prediction) -> None:
    """A migration can make a later file's value count, which then wins. Any other loss is refused."""
    settings = meaning(after)
    originals = {
        canonical_key(entry.key) for entry in before.dump.assignments if not is_generated(entry.file)
    }
    for key, old, new in differing(meaning(before), settings):
        is_copy = old and is_generated(old.traced.source.name)
        if is_copy and (key not in originals or (new and not new.traced.is_built_in)):
            continue  # the generated file held a default, or a value that another file now overrides
        # A table's keys also vanish, rightly, when a later file gives its name to a plain value.
        yields = any(key[:depth] in settings for depth in range(len(key)))
        is_garbled = (
            old and new and new.traced.source.name == old.traced.source.name and key[0] not in PLUGIN_LISTS
        )
        vanishes = (
            (not new or new.traced.is_built_in or is_garbled) and not yields and has_key(after.release, key)
        )
        if old and not old.traced.is_built_in and vanishes:
            losers = [entry for entry in after.dump.assignments if entry.key == after.spell(key) and entry.by]
            raise ConfigError(
                f"{format_key(old.traced.path)} would no longer be in effect on {after.release}",
                old.traced.origin,
                code="would-lose-setting",
                help="put each plugin's settings in one file, or name a newer release"
                if losers
                else "change or remove it first",
                related=[Related(entry.by, entry.reason) for entry in losers[-1:] if entry.by],
            )
