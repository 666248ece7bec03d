"""Plan each command: work out the files, prove the result, and put the writes in a safe order."""

import os
from collections.abc import Mapping

from ...findings import with_source_lines
from ..checking import refuse_new_errors
from ..checks.layout import stale_finding
from ..generated import stale_file
from ..originals import at_originals
from ..ownership import header_of
from ..planning import Plan
from ..prediction import Prediction
from . import proof, staleness
from .blame import blaming_originals
from .fragments import Fragment, drop_in_content, inherit
from .installation import Contents, Installation
from .steps import ordered_writes


def install(node: Installation, name: str, fragment: Fragment, inherits: bool) -> Plan:
    path, others = node.path_for(name), node.installed(without=name)
    without = node.load(node.contents_with(others)) if others else node.base
    earlier = header_of(node.drop_ins[name]) if name in node.drop_ins else {}
    parent, inherited = inherit(fragment.source, without, earlier.get("parent")) if inherits else (None, {})
    fields = {"name": name, "parent": parent, "made_folder": node.made_folder(path)}
    content = drop_in_content(fragment.source, node.base, fields, inherited)
    contents = node.contents_with(others | {path: content})
    with blaming_originals(node, contents, fragment.source):
        after = node.load(contents).accepted()
        proof.refuse_unless_in_effect(after, path)
        proof.refuse_side_effects(without, after, path)
        if masked := staleness.masked_edit(node.current, after, path):
            stale = stale_file(node.current)
            if not stale or content != node.files.read_optional(path):
                raise masked
            # Nothing is left to install, and a restarted init container must not fail over this.
            proof.refuse_unless_in_effect(node.current, path)
            return Plan(node.files, node.current, node.current, [], [stale_finding(node.current, stale)])
        parents = [node.files.real(file) for file in without.dump.files] if inherited else []
        return _plan(node, contents, after, made_from={path: [fragment.path, *parents]})


def removal(node: Installation, name: str) -> Plan:
    path = node.path_for(name)
    contents = node.contents_with(node.installed(without=name))
    with blaming_originals(node, contents):
        after = node.load(contents).accepted()
        if name in node.drop_ins and not node.drop_ins[name].faults:
            having = node.load(node.contents_with(node.installed()))
            if not having.record.faults:
                proof.refuse_losses_on_removal(after, having, path)
        spare_folder = os.path.dirname(path) if node.made_folder(path) else None
        return _plan(node, contents, after, resumes=name not in node.drop_ins, spare_folder=spare_folder)


def sync(node: Installation) -> Plan:
    contents = node.contents_with(node.installed())
    with blaming_originals(node, contents):
        return _plan(node, contents, node.load(contents), may_lose_settings=True)


def _plan(
    node: Installation,
    contents: Contents,
    after: Prediction,
    *,
    made_from: Mapping[str, list[str | None]] = {},
    may_lose_settings: bool = False,
    resumes: bool = False,
    spare_folder: str | None = None,
) -> Plan:
    before = node.current
    warnings = with_source_lines(at_originals(refuse_new_errors(before, after), after), after.record.sources)
    writes = ordered_writes(node, contents, made_from)
    needs_generated_file = not before.release.merges_plugin_tables
    was_stale = needs_generated_file and not before.record.faults and stale_file(before) is not None
    if not may_lose_settings:
        if was_stale:
            staleness.refuse_losses_from_refreshing(before, after)
        proof.refuse_unsafe_steps(before, node.load, after, writes)
    return Plan(
        node.files,
        before,
        after,
        writes,
        warnings,
        resumes=resumes or was_stale,
        own_folders=node.folders,
        spare_folder=spare_folder if writes else None,
    )
