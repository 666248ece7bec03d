"""The kubelet's settings as one version holds them: `NewKubeletCommand` in cmd/kubelet/app/server.go."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..._model.keys import Key, format_key
from ..._model.merge import Layers
from ..._model.nulls import delete, settle_nulls
from ..._model.record import Record
from ..._model.rules import RuleSet
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .builds import KubeletBuild, any_version, recorded_builds
from .decoding import POINTERS, Mistyped, decode, zero_of
from .defaulting import LEGACY_DEFAULTS, fill_default_thresholds, fill_defaults, put
from .flag_layer import FlagSource
from .load import PATCHES_SINCE, KubeletLoad

Gates = Mapping[str, Traced]  # the feature gates that are set, by name

# From this version, filling in the defaults sets the gates, and panics at a bad one.
_DEFAULTS_SET_GATES_SINCE = 32
_GATES = "featureGates"
# The keys that hold a path (`KubeletConfigurationPathRefs`).
PATH_KEYS = ["staticPodPath", "authentication.x509.clientCAFile", "tlsCertFile", "tlsPrivateKeyFile"]
PATH_KEYS += ["resolvConf", "volumePluginDir", "podLogsDir"]


class Startup:
    """The main file, the drop-ins, the defaults and the flags, as one version of the kubelet combines them.

    A value that the kubelet cannot decode is in `mistyped`, and otherwise counts as not written. So `value`
    always gives the key's own type. A version without `--config-dir` is judged as if it had the flag.
    """

    def __init__(self, load: KubeletLoad, build: KubeletBuild) -> None:
        self.load = load
        self.build = build.settled((), _written_gates(load))
        self.mistyped: list[Mistyped] = []
        self.unread_resolv_conf: Traced | None = None  # a drop-in's line that this version passes over
        self._flag_gates = _gates_in(load.flag_layer.tree)
        self.gate_settings: list[Gates] = [self._flag_gates]  # each state that the gates pass through
        self._tree = self._from_main_file()
        if load.own_folders:
            self._add_drop_ins([tree for tree in load.file_trees if load.in_drop_in(tree)])
        self._add_flags()

    def find(self, *key: str | int) -> Traced | None:
        """The line or flag in force. None if the default applies, or if this version lacks the key."""
        found = self._tree.find(*key)
        if found and found.is_built_in:  # a file may have added entries to a table of defaults
            written = (inner for _, inner in found.walk() if not inner.is_built_in)
            return next((inner.holding(found.value) for inner in written), None)
        return found

    def value(self, *key: str | int) -> Any:
        """A key's value, or else its default, or else Go's zero. A pointer that is not set gives None."""
        if found := self._tree.find(*key):
            return found.plain()
        key_type, outer = any_version().keys.find(key), any_version().keys.find(key[:-1])
        is_field = outer and outer.name == "table" and key[-1] not in POINTERS
        return zero_of(key_type) if key_type and is_field else None

    def flag(self, name: str) -> Traced | None:
        """A flag's value. None if the flag is not given, or if this version lacks it."""
        return self.load.flag(name) if name in self.build.flags else None

    def gate(self, name: str, settings: Gates | None = None) -> bool:
        """Whether a feature is on, in the end or under these `settings`.

        A gate that has been removed counts as it last stood, and one that is yet to come is off.
        """
        if not (gate := self.build.gates.get(name)):
            earlier = (old.gates.get(name) for old in recorded_builds()[::-1] if old.minor < self.build.minor)
            return next((last.default for last in earlier if last), False)
        line = self.gate_line(name, settings)
        return bool(line.value) if line and not gate.is_locked else gate.default

    def gate_line(self, name: str, settings: Gates | None = None) -> Traced | None:
        """The line or flag that sets a gate: by its name, or through `AllAlpha` or `AllBeta`."""
        settings, gate = self.gate_settings[-1] if settings is None else settings, self.build.gates.get(name)
        return gate and (
            settings.get(name) or settings.get(f"All{gate.stage.title()}" if gate.stage else name)
        )

    def name(self, *key: str | int) -> str:
        """A setting's name for a message: that of its flag if a flag sets it, and else its key."""
        found = self.find(*key)
        if not (found and isinstance(found.source, FlagSource)):
            return format_key(key)
        entry = [part for part in key[len(self._key_of(found.source)) :] if isinstance(part, str)]
        return " in ".join([*entry[-1:], found.source.written_as])

    def _key_of(self, flag: FlagSource) -> Key:
        return any_version().flags[flag.written_as].key or ()

    def _from_main_file(self) -> Traced:
        """`loadConfigFile`, or `NewKubeletConfiguration` for a kubelet without one."""
        if not self.load.main_tree:
            tree = trace(LEGACY_DEFAULTS, BUILT_IN)
            fill_defaults(tree, self.build, partial(self.gate, settings={}))  # before any flag is read
            return tree
        tree = decode(self.load.main_tree, self.build.keys, self.mistyped)
        self._fill_defaults(tree)
        fill_default_thresholds(tree, self.build)
        self._resolve_paths(tree)
        return tree

    def _resolve_paths(self, main: Traced) -> None:
        """`resolveRelativePaths` in pkg/kubelet/kubeletconfig takes a path from the main file's folder."""
        folder = os.path.dirname(self.load.files.absolute(main.source.name))
        for key in (tuple(name.split(".")) for name in PATH_KEYS):
            if (path := main.find(*key)) and path.value and not path.value.startswith("/"):
                put(main, key, path.holding(os.path.normpath(os.path.join(folder, path.value))))

    def _fill_defaults(self, tree: Traced) -> None:
        settings = {**self._flag_gates, **_gates_in(tree)}
        if self.build.minor >= _DEFAULTS_SET_GATES_SINCE:
            self.gate_settings.append(settings)
        fill_defaults(tree, self.build, partial(self.gate, settings=settings))

    def _add_drop_ins(self, drop_ins: list[Traced]) -> None:
        """`mergeKubeletConfigurations`. Only the merged drop-ins are decoded, and in any letter case."""
        if self.build.minor >= PATCHES_SINCE:
            # The settings so far are encoded as JSON, which leaves out each empty list and map.
            base = self._tree.holding(
                {name: held for name, held in self._tree.children() if _is_kept(name, held)}
            )
            self._tree = decode(
                _patched([base, *drop_ins]), self.build.keys, self.mistyped, ignores_case=True
            )
            self._fill_defaults(self._tree)
            return
        # These versions decode into the struct that holds the main file. So a zero stays, a null deletes
        # only what an earlier drop-in has set, and a key must have the name of its Go field.
        patch = _patched(drop_ins)
        self.unread_resolv_conf = patch.value.pop("resolvConf", None)  # the field is ResolverConfig
        self._tree = _patched([self._tree, decode(patch, self.build.keys, self.mistyped, ignores_case=True)])

    def _add_flags(self) -> None:
        """`kubeletConfigFlagPrecedence`. A flag replaces a whole list or map, unless it is the gates' map."""
        gates = {**_gates_in(self._tree), **self._flag_gates}
        self.gate_settings.append(gates)
        for name, flag in any_version().flags.items():
            if flag.key and (given := self.flag(name)):
                put(self._tree, flag.key, given.holding(gates) if flag.key == (_GATES,) else given)


def startups_of(load: KubeletLoad) -> list[Startup]:
    """The load as each of its versions holds it, oldest first."""
    if not load.startups:
        load.startups = [Startup(load, build) for build in load.builds]
    return load.startups


def _gates_in(tree: Traced) -> dict[str, Traced]:
    gates = tree.find(_GATES)
    return dict(gates.value) if gates and gates.is_table else {}


def _written_gates(load: KubeletLoad) -> dict[str, bool]:
    trees = [*load.file_trees, load.flag_layer.tree]
    return {name: line.value is True for tree in trees for name, line in _gates_in(tree).items()}


def _is_kept(name: str, traced: Traced) -> bool:
    return name in POINTERS or traced.value not in ([], {})


def _patched(trees: Iterable[Traced]) -> Traced:
    """Apply each tree as a JSON merge patch. The trees themselves do not change."""
    record = Record()
    layers = Layers(RuleSet({}), record, [delete])
    for tree in trees:
        layers.add(tree.copy())
    settle_nulls(layers.tree, (), record, lambda key: False)
    return layers.tree
