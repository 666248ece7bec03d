"""containerd's flags: those that it refuses, and those that override its files."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import BAD_FLAG, BAD_VALUE
from .._model.codes import Code
from .._model.keys import format_key, quote
from ..containerd._boot.boot import PLUGIN_NOT_CONFIGURED
from ..containerd._boot.daemon import ROOT_IS_STATE
from ..containerd._boot.faults import BAD_ADDRESS
from ..containerd._boot.listeners import ADDRESS_IN_USE
from ..containerd._checks.pod_failures import RELATIVE_SOCKET
from ..containerd._facts.plugins import short_name
from ..containerd._facts.startup import LOG_LEVELS
from ..containerd._load.versions import listed
from ..containerd._node.discovery import FLAGS
from ..containerd._node.host import FLAG_KEYS, lines, path_to_open
from .agreement import KUBELET_SOCKET
from .environments import of_runtime
from .node import ExaminedNode, has_loaded

FLAG_OVERRIDES_FILE = Code(
    "flag-overrides-file",
    "warning",
    "A line has no effect, since the unit or the distribution starts containerd with another value in "
    "`--root`, `--state`, `--address` or `--log-level`.",
)


# The findings that no longer hold once a flag overrides the value that they are about.
_ABOUT_THE_VALUE = (BAD_VALUE, BAD_ADDRESS, ADDRESS_IN_USE, RELATIVE_SOCKET)


@check(BAD_FLAG, FLAG_OVERRIDES_FILE, subject="containerd's flags", needs=has_loaded)
def check_flags(node: ExaminedNode) -> Iterator[Finding]:
    """Report flags that stop containerd, and lines of the config that a flag overrides."""
    yield from _check_flag_names(node)
    for name, key in FLAG_KEYS.items():
        flag, written = node.launch.flags.get(name), node.load.find(*key)
        default = node.load.schema.default.find(*node.load.spell(key))
        # A line that repeats the default was copied from `containerd config default`: nobody chose it.
        if not flag or not written or written.is_built_in or written.value in ("", default and default.value):
            continue
        if path_to_open(written.value) != path_to_open(flag.value):
            distro = node.launch.distro
            starter = distro.name if distro else "its unit"
            given = f"--{name} {quote(flag.value)}" if flag.value else f"--{name}"
            help = "change the flag, or remove one of the two"
            if distro and not flag.origin.line:
                help = f"remove the line, and use {distro.name}'s own option, such as data-dir"
            yield finding(
                FLAG_OVERRIDES_FILE,
                written.origin,
                f"{format_key(written.path)} has no effect, since {starter} starts containerd with {given}",
                help,
                lines((flag, "the flag")),
            )
    level = node.launch.flags.get("log-level")
    if level and level.value.lower() not in ("", *LOG_LEVELS):
        message = f"{quote(level.value)} is no log level; containerd will not start"
        yield finding(BAD_FLAG, level.origin, message, f"write one of {', '.join(LOG_LEVELS)}")
    root, state = node.in_force("root"), node.in_force("state")
    flag = node.launch.flags.get("state") or node.launch.flags.get("root")
    if flag and root.value == state.value:
        message = "root and state are one path; containerd will not start"
        yield finding(BAD_FLAG, node.origin(flag), message, "keep root on a disk, and state under /run")


@check(KUBELET_SOCKET, subject="containerd's socket", needs=has_loaded)
def check_distros_socket(node: ExaminedNode) -> Iterator[Finding]:
    """Report a config that moves the socket at which k3s or RKE2 waits, where no flag puts it back."""
    distro, address = node.launch.distro, node.socket
    awaited = dict(distro.flags).get("address") if distro and "address" not in node.launch.flags else None
    if not (distro and awaited) or node.real_socket(address.value) == node.real_socket(awaited):
        return
    if address.origin.line or (node.template and "{{" not in node.template.text):
        message = f"{distro.title} waits for containerd at {awaited}, but that listens on {address.value}"
        yield finding(KUBELET_SOCKET, node.origin(address), message, f'write the address "{awaited}"')


def _check_flag_names(node: ExaminedNode) -> Iterator[Finding]:
    """Report an unknown flag, or a flag that lacks its value."""
    words = iter(node.launch.arguments[1:])
    for word in words:
        name, equals, _ = word.value.lstrip("-").partition("=")
        if not word.value.startswith("-") or not name:
            return  # Go stops reading flags at the first word that is not a flag
        if name not in (*FLAGS, *FLAGS.values()):
            message = f"containerd does not start with the flag {word.value.partition('=')[0]}"
            yield finding(BAD_FLAG, word.origin, message, f"its flags are --{', --'.join(FLAGS)}")
            return
        if not equals and next(words, None) is None:
            yield finding(
                BAD_FLAG, word.origin, "containerd does not start without this flag's value", "add it"
            )


def is_settled_by_unit(node: ExaminedNode, found: Finding) -> bool:
    """Whether a finding of `check` does not hold, since a flag or variable of the unit gives the value."""
    if found.code == PLUGIN_NOT_CONFIGURED and node.launch.service:
        variables = of_runtime(node) or node.launch.service.variables
        names = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        required = listed(node.load.before_defaults, "required_plugins")
        tracers = [item.origin for name, item in required.items() if short_name(name) in ("otlp", "tracing")]
        return found.origin in tracers and any(name in variables for name in names)
    if found.code == ROOT_IS_STATE:
        return "root" in node.launch.flags or "state" in node.launch.flags
    beaten = (node.load.find(*key) for name, key in FLAG_KEYS.items() if name in node.launch.flags)
    places = [found.origin, *(origin for origin, _ in found.related)]
    return found.code in _ABOUT_THE_VALUE and any(traced and traced.origin in places for traced in beaten)
