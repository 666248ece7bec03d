"""`confmerge sync`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._edits.node import syncing
from . import writing


def declare(parser: ArgumentParser) -> None:
    writing.declare_for_node(parser, "sync")


def run(options: Namespace) -> int:
    return writing.carry_out(syncing(writing.node(options)), options)
