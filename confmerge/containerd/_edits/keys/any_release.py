"""`set` and `unset` when nobody names the release: plan for the node's own, or for all it may have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from ...._checks.findings import Finding
from ...._distros.table import Distro
from ...._host.files import Files, StrPath
from ...._load.differences import Difference
from ...._load.load import Load
from ...._model.errors import ConfigError, Origin
from ...._model.sources import BUILT_IN
from ...._writes.draft import Draft, contents_after
from ...._writes.judge import Judge
from ...._writes.proof import Proven, prove
from ...._writes.refusals import NOT_IN_EFFECT
from ...._writes.writer import Writer
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._load.versions import UNSUPPORTED_VERSION
from ..drop_ins.state import NodeState
from ..migration.readers import NAME_THE_RELEASE, Readers, best_first, writer_for
from .names import is_runc_option

KeyPlanner = Callable[[NodeState], Draft]


def writer_for_any_release(
    root: StrPath | None, main: str, distro: Distro | None, planner: KeyPlanner
) -> Writer:
    """The `Writer` of a key's change. The node's release is found as a migration finds it."""

    def draft(files: Files, readers: Readers) -> Draft:
        readers.refuse_a_drop_in("another of its files may decide the key")
        nodes = [NodeState(files, main, build, distro) for build in best_first(readers.builds, 1)]
        if not readers.is_guessed:
            return planner(nodes[0])
        return _common_draft(_proven_on_each(_possible(nodes), planner))

    return writer_for(root, main, None, draft)


def _possible(nodes: list[NodeState]) -> list[NodeState]:
    """The releases that load the files. If none does, those that know their version, since `set` can mend."""
    loading = [node for node in nodes if not node.current.record.faults]
    knowing = [
        node
        for node in nodes
        if all(fault.code != UNSUPPORTED_VERSION for fault in node.current.record.faults)
    ]
    return loading or knowing or nodes


def _proven_on_each(nodes: list[NodeState], planner: KeyPlanner) -> dict[NodeState, Proven]:
    """The change that each release would get if it were named. Raises if any release refuses."""
    changes: dict[NodeState, Proven] = {}
    errors: dict[NodeState, ConfigError] = {}
    for node in nodes:
        try:
            changes[node] = prove(planner(node), JUDGE)
        except ConfigError as error:
            errors[node] = error
    for node, refusal in errors.items():
        if not changes and all(other.code == refusal.code for other in errors.values()):
            raise refusal  # naming the release would not help
        raise ConfigError(
            f"the release is not known, and on {node.current.release}: {refusal.message}",
            refusal.origin,
            code=refusal.code,
            help="; or ".join(filter(None, (NAME_THE_RELEASE, refusal.help))),
            related=refusal.related,
        )
    return changes


def _common_draft(changes: Mapping[NodeState, Proven]) -> Draft:
    """The first release's draft that gives every other release the same settings as its own draft does."""

    def intends(difference: Difference) -> bool:
        return any(
            own.draft.intends(difference) or _is_empty_option(difference, own) for own in changes.values()
        )

    for node, change in changes.items():
        if all(_serves(change.draft, own) for own in changes.values()):
            draft = replace(change.draft, intends=intends)
            with suppress(ConfigError):
                warnings = {
                    other.current.release_name: _warnings(draft, own) for other, own in changes.items()
                }
                others: dict[Load, Judge] = {other.current: JUDGE for other in changes if other is not node}
                return replace(draft, warnings=_with_releases(warnings), other_readers=others)
    message = "the release is not known, and no one edit is right on all that load these files"
    origin = Origin(next(iter(changes)).main)
    raise ConfigError(f"{message}; nothing was written", origin, code=NOT_IN_EFFECT, help=NAME_THE_RELEASE)


def _serves(draft: Draft, own: Proven) -> bool:
    """Whether a draft has the same outcome on a release as that release's `own` change."""
    if draft.writes == own.draft.writes:
        return True
    before = own.draft.before
    after = JUDGE.after(before, contents_after(before.files, draft.writes))
    return not after.record.faults and all(
        _is_empty_option(difference, own) and not own.draft.intends(difference)
        for difference in own.judge.differences(own.after, after)
    )


def _is_empty_option(difference: Difference, own: Proven) -> bool:
    """Whether a difference only spells out an empty option of runc's, as 1.x does beside a new option."""
    load, sides = own.after, (difference.before, difference.after)
    assert isinstance(load, ContainerdLoad)
    if difference.registry or any(side and side.value for side in sides):
        return False
    return is_runc_option(load, load.spell(difference.key))


def _warnings(draft: Draft, own: Proven) -> list[Finding]:
    """The warnings of a draft on the release of `own`. Raises if the draft fails a proof on that release."""
    if draft.writes == own.draft.writes:
        return own.warnings
    return prove(replace(draft, before=own.draft.before, warnings=own.draft.warnings), JUDGE).warnings


def _with_releases(warnings: Mapping[str, list[Finding]]) -> list[Finding]:
    """Each release's warnings, once each. A warning that holds on only some of the releases names those.

    A plan has one warning for a code and a line. Releases have different defaults, so a note of a default is
    the first release's, and names that release.
    """
    first: dict[tuple[str, Origin], Finding] = {}
    releases: dict[tuple[str, Origin], list[str]] = {}
    for release, findings in warnings.items():
        for found in findings:
            place = found.code, found.origin
            if first.setdefault(place, found) is found or found.origin != Origin(BUILT_IN.name):
                releases.setdefault(place, []).append(release)
    return [
        found
        if len(releases[place]) == len(warnings)
        else replace(found, releases=tuple(sorted(releases[place])))
        for place, found in first.items()
    ]
