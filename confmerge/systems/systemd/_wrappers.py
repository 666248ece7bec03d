"""Find a program's own command behind `env`, `nice` or a plain `sh -c`."""

from __future__ import annotations

import os
import re

from ..._formats.unit_files import split_words
from ..._model.tree import Traced

SHELLS = ("sh", "bash", "dash")
# Programs that run the rest of their command line, with the same files in view. `exec` is the shell's.
RUNNERS = ("exec", "env", "nice", "ionice", "chrt", "taskset", "numactl", "prlimit", "setsid", "systemd-cat")


def without_plain_shell(words: list[Traced]) -> list[Traced]:
    """The words of the script in `sh -c`, if that is one command with no expansion. Otherwise `words`."""
    if words[2:] and os.path.basename(words[0].value) in SHELLS and words[1].value.endswith("c"):
        script = words[2]
        if not set(script.value) & set("$`;|&<>(*?"):
            return [script.holding(word.text) for word in split_words(script.value, c_escapes=False)]
    return words


def program_in(words: list[Traced], name: str) -> Traced | None:
    """The word of a command that starts the program of this name. None if a script or nothing starts it."""
    if words and os.path.basename(words[0].value) not in RUNNERS:
        words = words[:1]
    pattern = re.compile(rf"(.*/)?{name}(-v?[0-9.]+)?")
    return next((word for word in words if pattern.fullmatch(word.value) and "=" not in word.value), None)
