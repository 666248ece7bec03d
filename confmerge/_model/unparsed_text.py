"""Hide the credentials in a text that does not parse, where no parser can say which key a line belongs to."""

from __future__ import annotations

import re

from .credentials import HIDDEN, value_at
from .secret_names import holds_secrets, is_secret, is_secret_name

# What may stand before the first name in a line: indentation, list and comment marks, brackets and quotes.
_MARKS = r"""[\s\-#;,?{\["'\u2018\u201c]*"""
# A line that clearly starts a setting. A line of base64 that ends in `=` does not match.
_SETTING = r"""[\s\-{,]*(?:"[^"]*"\s*[:=]|'[^']*'\s*[:=]|[\w.][\w.+-]*(?::(?!\S)|\s+=|=(?=[^=\s])))"""
_HEADER = r"""\s*\[\[?((?:[\w .-]|"[^"]*"|'[^']*')+)(?:\]\]?\s*)?(?:#.*)?"""
_NAME = r"""(?<![\w-])([\w-]+)(?:\\?["'\u2019\u201d])?[^\S\n]*([:=\uff1a]?)[^\S\n]*"""
_STRING = r""""(?:[^"\\]|\\.)*"?|'[^']*'"""


def hide_unparsed(lines: list[str]) -> list[str]:
    """Hide all that may be part of a credential: the rest of its line, and the lines that may continue it."""
    shown: list[str] = []
    in_login = False  # whether the last [header] opened a table of credentials
    is_manifest = any(re.search(r"""\bkind["']?:\s*["']?Secret\b""", line) for line in lines)
    secret: _OpenSecret | None = None
    for number, line in enumerate(lines):
        if secret and secret.continues_in(line):
            shown.append(_without_value(line, keeps_key=secret.is_table))
            continue
        secret = None
        if header := re.fullmatch(_HEADER, line):
            names = [name.strip("\"'") for name in re.findall(r""""[^"]*"|'[^']*'|[\w-]+""", header[1])]
            in_login = is_secret([*names, "member"])
            shown.append(line)
            continue
        labels = {"data", "stringData"} if is_manifest else set()
        if "value" in line and any(map(_names_secret, lines[max(number - 1, 0) : number + 2])):
            labels.add("value")
        if found := _first_secret(line, labels, in_login):
            secret = _OpenSecret(line, found)
            line = _hidden_from(line, found.end()) if found[2] or not in_login else _without_value(line)
        elif "PRIVATE KEY-----" in line and "-----BEGIN" in line:
            secret = _OpenSecret(line, None)
        shown.append(line)
    return shown


class _OpenSecret:
    """A credential, or a table of them, that may go on in the next lines."""

    def __init__(self, line: str, name: re.Match[str] | None) -> None:
        rest = line[name.end() :] if name else ""
        self.is_table = bool(name and holds_secrets(name[1])) or rest.startswith("{")
        # A line that is indented past this column continues the value. After `=`, indentation means nothing.
        self._column = name.start() if name and name[2] != "=" else len(line)
        self._brackets = _open_brackets(rest)
        self._quotes = next((mark for mark in ('"""', "'''") if rest.count(mark) % 2), "")

    def continues_in(self, line: str) -> bool:
        """Whether the credential may go on in this line. Call it once for each following line, in order."""
        if self._quotes:
            self._quotes = "" if self._quotes in line else self._quotes
            return True
        if self._brackets > 0:
            self._brackets += _open_brackets(line)
            return True
        indentation = line[: len(line) - len(line.lstrip())]
        is_deeper = len(indentation.expandtabs()) > self._column
        return is_deeper or not (re.match(_SETTING, line) or re.fullmatch(_HEADER, line) or line == "---")


def _first_secret(line: str, labels: set[str], in_login: bool) -> re.Match[str] | None:
    """The match of the first name in a line that a credential follows, with its separator if it has one.

    `labels` are further names that count as credentials here. `in_login` says whether the line is in a table
    of credentials.
    """
    start = len(line) - len(re.sub(f"^{_MARKS}", "", line))
    is_comment = bool(re.match(r"\s*[#;]", line))
    for found in re.finditer(_NAME, line):
        name, value = found[1], value_at(line, found.end(), found[1])
        is_first = found.start() <= start and not is_comment
        if in_login and is_first:
            if is_secret(("auth", name), value):
                return found
        elif found[2] or is_first or name.startswith("--") or line.startswith(".", found.end()):
            is_file_name = line.endswith("/", 0, found.start())
            is_table = holds_secrets(name) and (value is None or value.startswith((".", "{", "[")))
            if not is_file_name and (name in labels or is_table or is_secret_name(name, value)):
                return found
    return None


def _names_secret(line: str) -> bool:
    """Whether a line sets `name` to a credential's name, so that the `value` beside it must be hidden."""
    found = re.search(r"""\bname["']?\s*[:=]\s*["']?([\w-]+)""", line)
    return bool(found and is_secret_name(found[1]))


def _open_brackets(text: str) -> int:
    """How many more brackets and braces a text opens than it closes, outside strings."""
    code = re.sub(_STRING, "", text)
    return code.count("[") + code.count("{") - code.count("]") - code.count("}")


def _without_value(line: str, keeps_key: bool = False) -> str:
    setting = re.match(_SETTING, line) if keeps_key else None
    return _hidden_from(line, setting.end() if setting else 0)


def _hidden_from(line: str, start: int) -> str:
    """The line with everything after `start` hidden, unless only punctuation follows."""
    rest = line[start:].lstrip()
    if re.fullmatch(r"""[\s\[\]{},|>+-]*""", rest):
        return line
    return f'{line[: len(line) - len(rest)]}"{HIDDEN}"'
