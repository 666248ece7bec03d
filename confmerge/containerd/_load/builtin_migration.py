"""containerd's own config migrations, including the settings that they lose.

Each step changes the given tree in place. In containerd, `MigrateConfigTo` in
cmd/containerd/server/config/config.go runs the steps that do not belong to a plugin.
"""

from __future__ import annotations

from collections.abc import Container

from ..._model.keys import Key
from ..._model.record import Loss, Outcome, Record
from ..._model.tree import Traced
from .._facts.plugins import (
    CRI,
    IMAGES,
    PLUGIN_LISTS,
    PROMETHEUS,
    RUNTIME,
    SERVER,
    SHIM_MANAGER,
    TASK,
    long_name,
)
from .._facts.releases import Release
from .._facts.renames import (
    IMAGE_KEYS,
    RENAMED_PLUGINS,
    SCHED_CORE_ENV,
    SIZE_KEYS,
    SNAPSHOT_KEYS,
    SOCKET_KEYS,
    STREAMING_KEYS,
    TCP_KEYS,
    Spelling,
)
from .decoder import wrong_type

DROPPED: Outcome = "dropped-by-migration"
OLD_WINS = "the migration puts the old key's value in its place, whole"
NEW_WINS = "the new key is set too, and the migration keeps only that, whole"
_Entries = dict[str, Traced]


def lacked_runtimes(loss: Loss) -> bool:
    """Whether a loss is a snapshot key that was dropped because its table had no `runtimes`."""
    is_snapshot_key = loss.key[:-1] == ("plugins", IMAGES) and loss.key[-1] in SNAPSHOT_KEYS
    return is_snapshot_key and loss.outcome == DROPPED and loss.by is None


class Migration:
    """The migration steps for one tree, which is a single file or the merge of all files."""

    def __init__(self, tree: Traced, record: Record, release: Release) -> None:
        self._tree = tree
        self._record = record
        self._release = release
        self._has_bin_dirs = Spelling.of(release).has_bin_dirs

    @property
    def _plugins(self) -> _Entries:
        plugins: _Entries = self._tree.value["plugins"].value if "plugins" in self._tree.value else {}
        return plugins

    def lengthen_names(self) -> None:
        """Migrate version 1 to 2 by expanding short plugin names, as `v1Migrate` does."""
        plugins = self._plugins
        for name in [name for name in plugins if "." not in name]:
            table = plugins.pop(name)
            if (kept := plugins.setdefault(long_name(name), table)) is not table:
                reason = "the file has the short and the long name, and containerd keeps either at random"
                self._record.lose(table, ("plugins", name), DROPPED, reason, kept)
        for names in filter(None, map(self._tree.find, PLUGIN_LISTS)):
            names.value = [item.holding(long_name(item.value)) for item in names.value]

    def migrate_plugins(self, disabled: Container[str] = ()) -> None:
        """Migrate version 2 to 3 with each plugin's `ConfigMigration`, which a disabled plugin skips."""
        plugins = self._plugins
        for old, new in RENAMED_PLUGINS.items():
            if old in plugins and new not in disabled:
                self._overwrite(plugins, ("plugins", new), plugins.pop(old))
        if TASK in plugins and SHIM_MANAGER not in disabled and self._is_table(plugins[TASK]):
            self._migrate_sched_core(plugins[TASK])
        if (cri := plugins.get(CRI)) and (cri.is_table or (IMAGES not in disabled and self._is_table(cri))):
            self._split_cri(cri, disabled)

    def _is_table(self, traced: Traced) -> bool:
        """Whether a value is a table. If not, also record a fault, since the migration would panic."""
        if not traced.is_table:
            self._record.fault(wrong_type(traced, "table"))
        return traced.is_table

    def _overwrite(self, table: _Entries, key: Key, traced: Traced) -> None:
        """Set a key, and record the loss of any value that it had."""
        name = str(key[-1])
        if name in table:
            self._record.lose(table[name], key, DROPPED, OLD_WINS, traced)
        table[name] = traced

    def _set_if_absent(self, table: _Entries, key: Key, traced: Traced) -> None:
        """Set a key unless it has a value already. If it has, record the loss of `traced`."""
        if (kept := table.setdefault(str(key[-1]), traced)) is not traced:
            self._record.lose(traced, key, DROPPED, NEW_WINS, kept)

    def _table_at(self, table: _Entries, key: Key, like: Traced) -> _Entries:
        """Return the entries of the table at `key`. If it is missing, create it with `like`'s origin."""
        name = str(key[-1])
        if name not in table or not table[name].is_table:
            self._overwrite(table, key, like.holding({}))
        elif not like.value:
            self._record.lose(like, key, "empty-ignored", "an empty table clears nothing", table[name])
        entries: _Entries = table[name].value
        return entries

    def _migrate_sched_core(self, task: Traced) -> None:
        """Turn `sched_core` into the shim manager's `env`, as core/runtime/v2/shim_manager.go does."""
        manager = task.holding({})
        if flag := task.value.pop("sched_core", None):
            manager = flag.holding({})
            if flag.value is True:
                manager.value["env"] = flag.holding([flag.holding(SCHED_CORE_ENV)])
            else:
                reason = "the migration carries it over only when it is true"
                self._record.lose(flag, ("plugins", TASK, "sched_core"), DROPPED, reason)
        reason = f"each run of the migration overwrites {SHIM_MANAGER} where {TASK} has a table"
        if earlier := self._plugins.pop(SHIM_MANAGER, None):
            self._record.lose(earlier, ("plugins", SHIM_MANAGER), DROPPED, reason, task)
        if manager.value:
            self._plugins[SHIM_MANAGER] = manager

    def _split_cri(self, old: Traced, disabled: Container[str]) -> None:
        """Move the old CRI table's settings to the images plugin and the runtime plugin."""
        # Each step removes the keys that it moves from `rest`. The keys that remain there are lost.
        staying = STREAMING_KEYS if self._release.migration_keeps_streaming_keys else ("disable_tcp_service",)
        rest = {name: traced for name, traced in old.value.items() if name not in staying}
        if "containerd" in rest and rest["containerd"].is_table:
            rest["containerd"] = rest["containerd"].holding(dict(rest["containerd"].value))
        if IMAGES not in disabled:
            self._move_image_keys(old, rest)
        if RUNTIME not in disabled:
            self._move_runtime_keys(old, rest)
        for name, traced in rest.items():
            reason = "the migration does not carry it over"
            self._record.lose(traced, ("plugins", CRI, name), DROPPED, reason)
        if CRI not in disabled:
            old.value = {name: traced for name, traced in old.value.items() if name in staying}

    def _move_image_keys(self, old: Traced, rest: _Entries) -> None:
        """Move CRI's image settings, as `migrateConfig` in plugins/cri/images/plugin.go does."""
        key: Key = ("plugins", IMAGES)
        if not all(map(self._is_table, filter(None, [self._plugins.get(IMAGES), rest.get("containerd")]))):
            return
        images = self._table_at(self._plugins, key, old)
        if "pinned_images" in images and not self._is_table(images["pinned_images"]):
            return
        if sandbox := rest.pop("sandbox_image", None):
            pinned = images.setdefault("pinned_images", old.holding({}))
            self._overwrite(pinned.value, (*key, "pinned_images", "sandbox"), sandbox)
        for name in IMAGE_KEYS:
            if name in rest:
                self._overwrite(images, (*key, name), rest.pop(name))
        path = self._plugins[IMAGES].find("registry", "config_path")
        if path and path.value == "" and self._release.migration_fills_config_path:
            del images["registry"].value["config_path"]
            reason = "the migration puts the built-in default in place of an empty one"
            self._record.lose(path, (*key, "registry", "config_path"), DROPPED, reason)
        section = rest["containerd"].value if "containerd" in rest else {}
        self._runtimes(section)  # called only to record faults for runtimes that are not tables
        for name in SNAPSHOT_KEYS:
            if name in section and "runtimes" in section:
                self._overwrite(images, (*key, name), section.pop(name))
            elif name in section:
                reason = "the migration moves it only if containerd.runtimes is there too"
                self._record.lose(section.pop(name), (*key, name), DROPPED, reason)

    def _move_runtime_keys(self, old: Traced, rest: _Entries) -> None:
        """Move CRI's runtime settings, as `migrateConfig` in plugins/cri/runtime/plugin.go does."""
        key: Key = ("plugins", RUNTIME)
        if not self._release.migration_keeps_new_runtime_keys:
            self._overwrite(self._plugins, key, old.holding({}))
        runtime = self._table_at(self._plugins, key, old)
        for name, traced in list(rest.items()):
            by_key = name == "containerd" or (name == "cni" and self._has_bin_dirs)
            if name in (*IMAGE_KEYS, *STREAMING_KEYS, "sandbox_image") or (by_key and not traced.is_table):
                continue
            del rest[name]
            if name == "containerd":
                self._move_containerd_table(traced, self._table_at(runtime, (*key, name), traced), rest)
            elif by_key:
                self._move_cni_table(traced, self._table_at(runtime, (*key, name), traced))
            else:
                self._set_if_absent(runtime, (*key, name), traced)

    def _move_cni_table(self, old: Traced, new: _Entries) -> None:
        key = ("plugins", RUNTIME, "cni")
        for name, traced in old.value.items():
            if name != "bin_dir":
                self._set_if_absent(new, (*key, name), traced)
        if bin_dir := old.value.get("bin_dir"):
            if not isinstance(bin_dir.value, str):
                self._record.fault(wrong_type(bin_dir, "string"))
            else:
                self._overwrite(new, (*key, "bin_dirs"), bin_dir.holding([bin_dir]))

    def _move_containerd_table(self, old: Traced, new: _Entries, rest: _Entries) -> None:
        for name, traced in old.value.items():
            if name in SNAPSHOT_KEYS:
                rest.setdefault("containerd", old.holding({})).value[name] = traced
            else:
                self._set_if_absent(new, ("plugins", RUNTIME, "containerd", name), traced)
        for runtime in self._runtimes(new):
            if "sandbox_mode" in runtime and "sandboxer" not in runtime:
                runtime["sandboxer"] = runtime.pop("sandbox_mode")

    def _runtimes(self, section: _Entries) -> list[_Entries]:
        if "runtimes" not in section or not self._is_table(section["runtimes"]):
            return []
        return [runtime.value for runtime in section["runtimes"].value.values() if self._is_table(runtime)]

    def migrate_servers(self) -> None:
        """Migrate version 3 to 4 by moving the server tables into plugins, as `serviceMigrate` does.

        Go cannot tell a zero value from an unset key, so a zero counts as unset.
        """
        grpc, ttrpc, debug, metrics = (
            {name: traced for name, traced in table.value.items() if traced.value} if table else {}
            for table in map(self._tree.find, ("grpc", "ttrpc", "debug", "metrics"))
        )
        sizes = _picked(grpc, SIZE_KEYS)
        if "address" in debug:
            self._move_server("debug", SERVER + "debug", self._socket("debug", debug["address"]))
        socket = self._socket("grpc", grpc["address"]) if "address" in grpc else _picked(grpc, SOCKET_KEYS)
        self._move_server("grpc", SERVER + "grpc", socket | sizes)
        if "tcp_address" in grpc:
            tcp = {name: grpc[f"tcp_{name}"] for name in TCP_KEYS if f"tcp_{name}" in grpc}
            self._move_server("grpc", SERVER + "grpc-tcp", tcp | sizes)
        if socket or sizes or "tcp_address" in grpc:
            for name, traced in self._tree.value.pop("grpc").value.items():
                self._record.lose(traced, ("grpc", name), DROPPED, _why_left_behind(name, grpc))

        derived = {}
        if "address" not in ttrpc and "address" in grpc:
            derived = socket | {"address": grpc["address"].holding(grpc["address"].value + ".ttrpc")}
        if ttrpc or derived:
            cause = next(iter((ttrpc or derived).values()))
            self._move_server("ttrpc", SERVER + "ttrpc", self._socket("ttrpc", cause) | derived | ttrpc)
        self._move_server("metrics", PROMETHEUS, _picked(metrics, ("grpc_histogram",)))
        self._move_server("metrics", SERVER + "metrics", _picked(metrics, ("address",)))

    def _socket(self, table: str, cause: Traced) -> _Entries:
        """A socket's address, uid and gid. A key that the file lacks is zero, with `cause`'s origin."""
        zeros = {"address": "", "uid": 0, "gid": 0}
        return {name: self._tree.find(table, name) or cause.holding(zero) for name, zero in zeros.items()}

    def _move_server(self, table: str, plugin: str, entries: _Entries) -> None:
        """Move `entries` from a top-level table to a plugin's table, unless the plugin has one already."""
        if not entries or plugin in self._plugins:
            return
        holder = self._tree.find(table) or next(iter(entries.values()))
        self._tree.value.setdefault("plugins", holder.holding({})).value[plugin] = holder.holding(entries)
        old = holder.value if holder.is_table else {}
        for name, traced in list(old.items()):
            if traced in entries.values():
                del old[name]
            elif table == "ttrpc" and name in entries:
                reason = "it is empty, so the migration derives it from [grpc]"
                self._record.lose(old.pop(name), (table, name), DROPPED, reason)


def _why_left_behind(name: str, grpc: _Entries) -> str:
    """Explain why a key of `[grpc]` was not moved. `grpc` holds the table's non-empty keys."""
    if name not in grpc:
        return "the migration takes an empty value for an unset key"
    if name.startswith("tcp_") and "tcp_address" not in grpc:
        return "the migration moves it only if tcp_address is set too"
    plugin = SERVER + ("grpc-tcp" if name.startswith("tcp_") else "grpc")
    return f"the file also has a table for {plugin}, and the migration keeps only that"


def _picked(entries: _Entries, names: tuple[str, ...]) -> _Entries:
    return {name: entries[name] for name in names if name in entries}
