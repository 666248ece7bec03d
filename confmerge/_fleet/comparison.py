"""`compare`, and its result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._checks.known_codes import codes_to_ignore
from .._doctor.diagnosis import doctor
from .._doctor.report import Diagnosis, report_of_failure
from .._host.files import STDIN, Files, StrPath, unreadable
from .._host.lines import is_folder, lines_of
from .._model.display import counted, short_repr
from .._model.errors import ArgumentError, ConfigError, Origin, Related
from .._model.redactor import Redactor
from .._model.sources import watching_sources
from .._model.upgrades import UpgradeLike, release_text, upgrade_targets
from ..containerd._facts.distros import DistroName
from ..containerd._node.builds import AUTO, build_for
from ..systems._kubelet.installed import kubelet_build
from .fleet import Fleet
from .logs import LogReader, UnreadLines
from .reports import NoReportError, node_report, target_of


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`, as the plain data of its JSON.

    `groups` has the equal nodes, the largest group first, and `findings` each finding once. `upgrades` says
    which nodes each upgrade breaks, and `unread` names the lines that gave no report.

    >>> from confmerge import compare
    >>> compare(["host"], release="2.1").groups
    [{'nodes': ['host'], 'differences': []}]
    """

    groups: list[dict[str, Any]]
    findings: list[dict[str, Any]]
    upgrades: list[dict[str, Any]]
    unread: list[dict[str, Any]]

    def __repr__(self) -> str:
        nodes = sum(len(group["nodes"]) for group in self.groups)
        return short_repr(self, f"of {counted(nodes, 'node')} in {counted(len(self.groups), 'group')}")

    @property
    def is_uniform(self) -> bool:
        """Whether the nodes are known to be equal: each line was read, and each node compared and judged."""
        is_one_group = len(self.groups) == 1 and not self.groups[0]["differences"]
        return is_one_group and not self.unread and not any(one["not_judged"] for one in self.upgrades)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return dict(vars(self))


def compare(
    nodes: Iterable[StrPath | Diagnosis],
    release: StrPath | None = None,
    upgrade_to: UpgradeLike | None = None,
    *,
    kubelet: StrPath | None = None,
    distro: DistroName | None = None,
    ignore: Iterable[str] = (),
) -> Comparison:
    """Group the nodes that are equal in effect, say what sets each group apart, and give each finding once.

    Each of `nodes` is a root folder, a file of `doctor`'s reports, `"-"` for standard input, or a
    `Diagnosis`. The other arguments are `doctor`'s, for the root folders. A report tells what `upgrade_to`
    breaks only if it was made for that upgrade.

    >>> compare(["host"], release="2.1").is_uniform
    True
    """
    ignored = codes_to_ignore(ignore)
    targets = upgrade_targets(("containerd", "kubelet"), upgrade_to)
    for versions in (targets, {"containerd": release, "kubelet": kubelet}):
        _refuse_bad_versions(versions.get("containerd"), versions.get("kubelet"))
    upgrades = [f"{program}={version}" for program, version in targets.items()]
    examine = partial(doctor, release=release, upgrade_to=upgrades, kubelet=kubelet, distro=distro)
    fleet = Fleet(target_of(targets), ignored)
    for number, node in enumerate([nodes] if isinstance(nodes, (str, os.PathLike)) else nodes, 1):
        if isinstance(node, Diagnosis):
            _add_data(fleet, node.to_dict(), node.node.get("root") or f"<diagnosis {number}>")
        elif (path := os.fspath(node)) != "-" and is_folder(path):
            _add_data(fleet, _report_of_root(path, examine), path)
        else:
            _add_file(fleet, path, STDIN if path == "-" else path)
    comparison = Comparison(*fleet.finish(), fleet.unread)
    if not comparison.groups:
        help = "give root folders, or the output of `confmerge doctor --format jsonl`"
        count = sum(lines["count"] for lines in fleet.unread)
        message = "there is no report to compare" + (
            f", and {counted(count, 'line')} gave none" if count else ""
        )
        related = [Related(Origin(lines["file"], lines["line"]), why_unread(lines)) for lines in fleet.unread]
        raise ConfigError(message, help=help, related=related)
    return comparison


def why_unread(lines: dict[str, Any]) -> str:
    """An entry of `Comparison.unread` for a person: whose lines they are, how many, and what is wrong."""
    about = [f"{kind} {lines[kind]}" for kind in ("node", "pod") if lines[kind]]
    if lines["count"] > 1:
        about.append(counted(lines["count"], "line"))
    return f"{lines['reason']} ({', '.join(about)})" if about else str(lines["reason"])


def _refuse_bad_versions(containerd: StrPath | None, kubelet: StrPath | None) -> None:
    """A mistyped version is the caller's error, and no fault of each node. `auto` and paths are a node's."""
    if containerd is not None and (text := release_text(containerd)) != AUTO and "/" not in text:
        build_for(text, Files())
    if kubelet is not None and (text := release_text(kubelet)) != AUTO and "/" not in text:
        kubelet_build(text, Files(), None)


def _report_of_root(root: str, examine: Callable[[str], Diagnosis]) -> Any:
    """A root's report as `doctor` prints it. Its files are watched here, so that no caller keeps them all."""
    with watching_sources() as sources:
        try:
            diagnosis = examine(root)
        except ConfigError as error:
            diagnosis = report_of_failure(root, error)
    data = Redactor(sources).data(diagnosis.to_dict())
    data["node"]["root"] = root
    return data


def _add_data(fleet: Fleet, data: Any, place: str) -> None:
    try:
        fleet.add(node_report(data, place))
    except NoReportError as error:
        raise ArgumentError(f"this is no report: {error}", Origin(place)) from None


def _add_file(fleet: Fleet, path: str, name: str) -> None:
    is_empty = True
    try:
        for found in LogReader(name).read(lines_of(path)):
            is_empty = False
            if isinstance(found, UnreadLines):
                fleet.add_unread(name, found)
            else:
                fleet.add(found)
    except OSError as error:
        refusal = unreadable(name, error)
        refusal.help = "give a root folder, a file of reports, or - for standard input"
        raise refusal from None
    if is_empty:  # most likely `doctor > FILE` has failed, and its node must not go missing
        fleet.add_unread(name, UnreadLines(1, 0, "", "the file has no report"))
