"""Find the service that runs a program, whatever its unit is called."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

from ..._host.files import Files, naming_failures
from ..._model.errors import ArgumentError, ConfigError
from ._search import service_name
from ._service import Service, find_service
from ._wrappers import program_in, without_plain_shell

_LOCAL = "/etc/systemd/system"
_COMMAND = re.compile(r"(?m)^[ \t]*ExecStart[ \t]*=(?:.*\\\r?\n)*.*")
_DEPENDENCIES = re.compile(r"(?m)^[ \t]*(?:Wants|Requires|BindsTo)[ \t]*=(.*)")
_ONE_SHOT = re.compile(r"(?m)^[ \t]*Type[ \t]*=[ \t]*oneshot")
_PLAIN_SERVICE = re.compile(r"[\w.-]+\.service", re.ASCII)
_surveys: WeakKeyDictionary[Files, _UnitSurvey] = WeakKeyDictionary()


class Daemons:
    """The services of one node, each read once. `doubts` has an error for each thing that was unreadable."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.doubts: list[ConfigError] = []
        self._services: dict[str, Service | None] = {}
        if files not in _surveys:
            _surveys[files] = _UnitSurvey(files)
        self._survey = _surveys[files]

    def doubt(self, error: ConfigError) -> None:
        if all(doubt.origin != error.origin for doubt in self.doubts):
            self.doubts.append(error)

    def service(self, unit: str, *, or_drop_ins: bool = False) -> Service | None:
        """As `find_service`, but a unit that cannot be read is a doubt."""
        name = service_name(unit)
        if name not in self._services:
            self._services[name] = None
            try:
                with naming_failures(self.files.root, name):
                    self._services[name] = find_service(self.files, name, or_drop_ins=or_drop_ins)
            except ConfigError as error:
                self.doubt(error)
        return self._services[name]

    def services(
        self, usual: Sequence[str], program: str | None, commands: Sequence[str] = (), *, needed_by: str = ""
    ) -> list[Service]:
        """The units of the `usual` names, and every other that runs `program`. Enabled units come first.

        With `commands`, another unit counts only if it gives the program one of those words. Beside
        the units that are enabled or local, those that the service `needed_by` pulls in are looked at.
        """
        found = [service for service in map(self.service, usual) if service]
        if program:
            others = self._survey.naming(program)
            others += self._survey.pulled_in_by(needed_by) if needed_by else []
            found += [
                service
                for service in map(self.service, others)
                if service and _runs(service, program, commands)
            ]
        distinct = {service.name: service for service in found}  # an alias leads to its unit
        return sorted(distinct.values(), key=lambda service: not self.is_enabled(service.name))

    def is_enabled(self, unit: str) -> bool:
        """Whether a target or another unit pulls this service in."""
        return unit in self._survey.enabled


class _UnitSurvey:
    """A rough look at all the units of a node, which every `Daemons` of one snapshot shares."""

    def __init__(self, files: Files) -> None:
        self._files: Files = proxy(files)  # or `_surveys` would keep its own key alive
        # A snapshot of our own, so that no plan comes to depend on every unit of the node.
        self._disk = Files(files.root)
        self._pulled_in: dict[str, list[str]] = {}

    @cached_property
    def enabled(self) -> dict[str, str]:
        """The link that enables each service, by the service's name."""
        folders = (name for name in self._names(_LOCAL) if name.endswith((".wants", ".requires")))
        return {name: path for folder in folders for name, path in self._units_in(f"{_LOCAL}/{folder}")}

    def naming(self, program: str) -> list[str]:
        """The enabled or local daemons whose `ExecStart=` lines have a program's name."""
        lines = self._command_lines.items()
        return [name for name, line in lines if program in line and re.search(rf"\b{program}\b", line)]

    def pulled_in_by(self, unit: str) -> list[str]:
        """The services that a unit wants or requires. That unit's faults are not ours to report."""
        if unit not in self._pulled_in:
            service = Daemons(self._disk).service(unit)
            texts = [document.text for document in service.documents] if service else []
            names = " ".join(line for text in texts for line in _DEPENDENCIES.findall(text)).split()
            self._pulled_in[unit] = list(filter(_PLAIN_SERVICE.fullmatch, names))
        return self._pulled_in[unit]

    @cached_property
    def _command_lines(self) -> dict[str, str]:
        """The raw `ExecStart=` lines of each daemon that is enabled, or that the administrator has added.

        Loading each of these units would take too long, so the lines say which units are worth a load.
        """
        lines = {}
        for name, path in (self.enabled | dict(self._units_in(_LOCAL))).items():
            with suppress(OSError, ConfigError):  # another program's unit is no concern of ours
                text = self._disk.read(path).decode(errors="replace") if self._disk.is_file(path) else ""
                if not _ONE_SHOT.search(text):
                    lines[name] = " ".join(_COMMAND.findall(text))
        return lines

    def _units_in(self, folder: str) -> Iterator[tuple[str, str]]:
        for name in self._names(folder):
            with suppress(ArgumentError):
                if name.endswith(".service"):
                    yield service_name(name), f"{folder}/{name}"

    def _names(self, folder: str) -> list[str]:
        with suppress(OSError, ConfigError):
            return self._disk.names(folder) if self._files.sees(folder) else []
        return []


def _runs(service: Service, program: str, commands: Sequence[str]) -> bool:
    words = without_plain_shell(service.arguments)
    has_command = not commands or any(word.value in commands for word in words)
    return has_command and program_in(words, program) is not None


def find_daemon(files: Files, unit: str) -> Service | None:
    """The service that runs the program after which `unit` is named. Raises as `find_service` does.

    That is `unit` itself, unless the node lacks it, or has enabled only a unit of another name.
    """
    usual, daemons = find_service(files, unit), Daemons(files)
    if usual and daemons.is_enabled(usual.name):
        return usual
    other = next(iter(daemons.services((), unit.removesuffix(".service"))), None)
    return other if other and (not usual or daemons.is_enabled(other.name)) else usual
