"""Decode traced tables into a release's types, as its TOML library does."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable
from typing import Any

from ..._formats.durations import format_duration, parse_duration
from ..._model.codes import Code
from ..._model.errors import WRONG_TYPE, ConfigError
from ..._model.keys import Key, format_key
from ..._model.record import Outcome, Record
from ..._model.tree import Traced
from .._facts.releases import Release
from .._facts.renames import Spelling
from .._facts.schema import Build, Field

BAD_DURATION = Code(
    "bad-duration",
    "error",
    'A value that must be a duration, such as `"90s"`, lacks its unit or is malformed.',
)


_SCALARS: dict[str, type] = {"string": str, "int": int, "bool": bool, "float": float}
_WANTED = {"string": "a string", "int": "an integer", "bool": "true or false", "float": "a float"}
_WANTED |= {"table": "a table", "map": "a table", "[string]": "an array of strings"}
_WANTED |= {"[table]": "an array of tables", "duration": "a duration", "nanoseconds": "a duration"}
_FOUND: dict[type, str] = {str: "a string", int: "an integer", bool: "a boolean", float: "a float"}
_FOUND |= {dict: "a table", list: "an array"}
DURATION_HELP = 'write a number with a unit (ns, us, ms, s, m or h), as in "90s" or "1h30m"'


def wrong_type(traced: Traced, kind: str) -> ConfigError:
    """The error for a value that is not a `kind`. It omits the value, which may be a credential."""
    value = traced.value
    found = "a date or time" if isinstance(value, (datetime.date, datetime.time)) else _FOUND[type(value)]
    if kind == "float" and type(value) is int:
        help = "write it with a decimal point, as in 1.0"
    elif kind in ("int", "bool", "float") and type(value) is str:
        help = f"write {_WANTED[kind]}, without quotes"
    elif kind in _SCALARS and type(value) is dict:
        help = f"write {_WANTED[kind]}; if the key's own name has dots, put the whole name in quotes"
    elif kind == "[string]" and type(value) is str:
        help = 'put it in brackets: ["..."]'
    else:
        help = f"write {_WANTED[kind]}"
        if kind == "string":
            help += ", in quotes"
    message = f"{format_key(traced.path)} must be {_WANTED[kind]}, not {found}"
    return ConfigError(message, traced.origin, code=WRONG_TYPE, help=help)


def bad_duration(traced: Traced) -> ConfigError:
    message = f"{format_key(traced.path)} is not a duration"
    return ConfigError(message, traced.origin, code=BAD_DURATION, help=DURATION_HELP)


def declared_name(written: str, table: Traced, by_lower_name: dict[str, str], release: Release) -> str | None:
    """The declared key that a release matches with the key `written` of `table`, if any.

    2.x ignores letter case. 1.x tries four forms of the declared key, and takes the first that the table
    has.
    """
    name = by_lower_name.get(written.lower())
    if not name or release.ignores_letter_case:
        return name
    tried = (name, name.lower(), name.upper(), name[0].lower() + name[1:])
    return name if written == next((form for form in tried if form in table.value), None) else None


class Decoder:
    """Decodes values by a release's schema. It makes new tables, and never changes the given ones.

    `version_line` takes a value, and returns the `version` line that decides which key names apply to the
    value, or None if no file declares a version.
    """

    def __init__(self, build: Build, record: Record, version_line: Callable[[Traced], Traced | None]) -> None:
        self.version_line = version_line
        self._release, self.schema = build.release, build.schema
        self._record = record
        self.spelling = Spelling.of(build.release)
        self._spelt: dict[Key, Key] = {}

    def spell(self, key: Key) -> Key:
        """The release's own name for a key in any spelling."""
        if key not in self._spelt:
            self._spelt[key] = self.schema.in_own_case(self.spelling.key(key))
        return self._spelt[key]

    def file(self, tree: Traced) -> Traced:
        """Decode what one file sets outside `plugins`, adding no defaults."""
        return self._table(tree, self.schema, {}, (), per_file=True)

    def value(
        self, traced: Traced, field: Field, base: Traced | None, key: Key, per_file: bool = False
    ) -> Traced | None:
        """Decode a value on top of `base`. Return None if the value is refused or skipped.

        `per_file` is true while a single file is decoded, before the merge. Tables then get no defaults.
        """
        kind = field.kind
        if kind == "any" or (kind in _SCALARS and type(traced.value) is _SCALARS[kind]):
            return traced
        if traced.is_table and kind == "table":
            if base:
                start = base.value
            elif per_file:
                start = {}
            else:
                start = field.default.value
            return self._table(traced, field, start, key, per_file)
        if traced.is_table and kind == "map":
            return self._map(traced, field.fields["*"], base, key, per_file)
        if kind in ("duration", "nanoseconds") and not (traced.is_table or traced.is_array):
            return self._duration(traced, kind)
        if kind == "[string]" and traced.is_array and all(type(item) is str for item in traced.plain()):
            return traced  # the usual case, in which the items need no tracing
        if (items := self._array_items(traced, kind)) is not None:
            decoded = (self.value(item, field.item, None, (*key, at)) for at, item in enumerate(items))
            return traced.holding([item for item in decoded if item])
        return self._other_type(traced, kind, key, per_file)

    def _array_items(self, traced: Traced, kind: str) -> list[Traced] | None:
        """The items of a value, or None unless `kind` is an array and the release takes the value as one."""
        coercions = self._release.coercions
        if kind == "[table]" and traced.is_table and "table as array" in coercions:
            return [traced]
        if kind == "[table]" and traced.value == [] and "empty array as tables" not in coercions:
            return None
        return traced.value if traced.is_array and kind[0] == "[" else None

    def _other_type(self, traced: Traced, kind: str, key: Key, per_file: bool) -> Traced | None:
        """Convert, skip or refuse a value that does not have the type that its key needs."""
        coercions = self._release.coercions
        if type(traced.value) is int and kind == "float" and "integer as float" in coercions:
            return traced.holding(float(traced.value))
        # containerd writes a plugin's tables out as TOML again before decoding them, so none is inline.
        is_bare_header = traced.value == {} and not (per_file and traced.is_inline_table)
        if is_bare_header and kind[0] != "[" and "empty table as scalar" in coercions:
            self._record.lose(traced, key, "empty-ignored", "an empty table in place of a value is skipped")
        else:
            self._record.fault(wrong_type(traced, kind))
        return None

    def _table(
        self, traced: Traced, field: Field, start: dict[str, Traced], key: Key, per_file: bool
    ) -> Traced:
        table, written, fields = dict(start), traced.value, field.fields
        pairs: Iterable[tuple[str, Traced]] = written.items()
        if not written.keys() <= fields.keys() and "*" not in fields:
            pairs = self._known_pairs(traced, field, key, per_file)
        for name, child in pairs:
            here, earlier = (*key, name), table.get(name)
            if here == ("plugins",):
                decoded = self._plugin_tables(child, earlier)
            else:
                decoded = self.value(child, fields.get(name) or fields["*"], earlier, here, per_file)
            if decoded is None:
                continue
            if earlier and not earlier.is_built_in and not earlier.is_table:
                self._record.lose(
                    earlier, here, "overridden", "the key is also set in another letter case", child
                )
            table[name] = decoded
        return traced.holding(table)

    def _known_pairs(
        self, traced: Traced, field: Field, key: Key, per_file: bool
    ) -> list[tuple[str, Traced]]:
        """A table's entries under their declared names, in the order that the decoder meets them."""
        pairs = []
        # A plugin's table is written out in sorted order before it is decoded.
        for written in traced.value if per_file else sorted(traced.value):
            if name := declared_name(written, traced, field.by_lower_name, self._release):
                pairs.append((name, traced.value[written]))
            else:
                self.unknown(traced.value[written], (*key, written))
        return pairs

    def _plugin_tables(self, plugins: Traced, earlier: Traced | None) -> Traced | None:
        """Check only the shape of `plugins`. The plugins' settings are decoded after the merge."""
        tables = dict(plugins.value) if plugins.is_table else {}
        must_be_tables = [plugins]
        if not self._release.merges_plugin_tables:
            must_be_tables += tables.values()
        misfits = [traced for traced in must_be_tables if not traced.is_table]
        for traced in misfits:
            self._record.fault(wrong_type(traced, "table"))
        if earlier:  # the file also spells `plugins` in another letter case
            for name, table in earlier.value.items():
                if (kept := tables.setdefault(name, table)) is not table:
                    self._record.lose(
                        table, ("plugins", name), "replaced", "its table was replaced whole", kept
                    )
        return None if misfits else plugins.holding(tables)

    def _map(self, traced: Traced, item: Field, base: Traced | None, key: Key, per_file: bool) -> Traced:
        entries = dict(base.value) if base and self._release.merges_free_keys else {}
        for name, child in traced.value.items():
            earlier = entries.get(name)
            decoded = self.value(child, item, earlier, (*key, name), per_file)
            if decoded and earlier and not earlier.is_built_in and item.kind != "table":
                reason = "the key is also set in a table of another letter case"
                self._record.lose(earlier, (*key, name), "overridden", reason, child)
            if decoded or child.value == {}:  # a skipped table still makes its entry
                entries[name] = decoded or earlier or child.holding(item.default.value)
        return traced.holding(entries)

    def _duration(self, traced: Traced, kind: str) -> Traced | None:
        value: Any = traced.value
        coercions = self._release.coercions
        nanoseconds = parse_duration(value) if type(value) is str else None
        if type(value) is int and (value == 0 or kind == "nanoseconds" or "integer as duration" in coercions):
            nanoseconds = value
        is_float_zero = type(value) is float and value == 0
        if is_float_zero and kind == "duration" and "float zero as duration" in coercions:
            nanoseconds = 0
        if nanoseconds is None:
            self._record.fault(bad_duration(traced))
            return None
        return traced.holding(format_duration(nanoseconds))

    def unknown(self, traced: Traced, key: Key, outcome: Outcome = "unknown-key") -> None:
        """Record the loss of a key or plugin that the release does not read.

        If the release would read it under another config version's name, the recorded reason says so.
        """
        keys = [key, *(below for below, _ in traced.settings(key))] if traced.is_table else [key]
        for written in keys:
            # 2.0 lacks bin_dirs, and 2.4 lacks bin_dir. There the key is unknown, and not misnamed.
            is_misnamed = self.spelling._replace(has_bin_dirs=True, has_bin_dir=True).key(written) != written
            if is_misnamed and self.schema.find(*self.spelling.key(written)):
                is_old = Spelling(2).key(written) == written or "." not in str(written[1])
                outcome = "not-migrated" if is_old and self._release.migrates != "never" else "wrong-version"
                break
        by = self.version_line(traced) if outcome in ("not-migrated", "wrong-version") else None
        under = f"under version {by.value}" if by else "where no file declares a version"
        reason = {
            "unknown-key": f"{self._release} has no such key",
            "unknown-plugin": f"{self._release} has no such plugin",
            "not-migrated": f"it has an older config version's name, which is not migrated {under}",
            "wrong-version": f"it has another config version's name, which is not read {under}",
        }[outcome]
        self._record.lose(traced, key, outcome, reason, by)
