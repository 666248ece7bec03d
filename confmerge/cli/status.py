"""`confmerge status`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .. import containerd
from .._formats import render
from .._model.errors import printable
from ..containerd._facts.key_history import RECORDED_RELEASES
from . import common, output


def declare(parser: ArgumentParser) -> None:
    common.add_config(parser)
    common.add_root(parser)
    common.add_release(parser)
    common.add_format(parser, "text", "json")
    parser.epilog = "example:\n  confmerge status --root /host"


def run(options: Namespace) -> int:
    release = options.containerd or RECORDED_RELEASES[-1].name  # the newest reads every config version
    status = containerd.Node(release, options.root, config=options.config, distro=options.distro).status()
    if options.format == "json":
        output.write(render.to_json(status.to_dict()))
        return 0
    lines = [
        f"drop-in {name}: {file}" + (", which containerd does not load" if name in status.not_loaded else "")
        for name, file in status.drop_ins
    ]
    lines += [
        f"mirror {mirror.name}: {mirror.url} for {mirror.registry}, in {mirror.file}"
        for mirror in status.mirrors
    ]
    lines += [f"cannot read {path}, so what it holds is not listed" for path in status.unreadable]
    states = {name: getattr(status, name) for name in ("running", "restart_pending", "unfinished_change")}
    lines += [f"{name}: {render.format_value(value)}" for name, value in states.items()]
    output.write("".join(printable(line) + "\n" for line in lines))
    return 0
