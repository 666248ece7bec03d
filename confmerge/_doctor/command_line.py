"""containerd's unit, and the flags that beat its files."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.findings import Finding, from_error
from .._model.errors import Origin
from .._model.keys import format_key, quote
from ..containerd._boot.programs import why_missing
from ..containerd._facts.plugins import DEFAULT_MAIN, short_name
from ..containerd._facts.startup import LOG_LEVELS
from ..containerd._load.versions import listed
from ..containerd._node.discovery import FLAGS, UNIT
from ..containerd._node.host import FLAG_KEYS, lines, on_node
from ..systems.systemd import Service, service_findings
from .node import ExaminedNode, finding

_ABOUT_THE_VALUE = ("bad-value", "bad-address", "address-in-use", "relative-socket")


def check_unit(node: ExaminedNode) -> Iterator[Finding]:
    daemon = node.daemon
    if not (service := daemon.service):
        absent = Service(node.files, UNIT) if not daemon.distro else None
        if absent and absent.search.unit_file and node.serves_kubelet:  # it is masked
            yield from map(from_error, absent.record.faults)
        elif not daemon.distro:
            message = "there is no unit for containerd, so its flags and PATH are taken to be the usual ones"
            yield finding("not-checked", Origin(UNIT), message, "under a root, mount /etc, /usr and /run")
        return
    node.sources += service.documents
    yield from service_findings(service)
    program = daemon.arguments[0] if daemon.arguments else None
    if program and not daemon.binary and node.shows_programs:
        why, help = why_missing(node.files, program.value, daemon.path, daemon.path)
        message = f"{program.value} {why}, so containerd cannot start"
        yield finding("missing-program", program.origin, message, help or "install containerd")


def check_flags(node: ExaminedNode) -> Iterator[Finding]:
    yield from _check_flag_names(node)
    for name, key in FLAG_KEYS.items():
        flag, written = node.daemon.flags.get(name), node.load.find(*key)
        default = node.load.schema.default.find(*node.load.spell(key))
        # A line that repeats the default comes from `containerd config default`, and means nothing.
        if not flag or not written or written.is_built_in or written.value in ("", default and default.value):
            continue
        if on_node(written.value) != on_node(flag.value):
            distro = node.daemon.distro
            starter = distro.name if distro else "its unit"
            given = f"--{name} {quote(flag.value)}" if flag.value else f"--{name}"
            yield finding(
                "flag-overrides-file",
                written.origin,
                f"{format_key(written.path)} has no effect, since {starter} starts containerd with {given}",
                f"remove the line, and use {distro.name}'s own option, such as data-dir"
                if distro and not flag.origin.line
                else "change the flag, or remove one of the two",
                lines((flag, "the flag")),
            )
    level = node.daemon.flags.get("log-level")
    if level and level.value.lower() not in ("", *LOG_LEVELS):
        message = f"{quote(level.value)} is no log level; containerd will not start"
        yield finding("bad-flag", level.origin, message, f"write one of {', '.join(LOG_LEVELS)}")
    root, state = node.in_force("root"), node.in_force("state")
    if (
        flag := node.daemon.flags.get("state") or node.daemon.flags.get("root")
    ) and root.value == state.value:
        message = "root and state are one path; containerd will not start"
        yield finding("bad-flag", node.origin(flag), message, "keep root on a disk, and state under /run")


def _check_flag_names(node: ExaminedNode) -> Iterator[Finding]:
    words = iter(node.daemon.arguments[1:])
    for word in words:
        name, equals, _ = word.value.lstrip("-").partition("=")
        if not word.value.startswith("-") or not name:
            return  # Go reads no flag after the first other word
        if name not in (*FLAGS, *FLAGS.values()):
            message = f"containerd does not start with the flag {word.value.partition('=')[0]}"
            yield finding("bad-flag", word.origin, message, f"its flags are --{', --'.join(FLAGS)}")
            return
        if not equals and next(words, None) is None:
            yield finding(
                "bad-flag", word.origin, "containerd does not start without this flag's value", "add it"
            )


def is_moot(node: ExaminedNode, found: Finding) -> bool:
    """Whether one of `check`'s findings is about a value that the unit replaces."""
    if found.code == "plugin-not-configured" and node.daemon.service:
        variables = node.daemon.service.variables
        names = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        required = listed(node.load.before_defaults, "required_plugins")
        tracers = [item.origin for name, item in required.items() if short_name(name) in ("otlp", "tracing")]
        return found.origin in tracers and any(name in variables for name in names)
    if found.code == "root-is-state":
        return "root" in node.daemon.flags or "state" in node.daemon.flags
    beaten = (node.load.find(*key) for name, key in FLAG_KEYS.items() if name in node.daemon.flags)
    places = [found.origin, *(origin for origin, _ in found.related)]
    return found.code in _ABOUT_THE_VALUE and any(each and each.origin in places for each in beaten)


def check_unused_main(node: ExaminedNode) -> Iterator[Finding]:
    files, daemon = node.files, node.daemon
    loaded = {files.real(source.name) for source in node.load.record.sources}
    if files.is_file(DEFAULT_MAIN) and files.real(DEFAULT_MAIN) not in loaded:
        whose = f"{daemon.distro.name}'s containerd" if daemon.distro else "containerd"
        yield finding(
            "unused-file",
            Origin(DEFAULT_MAIN),
            f"{whose} does not read this file, but {daemon.main}",
            "make your changes there; nothing to do if this one is for another containerd, such as Docker's",
            lines((daemon.flags.get("config"), "names the other file")),
        )
