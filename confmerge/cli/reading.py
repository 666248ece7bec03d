"""dump, get, explain and files."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from .. import containerd, loading, render
from ..config import Config
from ..containerd.ownership import GENERATED_FILE, is_generated
from ..errors import ArgumentError, printable
from ..keys import parse_key
from . import common

_KEY_HELP = "a TOML dotted key; quote it for the shell, and write [0] for an array item"
_CRI = """'plugins."io.containerd.grpc.v1.cri".cni.conf_dir'"""


def _declare(
    parser: ArgumentParser, run: Callable[[Namespace], int], example: str, plain: str = "text"
) -> None:
    common.add_config(parser)
    common.add_root(parser)
    common.add_release(parser)
    parser.add_argument("--defaults", action="store_true", help="include the release's built-in defaults")
    common.add_format(parser, plain, "json")
    parser.epilog = f"example:\n  confmerge {example}"
    parser.set_defaults(run=run)


def _load(options: Namespace) -> Config:
    if options.containerd is not None:
        return containerd.load(
            options.config, options.containerd, root=options.root, defaults=options.defaults
        )
    if options.defaults:
        raise ArgumentError("--defaults needs a release", help="add --containerd RELEASE")
    return loading.load(options.config, root=options.root)


def add_dump(parser: ArgumentParser) -> None:
    _declare(parser, _dump, "dump config.toml --show-origin", "toml")
    parser.add_argument("--show-origin", action="store_true", help="add the file and line of each value")


def _dump(options: Namespace) -> int:
    config = _load(options)
    to_text = config.to_json if options.format == "json" else config.to_toml
    common.write(to_text(show_origin=options.show_origin))
    return 0


def add_get(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=_KEY_HELP)
    _declare(parser, _get, f"get {_CRI} config.toml")


def _get(options: Namespace) -> int:
    node = _load(options)._node(parse_key(options.key))
    if options.format == "json":
        common.write(render.to_json(node.plain()))
    elif node.is_table:
        common.write(render.to_toml(node))
    elif isinstance(node.value, str):
        # A script needs the exact string, but a terminal must not obey it.
        common.write((printable(node.value) if sys.stdout.isatty() else node.value) + "\n")
    else:
        common.write(render.format_value(node.plain()) + "\n")
    return 0


def add_explain(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY", help=_KEY_HELP)
    _declare(parser, _explain, f"explain {_CRI} config.toml --containerd 1.7")
    common.add_show_secrets(parser)


def _explain(options: Namespace) -> int:
    explanation = _load(options).explain(options.key)
    if options.format == "json":
        common.write(render.to_json(explanation.to_dict(show_secrets=options.show_secrets)))
    else:
        common.write(explanation.to_text(show_secrets=options.show_secrets) + "\n")
    if any(is_generated(entry.file) for part in [explanation, *explanation.keys] for entry in part):
        note = f"{GENERATED_FILE} is a copy of the other files; after editing one, run `confmerge sync`"
        print(f"confmerge: note: {note}", file=sys.stderr)
    if options.containerd and explanation.key == "version":
        note = "like a dump, the result has the release's highest version, whichever the files load as"
        print(f"confmerge: note: {note}", file=sys.stderr)
    return 0


def add_files(parser: ArgumentParser) -> None:
    _declare(parser, _files, "files --root /host")


def _files(options: Namespace) -> int:
    config = _load(options)
    imports = [(name, config._record.imported_by.get(name)) for name in config.files]
    if options.format == "json":
        rows = [
            {"file": name, "imported_by": item and {**item.origin._asdict(), "import": item.value}}
            for name, item in imports
        ]
        common.write(render.to_json(rows))
    else:
        for name, item in imports:
            via = f"  # {render.format_value(item.value)} at {item.origin.short}" if item else ""
            common.write(f"{printable(name)}{via}\n")
    return 0
