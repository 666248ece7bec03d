"""Check each value against its rule in _facts/startup.py."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..._checks.shared_codes import BAD_VALUE
from ..._formats.durations import parse_duration
from ..._formats.go_urls import parse_url
from ..._formats.go_values import parse_size
from ..._formats.render import format_value
from ..._host.files import clean
from ..._model.codes import Code
from ..._model.keys import Key
from ..._model.sources import BUILT_IN
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced, trace
from ..._model.tuples import NamedTuple
from .._facts.plugins import inside_plugin
from .._facts.releases import in_range
from .._facts.startup import LOG_LEVELS, SMALLEST_MESSAGE, SNAPSHOTTER, VALUE_RULES, ValueRule
from .._load.decoder import BAD_DURATION, DURATION_HELP
from .._load.load import ContainerdLoad
from .faults import BAD_ADDRESS, Fault, matches_in, plugin_at
from .platforms import parse_platform
from .plugins import proxy_name

_SHIM_SOCKET_FOLDER_BYTES = 42


class _Kind(NamedTuple):
    """A kind of value that a rule asks for: its test, and the texts for a value that fails the test."""

    accepts: Callable[[Any, ContainerdLoad], object]
    problem: str  # the message after the key's name; {} stands for the value
    help: str
    code: Code = BAD_VALUE


def _is_url(text: str) -> bool:
    try:
        return bool(parse_url(text))
    except ValueError:
        return False


def _is_period(text: str, _: ContainerdLoad) -> bool:
    length = parse_duration(text)
    return length is None or length > 0  # another rule reports text that is not a duration


def _is_period_in_seconds(seconds: int, _: ContainerdLoad) -> bool:
    """Whether a number of seconds is positive once Go has made it nanoseconds, in 64 bits that wrap."""
    return 0 < seconds * 10**9 % 2**64 < 2**63


def _is_shim_socket_folder(path: str, _: ContainerdLoad) -> bool:
    return path.startswith("/") and len(clean(path).encode()) <= _SHIM_SOCKET_FOLDER_BYTES


def _has_scratch_file(path: str, load: ContainerdLoad) -> bool:
    """Whether `scratch_file` is set, or the snapshotter already has its own copy and needs no original."""
    name = SNAPSHOTTER + "blockfile"
    own = load.in_effect.value["plugins"].value[name].value["root_path"].value
    return bool(path or (own and load.files.is_file(f"{own}/scratch")))


def _or_empty(kind: _Kind) -> _Kind:
    return kind._replace(accepts=lambda value, load: value == "" or kind.accepts(value, load))


_PLATFORM = _Kind(
    lambda text, load: parse_platform(text, load.release),
    "is {}, which is not a platform",
    'write one platform, as in "linux/amd64" or "linux/arm/v7"',
)
_SIZE = _Kind(
    lambda text, _: text and parse_size(text) is not None,
    "is {}, which is not a size",
    'write a number with a unit, as in "8GB"',
)
_KINDS = {
    "duration": _or_empty(
        _Kind(
            lambda text, _: parse_duration(text) is not None,
            "is not a duration",
            DURATION_HELP,
            BAD_DURATION,
        )
    ),
    "false": _Kind(lambda value, _: not value, "is true", "set it to false"),
    "from the environment": _Kind(
        lambda *_: False,
        "is read only from the environment on this release",
        "set OTEL_EXPORTER_OTLP_ENDPOINT in containerd's unit, and then ignore this code",
    ),
    "log level": _Kind(
        lambda text, _: text.lower() in ("", *LOG_LEVELS),
        "cannot be {}",
        f"write one of {', '.join(LOG_LEVELS)}",
    ),
    "message size": _Kind(
        lambda size, _: not 0 < size < SMALLEST_MESSAGE,
        "is {} bytes, too few for CRI's answers",
        "write it in bytes; the default is 16777216",
    ),
    "named by URL": _Kind(
        lambda name, _: _is_url(name),
        "is not named by a URL",
        'put the scheme before the address, as in "https://10.0.0.1:5000"',
    ),
    "not empty": _Kind(lambda text, _: text, "is not set", "set it"),
    "period": _Kind(_is_period, "is {}, and a period of zero or less is a panic", "remove it, or raise it"),
    "platform": _PLATFORM,
    "platform or empty": _or_empty(_PLATFORM),
    "proxy address": _or_empty(
        _Kind(
            lambda path, _: path.startswith("/") and _is_url(path),
            "is {}, which containerd cannot dial",
            "write the socket's absolute path, without unix://",
            BAD_ADDRESS,
        )
    ),
    "scratch file": _Kind(_has_scratch_file, "is not set", "set it"),
    "seconds": _Kind(
        _is_period_in_seconds,
        "is {}, and a period that comes to zero or less is a panic",
        "write a number of seconds; the default is 10",
    ),
    "shim socket folder": _or_empty(
        _Kind(
            _is_shim_socket_folder,
            "cannot be {}",
            f"write an absolute path of at most {_SHIM_SOCKET_FOLDER_BYTES} bytes",
        )
    ),
    "size": _SIZE,
    "size or empty": _or_empty(_SIZE),
}


def _one_of(words: tuple[str, ...], value: str) -> _Kind:
    near = nearest_name(value, words) if value not in words else None
    help = f'did you mean "{near}"?' if near else f"write one of {', '.join(filter(None, words))}"
    return _Kind(lambda text, _: text in words, "cannot be {}", help)


def value_faults(load: ContainerdLoad) -> Iterator[Fault]:
    for rule in VALUE_RULES:
        if in_range(rule.releases, load.release.number):
            for key, traced in _values(load, rule.key):
                value: Any = key[-1] if traced.is_table else traced.value
                accepts = rule.accepts
                kind = _KINDS[accepts] if isinstance(accepts, str) else _one_of(accepts, value)
                if not kind.accepts(value, load):
                    yield _fault(load, rule, kind, key, traced)


def _values(load: ContainerdLoad, pattern: Key) -> Iterator[tuple[Key, Traced]]:
    """Yield the values to check for a rule's key: those that the files set, and defaults that can break it.

    Such a default gets the origin of its table.
    """
    *table, name = load.spell(pattern)
    if (plugin := load.schema.find(*table)) and plugin.kind == "nothing":
        yield (*table, name), trace("", BUILT_IN)  # the release has dropped the key, so it is never set
    field = load.schema.find(*table, name) if name != "*" else None
    for key, parent in matches_in(load.in_effect, table):
        children = parent.children() if name == "*" else [(name, parent.find(name))]
        for part, child in children:
            value = child or (field.default if field else None)
            if value and not value.is_built_in:
                yield (*key, part), value
            elif value and value.value in ("", True):
                yield (*key, part), parent.holding(value.value)


def _fault(load: ContainerdLoad, rule: ValueRule, kind: _Kind, key: Key, traced: Traced) -> Fault:
    plugin = rule.plugin or plugin_at(load, rule.key)
    if key[0] == "proxy_plugins":
        plugin = proxy_name(load, str(key[1]))
    shown = "" if traced.is_table else format_value(traced.value)
    message = f"{inside_plugin(key)} {kind.problem.format(shown)}"
    return Fault(plugin, kind.code, traced.origin, message, kind.help, effect=rule.effect)
