"""What a change of config version is meant to change: lines that were ignored take effect, and no more."""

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

# The fates of a line that containerd read, and that then took its chance in the merge.
_MERGED = (EFFECTIVE, "overridden", "replaced", "empty-ignored", "duplicate", "combined")


class Intent:
    """Judges differences by the lines that any of `loads` ignores before the migration."""

    def __init__(self, loads: Iterable[ContainerdLoad]) -> None:
        self._load_positions: dict[str, int] = {}  # file name -> its place in the load order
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
            return set(old.value) <= set(new.value)  # a name of another config version now counts
        if old and is_generated(old.traced.source.name) and (key not in self._written or difference.is_set):
            return True  # the generated file held a default, or a value that another file now overrides
        if new and difference.is_set:
            return self._comes_alive(new, old if difference.was_set else None)
        if key[:2] in self._disabled or (old and not new and self._gives_way(key, old)):
            return True
        # A table that comes alive brings defaults, and on 1.x takes the place of the built-in table.
        return not difference.was_set and (old is None or key[:2] in self._tables_with_ignored_lines)

    def _comes_alive(self, new: Setting, old: Setting | None) -> bool:
        """An ignored line may override an earlier file's value, as it was meant to."""
        earlier = self._load_positions[old.traced.source.name] if old else -1
        if old and repeats_a_default(RECORDED_RELEASES[-1], old.traced.path, old.traced.plain()):
            earlier -= 1  # under its other name, the same file may ask for more than the default
        return any(self._load_positions[file] > earlier for file in self._ignoring_files(new.traced))

    def _gives_way(self, key: Key, old: Setting) -> bool:
        """Whether a later file's ignored line makes a table of this value, or a value of its table."""
        position = self._load_positions.get(old.traced.source.name, -1)
        return any(
            self._load_positions[file] > position
            for name, files in self._ignored.items()
            if name != key and (is_under(key, name) or is_under(name, key))
            for file in files
        )

    def _ignoring_files(self, line: Traced) -> set[str]:
        """The file of a migrated line, if the line was ignored there. A generated copy may be any file's."""
        files = self._ignored.get(_name_of(line.path), set())
        return files if is_generated(line.source.name) else files & {line.source.name}


def _name_of(key: Key) -> Key:
    """One name for a setting, whatever its config version and letter case."""
    return tuple(str(part).lower() for part in canonical_key(setting_of(key)))


def _is_ignored(entry: Assignment) -> bool:
    """Whether a line counts for nothing because of its name, or because the generated file hides it."""
    return entry.outcome not in _MERGED or bool(entry.by and is_generated(entry.by.file))


def refusal_of_difference(difference: Difference, after: Load) -> ConfigError:
    """Why a migration is refused for a difference, in the load that would follow it."""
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
