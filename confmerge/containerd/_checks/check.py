"""Every check of one load, and the findings of several loads as one list."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from ..._checks.codes import finding
from ..._checks.findings import Finding, at_editable_lines, from_error, with_source_lines
from ..._checks.unfinished import unfinished
from ..._model.errors import ConfigError
from ..._model.sources import Source
from ..._writes.marks import MARK
from .._load.load import ContainerdLoad
from .._load.shared_tables import stale_file
from .._registries.presence import has_registry_settings, is_hosts_file
from .advice import with_advice
from .distros import check_distro
from .files import check_imports, stale_finding
from .ignored_settings import check_settings
from .names import check_disabled, check_timeout_names
from .runc import check_runtimes
from .startup import check_startup

# After these, the merged tree is not what the author meant, and further findings would only be echoes.
UNREAD = {"unreadable-file", "unreadable-import", "bad-glob", "bad-encoding", "syntax-error"}
UNREAD |= {"duplicate-table", "duplicate-key"}
_DEPRECATIONS = {"deprecated", "deprecated-registry-setting"}
_WRONG_VERSION = {"unsupported-version", "version-above-main", "short-plugin-name"}


def findings_of(
    loads: Iterable[ContainerdLoad], ignored: Collection[str] = (), show_secrets: bool = False
) -> list[Finding]:
    """Each finding once, with the releases that it affects, in the order of the files."""
    merged: dict[tuple[object, ...], Finding] = {}
    sources: dict[str, Source] = {}
    for load in loads:
        sources |= {source.name: source for source in load.record.sources}
        for found in _all_findings(load, ignored, show_secrets):
            # Which lines merely repeat a default differs by release, and is not worth a finding each.
            place = found.file if found.code == "unused-default" else found.origin
            known = merged.setdefault(identity := (found.code, place, found.message), found)
            related = tuple(dict.fromkeys(known.related + found.related))
            releases = tuple(dict.fromkeys([*known.releases, load.release.name]))
            merged[identity] = replace(known, related=related, releases=releases)
    order = {name: index for index, name in enumerate(sources)}
    # That a line is deprecated can wait until its fault is mended.
    faulty = {found.origin for found in merged.values() if found.severity != "note"}
    findings = [one for one in merged.values() if not (one.code in _DEPRECATIONS and one.origin in faulty)]
    findings.sort(key=lambda found: (order.get(found.file, len(order)), found.line or 0, found.column or 0))
    return with_source_lines(findings, sources.values(), show_secrets)


def _is_partly_read(load: ContainerdLoad) -> bool:
    return load.is_misread or any(fault.code in UNREAD for fault in load.record.faults)


def _all_findings(load: ContainerdLoad, ignored: Collection[str], show_secrets: bool) -> Iterator[Finding]:
    yield from unfinished(load.files, load.main)
    for source in filter(is_hosts_file, load.record.sources[:1]):
        from .registries import check_lone_file

        yield from check_lone_file(load, source, show_secrets)
        return
    wanted = (found for found in bare_findings(load, show_secrets) if found.code not in ignored)
    findings = list(with_advice(wanted, load))
    if not _is_partly_read(load):
        yield from check_imports(load)
    try:
        stale = None if load.record.faults else stale_file(load)
    except ConfigError as error:  # only a mark in a format that we cannot read
        stale = None
        yield finding(error.code, from_error(error).origin, error.message, error.help)
    if stale:
        yield stale_finding(load, stale)
        # What a stale file of ours does to the other files is an echo of that one finding.
        ours = {source.name for source in load.record.sources if MARK.match(source.text)}
        echoes = ("table-replaced", "mixed-versions")
        findings = [found for found in findings if not (found.code in echoes and found.file in ours)]
    yield from at_editable_lines(findings, load)


def config_findings(load: ContainerdLoad, show_secrets: bool = False) -> Iterator[Finding]:
    """The findings about what the loaded files say."""
    return with_advice(bare_findings(load, show_secrets), load)


def bare_findings(load: ContainerdLoad, show_secrets: bool = False) -> Iterator[Finding]:
    """As `config_findings`, without the advice, which is slow to work out."""
    yield from map(from_error, load.record.faults)
    faults = {fault.code for fault in load.record.faults}
    if faults & _WRONG_VERSION:
        return
    if _is_partly_read(load):
        yield from (found for found in check_settings(load, show_secrets) if found.code == "unknown-key")
        return
    findings = chain(
        check_startup(load),
        check_settings(load, show_secrets),
        check_runtimes(load),
        check_disabled(load),
        check_timeout_names(load),
        check_distro(load),
    )
    # A runtime that seems to be missing is most likely in the file that is.
    echoes = ("missing-default-runtime", "missing-runtime-type") if "missing-import" in faults else ()
    faulty = {fault.origin for fault in load.record.faults}
    for found in findings:
        if found.code not in echoes and not (found.code == "table-replaced" and found.origin in faulty):
            yield found
    if has_registry_settings(load):
        from .registries import check_registries  # most trees need not pay for importing it

        yield from check_registries(load, show_secrets)


def remaining_faults(load: ContainerdLoad) -> list[Finding]:
    """The errors and warnings of a tree that a change leaves behind, at the lines that people edit."""
    findings = (found for found in config_findings(load) if found.severity != "note")
    return with_source_lines(at_editable_lines(findings, load), load.record.sources)
