"""A fault is one reason why a plugin or the daemon does not start. boot.py works out the consequences."""

from __future__ import annotations

from collections.abc import Iterable

from ..._model.codes import Code, Tag
from ..._model.errors import Origin, Related
from ..._model.keys import Key
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._facts.startup import Effect
from .._load.load import ContainerdLoad

BAD_ADDRESS = Code(
    "bad-address",
    "error",
    "An address in the config is unusable. A TCP address is not `host:port`, or a socket's path is too "
    "long or names a folder.",
    tags=[Tag.LINUX_ONLY],
)
INCOMPLETE_TLS = Code(
    "incomplete-tls",
    "error",
    "A TLS setup is incomplete. A certificate is set without its key, or CRI's streaming certificate is "
    "set without `enable_tls_streaming`.",
)
MISSING_PLUGIN = Code(
    "missing-plugin",
    "error",
    "A setting names a snapshotter or a differ that is neither built in nor a proxy plugin.",
    tags=[Tag.MENDED_BY_NODE, Tag.LINUX_ONLY],
)


DAEMON = "containerd"


class Fault(NamedTuple):
    """One reason why a plugin or the daemon does not start.

    `plugin` is a full plugin name, or `DAEMON`. `message` gives the cause; `Boot` adds the consequence.
    """

    plugin: str
    code: Code
    origin: Origin
    message: str
    help: str
    related: tuple[Related, ...] = ()
    effect: Effect = "fails"


def plugin_at(load: ContainerdLoad, key: Key) -> str:
    """The plugin that reads a key on this release, or `DAEMON`. The key may have any spelling."""
    spelt = load.spell(key)
    return str(spelt[1]) if spelt[0] == "plugins" else DAEMON


def fault_at(
    load: ContainerdLoad,
    key: Key,
    traced: Traced,
    code: Code,
    message: str,
    help: str,
    related: Iterable[Related] = (),
    effect: Effect = "fails",
) -> Fault:
    """A fault of the plugin that reads `key`, at the line of `traced`."""
    return Fault(plugin_at(load, key), code, traced.origin, message, help, tuple(related), effect)


def matches(load: ContainerdLoad, pattern: Key) -> list[tuple[Key, Traced]]:
    """The values in effect that match a key pattern of any spelling, with their keys on this release."""
    return matches_in(load.in_effect, load.spell(pattern))


def matches_in(tree: Traced, pattern: Iterable[str | int]) -> list[tuple[Key, Traced]]:
    """The values in `tree` that match a key pattern, with their keys. `*` matches every entry or item."""
    found: list[tuple[Key, Traced]] = [((), tree)]
    for part in pattern:
        if part == "*":
            found = [((*key, name), child) for key, traced in found for name, child in traced.children()]
        else:
            found = [((*key, part), child) for key, traced in found if (child := traced.find(part))]
    return found


def related_lines(*lines: tuple[Traced, str]) -> tuple[Related, ...]:
    """Turn (value, message) pairs into a finding's related lines, leaving out built-in values."""
    return tuple(Related(traced.origin, message) for traced, message in lines if not traced.is_built_in)
