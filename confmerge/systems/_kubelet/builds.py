"""What each version of the kubelet has: its keys with their types and defaults, its flags and its gates.

The facts lie in the tables of `recorded/`, which tests/record_kubelet.py writes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any, Literal

from ..._model.errors import ArgumentError
from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from .._key_types import KeyType, table_rows

Table = Literal["keys", "flags", "gates"]

# What follows the numbers is a pre-release, a vendor's mark or a package's revision: -rc.1, +k3s1, -1.1.
_VERSION = r"(?:Kubernetes +)?v?1\.([0-9]{1,4})(?:(\.[0-9]{1,6})(?:[-+~]\S+)?|[-+~]\S*)?"
_SWITCH_TYPES = ("bool", "version")


class Flag(NamedTuple):
    """One flag of the kubelet's command line."""

    type: str  # pflag's name for the type, such as "bool", "int32", "strings" or "mapStringString"
    key: Key | None  # the config key that the flag sets; None for a flag such as --kubeconfig

    @property
    def is_switch(self) -> bool:
        """Whether the flag takes no following word (pflag's `NoOptDefVal`)."""
        return self.type in _SWITCH_TYPES


class Gate(NamedTuple):
    """One feature gate."""

    default: bool
    is_locked: bool = False  # the kubelet refuses any value but the default
    needs: tuple[str, ...] = ()  # the gates that must be on if this gate is
    stage: str = ""  # "alpha" or "beta" if AllAlpha or AllBeta sets this gate


class KubeletBuild:
    """One kubelet, as the tables record its minor version. Each part is worked out on first use."""

    def __init__(self, version: str, minor: int) -> None:
        self.version = version  # as it is shown: "1.34.3" or "1.34"
        self.minor = minor

    def __str__(self) -> str:
        return f"kubelet {self.version}"

    def __repr__(self) -> str:
        return f"<{self}>"

    @property
    def is_recorded(self) -> bool:
        """False for a version that is newer than the tables. Such a version may have more keys."""
        return self.minor <= recorded_minors()[-1]

    @property
    def is_complete(self) -> bool:
        """Whether a flag or a gate that this build lacks is sure to be refused."""
        return self.is_recorded

    def settled(self, flags: Iterable[str], gates: Mapping[str, bool]) -> KubeletBuild:
        """This build, with what its binary says of the flags and the gates that a node uses.

        A build that no binary stands behind is returned as it is.
        """
        return self

    @cached_property
    def keys(self) -> KeyType:
        """The config's keys, with Go's types and no rule about their values."""
        top = KeyType("table")
        for name, (kind, *_) in self._key_rows.items():
            *outer, last = name.split(".")
            table = top
            for part in outer:
                table = table.members[part].innermost
            table.members[last] = KeyType(kind) if "table" in kind else _plain_type(kind)
        return top

    @cached_property
    def defaults(self) -> Mapping[str, Any]:
        """What an empty main file gives, nested. A key whose default is zero, empty or unset is left out."""
        top: dict[str, Any] = {}
        for name, (_, *default) in self._key_rows.items():
            if default:
                *outer, last = name.split(".")
                table = top
                for part in outer:
                    table = table.setdefault(part, {})
                table[last] = json.loads(" ".join(default))
        return top

    @cached_property
    def flags(self) -> Mapping[str, Flag]:
        """The flags by name, hidden ones too: `--max-pods`, and a short one as `-v`."""
        return {name: _flag(*words) for name, words in self._rows("flags").items()}

    @cached_property
    def gates(self) -> Mapping[str, Gate]:
        """The feature gates by name, with AllAlpha and AllBeta."""
        return {name: _gate(*words) for name, words in self._rows("gates").items()}

    @cached_property
    def _key_rows(self) -> dict[str, list[str]]:
        return self._rows("keys")

    def _rows(self, table: Table) -> dict[str, list[str]]:
        minor = min(self.minor, recorded_minors()[-1])
        return {name: words for name, minors, words in rows_of(table) if minor in minors}


class _AnyVersion(KubeletBuild):
    def _rows(self, table: Table) -> dict[str, list[str]]:
        return {name: words for name, _, words in rows_of(table)}  # a name's newest row is its last


# A node whose version is not known needs every version's facts, and most of those are the same for all.


@cache
def _plain_type(kind: str) -> KeyType:
    """A type without a table in it, to which no member is ever added."""
    return KeyType(kind)


@cache
def _flag(kind: str, key: str = "") -> Flag:
    return Flag(kind, tuple(key.split(".")) if key else None)


@cache
def _gate(default: str, *words: str) -> Gate:
    needs = next((word.removeprefix("needs=").split(",") for word in words if word.startswith("needs=")), [])
    stage = next((word for word in words if word in ("alpha", "beta")), "")
    return Gate(default == "on", "locked" in words, tuple(needs), stage)


@cache
def recorded_minors() -> range:
    """The minor versions that the tables cover."""
    minors = [int(row.split()[0].removeprefix("1.")) for row in table_rows("_kubelet/recorded/versions.txt")]
    return range(minors[0], minors[-1] + 1)


@cache
def rows_of(table: Table) -> list[tuple[str, range, list[str]]]:
    """A table's rows, each as a name, the minor versions for which the row holds, and its other words."""
    rows = map(str.split, table_rows(f"_kubelet/recorded/{table}.txt"))
    return [(name, minors_in(versions), words) for name, versions, *words in rows]


@cache
def minors_in(versions: str) -> range:
    """Read `1.30`, `1.24-1.28` or `1.29-`."""
    first, dash, last = versions.replace("1.", "").partition("-")
    return range(int(first), int(last or recorded_minors()[-1] if dash else first) + 1)


@cache
def recorded_builds() -> list[KubeletBuild]:
    """One build for each minor version, oldest first."""
    return [KubeletBuild(f"1.{minor}", minor) for minor in recorded_minors()]


@cache
def any_version() -> KubeletBuild:
    """A build with every key, flag and gate that some version has. The newest meaning of a name wins."""
    newest = recorded_builds()[-1]
    return _AnyVersion(newest.version, newest.minor)


def named_build(text: str) -> KubeletBuild:
    """Read `1.34`, `v1.34.3`, `v1.33.4+k3s1`, a package's `1.35.2-1.1`, or a `kubelet --version` line."""
    found = re.fullmatch(_VERSION, text.strip())
    if not found:
        help = "write a version such as 1.34, or auto, or the binary's path with a slash in it"
        raise ArgumentError(f"{text[:100]!r} is no version of the kubelet", help=help)
    minor, oldest = int(found[1]), recorded_minors()[0]
    if minor < oldest:
        message = f"kubelet 1.{minor} is too old: confmerge knows 1.{oldest} and later"
        raise ArgumentError(message, help=f"name 1.{oldest} or later, or leave the version out")
    return KubeletBuild(f"1.{minor}{found[2] or ''}", minor)


def known_since_until(table: Table, name: str) -> tuple[str, str | None] | None:
    """The first version that has a key, a flag or a gate, and the version that removed it, if any did.

    None if no version has the name. A key's parts are joined with dots, without the indexes of lists.
    """
    minors = _minors_by_name(table).get(name)
    if not minors:
        return None
    return f"1.{minors[0]}", f"1.{minors[-1] + 1}" if minors[-1] + 1 in recorded_minors() else None


@cache
def _minors_by_name(table: Table) -> dict[str, list[int]]:
    by_name: dict[str, list[int]] = {}
    for name, minors, _ in rows_of(table):
        by_name.setdefault(name, []).extend(minors)
    return by_name
