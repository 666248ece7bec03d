"""The usual layers of an application.

The system's files follow the UAPI Group's Configuration Files Specification, and the user's files follow
the XDG Base Directory Specification.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .._formats.names import SUFFIXES
from .._host.environment import user_config_folder
from .._host.files import StrPath
from .._load.layers import File, Folders, Layer
from .._load.system_load import SystemLoad
from .._load.value_layers import Environment, Values
from .._model import log
from .._model.errors import ArgumentError

_HIERARCHIES = ("/usr/lib", "/run", "/etc")  # a later one masks the earlier ones


def standard_layers(
    name: str, filename: str, model: type | None, defaults: StrPath | Mapping[str, Any] | None
) -> list[Layer]:
    """All layers but the user's, whose place depends on the variables at each load."""
    for text in (name, filename):
        if not isinstance(text, str) or not re.fullmatch(r"\w[\w.+-]*", text):
            raise ArgumentError(
                f"{text!r} cannot name a folder or a file", help="use letters, digits, - and _"
            )
    suffix = os.path.splitext(filename)[1]
    if suffix not in SUFFIXES:
        raise ArgumentError(f"{filename} has no known suffix", help=f"use one of {', '.join(SUFFIXES)}")
    mains = [os.path.join(hierarchy, name, filename) for hierarchy in _HIERARCHIES]
    # A class of pydantic-settings reads its own variables anyway. As a layer, they have origins.
    own_prefix = getattr(model, "model_config", {}).get("env_prefix", "").upper()
    prefixes = dict.fromkeys(filter(None, [own_prefix, re.sub(r"\W", "_", name).upper() + "_"]))
    return [
        *([Values(model, name="defaults")] if model else []),
        *([] if defaults is None else [Values(defaults, name="defaults")]),
        *(File(main, optional=True, masked_by=mains[at + 1 :]) for at, main in enumerate(mains)),
        _drop_ins_of(*mains),
        *map(Environment, prefixes),
    ]


def without_models_variables(layers: Sequence[Layer]) -> list[Layer]:
    """The standard layers, without the variables that a class of pydantic-settings reads by itself."""
    return [*(layer for layer in layers if not isinstance(layer, Environment)), layers[-1]]


def _drop_ins_of(*mains: str) -> Folders:
    format = SUFFIXES[os.path.splitext(mains[0])[1]]
    patterns = [f"*{suffix}" for suffix in SUFFIXES if SUFFIXES[suffix] == format]
    return Folders(*(f"{main}.d" for main in mains), pattern=patterns)


class StandardLoad(SystemLoad):
    """One load of `System.standard`."""

    main_may_beat_run = True  # only the user's loads that late

    def locate(self) -> list[Layer]:
        """The user's files go before the variables. A caller's own paths replace them too."""
        located = super().locate()
        layers: list[Layer] = [layer for layer in located if not isinstance(layer, Environment)]
        if main := self._users_main():
            layers += [] if self.definition.config else [File(main, optional=True)]
            layers += [] if self.definition.drop_ins else [_drop_ins_of(main)]
        return [*layers, *(layer for layer in located if isinstance(layer, Environment))]

    def _users_main(self) -> str | None:
        """The path of the user's main file. None if this process has no home that it may enter."""
        if (base := user_config_folder()) is None:
            return None
        vendors = next(layer for layer in self.definition.layers if isinstance(layer, File))
        folder = os.path.join(base, self.name)
        try:
            self.files.status(folder, follow=False)
        except OSError as error:  # as when a service has kept the HOME of whoever started it
            log.unreadable(folder, str(error.strerror))
            return None
        return os.path.join(folder, os.path.basename(vendors.path))

    @cached_property
    def own_folders(self) -> Folders | None:
        """An administrator writes under /etc, where every user reads, unless only their home has files."""
        systems, *users = (layer for layer in self.layers if isinstance(layer, Folders))
        if not users:
            return systems
        in_etc, at_home = (
            self.files.is_folder(os.path.dirname(layer.paths[-1])) for layer in (systems, *users)
        )
        return systems if self.files.may_write(systems.paths[-1]) and (in_etc or not at_home) else users[0]

    def takes_new_lines(self, layer: Layer) -> bool:
        """A line that loses under /etc must not go to the administrator's home, which no service reads."""
        return not self.own_folders or self.layers.index(layer) <= self.layers.index(self.own_folders)
