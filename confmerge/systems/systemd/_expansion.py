"""Turn the words of a command into the arguments of its process."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._formats.unit_files import split_words
from ..._model import limits
from ..._model.errors import LimitError
from ..._model.tree import Traced

_REFERENCE = re.compile(r"\$\$|\$\{([^}:]*)(\}|:|\Z)")


def expanded(words: list[Traced], variables: dict[str, Traced]) -> Iterator[Traced]:
    """Fill variables into a command's words, as `replace_env_argv` in src/basic/env-util.c does.

    A word that is just one variable gets the origin of that variable.
    """
    size = 0

    def value(name: str, word: Traced) -> str:
        nonlocal size
        text = variables[name].value if name in variables else ""
        size += len(text)
        if size > limits.EMBEDDED_CHARACTERS:
            message = f"variables add more than {limits.EMBEDDED_CHARACTERS:,} characters to the command"
            raise LimitError(message, word.origin)
        return str(text)

    for word in words:
        if re.match(r"\$(?![{$])", word.value):
            for part in split_words(value(word.value[1:], word), c_escapes=False):
                yield variables[word.value[1:]].holding(part.text)
            continue
        text, done = "", 0
        for found in _REFERENCE.finditer(word.value):
            if found[1] is None:
                filled = "$"
            elif found[2] == "}":
                filled = value(found[1], word)
            else:
                filled = found[0]
            text, done = text + word.value[done : found.start()] + filled, found.end()
        whole = variables.get(word.value[2:-1]) if _REFERENCE.fullmatch(word.value) else None
        yield (whole or word).holding(text + word.value[done:])


def through_shell(shell: Traced, words: list[Traced], *, is_login: bool) -> list[Traced]:
    """The arguments of a command with the prefix `|`. systemd joins the words without quoting them."""
    name = shell.holding("-" + shell.value) if is_login else shell
    if not words:
        return [name]
    return [name, shell.holding("-c"), shell.holding(" ".join(word.value for word in words))]
