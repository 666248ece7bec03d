"""`confmerge compare`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any, get_args

from .._checks.findings import some_of
from .._fleet.comparison import Comparison, compare, why_unread
from .._formats import render
from .._model.codes import Severity
from .._model.display import counted
from .._model.errors import Origin, printable
from . import common, output

_MOST_NAMES = 12  # the JSON has them all


def declare(parser: ArgumentParser) -> None:
    help = "a root folder, a file of doctor's reports or of `kubectl logs --prefix`, or - for standard input"
    parser.add_argument("nodes", metavar="NODE", nargs="+", help=help)
    common.add_release(parser)
    common.add_kubelet(parser)
    common.add_upgrade_to(parser)
    common.add_distro(parser)
    common.add_ignore(parser)
    common.add_fail_on(parser)
    common.add_format(parser, "text", "json")
    parser.epilog = (
        "--containerd, --kubelet and --distro are for root folders. A report tells what an upgrade\n"
        "breaks only if doctor made it with that --upgrade-to.\n\n"
        "examples:\n  confmerge compare /mnt/node-a /mnt/node-b --containerd 2.1\n"
        "  kubectl -n kube-system logs -l app=node-doctor --tail=-1 --prefix | confmerge compare -"
    )


def run(options: Namespace) -> int:
    comparison = compare(
        options.nodes,
        options.containerd,
        options.upgrade_to,
        kubelet=options.kubelet,
        distro=options.distro,
        ignore=common.ignored(options),
    )
    if options.format == "json":
        output.write(render.to_json(comparison.to_dict()))
    else:
        blocks = ("".join(f"{printable(line)}\n" for line in block) for block in _blocks(comparison))
        output.write("\n".join(blocks))
    has_fault = common.fails(options, (found["severity"] for found in comparison.findings))
    return int(has_fault or not comparison.is_uniform)


def _blocks(comparison: Comparison) -> Iterator[list[str]]:
    for number, group in enumerate(comparison.groups, 1):
        yield [f"group {number}, {_nodes(group['nodes'])}", *map(_difference, group["differences"])]
    yield from map(_finding, comparison.findings)
    for upgrade in comparison.upgrades:
        yield list(_upgrade(upgrade, comparison.findings))
    if comparison.unread:
        yield [f"{lines['file']}:{lines['line']}: {why_unread(lines)}" for lines in comparison.unread]
    yield [_totals(comparison)]


def _nodes(names: list[str]) -> str:
    return f"{counted(len(names), 'node')}: {some_of(names, _MOST_NAMES)}"


def _difference(difference: dict[str, Any]) -> str:
    section, key, value = difference["section"], difference["key"], difference["value"]
    if key is None:
        return f"  {section}: not known"
    if section == "versions":
        return f"  {key}: {value or 'none known'}"
    if value is None and not difference["file"]:
        return f"  {section}: {key} is not set"
    place = Origin(difference["file"], difference["line"]) if difference["file"] else "default"
    return f"  {section}: {key} = {render.format_value(value)}  # {place}"


def _target(releases: dict[str, str]) -> str:
    return " and ".join(f"{program} {release}" for program, release in releases.items())


def _finding(found: dict[str, Any]) -> list[str]:
    after = f" after the upgrade to {_target(found['upgrade_to'])}" if found["upgrade_to"] else ""
    lines = [
        f"{found['severity']}{after}: {found['code']} {found['message']}",
        f"  on {_nodes(found['nodes'])}",
    ]
    if found["places"]:
        lines.append(f"  at {some_of([str(Origin(**place)) for place in found['places']], 3)}")
    if found["help"]:
        lines.append(f"  help: {found['help']}")
    return lines


def _upgrade(upgrade: dict[str, Any], findings: list[dict[str, Any]]) -> Iterator[str]:
    yield f"the upgrade to {_target(upgrade['to'])}"
    if upgrade["breaks"]:
        broken = set(upgrade["breaks"])
        causes = (found for found in findings if found["upgrade_to"] == upgrade["to"])
        causes = (found for found in causes if not broken.isdisjoint(found["nodes"]))
        codes = dict.fromkeys(found["code"] for found in causes if found["severity"] != "note")
        yield f"  breaks {_nodes(upgrade['breaks'])}"
        yield f"    because of {', '.join(codes)}"
    if upgrade["passes"]:
        yield f"  passes on {_nodes(upgrade['passes'])}"
    if upgrade["not_judged"]:
        yield f"  was not judged on {_nodes(upgrade['not_judged'])}"
        yield "    help: doctor must be given this --upgrade-to, find the program, and report no cannot-check"


def _totals(comparison: Comparison) -> str:
    nodes = sum(len(group["nodes"]) for group in comparison.groups)
    severities = [found["severity"] for found in comparison.findings]
    totals = [f"{counted(nodes, 'node')} in {counted(len(comparison.groups), 'group')}"]
    totals += [counted(severities.count(severity), severity) for severity in get_args(Severity)]
    if lines := sum(lines["count"] for lines in comparison.unread):
        totals.append(f"{counted(lines, 'line')} not read")
    return ", ".join(totals)
