"""Run a program from a mounted host with that host's libraries, which may differ from this container's."""

from __future__ import annotations

import os
import struct

from .files import Files

_PT_INTERP = 3
_LIBRARY_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")


def command_for(files: Files, path: str) -> tuple[str, list[str]]:
    """Return the file to execute for a node's program, and the first words of its command line.

    The kernel would look for a dynamic binary's loader outside the root, so we start the root's own loader.
    Unlike chroot, that needs no privilege.
    """
    real = files.real(path)
    loader = _interpreter(real) if files.root is not None else None
    if not loader or not files.is_program(loader):
        return real, [path]  # a multicall binary, such as k3s, acts on the name that it is called by
    loader = files.real(loader)
    # Wherever a distribution keeps its C library, the loader's real file lies beside it.
    folders = [os.path.dirname(loader), *map(files.real, _LIBRARY_FOLDERS)]
    return loader, [loader, "--library-path", ":".join(folders), real]


def _interpreter(path: str) -> str | None:
    """The loader that an ELF file asks for. A static binary and a script have none."""
    with open(path, "rb") as file:
        head = file.read(2**16)
    if not head.startswith(b"\x7fELF"):
        return None
    order = "<" if head[5:6] == b"\x01" else ">"
    header, segment = ("32xQ14xHH", "I4xQ16xQ") if head[4:5] == b"\x02" else ("28xI10xHH", "II8xI")
    try:
        table, size, count = struct.unpack_from(order + header, head)
        for index in range(count):
            kind, start, length = struct.unpack_from(order + segment, head, table + index * size)
            if kind == _PT_INTERP:
                with open(path, "rb") as file:  # patchelf moves the loader's name to the end of the file
                    file.seek(start)
                    return os.fsdecode(file.read(min(length, 4096)).partition(b"\0")[0])
    except (struct.error, OverflowError, ValueError):
        pass  # the kernel will say what is wrong with the file when it is run
    return None
