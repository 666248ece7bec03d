"""Answer for containerd 1.x where it differs from a load without a release, which merges as 2.x does."""

from __future__ import annotations

from .._host.files import Files
from .._load.config import Config
from .._load.imports import ImportWalk
from .._model.assignments import EFFECTIVE
from .._model.errors import ConfigError
from .._model.keys import Key
from .._model.merge import Layers
from .._model.policies import Policy
from .._model.record import Record
from .._model.tree import same
from ._facts.plugins import inside_plugin
from ._facts.releases import Release
from ._load.load import ContainerdLoad, rules_of
from ._node.builds import build_for

_LAST = "1.7"
_KEPT = (EFFECTIVE, "duplicate", "unknown-option")


def merged_by(release: Release, files: Files, main: str) -> Config:
    """The files as a release finds and merges them, with keys as written: no migration, and no defaults."""
    record, rules = Record(), rules_of(release)
    from_working_directory = release.globs_from_working_directory
    walk = ImportWalk(files, record, globs_from_working_directory=from_working_directory, caller="load")
    walk.add(main)
    layers = Layers(rules, record)
    for tree in walk.trees():
        layers.add(tree)
    record.raise_first_fault()
    return Config(layers.tree, record, policies=[Policy(layers.tree, rules)])


def older_answer(config: Config, files: Files, main: str, key: Key) -> str | None:
    """Return a sentence about the first value at or below `key` that 1.x would lose.

    Return None if 1.x loses no such value, or would not load these files at all.
    """
    try:
        older = ContainerdLoad(files, main, build_for(_LAST, files, main)).accepted()
    except ConfigError:
        return None
    in_effect = {
        part.origin
        for entry in config.assignments
        for part in entry.items or [entry]
        if part.outcome == EFFECTIVE and _overlap(part.key, key)
    }
    for entry in older.config.assignments:
        if not older.schema.find(*older.spell(entry.key)):
            continue  # the key is not containerd's, or is newer than 1.x
        for part in entry.items or [entry]:
            if part.outcome not in _KEPT and part.origin in in_effect and part.value != {}:
                actual = older.find(*entry.key)
                if not (actual and same(actual.plain(), entry.value)):
                    by = f" ({part.by.short})" if part.by else ""
                    return (
                        f"containerd 1.x gives another answer: it loses {inside_plugin(entry.written_key)} "
                        f"at {part.origin.short}, since {part.reason}{by}; add --containerd RELEASE, or auto"
                    )
    return None


def _overlap(one: Key, other: Key) -> bool:
    """Whether two keys are equal, or one lies inside the other."""
    return all(a == b for a, b in zip(one, other))
