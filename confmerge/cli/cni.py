"""`confmerge cni dump` and `confmerge cni routes`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable

from .. import cni
from .._checks.findings import Finding
from .._formats import render
from .._host.files import Files
from .._model.errors import ConfigError, printable
from ..containerd._node.discovery import find_cni_folder
from . import common, output

_ERROR_FIELDS = ("code", "message", "file", "line", "column", "help")


def declare(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, action: Callable[[Namespace], int], summary: str, example: str) -> ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  confmerge cni {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        common.add_root(command)
        common.add_distro(command)
        common.add_format(command, "text", "json")
        command.set_defaults(action=action)
        return command

    dump = add("dump", _dump, "print a network's plugin chain", "10-net.conflist --show-origin")
    help = "a .conflist, a .conf with one plugin, or a folder of them (default: the node's CNI folder)"
    dump.add_argument("conflist", metavar="CONFLIST", nargs="?", help=help)
    dump.add_argument("--show-origin", action="store_true", help="add the file and line of each value")

    routes = add("routes", _routes, "predict a pod's routes from files", "pod.yaml networks.yaml")
    routes.add_argument(
        "files", metavar="FILE", nargs="+", help="manifests or conflists; - is standard input"
    )
    routes.add_argument(
        "--networks", metavar="TEXT", help="in place of a pod's annotation: 'a,b@br1', or JSON"
    )
    help = "the CNI config of the network on eth0 (default, with --distro: the node's)"
    routes.add_argument("--cluster-network", metavar="FILE", help=help)
    routes.add_argument("--pod", metavar="NAME", help="only this pod or workload, as [namespace/]name")


def run(options: Namespace) -> int:
    return int(options.action(options))


def _node_folder(options: Namespace) -> str:
    """The folder in which the node's containerd looks for CNI configs."""
    return find_cni_folder(Files(options.root), options.distro)


def _dump(options: Namespace) -> int:
    network = cni.load(
        _node_folder(options) if options.conflist is None else options.conflist, root=options.root
    )
    to_text = network.to_json if options.format == "json" else network.to_text
    output.write_verbatim(to_text(show_origin=options.show_origin))
    _warn(network.findings)
    return 0


def _routes(options: Namespace) -> int:
    failures: list[tuple[str | None, ConfigError]] = []
    if options.distro and options.cluster_network is None:
        options.cluster_network = cni.load(_node_folder(options), root=options.root).files[0]
    predictions = cni.predict_routes(
        options.files,
        networks=options.networks,
        cluster_network=options.cluster_network,
        pod=options.pod,
        root=options.root,
        on_error=lambda pod, error: failures.append((pod, error)),
    )
    if predictions and options.format == "json":
        parts = [prediction.to_dict() for prediction in predictions]
        report = {name: [row for part in parts for row in part[name]] for name in parts[0]}
        if failures:
            report["errors"] = [
                {field: getattr(error, field) for field in _ERROR_FIELDS} | {"pod": pod}
                for pod, error in failures
            ]
        output.write(render.to_json(report))
    else:
        output.write("\n".join(prediction.to_text() for prediction in predictions))
    _warn(dict.fromkeys(finding for prediction in predictions for finding in prediction.findings))
    for pod, error in failures:
        whose = f"\n  pod: {printable(pod)}" if pod else ""
        print(f"confmerge: error: {error}{whose}", file=sys.stderr)
    return 2 if failures else 0


def _warn(findings: Iterable[Finding]) -> None:
    sys.stdout.flush()  # so that on one terminal the warnings follow the result
    sys.stderr.write(output.findings_text(findings, sys.stderr))
