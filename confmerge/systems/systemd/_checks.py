"""Checks of a service: what stops it, and what does not reach its command line as the author meant."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from ..._checks.any_program import is_stray
from ..._checks.check import check
from ..._checks.findings import Finding, finding, from_error
from ..._checks.shared_codes import ASSUMED_VERSION
from ..._model.codes import Code
from ..._model.errors import Origin, Related
from ._service import Service
from ._settings import COMMANDS, FILES, FROM_FILES, Directive
from ._versions import assumption

IGNORED_LINE = Code(
    "ignored-line",
    "warning",
    "systemd drops a line or a word: outside `[Service]`, after a lost `\\`, an unquoted `A=--x --y`, "
    "`export A=1`.",
)
IGNORED_FILE = Code(
    "ignored-file", "warning", "A file among the drop-ins does not end in `.conf`, and is no backup."
)
UNEXPANDED_VARIABLE = Code(
    "unexpanded-variable",
    "warning",
    "systemd fills in `$A` only as a whole word, so `--flag=$A` stays as it is written.",
)
COMMENT_IN_COMMAND = Code(
    "comment-in-command",
    "warning",
    "A `# remark` after a command, or after a value in an environment file, becomes arguments.",
)
VARIABLE_OVERRIDDEN = Code(
    "variable-overridden", "note", "An environment file overrides a variable that `Environment=` sets."
)
MACHINE_SPECIFIER = Code(
    "machine-specifier",
    "note",
    "An argument or an environment file's path has a specifier, such as `%H`, that only the running "
    "machine can fill in. It is shown as written.",
)


@check()
def start_fault(service: Service) -> Iterator[Finding]:
    """Report why a unit that systemd has loaded cannot start."""
    if service.start_fault:
        yield from_error(service.start_fault)


@check(IGNORED_LINE, VARIABLE_OVERRIDDEN)
def lost_lines(service: Service) -> Iterator[Finding]:
    """Report the lines that systemd ignores, and the variables that an environment file overrides."""
    for fault in service.cut_short:
        what = "the rest of this drop-in" if fault.line else "this drop-in"
        origin = from_error(fault).origin
        yield finding(IGNORED_LINE, origin, f"systemd ignores {what}: {fault.message}", fault.help)
    reported = {(fault.file, fault.line) for fault in [*service.cut_short, *service.record.faults]}
    for loss in service.record.losses:
        if loss.outcome == "invalid" and (origin := loss.traced.origin)[:2] not in reported:
            reported.add(origin[:2])
            help = "correct it, then run `systemctl daemon-reload`"
            yield finding(IGNORED_LINE, origin, f"systemd ignores this: {loss.reason}", help)
        elif loss.by and loss.by.path[0] != loss.key[0] and loss.by.value != loss.traced.value:
            yield finding(
                VARIABLE_OVERRIDDEN,
                loss.traced.origin,
                f"{loss.key[-1]} does not get this value: {loss.reason}",
                f"set it in {loss.by.source.name}",
                [Related(loss.by.origin, "this one wins")],
            )


@check(IGNORED_FILE)
def unread_files(service: Service) -> Iterator[Finding]:
    """Report drop-ins with the wrong suffix. Hidden files and backups are put aside on purpose, and pass."""
    environment_files = {
        item.value.removeprefix("-") for item in service.items(("Service", "EnvironmentFile"))
    }
    for path, hidden_by in service.search.passed_over.items():
        if any(fnmatchcase(path, pattern) for pattern in environment_files):
            continue  # the unit reads this file, though not as a drop-in
        if not hidden_by and not is_stray(os.path.basename(path)) and service.files.is_file(path):
            message, help = "systemd reads only drop-ins whose name ends in .conf", "rename it, or remove it"
            yield finding(IGNORED_FILE, Origin(path, 1, 1), message, help)


@check(COMMENT_IN_COMMAND, UNEXPANDED_VARIABLE)
def mistaken_arguments(service: Service) -> Iterator[Finding]:
    """Report comments that become arguments, and variables that systemd does not fill in."""
    for command in service.items(COMMANDS):
        prefixes = command.source.prefixes if isinstance(command.source, Directive) else ""
        if "|" in prefixes:
            continue  # a shell gets the words, and knows comments and variables
        expands = ":" not in prefixes
        has_c_flag = any(re.fullmatch("-[a-z]*c", word.value) for word in command.value)
        for_shell = has_c_flag and re.fullmatch("(ba|da|a|z|k)?sh", os.path.basename(command.value[0].value))
        for word in command.value[1:]:
            span = word.source.spans[word.path]
            if word.source.text.startswith("#", span.value):
                message = "systemd knows no comment after a command, so these words become arguments"
                yield finding(COMMENT_IN_COMMAND, word.origin, message, "give it a line of its own")
                break
            inner = re.search(r"(?<=[^$])\$([A-Za-z_]\w*)", word.value) or re.match(
                r"\$(\w+)[^\w]", word.value
            )
            if inner and expands and not for_shell:
                fate = "is dropped" if re.match(r"\$[^{$]", word.value) else "stays as it is written"
                message = f"${inner[1]} is filled in only as a whole word, so this argument {fate}"
                yield finding(UNEXPANDED_VARIABLE, word.origin, message, f"write ${{{inner[1]}}}")
    for word in service.arguments:
        written = word.source.spans[word.path]
        text = word.source.text[written.value : written.end]
        unquoted = re.sub(r""""[^"]*"|'[^']*'|\\.""", "x", text)
        if word.path[:2] == FROM_FILES and re.search(r"\s#", unquoted):
            message = "an environment file has no comments after a value, so these words become arguments"
            yield finding(COMMENT_IN_COMMAND, word.origin, message, "give it a line of its own")


@check(ASSUMED_VERSION, MACHINE_SPECIFIER)
def assumptions(service: Service) -> Iterator[Finding]:
    """Note the lines that depend on what the node's files do not tell: systemd's version, or a specifier."""
    for change, origin in service.version.assumed:
        assumed = assumption(change, origin)
        yield finding(ASSUMED_VERSION, origin, assumed.message, assumed.help)
    shown = [(word, "shows it as written") for word in service.arguments]
    unread = [(item, "does not read this file") for item in service.items(FILES)]
    for traced, fate in [*shown, *unread]:
        for specifier in traced.source.unresolved if isinstance(traced.source, Directive) else ():
            if specifier in traced.value:
                message = f"{specifier} depends on the running machine, so confmerge {fate}"
                yield finding(MACHINE_SPECIFIER, traced.origin, message, "nothing to do")
