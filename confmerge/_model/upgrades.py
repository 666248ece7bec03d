"""Read what `--upgrade-to` names: `RELEASE`, or `PROGRAM=RELEASE` for each of several programs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from typing import Union

from .errors import ArgumentError

UpgradeLike = Union[str, os.PathLike[str], Iterable[Union[str, os.PathLike[str]]]]


def release_text(release: object) -> str:
    """A release or a binary's path as text. A number is refused, since it cannot tell 1.3 from 1.30."""
    if not isinstance(release, (str, os.PathLike)):
        raise ArgumentError(f"the release {release!r} must be a string", help="put it in quotes")
    return os.fsdecode(release)


def upgrade_targets(programs: Sequence[str], upgrades: UpgradeLike | None) -> dict[str, str]:
    """The release that each program is upgraded to. A bare release is the first program's."""
    if upgrades is None:
        return {}
    given = upgrades if isinstance(upgrades, Iterable) and not isinstance(upgrades, str) else [upgrades]
    targets = {}
    for text in (part for upgrade in given for part in re.split(r",(?=\w+=)", release_text(upgrade))):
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
