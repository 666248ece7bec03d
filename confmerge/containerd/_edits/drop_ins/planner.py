"""Draft `install`, `remove` and `sync`: work out the files, and put the writes in a safe order."""

from __future__ import annotations

import os
from dataclasses import replace

from ...._host.files import Contents
from ...._host.writing import Write
from ...._model.errors import ConfigError
from ...._model.sources import Source
from ...._writes.blame import FORCE_REMOVAL, Blame, FragmentCopy, side_effect_refusal
from ...._writes.draft import Draft, everything
from ...._writes.marks import header_of
from ...._writes.proof import refuse_new_errors
from ..._checks.files import stale_finding
from ..._judge import JUDGE
from ..._load.originals import Originals
from ..._load.shared_tables import stale_file
from . import proof, staleness
from .blame import originals_of
from .fragments import TomlFragment, drop_in_content, inherit, with_cgroup_driver
from .intents import intended_by
from .state import NodeState
from .write_order import MadeFrom, ordered_writes


def install(node: NodeState, name: str, fragment: TomlFragment, inherits: bool) -> Draft:
    node.refuse_unprovable()
    path = node.path_for(name, is_unfit=lambda path: JUDGE.keeper_of(node.current, path))
    others = node.installed(without=name)
    without = node.load_with_kept(others)
    earlier = header_of(node.drop_ins[name]) if name in node.drop_ins else {}
    parent, inherited = inherit(fragment.source, without, earlier.get("parent")) if inherits else (None, {})
    fields = {"name": name, "parent": parent, "made_folder": node.made_folder(path)}
    added = with_cgroup_driver(fragment.source, without) | inherited
    content = drop_in_content(fragment.source, node.base, fields, added)
    contents = node.contents_with(others | {path: content})
    own = Originals(node.files.toml(path, content), [fragment.source])
    blame = Blame(
        originals_of(node, contents, fragment.source),
        FragmentCopy(path, fragment.source, own.of) if fragment.path else None,
        side_effect=side_effect_refusal(
            "keep it as it is with a setting in the fragment, or change it first"
        ),
    )
    with blame.refusals():
        after = node.load(contents).accepted()
        proof.refuse_unless_in_effect(after, path)
        proof.refuse_side_effects(without, after, path)
        if refusal := staleness.refusal_of_stale_files(node.current, after, path):
            stale = stale_file(node.current)
            if not stale or content != node.files.read_optional(path):
                raise refusal
            # The drop-in is installed already. Stale files must not make a restarted init container fail.
            proof.refuse_unless_in_effect(node.current, path)
            return _no_change(node, stale)
        staleness.refuse_loss_of_kept(node, after)
        parents = [node.files.real(file) for file in without.config.files] if inherited else []
        draft = _draft(node, contents, blame, made_from={path: [fragment.path, *parents]})
    warnings = proof.upgrade_warnings(after, path)
    intends = intended_by(path, node.current, after)
    return replace(draft, intends=intends, warnings=warnings, relies_on=node.relied_on)


def removal(node: NodeState, name: str) -> Draft:
    is_installed = name in node.drop_ins
    blame = Blame(
        side_effect=side_effect_refusal("that relies on this drop-in, so change it first"),
        way_out=FORCE_REMOVAL if is_installed else "",
    )
    with blame.refusals():
        path = node.path_for(name)
        contents = node.contents_with(node.installed(without=name))
    blame = blame._replace(original=originals_of(node, contents))
    with blame.refusals():
        after = node.load(contents).accepted()
        stale = None if node.current.record.faults else stale_file(node.current)
        refusal = staleness.refusal_of_stale_files(node.current, after, path) if stale else None
        if stale and refusal and not is_installed:
            return _no_change(node, stale)
        if stale:
            refuse_new_errors(node.current, after, JUDGE)  # first, since `sync` would not mend these
        staleness.refuse_loss_of_kept(node, after)
        if refusal:
            raise refusal
        draft = _draft(node, contents, blame)
    is_own = intended_by(path, node.current, after)
    return replace(
        draft,
        # A setting of another file that the drop-in overrode may come back into effect.
        intends=lambda difference: is_own(difference) or difference.is_set,
        resumes=draft.resumes or not is_installed,
        spare_folder=_spare_folder(node, path),
    )


def forced_removal(node: NodeState, name: str) -> Draft:
    """A removal without its proofs, for a node whose other files have come to depend on the drop-in."""
    try:
        path = node.path_for(name)
        writes = ordered_writes(node, node.contents_with(node.installed(without=name)), {})
    except ConfigError:
        if name not in node.drop_ins:
            raise
        # The new contents of our other files cannot be worked out, so those files wait for `sync`.
        path = node.drop_ins[name].name
        writes = [Write(path, None)]
    return Draft(
        node.current,
        writes,
        is_forced=True,
        resumes=name not in node.drop_ins,
        own_folders=node.folders,
        spare_folder=_spare_folder(node, path),
    )


def sync(node: NodeState) -> Draft:
    """Renew our files for the node's other files and its release. Any difference counts as intended."""
    contents = node.contents_with(node.installed())
    blame = Blame(originals_of(node, contents))
    with blame.refusals():
        staleness.refuse_loss_of_kept(node, node.load(contents).accepted())
        return replace(_draft(node, contents, blame), intends=everything, keeps_settings_throughout=False)


def _no_change(node: NodeState, stale: Source) -> Draft:
    """A draft that writes nothing, and warns that the generated file is stale."""
    return Draft(node.current, warnings=[stale_finding(node.current, stale)], own_folders=node.folders)


def _spare_folder(node: NodeState, drop_in: str) -> str | None:
    """The drop-in's folder if confmerge made it, so that the folder can go once it is empty."""
    return os.path.dirname(drop_in) if node.made_folder(drop_in) else None


def _draft(node: NodeState, contents: Contents, blame: Blame, made_from: MadeFrom | None = None) -> Draft:
    writes = ordered_writes(node, contents, made_from or {})
    return Draft(
        node.current,
        writes,
        blame=blame,
        resumes=_is_stale(node),
        own_folders=node.folders,
        keepers=node.keepers_of(contents),
    )


def _is_stale(node: NodeState) -> bool:
    """Whether the release needs the generated file, and the file is out of date."""
    now = node.current
    return not now.release.merges_plugin_tables and not now.record.faults and stale_file(now) is not None
