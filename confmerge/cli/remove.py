"""`confmerge remove`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import programs, writing


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=writing.NAME_HELP)
    help = "go ahead even if other settings change, or an error appears"
    parser.add_argument("--force", action="store_true", help=help)
    programs.declare(parser, writes=True)
    writing.declare_for_node(parser, "remove 50-gpu")


def run(options: Namespace) -> int:
    program = programs.chosen(options)
    return writing.carry_out(program.removing(options.name, options.force), options)
