"""What the built-in systems share: systemd starts them, and a flag in the unit can move their files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .._checks.any_program import is_sound
from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import ASSUMED_VERSION
from .._formats.render import format_value
from .._load.layers import File, Folders
from .._load.system_load import SystemLoad
from .._model.codes import Code
from .._model.errors import ConfigError, Related
from .._model.keys import format_key
from .._model.sources import Source
from .._model.tree import Traced
from .._writes.refusals import NOT_IN_EFFECT
from .systemd import Service, find_service

UNIT_WINS = Code(
    "unit-wins", "note", "kubelet, CRI-O: a flag or variable in the unit gives a key another value."
)


class ServiceLoad(SystemLoad):
    unit: str
    config_flags: tuple[str, ...] = ("--config",)
    passes_editor_files = False  # these programs read whatever has a drop-in's name

    @cached_property
    def service(self) -> Service | None:
        """The unit. It has no say if the caller names a main file other than the unit's own."""
        service, config = find_service(self.files, self.unit), self.definition.config
        if service and config is not None:
            usual = next(layer.path for layer in self.definition.layers if isinstance(layer, File))
            units_main = self._path(service, self.config_flags) or usual
            if self.files.absolute(self.files.main_name(config)) != units_main:
                return None
        if service and config is None:  # with a faulty unit, nobody can say which files the program reads
            for fault in filter(None, [*service.record.faults, service.start_fault]):
                self.record.fault(fault)
        return service

    def path_in_unit(self, *names: str) -> str | None:
        """What the unit gives one of these flags, or else one of these variables."""
        return self._path(self.service, names) if self.service else None

    def has_flag(self, *names: str) -> bool:
        words = self.service.arguments if self.service else []
        return any(word.value.partition("=")[0] in names for word in words)

    def flags_like(self, name: str, is_switch: bool = False) -> list[Traced]:
        """Each value of the flag that is named like a key, as `--max-pods` is like `maxPods`."""
        words = self.service.arguments if self.service else []
        values = []
        for word, following in zip(words, [*words[1:], None]):
            flag, equals, text = word.value.partition("=")
            if flag.startswith("--") and _letters(flag) == _letters(name):
                if equals or is_switch:
                    values.append(word.holding(text if equals else "true"))
                elif following:
                    values.append(following)
        return values

    def overriding_value(self, name: str, value: Any, variable: str = "") -> Traced | None:
        """The flag that is named like a key, or else a variable, if it differs. A list may take several."""
        if not self.service or isinstance(value, dict) or value is None:
            return None
        given = self.flags_like(name, isinstance(value, bool))
        if not given and variable in self.service.variables:
            given = [self.service.variables[variable]]
        counted = given if isinstance(value, list) else given[-1:]
        differs = ",".join(word.value for word in counted) != as_argument(value)
        return given[-1] if given and differs else None

    def unread_folder(self) -> ConfigError | None:
        words = self.service.arguments if self.service and self.definition.drop_ins else []
        # Behind a script, the flags cannot be seen.
        program = next(
            (word for word in words if f"{os.path.basename(word.value)}.service" == self.unit), None
        )
        if not program:
            return None
        started = type(self)(self.definition._replace(drop_ins=()), self.files)
        read = [path for layer in started.layers if isinstance(layer, Folders) for path in layer.paths]
        if self.files.real(self.main) in map(self.files.real, read):
            return None
        help = f"make the folder, and add --config-dir={self.main} to the unit first"
        if started.own_folders:
            help = f"leave the folder unnamed, and the drop-in goes to {started.main}"
        message = f"{self.name} would take nothing from {self.main}, since its unit does not name that folder"
        return ConfigError(message, program.origin, code=NOT_IN_EFFECT, help=help)

    @staticmethod
    def _path(service: Service, names: tuple[str, ...]) -> str | None:
        flags = [name for name in names if name.startswith("-")]
        value = service.flag(*flags) or next(filter(None, map(service.variables.get, names)), None)
        if not value:
            return None
        return service.absolute(value.value) if value.value else ""

    @property
    def sources(self) -> list[Source]:
        return [*super().sources, *(self.service.documents if self.service else ())]


@check(UNIT_WINS, needs=is_sound)
def beaten_settings(load: ServiceLoad) -> Iterator[Finding]:
    """Only a note: without the key's type, `1m` cannot be seen to equal `60s`."""
    for key, traced in load.tree.settings():
        if traced.value != "" and (flag := load.beaten_from_outside(key, traced.plain())):
            message = f"the unit gives {format_key(key)} another value, and so beats this line"
            related = [Related(flag.origin, "this one counts")]
            yield finding(UNIT_WINS, traced.origin, message, "set it in one place only", related)


@check(ASSUMED_VERSION)
def assumed_systemd_version(load: ServiceLoad) -> Iterator[Finding]:
    for doubt in load.service.version.doubts if load.service else ():
        yield finding(ASSUMED_VERSION, from_error(doubt).origin, doubt.message, doubt.help)


def _letters(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()


def as_argument(value: Any) -> str:
    """A file's value as a flag would give it."""
    if isinstance(value, list):
        return ",".join(map(as_argument, value))
    return value if isinstance(value, str) else format_value(value)
