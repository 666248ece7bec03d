"""The kubelet's flags as its last layer: `kubeletConfigFlagPrecedence` in cmd/kubelet/app/server.go."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..._formats.durations import parse_duration
from ..._model.errors import Origin
from ..._model.keys import Key, format_key, is_under, nested
from ..._model.merge import Layers
from ..._model.record import Record
from ..._model.rules import RuleSet
from ..._model.sources import LayerSource
from ..._model.tree import Traced, trace
from .command_line import GivenFlag

_GATES = ("featureGates",)
# A repeated flag adds to a list or a map. Only the taints start anew.
_AMONG_FLAGS = RuleSet({"**": "append", "registerWithTaints": "replace"})


class FlagSource(LayerSource):
    """One flag, as a layer that sets one key. Its values have the flag's position in the unit's files."""

    def __init__(self, given: GivenFlag, key: Key) -> None:
        super().__init__(given.origin.file, nested(key, given.value))
        self.written_as = given.name
        self._origin = given.origin

    def origin(self, key: Key) -> Origin:
        return self._origin


class FlagLayer:
    """The values of all flags that the kubelet can read.

    `tree` has each value under its config key. A flag without a key, such as `--kubeconfig`, has its value
    under its own name in `others`.
    """

    def __init__(self, flags: Iterable[GivenFlag]) -> None:
        self._record = Record()
        self._keys: dict[str, Key] = {}
        self._origins: dict[str, Origin] = {}
        settings, others = Layers(_AMONG_FLAGS, self._record), Layers(_AMONG_FLAGS, Record())
        for given in flags:
            if not given.flag or given.value is None:
                continue
            self._origins[given.name] = given.origin
            source = FlagSource(given, given.flag.key or (given.name,))
            if given.flag.key:
                self._keys[given.name] = given.flag.key
                self._record.sources.append(source)
            (settings if given.flag.key else others).add(trace(source.data, source))
        self.tree, self.others = settings.tree, others.tree

    def find(self, name: str) -> Traced | None:
        """The value of a flag, with its repeats combined."""
        return self.tree.find(*self._keys[name]) if name in self._keys else self.others.find(name)

    def given_at(self, name: str) -> Origin | None:
        """Where a flag is last given."""
        return self._origins.get(name)

    def beating(self, key: Key, value: Any) -> Traced | None:
        """The flag because of which a file could not give a key this value."""
        outer = next((own for own in self._keys.values() if is_under(key, own)), None)
        if not outer or value is None or (key == _GATES and value == {}):
            return None
        if given := self.tree.find(*key):
            return None if _means_the_same(given.plain(), value) else given
        return None if outer == _GATES else self.tree.find(*outer)

    def lay_over(self, tree: Traced, record: Record) -> None:
        """Put the flags' values into the files' tree. A flag replaces any whole map but the gates."""
        record.include(self._record)
        replaced = (format_key(key) for key in self._keys.values() if key != _GATES)
        merged = Layers(RuleSet(dict.fromkeys(replaced, "replace")), record)
        merged.tree = tree
        merged.add(self.tree.copy())


def _means_the_same(given: Any, written: Any) -> bool:
    """Whether two values are equal, or are the same duration, as `1m` and `60s` are."""
    if (
        isinstance(given, str)
        and isinstance(written, str)
        and (duration := parse_duration(given)) is not None
    ):
        return duration == parse_duration(written)
    return bool(given == written)
