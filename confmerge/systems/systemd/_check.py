"""What stops a service, and what does not reach its command line as its author meant."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..._checks.any_program import is_stray
from ..._checks.codes import finding
from ..._checks.findings import Finding, from_error, with_source_lines
from ..._checks.silencing import unsilenced
from ..._host.files import Files, StrPath, naming_failures
from ..._model.errors import ConfigError, Origin, Related
from ._search import service_name
from ._service import Service
from ._settings import COMMANDS, FILES, FROM_FILES, Directive
from ._versions import assumption

_BY = "systemd"


def check(unit: str, *, root: StrPath | None = None, show_secrets: bool = False) -> list[Finding]:
    """Find what makes systemd refuse a service, and what it drops from the command line with a mere log line.

    >>> [found.code for found in check("kubelet.service", root="host")]
    ['unreadable-file']
    """
    name = service_name(unit)
    try:
        with naming_failures(root, name):
            service = Service(Files(root), name)
    except ConfigError as error:
        return [from_error(error)]
    findings = with_source_lines(service_findings(service), service.documents, show_secrets)
    return unsilenced(findings, service.files, show_secrets)


def service_findings(service: Service) -> list[Finding]:
    faults = [*service.record.faults, *filter(None, [service.start_fault])]
    findings = [*map(from_error, faults), *_lost_lines(service), *_unread(service), *_arguments(service)]
    findings += _assumptions(service)
    order = {document.name: index for index, document in enumerate(service.documents)}
    return sorted(
        dict.fromkeys(findings), key=lambda found: (order.get(found.file, len(order)), found.line or 0)
    )


def _lost_lines(service: Service) -> Iterator[Finding]:
    for fault in service.cut_short:
        what = "the rest of this drop-in" if fault.line else "this drop-in"
        origin = from_error(fault).origin
        yield finding("ignored-line", origin, f"systemd ignores {what}: {fault.message}", fault.help, by=_BY)
    told = {(fault.file, fault.line) for fault in [*service.cut_short, *service.record.faults]}
    for loss in service.record.losses:
        if loss.outcome == "invalid" and (origin := loss.traced.origin)[:2] not in told:
            told.add(origin[:2])
            help = "correct it, then run `systemctl daemon-reload`"
            yield finding("ignored-line", origin, f"systemd ignores this: {loss.reason}", help, by=_BY)
        elif loss.by and loss.by.path[0] != loss.key[0] and loss.by.value != loss.traced.value:
            yield finding(
                "variable-overridden",
                loss.traced.origin,
                f"{loss.key[-1]} does not get this value: {loss.reason}",
                f"set it in {loss.by.source.name}",
                [Related(loss.by.origin, "this one wins")],
                by=_BY,
            )


def _unread(service: Service) -> Iterator[Finding]:
    """A hidden file or a backup is put aside on purpose. Any other name was most likely meant to load."""
    for path, hidden_by in service.search.passed_over.items():
        if not hidden_by and not is_stray(os.path.basename(path)) and service.files.is_file(path):
            message, help = "systemd reads only drop-ins whose name ends in .conf", "rename it, or remove it"
            yield finding("ignored-file", Origin(path, 1, 1), message, help, by=_BY)


def _arguments(service: Service) -> Iterator[Finding]:
    for command in service.items(COMMANDS):
        prefixes = command.source.prefixes if isinstance(command.source, Directive) else ""
        if "|" in prefixes:
            continue  # a shell gets the words, and knows comments and variables
        expands = ":" not in prefixes
        for_shell = any(re.fullmatch("-[a-z]*c", word.value) for word in command.value) and re.fullmatch(
            "(ba|da|a|z|k)?sh", os.path.basename(command.value[0].value)
        )
        for word in command.value[1:]:
            span = word.source.spans[word.path]
            if word.source.text.startswith("#", span.value):
                message = "systemd knows no comment after a command, so these words become arguments"
                yield finding("comment-in-command", word.origin, message, "give it a line of its own", by=_BY)
                break
            inner = re.search(r"(?<=[^$])\$([A-Za-z_]\w*)", word.value) or re.match(
                r"\$(\w+)[^\w]", word.value
            )
            if inner and expands and not for_shell:
                fate = "is dropped" if re.match(r"\$[^{$]", word.value) else "stays as it is written"
                message = f"${inner[1]} is filled in only as a whole word, so this argument {fate}"
                yield finding("unexpanded-variable", word.origin, message, f"write ${{{inner[1]}}}", by=_BY)
    for word in service.arguments:
        written = word.source.spans[word.path]
        text = word.source.text[written.value : written.end]
        unquoted = re.sub(r""""[^"]*"|'[^']*'|\\.""", "x", text)
        if word.path[:2] == FROM_FILES and re.search(r"\s#", unquoted):
            message = "an environment file has no comments after a value, so these words become arguments"
            yield finding("comment-in-command", word.origin, message, "give it a line of its own", by=_BY)


def _assumptions(service: Service) -> Iterator[Finding]:
    """What the node's files do not tell."""
    for change, origin in service.version.assumed:
        assumed = assumption(change, origin)
        yield finding("assumed-version", origin, assumed.message, assumed.help, by=_BY)
    shown = [(word, "shows it as written") for word in service.arguments]
    unread = [(item, "does not read this file") for item in service.items(FILES)]
    for traced, fate in [*shown, *unread]:
        for specifier in traced.source.unresolved if isinstance(traced.source, Directive) else ():
            if specifier in traced.value:
                message = f"{specifier} depends on the running machine, so confmerge {fate}"
                yield finding("machine-specifier", traced.origin, message, "nothing to do", by=_BY)
