"""Rewrite a tree's files in another config version."""

from typing import Any

from ..changes import differing
from ..collector import collector_paused
from ..errors import ArgumentError, ConfigError, Origin, Related
from ..files import Files, StrPath, is_stream
from ..findings import with_source_lines
from ..keys import Key, format_key
from ..sources import TomlSource
from ..writing import Write
from .checking import UNREAD, config_findings, refuse_new_errors
from .distros import distro_owning
from .editing.rewriting import Rewrite, rewrite, settings_of
from .history import RECORDED_RELEASES, has_key
from .meaning import is_implied, meaning
from .migrations import NEEDS_RUNTIMES
from .names import PLUGIN_LISTS, RUNTIMES
from .planning import Plan
from .prediction import Prediction
from .releases import Release, parse_release
from .retiring import retired_warnings, to_retire
from .spelling import BIN_DIRS, Spelling


@collector_paused()
def plan_migration(
    path: StrPath, to_version: int, *, release: str | None = None, root: StrPath | None = None
) -> Plan:
    """Plan to rewrite each file in config version 2, 3 or 4, keeping its comments.

    The result is verified on `release`; without one, on the newest release made for that version.
    Keys with no successor become comments, and are named in the plan's `warnings`.
    """
    if to_version not in (2, 3, 4):
        raise ArgumentError(f"cannot migrate to config version {to_version!r}", help="choose 2, 3 or 4")
    files = Files(root)
    main = files.main_name(path)
    if is_stream(main):
        raise ArgumentError("migrate needs a main file, not standard input")
    readers = _readers(to_version, release)
    before = _first_that_loads(files, main, readers + _readers(to_version, None))
    target = readers[0]
    if distro := distro_owning(files, main):
        message = f"{distro.name} regenerates this file, so a migration would not last"
        raise ConfigError(
            message, Origin(main), code="regenerated-file", help=f"change {distro.how_to_change(target)}"
        )

    sources = [source for source in before.record.sources if isinstance(source, TomlSource) and source.data]
    # Without a release, keep bin_dir, which every 2.x reads; bin_dirs would do nothing on 2.0.
    has_bin_dirs = all(Spelling.of(reader).has_bin_dirs for reader in readers) or (
        not release and any(key == BIN_DIRS for source in sources for key in settings_of(source))
    )
    spelling = Spelling(to_version, has_bin_dirs)
    hows = {
        source: Rewrite(spelling, dict(to_retire(source, spelling, readers, before)), {})
        for source in sources
    }
    writes, same_release = _try(hows, before)
    if not before.record.faults:
        added = _add_implied_settings(hows, before, _on(target, same_release))
        if _shield_snapshot_keys(hows, before, same_release) or added:
            writes, same_release = _try(hows, before)

    after = _on(target, same_release)
    refuse_new_errors(before, after)
    if not before.record.faults:
        _refuse_losses(before, after)
    # The main file goes first on the way up and last on the way down: 2.3 refuses a drop-in above it.
    if before.versions.declared.get(main) and before.versions.declared[main].value > to_version:
        writes.reverse()
    retired = [warning for source, how in hows.items() for warning in retired_warnings(source, how)]
    remaining = [finding for finding in config_findings(after) if finding.severity != "note"]
    warnings = with_source_lines(retired, sources) + with_source_lines(remaining, after.record.sources)
    # Across two releases, every default that differs would look like the migration's doing.
    return Plan(files, before, after if same_release.record.faults else same_release, writes, warnings)


def _readers(version: int, named: str | None) -> list[Release]:
    """The releases that the result is for, the best judge first."""
    if named is None:
        able = [release for release in RECORDED_RELEASES if release.highest_version >= version]
        return sorted(able, key=lambda release: (-release.highest_version, release.number), reverse=True)
    release = parse_release(named)
    if release.highest_version < version:
        raise ArgumentError(f"{release} cannot read config version {version}")
    return [release]


def _first_that_loads(files: Files, main: str, releases: list[Release]) -> Prediction:
    """Or else the first release's failed load: a mix of versions is what a migration is there to mend."""
    first = Prediction(files, main, releases[0])
    for fault in first.record.faults:
        if fault.code in UNREAD or fault.code == "missing-import":
            raise fault
    if not first.record.faults:
        return first
    others = (
        Prediction(files, main, release) for release in dict.fromkeys(releases) if release != first.release
    )
    return next((other for other in others if not other.record.faults), first)


def _try(hows: dict[TomlSource, Rewrite], before: Prediction) -> tuple[list[Write], Prediction]:
    files = before.files
    writes: dict[str, Write] = {}
    for source, how in hows.items():
        content = rewrite(source, how).encode()
        if content != files.read(source.name):
            writes.setdefault(files.real(source.name), Write(source.name, content))
    return list(writes.values()), before.after({write.path: write.content for write in writes.values()})


def _on(release: Release, tree: Prediction) -> Prediction:
    return tree if tree.release == release else Prediction(tree.files, tree.main, release)


def _add(hows: dict[TomlSource, Rewrite], source: TomlSource, key: Key, value: Any) -> None:
    hows[source] = hows[source]._replace(add={**hows[source].add, key: value})


def _shield_snapshot_keys(hows: dict[TomlSource, Rewrite], before: Prediction, after: Prediction) -> bool:
    """In version 2, containerd's migration keeps these keys only beside a table of runtimes.

    An empty one would do, but would leave 1.x without runc.
    """
    runc_type, added = (*RUNTIMES, "runc", "runtime_type"), False
    runc = before.find(*runc_type)
    for loss in after.record.losses:
        old = before.find(*loss.key) if loss.reason == NEEDS_RUNTIMES else None
        if runc and old and isinstance(source := old.source, TomlSource):
            _add(hows, source, hows[source].spelling.key(runc_type), runc.value)
            added = True
    return added


def _add_implied_settings(hows: dict[TomlSource, Rewrite], before: Prediction, after: Prediction) -> bool:
    """Write out what an old key brought along, such as the ttrpc socket beside `grpc.address`."""
    added = False
    for key, old, _ in differing(meaning(before), meaning(after)):
        if old and is_implied(key, old) and isinstance(source := old.node.source, TomlSource):
            new_key, value = hows[source].spelling.setting(key, old.value)
            if new_key[0] == "plugins" and old.node.path[0] != "plugins":
                _add(hows, source, new_key, value)
                added = True
    return added


def _refuse_losses(before: Prediction, after: Prediction) -> None:
    """A setting in effect may yield to a later file's that comes alive, but it may not vanish."""
    settings = meaning(after)
    for key, old, new in differing(meaning(before), settings):
        # A table's keys also vanish, rightly, when a later file gives its name to a plain value.
        yields = any(key[:depth] in settings for depth in range(len(key)))
        is_garbled = (
            old and new and new.node.source.name == old.node.source.name and key[0] not in PLUGIN_LISTS
        )
        vanishes = (
            (not new or new.node.is_built_in or is_garbled) and not yields and has_key(after.release, key)
        )
        if old and not old.node.is_built_in and vanishes:
            losers = [entry for entry in after.dump.assignments if entry.key == after.spell(key) and entry.by]
            raise ConfigError(
                f"{format_key(old.node.path)} would no longer be in effect on {after.release}",
                old.node.origin,
                code="would-lose-setting",
                help="put each plugin's settings in one file, or name a newer release"
                if losers
                else "change or remove it first",
                related=[Related(entry.by, entry.reason) for entry in losers[-1:] if entry.by],
            )
