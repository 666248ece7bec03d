"""`confmerge explain`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .._formats import render
from .._load.explanation import Explanation
from .._model.errors import MissingKeyError
from .._model.keys import parse_key
from . import common, output, programs, reading
from .keys import meant_keys


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=reading.KEY_HELP)
    reading.declare(parser, f"explain {reading.EXAMPLE_KEY} config.toml --containerd 1.7")
    common.add_show_secrets(parser)


def run(options: Namespace) -> int:
    program = programs.chosen_to_read(options)
    config = program.load_to_show()
    keys = [parse_key(options.key)]
    try:
        explanation = config.explain(options.key)
    except MissingKeyError as missing:
        asked, keys = keys[0], list(meant_keys(program, config, options.key, missing))
        matches = [config.explain(key) for key in keys]
        explanation = Explanation(asked, None, [], matches) if len(matches) > 1 else matches[0]
    if options.format == "json":
        output.write(render.to_json(explanation.to_dict(show_secrets=options.show_secrets)))
    else:
        output.write(explanation.to_text(show_secrets=options.show_secrets) + "\n")
    output.write_notes(program.explanation_notes(explanation))
    for key in keys:
        output.write_notes(program.key_notes(config, key))
    return 0
