"""`Load`: what one program makes of one snapshot of its files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from .._host.files import Files
from .._model.errors import Origin
from .._model.keepers import Keeper
from .._model.keys import Key
from .._model.record import Record
from .._model.sources import Source
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from .config import Config


class Setting(NamedTuple):
    """A value in effect, and the traced value that it comes from."""

    value: Any
    traced: Traced


class Load(ABC):
    """The base class of every program's load, which commands, checks and proofs read.

    Loading goes on past faults, and collects them in `record`.
    """

    name: str  # the program, as messages call it
    files: Files
    main: str  # writers lock the folder that holds this path
    record: Record
    tree: Traced

    @property
    @abstractmethod
    def config(self) -> Config:
        """The tree as the public `Config`."""

    @abstractmethod
    def after(self: AnyLoad, changes: Mapping[str, bytes | None]) -> AnyLoad:
        """The load that the same program would make once these files are written. None deletes a file."""

    def settings(self) -> Mapping[Key, Setting]:
        """Every setting in effect, in a form in which two loads of the program can be compared."""
        return settings_in(self.tree)

    def editable(self, origin: Origin) -> Origin:
        """The line that a person would edit to change `origin`. The two differ if the file is generated."""
        return origin

    def keeper_of(self, path: str) -> Keeper | None:
        """The tool that writes this file anew, and where to make a change. None if no tool does."""
        return None

    def followable(self, help: str, path: str) -> str:
        """The help of a finding in a file, with where to make the change if an edit there would not last."""
        keeper = self.keeper_of(path)
        if not keeper or keeper.lasts_until == "upgrade" or "nothing to do" in help:
            return help
        return f"{help}; this file {keeper.reason}, so {keeper.advice}"

    @property
    def sources(self) -> Sequence[Source]:
        """Every text that a finding may point into, in the order in which findings are listed."""
        return [*self.record.sources, *self.other_sources]

    @cached_property
    def other_sources(self) -> list[Source]:
        """Files besides the config that checks have read. A check adds them, so findings can quote them."""
        return []

    @property
    def drop_in_names(self) -> Mapping[str, str]:
        """For each file that the program found by searching a folder, its path below that folder."""
        return {}

    @property
    def release_name(self) -> str | None:
        """The program's release, if the load depends on it."""
        return None


AnyLoad = TypeVar("AnyLoad", bound=Load)


def settings_in(tree: Traced) -> dict[Key, Setting]:
    return {key: Setting(traced.plain(), traced) for key, traced in tree.settings()}
