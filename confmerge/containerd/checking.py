"""Run the checks on one release, or on all that could load a tree."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from ..collector import collector_paused
from ..errors import ArgumentError, ConfigError, LimitError
from ..files import Files, StrPath
from ..findings import Finding, from_error, with_source_lines
from ..sources import Source
from ..suggestions import nearest_name
from .checks.codes import RUN_SYNC, SEVERITIES, finding
from .checks.layout import check_imports, stale_finding
from .checks.lost import check_settings
from .checks.names import check_disabled, check_timeout_names
from .checks.runc import check_runtimes
from .checks.startup import check_cri, check_daemon
from .generated import stale_file
from .history import RECORDED_RELEASES
from .originals import at_originals
from .prediction import Prediction
from .releases import parse_release

# After these, the merged tree is not what the author meant, and further findings would only be echoes.
UNREAD = {"unreadable-file", "unreadable-import", "bad-glob", "bad-encoding", "syntax-error"}
UNREAD |= {"duplicate-table", "duplicate-key"}
_WRONG_VERSION = {"unsupported-version", "version-above-main", "short-plugin-name"}


@collector_paused()
def check(
    path: StrPath,
    release: str | None = None,
    *,
    root: StrPath | None = None,
    ignore: Iterable[str] = (),
    show_secrets: bool = False,
) -> list[Finding]:
    """Find what stops containerd or its CRI plugin, and what it silently ignores.

    Without `release`, each recorded release that accepts the main file's version is checked, and a
    finding lists those that it affects. A tree that cannot be loaded gives findings, not an
    exception.
    """
    ignored = _known_codes([ignore] if isinstance(ignore, str) else ignore)
    files = Files(root)
    main = files.main_name(path)
    try:
        findings = _across(_predictions(files, main, release), show_secrets)
    except LimitError as error:
        findings = [from_error(error)]
    return [found for found in findings if found.code not in ignored]


def _across(predictions: Iterable[Prediction], show_secrets: bool) -> list[Finding]:
    """Each finding once, with the releases that it affects, in the order of the files."""
    merged: dict[tuple[object, ...], Finding] = {}
    sources: dict[str, Source] = {}
    for prediction in predictions:
        sources |= {source.name: source for source in prediction.record.sources}
        for found in _all_findings(prediction, show_secrets):
            # Which lines merely repeat a default differs by release, and is not worth a finding each.
            place = found.file if found.code == "unused-default" else found.origin
            known = merged.setdefault(identity := (found.code, place, found.message), found)
            related = tuple(dict.fromkeys(known.related + found.related))
            releases = tuple(dict.fromkeys([*known.releases, prediction.release.name]))
            merged[identity] = replace(known, related=related, releases=releases)
    order = {name: index for index, name in enumerate(sources)}
    findings = list(merged.values())
    findings.sort(key=lambda found: (order.get(found.file, len(order)), found.line or 0, found.column or 0))
    return with_source_lines(findings, sources.values(), show_secrets)


def _known_codes(codes: Iterable[str]) -> set[str]:
    given = set(codes)
    for code in sorted(given - SEVERITIES.keys()):
        near = nearest_name(code, SEVERITIES, 0.6)
        raise ArgumentError(f"{code!r} is not a finding code", help=f"did you mean {near}?" if near else "")
    return given


def _predictions(files: Files, main: str, release: str | None) -> Iterator[Prediction]:
    if release is not None:
        yield Prediction(files, main, parse_release(release))
        return
    newest = Prediction(files, main, RECORDED_RELEASES[-1])
    version = newest.versions.declared.get(main)
    for older in RECORDED_RELEASES[:-1]:
        if not version or version.value <= older.highest_version:
            yield Prediction(files, main, older)
    yield newest


def _is_partly_read(prediction: Prediction) -> bool:
    return prediction.is_misread or any(fault.code in UNREAD for fault in prediction.record.faults)


def _all_findings(prediction: Prediction, show_secrets: bool) -> Iterator[Finding]:
    findings = list(config_findings(prediction, show_secrets))
    if not _is_partly_read(prediction):
        yield from check_imports(prediction)
    try:
        stale = None if prediction.record.faults else stale_file(prediction)
    except ConfigError as error:  # only a mark in a format that we cannot read
        stale = None
        yield finding(error.code, from_error(error).origin, error.message, error.help)
    if stale:
        yield stale_finding(prediction, stale)
        yield from (found for found in findings if found.help != RUN_SYNC)
    else:
        yield from at_originals(findings, prediction)


def config_findings(prediction: Prediction, show_secrets: bool = False) -> Iterator[Finding]:
    """The findings about what the loaded files say."""
    yield from map(from_error, prediction.record.faults)
    faults = {fault.code for fault in prediction.record.faults}
    if faults & _WRONG_VERSION:
        return
    if _is_partly_read(prediction):
        yield from (
            found for found in check_settings(prediction, show_secrets) if found.code == "unknown-key"
        )
        return
    findings = chain(
        check_daemon(prediction),
        check_cri(prediction),
        check_settings(prediction, show_secrets),
        check_runtimes(prediction),
        check_disabled(prediction),
        check_timeout_names(prediction),
    )
    # A runtime that seems to be missing is most likely in the file that is.
    echoes = ("missing-default-runtime", "missing-runtime-type") if "missing-import" in faults else ()
    faulty = {fault.origin for fault in prediction.record.faults}
    for found in findings:
        if found.code not in echoes and not (found.code == "table-replaced" and found.origin in faulty):
            yield found


def refuse_new_errors(before: Prediction, after: Prediction) -> list[Finding]:
    """Raise for a tree that does not load, or for a new error. Return the new warnings and conflicts."""
    after.accepted()
    findings = [
        found
        for found in config_findings(after)
        if found.severity != "note" or found.code == "drop-in-conflict"
    ]
    known = Counter((old.code, old.message) for old in (config_findings(before) if findings else ()))
    fresh = []
    for found in findings:
        known[found.code, found.message] -= 1
        if known[found.code, found.message] < 0:
            fresh.append(found)
    for found in fresh:
        if found.severity == "error":
            raise ConfigError(
                found.message, found.origin, code=found.code, help=found.help, related=found.related
            )
    return fresh
