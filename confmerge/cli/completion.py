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
    # It holds nothing from any file, and a name such as client_key_COMPGEN would be taken for a credential.
    output.write_verbatim(shtab.complete(parser, options.shell) + "\n")
    return 0


def _mark_paths(parser: ArgumentParser) -> None:
    for action in parser._actions:  # argparse has no public list of them
        if action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[action.metavar]
        elif isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
        elif not action.option_strings and not action.choices:
            # With no list at all, zsh describes the argument, and then will not complete an option before it.
            vars(action)["complete"] = {"zsh": "()"}
