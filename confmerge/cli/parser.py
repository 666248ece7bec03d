"""The list of commands. Only the one that is asked for is imported and given its arguments."""

import argparse
from importlib import import_module

from .. import __version__

# name -> the module whose `add_NAME(parser)` declares it, and its summary
_COMMANDS = {
    "dump": ("reading", "print the effective config"),
    "get": ("reading", "print one value, bare, for shell scripts"),
    "explain": ("reading", "show who set a key, who lost, and why"),
    "files": ("reading", "list the files in load order, each with its import"),
    "check": ("reviewing", "find what stops containerd, and what it silently ignores"),
    "diff": ("reviewing", "show what an upgrade, or another tree, changes in effect"),
    "migrate": ("changing", "rewrite the files in another config version"),
    "install": ("changing", "add a drop-in, after proving that it takes effect"),
    "remove": ("changing", "take an installed drop-in away"),
    "sync": ("changing", "bring installed files up to date after an edit or an upgrade"),
    "cni": ("cni", "assemble a CNI chain, or predict a pod's routes"),
}
_EXAMPLES = """examples:
  confmerge dump /etc/containerd/config.toml --show-origin
  confmerge explain 'plugins."io.containerd.grpc.v1.cri".sandbox_image' --containerd 2.1
  confmerge check --root /host --containerd containerd://1.7.27

exit codes: 0 done; 1 findings, differences or no such key; 2 bad usage, or cannot load or change"""


class _CommandParser(argparse.ArgumentParser):
    """Lets options stand between positionals, as in `get KEY --root DIR CONFIG`."""

    _intermixing = False

    def parse_known_args(self, args=None, namespace=None):  # type: ignore[no-untyped-def]
        if self._intermixing or self._subparsers:
            return super().parse_known_args(args, namespace)
        self._intermixing = True
        return self.parse_known_intermixed_args(args, namespace)


def build_parser(arguments: list[str]) -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="confmerge",
        description="Say what containerd makes of a config and its drop-ins, and why.",
        epilog=_EXAMPLES,
        formatter_class=style,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"confmerge {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=_CommandParser)
    asked = [name for name in arguments[:1] if name in _COMMANDS]
    for name in asked or _COMMANDS:
        module, summary = _COMMANDS[name]
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=style, allow_abbrev=False
        )
        if asked:
            getattr(import_module(f"{__package__}.{module}"), f"add_{name}")(command)
    return parser
