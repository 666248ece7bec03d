"""The findings that hold for any program: about its files, and what they take from each other."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Protocol

from .._formats.key_files import KeyFileSource
from .._formats.render import format_value
from .._load.config import Config
from .._load.editor_files import is_editor_file
from .._model.assignments import EFFECTIVE, Assignment, loss_of, traced_of
from .._model.credentials import redact
from .._model.errors import Origin, Related
from .._model.keys import Key, format_key
from .._model.record import Record
from .._model.tree import Traced, fingerprint, same
from .codes import finding, some_of
from .findings import Finding, from_error

BY = "system"
_PUT_ASIDE = "bak|backup|old|new|orig|save|sav|tmp|rej|disabled|off|example|sample|dist"
_STRAY_NAMES = (
    r"(#|\.sw[a-p])\Z",  # an editor's, in forms that `is_editor_file` is not sure of
    r"\.(rpm(save|new|orig)|(dpkg|ucf)-\w+|pac(new|save)|apk-new)([._-]?\d[\w.-]*)?\Z",  # a package manager's
    rf"\.(\w+[_-])?({_PUT_ASIDE})([._-]?\d[\w.-]*)?\Z",  # a.conf.bak2, a.conf_old
    r"(\.conf[._-]\d[\w.-]*|(\.backup|[.-]bak|[.-]orig| copy( \d+)?)\.\w+)\Z",  # a.conf.1, a.bak.conf
    r"\.(md|txt|rst)\Z|(^|/)(readme|license\Z)",  # notes
    r"(^|/)(\.|(disabled|old|bak|backups?|archive|examples?|unused)/)",  # hidden, or parked in a folder
)


def is_stray(name: str) -> bool:
    """Whether a path below a drop-in folder looks as if nobody meant it to be read."""
    return is_editor_file(name) or bool(re.search("|".join(_STRAY_NAMES), name, re.IGNORECASE))


class Checked(Protocol):
    """What these checks need of a `SystemLoad`."""

    name: str
    tree: Traced
    record: Record
    main_files: set[str]
    names: dict[str, str]

    @property
    def config(self) -> Config: ...

    def own_findings(self) -> Iterable[Finding]: ...

    def dropped_items(self, key: Key, earlier: Any, later: Any) -> list[Any]: ...


def findings_of(load: Checked) -> list[Finding]:
    """In the order of the files. While some are unread, what the others do to each other is left out."""
    findings = [*map(from_error, load.record.faults), *_unread_files(load), *_stray_files(load)]
    if not load.record.faults:
        findings += chain(
            _lost_settings(load), _blank_deletions(load), _key_file_traps(load), load.own_findings()
        )
    order = {source.name: index for index, source in enumerate(load.record.sources)}
    findings.sort(key=lambda found: (order.get(found.file, len(order)), found.line or 0, found.column or 0))
    return list(dict.fromkeys(findings))


def _unread_files(load: Checked) -> Iterator[Finding]:
    for path, outcome, reason, _ in load.record.skipped:
        message = f"{load.name} does not read this file: {reason}"
        if outcome in ("masked", "disabled") or is_stray(load.names.get(path, "")):
            yield finding("file-skipped", Origin(path), message, "nothing to do if that is meant", by=BY)
        else:
            help = "rename it" if outcome == "wrong-suffix" else "put it where the drop-ins are read"
            yield finding("file-not-read", Origin(path), message, f"{help}, or delete it", by=BY)


def _stray_files(load: Checked) -> Iterator[Finding]:
    for source in load.record.sources:
        # Below `..2026_01_01`, a walk meets the real files of a mounted ConfigMap, which its links repeat.
        if is_stray(name := load.names.get(source.name, "")) and not name.startswith(".."):
            message = (
                f"this looks like a backup, a note or a hidden file, but {load.name} reads it as a drop-in"
            )
            yield finding(
                "stray-file", source.origin_at(0), message, "move it out of the drop-in folder", by=BY
            )


def _lost_settings(load: Checked) -> Iterator[Finding]:
    tables: dict[Traced, list[Assignment]] = {}
    rivals: dict[Key, list[Assignment]] = {}
    for entry in load.config.assignments:
        if entry.outcome == "invalid":
            message = f"{load.name} drops this line without a word: {entry.reason}"
            yield finding("line-dropped", entry.origin, message, "correct the line, or delete it", by=BY)
        if entry.outcome not in ("overridden", "replaced", "deleted") or not (loss := loss_of(entry)).by:
            continue
        winner = load.tree.find(*entry.key)
        if entry.value == {} or (winner and same(winner.plain(), entry.value)):
            continue
        if loss.by.source.name == entry.file and entry.outcome != "deleted":
            if not same(loss.by.plain(), entry.value):
                yield _repeated(entry, loss.key, loss.by)
        elif entry.outcome == "replaced" and loss.traced.is_table and not _restates(loss.by, loss.key, entry):
            if not winner:
                tables.setdefault(loss.by, []).append(entry)
        elif entry.outcome != "deleted" or not winner:
            rivals.setdefault(entry.key, []).append(entry)
    yield from (_table_replaced(by, lost) for by, lost in tables.items())
    for key, lost in rivals.items():
        yield from _lost_lists(load, key, lost) or _conflict(load, key, lost)


def _blank_deletions(load: Checked) -> Iterator[Finding]:
    """In YAML, a key whose members are all commented out is a null."""
    for traced, key, outcome, _, null in load.record.losses:
        if outcome != "deleted" or not null or not (traced.is_table or traced.is_array) or not traced.value:
            continue
        if (span := null.source.spans.get(null.path)) and span.value == span.end:
            message = f"a key with nothing after it is a null, so this deletes all of {format_key(key)}"
            related = [Related(traced.origin, "this is lost")]
            help = "delete the line, or write null if that is meant"
            yield finding("table-replaced", null.origin, message, help, related)


def _restates(table: Traced, key: Key, entry: Assignment) -> bool:
    return table.find(*entry.key[len(key) :]) is not None


def _repeated(entry: Assignment, key: Key, by: Traced) -> Finding:
    message = f"this line has no effect, since a later one in this file sets {format_key(key)} again"
    help = "put all of its value on one line"
    return finding(
        "repeated-key", entry.origin, message, help, [Related(by.origin, "this one counts")], by=BY
    )


def _table_replaced(by: Traced, lost: list[Assignment]) -> Finding:
    key = loss_of(lost[0]).key
    names = list(dict.fromkeys(format_key(entry.key[len(key) :]) for entry in lost))
    return finding(
        "table-replaced",
        by.origin,
        f"this replaces {format_key(key)} whole, and so loses {some_of(names)}",
        "repeat the lost keys here, or set the table in one file only",
        [Related(entry.origin, f"{format_key(entry.key[len(key) :])} is lost") for entry in lost],
    )


def _lost_lists(load: Checked, key: Key, lost: list[Assignment]) -> list[Finding]:
    """For each line that replaced a list, the items that are gone for good."""
    winner = load.tree.find(*key)
    final = winner.plain() if winner else None
    kept = set(map(fingerprint, final)) if isinstance(final, list) else None
    gone: dict[Traced, list[tuple[Assignment, list[Any]]]] = {}
    for entry in lost:
        by = loss_of(entry).by
        if isinstance(entry.value, list) and kept:  # an empty list clears on purpose
            items = [item for item in entry.value if fingerprint(item) not in kept]
        else:
            items = (
                []
                if str(entry.written_key[-1]).endswith("-")
                else load.dropped_items(key, entry.value, final)
            )
        if by and items and entry.outcome != "deleted":
            gone.setdefault(by, []).append((entry, items))
    return [_list_replaced(load, key, by, losers) for by, losers in gone.items()]


def _list_replaced(
    load: Checked, key: Key, by: Traced, losers: list[tuple[Assignment, list[Any]]]
) -> Finding:
    items = list(dict.fromkeys(format_value(item) for _, items in losers for item in items))
    help = (
        "repeat the earlier items here"
        if by.is_array
        else f"write {key[-1]}+= to add, and {key[-1]}-= to remove"
    )
    # To override a main file or a vendor's drop-in is what drop-ins are for, where a list cannot be added to.
    among_peers = any(_folder(load, entry.file) == _folder(load, by.source.name) for entry, _ in losers)
    return finding(
        "list-replaced" if among_peers or not by.is_array else "list-overridden",
        by.origin,
        f"this replaces the list {format_key(key)}, and so loses {some_of(items)}",
        help,
        [Related(entry.origin, "the earlier list") for entry, _ in losers],
        by=BY,
    )


def _folder(load: Checked, path: str) -> str:
    return path.removesuffix(load.names[path]) if path in load.names else os.path.join(path, "")


def _conflict(load: Checked, key: Key, lost: list[Assignment]) -> Iterator[Finding]:
    lost = [entry for entry in lost if entry.file not in load.main_files]
    null = loss_of(lost[-1]).by if lost and lost[-1].outcome == "deleted" else None
    winner = load.tree.find(*key) or null
    if not lost or not winner or winner.source.name == lost[-1].file:
        return
    related = [
        Related(entry.origin, f"loses with {format_value(redact(key, entry.value))}") for entry in lost
    ]
    if winner.source.name in load.main_files:
        message = f"this file loads after a drop-in that sets {format_key(key)}, and so beats it"
        help = "delete this line, or move the drop-in to a folder that loads later"
        # A vendor's drop-ins are defaults. Those in /run were made for this boot, and are meant to hold.
        if any(entry.file.startswith("/run/") for entry in lost):
            yield finding("main-file-wins", winner.origin, message, help, related, by=BY)
        return
    message = f"drop-ins disagree about {format_key(key)}, and this one loads last"
    yield finding("drop-in-conflict", winner.origin, message, "set it in one file only", related)


def _key_file_traps(load: Checked) -> Iterator[Finding]:
    """A key file takes any text for a value or a comment, so these give no error."""
    key_files = {source for source in load.record.sources if isinstance(source, KeyFileSource)}
    for source in key_files:
        if found := re.search(r"\r(?=[^\r\n])", source.text):
            message = "a carriage return by itself ends no line, so what follows it is not read as one"
            help = "save the file with LF or CRLF line ends"
            yield finding("line-dropped", source.origin_at(found.start()), message, help, by=BY)
    for entry in load.config.assignments:
        counts = entry.outcome in (EFFECTIVE, "deletes", "empty-ignored")
        if counts and traced_of(entry).source in key_files and re.search(r"\s#|.#\s", str(entry.value)):
            message = f"a key file has no comments after a value, so this is part of {format_key(entry.key)}"
            help = "put the remark on a line of its own"
            yield finding("comment-in-value", entry.origin, message, help, by=BY)
