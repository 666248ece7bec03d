"""One verdict for an upgrade: what would stop, be lost, be removed, or pull from elsewhere."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._base.errors import Origin, Related
from ..._report.changes import ENDPOINTS, Change
from ..._report.codes import finding
from ..._report.findings import Finding, with_source_lines
from .._diff import changes_between
from .._load.prediction import Prediction
from .._registries.endpoints import Registries
from .check import findings_of
from .ignored_settings import SETTING_CODES

# These say that a line has no effect, which is the upgrade's doing only if the line has one now.
_WITHOUT_EFFECT = {*SETTING_CODES, "unknown-runc-option", "stale-generated-file"}


def upgrade_findings(
    before: Prediction, after: Prediction, ignored: Collection[str] = (), show_secrets: bool = False
) -> list[Finding]:
    """The later release's errors, its new warnings, and the losses that none of those explains."""
    both_load = not (before.record.faults or after.record.faults)
    changes = changes_between(before, after, is_upgrade=True) if both_load else []
    losses = list(map(_loss, filter(_is_loss, changes)))
    lost_lines = {found.origin.short for found in losses}
    known = {(found.code, found.origin) for found in findings_of([before])}
    findings = []
    for found in findings_of([after], show_secrets=show_secrets):
        is_new = (found.code, found.origin) not in known
        if found.code == "cri-disabled" and not before.cri_disabled_by:
            findings.append(replace(found, severity="error"))
        elif found.code in _WITHOUT_EFFECT:
            if found.severity != "note" and lost_lines & _lines(found):
                findings.append(found)
        elif found.severity == "error" or (found.severity == "warning" and is_new):
            findings.append(found)
    explained = {line for found in findings for line in _lines(found)}
    more = [found for found in losses if found.origin.short not in explained]
    more += (_elsewhere(one, before, after) for one in changes if _is_elsewhere(one))
    more = [replace(found, releases=(after.release.name,)) for found in more]
    findings += with_source_lines(more, [*before.record.sources, *after.record.sources], show_secrets)
    return [found for found in findings if found.code not in ignored]


def _lines(found: Finding) -> set[str]:
    return {origin.short for origin in (found.origin, *(line.origin for line in found.related))}


def _is_loss(change: Change) -> bool:
    """A list that only gains items loses nothing."""
    is_list = isinstance(change.before, list) and isinstance(change.after, list)
    return change.group == "lost" and not (is_list and all(item in change.after for item in change.before))


def _is_elsewhere(change: Change) -> bool:
    """To try one endpoint twice, as 1.x may, changes no pull's outcome."""
    return change.group == ENDPOINTS and not _only_repeats(change.before, change.after)


def _only_repeats(old: list[str], new: list[str]) -> bool:
    return old != new and list(dict.fromkeys(old)) == list(dict.fromkeys(new))


def _loss(change: Change) -> Finding:
    message = f"{change.key} is in effect now, and would be lost" + f": {change.reason}" * bool(change.reason)
    help = "`confmerge diff --from RELEASE --to RELEASE` shows what takes its place"
    return finding(
        "lost-on-upgrade", change.before_origin or Origin("<built-in>"), message, help, by="upgrade"
    )


def _elsewhere(change: Change, before: Prediction, after: Prediction) -> Finding:
    lines = [origin for origin in (change.before_origin, change.after_origin) if origin and origin.line]
    old, new = (", ".join(endpoints) or "nowhere" for endpoints in (change.before, change.after))
    registry = "any other registry" if change.key == "_default" else change.key
    help = "`confmerge registry resolve IMAGE --containerd RELEASE` says why"
    if (now := Registries(before)).is_legacy and now.tls and not Registries(after).tls:
        help = "run `confmerge registry migrate` before the upgrade, since 2.x takes TLS only from hosts.toml"
    return finding(
        "pulls-elsewhere",
        lines[0] if lines else Origin(before.main, 1, 1),
        f"pulls for {registry} go to {old} now, and would go to {new}"
        + f": {change.reason}" * bool(change.reason),
        help,
        [Related(origin, "would be used") for origin in lines[1:] if origin != lines[0]],
        by="upgrade",
    )
