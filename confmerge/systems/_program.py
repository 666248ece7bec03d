"""Any `System` as a `Program`, and `--system plain`."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

from .._load.config import Config
from .._model.errors import ArgumentError
from .._model.rules import Rule
from .._model.user_rules import Rules, by_key
from .._program import Program, ProgramRequest, json_value
from ._system import System, system_checks, writers_of

if TYPE_CHECKING:  # a command that only reads must not pay for importing these
    from .._checks.check import Check
    from .._checks.findings import Finding
    from .._writes.writer import Writer
    from ._writers import SystemWriters


class AnySystemProgram(Program):
    """Carries out each command through the methods of a `System`."""

    options: ClassVar[Collection[str]] = ("--as", "--stdin-filename", "--drop-ins")

    @abstractmethod
    def system(self) -> System: ...

    def load(self) -> Config:
        request = self.request
        return self.system().load(config=request.config, drop_ins=request.drop_ins, **request.view)

    def checks(self) -> Sequence[Check[Any]]:
        return system_checks(self.system())

    def check(self, ignore: Iterable[str], show_secrets: bool) -> list[Finding]:
        request = self.request
        return self.system().check(
            config=request.config,
            drop_ins=request.drop_ins,
            ignore=ignore,
            show_secrets=show_secrets,
            **request.view,
        )

    def installing(self, name: str, fragment: str) -> Writer:
        return self._writers().installing(name, fragment)

    def removing(self, name: str, force: bool) -> Writer:
        return self._writers().removing(name, force)

    def setting(self, key: str, value: str, is_json: bool) -> Writer:
        return self._writers().setting(key, json_value(value) if is_json else value, is_text=not is_json)

    def unsetting(self, key: str) -> Writer:
        return self._writers().unsetting(key)

    def _writers(self) -> SystemWriters:
        request = self.request
        return writers_of(self.system(), request.root, request.config, request.drop_ins)


class SystemProgram(AnySystemProgram):
    """A registered `System`, such as the kubelet."""

    def __init__(self, request: ProgramRequest, system: System) -> None:
        super().__init__(request)
        self._system = system

    def for_request(self, request: ProgramRequest) -> SystemProgram:
        return SystemProgram(request, self._system)

    def system(self) -> System:
        return self._system


class PlainProgram(AnySystemProgram):
    """A program that confmerge does not know. The request gives its files and its merge rules."""

    options = (*AnySystemProgram.options, "--rule")

    def system(self) -> System:
        if self.request.config is None and not self.request.drop_ins:
            raise ArgumentError(
                "--system plain has no files of its own", help="give a CONFIG, --drop-ins DIR, or both"
            )
        return System("the program", rules=Rules(dict(map(_parse_rule, self.request.rules))))


def _parse_rule(text: str) -> tuple[str, Rule]:
    """The pattern and the strategy of a `--rule`."""
    pattern, equals, strategy = (part.strip() for part in text.rpartition("="))
    if not equals:
        raise ArgumentError(f"{text!r} is not PATTERN=STRATEGY", help="write one like tags=union")
    if fields := re.fullmatch(r"by[_-]key(?:\((.*)\)|:(.*))", strategy):
        return pattern, by_key(*re.findall(r"""[^\s,"']+""", fields[1] or fields[2] or ""))
    return pattern, cast("Rule", strategy)  # `Rules` refuses an unknown name
