"""`confmerge check`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from .. import containerd
from .._checks.findings import Finding
from .._formats import render
from .._host.checkout import files_for
from .._host.files import Files
from . import common, github, output, repository, systems


def declare(parser: ArgumentParser) -> None:
    help = f"main files ({common.MAIN_HELP})"
    parser.add_argument("configs", metavar="CONFIG", nargs="*", help=help)
    systems.declare(parser)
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
    for options.root in roots:
        seen += _check(options).items()
    findings = [_under_root(finding, files) if roots[1:] else finding for finding, files in seen]
    if options.format == "json":
        output.write(render.to_json([finding.to_dict() for finding in findings]))
    elif options.format == "github":
        output.write("".join(github.annotation(*pair) for pair in seen))
    else:
        output.write(output.findings_text(findings, sys.stdout))
    options.last_line = output.findings_count(findings)  # `main` prints it after any warning
    return int(any(finding.severity != "note" for finding in findings))


def _check(options: Namespace) -> dict[Finding, Files]:
    """Each finding once, with the files of the tree that it is about."""
    ignore, is_other = common.ignored(options), systems.is_other(options)
    releases = None if options.containerd is None else common.every(options, "containerd")
    shared = {name: getattr(options, name) for name in ("show_secrets", "upgrade_to", "distro")}
    trees = _trees(options, is_other)
    found: dict[Finding, Files] = {}
    for (path, node_path), view in zip(trees.items(), repository.views(options, list(trees))):
        view["node_path"] = node_path
        if is_other:
            findings = systems.check(options, path, ignore, view)
        else:
            main = common.main_file(options) if path is None else path
            findings = containerd.check(main, releases, ignore=ignore, **shared, **view)
        found |= dict.fromkeys(findings, files_for(path, **view))
    return found


def _trees(options: Namespace, is_other: bool) -> Mapping[Any, str | None]:
    """Each main file with its path on a node. None is the node's own main file."""
    if options.changed and not is_other:
        from .._host.git import deleted_files
        from ..containerd._checks.changed_files import trees_of, trees_under

        changed = [path for path in [*options.configs, options.stdin_filename] if path and path != "-"]
        if options.root and options.node_path is None:
            return dict.fromkeys(trees_under(options.root, changed))
        return trees_of(changed, deleted_files(), options.node_path)
    if options.changed and not (options.configs or options.drop_ins or options.root):
        return {}  # a hook must not fall back on this machine's own files
    paths = (repository.named(options, path) for path in options.configs or [None])
    return dict.fromkeys(paths, options.node_path)


def _under_root(finding: Finding, files: Files) -> Finding:
    """Several nodes have files of the same names, so each is named by where it is on this machine."""
    root = str(files.root).rstrip("/")
    return github.renamed(finding, lambda name: root + name if files.absolute(name) == name else name)
