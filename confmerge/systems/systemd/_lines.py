"""The lines that give a service's setting its value, and which files are the administrator's to edit."""

from __future__ import annotations

import os
from typing import Any, cast

from ..._formats.unit_files import EnvironmentFile, Line, UnitFile, Word
from ..._model.errors import Origin
from ..._model.keys import Key, is_under
from ..._model.tuples import NamedTuple
from ..._writes.foreign_files import keeper_by_comment
from ._search import local_path
from ._service import Service
from ._settings import COMMANDS, ENVIRONMENT, UNSET, Directive

_LOCAL_DROP_IN = "90-local.conf"
_SHARED_FILES = ("/etc/environment", "/etc/default/locale", "/etc/locale.conf")
# A line of the second key gives the first key its value too.
_ALSO_SET_BY: dict[Key, Key] = {
    ("Service", name): ("Service", "TimeoutSec") for name in ("TimeoutStartSec", "TimeoutStopSec")
}


class UnitItem(NamedTuple):
    """One assignment, with its line. A line may hold several variables or commands."""

    directive: Directive
    file: UnitFile | EnvironmentFile
    line: Line

    @property
    def origin(self) -> Origin:
        return self.directive.traced.origin

    @property
    def clears(self) -> bool:
        return isinstance(self.file, UnitFile) and not self.line.value

    @property
    def value(self) -> Any:
        """The value as it is read: for a list, this one item."""
        value = self.directive.traced.plain()
        return value[0] if isinstance(value, list) and value else value

    @property
    def words(self) -> list[Word]:
        """The words of the line that belong to this assignment."""
        key, spans = self.directive.key, self.directive.spans
        if key == COMMANDS:
            starts = {span.value for inner, span in spans.items() if len(inner) == len(COMMANDS) + 2}
        elif key[:2] in (ENVIRONMENT, UNSET):
            starts = {spans[key].value}
        else:
            return self.line.words
        return [word for word in self.line.words if word.start in starts]

    @property
    def range(self) -> tuple[int, int]:
        """Where the value is written."""
        words = self.words
        return (words[0].start, words[-1].end) if words else (self.line.span.end, self.line.span.end)

    @property
    def text(self) -> str:
        """The value as it is written, with any continuation lines."""
        return self.file.text[slice(*self.range)]


def items_of(service: Service, *keys: Key) -> list[UnitItem]:
    """Each assignment at or below these keys that systemd takes, in the order in which it takes them."""
    items = []
    for source in service.record.sources:
        if not isinstance(source, Directive) or (source.lost and source.lost[0] != "not-followed"):
            continue
        if any(is_under(source.key, key) for key in keys):
            file = cast("UnitFile | EnvironmentFile", source.file)
            line = file.line_at(source.spans[source.key].start)
            items.append(UnitItem(source, file, line))
    return items


def items_in_effect(service: Service, setting: Key) -> list[UnitItem]:
    """The items of a list after its last empty assignment."""
    items = items_of(service, setting)
    return items[max((index + 1 for index, item in enumerate(items) if item.clears), default=0) :]


def deciding_item(service: Service, setting: Key) -> UnitItem | None:
    """The last assignment to a setting that has a single value."""
    return next(reversed(items_of(service, setting, _ALSO_SET_BY.get(setting, setting))), None)


def last_value(service: Service, name: str) -> str:
    """The value of a single setting under `[Service]`. Empty if there is none."""
    item = deciding_item(service, ("Service", name))
    return str(item.value) if item else ""


def local_drop_in(service: Service) -> str:
    return f"{local_path(service.name)}.d/{_LOCAL_DROP_IN}"


def obstacle(service: Service, path: str) -> str | None:
    """Why a file is not for `set` to edit, as the end of a sentence. None if it is the administrator's."""
    files = service.files
    etc, resolved = files.resolved("/etc"), files.resolved(path)
    if not path.startswith("/etc/"):
        return "is not under /etc"
    if not resolved.startswith(f"{etc}/"):
        return "is a link out of /etc"
    own = [local_path(name) for name in service.search.own_names]
    for name in (path, "/etc" + resolved.removeprefix(etc)):
        if name.startswith(("/etc/systemd/system.control/", "/etc/systemd/system.attached/")):
            return "is written by systemd's own tools"
        is_own = name in own or os.path.dirname(name).removesuffix(".d") in own
        is_of_units = name.startswith(local_path("")) and name.endswith((".service", ".conf"))
        if name in _SHARED_FILES or (is_of_units and not is_own):
            return "is for other units too"
    content = files.read_optional(path) if files.is_file(path) else None
    keeper = service.keeper_of(path) or keeper_by_comment(
        (content or b"").decode("utf-8-sig", errors="replace")
    )
    return keeper.reason if keeper else None
