"""Options and output that several commands share."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from ..containerd.names import DEFAULT_MAIN

if TYPE_CHECKING:
    from ..findings import Finding

_COLOURS = {"error": "31", "warning": "33", "note": "36"}


def add_config(parser: ArgumentParser, default: str | None = DEFAULT_MAIN) -> None:
    help = f"the main file (default: {DEFAULT_MAIN})"
    parser.add_argument("config", metavar="CONFIG", nargs="?", default=default, help=help)


def add_root(parser: ArgumentParser) -> None:
    parser.add_argument("--root", metavar="DIR", help="a mounted host root; every path resolves inside it")


def add_release(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--containerd",
        metavar="RELEASE",
        default=os.environ.get("CONFMERGE_CONTAINERD") or None,
        help="such as 2.1, 1.7.27 or containerd://2.1.5-k3s1 (default: $CONFMERGE_CONTAINERD)",
    )


def add_format(parser: ArgumentParser, *formats: str) -> None:
    """The first format is the default."""
    parser.add_argument("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")


def add_show_secrets(parser: ArgumentParser) -> None:
    parser.add_argument("--show-secrets", action="store_true", help="do not hide passwords and tokens")


def write(text: str) -> None:
    """Print a result. TOML and JSON are UTF-8, whatever the locale says."""
    rest = memoryview(text.encode(errors="backslashreplace"))
    while rest:  # with PYTHONUNBUFFERED, one write may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]


def findings_text(findings: Iterable["Finding"], stream: TextIO) -> str:
    """Findings for a person, coloured if `stream` is a terminal."""
    coloured = stream.isatty() and not os.environ.get("NO_COLOR")
    blocks = []
    for finding in findings:
        block = str(finding)
        if coloured:
            head = f"{finding.origin}: {finding.code}"
            code = f"\x1b[1;{_COLOURS[finding.severity]}m{finding.code}\x1b[0m"
            block = f"\x1b[1m{finding.origin}\x1b[0m: {code}{block[len(head) :]}"
        blocks.append(block + "\n")
    return "\n".join(blocks)
