"""`--as` and `--stdin-filename`: reading files that are not yet on a node."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from .._host.checkout import split_between
from .._host.files import STDIN, Files, unreadable
from .._model.errors import ArgumentError


def declare(parser: ArgumentParser) -> None:
    help = "CONFIG is the file at this path on a node, and its folder stands for that path's folder"
    parser.add_argument("--as", dest="node_path", metavar="NODE_PATH", help=help)
    help = "read standard input in place of this file: the main file, a drop-in or a hosts.toml"
    parser.add_argument("--stdin-filename", metavar="FILE", help=help)


def named(options: Namespace, config: str | None) -> str | None:
    """CONFIG. With --stdin-filename, `-` is that file, and so is none unless a node's own is meant."""
    piped: str | None = getattr(options, "stdin_filename", None)
    has_own = options.root or getattr(options, "drop_ins", None)
    if piped and (config == "-" or (config is None and (options.node_path or not has_own))):
        return piped
    if config is None and getattr(options, "node_path", None) is not None:
        raise ArgumentError("--as needs the local file", help="give it as CONFIG")
    return config


def view(options: Namespace) -> dict[str, Any]:
    """The arguments that tell the library where the files are."""
    if options.stdin_filename is not None and "rendered" not in options:
        if sys.stdin and sys.stdin.isatty():
            raise ArgumentError("--stdin-filename needs a text on standard input", help="pipe the file in")
        try:
            options.rendered = {options.stdin_filename: Files().read(STDIN)}
        except OSError as error:
            raise unreadable(STDIN, error) from None
    return {"root": options.root, "node_path": options.node_path, "rendered": vars(options).get("rendered")}


def views(options: Namespace, configs: Sequence[str | None]) -> list[dict[str, Any]]:
    """`view` for each of several trees. Standard input goes to the one that it belongs in."""
    shared = view(options)
    shares = split_between([config or "" for config in configs], shared["rendered"])
    return [shared | {"rendered": share} for share in shares]
