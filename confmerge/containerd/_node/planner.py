"""Plan each command: work out the files, prove the result, and put the writes in a safe order."""

from __future__ import annotations

import os

from ..._base.errors import ConfigError
from ..._base.sources import Source
from ..._host.writing import Write
from ..._install.blame import at_fragment, blaming
from ..._install.marks import header_of
from ..._install.plan import Plan
from ..._install.proof import refuse_new_errors
from ..._report.findings import with_source_lines
from .._check.check import CheckedLoad, remaining_faults
from .._check.files import stale_finding
from .._generated.originals import Originals, at_originals
from .._generated.shared_tables import stale_file
from .._load.prediction import Prediction
from . import proof, staleness
from .blame import originals_of
from .fragments import Fragment, drop_in_content, inherit
from .needs import newly_missing
from .state import Contents, NodeState
from .write_order import MadeFrom, ordered_writes


def install(node: NodeState, name: str, fragment: Fragment, inherits: bool) -> Plan:
    node.refuse_unprovable()
    path, others = node.path_for(name), node.installed(without=name)
    without = node.load(node.contents_with(others)) if others else node.base
    earlier = header_of(node.drop_ins[name]) if name in node.drop_ins else {}
    parent, inherited = inherit(fragment.source, without, earlier.get("parent")) if inherits else (None, {})
    fields = {"name": name, "parent": parent, "made_folder": node.made_folder(path)}
    content = drop_in_content(fragment.source, node.base, fields, inherited)
    contents = node.contents_with(others | {path: content})
    with blaming(originals_of(node, contents, fragment.source)):
        after = node.load(contents).accepted()
        proof.refuse_unless_in_effect(after, path)
        proof.refuse_side_effects(without, after, path)
        if masked := staleness.masked_edit(node.current, after, path):
            stale = stale_file(node.current)
            if not stale or content != node.files.read_optional(path):
                raise masked
            # Nothing is left to install, and a restarted init container must not fail over this.
            proof.refuse_unless_in_effect(node.current, path)
            return _no_change(node, stale)
        parents = [node.files.real(file) for file in without.dump.files] if inherited else []
        plan = _plan(node, contents, after, made_from={path: [fragment.path, *parents]})
        plan.warnings += proof.upgrade_warnings(after, path) + newly_missing(without, after)
        if plan.warnings and fragment.path:
            own = Originals(node.files.toml(path, content), [fragment.source])
            plan.warnings = at_fragment(plan.warnings, path, fragment.source, own.of)
        return plan


def removal(node: NodeState, name: str) -> Plan:
    try:
        return _proven_removal(node, name)
    except ConfigError as error:
        if name in node.drop_ins:
            error.help += "; `confmerge remove --force` takes the drop-in away all the same"
        raise


def _proven_removal(node: NodeState, name: str) -> Plan:
    path = node.path_for(name)
    contents = node.contents_with(node.installed(without=name))
    with blaming(originals_of(node, contents)):
        after = node.load(contents).accepted()
        if name in node.drop_ins and not node.drop_ins[name].faults:
            having = node.load(node.contents_with(node.installed()))
            if not having.record.faults:
                proof.refuse_losses_on_removal(after, having, path)
        stale = None if node.current.record.faults else stale_file(node.current)
        if stale and name not in node.drop_ins and staleness.masked_edit(node.current, after, path):
            return _no_change(node, stale)
        spare_folder = os.path.dirname(path) if node.made_folder(path) else None
        plan = _plan(node, contents, after, resumes=name not in node.drop_ins, spare_folder=spare_folder)
        if stale and (masked := staleness.masked_edit(node.current, after, path)):
            raise masked
        return plan


def forced_removal(node: NodeState, name: str) -> Plan:
    """A removal without its proofs, for a node whose other files have come to depend on the drop-in."""
    try:
        path = node.path_for(name)
        contents = node.contents_with(node.installed(without=name))
        writes = ordered_writes(node, contents, {})
    except ConfigError:
        if name not in node.drop_ins:
            raise
        # Our other files cannot be worked out, so they stay as they are until `sync`.
        path = node.drop_ins[name].name
        contents, writes = {path: None}, [Write(path, None)]
    after = node.load(contents)
    spare = os.path.dirname(path) if node.made_folder(path) else None
    return node.plan(after, writes, remaining_faults(after), name not in node.drop_ins, spare)


def _no_change(node: NodeState, stale: Source) -> Plan:
    return node.plan(node.current, [], [stale_finding(node.current, stale)])


def sync(node: NodeState) -> Plan:
    contents = node.contents_with(node.installed())
    with blaming(originals_of(node, contents)):
        return _plan(node, contents, node.load(contents), may_lose_settings=True)


def _plan(
    node: NodeState,
    contents: Contents,
    after: Prediction,
    *,
    made_from: MadeFrom | None = None,
    may_lose_settings: bool = False,
    resumes: bool = False,
    spare_folder: str | None = None,
) -> Plan:
    before = node.current
    fresh = refuse_new_errors(CheckedLoad(before), CheckedLoad(after))
    warnings = with_source_lines(at_originals(fresh, after), after.record.sources)
    writes = ordered_writes(node, contents, made_from or {})
    needs_generated_file = not before.release.merges_plugin_tables
    was_stale = needs_generated_file and not before.record.faults and stale_file(before) is not None
    if not may_lose_settings:
        if was_stale:
            staleness.refuse_losses_from_refreshing(before, after)
        proof.refuse_unsafe_steps(before, node.load, after, writes)
    return node.plan(after, writes, warnings, resumes or was_stale, spare_folder)
