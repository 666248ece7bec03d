"""Draft the change of a config's files to another config version."""

from __future__ import annotations

from collections.abc import Iterable

from ...._host.files import Files
from ...._host.writing import Write, changes_of
from ...._load.differences import Difference
from ...._load.load import Load
from ...._writes.blame import Blame
from ...._writes.draft import Draft
from ...._writes.judge import Judge, as_shown
from ..._checks.registry_settings import deprecated_registry_settings
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._registries.endpoints import Registries
from .generated_files import refuse_a_distros_file
from .intent import Intent, refusal_of_difference
from .older_release import AfterFailedLoad, Handover
from .prune import pruning_writes
from .readers import NAME_THE_RELEASE, Readers, as_loaded_by, best_first, first_that_loads, recorded_builds
from .registry_tls import moving_tls, tls_lines
from .retired_in_use import refuse_to_retire_lines_in_effect
from .translation import Translation
from .write_order import in_safe_order


def draft_version_change(files: Files, readers: Readers, version: int, prune: bool) -> Draft:
    """Translate the files, move their TLS settings, prune them if asked, and order the writes."""
    likeliest = (best_first(readers.builds, version) or readers.builds)[0]
    refuse_a_distros_file(files, readers.main, likeliest.release)
    builds = readers.of_version(version)
    stand_ins = [*best_first(recorded_builds(), version), *reversed(recorded_builds())]
    before = first_that_loads(files, readers.main, builds + stand_ins)
    loads = [as_loaded_by(build, before) for build in builds]
    # A drop-in's version decides how containerd reads the other files, so the node's main file is proven too.
    importer_loads = []
    if readers.importer:
        importer_loads = [ContainerdLoad(files, readers.importer, build) for build in builds]
    intent = Intent([before, *(load for load in [*loads, *importer_loads] if not load.record.faults)])

    translation = Translation(before, version, builds, prune)
    for build in readers.builds:
        if build not in builds:  # this build cannot read the result, but may read the files today
            refuse_to_retire_lines_in_effect(translation.rewrites, as_loaded_by(build, before))
    writes, warnings = translation.writes, translation.warnings()
    after = as_loaded_by(builds[0], before.after(changes_of(writes)))
    with _blame(after, readers).refusals():
        after.accepted()

    move = Draft(before)
    # What the translation alone changes without intent. The move of TLS settings does not excuse these.
    not_by_the_move: set[Difference] = set()
    if version > 2 and tls_lines(before.record.sources):
        translated = [as_loaded_by(build, after) for build in builds]
        move = moving_tls(readers, before, translated)
        for old, new in zip(loads, translated):
            differences = () if old.record.faults else JUDGE.differences(old, new)
            not_by_the_move.update(difference for difference in differences if not intent(difference))
        writes, after = _merged(files, writes, move.writes), after.after(changes_of(move.writes))
    else:
        warnings += as_shown(deprecated_registry_settings(Registries(before)), before)
    if prune:
        pruning = pruning_writes([as_loaded_by(build, after) for build in builds], files)
        writes, after = _merged(files, writes, pruning), after.after(changes_of(pruning))

    def intends(difference: Difference) -> bool:
        return intent(difference) or (move.intends(difference) and difference not in not_by_the_move)

    config = {files.real(source.name) for source in before.record.sources}
    (first, judge), *others = _starting_points(before, loads, writes).items()
    draft = Draft(
        first,
        [write for write in writes if files.real(write.path) in config],
        intends,
        [*warnings, *move.warnings, *JUDGE.faults_to_show(after)],
        _blame(after, readers),
        other_readers=dict(others) | dict.fromkeys(importer_loads, JUDGE),
        judge=judge,
        own_folders=move.own_folders,
    )
    return in_safe_order(draft, [write for write in writes if files.real(write.path) not in config], after)


def _blame(after: ContainerdLoad, readers: Readers) -> Blame:
    ways_out = []
    if readers.importer:
        ways_out.append(f"or give the main file, {readers.importer}, to migrate all files together")
    if readers.is_guessed:
        ways_out.append(f"or {NAME_THE_RELEASE}")
    return Blame(after.editable, way_out="; ".join(ways_out), side_effect=refusal_of_difference)


def _starting_points(
    before: ContainerdLoad, loads: list[ContainerdLoad], writes: list[Write]
) -> dict[Load, Judge]:
    """For each release that the result is for, the load that its proof starts from, and its judge.

    A plan shows the changes of the first entry.
    """
    if before.record.faults:  # no release reads them
        return dict.fromkeys(loads, JUDGE)
    points: dict[Load, Judge] = {load: JUDGE for load in loads if not load.record.faults}
    if not points:
        points[loads[0]] = AfterFailedLoad(loads[0], before)
    for load in loads:
        if load.record.faults:
            # Each release has its own judge, so each needs its own copy of the load as a key.
            start = before.after({})
            points[start] = Handover(start, load.build, changes_of(writes))
    return points


def _merged(files: Files, writes: Iterable[Write], later: Iterable[Write]) -> list[Write]:
    """One write for each file that ends up different. A write in `later` replaces an earlier one."""
    latest = {files.real(write.path): write for write in [*writes, *later]}
    return [write for write in latest.values() if write.content != files.read_optional(write.path)]
