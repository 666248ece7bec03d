"""The CNI networks that pods get."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..._model.keys import Key
from ..._model.tree import Traced
from ..network_chain import types_of
from .entries import ReportEntry, entry_of, leaves

# The runtime writes the network's own values over these in each plugin (`buildOneConfig` in libcni/api.go).
_OF_THE_NETWORK = (("name",), ("cniVersion",))


def network_entries(chains: list[Traced]) -> Iterator[ReportEntry]:
    """The settings of each chain. A plugin is keyed by its type, so one more plugin shifts no keys."""
    for number, chain in enumerate(chains, 1):
        top: Key = () if number == 1 else (f"network {number}",)
        for name, traced in chain.children():
            if name != "plugins":
                yield from (entry_of(key, leaf.plain(), leaf) for key, leaf in leaves((*top, name), traced))
        plugins = chain.value["plugins"]
        types = types_of(chain)
        yield entry_of((*top, "plugins"), types, plugins)
        seen: Counter[str] = Counter()
        for kind, plugin in zip(types, plugins.value):
            seen[kind] += 1
            name = kind if seen[kind] == 1 else f"{kind} {seen[kind]}"
            yield from _plugin_entries((*top, "plugins", name), plugin)


def _plugin_entries(top: Key, plugin: Traced) -> Iterator[ReportEntry]:
    ipam = plugin.find("ipam", "type")
    has_older_keys = ipam and ipam.value == "host-local" and not plugin.find("ipam", "ranges")
    for key, leaf in leaves((), plugin):
        if key != ("type",) and key not in _OF_THE_NETWORK:
            yield entry_of((*top, *(_as_range(key) if has_older_keys else key)), leaf.plain(), leaf)


def _as_range(key: Key) -> Key:
    """Spell host-local's older keys as its first range (`LoadIPAMConfig` in its backend/allocator)."""
    is_older = (
        len(key) == 2 and key[0] == "ipam" and key[1] in ("subnet", "rangeStart", "rangeEnd", "gateway")
    )
    return ("ipam", "ranges", 0, 0, key[1]) if is_older else key
