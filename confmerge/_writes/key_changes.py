"""Draft `set` and `unset` for any `System`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .._checks.findings import Finding
from .._formats.documents import Document
from .._host.writing import Write
from .._load.system_load import SystemLoad
from .._model.budget import check_values
from .._model.errors import INVALID_VALUE, ConfigError, Origin
from .._model.keys import Key, KeyLike, setting_of
from .._model.sources import LayerSource
from .blame import Blame
from .draft import Draft
from .key_attempts import edits_for, removal_of
from .key_goal import KeyGoal, blocked, concerns, refuse_side_effect, side_effects
from .key_lines import Edits, FileEdit, line_on_disk, lines_of
from .key_names import key_meant, refuse_unknown_key
from .key_notes import passed_over, what_shows_through
from .key_octal import refuse_doubtful_octal
from .key_places import Ownership
from .key_shares import patched
from .model_proof import refuse_invalid
from .permissions import closed_files, owners_write

VALUE = "<value>"  # the origin of the value that a caller gives

_BLAME = Blame(side_effect=refuse_side_effect)


def set_key(load: SystemLoad, key: KeyLike, value: Any, *, is_text: bool) -> Draft:
    """Draft the change that makes `value` the key's value. With `is_text`, it takes the key's type first.

    Raise `ConfigError` if the program would not take the value, if the value would not be in effect or would
    not last, or if another setting would change.
    """
    with _BLAME.refusals():
        load.raise_faults()
        meant, value = _meant(load, key, value, is_text)
        goal = KeyGoal(load, meant, value)
        # As a source, the value has its credentials hidden wherever a command's output repeats them.
        given = LayerSource(VALUE, patched(None, goal.setting, goal.wanted), load.files.declared)
        check_values(given, given.data)
        load.refuse_value(meant, value)
        goal.refuse_beaten_from_outside()
        if not (edits := edits_for(load, meant, value)):
            goal.refuse_if_only_a_variable_gives_it()
            return Draft(load)
        after = load.after(edits)
    blame = _BLAME._replace(original=partial(line_on_disk, load, edits, VALUE))
    with blame.refusals():
        unjudged = refuse_invalid(load, after, [meant])
        _refuse_broken_rules(load, after)
    return _draft(load, after, meant, edits, [*passed_over(load, meant, edits), *unjudged], blame)


def _meant(load: SystemLoad, key: KeyLike, value: Any, is_text: bool) -> tuple[Key, Any]:
    """The full key, and the value in its type."""
    meant = key_meant(load, key)
    refuse_unknown_key(load, meant)
    if not is_text:
        return meant, value
    refuse_doubtful_octal(load, meant, value)
    return meant, load.typed(meant, value, Origin(VALUE))


def typed_setting(load: SystemLoad, key: KeyLike, value: Any, is_text: bool) -> tuple[Key, Any]:
    """The whole setting that `set_key` would make, and its value. Raises if the program would not take it."""
    goal = KeyGoal(load, *_meant(load, key, value, is_text))
    load.refuse_value(goal.key, goal.value)
    return goal.setting, goal.wanted


def _refuse_broken_rules(before: SystemLoad, after: SystemLoad) -> None:
    for rule, help in after.broken_rules().items():
        if rule not in before.broken_rules():
            message = f"{after.name} would not start: {rule}"
            raise ConfigError(message, code=INVALID_VALUE, help=help)


def unset_key(load: SystemLoad, key: KeyLike) -> Draft:
    """Draft the removal of the owner's lines for a key. The draft's notes say what shows through."""
    with _BLAME.refusals():
        load.raise_faults()
        meant, owner = key_meant(load, key), Ownership(load)
        for document, path in lines_of(load, meant):
            obstacle = owner.obstacle(document.name)
            if obstacle and obstacle.is_forbidden and not owner.has_later_place(document.name):
                raise blocked(owner, meant, document.origin(path))
        edits = removal_of(load, meant)
        if edits and list(side_effects(load, load.after(edits), meant)):
            edits = _with_emptied_tables(load, meant, edits)
        after = load.after(edits) if edits else load
    blame = _BLAME._replace(original=partial(line_on_disk, load, edits, None))
    with blame.refusals():
        _refuse_broken_rules(load, after)
        unjudged = refuse_invalid(load, after, [meant]) if edits else []
    # Another item takes the index of an item that is removed, and that is no value that shows through.
    has_moved_up = bool(edits) and isinstance(meant[-1], int)
    notes = [] if has_moved_up else list(what_shows_through(after, meant))
    return _draft(load, after, meant, edits, [*notes, *unjudged], blame)


def _with_emptied_tables(load: SystemLoad, key: Key, edits: Edits) -> Edits:
    """Keep each table that would go with its last key, since it may hide an earlier file's table."""
    kept = dict(edits)
    for document, path in lines_of(load, key):
        if document.name in kept and path[1:] and path == setting_of(path):
            file = FileEdit(type(document).load(document.name, kept[document.name]))
            kept |= {} if file.find(path[:-1]) else file.put(path[:-1], {}).edits
    return kept


def _draft(
    before: SystemLoad, after: SystemLoad, key: Key, edits: Edits, notes: Sequence[Finding], blame: Blame
) -> Draft:
    read = [source for load in (before, after) for source in load.record.sources if source.name in edits]
    formats = {before.files.absolute(file.name): type(file) for file in read if isinstance(file, Document)}
    writes = list(_writes(before, key, edits, formats))
    warnings = [*notes, *closed_files(before.files, writes)]
    return Draft(before, writes, partial(concerns, key), warnings, blame, formats=formats)


def _writes(
    before: SystemLoad, key: Key, edits: Edits, formats: dict[str, type[Document]]
) -> Iterator[Write]:
    """The writes for the edits. A new file is as private as its credentials and its sources."""
    files = before.files
    # A new file may repeat the table or the array that holds the key.
    holders = (before.tree.find(*key[:depth]) for depth in range(1, len(key)))
    repeated = [files.real(found.source.name) for found in holders if found and found.source.text]
    for name, content in edits.items():
        path = files.absolute(name)
        yield owners_write(files, path, content, repeated, formats[path])
