"""The list of commands. Only the command that is run is imported, and has its arguments declared."""

from __future__ import annotations

import argparse
from functools import partial
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

from .. import __version__

# The commands, by task. Each has a module of its name, with `declare(parser)` and `run(options)`.
_TASKS = {
    "read a config": {
        "dump": "print the effective config",
        "get": "print one value, bare, for shell scripts",
        "explain": "show who set a key, who lost, and why",
        "files": "list the files in load order, each with its import",
    },
    "find what is wrong": {
        "check": "find what stops containerd, and what it silently ignores",
        "doctor": "examine a whole node: its units, programs, CNI folder and kubelet",
        "compare": "group equal nodes, and show what sets each group apart",
    },
    "upgrade containerd": {
        "diff": "show what an upgrade, or another tree, changes in effect",
        "migrate": "rewrite the files in another config version, or without defaults",
    },
    "change a node": {
        "set": "change one key, at the line that decides its value",
        "unset": "remove your lines of one key, and say what shows through",
        "install": "add a drop-in, after proving that it takes effect",
        "remove": "take an installed drop-in away",
        "sync": "bring installed files up to date after an edit or an upgrade",
        "status": "show who installed what, and whether a restart is pending",
    },
    "pull images and connect pods": {
        "registry": "say where an image is pulled from, and manage mirrors",
        "cni": "assemble a CNI chain, or predict a pod's routes",
    },
    "set up your shell": {
        "completion": "print a script that completes commands in bash or zsh",
    },
}
_COMMANDS = {name: summary for commands in _TASKS.values() for name, summary in commands.items()}
_EXAMPLES = """examples:
  confmerge doctor
  confmerge dump /etc/containerd/config.toml --show-origin
  confmerge explain 'plugins."io.containerd.grpc.v1.cri".sandbox_image' --containerd 2.1
  confmerge check --root /host --containerd containerd://1.7.27

exit codes: 0 done; 1 findings, differences or no such key; 2 bad usage, or cannot load or change"""


class _CommandParser(argparse.ArgumentParser):
    """Lets options stand between positionals, as in `get KEY --root DIR CONFIG`.

    A command whose positional may start with a dash has a default `dash_help`, which says how to give one.
    """

    _intermixing = False
    _arguments: tuple[str, ...] = ()
    _flags: tuple[str, ...] = ()

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        self._flags += names
        return super().add_argument(*names, **settings)

    def parse_known_args(self, args=None, namespace=None):  # type: ignore[no-untyped-def]
        self._arguments = self._arguments or tuple(args or ())
        options, left_over = super().parse_known_args(args, namespace)
        if not left_over or self._intermixing or self._subparsers:
            return options, left_over
        # Intermixed parsing formats the usage and parses twice, so it is kept for lines that need it.
        self._intermixing = True
        options, left_over = self.parse_known_intermixed_args(args, namespace)
        if left_over and self.get_default("dash_help"):
            self.error(f"unrecognized arguments: {' '.join(left_over)}")
        return options, left_over

    def error(self, message: str) -> NoReturn:
        names = (word.partition("=")[0] for word in takewhile("--".__ne__, self._arguments))
        has_unknown = any(name.startswith("-") and name not in self._flags for name in names)
        help = has_unknown and self.get_default("dash_help")
        super().error(f"{message}\n  help: {help}" if help else message)


def build_parser(arguments: list[str]) -> argparse.ArgumentParser:
    """A parser for this command line. It has the arguments of only the command that comes first."""
    # Without a width, argparse imports shutil to measure the terminal. Only `--help` is worth that time.
    width = None if {"-h", "--help"} & set(arguments) else 78
    asked = [name for name in arguments[:1] if name in _COMMANDS]
    return _parser(asked, width)


def whole_parser() -> argparse.ArgumentParser:
    """A parser with every command's arguments, which only completion needs."""
    return _parser(list(_COMMANDS), None)


def _overview() -> str:
    """The commands grouped by task, for `--help`. argparse would list them all in one block."""
    blocks = ["Say what containerd, or another program, makes of its config files, and why."]
    for task, commands in _TASKS.items():
        blocks.append(f"{task}:" + "".join(f"\n  {name:<12}{text}" for name, text in commands.items()))
    return "\n\n".join(blocks)


def _parser(asked: list[str], width: int | None) -> argparse.ArgumentParser:
    """A parser for the commands in `asked`. If that is empty, it knows every command by name only."""
    style = partial(argparse.RawDescriptionHelpFormatter, width=width)
    parser = argparse.ArgumentParser(
        prog="confmerge",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description=_overview(),
        epilog=_EXAMPLES,
        formatter_class=style,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"confmerge {__version__}")
    commands = parser.add_subparsers(
        prog=parser.prog,
        metavar="COMMAND",
        help=None if asked else argparse.SUPPRESS,
        required=True,
        parser_class=_CommandParser,
    )
    for name in asked or _COMMANDS:
        summary = _COMMANDS[name]
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=style, allow_abbrev=False
        )
        if asked:
            module = import_module(f".{name}", __package__)
            module.declare(command)
            command.set_defaults(run=module.run)
    return parser
