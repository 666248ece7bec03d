"""Find the one key that a person means, whether or not a file sets it yet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...._load.config import NO_SUCH_KEY
from ...._model.errors import ArgumentError, ConfigError, Origin, Related
from ...._model.keys import Key, format_key, setting_of
from ...._model.suggestions import fold, nearest_keys
from ...._model.tree import trace
from ...._model.tuples import NamedTuple
from ..._checks.advice import OTHERS_NAMES, help_from_other_releases
from ..._facts.key_history import is_only_in_1_x, releases_with
from ..._facts.plugins import IMAGES, RUNC_TYPES, RUNTIME, RUNTIMES
from ..._facts.renames import SPELLINGS, Spelling
from ..._facts.schema import Field
from ..._load.load import ContainerdLoad
from ..._load.runtime_options import RUNC_OPTIONS, in_declared_case
from ..._load.settings import CANONICAL, canonical_key
from .matches import is_general, preferred
from .other_programs import help_from_other_programs

# These two decide which files load and how, so a change of either is no change of one setting.
_DIRECTIVES = {
    "version": "`confmerge migrate --to-version N` changes the version, and renames the keys with it",
    "imports": "edit that line yourself, and look at the result with `confmerge diff`",
}
# A short key may start with one of these, as with `cri`, which is that plugin's name in config version 1.
_CRI_PLUGINS = {"images": IMAGES, "runtime": RUNTIME}
_MOST_NAMES = 8  # in the help for an ambiguous key


class MeantKey(NamedTuple):
    """A key that was asked for."""

    name: Key  # the setting's full key, in the config version in which it was asked for
    home: Key  # the same key, as the release spells it
    item: Key  # the path to an item, if the setting is an array and only one item is meant


def key_to_set(load: ContainerdLoad, asked: Key) -> MeantKey:
    """The key that `asked` stands for, among those that the release reads."""
    return _meant_key(load, asked, [key for key in _written_keys(load) if field_of(load, key)])


def key_to_unset(load: ContainerdLoad, asked: Key) -> MeantKey:
    """As `key_to_set`. A key that the release ignores counts too, if a file has it."""
    return _meant_key(load, asked, list(_written_keys(load)))


def full_key(load: ContainerdLoad, asked: Key) -> Key | None:
    """The full key for a short key, or None if the key is full already or matches nothing."""
    setting = setting_of(asked)
    if not setting or releases_with(setting[:1]):
        return None
    written = [key for key in _written_keys(load) if field_of(load, key)]
    found = _matches(load, setting, written)
    if len(found) > 1:
        raise _ambiguous(load, setting, found, written)
    return found[0].name + asked[len(setting) :] if found else None


def home_of(load: ContainerdLoad, key: Key) -> Key:
    """The release's own name for a full key of any config version and letter case."""
    home = load.spell(load.schema.in_own_case(key[:1]) + key[1:])
    return (*home[:-1], in_declared_case(CANONICAL.key(home))[-1]) if is_runc_option(load, home) else home


def field_of(load: ContainerdLoad, home: Key) -> Field | None:
    """The type of a key, or None if the release does not read the key.

    The schema takes any name for a runtime's option and for a timeout, but runc and containerd do not.
    """
    field, name = load.schema.find(*home), str(home[-1])
    if not field or field.kind == "nothing":
        return None
    if is_runc_option(load, home):
        is_known = name in RUNC_OPTIONS and name not in load.release.missing_runc_options
        return Field(RUNC_OPTIONS[name]) if is_known else None
    if is_runc_option(load, home[:-1]):
        return None
    if home[-2:-1] == ("options",) and name in RUNC_OPTIONS:
        return Field(RUNC_OPTIONS[name])  # a shim that wraps runc takes runc's options
    if home[:-1] == ("timeouts",) and not load.tree.find(*home):
        return None
    return field


def unknown_key(load: ContainerdLoad, asked: Key) -> ConfigError:
    """The refusal of a key that the release does not read, with the nearest keys that it does."""
    help = None if load.schema.find(*load.spell(asked)) else help_from_other_releases(load.release, asked)
    help = help or _help_for_name(load, asked)
    return ConfigError(f"{load.release} has no key {format_key(asked)}", code=NO_SUCH_KEY, help=help)


def _help_for_name(load: ContainerdLoad, asked: Key) -> str:
    """Name the release's nearest keys, or the program whose key this is."""
    last = fold(str(asked[-1]))
    if last in OTHERS_NAMES:
        return f"did you mean {OTHERS_NAMES[last]}?"
    known = [key for pattern in _patterns(load) for key in _with_entries(load, pattern)]
    names = [name for key in known if field_of(load, key) for name in (key, Spelling(2).key(key))]
    near = nearest_keys(asked, [name for name in names if not is_only_in_1_x(name)])
    is_only_respelt = any(fold(str(key[-1])) == last for key in near)
    if not is_only_respelt and (help := help_from_other_programs(load, asked)):
        return help
    distinct: dict[Key, str] = {}
    for key in near:
        distinct.setdefault(canonical_key(key), format_key(key))
    return f"did you mean {' or '.join(distinct.values())}?" if near else ""


def _meant_key(load: ContainerdLoad, asked: Key, written: list[Key]) -> MeantKey:
    setting = setting_of(asked)
    item = asked[len(setting) :]
    if not setting:
        raise ArgumentError("a key must start with a name")
    if help := _DIRECTIVES.get(str(setting[0]).lower()):
        raise ArgumentError(f"{setting[0]} is no setting, but decides how the files load", help=help)
    if releases_with(setting[:1]) or setting in written:
        home = home_of(load, setting)
        if home not in written and not field_of(load, home):
            raise unknown_key(load, setting)
        return MeantKey(setting, home, item)
    found = _matches(load, setting, written)
    if len(found) > 1:
        raise _ambiguous(load, setting, found, written)
    if not found:
        raise unknown_key(load, setting)
    return found[0]._replace(item=item)


def _matches(load: ContainerdLoad, short: Key, written: list[Key]) -> list[MeantKey]:
    """The keys that a short key may mean. There are several only if none of them is preferred."""
    for keys in _keys_to_search(load, short, written):
        if found := _ending_in(load, short, keys):
            if not any(is_general(load, meant.home) for meant in found.values()):
                # A runtime's `snapshotter` in a file must not hide the general one, which has a default.
                defaults = _ending_in(load, short, _keys_with_values(load))
                found |= {key: meant for key, meant in defaults.items() if is_general(load, meant.home)}
            best = preferred(load, [meant.home for meant in found.values()])
            return [meant for meant in found.values() if best in (None, meant.home)]
    if short[1:] and short[0] in _CRI_PLUGINS:
        return _matches(load, (_CRI_PLUGINS[str(short[0])], *short[1:]), written)
    return []


def _ending_in(load: ContainerdLoad, short: Key, keys: Iterable[Key]) -> dict[Key, MeantKey]:
    """The keys that end in `short` in some config version, by their canonical names."""
    return {
        canonical_key(key): MeantKey(name, home_of(load, name), ())
        for key in keys
        for name in _names_of(key)
        if name[-len(short) :] == short
    }


def _keys_to_search(load: ContainerdLoad, short: Key, written: list[Key]) -> Iterator[Iterable[Key]]:
    """Yield groups of keys, of which the first with a match decides.

    As for `get`, the files' keys come before the defaults. The keys that have no value yet come last.
    """
    yield written
    yield _keys_with_values(load)
    possible = [key for key in _completions(load, short) if field_of(load, key)]
    yield (key for key in possible if not is_only_in_1_x(key))
    yield possible


def _keys_with_values(load: ContainerdLoad) -> Iterator[Key]:
    return (key for key, _ in load.tree.walk() if key and key == setting_of(key) and field_of(load, key))


def _names_of(key: Key) -> list[Key]:
    """A key in each config version. The given key comes last, so that it is preferred among equal matches."""
    return [*(spelling.key(key) for spelling in SPELLINGS), key]


def _written_keys(load: ContainerdLoad) -> Iterator[Key]:
    """Yield the release's name for each key and table in the files, even if its line has no effect."""
    for source in load.record.sources:
        for key, _ in trace(source.data, source).walk():
            if key and key == setting_of(key):
                yield home_of(load, key)


def _patterns(load: ContainerdLoad) -> list[Key]:
    """Every key of the release. `*` stands for a name that the user chooses, such as a runtime's."""
    options = (load.spell((*RUNTIMES, "*", "options", name)) for name in RUNC_OPTIONS)
    return [*load.schema.known_keys(), *options]


def _completions(load: ContainerdLoad, short: Key) -> Iterator[Key]:
    """Yield the release's keys that end in `short`, with the node's own entries in place of a leading `*`."""
    names = dict.fromkeys(name for pattern in _patterns(load) for name in _names_of(pattern))
    for name in (name for name in names if len(name) > len(short)):
        start, end = name[: -len(short)], name[-len(short) :]
        if all(part in (given, "*") for part, given in zip(end, short)):
            for table in _with_entries(load, start):
                # Any mistyped name fits a `*`, so a short key may only start with an entry that exists.
                if end[0] != "*" or short[0] in _entries(load, table):
                    yield home_of(load, (*table, *short))


def _with_entries(load: ContainerdLoad, pattern: Key) -> list[Key]:
    """The pattern with each `*` replaced by each name that the node has in that place."""
    keys: list[Key] = [()]
    for part in pattern:
        if part == "*":
            keys = [(*key, name) for key in keys for name in _entries(load, key)]
        else:
            keys = [(*key, part) for key in keys]
    return keys


def _entries(load: ContainerdLoad, key: Key) -> list[str]:
    """The names in a table. A disabled plugin has no tables, so its built-in entries stand in."""
    table = load.find(*key) or load.schema.default.find(*load.spell(key))
    return [name for name, _ in table.children()] if table else []


def is_runc_option(load: ContainerdLoad, home: Key) -> bool:
    """Whether a key lies directly in the options of a runtime that is of a runc type."""
    if len(home) != len(RUNTIMES) + 3 or home[-2] != "options" or home[:-3] != load.spell(RUNTIMES):
        return False
    runtime_type = load.tree.find(*home[:-2], "runtime_type")
    return bool(runtime_type and runtime_type.value in RUNC_TYPES)


def _ambiguous(load: ContainerdLoad, asked: Key, found: list[MeantKey], written: list[Key]) -> ConfigError:
    keys = [meant.home for meant in found]
    places = (traced.origin if (traced := load.tree.find(*key)) else Origin("<not set>") for key in keys)
    shortest = [format_key(_shortest_name(load, asked, meant, written)) for meant in found[:_MOST_NAMES]]
    return ConfigError(
        f"{len(keys)} keys match {format_key(asked)}",
        code=NO_SUCH_KEY,
        help=f"write {' or '.join(shortest)}{', or the like' if found[_MOST_NAMES:] else ''}",
        related=[Related(load.editable(place), format_key(key)) for place, key in zip(places, keys)],
    )


def _shortest_name(load: ContainerdLoad, asked: Key, meant: MeantKey, written: list[Key]) -> Key:
    """The shortest key that ends in `asked` and means only `meant`."""
    names = [name for name in _names_of(meant.home) if name[-len(asked) :] == asked]
    ends = dict.fromkeys(name[-length:] for name in names for length in range(len(asked) + 1, len(name) + 1))
    for end in sorted(ends, key=lambda end: len(format_key(end))):
        is_full = releases_with(end[:1])
        homes = [home_of(load, end)] if is_full else [other.home for other in _matches(load, end, written)]
        if homes == [meant.home]:
            return end
    return meant.home
