"""check and diff."""

import sys
from argparse import ArgumentParser, Namespace

from .. import changes, containerd, loading, render
from ..containerd.names import DEFAULT_MAIN
from ..errors import ArgumentError
from ..findings import github_annotation
from . import common


def add_check(parser: ArgumentParser) -> None:
    help = f"main files (default: {DEFAULT_MAIN})"
    parser.add_argument("configs", metavar="CONFIG", nargs="*", help=help)
    common.add_root(parser)
    common.add_release(parser)
    help = "leave out findings with this code; repeat it, or separate codes with commas"
    parser.add_argument("--ignore", metavar="CODE", action="append", default=[], help=help)
    common.add_format(parser, "text", "json", "github")
    common.add_show_secrets(parser)
    parser.epilog = (
        "Without --containerd, every release that accepts the main file's version is checked.\n\n"
        "example:\n  confmerge check config.toml --containerd 2.1 --ignore unknown-plugin"
    )
    parser.set_defaults(run=_check)


def _check(options: Namespace) -> int:
    ignore = [code.strip() for codes in options.ignore for code in codes.split(",")]
    shared = {"root": options.root, "ignore": ignore, "show_secrets": options.show_secrets}
    found = (
        containerd.check(path, options.containerd, **shared) for path in options.configs or [DEFAULT_MAIN]
    )
    findings = list(dict.fromkeys(finding for findings in found for finding in findings))
    if options.format == "json":
        common.write(render.to_json([finding.to_dict() for finding in findings]))
    elif options.format == "github":
        common.write("".join(github_annotation(finding) + "\n" for finding in findings))
    else:
        common.write(common.findings_text(findings, sys.stdout))
    return int(any(finding.severity != "note" for finding in findings))


def add_diff(parser: ArgumentParser) -> None:
    common.add_config(parser)
    parser.add_argument("other", metavar="OTHER", nargs="?", help="a second main file, to compare two trees")
    parser.add_argument("--from", dest="from_release", metavar="RELEASE", help="the release that runs now")
    parser.add_argument("--to", dest="to_release", metavar="RELEASE", help="the release that will run")
    common.add_root(parser)
    common.add_release(parser)
    common.add_format(parser, "text", "json")
    common.add_show_secrets(parser)
    parser.epilog = (
        "examples:\n  confmerge diff config.toml --from 1.7 --to 2.1\n"
        "  confmerge diff old/config.toml new/config.toml --containerd 2.1"
    )
    parser.set_defaults(run=_diff)


def _diff(options: Namespace) -> int:
    old, new = options.from_release or options.containerd, options.to_release or options.containerd
    names_releases = options.from_release or options.to_release
    if old and new and (names_releases or options.other):
        found = containerd.diff(options.config, old, new, root=options.root, to_path=options.other)
    elif options.other and not names_releases:
        found = changes.diff(
            *(loading.load(path, root=options.root) for path in (options.config, options.other))
        )
    else:
        raise ArgumentError(
            "diff needs two releases or two trees", help="give --from and --to, or two main files"
        )
    if options.format == "json":
        groups: dict[str, list[object]] = {
            group: []
            for group in (("removed", "added", "changed") if options.other else ("lost", "alive", "defaults"))
        }
        for change in found:
            groups[change.group].append(change.to_dict(show_secrets=options.show_secrets))
        common.write(render.to_json(groups))
    else:
        common.write(changes.changes_text(found, options.show_secrets))
    return int(bool(found))
