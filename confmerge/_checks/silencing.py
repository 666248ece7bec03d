"""Comments of the form `# confmerge: ignore[CODE]`, which silence a finding.

Only reports obey them. The proof of a write and the verdict on an upgrade do not.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from .._formats.documents import Document, decode_text
from .._host.files import Files
from .._load.copies import FILE_NOT_IMPORTED
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .findings import Finding, finding
from .known_codes import did_you_mean, finding_codes

_COMMENT = r"[#;][ \t]*confmerge:[ \t]*ignore\b[ \t\[=]*([\w-]+(?:[ \t]*,[ \t]*[\w-]+)*)?"
_NO_SETTINGS = r"(?:[ \t]*(?:[#;].*)?\r?\n)*"
BAD_IGNORE_COMMENT = Code(
    "bad-ignore-comment",
    "warning",
    "A [comment that is meant to silence a finding](repository.md#silence-one-finding) names no code, an "
    "unknown one, or one that no comment silences.",
)


def without_silenced(
    findings: list[Finding], files: Files, *, is_whole_node: bool
) -> tuple[list[Finding], list[Document]]:
    """Drop the findings that a comment silences, and add a finding for each comment that cannot work.

    Also return the files that have such comments, so that the new findings can quote their lines.
    """
    documents = [*_first_lines(findings, files), *files.documents()]
    documents = [document for document in documents if "confmerge:" in document.text and not document.faults]
    silenced, faults = set(), []
    for document in documents:
        for origin, lines, code in _comments(document):
            if fault := _bad_comment(origin, code):
                faults.append(fault)
            else:
                silenced |= {(document.name, line, code) for line in lines}

    def is_silenced(found: Finding) -> bool:
        if found.severity == "error" and (is_whole_node or found.code not in Tag.MENDED_BY_NODE):
            return False
        return all((name, found.line or 1, found.code) in silenced for name in _files_of(found))

    kept = [found for found in findings if not is_silenced(found)]
    return [*kept, *dict.fromkeys(faults)], documents


def _first_lines(findings: list[Finding], files: Files) -> Iterator[Document]:
    """The first line of each file that is reported as unread, where a comment may silence that finding.

    Only the first line counts, since the format of such a file is not known.
    """
    for found in findings:
        for name in _files_of(found) if found.code in Tag.UNREAD_FILE else ():
            with suppress(OSError, ConfigError):
                yield Document(name, decode_text(name, files.read(name).partition(b"\n")[0]))


def _files_of(found: Finding) -> list[str]:
    """The files that each need a comment to silence a finding.

    That is the finding's own file, except that `file-not-imported` is about all the files of a folder.
    """
    others = found.related if found.code == FILE_NOT_IMPORTED else ()
    return [found.file, *(line.origin.file for line in others)]


def _comments(document: Document) -> Iterator[tuple[Origin, set[int | None], str]]:
    """For each code in a comment: the comment's place, the lines that it covers, and the code.

    A comment covers its own line. A comment that stands alone also covers the next line with a setting.
    """
    text, comments = document.text, list(re.finditer(_COMMENT, document.text))
    is_in_value = _scalar_mask(document) if comments else bytearray()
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


def _scalar_mask(document: Document) -> bytearray:
    """A byte for each character of the text: 1 inside a string or other scalar, where # starts no comment."""
    marks = bytearray(len(document.text))
    for spans in [document.spans, *(earlier for _, _, earlier in document.shadowed)]:
        holders = {key[:-1] for key in spans}
        for key, (_, value, end) in spans.items():
            if key not in holders and document.text[value : value + 1] not in "[{":
                marks[value:end] = b"\1" * (end - value)
    return marks


def _bad_comment(origin: Origin, code: str) -> Finding | None:
    """The finding for a comment that cannot silence this code, or None if it can."""
    known = finding_codes()
    if not code:
        message, help = "this comment names no code", "write # confmerge: ignore[CODE]"
    elif known.get(code) == "upgrade":
        message, help = f"no comment silences {code}, since an upgrade's verdict obeys none", "use --ignore"
    elif code not in known:
        message = f"{code} is not a finding code, so this comment does not silence it"
        help = did_you_mean(code) or "write the code that the finding shows"
    elif known[code] == "error":
        message, help = f"no comment silences {code}, since it is an error on any node", "mend its cause"
    else:
        return None
    return finding(BAD_IGNORE_COMMENT, origin, message, help)
