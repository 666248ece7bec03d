"""Why an edit of a file would not last, and what to do in its place."""

from __future__ import annotations

from typing import Literal

from .tuples import NamedTuple


class Keeper(NamedTuple):
    """Why a file is not its owner's to edit, and where the owner can make a change that lasts."""

    reason: str  # continues a sentence that starts with the file
    advice: str
    # The first event that undoes an edit. "run" is the next run of a tool such as Ansible.
    lasts_until: Literal["start", "reboot", "run", "upgrade"] = "start"


class Advice(NamedTuple):
    """The help of a refusal, and the exact text that the help says to put somewhere."""

    help: str
    snippet: str = ""
