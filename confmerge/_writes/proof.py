"""What holds of every change before it is made, whichever planner drafted it. Each breach raises."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from .._checks.findings import Finding, to_error
from .._checks.lost_settings import DROP_IN_CONFLICT
from .._host.files import Dependencies
from .._host.writing import Write
from .._load.differences import Difference
from .._load.load import Load
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .draft import Draft, contents_after
from .judge import Judge, as_shown

UNSAFE_STEPS = Code(
    "unsafe-steps",
    "error",
    "If the change were interrupted between two writes, the files would not load, or would have a new "
    "error or lose a setting.",
    tags=[Tag.REFUSAL],
)


# Each step is a whole load, so to try all steps of a change to a thousand files would take minutes.
_MOST_STEPS = 32


class Proven(NamedTuple):
    """A draft that may be written, for as long as its `dependencies` have not changed."""

    draft: Draft
    judge: Judge
    after: Load
    warnings: list[Finding]
    dependencies: Dependencies


def prove(draft: Draft, judge: Judge) -> Proven:
    """No new error appears, nothing changes that was not intended, and each step leaves files that load."""
    # What only the proofs read may change freely, since a plan is proven anew when it is applied.
    dependencies = draft.before.files.dependencies()
    proofs = [_Proof(draft, *reader) for reader in _readers(draft, judge)]
    found: list[Finding] = []
    with draft.blame.refusals():
        for proof in proofs:
            found += proof.prove_files()
        found += proofs[0].prove_node()
    distinct = {(one.code, one.origin): one for one in [*found, *draft.warnings]}
    return Proven(draft, judge, proofs[0].after, draft.blame.warnings(distinct.values()), dependencies)


def has_safe_steps(draft: Draft, judge: Judge) -> bool:
    """Whether the order of the writes would pass, for a planner that has several to choose from."""
    try:
        for before, reader_judge in _readers(draft, judge):
            if not before.record.faults:
                _Proof(draft, before, reader_judge).refuse_unsafe_steps()
    except ConfigError:
        return False
    return True


def _readers(draft: Draft, judge: Judge) -> list[tuple[Load, Judge]]:
    return [(draft.before, draft.judge or judge), *draft.other_readers.items()]


class _Proof:
    """A draft, as one reader of the files sees it."""

    def __init__(self, draft: Draft, before: Load, judge: Judge) -> None:
        self._draft = draft
        self._judge = judge
        self._before = before
        self.after = self._load_after(draft.writes)

    def _load_after(self, writes: Sequence[Write]) -> Load:
        if not writes:
            return self._before
        return self._judge.after(self._before, contents_after(self._before.files, writes))

    def prove_files(self) -> list[Finding]:
        """Prove the files by themselves, and return the warnings."""
        draft, before, after = self._draft, self._before, self.after
        if draft.is_forced:
            return self._judge.faults_to_show(after)
        if not draft.writes:
            return []
        if self._config_steps:
            after.record.raise_first_fault()
        warnings = refuse_new_errors(before, after, self._judge)
        # Files that do not load have no settings to keep.
        if not before.record.faults:
            self._refuse_side_effects()
            self.refuse_unsafe_steps()
        return as_shown(warnings, after)

    def prove_node(self) -> list[Finding]:
        """Prove the files against the rest of the node, and return the warnings."""
        if not self._draft.writes or self.after.record.faults:
            return []
        fresh = _new_findings(
            self._judge.node_findings(self.after), lambda: self._judge.node_findings(self._before)
        )
        if self._before.record.faults:
            # Files that did not load could not be held against the node, so none of this need be new.
            return [replace(found, severity="warning") for found in fresh]
        if not self._draft.is_forced:
            _raise_first_error(fresh)
        return fresh

    @cached_property
    def _differences(self) -> list[Difference]:
        return list(self._judge.differences(self._before, self.after))

    def _refuse_side_effects(self) -> None:
        for difference in self._differences:
            if not self._draft.intends(difference):
                raise self._draft.blame.side_effect(difference, self.after)

    def refuse_unsafe_steps(self) -> None:
        """The program may start between any two writes: after a kill, or because the node boots."""
        for write, between in self._steps():
            if fault := next(iter(between.record.faults), None):
                raise _unsafe(f"leave files that do not load: {fault.message}", Origin(write.path))
            if not self._draft.keeps_settings_throughout:
                continue
            for error in _new_findings(self._judge.errors(between), self._errors_at_either_end):
                raise _unsafe(f"leave an error: {error.message}", Origin(write.path))
            for lost in self._losses_in(between):
                raise _unsafe(f"lose {lost.subject}", lost.origin or Origin(write.path))

    def _errors_at_either_end(self) -> list[Finding]:
        return [*self._judge.errors(self._before), *self._judge.errors(self.after)]

    @cached_property
    def _config_steps(self) -> list[int]:
        """The writes, counted from 1, to files that the program reads as it starts. A hosts.toml is none."""
        files, sources = self._before.files, [*self._before.record.sources, *self.after.record.sources]
        config = {files.real(source.name) for source in sources}
        return [
            count for count, write in enumerate(self._draft.writes, 1) if files.real(write.path) in config
        ]

    def _steps(self) -> Iterator[tuple[Write, Load]]:
        """Each of those writes that leaves the change half made, with the load that follows it."""
        writes = self._draft.writes
        counts = [count for count in self._config_steps if count < len(writes)]
        if len(counts) > _MOST_STEPS:
            counts = [counts[index * (len(counts) - 1) // (_MOST_STEPS - 1)] for index in range(_MOST_STEPS)]
        judged = []
        between, made = None, 0
        for count in counts:
            if between and self._are_unread(between, range(made + 1, count + 1)):
                made = count
                continue
            between, made = self._load_after(writes[:count]), count
            # To judge a load is slow, so two loads of the same texts are judged once.
            other_writes = count - self._config_steps.index(count)
            state = other_writes, [(source.name, source.text) for source in between.record.sources]
            if state not in judged or between.record.faults:
                judged.append(state)
                yield writes[count - 1], between

    def _are_unread(self, load: Load, steps: range) -> bool:
        """Whether these steps only rewrite config files that `load` does not import, so it stays the same."""
        files, record = load.files, load.record
        matched = (path for glob in record.globs for path in glob.matches)
        read = {files.real(path) for path in [*(source.name for source in record.sources), *matched]}
        return set(steps) <= set(self._config_steps) and all(
            write.content is not None and files.is_file(write.path) and files.real(write.path) not in read
            for write in (self._draft.writes[step - 1] for step in steps)
        )

    def _losses_in(self, between: Load) -> Iterator[Difference]:
        """Settings that the whole change leaves alone, and endpoints that are neither the old nor the new."""
        changing = set(self._differences)
        for difference in self._judge.differences(self._before, between):
            if difference.registry:
                if difference in self._judge.differences(between, self.after):
                    yield difference
            elif difference.was_set and difference not in changing:
                yield difference


def refuse_new_errors(before: Load, after: Load, judge: Judge) -> list[Finding]:
    """Raise for a new error. Return the new warnings and conflicts."""
    fresh = judge.with_advice(_new_findings(judge.findings(after), lambda: judge.findings(before)), after)
    _raise_first_error(fresh)
    return fresh


def _new_findings(now: Iterable[Finding], earlier: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Lines move when a file changes, so an earlier finding is recognised by its code and message."""
    findings = [one for one in now if one.severity != "note" or one.code == DROP_IN_CONFLICT]
    if not findings:
        return []
    known = Counter((old.code, old.message, old.severity == "error") for old in earlier())
    fresh = []
    for found in findings:
        identity = found.code, found.message, found.severity == "error"
        known[identity] -= 1
        if known[identity] < 0:
            fresh.append(found)
    return fresh


def _raise_first_error(findings: Iterable[Finding]) -> None:
    for found in findings:
        if found.severity == "error":
            raise to_error(found)


def _unsafe(consequence: str, origin: Origin) -> ConfigError:
    message = f"an interruption of this change could {consequence}"
    help = "run `confmerge sync` first, or put the settings concerned in one file"
    return ConfigError(message, origin, code=UNSAFE_STEPS, help=help)
