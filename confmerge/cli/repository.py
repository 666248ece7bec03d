"""`--as` and `--stdin-filename`: reading files that are not yet on a node."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from .._host.checkout import Rendered
from .._host.files import STDIN, Files, unreadable
from .._model.errors import ArgumentError


def declare(parser: ArgumentParser) -> None:
    help = "CONFIG is the file at this path on a node, and its folder stands for that path's folder"
    parser.add_argument("--as", dest="node_path", metavar="NODE_PATH", help=help)
    help = "read standard input in place of this file: the main file, a drop-in or a hosts.toml"
    parser.add_argument("--stdin-filename", metavar="FILE", help=help)


def named(options: Namespace, config: str | None) -> str | None:
    """The main file that a CONFIG argument stands for. None stands for the node's own main file.

    With `--stdin-filename`, a CONFIG of `-` stands for that file. So does a missing CONFIG, unless `--root`
    or `--drop-ins` says where the files are and there is no `--as`.
    """
    piped: str | None = getattr(options, "stdin_filename", None)
    has_own = options.root or getattr(options, "drop_ins", None)
    if piped and (config == "-" or (config is None and (options.node_path or not has_own))):
        return piped
    if config is None and getattr(options, "node_path", None) is not None:
        raise ArgumentError("--as needs the local file", help="give it as CONFIG")
    return config


def piped_text(options: Namespace) -> Rendered | None:
    """Standard input under the name that `--stdin-filename` gives it. It is read only once."""
    if options.stdin_filename is not None and "piped_text" not in options:
        if sys.stdin and sys.stdin.isatty():
            raise ArgumentError("--stdin-filename needs a text on standard input", help="pipe the file in")
        try:
            options.piped_text = {options.stdin_filename: Files().read(STDIN)}
        except OSError as error:
            raise unreadable(STDIN, error) from None
    return getattr(options, "piped_text", None)
