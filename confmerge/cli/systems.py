"""`--system`: the options with which a command works on another program than containerd."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from .._model.errors import ArgumentError

if TYPE_CHECKING:
    from .._checks.findings import Finding
    from .._load.config import Config
    from .._model.rules import Rule
    from ..systems._system import System

_NAMES = ("containerd", "plain", "kubelet", "crio", "networkmanager", "systemd")
_FOR_CONTAINERD = {
    "defaults": "--defaults",
    "distro": "--distro",
    "inherit": "--inherit",
    "upgrade_to": "--upgrade-to",
}
_FOR_CONTAINERD |= {"from_release": "--from", "to_release": "--to"}


def declare(parser: ArgumentParser, writes: bool = False) -> None:
    names = _NAMES[:-1] if writes else _NAMES
    help = f"whose files these are: {', '.join(names)} (default: containerd)"
    parser.add_argument("--system", metavar="NAME", choices=names, default="containerd", help=help)
    help = "a drop-in folder of that system, in place of its usual one; repeat it for more"
    parser.add_argument("--drop-ins", metavar="DIR", action="append", default=[], help=help)
    help = "for --system plain, a merge rule such as tags=union or 'ports=by_key(name)'; repeat it for more"
    parser.add_argument("--rule", metavar="PATTERN=STRATEGY", action="append", default=[], help=help)


def is_other(options: Namespace) -> bool:
    """Whether another system than containerd is asked for. Options that do not fit it are refused."""
    if options.rule and options.system != "plain":
        raise ArgumentError("--rule is only for --system plain")
    if options.drop_ins and options.system in ("containerd", "systemd"):
        raise ArgumentError(
            f"{options.system} takes no --drop-ins", help="name another --system, such as plain"
        )
    if options.system == "systemd" and (options.node_path or options.stdin_filename):
        help = "lay the files out as on a node, and give their folder as --root"
        raise ArgumentError("a unit is found by its name, so it takes no --as or --stdin-filename", help=help)
    if options.system == "containerd":
        return False
    given = [flag for name, flag in _FOR_CONTAINERD.items() if getattr(options, name, None)]
    given += ["--containerd"] * (options.containerd not in (None, os.environ.get("CONFMERGE_CONTAINERD")))
    if given:
        help = "confmerge has no releases, keys or defaults of other programs"
        raise ArgumentError(f"{given[0]} is only for --system containerd", help=help)
    return True


def chosen(options: Namespace, config: str | None) -> System:
    if options.system != "plain":
        from .. import systems

        system: System = getattr(systems, options.system.upper())
        return system
    from .._model.rules import Rules
    from ..systems._system import System

    if config is None and not options.drop_ins:
        raise ArgumentError(
            "--system plain has no files of its own", help="give a CONFIG, --drop-ins DIR, or both"
        )
    return System("the program", rules=Rules(dict(map(_rule, options.rule))))


def _rule(text: str) -> tuple[str, Rule]:
    from .._model.rules import by_key

    pattern, equals, strategy = (part.strip() for part in text.rpartition("="))
    if not equals:
        raise ArgumentError(f"{text!r} is not PATTERN=STRATEGY", help="write one like tags=union")
    if fields := re.fullmatch(r"by[_-]key(?:\((.*)\)|:(.*))", strategy):
        return pattern, by_key(*re.findall(r"""[^\s,"']+""", fields[1] or fields[2] or ""))
    return pattern, strategy


def load(options: Namespace, config: str | None, view: dict[str, Any]) -> Config:
    if options.system == "systemd":
        from ..systems import systemd

        return systemd.load(_unit(config), root=options.root)
    return chosen(options, config).load(config=config, drop_ins=options.drop_ins, **view)


def check(options: Namespace, config: str | None, ignore: list[str], view: dict[str, Any]) -> list[Finding]:
    shared: dict[str, Any] = {"root": options.root, "show_secrets": options.show_secrets}
    if options.system == "systemd":
        from ..systems import systemd

        return systemd.check(_unit(config), ignore=ignore, **shared)
    shared |= view
    return chosen(options, config).check(config=config, drop_ins=options.drop_ins, ignore=ignore, **shared)


def _unit(config: str | None) -> str:
    if config is None:
        raise ArgumentError("--system systemd needs a unit's name as CONFIG", help="such as kubelet.service")
    return config
