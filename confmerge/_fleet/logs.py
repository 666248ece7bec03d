"""Find the reports in a file: one to a line or indented, bare or as `kubectl logs --prefix` prints them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Union

from .._model import limits
from .._model.tuples import NamedTuple
from .reports import NodeReport, NoReportError, node_report

# `prefixingWriter` in k8s.io/kubectl/pkg/cmd/logs writes the pod, and the kubelet writes the time after it.
_POD = r"\[pod/([^/\]\s]+)/[^/\]\s]+\] ?"
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)(?: |$)"
_START = re.compile(rf"(?:{_POD})?(?:{_TIME})?")
# A cut-off line has no line end, so the next pod's line or the next report may follow it directly.
_JOINTS = (re.compile(_POD), re.compile(r'\{ ?"node": ?\{'))
_INDENTED_JSON = re.compile(r"""[ \t]+(?:["{}\[\]]|(?:-?[\d.]+|true|false|null),?$)""")
_LIST = re.compile(r"\[\s*(\{|$)")
_HOSTNAME = re.compile(r'"hostname": ?"([\w.-]{1,253})"')
_OWN_MESSAGE = re.compile(r"confmerge: (error|warning|note): ")
_NOT_UTF_8 = re.compile(r"[\0\udc80-\udcff]")  # UTF-16 is full of NULs
_TOO_LONG = f"it is larger than {limits.FILE_BYTES >> 20} MiB"


class UnreadLines(NamedTuple):
    """Lines that gave no report. `hostname` is that of a cut-off report, if its start shows one.

    `failure` is set if the lines say that `doctor` itself has failed.
    """

    line: int
    lines: int
    pod: str
    reason: str
    hostname: str = ""
    failure: str = ""


Found = Union[NodeReport, UnreadLines]


@dataclass
class _IndentedReport:
    """The lines of a report of `--format json` whose closing brace has not come yet."""

    first_line: int
    lines: list[str] = field(default_factory=list)
    size: int = 0


class LogReader:
    """Reads one file. Each pod's lines are followed by themselves, since `kubectl logs` may mix them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: dict[str, _IndentedReport] = {}

    def read(self, lines: Iterable[str | None]) -> Iterator[Found]:
        """Account for each line that is not blank. None stands for a line that was too long to read."""
        for number, line in enumerate(lines, 1):
            if line is None:
                yield UnreadLines(number, 1, "", _TOO_LONG)
            else:
                yield from self._line(number, line)
        for pod in list(self._open):
            yield self._close(pod)

    def _line(self, number: int, line: str) -> Iterator[Found]:
        start = _START.match(line)
        assert start
        pod, text = start[1] or "", line[start.end() :].rstrip()
        if not text:
            return
        if pod in self._open:
            if text == "}" or _INDENTED_JSON.match(text):
                yield from self._extend(pod, text)
                return
            if text.startswith("{"):
                yield self._close(pod)
        if text == "{":
            self._open[pod] = _IndentedReport(number, [text])
            return
        found = self._parsed(text, number, 1, pod)
        if isinstance(found, NodeReport) or _LIST.match(text):
            yield found
        elif len(pieces := _split(text, _JOINTS[0])) > 1:
            yield self._parsed(pieces[0], number, 1, pod)
            for piece in pieces[1:]:
                yield from self._line(number, piece)
        else:
            yield from (self._parsed(piece, number, 1, pod) for piece in _split(text, _JOINTS[1]))

    def _extend(self, pod: str, text: str) -> Iterator[Found]:
        report = self._open[pod]
        report.lines.append(text)
        report.size += len(text)
        if report.size > limits.FILE_BYTES:
            del self._open[pod]
            yield UnreadLines(report.first_line, len(report.lines), pod, _TOO_LONG)
        elif text == "}":
            yield self._close(pod)

    def _close(self, pod: str) -> Found:
        report = self._open.pop(pod)
        return self._parsed("\n".join(report.lines), report.first_line, len(report.lines), pod)

    def _parsed(self, text: str, line: int, count: int, pod: str) -> Found:
        if _NOT_UTF_8.search(text):
            return UnreadLines(line, count, pod, "it is not UTF-8; save the file in that encoding")
        if not text.lstrip().startswith("{"):
            return _other_text(text, line, pod)
        try:
            return node_report(json.loads(text), f"{self._name}:{line}", pod)
        except (ValueError, RecursionError):
            reason = "the report is cut off or damaged"
        except NoReportError as error:
            reason = f"it is JSON, but no report: {error}"
        hostname = _HOSTNAME.search(text)
        return UnreadLines(line, count, pod, reason, hostname[1] if hostname else "")


def _split(text: str, joint: re.Pattern[str]) -> list[str]:
    """Cut a text before each match of `joint`."""
    starts = sorted({0, *(found.start() for found in joint.finditer(text))})
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)])]


def _other_text(text: str, line: int, pod: str) -> UnreadLines:
    """A line that is no JSON object. Only our own messages are quoted, since they hold no credential."""
    if own := _OWN_MESSAGE.match(text):
        message = text[own.end() :][:500]
        reason = f"it is no report, but confmerge's {own[1]}: {message}"
        return UnreadLines(line, 1, pod, reason, failure=message if own[1] == "error" else "")
    if _LIST.match(text):
        return UnreadLines(line, 1, pod, "it starts a JSON list; give its items instead, as jq -c '.[]' does")
    has_crashed = text == "Traceback (most recent call last):"
    return UnreadLines(line, 1, pod, "it is no report", failure="it crashed" if has_crashed else "")
