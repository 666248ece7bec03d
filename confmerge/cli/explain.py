"""`confmerge explain`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from .._formats import render
from .._load.explanation import Explanation
from .._model.errors import MissingKeyError
from .._model.keys import parse_key
from ..containerd._facts.generated import GENERATED_FILE, is_generated
from . import common, output, reading


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=reading.KEY_HELP)
    reading.declare(parser, f"explain {reading.EXAMPLE_KEY} config.toml --containerd 1.7")
    common.add_show_secrets(parser)


def run(options: Namespace) -> int:
    config = reading.load(options)
    keys = [parse_key(options.key)]
    try:
        explanation = config.explain(options.key)
    except MissingKeyError as missing:
        from .keys import meant

        asked, keys = keys[0], list(meant(options, config, missing))
        each = [config.explain(key) for key in keys]
        explanation = Explanation(asked, None, [], each) if each[1:] else each[0]
    if options.format == "json":
        output.write(render.to_json(explanation.to_dict(show_secrets=options.show_secrets)))
    else:
        output.write(explanation.to_text(show_secrets=options.show_secrets) + "\n")
    if any(is_generated(entry.file) for part in [explanation, *explanation.keys] for entry in part):
        note = f"{GENERATED_FILE} is a copy of the other files; after editing one, run `confmerge sync`"
        print(f"confmerge: note: {note}", file=sys.stderr)
    if options.containerd and explanation.key == "version":
        note = "like a dump, the result has the release's highest version, whichever the files load as"
        print(f"confmerge: note: {note}", file=sys.stderr)
    for key in keys:
        reading.note_older_answer(options, config, key)
    return 0
