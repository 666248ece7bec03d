"""Decode traced tables into a release's types, as its TOML library does."""

import datetime
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import ConfigError
from ..keys import Key, format_key
from ..record import Record
from ..tree import Node
from .durations import format_duration, parse_duration
from .releases import Release
from .schema import Field, schema_of
from .spelling import Spelling

_SCALARS: dict[str, type] = {"string": str, "int": int, "bool": bool, "float": float}
_WANTED = {"string": "a string", "int": "an integer", "bool": "true or false", "float": "a float"}
_WANTED |= {"table": "a table", "map": "a table", "[string]": "an array of strings"}
_WANTED |= {"[table]": "an array of tables", "duration": "a duration", "nanoseconds": "a duration"}
_FOUND: dict[type, str] = {str: "a string", int: "an integer", bool: "a boolean", float: "a float"}
_FOUND |= {dict: "a table", list: "an array"}


def wrong_type(node: Node, kind: str) -> ConfigError:
    """The value stays out of the message, since it may be a credential."""
    value = node.value
    found = "a date or time" if isinstance(value, datetime.date | datetime.time) else _FOUND[type(value)]
    if kind == "float" and type(value) is int:
        help = "write it with a decimal point, as in 1.0"
    elif kind in ("int", "bool", "float") and type(value) is str:
        help = f"write {_WANTED[kind]}, without quotes"
    elif kind in _SCALARS and type(value) is dict:
        help = f"write {_WANTED[kind]}; if the key's own name has dots, put the whole name in quotes"
    elif kind == "[string]" and type(value) is str:
        help = 'put it in brackets: ["..."]'
    else:
        help = f"write {_WANTED[kind]}" + (", in quotes" if kind == "string" else "")
    message = f"{format_key(node.path)} must be {_WANTED[kind]}, not {found}"
    return ConfigError(message, node.origin, code="wrong-type", help=help)


def bad_duration(node: Node) -> ConfigError:
    help = 'write a number with a unit (ns, us, ms, s, m or h), as in "90s" or "1h30m"'
    return ConfigError(
        f"{format_key(node.path)} is not a duration", node.origin, code="bad-duration", help=help
    )


def declared_name(written: str, table: Node, by_lower_name: dict[str, str], release: Release) -> str | None:
    """The known key, if any, for which a release takes this key of a table."""
    name = by_lower_name.get(written.lower())
    if not name or release.ignores_letter_case:
        return name
    tried = (name, name.lower(), name.upper(), name[0].lower() + name[1:])
    return name if written == next((form for form in tried if form in table.value), None) else None


class Decoder:
    """Makes new tables, and never changes the ones that it is given.

    `version_line` gives the `version` that decides which names count at a node, if a file has one.
    """

    def __init__(self, release: Release, record: Record, version_line: Callable[[Node], Node | None]) -> None:
        self.version_line = version_line
        self._release = release
        self._record = record
        self.schema = schema_of(release.number)
        self.spelling = Spelling.of(release)
        self._spelt: dict[Key, Key] = {}

    def spell(self, key: Key) -> Key:
        """The release's own name for a key in any spelling."""
        if key not in self._spelt:
            self._spelt[key] = self.schema.in_own_case(self.spelling.key(key))
        return self._spelt[key]

    def file(self, tree: Node) -> Node:
        """Check what a file sets outside `plugins`, adding no defaults."""
        return self._table(tree, self.schema, {}, (), per_file=True)

    def value(
        self, node: Node, field: Field, base: Node | None, key: Key, per_file: bool = False
    ) -> Node | None:
        """Decode a value over `base`. None means that it was refused or skipped."""
        kind, value = field.kind, node.value
        if type(value) is _SCALARS.get(kind) or kind == "any":
            return node
        if type(value) is dict and kind == "table":
            start = base.value if base else {} if per_file else field.default.value
            return self._table(node, field, start, key, per_file)
        if type(value) is dict and kind == "map":
            return self._map(node, field.fields["*"], base, key, per_file)
        if kind in ("duration", "nanoseconds") and type(value) not in (dict, list):
            return self._duration(node, kind)
        coercions = self._release.coercions
        if type(value) is dict and kind == "[table]" and "table as array" in coercions:
            value = [node]
        if (
            type(value) is list
            and kind[0] == "["
            and (value or kind != "[table]" or "empty array as tables" in coercions)
        ):
            items = (self.value(item, field.item, None, (*key, at)) for at, item in enumerate(value))
            return node.holding([item for item in items if item])
        if type(value) is int and kind == "float" and "integer as float" in coercions:
            return node.holding(float(value))
        # A plugin's tables are written out again before they are decoded, and so all have headers.
        has_header = value == {} and not (per_file and node.is_inline_table)
        if has_header and kind[0] != "[" and "empty table as scalar" in coercions:
            self._record.lose(node, key, "empty-ignored", "an empty table in place of a value is skipped")
            return None
        self._record.fault(wrong_type(node, kind))
        return None

    def _table(self, node: Node, field: Field, start: dict[str, Node], key: Key, per_file: bool) -> Node:
        table, fields = dict(start), field.fields
        pairs: Iterable[tuple[str, Node]] = node.value.items()
        if not node.value.keys() <= fields.keys():
            pairs = self._known_pairs(node, field, key, per_file)
        for name, child in pairs:
            here, earlier = (*key, name), table.get(name)
            if here == ("plugins",):
                decoded = self._plugin_tables(child, earlier)
            else:
                decoded = self.value(child, fields[name], earlier, here, per_file)
            if decoded is None:
                continue
            if earlier and not earlier.is_built_in and not earlier.is_table:
                self._record.lose(
                    earlier, here, "overridden", "the key is also set in another letter case", child
                )
            table[name] = decoded
        return node.holding(table)

    def _known_pairs(self, node: Node, field: Field, key: Key, per_file: bool) -> list[tuple[str, Node]]:
        """A table's entries under their declared names, in the order that the decoder meets them."""
        pairs = []
        # A plugin's table is written out in sorted order before it is decoded.
        for written in node.value if per_file else sorted(node.value):
            if name := declared_name(written, node, field.by_lower_name, self._release):
                pairs.append((name, node.value[written]))
            else:
                self.unknown(node.value[written], (*key, written))
        return pairs

    def _plugin_tables(self, plugins: Node, earlier: Node | None) -> Node | None:
        """Plugins are decoded after the merge. Until then, only their shape matters."""
        tables = dict(plugins.value) if plugins.is_table else {}
        must_be_tables = [plugins, *([] if self._release.merges_plugin_tables else tables.values())]
        misfits = [node for node in must_be_tables if not node.is_table]
        for node in misfits:
            self._record.fault(wrong_type(node, "table"))
        for name, table in earlier.value.items() if earlier else ():
            if tables.setdefault(name, table) is not table:
                self._record.lose(
                    table, ("plugins", name), "replaced", "its table was replaced whole", tables[name]
                )
        return None if misfits else plugins.holding(tables)

    def _map(self, node: Node, item: Field, base: Node | None, key: Key, per_file: bool) -> Node:
        entries = dict(base.value) if base and self._release.merges_free_keys else {}
        for name, child in node.value.items():
            earlier = entries.get(name)
            decoded = self.value(child, item, earlier, (*key, name), per_file)
            if decoded and earlier and not earlier.is_built_in and item.kind != "table":
                reason = "the key is also set in a table of another letter case"
                self._record.lose(earlier, (*key, name), "overridden", reason, child)
            if decoded or child.value == {}:  # a skipped table still makes its entry
                entries[name] = decoded or earlier or child.holding(item.default.value)
        return node.holding(entries)

    def _duration(self, node: Node, kind: str) -> Node | None:
        value: Any = node.value
        coercions = self._release.coercions
        nanoseconds = parse_duration(value) if type(value) is str else None
        if type(value) is int and (value == 0 or kind == "nanoseconds" or "integer as duration" in coercions):
            nanoseconds = value
        if (
            type(value) is float
            and value == 0
            and kind == "duration"
            and "float zero as duration" in coercions
        ):
            nanoseconds = 0
        if nanoseconds is None:
            self._record.fault(bad_duration(node))
            return None
        return node.holding(format_duration(nanoseconds))

    def unknown(self, node: Node, key: Key, outcome: str = "unknown-key") -> None:
        """Record a key or plugin that the release does not read, and whether another spelling would do."""
        keys = [key, *(below for below, _ in node.settings(key))] if node.is_table else [key]
        for written in keys:
            # A key that is merely newer than this release, as bin_dirs is than 2.0, is not misnamed.
            is_misnamed = self.spelling._replace(has_bin_dirs=True).key(written) != written
            if is_misnamed and self.schema.find(*self.spelling.key(written)):
                is_old = Spelling(2).key(written) == written or "." not in str(written[1])
                outcome = "not-migrated" if is_old and self._release.migrates != "never" else "wrong-version"
                break
        by = self.version_line(node) if outcome in ("not-migrated", "wrong-version") else None
        under = f"under version {by.value}" if by else "where no file declares a version"
        reason = {
            "unknown-key": f"{self._release} has no such key",
            "unknown-plugin": f"{self._release} has no such plugin",
            "not-migrated": f"it has an older config version's name, which is not migrated {under}",
            "wrong-version": f"it has another config version's name, which is not read {under}",
        }[outcome]
        self._record.lose(node, key, outcome, reason, by)
