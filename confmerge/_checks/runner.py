"""The one runner of checks. A check only finds; the runner merges, orders, silences and redacts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from .._host.files import Files, naming_failures
from .._load.copies import FILE_NOT_IMPORTED
from .._model.codes import ANY_FAULT, Tag, code_named
from .._model.errors import ArgumentError, ConfigError, Origin
from .._model.frozen import replace
from .._model.sources import Source
from .._model.tuples import NamedTuple
from .check import AnyContext, ListedCheck, checks_for
from .findings import Finding, finding, from_error, relocated, with_source_lines
from .known_codes import codes_to_ignore
from .shared_codes import CANNOT_CHECK
from .silencing import without_silenced


def run_checks(
    contexts: Iterable[AnyContext],
    checks: Sequence[ListedCheck[AnyContext]],
    *,
    ignore: Iterable[str] = (),
    show_secrets: bool = False,
    obeys_comments: bool = True,
    is_whole_node: bool = False,
    keeps_order: bool = False,
    weigh: Callable[[list[Finding]], list[Finding]] = list,
) -> list[Finding]:
    """Report on one set of files, given a context for each release that may read them.

    Each finding comes once, with its releases and its source line, in the order of the files.
    `contexts` may be a generator. If it raises `ConfigError`, that error becomes the only finding.
    `weigh` may change severities once each finding's releases are known.
    With `keeps_order`, findings stay in the order of the checks, for a report that spans several programs.
    With `obeys_comments`, a `# confmerge: ignore[CODE]` comment silences a finding.
    With `is_whole_node`, no comment silences an error, since there is no other file that could mend it.
    """
    ignored = codes_to_ignore(ignore)
    try:
        findings, files, sources = _gather(contexts, checks, ignored, is_final=True)
    except ArgumentError:
        raise
    except ConfigError as error:
        findings, files, sources = [from_error(error)], None, []
    findings = weigh(findings if keeps_order else _in_file_order(findings, sources))
    if files:
        findings += _unread_texts(findings, files)
    if files and obeys_comments:
        findings, commented = without_silenced(findings, files, is_whole_node=is_whole_node)
        sources = [*commented, *sources]
    return with_source_lines(
        [found for found in findings if found.code not in ignored], sources, show_secrets
    )


def raw_findings(context: AnyContext, checks: Iterable[ListedCheck[AnyContext]]) -> list[Finding]:
    """The findings of the checks on one context, neither merged nor sorted. Credentials are not hidden."""
    findings: list[Finding] = []
    for check in checks_for(context, checks):
        if not check.needs(context):
            continue
        if not check.subject:
            findings += check(context)
            continue
        try:
            with naming_failures(context.files.root, context.main):
                for found in check(context):  # one by one, to keep the findings from before a failure
                    findings.append(found)
        except ConfigError as error:
            findings.append(cannot_check(check.subject, error))
    return findings


def refined(
    findings: Iterable[Finding], context: AnyContext, checks: Iterable[ListedCheck[AnyContext]]
) -> list[Finding]:
    """Raw findings after each check's `refine` step."""
    for check in checks_for(context, checks):
        if check.refine:
            findings = check.refine(findings, context)
    return list(findings)


def findings_of(context: AnyContext, checks: Sequence[ListedCheck[AnyContext]]) -> list[Finding]:
    """One context's findings, for a check that builds on other checks. Nothing is silenced or hidden yet."""
    findings, _, sources = _gather([context], checks, ())
    return _in_file_order(findings, sources)


def cannot_check(subject: str, error: ConfigError) -> Finding:
    """The finding for a subject that could not be checked because of an error."""
    message = f"{subject} could not be checked: {error.message}"
    help = error.help or "mend it, or look at that by hand"
    return finding(CANNOT_CHECK, from_error(error).origin, message, help)


class _Gathered(NamedTuple):
    findings: list[Finding]
    files: Files | None
    sources: list[Source]


def _gather(
    contexts: Iterable[AnyContext],
    checks: Sequence[ListedCheck[AnyContext]],
    ignored: Collection[str],
    is_final: bool = False,
) -> _Gathered:
    """Run the checks on each context, and merge the findings that several releases share.

    With `is_final`, no other check builds on the findings, so each help is fitted to its node.
    """
    merged: dict[tuple[object, ...], Finding] = {}
    sources: dict[object, Source] = {}
    files = None
    for context in contexts:
        findings = [_without_need_of_advice(found, ignored) for found in raw_findings(context, checks)]
        for found in refined(findings, context, checks):
            placed = relocated(found, context.editable)
            if is_final and placed.code not in Tag.NOT_JUDGED:
                placed = replace(placed, help=context.followable(placed.help, placed.file))
            _merge(merged, placed, context.release_name)
        files = context.files
        # Each release parses a file anew. Overrides all have one name, and each may hold a secret.
        sources |= {source.name if source.is_file else source: source for source in context.sources}
    return _Gathered(_without_echoes(list(merged.values())), files, list(sources.values()))


def _without_need_of_advice(found: Finding, ignored: Collection[str]) -> Finding:
    """An ignored finding is dropped only at the end, or its echoes would take its place.

    Nobody will read its help. So it gets a placeholder, which spares the slow search for advice.
    """
    return replace(found, help="ignored") if found.code in ignored else found


def _merge(merged: dict[tuple[object, ...], Finding], found: Finding, release: str | None) -> None:
    """Add a finding, or add its release and its related lines to the same finding of another release."""
    place = found.file if found.code in Tag.ONCE_PER_FILE else found.origin
    identity = found.code, place, found.message
    known = merged.setdefault(identity, found)
    related = tuple(dict.fromkeys(known.related + found.related))
    releases = tuple(dict.fromkeys([*known.releases, release])) if release else known.releases
    merged[identity] = replace(known, related=related, releases=releases)


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """Leave out each finding that only follows from another at the same place. See `Code.echo_of`."""
    faults_at: dict[Origin, set[str]] = {}
    for found in findings:
        if found.severity != "note":
            faults_at.setdefault(found.origin, set(ANY_FAULT)).add(found.code)
    return [
        found
        for found in findings
        if found.severity == "error"
        or faults_at.get(found.origin, set()).isdisjoint(code_named(found.code).echo_of)
    ]


def _in_file_order(findings: list[Finding], loaded: Iterable[Source]) -> list[Finding]:
    """Sort by file and line. Loaded files come first, in load order."""
    names = dict.fromkeys([*(source.name for source in loaded), *(found.file for found in findings)])
    rank = {name: index for index, name in enumerate(names)}
    return sorted(findings, key=lambda found: (rank[found.file], found.line or 0, found.column or 0))


def _unread_texts(findings: list[Finding], files: Files) -> list[Finding]:
    """A finding for each `rendered` text that nothing read, so that a wrong name does not pass for clean."""
    if any(found.severity == "error" for found in findings):
        return []  # the load may have stopped before it came to the text
    reported = {found.file for found in findings}
    reported |= {line.origin.file for found in findings for line in found.related}
    message = "nothing reads a file of this name, so its text was not checked"
    help = "give the name that the rendered file has beside the main file"
    unread = [name for name in files.unread() if name not in reported]
    return [finding(FILE_NOT_IMPORTED, Origin(name, 1, 1), message, help) for name in unread]
