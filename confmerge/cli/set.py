"""`confmerge set`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from . import programs, reading, writing


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=reading.KEY_HELP)
    help = (
        "it takes the key's type; write a list or table as JSON, and put -- before a text that starts with -"
    )
    parser.add_argument("value", metavar="VALUE", help=help)
    help = "VALUE is JSON, and is taken as it is: for a key whose type is not known"
    parser.add_argument("--json", dest="is_json", action="store_true", help=help)
    example = "confmerge set --system systemd -- KUBELET_EXTRA_ARGS --v=2 kubelet"
    parser.set_defaults(
        dash_help=f"put -- before a VALUE that starts with a dash, and all options before that: {example}"
    )
    programs.declare(parser)
    writing.declare_for_node(parser, "set SystemdCgroup true")


def run(options: Namespace) -> int:
    writer = programs.chosen(options).setting(options.key, options.value, options.is_json)
    return writing.carry_out(writer, options)
