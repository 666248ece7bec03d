"""Read what `--upgrade-to` names: `RELEASE`, or `PROGRAM=RELEASE` for each of several programs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from typing import Union

from .errors import ArgumentError

UpgradeLike = Union[str, "os.PathLike[str]", Iterable[Union[str, "os.PathLike[str]"]]]


def upgrade_targets(programs: Sequence[str], upgrades: UpgradeLike | None) -> dict[str, str]:
    """The release that each program is upgraded to. A bare release is the first program's."""
    given = [upgrades] if isinstance(upgrades, (str, os.PathLike)) else upgrades or ()
    targets = {}
    for text in (part for upgrade in given for part in re.split(r",(?=\w+=)", os.fspath(upgrade))):
        named = re.fullmatch(r"(\w+)=(.*)", text, re.DOTALL)
        program, release = named.groups() if named else (programs[0], text)
        if program not in programs:
            message = f"this judges an upgrade of {' or '.join(programs)}, not of {program}"
            raise ArgumentError(message, help="`doctor` takes containerd=RELEASE and kubelet=VERSION")
        targets[program] = release
    return targets


def upgrade_of(program: str, upgrades: UpgradeLike | None) -> str | None:
    """The release that one program is upgraded to, where no other program may be named."""
    return upgrade_targets([program], upgrades).get(program)
