"""`confmerge doctor`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from .._checks.findings import count_by_severity, some_of
from .._doctor.diagnosis import diagnose
from .._doctor.report import Diagnosis, report_of_failure
from .._formats import render
from .._host.files import Files
from .._model.errors import ConfigError, printable
from . import common, github, output

_SOURCES = {"binary": " (says the binary)", "package": " (says its package)"}


def declare(parser: ArgumentParser) -> None:
    common.add_root(parser)
    common.add_release(parser)
    common.add_kubelet(parser)
    common.add_upgrade_to(parser)
    common.add_distro(parser)
    common.add_finding_options(parser, "jsonl")
    parser.epilog = (
        "It changes nothing. Under --root, it runs a program only if --containerd or --kubelet "
        "is auto or a path.\n\n"
        "examples:\n  sudo confmerge doctor\n"
        "  confmerge doctor --root /host --containerd auto --upgrade-to 2.2\n"
        "  confmerge doctor --upgrade-to kubelet=1.35\n"
        "  sudo confmerge doctor --format jsonl >> fleet.jsonl"
    )


def run(options: Namespace) -> int:
    try:
        diagnosis = diagnose(
            options.root,
            options.containerd,
            options.upgrade_to,
            kubelet=options.kubelet,
            distro=options.distro,
            ignore=common.ignored(options),
            show_secrets=options.show_secrets,
            lists_settings=options.format in ("json", "jsonl"),
        )
    except ConfigError as error:
        if options.format == "jsonl":  # a node without a line would be missing from its fleet
            _write_line(report_of_failure(options.root, error))
        raise
    findings = diagnosis.findings
    if options.format == "json":
        output.write(render.to_json(diagnosis.to_dict()))
    elif options.format == "jsonl":
        _write_line(diagnosis)
    elif options.format == "github":
        output.write("".join(github.annotation(finding, Files(options.root)) for finding in findings))
    else:
        total = count_by_severity(findings)
        blocks = [_summary(diagnosis.node), output.findings_text(findings, sys.stdout), f"{total}\n"]
        output.write("\n".join(filter(None, blocks)))
    return int(common.fails(options, (finding.severity for finding in findings)))


def _write_line(diagnosis: Diagnosis) -> None:
    output.write(render.to_json_line(diagnosis.to_dict()))
    sys.stdout.flush()  # or a warning would land inside the line, when both streams go to one log


def _summary(node: dict[str, Any]) -> str:
    """The table of what was found on the node, which is printed above the findings."""
    version = node["kubelet_version"]
    kubelet_files = some_of(node["kubelet"]) or ("the distribution's own" if node["distro"] else "not found")
    if version:
        kubelet_files = f"{version}{_SOURCES.get(node['kubelet_version_from'], '')}: {kubelet_files}"
    rows = {
        node["runtime"]: (node["release"] or "not known") + _SOURCES.get(node["release_from"], ""),
        "distribution": node["distro"] or "none",
        "binary": node["binary"] or "not found",
        "unit": some_of(node["unit"]) or "not found",
        "config": some_of(node["files"], 4) or f"nothing is read from {node['config']}",
        "template": node["template"],
        "socket": node["socket"],
        "network": some_of(node["cni"]) or "not found",
        "kubelet": kubelet_files,
    }
    return "".join(printable(f"{name + ':':<14}{value}") + "\n" for name, value in rows.items() if value)
