"""`confmerge migrate`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..containerd._edits.migration.planner import migration
from ..containerd._program import ContainerdProgram
from . import common, programs, writing


def declare(parser: ArgumentParser) -> None:
    common.add_config(parser)
    parser.add_argument("--to-version", type=int, choices=(2, 3, 4), help="the config version")
    help = "drop the lines that only repeat a default, after proving that nothing changes"
    parser.add_argument("--prune", action="store_true", help=help)
    parser.add_argument("--write", action="store_true", help="replace the files, instead of printing a diff")
    writing.declare(parser, "migrate config.toml --to-version 3 --write")


def run(options: Namespace) -> int:
    main = ContainerdProgram(programs.request_of(options)).main_file
    writer = migration(main, options.to_version, options.containerd, options.root, options.prune)
    return writing.write_or_print(writer, options)
