"""Findings, and their three forms: text, JSON and GitHub annotations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, get_args

from .._load.explanation import excerpt
from .._load.load import Load
from .._model.codes import Code, Severity, code_named
from .._model.display import counted, short_repr
from .._model.errors import ConfigError, Origin, Related, printable
from .._model.frozen import frozen, replace
from .._model.redactor import Redactor
from .._model.sources import Source

_RELATED_LINES = 8


@frozen
class Finding:
    """One cause of trouble. `code` is stable; `related` holds the other lines involved.

    >>> (finding,) = containerd.check("config.toml", "1.7")
    >>> finding.code, finding.severity, str(finding.origin)
    ('table-replaced', 'warning', 'conf.d/50-debug.toml:6:1')
    """

    code: str
    severity: Severity
    origin: Origin
    message: str
    help: str
    related: tuple[Related, ...] = ()
    source_line: str = ""
    releases: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """Without the texts, which hold credentials if the caller asked to see them."""
        return short_repr(self, f"{self.severity} {self.code} at {self.origin}")

    @property
    def file(self) -> str:
        return self.origin.file

    @property
    def line(self) -> int | None:
        return self.origin.line

    @property
    def column(self) -> int | None:
        return self.origin.column

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {
            "code": self.code,
            "severity": self.severity,
            **self.origin._asdict(),
            "message": self.message,
            "help": self.help,
            "source_line": self.source_line,
            "related": [{**origin._asdict(), "message": message} for origin, message in self.related],
            "releases": list(self.releases),
        }

    def _related_lines(self) -> list[str]:
        """The first few related lines as text, and a count of the rest."""
        lines = [f"{origin}: {message}" for origin, message in self.related[:_RELATED_LINES]]
        hidden = len(self.related) - len(lines)
        return [*lines, f"and {hidden} more, which --format json lists"] if hidden else lines

    def __str__(self) -> str:
        lines = [f"{self.origin}: {self.code} {self.message}"]
        if self.source_line:
            lines.append(f"  {self.line} | {self.source_line}")
        lines += [f"  {line}" for line in self._related_lines()]
        releases = f" on containerd {', '.join(self.releases)}" if self.releases else ""
        lines += [f"  severity: {self.severity}{releases}", f"  help: {self.help}"]
        return "\n".join(map(printable, lines))


class Redacted(str):
    """A finding's text in which a credential is hidden. With `show_secrets`, `revealed` is shown instead."""

    revealed: str

    def __new__(cls, hidden: str, revealed: str) -> Redacted:
        text = super().__new__(cls, hidden)
        text.revealed = revealed
        return text


def finding(
    code: Code,
    origin: Origin,
    message: str,
    help: str = "",
    related: Iterable[Related] = (),
    *,
    severity: Severity | None = None,
) -> Finding:
    """A finding with its code's severity and help, unless others are given."""
    return Finding(str(code), severity or code.severity, origin, message, help or code.help, tuple(related))


def from_error(error: ConfigError) -> Finding:
    """A `ConfigError` as a finding of severity `error`."""
    imported = (Related(error.imported_by, "imported here"),) if error.imported_by else ()
    origin = error.origin or Origin("<input>")
    return Finding(error.code, "error", origin, error.message, error.help, error.related + imported)


def as_finding(error: ConfigError) -> Finding:
    """A `ConfigError` as a finding with its code's severity, for a fault that does not stop the program."""
    return replace(from_error(error), severity=code_named(error.code).severity)


def to_error(found: Finding) -> ConfigError:
    """A finding as a `ConfigError`, to be raised."""
    return ConfigError(found.message, found.origin, code=found.code, help=found.help, related=found.related)


def relocated(finding: Finding, move: Callable[[Origin], Origin]) -> Finding:
    """The finding with `move` applied to its own line and to each related line."""
    related = tuple(Related(move(origin), message) for origin, message in finding.related)
    return replace(finding, origin=move(finding.origin), related=related)


def with_source_lines(
    findings: Iterable[Finding], sources: Iterable[Source], show_secrets: bool = False
) -> list[Finding]:
    """Add to each finding the line that it points at, and hide credentials in its texts."""
    listed = list(sources)
    by_name = {source.name: source for source in listed if source.is_file}
    redactor = Redactor([*by_name.values(), *(source for source in listed if not source.is_file)])

    def hide(text: str) -> str:
        if show_secrets:
            return text.revealed if isinstance(text, Redacted) else text
        return redactor.text(str(text))

    finished = []
    for finding in findings:
        lines = []
        if source := by_name.get(finding.file):
            lines = source.lines_as_written() if show_secrets else source.lines()
        line = lines[finding.line - 1] if finding.line and finding.line <= len(lines) else finding.source_line
        related = tuple(Related(origin, hide(message)) for origin, message in finding.related)
        message, help, line = hide(finding.message), hide(finding.help), excerpt(hide(line))
        finished.append(replace(finding, message=message, help=help, related=related, source_line=line))
    return finished


def github_annotation(finding: Finding) -> str:
    """A finding as a GitHub workflow command. It is escaped, so no file name or value can start another."""

    def data(text: str) -> str:
        return "%0A".join(printable(line) for line in text.replace("%", "%25").split("\n"))

    fields = {"file": finding.file, "line": finding.line, "col": finding.column, "title": finding.code}
    properties = ",".join(
        f"{name}={data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in fields.items()
        if value is not None
    )
    releases = f" (containerd {', '.join(finding.releases)})" if finding.releases else ""
    body = "\n".join([finding.message + releases, *finding._related_lines(), f"help: {finding.help}"])
    return f"::{'notice' if finding.severity == 'note' else finding.severity} {properties}::{data(body)}"


def at_editable_lines(findings: Iterable[Finding], load: Load) -> Iterator[Finding]:
    """The findings, with each line of a generated file replaced by the line that it was copied from."""
    return (relocated(found, load.editable) for found in findings)


def count_by_severity(findings: Iterable[Finding]) -> str:
    """A text such as `1 error, 0 warnings, 2 notes`."""
    severities = [found.severity for found in findings]
    return ", ".join(counted(severities.count(severity), severity) for severity in get_args(Severity))


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The first few names, joined for a message, and a count of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
