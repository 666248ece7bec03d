"""`NodeReport`: what `compare` takes from one report of `doctor`, once its shape has been checked."""

from __future__ import annotations

from typing import Any, get_args

from .._doctor.in_effect.sections import versions_in
from .._model.codes import Severity
from .._model.tuples import NamedTuple

SettingName = tuple[str, str]  # a section, and a key in it
Target = tuple[tuple[str, str], ...]  # each program of an upgrade, with its release; empty for no upgrade
EVERY_SECTION = "settings"

_SCALARS = (str, int, float, bool, type(None))
_TEXT, _NUMBER = (str, type(None)), (int, type(None))


class NoReportError(Exception):
    """Why some JSON is no report. The text never quotes the JSON, which may hold a credential."""


class NodeReport(NamedTuple):
    """One report. `place` is where it was read, and `pod` the pod whose log held it.

    `unknown` has the sections that are not known, or `EVERY_SECTION`. With `has_failed`, `doctor` gave up.
    """

    place: str
    pod: str
    hostname: str
    addresses: list[str]
    root: str
    target: Target
    findings: list[dict[str, Any]]
    settings: dict[SettingName, dict[str, Any]]
    unknown: tuple[str, ...]
    has_failed: bool


def target_of(upgrades: dict[str, str]) -> Target:
    """An upgrade in one spelling, in which `v2.2` and `containerd://2.2` are `2.2`."""
    plain = {
        name: release.removeprefix("containerd://").removeprefix("v") for name, release in upgrades.items()
    }
    return tuple(sorted(plain.items()))


def node_report(data: Any, place: str, pod: str = "") -> NodeReport:
    """Check the JSON of a report. A report of confmerge 0.2.0 has only `node` and `findings`."""
    _need(isinstance(data, dict) and isinstance(data.get("node"), dict), "it has no table `node`")
    node, findings, upgrades = data["node"], data.get("findings"), data.get("upgrade_to") or {}
    texts = ("hostname", "root", "runtime", "release", "kubelet_version", "distro")
    _need(
        all(isinstance(node.get(name), _TEXT) for name in texts), "a name or version in `node` is no string"
    )
    addresses = node.get("addresses", [])
    is_list = isinstance(addresses, list) and all(isinstance(address, str) for address in addresses)
    _need(is_list, "`node.addresses` is no list of strings")
    _need(isinstance(findings, list) and all(map(_is_finding, findings)), "`findings` is no list of findings")
    is_upgrade = isinstance(upgrades, dict) and all(isinstance(text, str) for text in upgrades.values())
    _need(is_upgrade, "`upgrade_to` is no table of releases")
    sections = data.get("settings")
    has_failed = "settings" in data and sections is None
    if not sections:
        sections = {"versions": [] if has_failed else versions_in(node), EVERY_SECTION: None}
    _need(isinstance(sections, dict), "`settings` is no table")
    settings = {}
    for section, entries in sections.items():
        is_section = entries is None or (isinstance(entries, list) and all(map(_is_setting, entries)))
        _need(is_section, "a section of `settings` is no list of settings")
        settings.update({(section, entry["key"]): entry for entry in entries or ()})
    unknown = tuple(sorted(section for section, entries in sections.items() if entries is None))
    hostname, root = node.get("hostname") or "", node.get("root") or ""
    return NodeReport(
        place, pod, hostname, addresses, root, target_of(upgrades), findings, settings, unknown, has_failed
    )


def _need(holds: bool, why_not: str) -> None:
    if not holds:
        raise NoReportError(why_not)


def _has_place(data: dict[str, Any]) -> bool:
    return isinstance(data.get("file"), _TEXT) and isinstance(data.get("line"), _NUMBER)


def _is_finding(data: Any) -> bool:
    return (
        isinstance(data, dict)
        and isinstance(data.get("code"), str)
        and isinstance(data.get("message"), str)
        and isinstance(data.get("help"), _TEXT)
        and data.get("severity") in get_args(Severity)
        and _has_place(data)
    )


def _is_setting(data: Any) -> bool:
    if not (isinstance(data, dict) and isinstance(data.get("key"), str) and "value" in data):
        return False
    items = data["value"] if isinstance(data["value"], list) else [data["value"]]
    return all(isinstance(item, _SCALARS) for item in items) and _has_place(data)
