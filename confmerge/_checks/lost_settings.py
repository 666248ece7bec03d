"""Lines of a `System`'s files that have no effect, because they are dropped or a later line beats them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from .._formats.render import format_value
from .._load.system_load import SystemLoad
from .._model.assignments import Assignment, loss_of, traced_of
from .._model.codes import Code
from .._model.errors import Related
from .._model.keys import Key, format_key
from .._model.tree import Traced, fingerprint, same
from .any_program import is_sound
from .check import check
from .findings import Finding, finding, some_of
from .shared_codes import DROP_IN_CONFLICT, TABLE_REPLACED

LIST_REPLACED = Code(
    "list-replaced",
    "warning",
    "A later list replaces the list of a drop-in in the same folder, and items are lost. In "
    "NetworkManager, `=` erases the devices that an earlier file lists, and so do `none` and an empty "
    "value. It is no fault to replace a list that has `*` with `*`, `none` or nothing.",
)
REPEATED_KEY = Code(
    "repeated-key",
    "warning",
    "A line has no effect, because a later line of the same file sets its key again, as with two `key+=`.",
)
LINE_DROPPED = Code(
    "line-dropped",
    "warning",
    "The program drops a line without a word. Examples are a `+=` that does nothing in its place, the "
    "kubelet's second YAML document, and `mergeDefaultEvictionSettings` in a drop-in.",
)
MAIN_FILE_WINS = Code(
    "main-file-wins",
    "warning",
    "The main file loads after a drop-in under `/run`, and overrides its setting.",
)
LIST_OVERRIDDEN = Code(
    "list-overridden",
    "note",
    "A later list replaces the list of a main file or of another folder's drop-in, and items are lost.",
)


@check(
    LINE_DROPPED,
    REPEATED_KEY,
    TABLE_REPLACED,
    LIST_REPLACED,
    LIST_OVERRIDDEN,
    MAIN_FILE_WINS,
    DROP_IN_CONFLICT,
    needs=is_sound,
)
def lost_settings(load: SystemLoad) -> Iterator[Finding]:
    """Lines that the program drops, or whose values are lost to a later line."""
    tables: dict[Traced, list[Assignment]] = {}  # a replacing table -> the lines that are lost to it
    rivals: dict[Key, list[Assignment]] = {}  # a key -> its lines that lose to another file
    for entry in load.config.assignments:
        if entry.outcome == "invalid":
            message = f"{load.name} drops this line without a word: {entry.reason}"
            yield finding(LINE_DROPPED, entry.origin, message, "correct the line, or delete it")
        if entry.outcome not in ("overridden", "replaced", "deleted") or not (loss := loss_of(entry)).by:
            continue
        if not (traced_of(entry).source.is_node_file and loss.by.source.is_node_file):
            continue  # defaults are there to be overridden, and variables to override
        winner = load.tree.find(*entry.key)
        if entry.value == {} or (winner and same(winner.plain(), entry.value)):
            continue
        if loss.by.source.name == entry.file and entry.outcome != "deleted":
            if not same(loss.by.plain(), entry.value):
                yield _repeated(entry, loss.key, loss.by)
        elif entry.outcome == "replaced" and loss.traced.is_table and not _restates(loss.by, loss.key, entry):
            if not winner:
                tables.setdefault(loss.by, []).append(entry)
        elif entry.outcome != "deleted" or not winner or _loads_before(load, winner, loss.by):
            rivals.setdefault(entry.key, []).append(entry)
    yield from (_table_replaced(by, lost) for by, lost in tables.items())
    for key, lost in rivals.items():
        yield from _lost_lists(load, key, lost) or _conflict(load, key, lost)


@check(TABLE_REPLACED, needs=is_sound)
def blank_deletions(load: SystemLoad) -> Iterator[Finding]:
    """Tables and lists that a YAML key with no value deletes, as when its members are all commented out."""
    for traced, key, outcome, _, null in load.record.losses:
        if outcome != "deleted" or not null or not (traced.is_table or traced.is_array) or not traced.value:
            continue
        if (span := null.source.spans.get(null.path)) and span.value == span.end:
            message = f"a key with nothing after it is a null, so this deletes all of {format_key(key)}"
            related = [Related(traced.origin, "this is lost")]
            help = "delete the line, or write null if that is meant"
            yield finding(TABLE_REPLACED, null.origin, message, help, related)


def _shown(entry: Assignment, value: Any) -> str:
    """An assignment's value, or one of its items, as a message may quote it."""
    return format_value(traced_of(entry).source.redact(entry.written_key, value))


def _restates(table: Traced, key: Key, entry: Assignment) -> bool:
    """Whether the table that replaces the one at `key` has the entry's key too."""
    return table.find(*entry.key[len(key) :]) is not None


def _repeated(entry: Assignment, key: Key, by: Traced) -> Finding:
    message = f"this line has no effect, since a later one in this file sets {format_key(key)} again"
    help = "put all of its value on one line"
    return finding(REPEATED_KEY, entry.origin, message, help, [Related(by.origin, "this one counts")])


def _table_replaced(by: Traced, lost: list[Assignment]) -> Finding:
    key = loss_of(lost[0]).key
    names = list(dict.fromkeys(format_key(entry.key[len(key) :]) for entry in lost))
    return finding(
        TABLE_REPLACED,
        by.origin,
        f"this replaces {format_key(key)} whole, and so loses {some_of(names)}",
        "repeat the lost keys here, or set the table in one file only",
        [Related(entry.origin, f"{format_key(entry.key[len(key) :])} is lost") for entry in lost],
    )


def _lost_lists(load: SystemLoad, key: Key, lost: list[Assignment]) -> list[Finding]:
    """A finding for each line that replaces a list, if some earlier items are not in the final list."""
    winner = load.tree.find(*key)
    final = winner.plain() if winner else None
    kept = set(map(fingerprint, final)) if isinstance(final, list) else None
    gone: dict[Traced, list[tuple[Assignment, list[Any]]]] = {}
    for entry in lost:
        by = loss_of(entry).by
        if isinstance(entry.value, list) and kept:  # an empty list clears on purpose
            items = [item for item in entry.value if fingerprint(item) not in kept]
        elif str(entry.written_key[-1]).endswith("-"):
            items = []  # a `key-=` line adds no items, so it has none to lose
        else:
            items = load.dropped_items(key, entry.value, final)
        if by and items and entry.outcome != "deleted":
            gone.setdefault(by, []).append((entry, items))
    return [_list_replaced(load, key, by, losers) for by, losers in gone.items()]


def _list_replaced(
    load: SystemLoad, key: Key, by: Traced, losers: list[tuple[Assignment, list[Any]]]
) -> Finding:
    items = list(dict.fromkeys(_shown(entry, item) for entry, items in losers for item in items))
    if by.is_array:
        help = "repeat the earlier items here"
    else:
        help = f"write {key[-1]}+= to add, and {key[-1]}-= to remove"
    # Where the format cannot add to a list, it is normal to replace a main file's or a vendor's list.
    among_peers = any(_folder(load, entry.file) == _folder(load, by.source.name) for entry, _ in losers)
    return finding(
        LIST_REPLACED if among_peers or not by.is_array else LIST_OVERRIDDEN,
        by.origin,
        f"this replaces the list {format_key(key)}, and so loses {some_of(items)}",
        help,
        [Related(entry.origin, "the earlier list") for entry, _ in losers],
    )


def _folder(load: SystemLoad, path: str) -> str:
    """The drop-in folder in which a file was found. A main file counts as a folder of its own."""
    return path.removesuffix(load.names[path]) if path in load.names else os.path.join(path, "")


def _loads_before(load: SystemLoad, one: Traced, other: Traced) -> bool:
    """Whether one value's file is read before the file of another."""
    earlier = takewhile(lambda source: source.name != other.source.name, load.record.sources)
    return any(source.name == one.source.name for source in earlier)


def _conflict(load: SystemLoad, key: Key, lost: list[Assignment]) -> Iterator[Finding]:
    """A finding if a drop-in's value for a key loses to another drop-in, or to the main file."""
    lost = [entry for entry in lost if entry.file not in load.main_files]
    null = loss_of(lost[-1]).by if lost and lost[-1].outcome == "deleted" else None
    winner = load.tree.find(*key) or null
    if null and winner and _loads_before(load, winner, null):
        winner = null  # a kubelet before 1.32 goes back to the main file's value
    if not lost or not winner or not winner.source.is_node_file or winner.source.name == lost[-1].file:
        return
    related = [Related(entry.origin, f"loses with {_shown(entry, entry.value)}") for entry in lost]
    if winner.source.name in load.main_files:
        message = f"this file loads after a drop-in that sets {format_key(key)}, and so beats it"
        help = "delete this line, or move the drop-in to a folder that loads later"
        # A vendor's drop-ins are defaults. Those in /run were made for this boot, and are meant to hold.
        if not load.main_may_beat_run and any(entry.file.startswith("/run/") for entry in lost):
            yield finding(MAIN_FILE_WINS, winner.origin, message, help, related)
        return
    message = f"drop-ins disagree about {format_key(key)}, and this one loads last"
    yield finding(DROP_IN_CONFLICT, winner.origin, message, "set it in one file only", related)
