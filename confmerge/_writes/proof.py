"""The proofs that every draft must pass before it is written. A failed proof raises `ConfigError`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from .._checks.findings import Finding, to_error
from .._checks.shared_codes import DROP_IN_CONFLICT
from .._host.files import Dependencies
from .._host.writing import Write
from .._load.differences import Difference
from .._load.load import Load
from .._model.codes import Code, Tag, code_named
from .._model.errors import ConfigError, Origin
from .._model.tuples import NamedTuple
from .draft import Draft, contents_after
from .half_made import HalfMade
from .hard_links import split_links
from .judge import Judge, as_shown
from .lasting import refuse_masked, until_next_run

UNSAFE_STEPS = Code(
    "unsafe-steps",
    "error",
    "If the change were interrupted between two writes, the files would not load, or would have a new "
    "error or lose a setting.",
    tags=[Tag.REFUSAL],
)


class Proven(NamedTuple):
    """A draft that has passed the proofs. It may be written as long as its `dependencies` are unchanged."""

    draft: Draft
    judge: Judge
    after: Load
    warnings: list[Finding]
    dependencies: Dependencies
    errors_left: Sequence[Finding] = ()  # the node's errors after the change, as far as the proofs saw them


def prove(draft: Draft, judge: Judge) -> Proven:
    """Prove that a draft adds no error, changes only what it intends, and is safe to interrupt."""
    for write in draft.writes:
        refuse_masked(draft.before.files, write.path)
    # Take the dependencies before the proofs read more files. Those further files may change freely,
    # since a plan is proven again when it is applied.
    dependencies = draft.before.files.dependencies()
    proofs = [_Proof(draft, *reader) for reader in _readers(draft, judge)]
    found: list[Finding] = []
    with draft.blame.refusals():
        for proof in proofs:
            found += proof.prove_files()
        found += proofs[0].prove_node()
        found += proofs[0].prove_started_program()
    found += split_links(draft.before.files, draft.writes)
    found += until_next_run(draft)
    distinct = {(warning.code, warning.origin): warning for warning in [*found, *draft.warnings]}
    warnings = draft.blame.warnings(distinct.values())
    # If the release is not known, an error on the first one may not be the node's.
    errors_left = [] if draft.other_readers else proofs[0].node_errors
    return Proven(draft, judge, proofs[0].after, warnings, dependencies, errors_left)


def has_safe_steps(draft: Draft, judge: Judge) -> bool:
    """Whether the draft is safe to interrupt after any write.

    Planners use this to choose an order of writes.
    """
    try:
        for before, reader_judge in _readers(draft, judge):
            if not before.record.faults:
                _Proof(draft, before, reader_judge).refuse_unsafe_steps()
    except ConfigError:
        return False
    return True


def _readers(draft: Draft, judge: Judge) -> list[tuple[Load, Judge]]:
    """Return each load that the draft must be proven on, with its judge. The program's own load is first."""
    return [(draft.before, draft.judge or judge), *draft.other_readers.items()]


class _Proof:
    """The proofs of a draft for one reader of the files, such as one release of the program."""

    def __init__(self, draft: Draft, before: Load, judge: Judge) -> None:
        self._draft = draft
        self._judge = judge
        self._before = before
        self.after = self._load_after(draft.writes)
        self.node_errors: list[Finding] = []  # old and new ones, once `prove_node` has run

    def _load_after(self, writes: Sequence[Write]) -> Load:
        if not writes:
            return self._before
        return self._judge.after(self._before, contents_after(self._before.files, writes))

    def prove_files(self) -> list[Finding]:
        """Prove the change to the config files alone, and return the warnings."""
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
        """Prove that the changed files fit the rest of the node, and return the warnings."""
        if not self._draft.writes or self.after.record.faults:
            return []
        findings = self._judge.node_findings(self.after)
        self.node_errors = [found for found in findings if found.severity == "error"]
        fresh = new_findings(findings, lambda: self._judge.node_findings(self._before))
        if self._before.record.faults:
            # The old files did not load, so they were not checked against the node. These faults may be old.
            return [replace(found, severity="warning") for found in fresh]
        if not self._draft.is_forced:
            _raise_first_error(fresh)
        return fresh

    def prove_started_program(self) -> list[Finding]:
        """Prove that the program which a changed unit starts gains no error, and return the warnings."""
        if not self._draft.writes or self.after.record.faults:
            return []
        fresh = self._judge.new_findings_of_started(self._before, self.after)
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
        """Raise if the files would fail to load, gain an error or lose a setting between two writes.

        The program may start at any such point: after this process is killed, or because the node boots.
        """
        for write, between in HalfMade(self._draft, self._before, self._judge).to_judge(self._config_steps):
            if fault := next(iter(between.record.faults), None):
                raise _unsafe(f"leave files that do not load: {fault.message}", Origin(write.path))
            if not self._draft.keeps_settings_throughout:
                continue
            for error in new_findings(self._judge.errors(between), self._errors_at_either_end):
                raise _unsafe(f"leave an error: {error.message}", Origin(write.path))
            for lost in self._losses_in(between):
                raise _unsafe(f"lose {lost.subject}", lost.origin or Origin(write.path))

    def _errors_at_either_end(self) -> list[Finding]:
        return [*self._judge.errors(self._before), *self._judge.errors(self.after)]

    @cached_property
    def _config_steps(self) -> list[int]:
        """The numbers, from 1, of the writes to files that the program loads as it starts.

        A file that is read only later, such as a registry's hosts file, is not among them.
        """
        files, sources = self._before.files, [*self._before.record.sources, *self.after.record.sources]
        config = {files.real(source.name) for source in sources}
        return [
            count for count, write in enumerate(self._draft.writes, 1) if files.real(write.path) in config
        ]

    def _losses_in(self, between: Load) -> Iterator[Difference]:
        """Yield what a half-made change gets wrong.

        That is a file's setting that differs now though the whole change leaves it alone, or a registry whose
        endpoints are neither the old nor the new ones.
        """
        changing = set(self._differences)
        made = list(self._judge.differences(self._before, between))
        has_new_endpoints = any(difference.registry for difference in made)
        to_come = set(self._judge.differences(between, self.after) if has_new_endpoints else ())
        for difference in made:
            if difference.registry:
                if difference in to_come:
                    yield difference
            elif difference.was_set and difference not in changing:
                yield difference


def refuse_new_errors(before: Load, after: Load, judge: Judge) -> list[Finding]:
    """Raise if `after` has an error that `before` lacks. Return the new warnings and drop-in conflicts."""
    fresh = judge.with_advice(new_findings(judge.findings(after), lambda: judge.findings(before)), after)
    _raise_first_error(fresh)
    return fresh


def refuse_proposed_errors(before: Load, proposed: Load, judge: Judge) -> None:
    """As `refuse_new_errors`, for files that exist only in memory. The error names none of their lines."""
    try:
        refuse_new_errors(before, proposed, judge)
    except ConfigError as error:
        raise ConfigError(f"{error.message}; nothing was written", code=error.code, help=error.help) from None


def new_findings(now: Iterable[Finding], earlier: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Return the errors, warnings and weighty notes in `now` that are not among the `earlier` findings.

    Findings are matched by code and message, not by position, since lines move when a file changes.
    """
    findings = [found for found in now if found.severity != "note" or _is_worth_a_word(found)]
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


def _is_worth_a_word(note: Finding) -> bool:
    """Whether a note is a drop-in conflict, or an error for some versions that the program may have."""
    return note.code == DROP_IN_CONFLICT or code_named(note.code).severity == "error"


def _raise_first_error(findings: Iterable[Finding]) -> None:
    for found in findings:
        if found.severity == "error":
            raise to_error(found)


def _unsafe(consequence: str, origin: Origin) -> ConfigError:
    message = f"an interruption of this change could {consequence}"
    help = "run `confmerge sync` first, or put the settings concerned in one file"
    return ConfigError(message, origin, code=UNSAFE_STEPS, help=help)
