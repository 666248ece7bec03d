"""Which differences a change of config version may make: ignored lines take effect, and nothing else."""

from __future__ import annotations

from collections.abc import Iterable

from ...._load.differences import Difference
from ...._load.load import Load, Setting
from ...._model.assignments import EFFECTIVE, Assignment
from ...._model.errors import ConfigError, Origin, Related
from ...._model.keys import Key, format_key, is_under, setting_of
from ...._model.tree import Traced
from ...._writes.refusals import SIDE_EFFECT
from ..._facts.generated import is_generated
from ..._facts.key_history import RECORDED_RELEASES, repeats_a_default
from ..._facts.plugins import IMAGES, PLUGIN_LISTS
from ..._load.load import ContainerdLoad
from ..._load.settings import CANONICAL, canonical_key
from .obsolete_keys import WOULD_LOSE_SETTING

# The outcomes of a line that containerd understood and merged, whether or not the line won.
_MERGED = (EFFECTIVE, "overridden", "replaced", "empty-ignored", "duplicate", "combined")


class Intent:
    """Tells whether a migration intends a difference.

    A difference is intended if it comes from a line that one of `loads` ignores before the migration.
    """

    def __init__(self, loads: Iterable[ContainerdLoad]) -> None:
        self._load_positions: dict[str, int] = {}  # file name -> its position in the load order
        self._ignored: dict[Key, set[str]] = {}  # setting -> the files whose line for it is ignored
        self._written: set[Key] = set()  # the settings that some file other than the generated one has
        self._disabled: set[Key] = set()  # plugins that are listed as disabled, under whichever name
        for load in loads:
            self._disabled |= {_name_of(("plugins", CANONICAL.plugin(name))) for name in load.disabled}
            self._load_positions |= {
                source.name: position for position, source in enumerate(load.record.sources)
            }
            for entry in load.config.assignments:
                name = _name_of(entry.written_key)
                if not is_generated(entry.file):
                    self._written.add(name)
                if _is_ignored(entry):
                    self._ignored.setdefault(name, set()).add(entry.file)
        self._tables_with_ignored_lines = {name[:2] for name in self._ignored}

    def __call__(self, difference: Difference) -> bool:
        if difference.registry is not None:
            return ("plugins", IMAGES) in self._tables_with_ignored_lines
        old, new, key = difference.before, difference.after, _name_of(difference.key)
        if old and new and key[0] in PLUGIN_LISTS:
            return set(old.value) <= set(new.value)  # a plugin's name from another version now counts
        if old and is_generated(old.traced.source.name) and (key not in self._written or difference.is_set):
            return True  # the generated file held a default, or a value that another file now overrides
        if new and difference.is_set:
            return self._comes_alive(new, old if difference.was_set else None)
        if key[:2] in self._disabled or (old and not new and self._gives_way(key, old)):
            return True
        # A table that was ignored brings its defaults, and on 1.x takes the place of the built-in table.
        return not difference.was_set and (old is None or key[:2] in self._tables_with_ignored_lines)

    def _comes_alive(self, new: Setting, old: Setting | None) -> bool:
        """Whether the new value is from a line that was ignored, in a later file than the old value's."""
        earlier = self._load_positions[old.traced.source.name] if old else -1
        if old and repeats_a_default(RECORDED_RELEASES[-1], old.traced.path, old.traced.plain()):
            # The old line only repeats a default, so the key's other name in the same file may win too.
            earlier -= 1
        return any(self._load_positions[file] > earlier for file in self._ignoring_files(new.traced))

    def _gives_way(self, key: Key, old: Setting) -> bool:
        """Whether a later file has an ignored line for a key above or below `key`, which displaces it."""
        position = self._load_positions.get(old.traced.source.name, -1)
        return any(
            self._load_positions[file] > position
            for name, files in self._ignored.items()
            if name != key and (is_under(key, name) or is_under(name, key))
            for file in files
        )

    def _ignoring_files(self, line: Traced) -> set[str]:
        """The files in which a migrated line was ignored before the migration.

        That can only be the line's own file, unless the line is in the generated file, which copies from
        all.
        """
        files = self._ignored.get(_name_of(line.path), set())
        return files if is_generated(line.source.name) else files & {line.source.name}


def _name_of(key: Key) -> Key:
    """One name for a setting, whatever its config version and letter case."""
    return tuple(str(part).lower() for part in canonical_key(setting_of(key)))


def _is_ignored(entry: Assignment) -> bool:
    """Whether a line has no effect because of its name, or because the generated file overrides it."""
    return entry.outcome not in _MERGED or bool(entry.by and is_generated(entry.by.file))


def refusal_of_difference(difference: Difference, after: Load) -> ConfigError:
    """The error for a difference that a migration does not intend. `after` is the migrated load."""
    assert isinstance(after, ContainerdLoad)
    origin = difference.origin or Origin(after.main)
    if not (difference.before and difference.was_set):
        message = f"this would also change {difference.subject}"
        return ConfigError(message, origin, code=SIDE_EFFECT, help="change or remove it first")
    key = after.spell(difference.key)
    losers = [entry for entry in after.config.assignments if entry.key == key and entry.by]
    outcome = "have another value" if difference.is_set else "no longer be in effect"
    help = "change or remove it first"
    if difference.after and difference.after.traced.source.name == origin.file:
        help = "keep only one of this setting's names in the file"
    elif losers or difference.is_set:
        help = "put each plugin's settings in one file"
    return ConfigError(
        f"{format_key(difference.before.traced.path)} would {outcome} on {after.release}",
        origin,
        code=WOULD_LOSE_SETTING,
        help=help,
        related=[Related(entry.by, entry.reason) for entry in losers[-1:] if entry.by],
    )
