"""All output of a command. While a command runs, both standard streams hide credentials."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO

from .._formats import render
from .._model.errors import printable
from .._model.on_demand import json
from .._model.redactor import Redactor
from .._model.sources import watching_sources

if TYPE_CHECKING:
    from .._checks.findings import Finding

_COLOURS = {"error": "31", "warning": "33", "note": "36"}


class Stream(io.TextIOBase):
    """Stands in for a standard stream, and hides the credentials in all that is written.

    It has no `buffer` and no `fileno`, so that no code can write around it by accident.
    """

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
        """Leave the real stream open, since it belongs to the process."""

    def isatty(self) -> bool:
        return self._stream.isatty()


class Results(Stream):
    """Standard output. It is written as UTF-8 whatever the locale, as TOML and JSON require."""

    format: str | None = None  # the command's `--format`

    def write_verbatim(self, text: str) -> None:
        if not hasattr(self._stream, "buffer"):  # a caller of `main` collects the text, as in a StringIO
            self._stream.write(text)
            return
        rest = memoryview(text.encode(errors="backslashreplace"))
        while rest:  # with PYTHONUNBUFFERED, one write may take only a part
            rest = rest[self._stream.buffer.write(rest) :]

    def _redacted(self, text: str) -> str:
        """Redact JSON as parsed data, so that it stays valid and no escape sequence conceals a credential."""
        if self.format in ("json", "jsonl"):
            with suppress(json.JSONDecodeError):  # the text is not a whole JSON document
                value = json.loads(text)
                hidden = self._redactor.data(value)
                to_text = render.to_json if self.format == "json" else render.to_json_line
                return text if hidden == value else to_text(hidden)
        return super()._redacted(text)


@contextmanager
def redacted_streams() -> Iterator[tuple[Results, Stream]]:
    """Replace `sys.stdout` and `sys.stderr` with streams that hide the credentials of each file read."""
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
    """Print a result without hiding its credentials. Only `dump`, `get` and `completion` may use this."""
    assert isinstance(sys.stdout, Stream)
    sys.stdout.write_verbatim(text)


def write_notes(notes: Iterable[str]) -> None:
    """Print remarks for a person on standard error, where a script does not take them for the result."""
    for note in notes:
        print(f"confmerge: note: {printable(note)}", file=sys.stderr)


def write_patch(text: str) -> None:
    """Print text that holds a diff.

    Control characters are escaped on a terminal, which would obey them. Elsewhere they stay, since `patch`
    needs every character.
    """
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
