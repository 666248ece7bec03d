"""systemd as a `Program`. CONFIG is the name of a unit, and no command changes its files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._checks.check import Check
from ..._checks.findings import Finding
from ..._load.config import Config
from ..._model.errors import ArgumentError
from ..._program import Program
from ._entry import CHECKS, check
from ._service import load


class SystemdProgram(Program):
    def refusal(self, option: str) -> ArgumentError | None:
        if option not in ("--as", "--stdin-filename"):
            return None
        help = "lay the files out as on a node, and give their folder as --root"
        return ArgumentError(
            "a unit is found by its name, so it takes no --as or --stdin-filename", help=help
        )

    def load(self) -> Config:
        return load(self._unit(), root=self.request.root)

    def checks(self) -> Sequence[Check[Any]]:
        return CHECKS

    def check(self, ignore: Iterable[str], show_secrets: bool) -> list[Finding]:
        return check(self._unit(), root=self.request.root, ignore=ignore, show_secrets=show_secrets)

    def _unit(self) -> str:
        if self.request.config is None:
            help = "such as kubelet.service"
            raise ArgumentError("--system systemd needs a unit's name as CONFIG", help=help)
        return self.request.config
