"""`confmerge diff`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from .. import containerd
from .._formats import render
from .._host.checkout import files_for
from .._load import changes
from .._load import plain as loading
from .._load.config import Config, record_of
from .._load.copies import refuse_unplaced_copy
from .._model.errors import ArgumentError
from . import common, output, repository, systems


def declare(parser: ArgumentParser) -> None:
    common.add_config(parser)
    parser.add_argument("other", metavar="OTHER", nargs="?", help="a second main file, to compare two trees")
    parser.add_argument("--from", dest="from_release", metavar="RELEASE", help="the release that runs now")
    parser.add_argument("--to", dest="to_release", metavar="RELEASE", help="the release that will run")
    systems.declare(parser)
    common.add_root(parser)
    repository.declare(parser)
    common.add_release(parser)
    common.add_format(parser, "text", "json")
    common.add_show_secrets(parser)
    parser.epilog = (
        "examples:\n  confmerge diff config.toml --from 1.7 --to 2.1\n"
        "  confmerge diff old/config.toml new/config.toml --containerd 2.1"
    )


def run(options: Namespace) -> int:
    old, new = options.from_release or options.containerd, options.to_release or options.containerd
    names_releases = options.from_release or options.to_release
    if options.config == "-" and options.stdin_filename and options.other == options.stdin_filename:
        raise ArgumentError("a file as it is saved comes before its new text", help="put - last")
    is_other = systems.is_other(options)
    first = repository.named(options, options.config) if is_other else common.main_file(options)
    other = options.other and repository.named(options, options.other)
    trees = zip((first, other), repository.views(options, (first, other)))
    if is_other:
        if not options.other:
            raise ArgumentError("diff needs two trees", help="give two main files")
        found = changes.diff(*(_load(options, *tree) for tree in trees))
    elif old and new and (names_releases or options.other):
        found = containerd.diff(str(first), old, new, to_path=other, **repository.view(options))
    elif options.other and not names_releases:
        found = changes.diff(*(_load(options, *tree) for tree in trees))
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
            groups.setdefault(change.group, []).append(change.to_dict(show_secrets=options.show_secrets))
        output.write(render.to_json(groups))
    else:
        output.write(changes.changes_text(found, options.show_secrets))
    return int(bool(found))


def _load(options: Namespace, path: str | None, view: dict[str, Any]) -> Config:
    """One of two trees, with no containerd release in mind."""
    is_containerd = options.system == "containerd"
    config = loading.load(str(path), **view) if is_containerd else systems.load(options, path, view)
    if path and not options.drop_ins:
        files = files_for(path, **view)
        refuse_unplaced_copy(files, files.main_name(path), record_of(config))
    return config
