"""The page of commands, from the parser that `--help` prints."""

import argparse
import re
from collections import Counter

from confmerge.cli.parser import whole_parser

from .markdown import anchor, code_list, page, table

INTRODUCTION = """\
`confmerge COMMAND --help` prints the same as this page, and `python -m confmerge` is the same as `confmerge`.
[The command line](command-line.md) explains keys, exit codes and the JSON output."""
# The page that explains each command's results.
TOPICS = {
    "dump": "[Merging](merging.md)",
    "get": "[Keys](command-line.md#keys)",
    "explain": "[Outcomes](merging.md#outcomes)",
    "files": "[Import order](merging.md#import-order)",
    "check": "[Checking files](check.md)",
    "doctor": "[Examining a node](doctor.md)",
    "compare": "[Comparing nodes](fleets.md)",
    "diff": "[Upgrading](upgrading.md#diff)",
    "migrate": "[Upgrading](upgrading.md#migrate)",
    "set": "[Changing one key](set.md)",
    "unset": "[Changing one key](set.md)",
    "install": "[Installing drop-ins](install.md)",
    "remove": "[Installing drop-ins](install.md#removing)",
    "sync": "[Installing drop-ins](install.md#on-containerd-1x)",
    "status": "[Status](restart.md#status)",
    "registry": "[Registries](registries.md)",
    "cni": "[CNI](cni.md)",
    "completion": "[Completion](command-line.md#completion)",
}
SHARED_BY = 3  # an option that this many commands have is described once, at the end


def commands(parser, words=()):
    """The name and parser of each command that has no commands below it."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from commands(below, (*words, name))
            return
    yield " ".join(words), parser


def arguments(parser):
    """Each argument as it is typed, with its help."""
    for action in parser._actions:
        if not isinstance(action, argparse._HelpAction):
            yield _typed(action), _sentence(action.help)


def _typed(action):
    value = action.metavar or "|".join(map(str, action.choices or ()))
    if not action.option_strings:
        return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    return action.option_strings[-1] + ("" if action.nargs == 0 else f" {value}")


def _sentence(text):
    """A help text as Markdown, with its options and variables as code."""
    text = re.sub(r"(?<![`\w-])(--[a-z][a-z-]*|\$[A-Z_]+|configs\.\*\.tls|_default)", r"`\1`", text)
    return text[:1].upper() + text[1:]


def _section(name, parser, shared):
    own = [argument for argument in arguments(parser) if argument not in shared]
    others = [argument[0].split()[0] for argument in arguments(parser) if argument in shared]
    positionals = [typed for typed, _ in own if not typed.startswith("-")]
    remark, examples = re.split(r"(?m)^examples?:\n", parser.epilog)
    return [
        f"## {name}",
        f"`confmerge {' '.join([name, *positionals])}`",
        f"{_sentence(parser.description)}. See {TOPICS[name.split()[0]]}.",
        _sentence(remark.strip()),
        table(["Argument", "Meaning"], [[f"`{typed}`", help] for typed, help in own]) if own else "",
        f"[Shared options](#shared-options): {code_list(others)}." if others else "",
        "```sh\n" + re.sub(r"(?m)^  ", "", examples).strip() + "\n```",
    ]


def pages():
    parsers = dict(commands(whole_parser()))
    uses = Counter(argument for parser in parsers.values() for argument in arguments(parser))
    options = [argument for argument in uses if argument[0].startswith("--")]
    # `--format` has other choices from command to command, so each command shows its own.
    shared = sorted(one for one in options if uses[one] >= SHARED_BY and not one[0].startswith("--format"))
    overview = [[f"[`{name}`](#{anchor(name)})", _sentence(one.description)] for name, one in parsers.items()]
    parts = [INTRODUCTION, table(["Command", "Does"], overview)]
    for name, parser in parsers.items():
        parts += _section(name, parser, shared)
    rows = [[f"`{typed}`", help] for typed, help in shared]
    parts += ["## Shared options", table(["Option", "Meaning"], rows)]
    return {"docs/reference/commands.md": page("Commands", "the help in confmerge/cli/", *parts)}
