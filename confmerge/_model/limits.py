"""Bounds on input, far above real use. docs/reference/limits.md states them for users."""

FILE_BYTES = 8 * 2**20
TOTAL_BYTES = 32 * 2**20
FILES = 20_000
VALUES = 2_000_000
DEPTH = 100
LINES = 500_000  # in a JSON or YAML file; to give a position, we must find each line before it
ALIASED_CHARACTERS = 32  # when a YAML alias repeats a string, this many characters count as one value
EMBEDDED_CHARACTERS = 2**20  # in a string that holds JSON
GLOB_STEPS = 500_000
PATH_CHARACTERS = 4096  # as in Linux
SYMLINK_HOPS = 40  # as in Linux
INTEGER_DIGITS = 100  # a longer integer is refused as text, since converting it takes quadratic time
INTEGER_BOUNDS = -(2**63), 2**63 - 1
LOCK_SECONDS = 60.0  # how long to wait for another writer, unless the caller says otherwise
RESTART_SECONDS = 60.0  # how long to wait for a restart, unless the caller says otherwise
