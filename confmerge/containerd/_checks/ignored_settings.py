"""Settings that have no effect: one finding for each cause."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..._checks.check import check
from ..._checks.findings import Finding, Redacted, finding, some_of
from ..._checks.shared_codes import DROP_IN_CONFLICT, OLD_AND_NEW_NAME, TABLE_REPLACED, UNKNOWN_KEY
from ..._formats.render import format_value
from ..._model.assignments import Assignment, loss_of
from ..._model.codes import Code
from ..._model.credentials import redact
from ..._model.errors import Origin, Related
from ..._model.keys import Key, format_key
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from ..._writes.marks import MARK
from .._facts.generated import is_generated
from .._facts.key_history import replacement
from .._facts.plugins import inside_plugin
from .._facts.renames import Spelling
from .._load.builtin_migration import lacked_runtimes
from .._load.load import ContainerdLoad
from . import advice
from .causes import (
    DROPPED_BY_MIGRATION,
    EMPTY_VALUE_IGNORED,
    MISSING_VERSION,
    MIXED_VERSIONS,
    PLUGIN_DISABLED,
    UNKNOWN_PLUGIN,
    UNUSED_DEFAULT,
    WRONG_VERSION_NAME,
    Causes,
)
from .files import RUN_SYNC
from .needs import has_usable_version, is_read_whole

# The advice includes the type, since on 1.x a declared runtime does not inherit the built-in runtime's type.
DECLARE_RUNC = 'add containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2" to this file\'s CRI table'


class _Report(NamedTuple):
    """The place and the texts of the finding for one cause."""

    origin: Origin
    message: str
    help: str
    related: Related | None = None  # one more related line, beside the lines of the lost settings


def _settings_line(label: str, key: Key, value: Any) -> Redacted:
    """A label and a value, for a related line."""
    texts = (format_value(shown) for shown in (redact(key, value), value))
    hidden, revealed = (label + (text if len(text) <= 80 else text[:77] + "...") for text in texts)
    return Redacted(hidden, revealed)


def _names(entries: list[Assignment]) -> str:
    return some_of(list(dict.fromkeys(inside_plugin(entry.written_key) for entry in entries)))


def _migrate_to(version: int) -> str:
    return f"run `confmerge migrate --to-version {max(version, 2)}`"


def _table_replaced(load: ContainerdLoad, by: Traced, entries: list[Assignment]) -> _Report:
    if MARK.match(by.source.text):
        help = RUN_SYNC
    elif by.path[0] == "plugins" and len(by.path) == 2 and by.is_table:
        in_use = load.before_defaults.find(*by.path)
        then = f" and {RUN_SYNC}" if in_use and is_generated(in_use.source.name) else ""
        help = f"1.x keeps only a plugin's last table; repeat these keys here{then}, "
        help += "or use `confmerge install`"
    else:
        help = "repeat these keys here, or give this entry a name of its own"
    message = f"this replaces the whole of {format_key(by.path)}, and loses {_names(entries)}"
    return _Report(by.origin, message, help)


def _missing_version(load: ContainerdLoad, file: str, entries: list[Assignment]) -> _Report:
    merged, decided_by = load.versions.merged, load.versions.decided_by
    written = entries[0].written_key
    fitting = next((version for version in (2, 3, 4) if Spelling(version).key(written) == written), None)
    if fitting and not decided_by and fitting <= load.release.highest_version:
        help = f"add version = {fitting} at the top of the file"
    elif fitting and fitting > load.release.highest_version:
        help = f"these are names of config version {fitting}; {_migrate_to(merged)}, which rewrites them"
    else:
        help = f"{_migrate_to(merged if decided_by else 2)}, which sets the version and rewrites the names"
    lacks = "is of version 1" if file in load.versions.declared else "declares no version"
    message = f"this file {lacks}, so containerd ignores {_names(entries)}"
    related = Related(decided_by.origin, "sets the merged version") if decided_by else None
    return _Report(entries[0].origin, message, help, related)


def _mixed_versions(load: ContainerdLoad, version: Traced, entries: list[Assignment]) -> _Report:
    message = f"this makes the merged version {version.value}, so containerd ignores {_names(entries)} "
    message += "in files of another version"
    help = f"{_migrate_to(version.value)} to give all files one version"
    return _Report(version.origin, message, RUN_SYNC if MARK.match(version.source.text) else help)


def _wrong_version_name(load: ContainerdLoad, shared: tuple[str, Key], entries: list[Assignment]) -> _Report:
    file, table = shared
    version = min(load.versions.declared[file].value, load.release.highest_version)
    right = Spelling(max(version, 2)).key(entries[0].written_key)
    if right == entries[0].written_key and right[0] != "plugins":  # `serviceMigrate` left it behind
        message = f"containerd ignores {_names(entries)}, which the migration to version 4 leaves behind"
        return _Report(entries[0].origin, message, f"remove it, or {_migrate_to(4)}")
    message = f"{format_key(table)} is another config version's place for {_names(entries)}, and is ignored"
    if right[:-1] == entries[0].written_key[:-1]:
        message = f"containerd ignores {_names(entries)}, which is another config version's name"
    return _Report(entries[0].origin, message, f"write {format_key(right)}, or {_migrate_to(version)}")


def _dropped(
    load: ContainerdLoad, shared: tuple[str, str, Traced | None], entries: list[Assignment]
) -> _Report:
    _, reason, by = shared
    version = 4 if entries[0].written_key[0] != "plugins" or load.release.migrates == "each-file" else 3
    help = f"{_migrate_to(version)}, which rewrites the files so that containerd has nothing to migrate"
    if lacked_runtimes(loss_of(entries[0])):
        help = f"{DECLARE_RUNC}, or {_migrate_to(3)}"
    related = Related(by.origin, "because of this") if by else None
    return _Report(entries[0].origin, f"the migration drops {_names(entries)}: {reason}", help, related)


def _winner(load: ContainerdLoad, key: Key) -> Traced:
    winner = load.in_effect.find(*key)
    assert winner, "a cause names only keys that are in effect"
    return winner


def _old_and_new_name(load: ContainerdLoad, key: Key, entries: list[Assignment]) -> _Report:
    winner = _winner(load, key)
    message = f"{format_key(entries[0].written_key)} is also set as {format_key(winner.path)}, which wins"
    return _Report(entries[0].origin, message, "keep one of the two names")


def _empty_value(load: ContainerdLoad, entry: Assignment, entries: list[Assignment]) -> _Report:
    winner = _winner(load, entry.key)
    message = f"an empty value cannot override {_names(entries)}, so this has no effect"
    if winner.is_built_in:
        return _Report(entry.origin, message, "remove it; the built-in default cannot be emptied")
    return _Report(entry.origin, message, "remove the value from the file that sets it")


def _plugin_disabled(load: ContainerdLoad, item: Traced, entries: list[Assignment]) -> _Report:
    message = f"the plugin is disabled, so containerd ignores {_names(entries)}"
    help = "take the plugin out of disabled_plugins in the file that lists it, or remove these settings"
    return _Report(entries[0].origin, message, help, Related(item.origin, "disabled here"))


def _unknown_plugin(load: ContainerdLoad, table: Traced, entries: list[Assignment]) -> _Report:
    name = str(table.path[1])
    message = f'there is no plugin "{name}", so containerd ignores {_names(entries)}'
    otherwise = "remove it, unless your build of containerd adds this plugin"
    return _Report(table.origin, message, advice.help_for_plugin(load, name) or otherwise)


def _unknown_key(load: ContainerdLoad, traced: Traced, entries: list[Assignment]) -> _Report:
    loss = loss_of(entries[0])
    if loss.key[0] == "plugins" and len(loss.key) == 2:
        message = f"plugin {traced.path[1]} has no settings; {_names(entries)} is ignored"
        return _Report(traced.origin, message, replacement(loss.key) or "remove it")
    return _Report(traced.origin, advice.unknown_key_message(traced), "")  # `with_advice` adds the help


def _unused_default(load: ContainerdLoad, file: str, entries: list[Assignment]) -> _Report:
    message = "this file has keys of other releases, which are ignored but only repeat their defaults"
    return _Report(entries[0].origin, message, "remove these lines once no such release reads the file")


def _drop_in_conflict(load: ContainerdLoad, key: Key, entries: list[Assignment]) -> _Report:
    winner = _winner(load, key)
    message = f"drop-ins set {inside_plugin(winner.path)} differently, and this one loads last"
    return _Report(winner.origin, message, "nothing to do if that is meant; otherwise set it in one file")


# Each function takes the load, the second part of the `Cause`, and the lines that have this cause.
_REPORTS: dict[Code, Callable[[ContainerdLoad, Any, list[Assignment]], _Report]] = {
    TABLE_REPLACED: _table_replaced,
    MISSING_VERSION: _missing_version,
    MIXED_VERSIONS: _mixed_versions,
    WRONG_VERSION_NAME: _wrong_version_name,
    DROPPED_BY_MIGRATION: _dropped,
    OLD_AND_NEW_NAME: _old_and_new_name,
    EMPTY_VALUE_IGNORED: _empty_value,
    PLUGIN_DISABLED: _plugin_disabled,
    UNKNOWN_PLUGIN: _unknown_plugin,
    UNKNOWN_KEY: _unknown_key,
    UNUSED_DEFAULT: _unused_default,
    DROP_IN_CONFLICT: _drop_in_conflict,
}


@check(*_REPORTS, needs=has_usable_version, refine=advice.with_advice)
def check_settings(load: ContainerdLoad) -> Iterator[Finding]:
    is_whole = is_read_whole(load)
    faulty = {fault.origin for fault in load.record.faults}
    for (code, shared), entries in Causes(load).groups.items():
        if not is_whole and code != UNKNOWN_KEY:
            continue  # every other cause may depend on the files that could not be read
        origin, message, help, related = _REPORTS[code](load, shared, entries)
        if code == TABLE_REPLACED and origin in faulty:
            continue
        if code in (OLD_AND_NEW_NAME, EMPTY_VALUE_IGNORED):
            winner = _winner(load, entries[0].key)
            if not winner.is_built_in:
                related = Related(
                    winner.origin, _settings_line("in effect: ", entries[0].key, winner.plain())
                )
        lines = [related] if related else []
        for entry in entries:
            if entry.origin != origin:
                label = f"{inside_plugin(entry.written_key)} = "
                lines.append(Related(entry.origin, _settings_line(label, entry.written_key, entry.value)))
        yield finding(code, origin, message, help, lines)
