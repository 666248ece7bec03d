"""Help for a name that a release does not know: the right name, or the right place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from ..._checks.findings import Finding
from ..._checks.shared_codes import UNKNOWN_KEY
from ..._formats.render import format_value
from ..._model.frozen import replace
from ..._model.keys import Key, format_key, quote
from ..._model.suggestions import fold, nearest_name
from ..._model.tree import Traced
from .._facts.key_history import has_key, is_only_in_1_x, releases_with, replacement, span_of
from .._facts.plugins import CRI, IMAGES, RUNTIME, RUNTIMES, long_name
from .._facts.releases import Release
from .._facts.renames import BIN_DIR, BIN_DIRS, Spelling
from .._facts.schema import schema_of
from .._load.load import ContainerdLoad
from .._load.runtime_options import RUNC_OPTIONS

_Places = dict[str, list[Key]]  # a name, as `fold` gives it -> the keys that end in that name
_SWITCHES = ("disable", "disabled", "enable", "enabled")
# containerd's name for a setting that CRI-O, the kubelet or Podman calls otherwise, by the folded name.
OTHERS_NAMES = dict.fromkeys(("pauseimage", "podinfracontainerimage", "infraimage"), "sandbox_image")


def with_advice(findings: Iterable[Finding], load: ContainerdLoad) -> Iterator[Finding]:
    """Fill in the help of `unknown-key` findings. The search is slow, so it is done only for those shown."""
    unknown = None
    for found in findings:
        if found.code == UNKNOWN_KEY and not found.help:
            lost = (loss.traced for loss in load.record.losses if loss.outcome == "unknown-key")
            unknown = unknown or {(traced.origin, unknown_key_message(traced)): traced for traced in lost}
            found = replace(found, help=_help_for_key(load, unknown[found.origin, found.message]))
        yield found


def unknown_key_message(traced: Traced) -> str:
    return f"containerd ignores the unknown key {format_key(traced.path)}"


def _help_for_key(load: ContainerdLoad, traced: Traced) -> str:
    """Help for an unknown key, in the spelling of the file that has it."""
    written = traced.path
    if name := _unquoted_name(load, traced):
        return f"a dot starts another table, so put the whole name in quotes: {quote(name)}"
    if written == BIN_DIR and load.spell(written) == BIN_DIRS:
        return f"containerd 2.4 removed it; write bin_dirs = {format_value([traced.plain()])} in its place"
    if not load.schema.find(*load.spell(written)) and (
        help := help_from_other_releases(load.release, written)
    ):
        return help
    return _help_for_misplaced(load, written) or "remove it, or check containerd's documentation"


def _help_for_misplaced(load: ContainerdLoad, written: Key) -> str | None:
    """Help for a key that is misspelt or in the wrong table, or None if no known key is like it."""
    name, table = str(written[-1]), tuple(part for part in written[:-1] if isinstance(part, str))
    name = OTHERS_NAMES.get(fold(name), name)
    spelling = _spelling_of(load, written)
    beside, related, unrelated = _places_seen_from(load.release, spelling, table)
    if fold(name) in _SWITCHES and (not table or (table[0] == "plugins" and len(table) == 2)):
        return _help_for_switch(load, table, beside)
    # The same name is a better guess than a similar one, and the key's own table is better than another.
    for cutoff, places in ((1, beside), (1, related), (0.75, beside), (0.85, related)):
        if found := places.get(fold(name) if cutoff == 1 else nearest_name(name, places, cutoff) or ""):
            return (
                f"did you mean {format_key(found[0][-1:])}?"
                if places is beside
                else _where_it_belongs(found, written)
            )
    if found := unrelated.get(fold(name)):
        return f"remove it, unless it is under the wrong header; then {_where_it_belongs(found, written)}"
    return None


def _help_for_switch(load: ContainerdLoad, table: Key, beside: _Places) -> str:
    """Help for a key such as `enabled = false`, which was meant to switch a plugin on or off."""
    if "disable" in beside:
        return "this plugin's switch is disable = true, or false"
    help = "a plugin runs unless disabled_plugins, at the top of the file, lists it"
    return f'{help}; to turn this one off, write disabled_plugins = ["{table[1]}"]' if table else help


@lru_cache(maxsize=256)
def _places_seen_from(release: Release, spelling: Spelling, table: Key) -> tuple[_Places, _Places, _Places]:
    """The known keys in three groups: those of `table`, those of its plugin, and those of other plugins.

    The second group includes top-level keys. The third has only distinctive names.
    """
    beside: _Places = {}
    related: _Places = {}
    unrelated: _Places = {}
    owner, written = _owner(table), (*table, "")
    distinctive = _distinctive_names(release, spelling)
    for name, place, place_owner in _known_keys(release, spelling):
        if len(place) == len(written) and _filled(place, written)[:-1] == table:
            beside.setdefault(name, []).append(place)
        if not table or place_owner in ((), owner):
            related.setdefault(name, []).append(place)
        else:
            unrelated.setdefault(name, []).append(place)
    return beside, related, {name: places for name, places in unrelated.items() if name in distinctive}


@cache
def _distinctive_names(release: Release, spelling: Spelling) -> set[str]:
    """Names of several words that only one plugin has. Many plugins have a `path` or a `root_path`."""
    owners: dict[str, set[Key]] = {}
    for name, place, owner in _known_keys(release, spelling):
        if str(place[-1]).lower() != name or not str(place[-1]).islower():
            owners.setdefault(name, set()).add(owner)
    return {name for name, having in owners.items() if len(having) == 1}


def _owner(table: Key) -> Key:
    """The plugin or top-level table that a table is part of. The CRI's three plugins count as one."""
    key = Spelling(2).key(table[:2])
    if key[:1] != ("plugins",):
        return key[:1]
    return ("plugins", CRI) if key[1:] in ((IMAGES,), (RUNTIME,)) else key


def _unquoted_name(load: ContainerdLoad, traced: Traced) -> str | None:
    """The entry's name that was meant, if a lack of quotes has split it, as in `mirrors.docker.io`."""
    entries = load.schema.find(*load.spell(traced.path[:-2]))
    if not entries or entries.kind != "map":
        return None
    fields, parts = entries.fields["*"].fields, [str(part) for part in traced.path[-2:]]
    if nearest_name(parts[-1], fields):
        return None
    while traced.is_table and traced.value and not fields.keys() & traced.value.keys():
        part, traced = next(traced.children())
        parts.append(part)
    return ".".join(parts) if traced.is_table and traced.value else None


def _spelling_of(load: ContainerdLoad, written: Key) -> Spelling:
    """The spelling in which to give advice: that of the config version which the written key fits."""
    versions = range(load.release.highest_version, 0, -1)
    if written[0] != "plugins":
        return Spelling.of(load.release, max(load.versions.merged, 2))
    fitting = [version for version in versions if Spelling(version).key(written) == written]
    merged = load.versions.merged
    return Spelling.of(load.release, merged if merged in fitting or not fitting else fitting[0])


@cache
def _known_keys(release: Release, spelling: Spelling) -> list[tuple[str, Key, Key]]:
    """The keys worth suggesting, each as its folded name, its key in `spelling`, and its `_owner`.

    A renamed key is listed under its name of version 2 as well.
    """
    options = [(*RUNTIMES, "*", "options", name) for name in RUNC_OPTIONS]
    keys = [
        key
        for key in [*schema_of(release.number).known_keys(), *options]
        if key[-1] != "*" and not is_only_in_1_x(key)
    ]
    named = (
        (fold(str(names.key(key)[-1])), spelling.key(key))
        for names in (spelling, Spelling(2))
        for key in keys
    )
    return [(name, place, _owner(place[:-1])) for name, place in dict.fromkeys(named)]


def help_from_other_releases(release: Release, key: Key) -> str | None:
    """Help for a key that other releases have, or None if no release has it."""
    others = releases_with(key)
    for other in others:
        if other.number[:2] == release.number[:2] and not has_key(release, key):
            return f"later patches have it, such as {other.name}; upgrade containerd, or remove it"
    if not others:
        return None
    instead = replacement(key) if others[0].number[:2] <= release.number[:2] else None
    return instead or f"it exists only in {span_of(others)}; remove it, or check with --containerd"


def _filled(place: Key, key: Key) -> Key:
    """`place` with each `*`, such as a runtime's name, taken from the written `key`, or else as NAME."""
    filled = list(place)
    for at, part in enumerate(place):
        if part == "*":
            is_written = key[:at] == place[:at] and at < len(key) - 1
            filled[at] = key[at] if is_written else "NAME"
    return tuple(filled)


def _where_it_belongs(places: list[Key], written: Key) -> str:
    """Help that names the place, among `places`, that is most like the written key."""
    filled = (_filled(place, written) for place in places)
    best = max(filled, key=lambda place: ("NAME" not in place, len(set(place) & set(written)), -len(place)))
    if len(best) == 1:
        return f"{format_key(best)} belongs at the top of the file, before the first [table] header"
    return f"it belongs at {format_key(best)}"


def help_for_plugin(load: ContainerdLoad, name: str) -> str | None:
    """Help for a plugin name that the release does not know, or None if no known name is like it."""
    if name == "io":
        return """put the plugin's whole name in quotes: [plugins."io.containerd.grpc.v1.cri"]"""
    if right := load.misnames_plugin(name):
        return f'this release knows the plugin as "{right}" here; write that'
    if help := help_from_other_releases(load.release, ("plugins", name)):
        return help
    # Compare without `io.containerd.`, which would make any two names look close.
    spellings = {Spelling(version).plugin(known) for known in load.plugin_names for version in (2, 3)}
    tails = {known.removeprefix("io.containerd."): known for known in sorted(spellings)}
    near = nearest_name(long_name(name).removeprefix("io.containerd."), tails, 0.8)
    return f'did you mean "{tails[near]}"?' if near else None
