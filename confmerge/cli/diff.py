"""`confmerge diff`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .._formats import render
from .._load.changes import changes_text
from .._model.errors import ArgumentError
from . import common, output, programs, repository


def declare(parser: ArgumentParser) -> None:
    common.add_config(parser)
    parser.add_argument("other", metavar="OTHER", nargs="?", help="a second main file, to compare two trees")
    parser.add_argument("--from", dest="from_release", metavar="RELEASE", help="the release that runs now")
    parser.add_argument("--to", dest="to_release", metavar="RELEASE", help="the release that will run")
    programs.declare(parser)
    common.add_root(parser)
    repository.declare(parser)
    common.add_release(parser)
    common.add_format(parser, "text", "json")
    common.add_show_secrets(parser)
    parser.epilog = (
        "examples:\n  confmerge diff config.toml --from 1.7 --to 2.1\n"
        "  confmerge diff old/config.toml new/config.toml --containerd 2.1"
    )


def run(options: Namespace) -> int:
    if options.config == "-" and options.stdin_filename and options.other == options.stdin_filename:
        raise ArgumentError("a file as it is saved comes before its new text", help="put - last")
    program = programs.chosen_to_read(options)
    changes = program.diff(options.other and repository.named(options, options.other))
    if options.format == "json":
        usual = ("removed", "added", "changed") if options.other else ("lost", "alive", "defaults")
        groups: dict[str, list[object]] = {group: [] for group in usual}
        for change in changes:
            groups.setdefault(change.group, []).append(change.to_dict(show_secrets=options.show_secrets))
        output.write(render.to_json(groups))
    else:
        output.write(changes_text(changes, options.show_secrets))
    return int(bool(changes))
