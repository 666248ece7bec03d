"""A change to one file, as a unified diff."""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Iterator
from itertools import chain, repeat

from .._formats.documents import Document


def file_diff(
    path: str, old: bytes | None, new: bytes | None, show_secrets: bool, format: type[Document]
) -> Iterator[str]:
    exact = [io.BytesIO(content or b"").readlines() for content in (old, new)]
    shown = [_shown_lines(path, lines, show_secrets, format) for lines in exact]
    yield f"--- {'/dev/null' if old is None else _patch_name(path)}\n"
    yield f"+++ {'/dev/null' if new is None else _patch_name(path)}\n"
    # Lines are compared as they are and hidden only for display, so a changed password shows as a change.
    for hunk in difflib.SequenceMatcher(None, exact[0], exact[1]).get_grouped_opcodes():
        ranges = [(hunk[0][1], hunk[-1][2]), (hunk[0][3], hunk[-1][4])]
        yield "@@ -{} +{} @@\n".format(*(f"{start + (end > start)},{end - start}" for start, end in ranges))
        for tag, old_start, old_end, new_start, new_end in hunk:
            rows = [(" " if tag == "equal" else "-") + line for line in shown[0][old_start:old_end]]
            rows += ["+" + line for line in shown[1][new_start:new_end] if tag != "equal"]
            for row in rows:
                yield row if row.endswith("\n") else row + "\n\\ No newline at end of file\n"


def _shown_lines(path: str, lines: list[bytes], show_secrets: bool, format: type[Document]) -> list[str]:
    """Each line with its own end. Those of a file that is not UTF-8 are blank."""
    source = format.load(path, b"".join(lines))
    texts = chain(source.lines(show_secrets), repeat(""))
    ends = ("\r\n" if line.endswith(b"\r\n") else "\n" * line.endswith(b"\n") for line in lines)
    shown = [next(texts) + end for end in ends]
    if source.has_bom:
        shown[0] = "\ufeff" + shown[0]
    return shown


def _patch_name(path: str) -> str:
    """An unusual name is quoted as in C, which `patch` and `git apply` both read."""
    if path.isprintable() and not set(path) & set(' "\\'):
        return path
    plain = set(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
