"""Turn the value that was asked for into goals: settings with the values that they must come to have."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...._load.config import NO_SUCH_KEY
from ...._model.budget import check_values
from ...._model.errors import WRONG_TYPE, ArgumentError, ConfigError, Origin
from ...._model.keys import Key, format_key
from ...._model.record import Record
from ...._model.sources import Source
from ...._model.tree import Traced, same, trace
from ...._model.tuples import NamedTuple
from ...._model.typed_text import typed
from ...._writes.key_changes import VALUE
from ..._facts.plugins import PLUGIN_LISTS
from ..._facts.renames import BIN_DIR, BIN_DIRS, Spelling
from ..._facts.schema import Field
from ..._load.decoder import Decoder
from ..._load.load import ContainerdLoad
from ..._load.settings import CANONICAL, canonical_key
from .names import MeantKey, field_of, home_of, unknown_key

_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float, "table": dict, "map": dict}
# The old keys whose type differs from that of the key which has replaced them.
_FORMER_FIELDS = {"bin_dir": Field("string"), "sched_core": Field("bool")}
_LATER_FIELDS = {"bin_dirs": Field("[string]"), "env": Field("[string]")}


class SettingGoal(NamedTuple):
    """A setting that is no table, and the value that it must have, both as the release spells them."""

    key: Key
    value: Any
    decoded: Any  # the value as a dump shows it, such as "1m30s" for "90s"
    item: Key = ()  # the path to the array's item that changes, if the other items stay
    drops_item: bool = False

    def is_met_in(self, load: ContainerdLoad) -> bool:
        traced = deciding(load, self.key)
        if traced is None:
            field = field_of(load, self.key)
            # A dump leaves an optional key out while it is empty.
            return bool(field and field.optional and field.kind != "any" and not self.value)
        if self.key[0] in PLUGIN_LISTS and any(map(load.misnames_plugin, traced.plain())):
            return False
        actual = [traced.value] if self.key == BIN_DIRS and not traced.is_array else traced.plain()
        return same(CANONICAL.setting(self.key, actual)[1], CANONICAL.setting(self.key, self.decoded)[1])


def deciding(load: ContainerdLoad, home: Key) -> Traced | None:
    """The value in effect at a key.

    An option may be in effect in another letter case, and a `bin_dir` takes the place of `bin_dirs`.
    """
    if home == BIN_DIRS or home[-2:-1] == ("options",):
        setting = load.settings().get(canonical_key(home))
        if setting:
            return setting.traced
    return load.in_effect.find(*home)


def value_of_text(load: ContainerdLoad, meant: MeantKey, text: str) -> Any:
    """Read a text as a value of the key's type. If nobody knows the type, the present value's counts."""
    field = _field_as_asked(load, meant).find(*meant.item)
    kind: type | None = None
    if field and field.kind != "any":
        kind = list if field.kind.startswith("[") else _TYPES.get(field.kind, str)
    elif (present := deciding(load, meant.home)) and (present := present.find(*meant.item)):
        kind = type(present.value)
    return typed(text, kind, meant.name + meant.item, Origin(VALUE))


def goals_for(load: ContainerdLoad, meant: MeantKey, value: Any) -> list[SettingGoal]:
    """The goals that give a key a value: one goal, or for a table one for each setting in it."""
    source = Source(VALUE, value)
    check_values(source, value, meant.name)
    for key, traced in trace(value, source, meant.name).walk(meant.name):
        if traced.value is None:
            message = f"{format_key(key)} cannot be null in TOML"
            raise ConfigError(message, Origin(VALUE), code=WRONG_TYPE, help="`unset` takes a key away")
    if meant.item:
        whole, holder = _array_around(load, meant)
        holder[meant.item[-1]] = value
        return [_goal(load, meant.home, whole)._replace(item=meant.item)]
    return list(_goals_in(load, meant.name, value))


def goal_without_item(load: ContainerdLoad, meant: MeantKey) -> SettingGoal:
    """The goal that takes one item out of an array."""
    whole, holder = _array_around(load, meant)
    del holder[meant.item[-1]]
    return _goal(load, meant.home, whole)._replace(item=meant.item, drops_item=True)


def refuse_fixed_table(load: ContainerdLoad, home: Key) -> None:
    """Raise for a table of containerd's own keys, such as `grpc` or a plugin's table.

    Config versions divide those keys among different tables, so such a table names no one set of keys.
    Tables of the user's own entries, such as a runtime, are alike in every version.
    """
    fields = [load.schema.find(*home[:depth]) for depth in range(1, len(home) + 1)]
    if all(field and field.kind == "table" for field in fields):
        raise ArgumentError(f"{format_key(home)} is a table of several settings", help="name one of its keys")


def _goals_in(load: ContainerdLoad, name: Key, value: Any) -> Iterator[SettingGoal]:
    home = home_of(load, name)
    field = _field_as_asked(load, MeantKey(name, home, ()))
    if isinstance(value, dict) and field.kind in ("table", "map", "any"):
        # Which options a runtime has depends on its type, so the type goes first.
        for part in sorted(value, key=lambda part: part != "runtime_type"):
            yield from _goals_in(load, (*name, part), value[part])
        return
    if type(value) is int and field.kind == "float":
        value = float(value)
    _decoded(load, name, value, field)
    if home == BIN_DIR and load.spelling.has_bin_dirs and value:
        home, value = BIN_DIRS, [value]  # CRI refuses a `bin_dir` beside any other `bin_dirs`
    elif home != BIN_DIR or name[-1] != "bin_dir":
        spelt, value = load.spelling.setting(name, value)
        if str(spelt[-1]).lower() != str(home[-1]).lower():
            message = f"{load.release} has only {format_key(home)}, which cannot hold this value"
            raise ConfigError(message, Origin(VALUE), code=WRONG_TYPE)
    yield _goal(load, home, value)


def _goal(load: ContainerdLoad, home: Key, value: Any) -> SettingGoal:
    decoded = _decoded(load, home, value, _field_as_asked(load, MeantKey(home, home, ())))
    if home[0] in PLUGIN_LISTS:
        # Only config version 1 lists plugins by their short names. A blank main file is given a version.
        is_short = load.versions.merged == 1 and bool(load.record.sources[0].data)
        value = Spelling(1 if is_short else load.release.highest_version).setting(home, value)[1]
    return SettingGoal(home, value, decoded)


def _field_as_asked(load: ContainerdLoad, meant: MeantKey) -> Field:
    """The type of a key under the name by which it was asked for."""
    field = field_of(load, meant.home)
    if not field:
        raise unknown_key(load, meant.name)
    if meant.name[-1] == meant.home[-1]:
        return field
    return (_FORMER_FIELDS | _LATER_FIELDS).get(str(meant.name[-1]), field)


def _decoded(load: ContainerdLoad, key: Key, value: Any, field: Field) -> Any:
    """A value as the release decodes it. Raises for a wrong type, and for an unknown key inside the value."""
    record = Record()
    traced = trace(value, Source(VALUE, value), key)
    decoded = Decoder(load.build, record, lambda _: None).value(traced, field, None, key)
    record.raise_first_fault()
    for loss in record.losses:
        raise ConfigError(f"{format_key(loss.key)}: {loss.reason}", Origin(VALUE), code=NO_SUCH_KEY)
    assert decoded
    return decoded.plain()


def _array_around(load: ContainerdLoad, meant: MeantKey) -> tuple[Any, Any]:
    """A copy of the array in effect, and the array or table in that copy which holds the meant item."""
    array = deciding(load, meant.home)
    if not array or not array.find(*meant.item):
        message = f"{format_key(meant.home + meant.item)} does not exist"
        raise ConfigError(message, code=NO_SUCH_KEY, help="give the whole array, as JSON")
    whole = holder = array.plain()
    for part in meant.item[:-1]:
        holder = holder[part]
    return whole, holder
