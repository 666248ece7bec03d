"""Bounds on input, far above real use. docs/limits.md states them for users."""

FILE_BYTES = 8 * 2**20
TOTAL_BYTES = 32 * 2**20
FILES = 20_000
VALUES = 2_000_000
DEPTH = 100
GLOB_STEPS = 500_000
PATH_CHARACTERS = 4096  # as in Linux
SYMLINK_HOPS = 40  # as in Linux
INTEGER_BOUNDS = -(2**63), 2**63 - 1
