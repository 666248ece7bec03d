"""Read the logs of Go programs: klog's lines, logrus' lines, the JSON form of each, and panics."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from .._model.tuples import NamedTuple

QUOTED = r'"(?:[^"\\]|\\.)*"'
_KLOG = r"(?s)([IWEF])\d{4} [\d:.]+ +\d+ [^\s\]]+\] (.*)"
# klog writes a value with line breaks between `<` and ` >`, each line after a tab.
_FIELD = rf"(?s)(?<!\S)([\w./-]+)=({QUOTED}|<\n.*?(?:\n >|\Z)|\S*)"
_LEVELS = {"I": "info", "W": "warning", "E": "error", "F": "fatal", "panic": "fatal"}
_PANIC = r"panic: |fatal error: "
# How cobra and the `main` of containerd print the error with which they exit.
_EXIT_ERROR = r"(?:Error|containerd): "
# The kubelet logs these as plain errors, and then calls `os.Exit`. Its health endpoint is only tried again.
_BEFORE_EXIT = (
    r"command failed|Failed to (?!start healthz)(?:start|listen|run|initialize|register CRI|create)"
)
_LAST_SECONDS = 2.0  # an error that is further from the log's end is not why the program exited


class LogLine(NamedTuple):
    """One message of a program. `level` is empty for text that no logger wrote."""

    time: float
    level: str
    text: str
    fields: dict[str, str]

    @property
    def error(self) -> str:
        return self.fields.get("err") or self.fields.get("error", "")

    @property
    def words(self) -> str:
        """The message and its error, without the time, the source file and the other fields."""
        if self.text == "command failed" and self.error:
            return self.error
        return f"{self.text}: {self.error}" if self.error else self.text


def log_lines(raw: Iterable[tuple[float, str]]) -> list[LogLine]:
    """Parse a log, given as each line's time and text, the oldest first."""
    return [_parse(time, text) for time, text in _joined(raw)]


def _joined(raw: Iterable[tuple[float, str]]) -> Iterator[tuple[float, str]]:
    """Put the lines of a klog message with a multi-line value together again."""
    began, parts, is_open = 0.0, [], False
    for time, text in raw:
        if is_open and (not text or text.startswith(("\t", " >"))):
            parts.append(text)
            is_open = not text.startswith(" >") or text.endswith("=<")
            continue
        if parts:
            yield began, "\n".join(parts)
        began, parts, is_open = time, [text], text.endswith("=<")
    if parts:
        yield began, "\n".join(parts)


def _parse(time: float, text: str) -> LogLine:
    if klog := re.fullmatch(_KLOG, text):
        level, body = _LEVELS[klog[1]], klog[2]
        if message := re.match(QUOTED, body):
            return LogLine(time, level, unquoted(message[0]), _fields(body[message.end() :]))
        return LogLine(time, level, body, {})
    fields = _fields(text) if text.startswith(("time=", "level=")) else _json_fields(text)
    if "msg" not in fields:
        return LogLine(time, "fatal" if re.match(_PANIC, text) else "", text, {})
    if re.match(_KLOG, fields["msg"]):  # k0s passes on its kubelet's lines as its own messages
        return _parse(time, fields["msg"])
    # In the kubelet's JSON, only what is no error has a verbosity.
    level = fields.get("level") or ("info" if "v" in fields else "error")
    return LogLine(time, _LEVELS.get(level, level), fields["msg"], fields)


def _fields(text: str) -> dict[str, str]:
    fields = {}
    for name, value in re.findall(_FIELD, text):
        if value.startswith("<\n"):
            fields[name] = value[2:].removesuffix("\n >").replace("\t", "")
        else:
            fields[name] = unquoted(value)
    return fields


def _json_fields(text: str) -> dict[str, str]:
    try:
        data = json.loads(text) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    if isinstance(pod := data.get("pod"), dict):
        data["pod"] = f"{pod.get('namespace')}/{pod.get('name')}"
    return {name: str(value) for name, value in data.items()}


def unquoted(text: str) -> str:
    """The string that Go's `%q` has written. Any other text stays as it is."""
    if not re.fullmatch(QUOTED, text):
        return text
    return re.sub(r'\\(["\\nt])', lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text[1:-1])


def fatal_words(lines: Sequence[LogLine]) -> str:
    """What a program gave as its reason to exit, or "" if no line says that it is one."""
    last = _last_moments(lines, _LAST_SECONDS)
    # The first counts: a panic may be raised again, and one error may bring others about.
    if fatal := next((line for line in last if line.level == "fatal"), None):
        return fatal.words
    for line in reversed(last):
        if not line.level and (prefix := re.match(_EXIT_ERROR, line.text)):
            return line.text[prefix.end() :]
        if line.level == "error" and re.match(_BEFORE_EXIT, line.text):
            return line.words
    return ""


def last_complaint(lines: Sequence[LogLine], seconds: float = _LAST_SECONDS) -> str:
    """The last error or unlogged text in a log's last seconds, or "" if there is none."""
    for line in reversed(_last_moments(lines, seconds)):
        is_text = not line.level and re.match(r"(?!Flag --\S+ has been deprecated)\S", line.text)
        if is_text or line.level == "error":
            return line.words
    return ""


def _last_moments(lines: Sequence[LogLine], seconds: float) -> list[LogLine]:
    return [line for line in lines if lines[-1].time - line.time <= seconds]
