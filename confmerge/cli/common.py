"""Options that several commands share."""

from __future__ import annotations

import os
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from .._registry import DISTRO_NAMES

MAIN_HELP = "default: the one that the program's unit, or the node's distribution, names"


class _Remember(Action):
    """An option that may be repeated. The last value is stored as usual, and `every` returns them all."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, flag: object = None) -> None:
        setattr(options, self.dest, value)
        given = vars(options).setdefault(f"every_{self.dest}", {})
        given[value] = None
        if len(given) > 1 and not parser.get_default("takes_several"):
            print(f"confmerge: warning: only the last {flag} counts; `check` takes several", file=sys.stderr)


def every(options: Namespace, name: str) -> list[Any]:
    """Each value that was given for `--root` or `--containerd`, or else a list of the option's default."""
    return list(getattr(options, f"every_{name}", [getattr(options, name)]))


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=f"the main file ({MAIN_HELP})")
    add_distro(parser)


def add_distro(parser: ArgumentParser) -> None:
    help = "take the paths of this distribution (default: the one on the node)"
    parser.add_argument("--distro", choices=DISTRO_NAMES, help=help)


def add_root(parser: ArgumentParser) -> None:
    help = "a mounted host root; every path resolves inside it"
    parser.add_argument("--root", metavar="DIR", action=_Remember, help=help)


def add_release(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--containerd",
        metavar="RELEASE",
        action=_Remember,
        default=os.environ.get("CONFMERGE_CONTAINERD") or None,
        help="such as 2.1 or containerd://2.1.5-k3s1; auto to ask the node's binary; or a binary's path "
        "(default: $CONFMERGE_CONTAINERD)",
    )


def add_kubelet(parser: ArgumentParser) -> None:
    help = "the kubelet's version, such as 1.34; auto to ask the node's binary; or a binary's path"
    parser.add_argument("--kubelet", metavar="VERSION", help=help)


def add_upgrade_to(parser: ArgumentParser) -> None:
    help = (
        "report only what would stop, be lost, be removed or pull from elsewhere on this release; "
        "kubelet=VERSION for the kubelet's"
    )
    parser.add_argument("--upgrade-to", metavar="RELEASE", action="append", help=help)


def add_format(parser: ArgumentParser, *formats: str) -> None:
    """Add `--format`. The first of `formats` is the default."""
    parser.add_argument("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")


def add_show_secrets(parser: ArgumentParser) -> None:
    parser.add_argument("--show-secrets", action="store_true", help="do not hide passwords and tokens")


def add_ignore(parser: ArgumentParser) -> None:
    help = "leave out findings with this code; repeat it, or separate codes with commas"
    parser.add_argument("--ignore", metavar="CODE", action="append", default=[], help=help)


def add_fail_on(parser: ArgumentParser) -> None:
    help = "the least severity that gives exit code 1 (default: warning)"
    parser.add_argument("--fail-on", choices=("error", "warning"), default="warning", help=help)


def add_finding_options(parser: ArgumentParser, *more_formats: str) -> None:
    add_ignore(parser)
    add_fail_on(parser)
    add_format(parser, "text", "json", *more_formats, "github")
    add_show_secrets(parser)


def fails(options: Namespace, severities: Iterable[str]) -> bool:
    """Whether findings of these severities give exit code 1."""
    return any(severity in ("error", options.fail_on) for severity in severities)


def ignored(options: Namespace) -> list[str]:
    """The codes of all `--ignore` options."""
    return [code.strip() for codes in options.ignore for code in codes.split(",")]
