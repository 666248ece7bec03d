"""What the commands that print a config share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from .. import containerd
from .._host.checkout import files_for
from .._host.files import is_stream
from .._load.config import Config, home_of
from .._model.errors import ArgumentError, printable
from .._model.keys import KeyLike
from . import common, repository, systems

KEY_HELP = "a TOML dotted key, or its last parts; quote it for the shell, and write [0] for an array item"
EXAMPLE_KEY = """'plugins."io.containerd.grpc.v1.cri".cni.conf_dir'"""


def declare(parser: ArgumentParser, example: str, plain: str = "text") -> None:
    common.add_config(parser)
    systems.declare(parser)
    common.add_root(parser)
    repository.declare(parser)
    common.add_release(parser)
    parser.add_argument("--defaults", action="store_true", help="include the release's built-in defaults")
    common.add_format(parser, plain, "json")
    parser.epilog = f"example:\n  confmerge {example}"


def load(options: Namespace) -> Config:
    if systems.is_other(options):
        return systems.load(options, repository.named(options, options.config), repository.view(options))
    main, view = common.main_file(options), repository.view(options)
    if options.containerd is not None:
        return containerd.load(
            main, options.containerd, defaults=options.defaults, distro=options.distro, **view
        )
    if options.defaults:
        raise ArgumentError("--defaults needs a release", help="add --containerd RELEASE")
    from .._load import plain as loading  # a release's load needs none of it

    return loading.load(main, **view)


def note_older_answer(options: Namespace, config: Config, asked: KeyLike) -> None:
    """Without a release, say if 1.x loses the value. Only plugins' tables fare differently there."""
    if options.containerd is not None or options.system != "containerd":
        return
    key, main = home_of(config, asked), config.files[0]
    if key[:1] == ("plugins",) and not is_stream(main):
        from ..containerd._older_answer import older_answer  # slow to import

        if note := older_answer(config, files_for(main, **repository.view(options)), main, key):
            print(f"confmerge: note: {printable(note)}", file=sys.stderr)
