"""`confmerge remove`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._edits.node import removing
from . import systems, writing


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=writing.NAME_HELP)
    help = "go ahead even if other settings change, or an error appears"
    parser.add_argument("--force", action="store_true", help=help)
    systems.declare(parser, writes=True)
    writing.declare_for_node(parser, "remove 50-gpu")


def run(options: Namespace) -> int:
    if systems.is_other(options):
        from ..systems._system import removing as removing_from_system

        system, where = (
            systems.chosen(options, options.config),
            (options.root, options.config, options.drop_ins),
        )
        return writing.carry_out(removing_from_system(system, options.name, options.force, *where), options)
    node = writing.node(options)
    return writing.remove(node, removing(node, options.name, options.force), options)
