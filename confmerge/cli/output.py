"""The one way out: while a command runs, both standard streams hide the credentials that reach them."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO

from .._formats import render
from .._model.errors import printable
from .._model.redactor import Redactor
from .._model.sources import watching_sources

if TYPE_CHECKING:
    from .._checks.findings import Finding

_COLOURS = {"error": "31", "warning": "33", "note": "36"}


class Stream(io.TextIOBase):
    """A standard stream. It has no `buffer` and no `fileno`, so nothing gets past it by accident."""

    def __init__(self, stream: TextIO, redactor: Redactor) -> None:
        self._stream = stream
        self._redactor = redactor
        self.shows_secrets = False

    def write(self, text: str) -> int:
        self.write_verbatim(text if self.shows_secrets else self._redacted(text))
        return len(text)

    def write_verbatim(self, text: str) -> None:
        self._stream.write(text)

    def _redacted(self, text: str) -> str:
        return self._redactor.text(text)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The real stream is not ours to close."""

    def isatty(self) -> bool:
        return self._stream.isatty()


class Results(Stream):
    """Standard output. TOML and JSON are UTF-8, whatever the locale says."""

    is_json = False

    def write_verbatim(self, text: str) -> None:
        rest = memoryview(text.encode(errors="backslashreplace"))
        while rest:  # with PYTHONUNBUFFERED, one write may take only a part
            rest = rest[self._stream.buffer.write(rest) :]

    def _redacted(self, text: str) -> str:
        """JSON is redacted as data, so that it stays JSON and an escape conceals nothing."""
        if self.is_json:
            with suppress(json.JSONDecodeError):  # only a part of a document
                value = json.loads(text)
                hidden = self._redactor.data(value)
                return text if hidden == value else render.to_json(hidden)
        return super()._redacted(text)


@contextmanager
def redacted_streams() -> Iterator[tuple[Results, Stream]]:
    """Stand in for `sys.stdout` and `sys.stderr`, knowing the credentials of each source read meanwhile."""
    with ExitStack() as stack:
        redactor = Redactor(stack.enter_context(watching_sources()))
        errors = sys.stderr or stack.enter_context(open(os.devnull, "w"))  # None if the caller closed it
        results, messages = Results(sys.stdout, redactor), Stream(errors, redactor)
        with redirect_stdout(results), redirect_stderr(messages):
            yield results, messages


def write(text: str) -> None:
    """Print a result, with its credentials hidden. Give a JSON document whole, in one call."""
    sys.stdout.write(text)


def write_verbatim(text: str) -> None:
    """Print what a program will read, credentials and all: only for `dump`, `get` and `completion`."""
    assert isinstance(sys.stdout, Stream)
    sys.stdout.write_verbatim(text)


def write_notes(notes: Iterable[str]) -> None:
    """Print remarks for a person on standard error, where a script does not take them for the result."""
    for note in notes:
        print(f"confmerge: note: {printable(note)}", file=sys.stderr)


def write_patch(text: str) -> None:
    """Print text that holds a diff. `patch` needs every character, but a terminal must not obey any."""
    if sys.stdout.isatty():
        text = re.sub(r"[^\t\r\n]+|\r(?!\n)", lambda part: printable(part[0]), text)
    write(text)


def findings_text(findings: Iterable[Finding], stream: TextIO) -> str:
    """Findings for a person, coloured if `stream` is a terminal."""
    coloured = stream.isatty() and not os.environ.get("NO_COLOR")
    blocks = []
    for finding in findings:
        block = str(finding)
        if coloured:
            head = f"{finding.origin}: {finding.code}"
            code = f"\x1b[1;{_COLOURS[finding.severity]}m{finding.code}\x1b[0m"
            block = f"\x1b[1m{finding.origin}\x1b[0m: {code}{block[len(head) :]}"
        blocks.append(block + "\n")
    return "\n".join(blocks)


def findings_count(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = []
    for severity in ("error", "warning", "note"):
        plural = "" if counts[severity] == 1 else "s"
        parts.append(f"{counts[severity]} {severity}{plural}")
    return ", ".join(parts)
