"""Lines that a rewrite turns into comments, because no key of the new spelling can hold them."""

from collections.abc import Iterator
from typing import Any

from ..findings import Finding
from ..keys import Key, format_key
from ..ledger import EFFECTIVE
from ..sources import TomlSource
from ..tree import same
from .editing.rewriting import Rewrite, settings_of
from .history import has_key, releases_with, repeats_a_default, replacement
from .names import inside_plugin
from .prediction import Prediction
from .releases import Release
from .spelling import BIN_DIR, BIN_DIRS, Spelling

_NO_SUCCESSOR = "no successor"
_UNSET = "empty, and so never applied"
_OTHER_NAME = "also set under its other name"
_NOT_IN_RELEASE = "empty, and not a key of this release"


def _means_unset(key: Key, source: TomlSource, spelling: Spelling) -> bool:
    """Whether this is the blank `bin_dir` of a release with `bin_dirs`, which an older one would apply."""
    if key != BIN_DIR or source.value_at(key) != "":
        return False
    return spelling.version < 3 or (not spelling.has_bin_dirs and BIN_DIRS in source.spans)


def blanks_to_retire(source: TomlSource, spelling: Spelling, release: Release) -> Iterator[tuple[Key, str]]:
    """A fragment's lines that ask for nothing, as those pasted from another release's defaults do."""
    for key, node in settings_of(source).items():
        if _means_unset(key, source, spelling):
            yield key, _UNSET
        elif not node.value and not has_key(release, key) and repeats_a_default(release, key, node.value):
            yield key, _NOT_IN_RELEASE


def to_retire(
    source: TomlSource, spelling: Spelling, readers: list[Release], before: Prediction
) -> Iterator[tuple[Key, str]]:
    by_new_key: dict[Key, list[tuple[Key, Any]]] = {}
    for key, node in settings_of(source).items():
        new_key, value = spelling.setting(key, node.plain())
        having = releases_with(key) if not any(has_key(reader, key) for reader in readers) else []
        if having and having[-1].number < min(reader.number for reader in readers):
            yield key, _NO_SUCCESSOR
        elif key[0] != "plugins" and new_key[0] == "plugins" and not value:
            yield key, _UNSET  # in a plugin's table, it would override the default
        elif _means_unset(key, source, spelling):
            yield key, _UNSET
        else:
            by_new_key.setdefault(new_key, []).append((key, value))
    for new_key, rivals in by_new_key.items():
        if not all(same(value, rivals[0][1]) for _, value in rivals):
            entries = before.dump.assignments
            applied = {
                entry.written_key
                for entry in entries
                if entry.file == source.name and entry.outcome == EFFECTIVE
            }
            # bin_dir and bin_dirs can both be in the dump, and the daemon then takes bin_dir.
            winner = max(
                (key for key, _ in rivals), key=lambda key: (key in applied, key == BIN_DIR, key == new_key)
            )
            yield from ((key, _OTHER_NAME) for key, _ in rivals if key != winner)


def retired_warnings(source: TomlSource, how: Rewrite) -> Iterator[Finding]:
    settings = settings_of(source) if how.retire else {}
    blanks = []
    for key, reason in how.retire.items():
        node = settings[key]
        if reason == _NO_SUCCESSOR and node.value:
            message = f"{format_key(key)} has no successor, and becomes a comment"
            yield Finding(
                "no-successor", "warning", node.origin, message, replacement(key) or "nothing replaces it"
            )
        elif reason == _NO_SUCCESSOR and not node.is_table:
            blanks.append(node)
        elif reason == _OTHER_NAME:
            message = f"{format_key(key)} is {reason}, which stays; this line becomes a comment"
            yield Finding(
                "old-and-new-name", "warning", node.origin, message, "check that the right value stays"
            )
    if blanks:
        names = ", ".join(inside_plugin(node.path) for node in blanks)
        message = f"empty keys with no successor become comments: {names}"
        yield Finding("no-successor", "note", blanks[0].origin, message, "nothing to do")
