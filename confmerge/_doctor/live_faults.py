"""The faults that a live node reports, and how they join those that its files predict."""

from __future__ import annotations

from .._checks.findings import Finding
from .._checks.shared_codes import SERVICE_DOWN
from .._model.codes import Code
from .._model.errors import Related
from .._model.frozen import replace
from .attaching import CNI_NOT_READY

CRI_NOT_READY = Code(
    "cri-not-ready",
    "error",
    "The running containerd or CRI-O says that `RuntimeReady` or `NetworkReady` is false, so the kubelet "
    "starts no pod, or only those on the host's network. The message has the runtime's reason.",
)
PODS_FAILING = Code(
    "pods-failing",
    "error",
    "On a live node, every new pod fails: its sandbox or its containers cannot be made, or the kubelet "
    "rejects it. The message has the cause from the journal. If the pod itself may be at fault, the finding "
    "is a note, or a warning if no other pod runs.",
)


def without_repeats(findings: list[Finding]) -> list[Finding]:
    """Fold each error that the node has reported into the predicted error for the same fault, if any.

    The predicted one stays, since it has the better help. Do this last: an error that is ignored, or
    that is weighed down to a warning, must not hide what the node says.
    """
    live_codes = SERVICE_DOWN, CRI_NOT_READY, PODS_FAILING
    kept = list(findings)
    for live in (found for found in findings if found.code in live_codes and found.severity == "error"):
        predicted = [found for found in kept if found.severity == "error" and found.code not in live_codes]
        same = [found for found in predicted if _is_same_fault(found, live)]
        if same:
            closest = min(same, key=lambda found: found.origin != live.origin)
            kept[kept.index(closest)] = with_evidence(closest, live)
            kept.remove(live)
    return kept


def _is_same_fault(predicted: Finding, live: Finding) -> bool:
    if (predicted.code, live.code) == (CNI_NOT_READY, CRI_NOT_READY):
        return True
    if live.code != SERVICE_DOWN and live.file.endswith(".service"):
        return False  # the unit only stands in for a line that was not found
    places = [predicted.origin, *(line.origin for line in predicted.related)]
    return any(place.file == live.file and live.line in (None, place.line) for place in places)


def with_evidence(cause: Finding, effect: Finding) -> Finding:
    return replace(cause, related=(Related(effect.origin, effect.message), *cause.related, *effect.related))
