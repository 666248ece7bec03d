"""`# confmerge: ignore[CODE]`. Only reports obey it: no proof and no upgrade's verdict comes through here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from .._formats.documents import Document, decode_text
from .._host.files import Files
from .._model.errors import ConfigError, Origin
from .._model.suggestions import nearest_name
from .codes import CODES, finding
from .findings import Finding, with_source_lines

_COMMENT = r"[#;][ \t]*confmerge:[ \t]*ignore\b[ \t\[=]*([\w-]+(?:[ \t]*,[ \t]*[\w-]+)*)?"
_NO_SETTINGS = r"(?:[ \t]*(?:[#;].*)?\r?\n)*"
# Errors that a file which only the node has can mend. Any other stops the program wherever it runs.
_MENDED_ELSEWHERE = {"missing-import", "missing-default-runtime", "missing-plugin", "missing-file"}
_MENDED_ELSEWHERE |= {"required-plugin-missing", "plugin-not-configured"}
_ABOUT_UNREAD_FILES = ("file-not-imported", "file-not-read")


def unsilenced(
    findings: list[Finding], files: Files, show_secrets: bool, *, is_whole_node: bool = False
) -> list[Finding]:
    """The findings that no comment silences, and one for each comment that cannot work."""
    documents = [*_first_lines(findings, files), *files.documents()]
    documents = [one for one in documents if "confmerge:" in one.text and not one.faults]
    silenced, faults = set(), []
    for document in documents:
        for origin, lines, code in _comments(document):
            if fault := _fault(origin, code):
                faults.append(fault)
            else:
                silenced |= {(document.name, line, code) for line in lines}

    def is_silenced(found: Finding) -> bool:
        if found.severity == "error" and (is_whole_node or found.code not in _MENDED_ELSEWHERE):
            return False
        return all((name, found.line or 1, found.code) in silenced for name in _files_of(found))

    kept = [found for found in findings if not is_silenced(found)]
    return kept + with_source_lines(dict.fromkeys(faults), documents, show_secrets)


def _first_lines(findings: list[Finding], files: Files) -> Iterator[Document]:
    """Of the files that are reported as unread, whose format is not known."""
    for found in findings:
        for name in _files_of(found) if found.code in _ABOUT_UNREAD_FILES else ():
            with suppress(OSError, ConfigError):
                yield Document(name, decode_text(name, files.read(name).partition(b"\n")[0]))


def _files_of(found: Finding) -> list[str]:
    """One finding names all the files of a folder that no import reaches. Each needs its own comment."""
    others = found.related if found.code == "file-not-imported" else ()
    return [found.file, *(line.origin.file for line in others)]


def _comments(document: Document) -> Iterator[tuple[Origin, set[int | None], str]]:
    """Each code, with its comment's line. A comment by itself is also about the next line with a setting."""
    text, comments = document.text, list(re.finditer(_COMMENT, document.text))
    is_in_value = _values(document) if comments else bytearray()
    gap_end = 0
    for comment in (comment for comment in comments if not is_in_value[comment.start()]):
        origin = document.origin_at(comment.start())
        lines = {origin.line}
        start = comment.start() - (origin.column or 1) + 1
        if re.compile(r"[ \t]*").fullmatch(text, start, comment.start()):
            if start >= gap_end and (gap := re.compile(_NO_SETTINGS).match(text, start)):
                gap_end = gap.end()  # found once for a whole block of comments
            lines.add(document.origin_at(gap_end).line)
        yield from ((origin, lines, code.strip()) for code in (comment[1] or "").split(","))


def _values(document: Document) -> bytearray:
    """1 for each character of a string or other scalar, where # starts no comment."""
    marks = bytearray(len(document.text))
    for spans in [document.spans, *(earlier for _, _, earlier in document.shadowed)]:
        holders = {key[:-1] for key in spans}
        for key, (_, value, end) in spans.items():
            if key not in holders and document.text[value : value + 1] not in "[{":
                marks[value:end] = b"\1" * (end - value)
    return marks


def _fault(origin: Origin, code: str) -> Finding | None:
    known = CODES["doctor"] | CODES["systemd"] | CODES["system"] | CODES["check"]
    if not code:
        message, help = "this comment names no code", "write # confmerge: ignore[CODE]"
    elif code in CODES["upgrade"]:
        message, help = f"no comment silences {code}, since an upgrade's verdict obeys none", "use --ignore"
    elif code not in known:
        near = nearest_name(code, list(known), 0.6)
        message = f"{code} is not a finding code, so this comment does not silence it"
        help = f"did you mean {near}?" if near else "write the code that the finding shows"
    elif known[code] == "error" and code not in _MENDED_ELSEWHERE:
        message, help = f"no comment silences {code}, since it is an error on any node", "mend its cause"
    else:
        return None
    return finding("bad-ignore-comment", origin, message, help)
