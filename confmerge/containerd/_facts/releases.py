"""The behaviour of each containerd release, as data, and the parsing of release names."""

from __future__ import annotations

import re
import warnings
from functools import cache
from typing import Any, Literal

from ..._model.errors import ArgumentError
from ..._model.tuples import NamedTuple

Number = tuple[int, ...]

# One release to represent each minor version, oldest first. keys.txt records their keys and defaults.
RECORDED = ("1.6.39", "1.7.34", "2.0.11", "2.1.9", "2.2.7", "2.3.4", "2.4.0")
# 2.4.0 dropped keys after its last release candidate, so its pre-releases count as a release of their
# own. That release has a patch number below 0, and is written `2.4.pre` in a range of releases.
PRERELEASE = "2.4.0-beta"
_PRERELEASE_PATCH = -1


class Release(NamedTuple):
    """A release's name and number, and the traits in which its handling of configs differs from others'."""

    name: str
    number: Number
    highest_version: int  # the newest config version that it reads
    starting_version: int  # the merged config version before the first file
    migrates: Literal["never", "after-merging", "each-file"]
    merges_plugin_tables: bool  # if false, the last file's table for a plugin replaces the earlier ones
    merges_free_keys: bool  # if false, declaring one runtime removes the built-in runtimes
    drops_repeated_names: bool  # in disabled_plugins and required_plugins
    ignores_letter_case: bool
    dumps_unread_tables: bool
    dumps_empty_maps: bool
    plugin_name_pattern: str  # what a plugin's name must match, from config version 2 on
    checks_table_names: bool  # whether the pattern applies to plugin tables, or only to the plugin lists
    accepts_bom: bool
    accepted_toml_1_1: tuple[str, ...]
    coercions: tuple[str, ...]  # the values of a wrong type that its TOML decoder accepts
    proxy_types: tuple[str, ...]
    missing_runc_options: tuple[str, ...]
    globs_from_working_directory: bool = False
    accepts_brackets_in_headers: bool = True
    refuses_unknown_version: bool = True
    refuses_version_above_first: bool = False
    migration_keeps_streaming_keys: bool = True  # if false, it keeps only disable_tcp_service
    migration_keeps_new_runtime_keys: bool = True  # if false, the old CRI table replaces them all
    migration_fills_config_path: bool = False  # whether an empty config_path gets the default
    reads_server_tables: bool = True  # [grpc], [ttrpc], [metrics] and [debug]'s socket
    obeys_tracing_keys: bool = True  # if false, only the OTEL_* environment variables set up tracing

    def __str__(self) -> str:
        return f"containerd {self.name}"


# Each row sets traits for a range of releases, and a later row overrides an earlier one.
_TRAITS: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        "-1.7",
        {
            "highest_version": 2,
            "starting_version": 1,
            "migrates": "never",
            "merges_plugin_tables": False,
            "merges_free_keys": False,
            "drops_repeated_names": False,
            "ignores_letter_case": False,
            "dumps_unread_tables": False,
            "dumps_empty_maps": True,
            "plugin_name_pattern": r"([^.]*\.){3}",
            "checks_table_names": True,
            "accepts_bom": True,
            "accepts_brackets_in_headers": False,
            "accepted_toml_1_1": ("a line break in an inline table",),
            "coercions": ("float zero as duration",),
            "proxy_types": ("snapshot", "content"),
            "missing_runc_options": ("TaskApiAddress", "TaskApiVersion"),
        },
    ),
    ("-1.6.28,1.7.0-1.7.15", {"globs_from_working_directory": True}),
    ("-1.6.31,1.7.0-1.7.16", {"refuses_unknown_version": False}),
    ("1.7", {"missing_runc_options": ("CriuPath", "TaskApiAddress", "TaskApiVersion")}),
    ("1.7", {"plugin_name_pattern": r"io\.containerd\..*\."}),
    ("1.7.4-1.7", {"proxy_types": ("snapshot", "content", "diff")}),
    (
        "2.0-",
        {
            "highest_version": 3,
            "starting_version": 3,
            "migrates": "after-merging",
            "merges_plugin_tables": True,
            "merges_free_keys": True,
            "drops_repeated_names": True,
            "ignores_letter_case": True,
            "dumps_unread_tables": True,
            "dumps_empty_maps": False,
            "plugin_name_pattern": r".*\.",
            "checks_table_names": False,
            "accepts_bom": False,
            "accepted_toml_1_1": ("the escape \\e",),
            "coercions": ("integer as float", "empty array as tables", "empty table as scalar"),
            "proxy_types": ("snapshot", "content", "diff", "sandbox"),
            "missing_runc_options": ("CriuPath",),
        },
    ),
    ("1.6.32-1.6,1.7.16-1.7.18,2.0-", {"obeys_tracing_keys": False}),
    ("2.0.0", {"migration_keeps_streaming_keys": False}),
    ("2.0.0-2.0.1", {"migration_keeps_new_runtime_keys": False}),
    ("2.2.0-2.2.1", {"migration_fills_config_path": True}),
    ("2.3-", {"highest_version": 4, "starting_version": 4, "migrates": "each-file"}),
    ("2.3-", {"reads_server_tables": False}),
    ("2.3.0-2.3.4", {"refuses_version_above_first": True}),
    (
        "2.4-",
        {
            "accepted_toml_1_1": ("all",),
            "coercions": (
                "integer as float",
                "empty array as tables",
                "integer as duration",
                "table as array",
            ),
        },
    ),
)

_NUMBER = r"v?([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6})(\.m|[-+~]\S+)?)?"  # .m: a modified checkout


@cache
def in_range(releases: str, number: Number) -> bool:
    """Whether a release is in a range such as `all`, `2.1`, `-1.7`, `2.0-` or `1.6.32-1.6,1.7.16-`."""
    if releases == "all":
        return True
    if "," in releases:
        return any(in_range(part, number) for part in releases.split(","))
    low, dash, high = releases.partition("-")
    first, last = _number(low), _number(high if dash else low)
    return first <= number and number[: len(last)] <= last


@cache
def _number(name: str) -> Number:
    parts = ("2.4.pre" if name == PRERELEASE else name).split(".")
    return tuple(_PRERELEASE_PATCH if part == "pre" else int(part) for part in parts if part)


def parse_release(text: str) -> Release:
    """Read `2.1`, `v2.1.5-k3s1`, `containerd://1.7.27` or a `containerd --version` line."""
    forms = rf"(?:containerd://)?{_NUMBER}", rf"containerd(?: +[A-Za-z]\S*)? +{_NUMBER}(?: .*)?"
    matches = (re.fullmatch(form, text.strip()) for form in forms if isinstance(text, str))
    found = next(filter(None, matches), None)
    if not found:
        raise ArgumentError(
            f"{text!r} does not name a containerd release",
            help="write it as 2.1, 2.1.4, containerd://1.7.27, or pass the output of `containerd --version`",
        )
    *parts, suffix = found.groups("")
    number = tuple(int(part) for part in parts if part)
    name = ".".join(map(str, number))
    same_minor = next((known for known in RECORDED if _number(known)[:2] == number[:2]), None)
    if number[:2] > _number(RECORDED[-1])[:2]:
        message = f"containerd {name} is newer than any release that confmerge knows; assuming {RECORDED[-1]}"
        warnings.warn(message, stacklevel=3)
        name = RECORDED[-1]
    elif same_minor is None:
        minors = ", ".join(known.rpartition(".")[0] for known in RECORDED)
        raise ArgumentError(f"containerd {name} is not supported", help=f"confmerge knows {minors}")
    elif len(number) == 2:
        name = same_minor
    elif PRERELEASE.startswith(f"{name}-") and re.match(r"[-~](beta|rc)", suffix):
        name = PRERELEASE
    traits: dict[str, Any] = {}
    for releases, row in _TRAITS:
        if in_range(releases, _number(name)):
            traits |= row
    return Release(name, _number(name), **traits)
