"""Rewrite one file in another spelling. No default is added, and each comment stays with its key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from ...._checks.shared_codes import OLD_AND_NEW_NAME
from ...._formats.render import format_value
from ...._formats.toml import TomlSource
from ...._formats.toml_edit import CANNOT_REWRITE, TomlEdit, flattened
from ...._formats.toml_positions import Layout
from ...._formats.toml_statements import KeyValue, Section, members, read_sections
from ...._model.errors import ConfigError, Related
from ...._model.keys import Key, format_key, is_under, setting_of
from ...._model.tree import Traced, same, trace
from ...._model.tuples import NamedTuple
from ..._facts.plugins import inside_plugin
from ..._facts.renames import Spelling

VERSION: Key = ("version",)


class Retired(Enum):
    """Why a line becomes a comment, in the words that the comment gives."""

    NO_SUCCESSOR = "no successor"
    UNSET = "empty, and so never applied"
    OTHER_NAME = "also set under its other name"
    NOT_IN_RELEASE = "empty, and not a key of this release"
    PRUNED = "only a default"  # leaves no comment of its own


class Rewrite(NamedTuple):
    """How to rewrite a file: the spelling of its keys, the lines to retire, and the settings to add.

    A retired line becomes a comment.
    """

    spelling: Spelling
    retire: Mapping[Key, Retired] = {}  # keys as written -> why they become comments
    add: Mapping[Key, Any] = {}  # keys in the new spelling


def settings_of(source: TomlSource) -> dict[Key, Traced]:
    """Each setting of a file but for `version`, by its key as written."""
    return {key: traced for key, traced in trace(source.data, source).settings() if key != VERSION}


def translated(source: TomlSource, how: Rewrite) -> dict[Key, Any]:
    """The settings that the rewritten file must hold. An empty table is left out if other keys fill it."""
    result: dict[Key, Any] = {}
    written_as: dict[Key, Traced] = {}
    for key, traced in settings_of(source).items():
        if key not in how.retire:
            new_key, value = how.spelling.setting(key, traced.plain())
            if not same(result.setdefault(new_key, value), value):
                raise ConfigError(
                    f"{format_key(new_key)} is set under two names, with different values",
                    traced.origin,
                    code=OLD_AND_NEW_NAME,
                    help="keep one of the two",
                    related=[Related(written_as[new_key].origin, "the other name")],
                )
            written_as[new_key] = traced
    result = {VERSION: how.spelling.version, **result, **how.add}
    tables = {key[:depth] for key in result for depth in range(len(key))}
    return {key: value for key, value in result.items() if not (value == {} and key in tables)}


def rewrite(source: TomlSource, how: Rewrite) -> str:
    """The rewritten text of a file. A byte order mark is dropped, since containerd 2.x refuses it."""
    edit, wanted = TomlEdit(source, keep_bom=False), translated(source, how)
    only_version = same(flattened(source.data) | {VERSION: how.spelling.version}, wanted)
    if only_version and not source.toml_1_1 and VERSION in source.spans:
        _, start, end = source.spans[VERSION]
        edit.replace(start, end, str(how.spelling.version))
    else:
        edit.replace_all(_Builder(source, how, wanted, keeps_dotted_keys=only_version).text())
    message = "this file cannot be rewritten safely; two of its keys may clash under their new names"
    refusal = ConfigError(message, source.origin(()), code=CANNOT_REWRITE, help="run `confmerge check` on it")
    return edit.content(wanted, refusal=refusal).decode()


class _Builder:
    """Builds the new text by moving each entry to the section of its new table.

    Sections keep the order of their first use.
    """

    def __init__(
        self, source: TomlSource, how: Rewrite, wanted: dict[Key, Any], keeps_dotted_keys: bool
    ) -> None:
        self._tree = trace(source.data, source)
        self._how = how
        self._wanted = wanted
        self._keeps_dotted_keys = keeps_dotted_keys
        # For each key or table, the number of the result's keys at or below it.
        self._wanted_under = _count_prefixes(wanted)
        kept = ((key, traced) for key, traced in settings_of(source).items() if key not in how.retire)
        # The same count, but a setting that the file has under two names counts twice.
        self._arriving_under = _count_prefixes(
            [*(how.spelling.setting(key, traced.plain())[0] for key, traced in kept), *how.add]
        )
        self._sections: dict[Key, Section] = {(): Section(())}
        self._lines: dict[Key, list[str]] = {(): []}
        self._made: set[Key] = set()  # sections that the file did not have
        self._done: set[Key] = set()  # keys that are written already
        self._pending_comments = ""  # comments whose own line is gone; they go above the next line
        old_sections, self._ending = read_sections(source)
        self._start_with_version(old_sections)
        for section in old_sections:
            self._move_section(section)
        for key, value in how.add.items():
            if key in wanted and value == {}:
                self._make(key)  # as a header, since `{}` reads as an attempt to clear the table
            elif key in wanted:
                self._emit(KeyValue(key, tomlkit.item(0)), key, format_value(value), key[:-1], Section(()))

    def text(self) -> str:
        blocks, previous_is_new = [], False
        for key, section in self._sections.items():
            header = f"{section.above}{section.indent}{section.header}{section.comment}\n" if key else ""
            if previous_is_new and not header.startswith("\n"):
                header = "\n" + header
            previous_is_new = key in self._made
            blocks.append(header + "".join(self._lines[key]))
        return "".join(blocks) + self._pending_comments + self._ending

    def _start_with_version(self, sections: list[Section]) -> None:
        """Add the version if the file has none, below any comment that is about the whole file."""
        if self._tree.find(*VERSION):
            return
        statements: list[KeyValue | Section] = [*sections[0].entries, *sections[1:]]
        first = statements[0] if statements else None
        opening = ""
        if first:
            opening, gap, first.above = first.above.rpartition("\n\n")
            opening += gap
            first.above = ("\n" if isinstance(first, Section) else "") + first.above
        self._lines[()].append(f"{opening}version = {self._how.spelling.version}\n")

    def _move_section(self, section: Section) -> None:
        """Move an old section's header and entries to their new sections."""
        table = self._how.spelling.key(section.key)
        entries = [part for entry in section.entries for part in self._split(entry)]
        places = [self._place(entry, table) for entry in entries]
        in_array = _is_in_array(table)
        array_is_retired = in_array and self._why_retired(section.key)
        is_used = (
            table in places or self._wanted.get(table) == {} or (not entries and self._wanted_under[table])
        )
        if section.key and not array_is_retired and (is_used or in_array) and table not in self._sections:
            header = section.header if table == section.key else _header(table)
            self._open(
                replace(section, key=table, header=header, above=self._take_comments() + section.above)
            )
        elif section.key:
            self._pending_comments += _comments_only(section.above) + _as_line(
                section.indent, section.comment
            )
        for entry, place in zip(entries, places):
            self._move_entry(entry, place, section)

    def _why_retired(self, key: Key) -> Retired | None:
        """Why a key, or a table or array around it, becomes a comment."""
        return next(filter(None, (self._how.retire.get(key[:depth]) for depth in range(len(key) + 1))), None)

    def _traced(self, entry: KeyValue) -> Traced:
        traced = self._tree.find(*entry.key)
        assert traced, "tomli and tomlkit read the same keys"
        return traced

    def _split(self, entry: KeyValue) -> Iterator[KeyValue]:
        """Break up an inline table if its keys move to different tables, or other keys move into it."""
        traced = self._traced(entry)
        if not isinstance(entry.item, InlineTable) or not traced.value or _is_in_array(entry.key):
            yield entry
            return
        home, inside = self._how.spelling.key(entry.key), dict(traced.settings())
        stays_whole = self._arriving_under[home] == len(inside) and all(
            (*entry.key, *key) not in self._how.retire
            and self._how.spelling.setting((*entry.key, *key), child.plain())[0] == (*home, *key)
            for key, child in inside.items()
        )
        if stays_whole:
            yield entry
        else:
            for member in members(entry):
                yield from self._split(member)

    def _place(self, entry: KeyValue, table: Key) -> Key | None:
        """The table in whose section an entry goes, or None if the entry is retired.

        A dotted key is split into a header and a plain key if tables move, since it could clash with a
        header.
        """
        if self._why_retired(entry.key):
            return None
        key = self._how.spelling.setting(entry.key, self._traced(entry).plain())[0]
        if (self._keeps_dotted_keys or _is_in_array(table)) and is_under(key, table):
            return table
        return key[:-1]

    def _move_entry(self, entry: KeyValue, place: Key | None, section: Section) -> None:
        """Write an entry in the section `place`, turn it into a comment, or keep only its comments."""
        value = self._traced(entry).plain()
        key, new_value = self._how.spelling.setting(entry.key, value)
        why = self._why_retired(entry.key)
        if place is None and why is not Retired.PRUNED:
            assert why, "only a retired key has no place"
            line = f"{inside_plugin(entry.key)} = {format_value(value)}{entry.comment}"
            self._pending_comments += f"{_comments_only(entry.above)}{entry.indent}# {why.value}: {line}\n"
        elif (
            place is None
            or key in self._done
            or key in self._how.add
            or (value == {} and self._wanted_under[key] > (key in self._wanted))
        ):
            self._pending_comments += _comments_only(entry.above) + _as_line(entry.indent, entry.comment)
        else:
            self._done.add(key)
            new_value = self._how.spelling.version if key == VERSION else new_value
            self._emit(entry, key, _value_text(entry, value, new_value), place, section)
            return
        # Keep a retired key with the lines that it stood among.
        if (table := self._how.spelling.key(section.key)) in self._lines:
            self._lines[table].append(self._take_comments())

    def _emit(self, entry: KeyValue, key: Key, value: str, place: Key, section: Section) -> None:
        """Add the line `key = value` to the section `place`, with the entry's comments and indentation."""
        above = entry.above
        if place not in self._sections:
            self._make(place, section.indent)
            above = above.lstrip("\n")
        line = f"{entry.indent}{format_key(key[len(place) :])} = {value}{entry.comment}\n"
        self._lines[place].append(self._take_comments() + above + line)

    def _make(self, table: Key, indent: str = "") -> None:
        """Start a section that the old file did not have, unless it is started already."""
        if table not in self._sections:
            self._open(Section(table, _header(table), "\n" + self._take_comments(), indent))
            self._made.add(table)

    def _open(self, section: Section) -> None:
        self._sections[section.key] = section
        self._lines[section.key] = []

    def _take_comments(self) -> str:
        comments, self._pending_comments = self._pending_comments, ""
        return comments


def _is_in_array(key: Key) -> bool:
    return setting_of(key) != key


def _count_prefixes(keys: Iterable[Key]) -> Counter[Key]:
    return Counter(key[:depth] for key in keys for depth in range(len(key) + 1))


def _header(table: Key) -> str:
    name = format_key([part for part in table if isinstance(part, str)])
    return f"[[{name}]]" if isinstance(table[-1], int) else f"[{name}]"


def _comments_only(lines: str) -> str:
    return "".join(line + "\n" for line in lines.split("\n") if line.strip())


def _as_line(indent: str, comment: str) -> str:
    return f"{indent}{comment.strip()}\n" if comment.strip() else ""


def _value_text(entry: KeyValue, value: Any, new_value: Any) -> str:
    """The text of the new value. The old text is kept if it still gives the right value and is TOML 1.0."""
    item = entry.item
    if isinstance(item, Array) and isinstance(new_value, list) and len(new_value) == len(value):
        for index, (old, new) in enumerate(zip(value, new_value)):
            if not same(old, new):
                item[index] = new  # tomlkit keeps the comments between the items
    elif not same(value, new_value):
        return format_value(new_value)
    text = item.as_string()
    return format_value(new_value) if Layout(f"key = {text}").toml_1_1 else text
