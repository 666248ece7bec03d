"""`confmerge sync`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._node.node import target_of
from . import writing


def declare(parser: ArgumentParser) -> None:
    writing.declare_for_node(parser, "sync")


def run(options: Namespace) -> int:
    node = writing.node(options)
    return writing.carry_out(target_of(node), node.plan_sync, options)
