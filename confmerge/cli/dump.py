"""`confmerge dump`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import output, programs, reading


def declare(parser: ArgumentParser) -> None:
    reading.declare(parser, "dump config.toml --show-origin", "toml")
    parser.add_argument("--show-origin", action="store_true", help="add the file and line of each value")


def run(options: Namespace) -> int:
    program = programs.chosen_to_read(options)
    config = program.load_to_show()
    to_text = config.to_json if options.format == "json" else config.to_toml
    output.write_verbatim(to_text(show_origin=options.show_origin))
    output.write_notes(program.key_notes(config, ()))
    return 0
