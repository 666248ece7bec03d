"""Sort reports into groups of equal settings, and say what sets each group apart.

Two values are equal if they are the same text, or the same but for each node's own name and address. So
a mirror that runs on each node is no difference, and neither is one mirror for all that runs on one node.
Values are compared by their `repr`, which can be hashed, and in which `1` and `True` differ.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._model.credentials import redact, redact_urls
from .._model.errors import ConfigError
from .._model.keys import Key, parse_key
from .identity import Identity
from .reports import EVERY_SECTION, NodeReport, SettingName

Values = dict[SettingName, Any]


@dataclass(eq=False)
class Group:
    """The settings that some reports share.

    `entries` are those of the first report. `values` has the ones that count, with placeholders. `varied`
    names the values with a placeholder that do not stand for the same text in all of the reports.
    """

    entries: dict[SettingName, dict[str, Any]]
    values: Values
    unknown: tuple[str, ...]
    varied: set[SettingName]

    def text_of(self, name: SettingName) -> Any:
        return self.entries[name]["value"]

    def has(self, section: str) -> bool:
        return any(name[0] == section for name in self.entries)

    def knows(self, section: str) -> bool:
        if EVERY_SECTION in self.unknown:
            return section == "versions" and bool(self.entries)
        return section not in self.unknown


class Grouping:
    """Holds one report for each group, however many reports it is given."""

    def __init__(self) -> None:
        self._groups: dict[bytes, Group] = {}
        # For each value of a group's first report that has a placeholder: its text, and what became of it.
        self._replaced: dict[tuple[SettingName, str], Any] = {}
        self._entries: dict[tuple[SettingName, str], tuple[SettingName, dict[str, Any]]] = {}

    def add(self, report: NodeReport, identity: Identity) -> Group:
        values, replaced = {}, {}
        for name, entry in report.settings.items():
            if entry.get("as_unset") or name in identity.own_settings:
                continue
            text = entry["value"]
            value = identity.setting(name, text)
            # A text that another node has too, with another meaning, is not this node's own. A NO_PROXY
            # that lists every node would otherwise make a group of each.
            if value is not text and value != text:
                if self._replaced.get((name, repr(text)), value) == value:
                    replaced[name] = text
                else:
                    value = text
            values[name] = value
        digest = _digest(values, report.unknown)
        if group := self._groups.get(digest):
            group.varied.update(name for name, text in replaced.items() if text != group.text_of(name))
            return group
        self._replaced.update({(name, repr(text)): values[name] for name, text in replaced.items()})
        group = self._groups[digest] = self._new_group(report, values)
        return group

    def _new_group(self, report: NodeReport, values: Values) -> Group:
        """Share each entry that an earlier group has too, so that a group costs little memory of its own."""
        group = Group({}, {}, report.unknown, set())
        for own_name, own in report.settings.items():
            name, entry = self._entries.setdefault((own_name, repr(own)), (own_name, own))
            group.entries[name] = entry
            if name in values:
                group.values[name] = entry["value"] if values[name] == own["value"] else values[name]
        return group


def _digest(values: Values, unknown: tuple[str, ...]) -> bytes:
    """A short key for some settings."""
    return hashlib.sha256(repr((sorted(values.items()), unknown)).encode()).digest()


def merged(groups: Iterable[Group]) -> dict[Group, Group]:
    """Map each group to the first that equals it, now that all reports are known.

    A value with a placeholder counts as its text if another group has that text as its value. And
    credentials, which a report made with `--show-secrets` has, are hidden and so do not count.
    """
    groups = list(groups)
    plain = {(name, repr(value)) for group in groups for name, value in group.values.items()}
    firsts: dict[bytes, Group] = {}
    mapping = {}
    hidden: dict[tuple[SettingName, str], Any] = {}  # most values are in most groups, and hiding is slow
    for group in groups:
        for name, value in group.values.items():
            text = group.text_of(name)
            if value is not text and name not in group.varied and (name, repr(text)) in plain:
                value = text
            if (known_as := (name, repr(value))) not in hidden:
                hidden[known_as] = _hidden(name, value)
            group.values[name] = hidden[known_as]
        first = mapping[group] = firsts.setdefault(_digest(group.values, group.unknown), group)
        if first is not group:
            first.varied |= group.varied
            first.varied.update(name for name in group.values if group.text_of(name) != first.text_of(name))
    return mapping


def _hidden(name: SettingName, value: Any) -> Any:
    key: Key = (name[1],)
    with suppress(ConfigError):
        key = parse_key(name[1])
    if name[1].startswith("environment.") and name[1].endswith("HEADERS"):
        key = ("headers", *key)
    return redact(key, value)


def differences(groups: list[Group]) -> list[list[dict[str, Any]]]:
    """For each group, its settings that are not those of the largest group, which comes first.

    That group gets its own value for each setting in which another group differs. If the largest group does
    not know a section, the largest that does takes its place.
    """
    sections = {section for group in groups for section, _ in group.values}
    usual = {
        section: next((group for group in groups if group.knows(section)), groups[0]) for section in sections
    }
    apart: dict[Group, dict[SettingName, None]] = {group: {} for group in groups}
    for group in groups:
        names = [
            (name, other)
            for other in dict.fromkeys(usual.values())
            for name in _differing(group, other)
            if usual[name[0]] is other and group.knows(name[0])
        ]
        # A default that only one side has follows from another difference: a release, or a whole runtime.
        telling = [(name, other) for name, other in names if not _is_lone_default(name, group, other)]
        for name, other in telling or names:
            apart[group][name] = apart[other][name] = None
    return [_described(group, apart[group]) for group in groups]


def _differing(group: Group, other: Group) -> list[SettingName]:
    """The settings that only one side has, or that have two values. Most values are one shared object."""
    ours, theirs = group.values, other.values
    both = (name for name, value in ours.items() if theirs.get(name, value) is not value)
    return [
        *(ours.keys() ^ theirs.keys()),
        *(name for name in both if repr(ours[name]) != repr(theirs[name])),
    ]


def _is_lone_default(name: SettingName, *sides: Group) -> bool:
    having = [side.entries[name] for side in sides if name in side.entries]
    return name[0] != "versions" and len(having) == 1 and not having[0].get("file")


def _described(group: Group, names: Iterable[SettingName]) -> list[dict[str, Any]]:
    """The JSON of a group's differences. A section that is not known is one difference, without a key."""
    found: list[dict[str, Any]] = [
        {"section": section, "key": None, "value": None, "file": None, "line": None}
        for section in group.unknown
    ]
    for name in sorted(names, key=lambda name: (name[0] != "versions", name)):
        entry = group.entries.get(name, {})
        value = group.values[name] if name in group.varied else _hidden(name, entry.get("value"))
        place = {"file": entry.get("file"), "line": entry.get("line")}
        found.append({"section": name[0], "key": redact_urls(name[1]), "value": value, **place})
    return found
