"""What the built-in systems share: systemd starts them, and a flag in the unit can move their files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from .._checks.any_program import is_sound
from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import ASSUMED_VERSION
from .._distros.owners import owner_of
from .._load.layers import File, Folders
from .._load.system_load import SystemLoad
from .._model.codes import Code
from .._model.errors import ConfigError, Related
from .._model.keepers import Keeper
from .._model.keys import Key, format_key
from .._model.sources import Source
from .._model.tree import Traced
from .._writes.refusals import NOT_IN_EFFECT
from .systemd import Service, flag_values
from .systemd._daemons import find_daemon
from .systemd._wrappers import program_in, without_plain_shell

UNIT_WINS = Code(
    "unit-wins", "note", "A flag or variable in the unit of the kubelet or CRI-O overrides a value in a file."
)


class ServiceLoad(SystemLoad):
    """The load of a program that systemd starts, and whose unit can move files or override settings."""

    unit: str  # such as kubelet.service
    config_flags: tuple[str, ...] = ("--config",)  # the flags and variables that name the main file
    daemon_maker: ClassVar[str | None] = "confmerge.systems.systemd._daemon:program_daemon"
    passes_editor_files = False  # these programs read whatever has a drop-in's name

    @cached_property
    def service(self) -> Service | None:
        """The program's systemd service, or None if the node has none.

        It is also None if the caller names a main file that the unit does not use, since the unit then says
        nothing about these files.
        """
        service, config = find_daemon(self.files, self.unit), self.definition.config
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
        """The path that the unit gives in one of the named flags, or else in one of the named variables."""
        return self._path(self.service, names) if self.service else None

    @property
    def arguments(self) -> list[Traced]:
        """The words of the program's command line, as far as the node shows them."""
        return self._unit_command

    @cached_property
    def _unit_command(self) -> list[Traced]:
        return without_plain_shell(self.service.arguments) if self.service else []

    def has_flag(self, *names: str) -> bool:
        """Whether the unit's command line has one of these flags."""
        return any(word.value.partition("=")[0] in names for word in self.arguments)

    @cached_property
    def program(self) -> Traced | None:
        """The program's own name on the unit's command line. None if a wrapper script hides its flags."""
        return program_in(self._unit_command, self.unit.removesuffix(".service"))

    def has_unseen_default(self, key: Key) -> bool:
        return True

    def keeper_of(self, path: str) -> Keeper | None:
        owner = owner_of(self.files, path)
        return owner.keeper(None) if owner else None

    def unread_folder(self) -> ConfigError | None:
        """The error to raise if the caller has named a drop-in folder that the unit does not name."""
        # If the unit runs a wrapper script, the program's own flags cannot be seen, so nothing is refused.
        if not (program := self.definition.drop_ins and self.program):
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
        """The absolute path in one of these flags, or else variables. An empty value stays empty."""
        flags = [name for name in names if name.startswith("-")]
        given = flag_values(without_plain_shell(service.arguments), *flags)
        value = given[-1] if given else next(filter(None, map(service.variables.get, names)), None)
        if not value:
            return None
        return service.absolute(value.value) if value.value else ""

    @property
    def sources(self) -> list[Source]:
        return [*super().sources, *(self.service.documents if self.service else ())]


@check(UNIT_WINS, needs=is_sound)
def beaten_settings(load: ServiceLoad) -> Iterator[Finding]:
    """Report each setting that a flag or a variable in the unit overrides.

    This is only a note: without the key's type, we cannot tell that `1m` equals `60s`.
    """
    for key, traced in load.files_alone.tree.settings():
        if traced.value != "" and (flag := load.beaten_from_outside(key, traced.plain())):
            message = f"the unit gives {format_key(key)} another value, and so beats this line"
            related = [Related(flag.origin, "this one counts")]
            yield finding(UNIT_WINS, traced.origin, message, "set it in one place only", related)


@check(ASSUMED_VERSION)
def assumed_systemd_version(load: ServiceLoad) -> Iterator[Finding]:
    """Report the lines of the unit whose meaning depends on a systemd version that is not known."""
    for doubt in load.service.version.doubts if load.service else ():
        yield finding(ASSUMED_VERSION, from_error(doubt).origin, doubt.message, doubt.help)
