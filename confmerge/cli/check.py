"""`confmerge check`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping

from .._checks.findings import Finding, count_by_severity
from .._formats import render
from .._host.checkout import split_between
from .._host.files import Files
from .._program import Program
from . import common, github, output, programs, repository


def declare(parser: ArgumentParser) -> None:
    help = f"main files ({common.MAIN_HELP})"
    parser.add_argument("configs", metavar="CONFIG", nargs="*", help=help)
    programs.declare(parser)
    common.add_distro(parser)
    common.add_root(parser)
    repository.declare(parser)
    help = "CONFIG are the files that a commit changes: check the trees that hold them, or a deleted file"
    parser.add_argument("--changed", action="store_true", help=help)
    common.add_release(parser)
    parser.set_defaults(takes_several=True)
    common.add_upgrade_to(parser)
    common.add_finding_options(parser)
    parser.epilog = (
        "Without --containerd, every release that accepts the main file's version is checked.\n"
        "Repeat --containerd or --root to check each CONFIG on each of them.\n\n"
        "examples:\n  confmerge check config.toml --containerd 2.1 --ignore unknown-plugin\n"
        "  confmerge check --root /host --containerd auto --upgrade-to 2.2"
    )


def run(options: Namespace) -> int:
    roots = common.every(options, "root")
    seen: list[tuple[Finding, Files]] = []
    for root in roots:
        options.root = root
        seen += _check(options).items()
    findings = [_under_root(finding, files) if len(roots) > 1 else finding for finding, files in seen]
    if options.format == "json":
        output.write(render.to_json([finding.to_dict() for finding in findings]))
    elif options.format == "github":
        output.write("".join(github.annotation(*pair) for pair in seen))
    else:
        output.write(output.findings_text(findings, sys.stdout))
    options.last_line = count_by_severity(findings)  # `main` prints it after any warning
    return int(common.fails(options, (finding.severity for finding in findings)))


def _check(options: Namespace) -> dict[Finding, Files]:
    """Check each tree under one root. Return each finding once, with the files of its tree."""
    program = programs.chosen(options)
    trees = _trees(options, program)
    texts = split_between([main or "" for main in trees], repository.piped_text(options))
    found: dict[Finding, Files] = {}
    for (main, node_path), rendered in zip(trees.items(), texts):
        on_tree = program.on_tree(main, node_path, rendered)
        findings = on_tree.check(common.ignored(options), options.show_secrets)
        found |= dict.fromkeys(findings, on_tree.request.files())
    return found


def _trees(options: Namespace, program: Program) -> Mapping[str | None, str | None]:
    """The main files to check, each with its path on a node. A key of None is the node's own main file."""
    if options.changed:
        changed = [path for path in [*options.configs, options.stdin_filename] if path and path != "-"]
        trees = program.trees_holding(changed)
        if trees is not None:
            return trees
        if not (options.configs or options.drop_ins or options.root):
            return {}  # a commit hook with no files must not check this machine's own config
    paths = (repository.named(options, path) for path in options.configs or [None])
    return dict.fromkeys(paths, options.node_path)


def _under_root(finding: Finding, files: Files) -> Finding:
    """Put the root's folder before each of a finding's paths, to tell the files of several nodes apart."""
    root = str(files.root).rstrip("/")
    return github.renamed(finding, lambda name: root + name if files.absolute(name) == name else name)
