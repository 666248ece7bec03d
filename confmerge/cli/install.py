"""`confmerge install`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._edits.node import installing
from . import systems, writing


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=writing.NAME_HELP)
    parser.add_argument("fragment", metavar="FRAGMENT", help="a file outside --root, or - for standard input")
    help = "start each new runc-type runtime from the node's default runtime"
    parser.add_argument("--inherit", action="store_true", help=help)
    systems.declare(parser, writes=True)
    writing.declare_for_node(parser, "install 50-gpu gpu.toml")


def run(options: Namespace) -> int:
    if systems.is_other(options):
        from ..systems._system import installing as installing_in_system

        system, where = (
            systems.chosen(options, options.config),
            (options.root, options.config, options.drop_ins),
        )
        return writing.carry_out(
            installing_in_system(system, options.name, options.fragment, *where), options
        )
    writer = installing(writing.node(options), options.name, options.fragment, options.inherit)
    return writing.carry_out(writer, options)
