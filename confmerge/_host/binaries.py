"""Put questions to a program's binary, on this machine or under a node's root."""

from __future__ import annotations

import os
import warnings

from .._model.codes import Code, Tag
from .._model.errors import ArgumentError, ConfigError, Origin
from .dynamic_linker import command_for
from .files import Files
from .programs import run_program

NO_BINARY = Code(
    "no-binary",
    "error",
    "confmerge was told to ask containerd's or the kubelet's binary, but the binary was not found.",
    tags=[Tag.REFUSAL],
)
UNUSABLE_BINARY = Code(
    "unusable-binary",
    "error",
    "containerd's or the kubelet's binary could not be run, or did not answer as that program does.",
    tags=[Tag.REFUSAL],
)

_SECONDS = 10


class Binary:
    """The executable file at `path`. Raises `ConfigError` if there is none.

    `program` names the program in messages, and `instead` ends each help with the way to do without asking.
    """

    def __init__(self, files: Files, path: str, program: str, instead: str) -> None:
        self._instead = instead
        self.files, self.path = _located(files, path, f"give the path of {program}'s binary, {instead}")

    def run(self, *arguments: str) -> tuple[int, bytes, str]:
        """Return the exit code, the output and the errors. Raise `ConfigError` if no answer comes."""
        try:
            executable, words = command_for(self.files, self.path)
            code, output, errors = run_program(executable, [*words, *arguments], _SECONDS)
        except FileNotFoundError:
            raise self.unusable("the loader or the interpreter that it needs is missing") from None
        except OSError as error:
            raise self.unusable(f"it cannot be run: {error.strerror}") from None
        if code is None:
            raise self.unusable(f"`{' '.join(arguments)}` gave no complete answer within {_SECONDS} seconds")
        return code, output, errors

    def output(self, *arguments: str) -> bytes:
        """Run the binary with these arguments and return its output. Raise `ConfigError` if it fails."""
        code, output, errors = self.run(*arguments)
        if code:
            why = f"`{' '.join(arguments)}` ended with code {code}"
            if last_line := errors.strip().rpartition("\n")[2][-300:]:
                why += f": {last_line}"
            raise self.unusable(why)
        return output

    def unusable(self, why: str) -> ConfigError:
        message, help = f"cannot ask this binary: {why}", f"give another binary's path, {self._instead}"
        return ConfigError(message, Origin(self.path), code=UNUSABLE_BINARY, help=help)


def _located(files: Files, path: str, help: str) -> tuple[Files, str]:
    """Return the file tree that holds the binary, and the binary's path in that tree.

    An absolute path is looked for under the node's root first. A binary that only this machine has, such as a
    new build, is run from this machine.
    """
    if "\0" in path:
        raise ArgumentError("a path cannot hold a NUL character")
    here, local = Files(), os.path.abspath(os.path.expanduser(path))
    if files.root is not None:
        if path.startswith("/") and files.is_program(path):
            return files, path
        inside = os.path.abspath(files.root).rstrip("/")
        if local.startswith(f"{inside}/") and files.is_program(local.removeprefix(inside)):
            return files, local.removeprefix(inside)
    if not here.is_program(local):
        under = f" under {files.root}" if files.root is not None and path.startswith("/") else ""
        raise ConfigError(f"this is no executable file{under}", Origin(path), code=NO_BINARY, help=help)
    if files.root is not None and path.startswith("/"):
        warnings.warn(f"{path} is not under {files.root}, so this machine's own is asked", stacklevel=2)
    return here, local
