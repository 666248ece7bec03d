"""Plan to rewrite a config's files in another config version, or without the lines that repeat a default."""

from __future__ import annotations

from ...._checks.findings import finding
from ...._host.files import Files, StrPath, is_stream
from ...._host.writing import changes_of
from ...._model.errors import ArgumentError, Origin
from ...._writes.blame import Blame
from ...._writes.draft import Draft
from ...._writes.plan import Plan
from ...._writes.writer import Writer
from ..._judge import JUDGE
from .generated_files import refuse_a_distros_file
from .prune import pruning_writes
from .readers import Readers, writer_for
from .registry_planner import NOTHING_TO_MIGRATE
from .version_change import draft_version_change
from .write_order import in_safe_order


def plan_migration(
    path: StrPath,
    to_version: int | None = None,
    *,
    release: StrPath | None = None,
    root: StrPath | None = None,
    prune: bool = False,
) -> Plan:
    """Plan to rewrite each file in config version 2, 3 or 4, keeping its comments.

    The result is proven on `release`, or else on the node's containerd if `path` is its main file, or else
    on every release that may read the files. Raises `ConfigError` if a setting would be lost.
    Registry TLS settings move to hosts.toml files. Keys with no successor and no effect become comments,
    and are named in the plan's `warnings`.

    `prune` drops the lines that only repeat a default of those releases. It needs no `to_version`.

    >>> plan_migration("config.toml", 3).apply().files
    ['config.toml', 'conf.d/50-debug.toml']
    """
    return migration(path, to_version, release, root, prune).plan()


def migration(
    path: StrPath, to_version: int | None, release: StrPath | None, root: StrPath | None, prune: bool = False
) -> Writer:
    """The `Writer` behind `plan_migration` and `confmerge migrate`."""
    if to_version is None and not prune:
        raise ArgumentError("migrate has nothing to do", help="add --to-version 2, 3 or 4, --prune, or both")
    if to_version not in (None, 2, 3, 4):
        raise ArgumentError(f"cannot migrate to config version {to_version!r}", help="choose 2, 3 or 4")
    main = Files(root).main_name(path)
    if is_stream(main):
        raise ArgumentError("migrate needs a main file, not standard input")

    def planner(files: Files, readers: Readers) -> Draft:
        if prune:
            readers.refuse_a_drop_in("a default in it may undo another file's value")
        if to_version is None:
            return _draft_pruning(files, readers)
        return draft_version_change(files, readers, to_version, prune)

    return writer_for(root, main, release, planner)


def _draft_pruning(files: Files, readers: Readers) -> Draft:
    loads = readers.loads(files)
    # The plan shows the changes on the newest release that was made for the files' config version.
    loads.sort(key=lambda load: (-load.release.highest_version, load.release.number), reverse=True)
    before = loads[0]
    refuse_a_distros_file(files, readers.main, before.release)
    writes = pruning_writes(loads, files)
    after = before.after(changes_of(writes))
    warnings = JUDGE.faults_to_show(after)
    if not writes:
        message = "no line can go without changing something"
        warnings.append(finding(NOTHING_TO_MIGRATE, Origin(before.main), message, "nothing to do"))
    draft = Draft(
        before,
        writes,
        warnings=warnings,
        blame=Blame(after.editable),
        other_readers=dict.fromkeys(loads[1:], JUDGE),
    )
    return in_safe_order(draft, [], after)
