"""A whole process as a piece of work."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Optional

# Linux counts a parent's memory in its child's peak, so a Python with nothing imported starts the child.
_PRINT_PEAK_KIB = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
print(os.wait4(child, 0)[2].ru_maxrss)
"""


class Process:
    def __init__(
        self,
        *line: object,
        folder: Optional[Path] = None,
        variables: Optional[dict[str, str]] = None,
        exit_code: int = 0,
    ) -> None:
        self._line = [str(word) for word in line]
        self._folder = folder
        self._environment = os.environ | (variables or {})
        self._exit_code = exit_code

    def __call__(self) -> str:
        """Run the process, and return its output. A process that gives up early would look fast."""
        done = self._run(self._line)
        if done.returncode != self._exit_code:
            sys.exit(f"{' '.join(self._line)} exited with {done.returncode}\n{done.stdout}{done.stderr}")
        return done.stdout

    def peak_bytes(self) -> int:
        """The most resident memory that the process has at once."""
        return 1024 * int(self._run([sys.executable, "-S", "-c", _PRINT_PEAK_KIB, *self._line]).stdout)

    def _run(self, line: list[str]) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            line, cwd=self._folder, env=self._environment, capture_output=True, text=True, check=False
        )
