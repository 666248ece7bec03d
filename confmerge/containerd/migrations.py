"""containerd's own migrations, with all that they lose. They change the tree that they are given."""

from collections.abc import Container

from ..keys import Key
from ..record import Record
from ..tree import Node
from .decoding import wrong_type
from .names import CRI, IMAGES, PLUGIN_LISTS, PROMETHEUS, RUNTIME, SERVER, SHIM_MANAGER, TASK, long_name
from .releases import Release
from .spelling import (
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

DROPPED = "dropped-by-migration"
NEEDS_RUNTIMES = "the migration moves it only if containerd.runtimes is there too"
OLD_WINS = "the migration puts the old key's value in its place, whole"
NEW_WINS = "the new key is set too, and the migration keeps only that, whole"
_Entries = dict[str, Node]


class Migration:
    """The steps for one tree: a file, or the merge of all files."""

    def __init__(self, tree: Node, record: Record, release: Release) -> None:
        self._tree = tree
        self._record = record
        self._release = release
        self._has_bin_dirs = Spelling.of(release).has_bin_dirs

    @property
    def _plugins(self) -> _Entries:
        plugins: _Entries = self._tree.value["plugins"].value if "plugins" in self._tree.value else {}
        return plugins

    def lengthen_names(self) -> None:
        """Version 1 to 2."""
        plugins = self._plugins
        for name in [name for name in plugins if "." not in name]:
            table = plugins.pop(name)
            if (kept := plugins.setdefault(long_name(name), table)) is not table:
                reason = "the file has the short and the long name, and containerd keeps either at random"
                self._record.lose(table, ("plugins", name), DROPPED, reason, kept)
        for names in filter(None, map(self._tree.find, PLUGIN_LISTS)):
            names.value = [item.holding(long_name(item.value)) for item in names.value]

    def migrate_plugins(self, disabled: Container[str] = ()) -> None:
        """Version 2 to 3. A disabled plugin does not run its part."""
        plugins = self._plugins
        for old, new in RENAMED_PLUGINS.items():
            if old in plugins and new not in disabled:
                self._overwrite(plugins, ("plugins", new), plugins.pop(old))
        if TASK in plugins and SHIM_MANAGER not in disabled and self._is_table(plugins[TASK]):
            self._migrate_sched_core(plugins[TASK])
        if CRI in plugins and (
            plugins[CRI].is_table or (IMAGES not in disabled and self._is_table(plugins[CRI]))
        ):
            self._split_cri(plugins[CRI], disabled)

    def _is_table(self, node: Node) -> bool:
        """The migration panics on anything else."""
        if not node.is_table:
            self._record.fault(wrong_type(node, "table"))
        return node.is_table

    def _overwrite(self, table: _Entries, key: Key, node: Node, reason: str = OLD_WINS) -> None:
        name = str(key[-1])
        if name in table:
            self._record.lose(table[name], key, DROPPED, reason, node)
        table[name] = node

    def _fill(self, table: _Entries, key: Key, node: Node) -> None:
        if (kept := table.setdefault(str(key[-1]), node)) is not node:
            self._record.lose(node, key, DROPPED, NEW_WINS, kept)

    def _target(self, table: _Entries, key: Key, like: Node) -> _Entries:
        """The entries of the table at `key`, which is made if there is none."""
        name = str(key[-1])
        if name not in table or not table[name].is_table:
            self._overwrite(table, key, like.holding({}))
        elif not like.value:
            self._record.lose(like, key, "empty-ignored", "an empty table clears nothing", table[name])
        entries: _Entries = table[name].value
        return entries

    def _migrate_sched_core(self, task: Node) -> None:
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

    def _split_cri(self, old: Node, disabled: Container[str]) -> None:
        # Each step takes its keys out of `rest`, so what remains there is what nobody moved.
        staying = STREAMING_KEYS if self._release.migration_keeps_streaming_keys else ("disable_tcp_service",)
        rest = {name: node for name, node in old.value.items() if name not in staying}
        if "containerd" in rest and rest["containerd"].is_table:
            rest["containerd"] = rest["containerd"].holding(dict(rest["containerd"].value))
        if IMAGES not in disabled:
            self._move_image_keys(old, rest)
        if RUNTIME not in disabled:
            self._move_runtime_keys(old, rest)
        for name, node in rest.items():
            reason = "the migration does not carry it over"
            self._record.lose(node, ("plugins", CRI, name), DROPPED, reason)
        if CRI not in disabled:
            old.value = {name: node for name, node in old.value.items() if name in staying}

    def _move_image_keys(self, old: Node, rest: _Entries) -> None:
        key: Key = ("plugins", IMAGES)
        if any(
            not self._is_table(node) for node in (self._plugins.get(IMAGES), rest.get("containerd")) if node
        ):
            return
        images = self._target(self._plugins, key, old)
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
        self._runtimes(section)
        for name in SNAPSHOT_KEYS:
            if name in section and "runtimes" in section:
                self._overwrite(images, (*key, name), section.pop(name))
            elif name in section:
                self._record.lose(section.pop(name), (*key, name), DROPPED, NEEDS_RUNTIMES)

    def _move_runtime_keys(self, old: Node, rest: _Entries) -> None:
        key: Key = ("plugins", RUNTIME)
        if not self._release.migration_keeps_new_runtime_keys:
            self._overwrite(self._plugins, key, old.holding({}))
        runtime = self._target(self._plugins, key, old)
        for name, node in list(rest.items()):
            by_key = name == "containerd" or (name == "cni" and self._has_bin_dirs)
            if name in (*IMAGE_KEYS, *STREAMING_KEYS, "sandbox_image") or (by_key and not node.is_table):
                continue
            del rest[name]
            if name == "containerd":
                self._move_containerd_table(node, self._target(runtime, (*key, name), node), rest)
            elif by_key:
                self._move_cni_table(node, self._target(runtime, (*key, name), node))
            else:
                self._fill(runtime, (*key, name), node)

    def _move_cni_table(self, old: Node, new: _Entries) -> None:
        key = ("plugins", RUNTIME, "cni")
        for name, node in old.value.items():
            if name != "bin_dir":
                self._fill(new, (*key, name), node)
        if bin_dir := old.value.get("bin_dir"):
            if not isinstance(bin_dir.value, str):
                self._record.fault(wrong_type(bin_dir, "string"))
            else:
                self._overwrite(new, (*key, "bin_dirs"), bin_dir.holding([bin_dir]))

    def _move_containerd_table(self, old: Node, new: _Entries, rest: _Entries) -> None:
        for name, node in old.value.items():
            if name in SNAPSHOT_KEYS:
                rest.setdefault("containerd", old.holding({})).value[name] = node
            else:
                self._fill(new, ("plugins", RUNTIME, "containerd", name), node)
        for runtime in self._runtimes(new):
            if "sandbox_mode" in runtime and "sandboxer" not in runtime:
                runtime["sandboxer"] = runtime.pop("sandbox_mode")

    def _runtimes(self, section: _Entries) -> list[_Entries]:
        if "runtimes" not in section or not self._is_table(section["runtimes"]):
            return []
        return [runtime.value for runtime in section["runtimes"].value.values() if self._is_table(runtime)]

    def migrate_servers(self) -> None:
        """Version 3 to 4. Go cannot tell a zero from an unset key, so neither counts as set."""
        grpc, ttrpc, debug, metrics = (
            {name: node for name, node in table.value.items() if node.value} if table else {}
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
            for name, node in self._tree.value.pop("grpc").value.items():
                reason = "the migration skips a zero, a TCP key without tcp_address, and a plugin that is set"
                self._record.lose(node, ("grpc", name), DROPPED, reason)

        derived = {}
        if "address" not in ttrpc and "address" in grpc:
            derived = socket | {"address": grpc["address"].holding(grpc["address"].value + ".ttrpc")}
        if ttrpc or derived:
            cause = next(iter((ttrpc or derived).values()))
            self._move_server("ttrpc", SERVER + "ttrpc", self._socket("ttrpc", cause) | derived | ttrpc)
        self._move_server("metrics", PROMETHEUS, _picked(metrics, ("grpc_histogram",)))
        self._move_server("metrics", SERVER + "metrics", _picked(metrics, ("address",)))

    def _socket(self, table: str, cause: Node) -> _Entries:
        """All three keys. One that the file lacks is zero, because of the line `cause`."""
        zeros = {"address": "", "uid": 0, "gid": 0}
        return {name: self._tree.find(table, name) or cause.holding(zero) for name, zero in zeros.items()}

    def _move_server(self, table: str, plugin: str, entries: _Entries) -> None:
        if not entries or plugin in self._plugins:
            return
        holder = self._tree.find(table) or next(iter(entries.values()))
        self._tree.value.setdefault("plugins", holder.holding({})).value[plugin] = holder.holding(entries)
        old = holder.value if holder.is_table else {}
        for name in [name for name, node in old.items() if name in entries or node in entries.values()]:
            node = old.pop(name)
            if node not in entries.values():
                self._record.lose(node, (table, name), DROPPED, "the migration takes gRPC's value for a zero")


def _picked(entries: _Entries, names: tuple[str, ...]) -> _Entries:
    return {name: entries[name] for name in names if name in entries}
