"""migrate, install, remove and sync."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from .. import containerd, render
from ..changes import changes_text
from ..containerd.distros import DISTROS
from ..containerd.planning import LOCK_TIMEOUT
from ..errors import ArgumentError, printable
from . import common

_NAME_HELP = "the drop-in's name, such as 50-gpu; names load in byte order"
_NODE = "--root /host --containerd containerd://1.7.27"


def _declare(parser: ArgumentParser, run: Callable[[Namespace], int], example: str) -> None:
    common.add_root(parser)
    common.add_release(parser)
    help = f"how long to wait for another writer (default: {LOCK_TIMEOUT:g})"
    parser.add_argument("--lock-timeout", metavar="SECONDS", type=seconds, default=LOCK_TIMEOUT, help=help)
    common.add_format(parser, "text", "json")
    common.add_show_secrets(parser)
    parser.epilog = f"example:\n  confmerge {example}"
    parser.set_defaults(run=run)


def seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ValueError(text)
    return float(text)


def add_migrate(parser: ArgumentParser) -> None:
    common.add_config(parser)
    parser.add_argument("--to-version", type=int, choices=(2, 3, 4), required=True, help="the config version")
    parser.add_argument("--write", action="store_true", help="replace the files, instead of printing a diff")
    _declare(parser, _migrate, "migrate config.toml --to-version 3 --write")


def _migrate(options: Namespace) -> int:
    plan = containerd.plan_migration(
        options.config, options.to_version, release=options.containerd, root=options.root
    )
    if options.write:
        plan.apply(timeout=options.lock_timeout)
    elif options.format == "text":  # standard output stays a patch
        common.write(plan.to_diff(show_secrets=options.show_secrets))
        sys.stderr.write(common.findings_text(plan.warnings, sys.stderr))
        sys.stderr.write(changes_text(plan.changes, options.show_secrets))
        return 0
    return _report(plan, options, applied=options.write)


def _declare_node_command(parser: ArgumentParser, run: Callable[[Namespace], int], example: str) -> None:
    common.add_config(parser, default=None)
    parser.add_argument("--distro", choices=DISTROS, help="take the paths of this distribution")
    parser.add_argument("--dry-run", action="store_true", help="show the file diff and the change in effect")
    _declare(parser, run, f"{example} {_NODE}")


def add_install(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=_NAME_HELP)
    parser.add_argument(
        "fragment", metavar="FRAGMENT", help="a TOML file outside --root, or - for standard input"
    )
    help = "start each new runc-type runtime from the node's default runtime"
    parser.add_argument("--inherit", action="store_true", help=help)
    _declare_node_command(parser, _install, "install 50-gpu gpu.toml")


def add_remove(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=_NAME_HELP)
    _declare_node_command(parser, _remove, "remove 50-gpu")


def add_sync(parser: ArgumentParser) -> None:
    _declare_node_command(parser, _sync, "sync")


def _node(options: Namespace) -> containerd.Node:
    if not options.containerd:
        help = "add --containerd with the Node's containerRuntimeVersion, or set CONFMERGE_CONTAINERD"
        raise ArgumentError("changing a node needs its containerd release", help=help)
    return containerd.Node(
        options.containerd,
        options.root,
        config=options.config,
        distro=options.distro,
        lock_timeout=options.lock_timeout,
    )


def _install(options: Namespace) -> int:
    node = _node(options)
    return _carry_out(node, node._installer(options.name, options.fragment, options.inherit), options)


def _remove(options: Namespace) -> int:
    node = _node(options)
    return _carry_out(node, lambda: node.plan_remove(options.name), options)


def _sync(options: Namespace) -> int:
    node = _node(options)
    return _carry_out(node, node.plan_sync, options)


def _carry_out(node: containerd.Node, make_plan: Callable[[], containerd.Plan], options: Namespace) -> int:
    plan = make_plan() if options.dry_run else node._apply(make_plan)[0]
    return _report(plan, options, applied=not options.dry_run)


def _report(plan: containerd.Plan, options: Namespace, applied: bool) -> int:
    shown = options.show_secrets
    summary = {"changed": plan.changed, "restart_required": plan.restart_required}
    if options.format == "json":
        details = {
            "files": plan.files,
            "applied": applied,
            "changes": [
                {"group": change.group, **change.to_dict(show_secrets=shown)} for change in plan.changes
            ],
            "warnings": [finding.to_dict() for finding in plan.warnings],
        }
        diff = {} if applied else {"diff": plan.to_diff(show_secrets=shown)}
        common.write(render.to_json(summary | details | diff))
        return 0
    sys.stderr.write(common.findings_text(plan.warnings, sys.stderr))
    lines = [f"{name}: {render.format_value(value)}\n" for name, value in summary.items()]
    lines += [f"file: {printable(path)}\n" for path in plan.files]
    if not applied:
        lines.append("dry run: nothing was written\n")
    blocks = [
        "" if applied else plan.to_diff(show_secrets=shown),
        changes_text(plan.changes, shown),
        "".join(lines),
    ]
    common.write("\n".join(filter(None, blocks)))
    return 0
