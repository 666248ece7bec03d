"""Lines that a rewrite turns into comments, because no key of the new spelling can hold them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...._checks.findings import Finding, finding, some_of
from ...._checks.shared_codes import OLD_AND_NEW_NAME
from ...._formats.toml import TomlSource
from ...._model.assignments import EFFECTIVE
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError
from ...._model.keys import Key, format_key
from ...._model.tree import same
from ..._facts.key_history import has_key, releases_with, repeats_a_default, replacement
from ..._facts.plugins import inside_plugin
from ..._facts.releases import Release
from ..._facts.renames import BIN_DIR, BIN_DIRS, Spelling
from ..._load.load import ContainerdLoad
from .rewrite import Retired, Rewrite, settings_of

NO_SUCCESSOR = Code(
    "no-successor",
    "warning",
    "A line had no effect, or the new config version has no key for it, so the migration turns it into a "
    "comment.",
    tags=[Tag.OF_PLAN],
)
WOULD_LOSE_SETTING = Code(
    "would-lose-setting",
    "error",
    "After the migration, a setting that is in effect now would be lost, or would take another value.",
    tags=[Tag.REFUSAL],
)


def spelling_for_all(readers: list[Release], version: int, sources: list[TomlSource]) -> Spelling:
    """The key names, in a config version, that all of the releases in `readers` understand.

    Raises if the files set CNI's plugin folder and no name for it suits them all: 2.0 has only `bin_dir`,
    and 2.4 only `bin_dirs`.
    """
    spellings = [Spelling.of(reader) for reader in readers]
    lines = [line for source in sources for line in settings_of(source).items()]
    # If the release is not known, files that already use `bin_dirs` show that it is not 2.0.
    rules_out_2_0 = len(readers) > 1 and any(key == BIN_DIRS for key, _ in lines)
    if rules_out_2_0 or all(spelling.has_bin_dirs for spelling in spellings):
        return Spelling(version, has_bin_dirs=True, has_bin_dir=False)
    spelling = Spelling(version)
    for reader in (reader for reader in readers if not Spelling.of(reader).has_bin_dir):
        for key, traced in lines:
            becomes_bin_dir = key != BIN_DIR and spelling.key(key) == BIN_DIR
            if becomes_bin_dir and not repeats_a_default(reader, key, traced.plain()):
                raise ConfigError(
                    f"in config version {version}, containerd 2.0 reads this folder only from bin_dir, "
                    "and 2.4 only from bin_dirs",
                    traced.origin,
                    code=WOULD_LOSE_SETTING,
                    help="add --containerd with the release that will read the files, or with auto",
                )
    return spelling


def _means_unset(key: Key, source: TomlSource, spelling: Spelling) -> bool:
    """Whether this is an empty `bin_dir` that stands for "not set".

    A release with `bin_dirs` prints such a line, and an older release would take it as the folder.
    """
    if key != BIN_DIR or source.value_at(key) != "":
        return False
    if spelling.version < 3 or not spelling.has_bin_dir:
        return True
    return not spelling.has_bin_dirs and BIN_DIRS in source.spans


def blanks_to_retire(
    source: TomlSource, spelling: Spelling, release: Release
) -> Iterator[tuple[Key, Retired]]:
    """A fragment's empty values that ask for nothing, such as those from another release's defaults."""
    for key, traced in settings_of(source).items():
        if _means_unset(key, source, spelling):
            yield key, Retired.UNSET
        elif not traced.value and not has_key(release, key) and repeats_a_default(release, key, traced.value):
            yield key, Retired.NOT_IN_RELEASE


def to_retire(
    source: TomlSource, spelling: Spelling, readers: list[Release], before: ContainerdLoad
) -> Iterator[tuple[Key, Retired]]:
    """The keys of a file that a migration turns into comments, each with the reason."""
    by_new_key: dict[Key, list[tuple[Key, Any]]] = {}
    for key, traced in settings_of(source).items():
        new_key, value = spelling.setting(key, traced.plain())
        releases = releases_with(key) if not any(has_key(reader, key) for reader in readers) else []
        if releases and releases[-1].number < min(reader.number for reader in readers):
            yield key, Retired.NO_SUCCESSOR
        elif key[0] != "plugins" and new_key[0] == "plugins" and not value:
            yield key, Retired.UNSET  # in a plugin's table, it would override the default
        elif _means_unset(key, source, spelling):
            yield key, Retired.UNSET
        else:
            by_new_key.setdefault(new_key, []).append((key, value))
    for new_key, rivals in by_new_key.items():
        if not all(same(value, rivals[0][1]) for _, value in rivals):
            own = (entry for entry in before.config.assignments if entry.file == source.name)
            applied = {entry.written_key for entry in own if entry.outcome == EFFECTIVE}
            # bin_dir and bin_dirs can both be in the dump, and the daemon then takes bin_dir.
            winner = max(
                (key for key, _ in rivals), key=lambda key: (key in applied, key == BIN_DIR, key == new_key)
            )
            yield from ((key, Retired.OTHER_NAME) for key, _ in rivals if key != winner)


def without_comments_on_defaults(source: TomlSource, how: Rewrite, release: Release) -> Rewrite:
    """Change a rewrite for `--prune`: a retired line that only repeats a default leaves no comment."""
    idle = (key for key in how.retire if repeats_a_default(release, key, source.value_at(key)))
    pruned = (key for key in idle if how.retire[key] is not Retired.OTHER_NAME)
    return how._replace(retire={**how.retire, **dict.fromkeys(pruned, Retired.PRUNED)})


def retired_warnings(source: TomlSource, how: Rewrite, release: Release) -> Iterator[Finding]:
    """Findings about the lines of a file that become comments. Empty and default values share one note."""
    settings = settings_of(source) if how.retire else {}
    blanks = []
    for key, reason in how.retire.items():
        traced = settings[key]
        is_lost = reason is Retired.NO_SUCCESSOR
        if is_lost and traced.value and not repeats_a_default(release, key, traced.plain()):
            message = f"{format_key(key)} has no successor, and becomes a comment"
            help = replacement(key) or "nothing replaces it"
            if "tls" in key:
                help += "; run it first, since it reads no comments"
            yield finding(NO_SUCCESSOR, traced.origin, message, help)
        elif is_lost and not traced.is_table:
            blanks.append(traced)
        elif reason is Retired.OTHER_NAME:
            message = f"{format_key(key)} is {reason.value}, which stays; this line becomes a comment"
            help = "check that the right value stays"
            yield finding(OLD_AND_NEW_NAME, traced.origin, message, help)
    if blanks:
        names = some_of([inside_plugin(traced.path) for traced in blanks], 4)
        message = f"empty or default keys with no successor become comments: {names}"
        yield finding(NO_SUCCESSOR, blanks[0].origin, message, "nothing to do", severity="note")
