"""The arguments that `dump`, `get`, `explain` and `files` share."""

from __future__ import annotations

from argparse import ArgumentParser

from . import common, programs, repository

KEY_HELP = "a TOML dotted key, or its last parts; quote it for the shell, and write [0] for an array item"
EXAMPLE_KEY = """'plugins."io.containerd.grpc.v1.cri".cni.conf_dir'"""


def declare(parser: ArgumentParser, example: str, plain_format: str = "text") -> None:
    """Add the shared arguments. `plain_format` is the default of `--format`, whose other choice is JSON."""
    common.add_config(parser)
    programs.declare(parser)
    common.add_root(parser)
    repository.declare(parser)
    common.add_release(parser)
    parser.add_argument("--defaults", action="store_true", help="include the release's built-in defaults")
    common.add_format(parser, plain_format, "json")
    parser.epilog = f"example:\n  confmerge {example}"
