"""cni dump and cni routes."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable

from .. import cni, render
from ..findings import Finding
from . import common


def add_cni(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def declare(name: str, run: Callable[[Namespace], int], summary: str, example: str) -> ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  confmerge cni {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        common.add_root(command)
        common.add_format(command, "text", "json")
        command.set_defaults(run=run)
        return command

    dump = declare("dump", _dump, "print a network's plugin chain", "10-net.conflist --show-origin")
    dump.add_argument("conflist", metavar="CONFLIST", help="a .conflist, or a .conf with one plugin")
    dump.add_argument("--show-origin", action="store_true", help="add the file and line of each value")

    routes = declare("routes", _routes, "predict a pod's routes from files", "pod.yaml networks.yaml")
    routes.add_argument(
        "files", metavar="FILE", nargs="+", help="manifests or conflists; - is standard input"
    )
    routes.add_argument(
        "--networks", metavar="TEXT", help="in place of a pod's annotation: 'a,b@br1', or JSON"
    )
    routes.add_argument("--cluster-network", metavar="FILE", help="the CNI config of the network on eth0")
    routes.add_argument("--pod", metavar="NAME", help="only this pod or workload, as [namespace/]name")


def _dump(options: Namespace) -> int:
    network = cni.load(options.conflist, root=options.root)
    to_text = network.to_json if options.format == "json" else network.to_text
    common.write(to_text(show_origin=options.show_origin))
    _warn(network.findings)
    return 0


def _routes(options: Namespace) -> int:
    predictions = cni.predict_routes(
        options.files,
        networks=options.networks,
        cluster_network=options.cluster_network,
        pod=options.pod,
        root=options.root,
    )
    if options.format == "json":
        parts = [prediction.to_dict() for prediction in predictions]
        common.write(
            render.to_json({name: [row for part in parts for row in part[name]] for name in parts[0]})
        )
    else:
        common.write("\n".join(prediction.to_text() for prediction in predictions))
    _warn(dict.fromkeys(finding for prediction in predictions for finding in prediction.findings))
    return 0


def _warn(findings: Iterable[Finding]) -> None:
    sys.stdout.flush()  # so that on one terminal the warnings follow the result
    sys.stderr.write(common.findings_text(findings, sys.stderr))
