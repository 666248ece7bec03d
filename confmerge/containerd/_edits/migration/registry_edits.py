"""Find `mirrors` and `configs.*.tls` in a config's files, and edit the files to set `config_path` instead."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

from ...._formats.toml import TomlSource
from ...._formats.toml_keys import edit_keys
from ...._host.writing import Write, changes_of
from ...._model.errors import ConfigError
from ...._model.keys import Key
from ...._model.tree import Traced, trace
from ...._model.tuples import NamedTuple
from ...._writes.marks import GENERATED, header_of
from ...._writes.refusals import NOT_IN_EFFECT
from ..._facts.generated import is_generated
from ..._facts.plugins import CRI, IMAGES
from ..._load.shared_tables import our_files, without_our_files
from ..._registries.endpoints import Registries
from ..._registries.legacy import WILDCARD
from ..._registries.names import is_registry
from ..._registries.presence import REGISTRY
from .generated_files import regenerated

_TLS_KEYS = ("ca_file", "cert_file", "key_file", "insecure_skip_verify")


def written_tls(registries: Registries) -> dict[str, Traced]:
    """The TLS settings by host. They are found on 2.x too, although it ignores them."""
    losses = (loss for loss in registries.load.record.losses if loss.outcome == "unknown-key")
    ignored = {
        str(loss.key[-2]): loss.traced
        for loss in losses
        if loss.key[:-2] == (*REGISTRY, "configs") and loss.key[-1] == "tls" and loss.traced.is_table
    }
    return registries.tls | ignored


class _Table(NamedTuple):
    """One file's `registry` table, and the `mirrors` and `configs.*.tls` in it."""

    source: TomlSource
    traced: Traced
    old: list[Traced]


class OldSettings:
    """The `mirrors` and `configs.*.tls` of all files.

    `left_behind` has the lines that no hosts.toml takes over, and that become comments.
    """

    def __init__(self, registries: Registries, tls: dict[str, Traced]) -> None:
        self._registries, self._load, self._tls = registries, registries.load, tls
        sources = {self._load.files.real(source.name): source for source in self._load.record.sources}
        self._tables = [
            _Table(source, table, list(_old_settings(table)))
            for source in sources.values()
            if isinstance(source, TomlSource) and not _is_rebuilt(source)
            for plugins in _members(trace(source.data, source), "plugins")
            for plugin in _members(plugins, "cri", CRI, IMAGES)
            for table in _members(plugin, "registry")
        ]
        self.left_behind = [
            traced
            for table in self._tables
            for old in table.old
            if old.is_table
            for _, traced in old.settings()
            if traced.value and not self._is_carried(traced.path[3:], traced)
        ]

    def _is_carried(self, key: Key, traced: Traced) -> bool:
        """Whether hosts.toml files take a line's place. `key` starts at `mirrors` or `configs`."""
        name, last = str(key[1]), str(key[-1]).lower()
        if str(key[0]).lower() == "configs":
            used = self._tls[name].find(last) if name in self._tls and last in _TLS_KEYS else None
            return bool(used and used.plain() == traced.plain())
        mirror = self._registries.mirrors.get(name) if name == WILDCARD or is_registry(name) else None
        urls = mirror.value["endpoint"].plain() if mirror and last == "endpoint" and len(key) == 3 else []
        return traced.is_array and all(url in urls for url in traced.plain())

    def writes(self, config_path: str) -> list[Write]:
        """The writes that take out the old settings and set `config_path`.

        containerd can be restarted after any of these writes, and gives the same endpoints.
        """
        # Try the last file first. Our own drop-ins are the last resort, since their owners may remove them.
        homes = sorted(self._tables, key=lambda table: not header_of(table.source))[::-1]
        for home in chain(homes, self._new_tables()):
            writes = self._writes_with(home, config_path)
            after = Registries(self._load.after(changes_of(writes)))
            if after.config_path.value == config_path and not after.config_path.is_built_in:
                return writes
        message = "config_path would not be in effect in any file that has registry settings"
        help = "mend what `confmerge check` reports first"
        raise ConfigError(message, self._registries.config_path_origin, code=NOT_IN_EFFECT, help=help)

    def _new_tables(self) -> Iterator[_Table]:
        """An empty `registry` table for the file whose table of CRI replaces the others on 1.x.

        The old settings of a replaced table may still be in effect, through the generated file.
        """
        if self._load.release.merges_plugin_tables:
            return
        for plugins in _members(without_our_files(self._load).before_defaults, "plugins"):
            for plugin in _members(plugins, "cri", CRI):
                if isinstance(plugin.source, TomlSource) and not _members(plugin, "registry"):
                    yield _Table(plugin.source, trace({}, plugin.source, (*plugin.path, "registry")), [])

    def _writes_with(self, home: _Table, config_path: str) -> list[Write]:
        """The writes for the case that `config_path` goes in the table `home`."""
        sources = dict.fromkeys(table.source for table in self._tables if table.source is not home.source)
        others = [Write(source.name, self._edited(source, {}, config_path)) for source in sources]
        others = [write for write in others if write.content != self._load.files.read(write.path)]
        key = next(
            (line.path for line in _members(home.traced, "config_path")), (*home.traced.path, "config_path")
        )
        writes = [
            *others,
            Write(home.source.name, self._edited(home.source, {key: config_path}, config_path)),
        ]
        mirrors = self._registries.mirrors
        if others and mirrors and self._load.release.merges_plugin_tables:
            # One write must swap all mirrors for config_path, so the home file first gets every mirror.
            whole = {
                (*key[:3], "mirrors", name, "endpoint"): mirror.plain()["endpoint"]
                for name, mirror in mirrors.items()
            }
            writes.insert(0, Write(home.source.name, self._edited(home.source, whole, None)))
        after = self._load.after(changes_of(writes))
        generated = filter(_is_rebuilt, our_files(after.record.sources, GENERATED))
        return writes + [regenerated(source, after, self._load.files) for source in generated]

    def _edited(self, source: TomlSource, add: dict[Key, Any], config_path: str | None) -> bytes:
        """A file without its old settings, with `add`, and with any `config_path` that it sets updated."""
        tables = [table for table in self._tables if table.source is source]
        if config_path:
            lines = (line for table in tables for line in _members(table.traced, "config_path"))
            add = {line.path: config_path for line in lines if line.value} | add
        comments = [traced.path for traced in self.left_behind if traced.source is source]
        return edit_keys(source, [old.path for table in tables for old in table.old], add, comments)


def _is_rebuilt(source: TomlSource) -> bool:
    """Whether a file is our generated file, and can be built anew.

    It is built only for 1.x, so a generated file in config version 3 or 4 has to be edited instead.
    """
    return is_generated(source.name) and source.data.get("version") not in (3, 4)


def _members(table: Traced, *names: str) -> list[Traced]:
    """A table's members of these names, in any letter case, since containerd takes more than one."""
    return [child for name, child in table.children() if str(name).lower() in names]


def _old_settings(table: Traced) -> Iterator[Traced]:
    """The `mirrors` and `configs.*.tls` of a `registry` table. A config with only `tls` is given whole."""
    yield from _members(table, "mirrors")
    for configs in _members(table, "configs"):
        for _, config in configs.children():
            tls = _members(config, "tls")
            yield from [config] if tls and len(tls) == len(config.value) else tls
