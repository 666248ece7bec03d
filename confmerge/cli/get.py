"""`confmerge get`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from .._formats import render
from .._load.config import traced_at
from .._model.errors import MissingKeyError, printable
from . import keys, output, programs, reading


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=reading.KEY_HELP)
    reading.declare(parser, f"get {reading.EXAMPLE_KEY} config.toml")


def run(options: Namespace) -> int:
    program = programs.chosen_to_read(options)
    config = program.load_to_show()
    try:
        key, traced = options.key, traced_at(config, options.key)
    except MissingKeyError as missing:
        key, traced = keys.only_value(program, config, options.key, missing)
    if options.format == "json":
        output.write_verbatim(render.to_json(traced.plain()))
    elif traced.is_table:
        output.write_verbatim(render.to_toml(traced))
    elif isinstance(traced.value, str):
        # A script needs the exact string, but a terminal would obey its control characters.
        output.write_verbatim((printable(traced.value) if sys.stdout.isatty() else traced.value) + "\n")
    else:
        output.write_verbatim(render.format_value(traced.plain()) + "\n")
    output.write_notes(program.key_notes(config, key))
    return 0
