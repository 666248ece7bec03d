"""Which differences belong to the change of one key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...._load.differences import Difference
from ...._load.load import Setting
from ...._model.keys import Key, is_under
from ...._model.tree import same
from ...._model.tuples import NamedTuple
from ..._facts.plugins import SERVER
from ..._facts.renames import SIZE_KEYS, SOCKET_KEYS
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._load.settings import canonical_key, is_implied
from ..drop_ins.intents import may_change_endpoints

_DISABLED = ("disabled_plugins",)
_GRPC, _TCP, _TTRPC = (("plugins", SERVER + name) for name in ("grpc", "grpc-tcp", "ttrpc"))
# The settings that take their values from the gRPC socket's, unless a line says otherwise.
_FOLLOWERS = [*((*_TTRPC, name) for name in SOCKET_KEYS), *((*_TCP, name) for name in SIZE_KEYS)]


class KeyIntent(NamedTuple):
    """A change of `keys`, which may be tables, that leads from one load to another."""

    keys: Sequence[Key]
    before: ContainerdLoad
    after: ContainerdLoad
    removes: bool = False  # lines are removed, so defaults may come and go with their tables

    def side_effects(self) -> list[Difference]:
        return [found for found in JUDGE.differences(self.before, self.after) if not self.covers(found)]

    def covers(self, difference: Difference) -> bool:
        """Whether a difference is in one of the keys, or in what containerd derives from them."""
        if registry := difference.registry:
            keys = [canonical_key(key) for key in self.keys]
            return _DISABLED in keys or may_change_endpoints(keys, registry, self.before, self.after)
        key, old, new = difference.key, difference.before, difference.after
        if self._is_own(key) or self._comes_or_goes_with_plugin(key) or self._follows(difference):
            return True
        if not old or self.removes:
            # A new entry, such as a runtime, comes with its defaults.
            return all(self._is_default(key, side) for side in (old, new) if side)
        return False

    def _is_own(self, key: Key) -> bool:
        return any(is_under(key, canonical_key(own)) for own in self.keys)

    def _comes_or_goes_with_plugin(self, key: Key) -> bool:
        """Whether the change is of `disabled_plugins`, and turns the key's plugin on or off."""
        table = self.after.spell(key)[:2]
        old, new = (load.in_effect.find(*table) for load in (self.before, self.after))
        return _DISABLED in self.keys and table[0] == "plugins" and (old is None) != (new is None)

    def _follows(self, difference: Difference) -> bool:
        """Whether a setting differs only because containerd derives it from one of the keys."""
        key, old, new = difference.key, difference.before, difference.after
        if key[0] == "proxy_plugins" and key[2:] == ("exports", "address"):
            return self._is_own((*key[:2], "address"))
        if key not in _FOLLOWERS:
            return False
        if not old or not new:
            return self._is_own((*_TCP, "address"))  # the TCP socket has limits only while it has an address
        sides = [(old, self.before), (new, self.after)]
        return self._is_own((*_GRPC, key[-1])) and all(
            side.value == _derived(key, load) or side.traced.is_built_in for side, load in sides
        )

    def _is_default(self, key: Key, setting: Setting) -> bool:
        """Whether a setting has its default. The generated file spells out some defaults."""
        return setting.traced.is_built_in or self.after.schema.is_default(
            self.after.spell(key), setting.value
        )


def _derived(key: Key, load: ContainerdLoad) -> Any:
    """The value that one of `_FOLLOWERS` takes from the gRPC socket."""
    leader = load.settings().get((*_GRPC, key[-1]))
    if not leader:
        return None
    return f"{leader.value}.ttrpc" if key[-1] == "address" else leader.value


def lost_default(difference: Difference, load: ContainerdLoad) -> tuple[Key, Any] | None:
    """The key and the value of the built-in default that a difference loses, if that is what it does."""
    old, new = difference.before, difference.after
    if not old or (new and difference.is_set and not is_implied(difference.key, new)):
        return None
    key = load.spell(difference.key)
    default = load.schema.default.find(*key)
    return (key, default.plain()) if default and same(default.plain(), old.value) else None
