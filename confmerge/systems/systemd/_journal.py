"""Read what a unit has logged, with this machine's `journalctl`. Each read is bounded in lines and time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ..._formats.go_logs import LogLine, fatal_words, last_complaint, log_lines
from ..._host.files import Files
from ..._host.programs import run_program
from ..._model.tuples import NamedTuple
from ._manager import QUESTION_SECONDS, NoAnswerError

_LINES = 1500
# Every line but those of Go's stack traces and of a usage text, which may fill the limit after the cause.
_NO_TRACE = r"^(?!\t\S+\.(go|s):\d|goroutine \d|created by |\S+\(.*\)$| +(-\w, )?--\w)"
# systemd's messages that tell why a process ended or did not begin, and those among them that leave the
# program's own last error out of the question.
_ENDED = r"Failed (at step|to (?!start ))|process exited|Dependency failed"
_KILLED = r"OOM killer|Watchdog timeout|operation timed out|code=(killed|dumped)"
_FAILED = r"(Main|Control) process exited|Failed with result|Dependency failed"
_BEGAN = r"^Start(ing|ed) "


class Entry(NamedTuple):
    """One line of the journal. `is_notice` says that systemd wrote it about the unit."""

    time: float
    invocation: str
    text: str
    is_notice: bool


class Run(NamedTuple):
    """What the journal holds of one invocation of a unit."""

    invocation: str
    lines: list[LogLine]
    notices: list[str]
    began: float
    seconds: float  # from its first entry to its failure, or else to its last entry
    is_whole: bool  # its start is among the entries

    @property
    def has_failed(self) -> bool:
        return bool(self._notice(_FAILED))

    @property
    def became_active(self) -> bool:
        return bool(self._notice("^Started "))

    @property
    def last_words(self) -> str:
        """Why the run failed, in the program's words or else in systemd's. "" if it has not failed."""
        if not self.has_failed:
            return ""
        return (
            self._notice(_KILLED)
            or fatal_words(self.lines)
            or last_complaint(self.lines)
            or self._notice(_ENDED)
        )

    def said(self, start: str) -> LogLine | None:
        """The last line whose message starts with these words."""
        return next((line for line in reversed(self.lines) if line.text.startswith(start)), None)

    def _notice(self, pattern: str) -> str:
        notices = (text for text in self.notices if re.search(pattern, text))
        return re.sub(r"^\S+\.service: ", "", next(notices, ""))


def last_runs(files: Files, unit: str) -> list[Run]:
    """The unit's latest invocations in this boot, the newest first. Raises `NoAnswerError`."""
    return _runs(_entries(files, unit, _NO_TRACE))


def outlines_since(files: Files, unit: str, since: float, milestone: str) -> list[Run]:
    """As `last_runs`, for the runs that began after a time, however much they have logged.

    Only systemd's notices of their start and end are sure to be there, and the lines with `milestone`.
    """
    pattern = "|".join(filter(None, [_BEGAN, _FAILED, _KILLED, re.escape(milestone)]))
    runs = _runs(_entries(files, unit, pattern, f"--since=@{int(since)}"))
    return [run for run in runs if any(re.match(_BEGAN, notice) for notice in run.notices)]


def _runs(all_entries: list[Entry]) -> list[Run]:
    by_invocation: dict[str, list[Entry]] = {}
    invocation = ""
    for entry in all_entries:
        invocation = entry.invocation or invocation  # journald cannot place the last lines of a brief process
        by_invocation.setdefault(invocation, []).append(entry)
    return [
        Run(
            invocation,
            _logged(entries),
            [entry.text for entry in entries if entry.is_notice],
            entries[0].time,
            _end_of(entries) - entries[0].time,
            entries[0].is_notice,
        )
        for invocation, entries in reversed(by_invocation.items())
    ]


def _end_of(entries: list[Entry]) -> float:
    ends = (entry for entry in entries if entry.is_notice and re.search(_FAILED, entry.text))
    return next(ends, entries[-1]).time


def lines_between(files: Files, unit: str, since: float, until: float, pattern: str) -> list[LogLine]:
    """The unit's latest lines between two times, the oldest first. Raises `NoAnswerError`.

    Lines that do not match `pattern` may be left out.
    """
    times = f"--since=@{int(since)}", f"--until=@{int(until) + 1}"
    entries = _entries(files, unit, rf"{pattern}|^\t|^ >", *times)
    return _logged([entry for entry in entries if since <= entry.time <= until])


def _logged(entries: list[Entry]) -> list[LogLine]:
    return log_lines((entry.time, entry.text) for entry in entries if not entry.is_notice)


def _entries(files: Files, unit: str, pattern: str, *times: str) -> list[Entry]:
    """The unit's latest entries, the oldest first. The newest are read first, so a limit cuts the oldest."""
    options = f"--unit={unit}", f"--lines={_LINES}", *times
    entries, complaint = _journalctl(files, *options, f"--grep={pattern}")
    if complaint:  # a journalctl that was built without patterns refuses --grep
        entries, complaint = _journalctl(files, *options)
    if complaint:
        raise NoAnswerError(f"journalctl says: {complaint}")
    # In JSON, journalctl does not mention that it has found no journal, or may not open it.
    if not entries and not _journalctl(files, "--system", "--lines=1")[0]:
        raise NoAnswerError("there is no system journal that this user may read")
    return entries[::-1]


def _journalctl(files: Files, *options: str) -> tuple[list[Entry], str]:
    """Return this boot's entries, the newest first, and the complaint if journalctl has failed."""
    words = ["journalctl", *options, "--boot", "--reverse", "--all", "--output=json"]
    words.append("--output-fields=MESSAGE,INVOCATION_ID,_SYSTEMD_INVOCATION_ID")
    if files.root is not None:
        words.append(f"--root={files.real('/')}")
    try:
        code, output, errors = run_program("journalctl", words, QUESTION_SECONDS)
    except OSError as error:
        raise NoAnswerError(f"cannot run journalctl: {error.strerror}") from None
    entries = list(_parse(output))
    if code is None and not entries:
        raise NoAnswerError(f"journalctl did not end in {QUESTION_SECONDS:g} s")
    # It also exits with 1 if no line matches, but then says nothing.
    return entries, errors.strip().partition("\n")[0] if code and not entries else ""


def _parse(output: bytes) -> Iterator[Entry]:
    for line in output.splitlines():
        with suppress(ValueError, KeyError, TypeError):  # the last line may have been cut
            fields = json.loads(line)
            text = fields["MESSAGE"]
            if not isinstance(text, str):  # a list of bytes, for a line that is not printable UTF-8
                text = bytes(text).decode(errors="replace")
            invocation = fields.get("INVOCATION_ID") or fields.get("_SYSTEMD_INVOCATION_ID") or ""
            time = int(fields["__REALTIME_TIMESTAMP"]) / 1e6
            yield Entry(time, str(invocation), text, "INVOCATION_ID" in fields)
