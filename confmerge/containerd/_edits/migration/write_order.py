"""The order of a migration's writes, chosen so that containerd can start after any of them.

Files of two config versions often do not load together, or lose settings. The load order and its reverse
are tried first. If neither is safe, the main file first gets the whole migrated config and imports nothing.
The other files then change while nothing reads them, and last the main file gets its own text.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._formats.render import to_toml
from ...._formats.toml import TomlSource
from ...._host.writing import Write
from ...._writes.draft import Draft
from ...._writes.permissions import guarded_write
from ...._writes.proof import has_safe_steps
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from .readers import as_loaded_by, best_first, recorded_builds

# Trying the load order or its reverse costs a load of all files for each write, on each release.
_MOST_FILES_IN_PLAIN_ORDER = 8
_NOTICE = """\
# `confmerge migrate` was interrupted. Until it has finished, this file holds the settings of all files.
# Do not edit it: run the same command again, which brings your own text back.

"""
_OWN_TEXT = "\n# This file's own text, once migrated:\n#\n"


def in_safe_order(draft: Draft, first: Sequence[Write], after: ContainerdLoad) -> Draft:
    """The draft with its writes in a safe order, preceded by the writes in `first`.

    The draft's writes are given in load order, and `after` is the load once all are made. If no order is
    safe, the given order is kept, for the proof to refuse.
    """
    if len(draft.writes) > 1:
        orders = [[*first, *order] for order in _orders(draft, after)]
        for keeps_settings in (True, False):
            for writes in orders:
                ordered = replace(draft, writes=writes, keeps_settings_throughout=keeps_settings)
                if has_safe_steps(ordered, JUDGE):
                    return ordered
    return replace(draft, writes=[*first, *draft.writes])


def _orders(draft: Draft, after: ContainerdLoad) -> Iterator[Sequence[Write]]:
    """The orders to try, the simplest first."""
    if len(draft.writes) <= _MOST_FILES_IN_PLAIN_ORDER:
        yield draft.writes
        yield draft.writes[::-1]
    files, main = draft.before.files, after.main
    others = [write for write in draft.writes if files.real(write.path) != files.real(main)]
    copied = [files.real(source.name) for source in after.record.sources]
    for load in _loads_to_copy(after):
        if not load.record.faults:
            whole = guarded_write(files, main, _whole_config(load), copied, TomlSource)
            yield [whole, *others, Write(main, after.files.read(main))]


def _loads_to_copy(after: ContainerdLoad) -> Iterator[ContainerdLoad]:
    """The loads from which the interim main file may be made.

    A load that keeps the files' own config version comes first, since an older release may run until the
    node is upgraded.
    """
    version = max((line.value for line in after.versions.declared.values()), default=1)
    if version < after.release.highest_version:
        yield as_loaded_by(best_first(recorded_builds(), version)[0], after)
    yield after


def _whole_config(after: ContainerdLoad) -> bytes:
    """The interim main file, which holds the merged settings of all files.

    The main file's own text follows as comments. If another tool edits the interim file, recovery leaves
    the file alone, and the text would otherwise be lost.
    """
    merged = after.before_defaults  # already in the release's highest version, if the release migrates
    settings = {name: value for name, value in merged.value.items() if name not in ("version", "imports")}
    version = merged.holding(after.release.highest_version)
    text = _NOTICE + to_toml(merged.holding({"version": version, **settings})) + _OWN_TEXT
    own_lines = after.files.read(after.main).splitlines()
    return text.encode() + b"".join(b"# %s\n" % line for line in own_lines)
