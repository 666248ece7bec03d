"""Where the parts that know a program are, by name. Each is imported only when it is asked for."""

from __future__ import annotations

# The checks that hold a planned change against the whole node. They are `doctor`'s.
NODE_CHECK_MODULES = ("confmerge._doctor.proof",)
