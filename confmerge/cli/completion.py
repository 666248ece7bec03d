"""`confmerge completion`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import shtab

from . import output
from .parser import whole_parser

_FILES = ("CONFIG", "OTHER", "FRAGMENT", "CONFLIST", "FILE", "NODE_PATH")
_PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(_FILES, shtab.FILE)}  # by an argument's metavar


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"), help="the shell to print a script for")
    parser.epilog = (
        "examples:\n  confmerge completion bash > /etc/bash_completion.d/confmerge\n"
        "  confmerge completion zsh > /usr/local/share/zsh/site-functions/_confmerge"
    )


def run(options: Namespace) -> int:
    parser = whole_parser()
    _mark_paths(parser)
    # The script holds nothing from a user's files, and redaction would take a name such as
    # client_key_COMPGEN for a credential.
    output.write_verbatim(shtab.complete(parser, options.shell) + "\n")
    return 0


def _mark_paths(parser: ArgumentParser) -> None:
    """Tell shtab which arguments are files or folders, in this parser and in those of its commands."""
    for action in parser._actions:  # argparse has no public list of a parser's arguments
        if action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[action.metavar]
        elif isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
        elif not action.option_strings and not action.choices:
            # Give zsh an empty list of values. Without a list it only describes the argument, and then
            # does not complete an option in front of the argument.
            vars(action)["complete"] = {"zsh": "()"}
