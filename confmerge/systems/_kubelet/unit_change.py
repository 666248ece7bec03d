"""Hold a change to the unit that starts the kubelet to the same checks as a change to the kubelet's files."""

from __future__ import annotations

from dataclasses import replace

from ..._checks.findings import Finding
from ..._checks.systems import checks_of
from ..._host.files import Files
from ..._model.errors import UNREADABLE_FILE
from ..._writes.judge import Judge, as_shown
from ..._writes.proof import new_findings
from .._system import definition_of
from .load import KubeletLoad
from .system import KUBELET


def new_kubelet_findings(old_files: Files, new_files: Files) -> list[Finding]:
    """The faults that the kubelet has on a node's files after a change, and did not have before."""
    definition = definition_of(KUBELET)._replace(is_for_write=True)
    before, after = (KubeletLoad.of(definition, files) for files in (old_files, new_files))
    if after.record.faults and not after.are_words_certain:
        return []  # a script may name other files than the usual ones
    if after.binary == before.binary:
        after.installed = before.installed
    judge = Judge(checks_of(KubeletLoad), KubeletLoad.node_check_modules)
    fresh = new_findings(_findings(after, judge), lambda: _findings(before, judge))
    # Files that did not load were not checked, so their faults may be old. Without a unit or a
    # `kubelet-arg`, the only fault is that there was nothing to load.
    may_be_old = bool(before.record.faults and (before.service or before.words))
    # A root with neither the kubelet nor its files holds only a part of the node.
    is_partial = not (old_files.root is None or before.binary or before.file_trees)
    return [
        replace(found, severity="warning")
        if found.severity == "error" and (may_be_old or (is_partial and found.code == UNREADABLE_FILE))
        else found
        for found in fresh
    ]


def _findings(load: KubeletLoad, judge: Judge) -> list[Finding]:
    return [*as_shown(judge.with_advice(judge.findings(load), load), load), *judge.node_findings(load)]
