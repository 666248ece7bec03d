"""`confmerge sync`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._edits.node import syncing
from ..containerd._program import ContainerdProgram
from . import programs, writing


def declare(parser: ArgumentParser) -> None:
    writing.add_until_reboot(parser)
    writing.declare_for_node(parser, "sync")


def run(options: Namespace) -> int:
    node = ContainerdProgram(programs.request_of(options)).node
    return writing.carry_out(syncing(node), options)
