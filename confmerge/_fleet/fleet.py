"""`Fleet`: takes reports one at a time, and keeps of each only its node's name and what it shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from .._checks.shared_codes import CANNOT_CHECK
from .._model.codes import Code, Severity
from .._model.credentials import redact_message
from .._model.errors import LIMIT_EXCEEDED
from .faults import SharedFinding, SharedFindings
from .groups import Group, Grouping, differences, merged
from .identity import Identity
from .logs import UnreadLines
from .reports import EVERY_SECTION, NodeReport, Target, node_report

REPEATED_NODE = Code(
    "repeated-node",
    "note",
    "`compare` was given one node twice, or several nodes with one hostname.",
)

_NO_VERDICT = {CANNOT_CHECK, LIMIT_EXCEEDED}
_COUNTED_ONCE = SharedFinding(
    str(REPEATED_NODE),
    "note",
    "the node is reported more than once, and is counted once; of one pod's reports, the last counts",
    "see that no other node was meant",
)
_SAME_NAME = SharedFinding(
    str(REPEATED_NODE),
    "note",
    "these reports have one hostname, and differ or come from different places, so each is counted",
    "give each node a name of its own, or leave out the older report",
)
_WITHOUT_SETTINGS = SharedFinding(
    str(CANNOT_CHECK),
    "warning",
    "the report has no settings, so only the node's versions were compared",
    "make the report with this version of confmerge",
)


@dataclass(eq=False)
class _Member:
    """One node. `source` tells it from others of its name. `findings` are by the upgrade that was judged."""

    name: str
    source: str
    place: str
    group: Group
    findings: dict[Target, tuple[SharedFinding, ...]]
    has_failed: bool
    is_repeated: bool = False

    @property
    def is_without_settings(self) -> bool:
        """Whether the report is of confmerge 0.2.0, which does not say if an upgrade was judged either."""
        return EVERY_SECTION in self.group.unknown and not self.has_failed


class Fleet:
    """`target` is the upgrade that was asked about, and `ignored` has the codes to leave out."""

    def __init__(self, target: Target, ignored: set[str]) -> None:
        self._target, self._ignored = target, ignored
        self._grouping, self._findings = Grouping(), SharedFindings()
        self._members: list[_Member] = []
        self._known: dict[tuple[object, ...], _Member] = {}
        self._pods: set[str] = set()
        self._failed_pods: dict[str, tuple[str, str]] = {}
        self._last_unread: dict[tuple[str, str], dict[str, Any]] = {}
        self.unread: list[dict[str, Any]] = []

    def add(self, report: NodeReport) -> None:
        identity = Identity(report)
        group = self._grouping.add(report, identity)
        left_out = self._ignored - _NO_VERDICT  # to ignore these does not make an upgrade pass
        kept = (found for found in report.findings if found["code"] not in left_out)
        findings = tuple(dict.fromkeys(self._findings.add(found, report.target, identity) for found in kept))
        self._pods.add(report.pod)
        self._last_unread.clear()
        # Without a name, a pod or a root of its own, nothing shows that two reports are of one node.
        has_name = report.hostname or report.pod or report.place == report.root
        who = (report.hostname, report.pod, report.root, identity.facts, None if has_name else report.place)
        member = self._known.get((who, group, report.target, findings)) or self._known.get((who,))
        if member and report.pod:  # a log: the later report replaces the earlier one
            member.is_repeated |= report.target in member.findings
            if member.group is not group:
                member.findings.clear()
            member.group, member.has_failed = group, report.has_failed
        elif member and member.group is group and member.findings.get(report.target, findings) == findings:
            member.is_repeated |= report.target in member.findings
        else:
            name = report.hostname or report.pod or report.root or report.place
            source = report.pod or report.place
            member = _Member(name, source, report.place, group, {}, report.has_failed)
            self._members.append(member)
        member.findings[report.target] = findings
        self._known[who,] = self._known[who, group, report.target, findings] = member

    def add_unread(self, file: str, lines: UnreadLines) -> None:
        """Count lines that gave no report. A run of them from one pod, for one reason, is one entry."""
        if lines.pod and lines.failure:
            self._failed_pods.setdefault(lines.pod, (f"{file}:{lines.line}", lines.failure))
        node, reason = lines.hostname or None, redact_message(lines.reason)
        last = self._last_unread.get((file, lines.pod))
        if last and (last["node"], last["reason"], last["line"] + last["count"]) == (
            node,
            reason,
            lines.line,
        ):
            last["count"] += lines.lines
            return
        entry = {"file": file, "line": lines.line, "count": lines.lines}
        self.unread.append(entry | {"pod": lines.pod or None, "node": node, "reason": reason})
        self._last_unread[file, lines.pod] = self.unread[-1]

    def finish(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]], list[dict[str, Any]]]:
        """The JSON of the groups, the findings and the upgrades."""
        self._add_failed_pods()
        namesakes = self._make_names_unique()
        upgrades = [self._verdict(target) for target in self._targets()]
        nodes_of: dict[SharedFinding, list[str]] = {}
        for member in self._members:
            for found in self._findings_of(member, member in namesakes):
                nodes_of.setdefault(found, []).append(member.name)
        order = sorted(
            nodes_of, key=lambda one: (get_args(Severity).index(one.severity), -len(nodes_of[one]))
        )
        findings = [found.to_dict(nodes_of[found]) for found in order if found.code not in self._ignored]
        return self._groups(), findings, upgrades

    def _add_failed_pods(self) -> None:
        """Add a node for each pod whose log has no report, and says that `doctor` failed."""
        for pod, (place, failure) in self._failed_pods.items():
            if pod not in self._pods:
                found = {
                    "code": str(CANNOT_CHECK),
                    "severity": "error",
                    "message": f"doctor failed: {failure}",
                }
                found["help"] = "read the pod's log"
                self.add(node_report({"node": {}, "findings": [found], "settings": None}, place, pod))

    def _make_names_unique(self) -> set[_Member]:
        """Add its pod or its place to each name that several nodes have. Return those nodes."""
        names = Counter(member.name for member in self._members)
        sources = Counter((member.name, member.source) for member in self._members)
        namesakes = {member for member in self._members if names[member.name] > 1}
        used: Counter[str] = Counter()
        for member in filter(namesakes.__contains__, self._members):
            source = member.source if sources[member.name, member.source] == 1 else member.place
            name = f"{member.name} ({source})"
            used[name] += 1  # one line may hold several reports, and one file may be given twice
            member.name = name if used[name] == 1 else f"{name} {used[name]}"
        return namesakes

    def _findings_of(self, member: _Member, has_namesake: bool) -> Iterator[SharedFinding]:
        for findings in member.findings.values():
            yield from findings
        if member.is_without_settings:
            yield _WITHOUT_SETTINGS
        if member.is_repeated:
            yield _COUNTED_ONCE
        if has_namesake:
            yield _SAME_NAME

    def _groups(self) -> list[dict[str, Any]]:
        first_of = merged(dict.fromkeys(member.group for member in self._members))
        nodes_of: dict[Group, list[str]] = {}
        for member in self._members:
            nodes_of.setdefault(first_of[member.group], []).append(member.name)
        groups = sorted(nodes_of, key=lambda group: (-len(nodes_of[group]), bool(group.unknown)))
        return [
            {"nodes": nodes_of[group], "differences": apart}
            for group, apart in zip(groups, differences(groups))
        ]

    def _targets(self) -> list[Target]:
        """The upgrade that was asked about, or else each that a report was made for."""
        if self._target:
            return [self._target]
        return list(dict.fromkeys(target for member in self._members for target in member.findings if target))

    def _verdict(self, target: Target) -> dict[str, Any]:
        """Sort the nodes by what an upgrade does to them. Only a report made for that upgrade tells."""
        verdict: dict[str, Any] = {"to": dict(target), "breaks": [], "passes": [], "not_judged": []}
        for member in self._members:
            codes = {found.code for found in member.findings.get(target, ()) if found.severity != "note"}
            lacks_kubelet = "kubelet" in verdict["to"] and not member.group.has("kubelet")
            if codes - _NO_VERDICT and not member.has_failed:
                outcome = "breaks"
            elif codes or member.has_failed or lacks_kubelet or target not in member.findings:
                outcome = "not_judged"
            else:
                outcome = "passes"
            verdict[outcome].append(member.name)
        return verdict
