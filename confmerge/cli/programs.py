"""`--system`: turn a command's options into the `Program` that they name."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from .._model.errors import ArgumentError
from .._program import Program, ProgramRequest
from .._registry import DEFAULT_PROGRAM, PROGRAMS, READ_ONLY, program_named
from . import common, repository

# The message and the help with which an option is refused.
_NOT_TAKEN = ("{program} takes no {flag}", "name another --system, such as plain")
_ONLY_PLAIN = ("{flag} is only for --system plain", "")
_ONLY_CONTAINERD = (
    "{flag} is only for --system containerd",
    "leave it out; the kubelet's version is given with --kubelet",
)
# The options that a program takes only if `Program.options` lists them, each with its `dest` and its refusal.
_PROGRAM_OPTIONS = {
    "--rule": ("rules", _ONLY_PLAIN),
    "--drop-ins": ("drop_ins", _NOT_TAKEN),
    "--as": ("node_path", _NOT_TAKEN),
    "--stdin-filename": ("stdin_filename", _NOT_TAKEN),
    "--defaults": ("defaults", _ONLY_CONTAINERD),
    "--distro": ("distro", _ONLY_CONTAINERD),
    "--inherit": ("inherit", _ONLY_CONTAINERD),
    "--until-reboot": ("until_reboot", _ONLY_CONTAINERD),
    "--upgrade-to": ("upgrade_to", ("{flag} is only for --system containerd or kubelet", "leave it out")),
    "--kubelet": ("kubelet", ("{flag} is only for --system kubelet, and for `doctor`", "leave it out")),
    "--from": ("from_release", _ONLY_CONTAINERD),
    "--to": ("to_release", _ONLY_CONTAINERD),
    "--containerd": ("containerd", _ONLY_CONTAINERD),
}


class _Choices(list[str]):
    """The names that `--system` offers. It also takes any `package.module:NAME`."""

    def __contains__(self, name: object) -> bool:
        return ":" in str(name) or super().__contains__(name)

    def checked(self, name: str) -> str:
        """Refuse any other name. argparse's own error would list only the built-in names."""
        if name not in self:
            offered = f"{', '.join(self)}, or package.module:NAME for an application's own System"
            raise ArgumentTypeError(f"invalid choice: {name!r} (choose from {offered})")
        return name


def declare(parser: ArgumentParser, writes: bool = False) -> None:
    """Add `--system` and the options that go with it. A command that `writes` offers no read-only program."""
    names = _Choices(name for name in PROGRAMS if not (writes and name in READ_ONLY))
    help = (
        f"whose files these are: {', '.join(names)}, or package.module:NAME for an application's own System "
        f"(default: {DEFAULT_PROGRAM})"
    )
    parser.add_argument(
        "--system", metavar="NAME", type=names.checked, choices=names, default=DEFAULT_PROGRAM, help=help
    )
    help = "a drop-in folder of that system, in place of its usual one; repeat it for more"
    parser.add_argument("--drop-ins", metavar="DIR", action="append", default=[], help=help)
    help = "for --system plain, a merge rule such as tags=union or 'ports=by_key(name)'; repeat it for more"
    parser.add_argument(
        "--rule", dest="rules", metavar="PATTERN=STRATEGY", action="append", default=[], help=help
    )
    common.add_kubelet(parser)


def request_of(options: Namespace) -> ProgramRequest:
    """Each field comes from the option whose `dest` is the field's name, if the command has that option."""
    given = {name: value for name, value in vars(options).items() if name in ProgramRequest._fields}
    if options.containerd is not None:
        given |= {"release": options.containerd, "releases": common.every(options, "containerd")}
    return ProgramRequest(**given)


def chosen(options: Namespace) -> Program:
    """The program that `--system` names. Raises `ArgumentError` for an option that it does not take."""
    program = program_named(options.system, request_of(options))
    for flag, (dest, (message, help)) in _PROGRAM_OPTIONS.items():
        if flag not in program.options and _is_given(options, flag, dest):
            usual = ArgumentError(message.format(program=options.system, flag=flag), help=help)
            raise program.refusal(flag) or usual
    return program


def chosen_to_read(options: Namespace) -> Program:
    """As `chosen`, for a command that reads one CONFIG and takes `--stdin-filename`."""
    program = chosen(options)
    config = repository.named(options, options.config)
    return program.on_tree(config, options.node_path, repository.piped_text(options))


def _is_given(options: Namespace, flag: str, dest: str) -> bool:
    value = getattr(options, dest, None)
    if flag == "--containerd":  # the variable is set for a whole shell, whichever program a command is about
        return value not in (None, os.environ.get("CONFMERGE_CONTAINERD"))
    return bool(value)
