"""Draft `set` and `unset` for a service: take the first edit after which the key is as asked."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ..._checks.findings import Finding, finding, to_error
from ..._checks.shared_codes import NOT_CHECKED
from ..._formats.unit_edit import LineFileEdit
from ..._formats.unit_files import UnitFile
from ..._host.writing import Write
from ..._load.differences import Difference
from ..._model.codes import Code, Tag
from ..._model.errors import ArgumentError, ConfigError, Origin
from ..._model.keys import Key, is_under
from ..._writes.blame import Blame, side_effect_refusal
from ..._writes.draft import Draft
from ..._writes.key_notes import SHOWS_THROUGH
from ..._writes.permissions import closed_files, owners_write
from ..._writes.refusals import NOT_IN_EFFECT, SIDE_EFFECT
from . import _proposals
from ._entry import CHECKS
from ._judge import ServiceJudge, new_start_findings
from ._keys import SettingShape, UnitKey
from ._lines import UnitItem, deciding_item, items_in_effect, items_of, local_drop_in, obstacle
from ._service import ARGUMENTS, Service
from ._settings import COMMANDS, ENVIRONMENT, FILES, FROM_FILES, UNSET
from ._values import WantedItem, as_text, list_texts, meaning_of, single_text

RELOAD_NEEDED = Code(
    "reload-needed",
    "note",
    "A unit file or a drop-in has changed. systemd goes on with the old one, even through a restart of the "
    "service, until `systemctl daemon-reload` is run.",
    tags=[Tag.OF_PLAN],
)

JUDGE = ServiceJudge(CHECKS)
_BLAME = Blame(side_effect=side_effect_refusal("edit the file by hand"))

# Given a load, raises `ConfigError` unless the key has the wanted value in it.
_Requirement = Callable[[Service], None]


def draft_setting(before: Service, key: UnitKey, value: Any) -> Draft:
    _require_unit(before)
    require, proposals = _ways_to_set(before, key, value)
    try:
        before.record.raise_first_fault()
        require(before)
    except ConfigError as error:
        refusals = [error]
    else:
        return Draft(before, warnings=list(_doubts(before, key)))
    with _BLAME.refusals():
        for edit in proposals:
            try:
                return _draft(before, key, [edit], require)
            except ConfigError as error:
                refusals.append(error)
        if refusals[1:]:
            raise refusals[1]  # that of the smallest edit
        raise _without_place(before, key)


def draft_unsetting(before: Service, key: UnitKey) -> Draft:
    _require_unit(before)
    if key.below and key.shape is SettingShape.LIST:
        raise ArgumentError(
            f"{key} is a part of a list, and has no line of its own", help="set the whole list"
        )
    edits = _proposals.removals(before, _spellings(key))
    if not edits:
        before.record.raise_first_fault()
        return Draft(before, warnings=list(_shown_through(before, key)))
    with _BLAME.refusals():
        return _draft(before, key, edits, None)


def _require_unit(service: Service) -> None:
    if not service.is_present:
        service.record.raise_first_fault()


def _spellings(key: UnitKey) -> list[Key]:
    """The keys of the lines that set a key. A variable may stand in an environment file too."""
    if key.shape is not SettingShape.VARIABLE:
        return [key.setting]
    return [key.path, (*FROM_FILES, *key.below)]


def _ways_to_set(service: Service, key: UnitKey, value: Any) -> tuple[_Requirement, Iterable[LineFileEdit]]:
    if key.shape is SettingShape.VARIABLE:
        text = as_text(key, value)
        return partial(_require_variable, key, text), _proposals.for_variable(service, key, text)
    if key.shape is SettingShape.SINGLE:
        single = single_text(service, key, value)
        return partial(_require_single, key, single), _proposals.for_single(service, key.setting, single.text)
    wanted = list_texts(service, key, value, items_in_effect(service, key.setting))
    return partial(_require_list, key, wanted), _proposals.for_list(service, key.setting, wanted)


def _require_single(key: UnitKey, wanted: WantedItem, service: Service) -> None:
    item = deciding_item(service, key.setting)
    if not item or item.value != wanted.meaning:
        raise _beaten(service, key, item)


def _require_variable(key: UnitKey, value: str, service: Service) -> None:
    name = str(key.below[0])
    found = service.variables.get(name)
    if found and found.value == value and (key.setting == ENVIRONMENT or found.path == key.path):
        return
    if found:
        winners = [item for item in items_of(service, found.path) if item.directive is found.source]
    else:
        winners = [item for item in items_of(service, ENVIRONMENT) if item.clears]
        winners += [item for item in items_in_effect(service, UNSET) if item.value.partition("=")[0] == name]
    raise _beaten(service, key, winners[-1] if winners else None)


def _require_list(key: UnitKey, wanted: Sequence[WantedItem], service: Service) -> None:
    if [meaning_of(item) for item in items_in_effect(service, key.setting)] != [
        new.meaning for new in wanted
    ]:
        raise _beaten(service, key, next(reversed(items_of(service, key.setting)), None))
    if key.setting == ENVIRONMENT:
        for item in items_in_effect(service, ENVIRONMENT):
            _require_variable(
                UnitKey(SettingShape.VARIABLE, ENVIRONMENT, item.directive.key[2:]), item.value, service
            )


def _beaten(service: Service, key: UnitKey, winner: UnitItem | None) -> ConfigError:
    """The error for a key that another line decides, or whose line systemd would not reach."""
    stop = next((fault for fault in service.cut_short if fault.file == local_drop_in(service)), None)
    if stop or not winner:
        message = f"{key} would not be in effect: systemd would not read its line"
        origin = stop.origin if stop else Origin(local_drop_in(service))
        return ConfigError(message, origin, code=NOT_IN_EFFECT, help="mend what `confmerge check` reports")
    message, help = f"{key} would not be in effect: this line decides it", "change this line, or delete it"
    if reason := obstacle(service, winner.file.name):
        message += f", and its file {reason}"
        help = "change it with the tool that writes the file"
        if isinstance(winner.file, UnitFile):
            help = "set it in a drop-in whose name sorts later, as `systemctl edit` does"
    return ConfigError(message, winner.origin, code=NOT_IN_EFFECT, help=help)


def _without_place(service: Service, key: UnitKey) -> ConfigError:
    if key.setting == FROM_FILES:
        message = f"{service.name} reads no environment file of yours under /etc"
        return ConfigError(message, code=NOT_IN_EFFECT, help=f"set Environment.{key.below[0]}")
    path = local_drop_in(service)
    message = f"{key} needs this drop-in, which {obstacle(service, path) or 'systemd does not read'}"
    keeper = service.keeper_of(path)
    help = keeper.advice if keeper else "see `confmerge files`"
    return ConfigError(message, Origin(path), code=NOT_IN_EFFECT, help=help)


def _draft(
    before: Service, key: UnitKey, edits: Sequence[LineFileEdit], require: _Requirement | None
) -> Draft:
    """Draft the edits, or raise if they miss their aim. `require` is None for `unset`."""
    writes = [_write(before, key, edit) for edit in edits]
    after = before.after({write.path: write.content for write in writes})
    if require and not after.record.faults:
        require(after)
    after.record.raise_first_fault()
    for path in before.search.drop_ins:
        if after.search.passed_over.get(path):
            message = f"the new drop-in {local_drop_in(before)} would mask this file"
            raise ConfigError(message, Origin(path), code=SIDE_EFFECT, help="rename this file")
    intends = partial(_concerns, key, bool(before.record.faults))
    for difference in JUDGE.differences(before, after):
        if not intends(difference):
            raise _BLAME.side_effect(difference, after)
    notes = [
        *_start_findings(before, after),
        *(_doubts(after, key) if require else _shown_through(after, key)),
    ]
    changed_units = [edit.source.name for edit in edits if isinstance(edit.source, UnitFile)]
    if changed_units:
        message = f"systemd keeps the old settings of {before.name} until it reloads its units"
        help = f"run `systemctl daemon-reload`, and then `systemctl restart {before.name}`"
        notes.append(finding(RELOAD_NEEDED, Origin(changed_units[-1]), message, help))
    deleted = [write.path for write in writes if write.content is None]
    spare = os.path.dirname(deleted[0]) if deleted else None
    notes += closed_files(before.files, writes)
    formats = {edit.source.name: type(edit.source) for edit in edits}
    return Draft(before, writes, intends, notes, _BLAME, spare_folder=spare, formats=formats)


def _write(before: Service, key: UnitKey, edit: LineFileEdit) -> Write:
    """The write for an edit. `90-local.conf` goes once it holds only headers, unless it masks a file."""
    path, content, files = edit.source.name, edit.unchecked_content(), before.files
    is_bare = set(content.split()) <= {b"[Service]", b"[Unit]"} and not files.link(path)
    if path == local_drop_in(before) and is_bare and path not in before.search.passed_over.values():
        return Write(path, None)
    # A list's items are copied from the files that have them, which may be private.
    copied = items_in_effect(before, key.setting) if key.shape is SettingShape.LIST else []
    made_from = [files.real(item.file.name) for item in copied]
    return owners_write(files, path, content, made_from, type(edit.source))


def _concerns(key: UnitKey, was_refused: bool, difference: Difference) -> bool:
    """Whether a difference is the key's own, or follows from it. A refused unit had no process to compare."""
    own = _spellings(key)
    if key.setting in (COMMANDS, ENVIRONMENT, FILES, UNSET, FROM_FILES):
        own.append(ARGUMENTS)
    if key.setting == FILES or was_refused:
        own += [FROM_FILES, ARGUMENTS]
    return any(is_under(difference.key, prefix) for prefix in own)


def _start_findings(before: Service, after: Service) -> Iterator[Finding]:
    """Raise if the change would keep the service from starting, and yield what could not be judged."""
    for found in new_start_findings(before, after):
        if found.severity == "error":
            raise to_error(found)
        yield found


def _doubts(service: Service, key: UnitKey) -> Iterator[Finding]:
    """A note for each environment file that only the running machine can find, and that may beat the key."""
    if key.setting in (ENVIRONMENT, FROM_FILES):
        for item in items_in_effect(service, FILES):
            if item.directive.unresolved:
                message = f"this file's path depends on the running machine, and the file may override {key}"
                yield finding(NOT_CHECKED, item.origin, message, "look into that file")


def _shown_through(service: Service, key: UnitKey) -> Iterator[Finding]:
    """A note on the line that sets a key once the administrator's lines are gone."""
    if key.shape is SettingShape.VARIABLE:
        found = service.variables.get(str(key.below[0]))
        origins = [found.origin] if found else []
    elif key.shape is SettingShape.LIST:
        origins = [item.origin for item in items_in_effect(service, key.setting)]
    else:
        origins = [item.origin for item in [deciding_item(service, key.setting)] if item]
    for origin in origins[-1:]:
        message = f"{key} now has its value from here"
        if reason := obstacle(service, origin.file):
            message += f"; the file {reason}"
        yield finding(SHOWS_THROUGH, origin, message, "`confmerge set` gives it another value")
