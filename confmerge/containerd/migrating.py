"""Rewrite a tree's files in another config version."""

from ..changes import differing
from ..collector import collector_paused
from ..errors import ArgumentError, ConfigError, Origin, Related
from ..files import Files, StrPath, is_stream
from ..findings import with_source_lines
from ..keys import format_key
from ..sources import TomlSource
from ..writing import Write
from .checking import UNREAD, config_findings, refuse_new_errors
from .distros import distro_owning
from .editing.rewriting import Rewrite, rewrite, settings_of
from .history import RECORDED_RELEASES, has_key
from .meaning import is_implied, meaning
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
    writes, after = _try(hows, before, target)
    if not before.record.faults and _add_implied_settings(hows, before, after):
        writes, after = _try(hows, before, target)

    refuse_new_errors(before, after)
    if not before.record.faults:
        _refuse_losses(before, after)
    # The main file goes first on the way up and last on the way down: 2.3 refuses a drop-in above it.
    if before.versions.declared.get(main) and before.versions.declared[main].value > to_version:
        writes.reverse()
    retired = [warning for source, how in hows.items() for warning in retired_warnings(source, how)]
    remaining = [finding for finding in config_findings(after) if finding.severity != "note"]
    warnings = with_source_lines(retired, sources) + with_source_lines(remaining, after.record.sources)
    return Plan(files, before, after, writes, warnings)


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


def _try(
    hows: dict[TomlSource, Rewrite], before: Prediction, release: Release
) -> tuple[list[Write], Prediction]:
    files = before.files
    writes: dict[str, Write] = {}
    for source, how in hows.items():
        content = rewrite(source, how).encode()
        if content != files.read(source.name):
            writes.setdefault(files.real(source.name), Write(source.name, content))
    changed = files.with_changes({write.path: write.content for write in writes.values()})
    return list(writes.values()), Prediction(changed, before.main, release)


def _add_implied_settings(hows: dict[TomlSource, Rewrite], before: Prediction, after: Prediction) -> bool:
    """Write out what an old key brought along, such as the ttrpc socket beside `grpc.address`."""
    added = False
    for key, old, _ in differing(meaning(before), meaning(after)):
        if old and is_implied(key, old) and isinstance(source := old.node.source, TomlSource):
            new_key, value = hows[source].spelling.setting(key, old.value)
            if new_key[0] == "plugins" and old.node.path[0] != "plugins":
                hows[source] = hows[source]._replace(add={**hows[source].add, new_key: value})
                added = True
    return added


def _refuse_losses(before: Prediction, after: Prediction) -> None:
    """A setting in effect may yield to a later file's that comes alive, but it may not vanish."""
    settings = meaning(after)
    for key, old, new in differing(meaning(before), settings):
        # A table's keys also vanish, rightly, when a later file gives its name to a plain value.
        yields = any(key[:depth] in settings for depth in range(len(key)))
        vanishes = (not new or new.node.is_built_in) and not yields and has_key(after.release, key)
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
