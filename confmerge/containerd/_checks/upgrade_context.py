"""`Upgrade`: what the checks of `--upgrade-to` look at."""

from __future__ import annotations

from collections.abc import Sequence

from ..._checks.findings import Finding
from ..._host.files import Files
from ..._model.errors import Origin
from ..._model.sources import Source
from ..._model.tuples import NamedTuple
from .._load.load import ContainerdLoad


class Upgrade(NamedTuple):
    """Two releases' loads of the same files, and the findings of the usual checks on each load."""

    before: ContainerdLoad
    after: ContainerdLoad
    found_before: list[Finding]
    found_after: list[Finding]
    other_sources: Sequence[Source] = ()

    @property
    def files(self) -> Files:
        return self.after.files

    @property
    def main(self) -> str:
        return self.after.main

    @property
    def sources(self) -> list[Source]:
        return [*self.after.sources, *self.before.sources, *self.other_sources]

    @property
    def release_name(self) -> str:
        return self.after.release_name

    def followable(self, help: str, path: str) -> str:
        return self.before.followable(help, path)

    def editable(self, origin: Origin) -> Origin:
        return origin  # the findings and the changes point at editable lines already
