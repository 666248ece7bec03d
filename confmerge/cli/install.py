"""`confmerge install`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import programs, writing


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=writing.NAME_HELP)
    parser.add_argument("fragment", metavar="FRAGMENT", help="a file outside --root, or - for standard input")
    help = "start each new runc-type runtime from the node's default runtime"
    parser.add_argument("--inherit", action="store_true", help=help)
    writing.add_until_reboot(parser)
    programs.declare(parser, writes=True)
    writing.declare_for_node(parser, "install 50-gpu gpu.toml")


def run(options: Namespace) -> int:
    writer = programs.chosen(options).installing(options.name, options.fragment)
    return writing.carry_out(writer, options)
