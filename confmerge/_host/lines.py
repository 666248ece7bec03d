"""Read a file or a pipe of any length, one line at a time."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from .._model import limits


def is_folder(path: str) -> bool:
    return os.path.isdir(path)


def lines_of(path: str) -> Iterator[str | None]:
    """Yield each line without its end, and None for a line past the limit of a file. `-` is standard input.

    A byte that is not UTF-8 becomes a surrogate, so that it spoils only its own line. Raises `OSError`.
    """
    with ExitStack() as stack:
        stream = _opened(path, stack)
        while line := stream.readline(limits.FILE_BYTES):
            if len(line) < limits.FILE_BYTES or line.endswith(b"\n"):
                yield line.decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")
                continue
            while line and not line.endswith(b"\n"):
                line = stream.readline(limits.FILE_BYTES)
            yield None


def _opened(path: str, stack: ExitStack) -> IO[bytes]:
    if path == "-":
        if sys.stdin is None:
            raise OSError(errno.EBADF, "standard input is closed")
        return sys.stdin.buffer
    if "\0" in path:
        raise FileNotFoundError(errno.ENOENT, "it does not exist")
    if stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFCHR, stat.S_IFBLK):  # a device may never end
        raise OSError(errno.EINVAL, "it is a device, not a file or a pipe")
    return stack.enter_context(open(path, "rb"))
