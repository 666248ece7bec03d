"""Start other programs: always from a list of words, never through a shell."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import IO

from .._model.tuples import NamedTuple

_OUTPUT_BYTES = 2**17  # kubelet 1.24 prints 70 kB of usage after an error
_ANSWER_BYTES = 2**20
# A small script that runs the command, and holds the lock for exactly that long, even if we are killed.
# The command itself must not get the lock, or any daemon that it starts would inherit the lock.
_KEEPER = """
import os, signal, subprocess, sys
for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler does not pass on to the command
try:
    command = subprocess.Popen(sys.argv[2:], stdin=subprocess.DEVNULL)
    code = command.wait(float(sys.argv[1]))
except subprocess.TimeoutExpired:
    os.killpg(0, signal.SIGKILL)
except OSError as error:
    print(error)
    code = 126
sys.exit(code if code >= 0 else 128 - code)
"""


class Ended(NamedTuple):
    """How a command ended."""

    code: int | None  # None if it ran out of time, and was killed with all that it had started
    output: str  # the last part of standard output and standard error, together


def can_run(name: str) -> bool:
    return shutil.which(name) is not None


def run_holding(lock: int, words: Sequence[str], timeout: float) -> Ended:
    """Run a command to its end, and hold the lock on the descriptor `lock` until then, even if we die."""
    with _scratch_file() as output:
        keeper = subprocess.Popen(
            [sys.executable, "-ISc", _KEEPER, str(timeout), *words],
            pass_fds=[lock],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must not cut a restart in half
        )
        try:
            code = keeper.wait()
        finally:
            # Keep waiting after Ctrl-C: in a container, the command would end with us. A second Ctrl-C exits.
            keeper.wait()
        return Ended(code if code >= 0 else None, _end_of(output))


def run_program(executable: str, words: Sequence[str], timeout: float) -> tuple[int | None, bytes, str]:
    """Run a program, and return its exit code, its output and its errors. The code is None on a timeout."""
    # This process's own libraries would not suit a program from another root.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
    with _scratch_file() as output, _scratch_file() as errors:
        program = subprocess.Popen(
            words,
            executable=executable,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            code = _wait(program, timeout, (output, errors))
        finally:
            if program.poll() is None:
                os.killpg(program.pid, signal.SIGKILL)
                program.wait()
        return code, os.pread(output.fileno(), _ANSWER_BYTES, 0), _end_of(errors)


def _wait(program: subprocess.Popen[bytes], timeout: float, streams: Sequence[IO[bytes]]) -> int | None:
    """Wait for a program's exit code. Return None on a timeout, or as soon as it has printed too much.

    Its output is kept in memory, so a program that prints without end must not get the whole time.
    """
    deadline = time.monotonic() + timeout
    while program.poll() is None and time.monotonic() < deadline:
        if any(os.fstat(stream.fileno()).st_size > _ANSWER_BYTES for stream in streams):
            break
        time.sleep(0.002)
    return program.returncode


def _end_of(stream: IO[bytes]) -> str:
    start = max(0, os.fstat(stream.fileno()).st_size - _OUTPUT_BYTES)
    return os.pread(stream.fileno(), _OUTPUT_BYTES, start).decode(errors="replace")


def _scratch_file() -> IO[bytes]:
    """A file to take a program's output.

    A pipe would not do, since a daemon that the program starts would keep it open. On Linux the file is in
    memory, since a container may have no writable folder.
    """
    if sys.platform == "linux":
        return open(os.memfd_create("output"), "w+b")
    return tempfile.TemporaryFile()
