"""What the commands that change files share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from .._checks.unfinished import unfinished
from .._formats import render
from .._host.files import Files
from .._load.changes import changes_text
from .._model.errors import printable
from .._writes.plan import LOCK_TIMEOUT, Plan, Result, expected_result
from .._writes.restart import RESTART_TIMEOUT, restart_of
from .._writes.writer import Writer
from . import common, output

NAME_HELP = "the drop-in's name, such as 50-gpu; names load in byte order"
_NODE = "--root /host --containerd containerd://1.7.27"


def declare(parser: ArgumentParser, example: str) -> None:
    """Add the options of every command that writes."""
    common.add_root(parser)
    common.add_release(parser)
    help = f"how long to wait for another writer (default: {LOCK_TIMEOUT:g})"
    parser.add_argument("--lock-timeout", metavar="SECONDS", type=seconds, default=LOCK_TIMEOUT, help=help)
    help = "restart with this command (no shell) if that is due, and roll back unless the program comes up"
    parser.add_argument("--restart", metavar="COMMAND", help=help)
    help = f"how long to wait for that command, and then for the daemon (default: {RESTART_TIMEOUT:g})"
    parser.add_argument(
        "--restart-timeout", metavar="SECONDS", type=seconds, default=RESTART_TIMEOUT, help=help
    )
    common.add_format(parser, "text", "json")
    common.add_show_secrets(parser)
    parser.epilog = f"example:\n  confmerge {example}"


def seconds(text: str) -> float:
    """Parse a timeout for argparse. A negative number and NaN are refused."""
    if not float(text) >= 0:
        raise ValueError(text)
    return float(text)


def declare_for_node(parser: ArgumentParser, example: str) -> None:
    """As `declare`, with CONFIG and `--dry-run`."""
    common.add_config(parser)
    help = "write nothing, and show the file diff and the change in effect"
    parser.add_argument("--dry-run", action="store_true", help=help)
    declare(parser, f"{example} {_NODE}")


def add_until_reboot(parser: ArgumentParser) -> None:
    help = "write even if the node's image undoes that at the next boot, when an init container runs again"
    parser.add_argument("--until-reboot", action="store_true", help=help)


def carry_out(writer: Writer, options: Namespace) -> int:
    """Apply a plan, or with `--dry-run` only show it."""
    plan, result = _plan_and_result(writer, options)
    return report(plan, options, result)


def _plan_and_result(writer: Writer, options: Namespace) -> tuple[Plan, Result | None]:
    """The plan, and the result of applying it. The result is None with `--dry-run`."""
    if getattr(options, "dry_run", False):
        return preview(writer), None
    return writer.plan_and_apply(options.lock_timeout, restart_of(options.restart, options.restart_timeout))


def write_or_print(writer: Writer, options: Namespace) -> int:
    """Apply a plan with `--write`, and otherwise print its diff."""
    if options.write:
        return carry_out(writer, options)
    plan = preview(writer)
    if options.format == "json":
        return report(plan, options)
    output.write_patch(plan.to_diff(show_secrets=options.show_secrets))  # standard output stays a patch
    sys.stderr.write(output.findings_text(plan.warnings, sys.stderr))
    sys.stderr.write(changes_text(plan.changes, options.show_secrets))
    return 0


def preview(writer: Writer) -> Plan:
    """Plan without writing. The plan warns of a change that a killed run left unfinished."""
    plan = writer.plan()
    plan.warnings += unfinished(Files(writer.target.root), writer.target.main)
    return plan


def report(plan: Plan, options: Namespace, result: Result | None = None) -> int:
    """Print a plan, and its result if it was applied. Return the exit code."""
    show_secrets, applied = options.show_secrets, result is not None
    result = result or expected_result(plan)
    warnings = [*result.warnings, *result.plan_warnings]
    # A script must not go on to restart containerd on files that will stop it, or its CRI.
    exit_code = int(applied and any(finding.severity == "error" for finding in warnings))
    if options.format == "json":
        fields = result.to_dict(show_secrets=show_secrets)
        if not applied:
            fields |= {"applied": False, "diff": plan.to_diff(show_secrets=show_secrets)}
        output.write(render.to_json(fields))
        return exit_code
    sys.stderr.write(output.findings_text(warnings, sys.stderr))
    summary = {"changed": result.changed, "restart_required": result.restart_required}
    if options.restart is not None:
        summary["restarted"] = result.restarted
    lines = [f"{name}: {render.format_value(value)}\n" for name, value in summary.items()]
    lines += [f"file: {printable(path)}\n" for path in result.files]
    if not applied:
        lines.append("dry run: nothing was written\n")
    blocks = [
        "" if applied else plan.to_diff(show_secrets=show_secrets),
        changes_text(plan.changes, show_secrets),
        "".join(lines),
    ]
    output.write_patch("\n".join(filter(None, blocks)))
    return exit_code
