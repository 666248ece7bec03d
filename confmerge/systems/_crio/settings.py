"""CRI-O's settings in force: from a flag, else a variable, else the files, else the default."""

from __future__ import annotations

from functools import cached_property

from ..._formats.documents import Document
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from .._key_types import KeyType
from .load import CrioLoad

# `DefaultConfig` in pkg/config/config.go, for the keys that are asked for and whose default is not empty.
_DEFAULTS = {
    "api": {"listen": "/var/run/crio/crio.sock"},
    "runtime": {"cgroup_manager": "systemd", "hooks_dir": ["/usr/share/containers/oci/hooks.d"]},
    "image": {"pause_image": "registry.k8s.io/pause"},  # its tag differs by version
    "network": {"network_dir": "/etc/cni/net.d", "plugin_dirs": ["/opt/cni/bin"]},
}
_RUNTIMES = ("crio", "runtime", "runtimes")
# The parts of one item of `--runtimes` after the name (`mergeRuntimesConfig` in internal/criocli).
_RUNTIME_PARTS = ("runtime_path", "runtime_root", "runtime_type", None, "runtime_config_path")


class CrioSettings:
    """The settings in force. A key is given without the table `crio` at its start.

    `tree` is the load's tree without the values of a wrong type, so that no reader has to test types.
    """

    def __init__(self, load: CrioLoad) -> None:
        self._load = load
        self.tree = _well_typed(load.tree, load.key_types)
        source = Source("<CRI-O's defaults>", _DEFAULTS)
        source.is_built_in, source.is_file = True, False
        self._defaults = trace(_DEFAULTS, source)

    def given(self, *key: str) -> Traced | None:
        """The flag, variable or line that sets a key. A value of the wrong type counts as not given."""
        full = ("crio", *key)
        key_type = self._load.key_types.find(full)
        assert key_type, key
        candidates = self._load.given_in_unit(full), self.tree.find(*full)
        return next((traced for traced in candidates if traced and key_type.takes(traced.value)), None)

    def get(self, *key: str) -> Traced:
        """The value in force. A key without a default has its type's empty value."""
        key_type = self._load.key_types.find(("crio", *key))
        assert key_type, key
        return self.given(*key) or self._defaults.find(*key) or self._defaults.holding(key_type.kind())

    def default_runtime(self, built_in: str) -> Traced:
        """The default runtime's name. `built_in` is the one that this version of CRI-O brings."""
        name = self.get("runtime", "default_runtime")
        return name if name.value else self._defaults.holding(built_in)

    def runtimes(self, built_in: str) -> dict[str, Traced]:
        """Each runtime's table by its name. The table of the built-in one is empty, unless a file has it."""
        runtimes = {built_in: self._defaults.holding({})}
        if written := self.tree.find(*_RUNTIMES):
            runtimes |= dict(written.children())
        for item in self.runtime_flags:
            name, *parts = item.value.split(":")
            fields = {key: item.holding(part) for key, part in zip(_RUNTIME_PARTS, parts) if key}
            runtimes[name] = item.holding(fields)
        return runtimes

    @cached_property
    def runtime_flags(self) -> list[Traced]:
        """The items of `--runtimes`, or else of its variable, such as `kata:/usr/bin/kata:/run/kata`."""
        words = self._load.words_in_unit(_RUNTIMES)
        return [word.holding(item.strip()) for word in words for item in word.value.split(",") if item]

    @cached_property
    def wrong_types(self) -> list[tuple[Key, Traced, KeyType]]:
        """Each value that CRI-O cannot decode, with the type that it needs.

        Each file is decoded by itself, so a value counts even if a later file overrides it.
        """
        files = (source for source in self._load.record.sources if isinstance(source, Document))
        trees = (source.tree() for source in files if not source.faults)
        return [wrong for tree in trees for wrong in self._load.key_types.mismatches(tree)]


def _well_typed(traced: Traced, key_type: KeyType) -> Traced:
    """A copy of a value without the members that lack their key's type. Unknown keys stay."""
    if not (traced.is_table or traced.is_array):
        return traced
    kept = {}
    for part, child in traced.children():
        if not (member := key_type.find((part,))):
            kept[part] = child
        elif member.takes(child.value):
            kept[part] = _well_typed(child, member)
    return traced.holding(kept if traced.is_table else list(kept.values()))
