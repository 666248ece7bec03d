"""One verdict for an upgrade: what would stop, be lost, be removed, or pull from elsewhere."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._load.changes import ENDPOINTS, Change
from ..._model.codes import Code, Tag
from ..._model.errors import Origin, Related
from ..._model.frozen import replace
from .._diff import changes_between
from .._load.acted_on import tracing_lines
from .._load.load import ContainerdLoad
from .._registries.endpoints import Registries
from .names import CRI_DISABLED
from .upgrade_context import Upgrade
from .upgrade_help import MOVE_TLS, UpgradeHelp

LOST_ON_UPGRADE = Code(
    "lost-on-upgrade",
    "warning",
    "A setting that is in effect now would have no effect on the later release.",
    tags=[Tag.OF_UPGRADE],
)
PULLS_ELSEWHERE = Code(
    "pulls-elsewhere",
    "warning",
    "On the later release, a registry's endpoints, their order or their TLS settings change.",
    tags=[Tag.OF_UPGRADE],
)


@check(LOST_ON_UPGRADE, PULLS_ELSEWHERE)
def check_upgrade(upgrade: Upgrade) -> list[Finding]:
    """The later release's errors and new warnings, then any other lost settings and changed endpoints."""
    before, after = upgrade.before, upgrade.after
    both_load = not (before.record.faults or after.record.faults)
    changes = changes_between(before, after, is_upgrade=True) if both_load else []
    losses = [change for change in changes if change.group == "lost"]
    lost_lines = {change.before_origin.short for change in losses if change.before_origin}
    if both_load:
        # A release may accept the tracing keys and not obey them, so a dump does not show their loss.
        lost_lines |= tracing_lines(before) - tracing_lines(after)
    helps = UpgradeHelp(before, after)
    findings = []
    for found, earlier in _paired(upgrade.found_after, upgrade.found_before):
        if found.code == CRI_DISABLED and not before.cri_disabled_by:
            found, earlier = replace(found, severity="error"), None
        if found.severity == "error" or found.code in Tag.NOT_JUDGED:
            is_reported = True
        elif found.code in Tag.NO_EFFECT:
            # A line without effect counts against the upgrade only if it has an effect now.
            is_reported = found.severity == "warning" and bool(lost_lines & _lines(found))
        else:
            is_reported = found.severity == "warning" and not earlier
        if is_reported:
            # If the running release has the fault too, its help applies, since it can be followed now.
            help = earlier.help if earlier and found.code not in Tag.NO_EFFECT else helps.of(found)
            findings.append(replace(found, help=help))
    explained = {line for found in findings for line in _lines(found)}
    more = [_loss(change, helps) for change in losses]
    more = [found for found in more if found.origin.short not in explained]
    more += (_elsewhere(change, before, after) for change in changes if _is_elsewhere(change))
    return findings + more


def _paired(later: list[Finding], earlier: list[Finding]) -> Iterator[tuple[Finding, Finding | None]]:
    """Each later finding, with the earlier error or warning that is the same fault, if there is one.

    A message may name its release, so the same code at the same place is enough for a pair. There may be
    two faults at one place, so equal messages pair first, and no earlier finding pairs twice.
    """
    unpaired: dict[tuple[str, Origin], dict[str, Finding]] = {}
    for found in earlier:
        if found.severity != "note":
            unpaired.setdefault((found.code, found.origin), {})[found.message] = found
    equal = [unpaired.get((found.code, found.origin), {}).pop(found.message, None) for found in later]
    for found, same_fault in zip(later, equal):
        if not same_fault and (others := unpaired.get((found.code, found.origin))):
            _, same_fault = others.popitem()
        yield found, same_fault


def _lines(found: Finding) -> set[str]:
    """The finding's own line and its related lines, each as FILE:LINE."""
    return {origin.short for origin in (found.origin, *(line.origin for line in found.related))}


def _is_elsewhere(change: Change) -> bool:
    """Whether a change sends pulls to other endpoints. Trying one endpoint twice, as 1.x may, does not."""
    return change.group == ENDPOINTS and not _only_repeats(change.before, change.after)


def _only_repeats(old: list[str], new: list[str]) -> bool:
    return old != new and list(dict.fromkeys(old)) == list(dict.fromkeys(new))


def _with_reason(message: str, change: Change) -> str:
    return f"{message}: {change.reason}" if change.reason else message


def _loss(change: Change, helps: UpgradeHelp) -> Finding:
    message = _with_reason(f"{change.key} is in effect now, and would be lost", change)
    origin = change.before_origin or Origin("<built-in>")
    return finding(LOST_ON_UPGRADE, origin, message, helps.of_loss(origin))


def _elsewhere(change: Change, before: ContainerdLoad, after: ContainerdLoad) -> Finding:
    lines = [origin for origin in (change.before_origin, change.after_origin) if origin and origin.line]
    old, new = (", ".join(endpoints) or "nowhere" for endpoints in (change.before, change.after))
    registry = "any other registry" if change.key == "_default" else change.key
    help = "`confmerge registry resolve IMAGE --containerd RELEASE` says why"
    if (now := Registries(before)).is_legacy and now.tls and not Registries(after).tls:
        help = MOVE_TLS
    return finding(
        PULLS_ELSEWHERE,
        lines[0] if lines else Origin(before.main, 1, 1),
        _with_reason(f"pulls for {registry} go to {old} now, and would go to {new}", change),
        help,
        [Related(origin, "would be used") for origin in lines[1:] if origin != lines[0]],
    )
