"""Translate a setting's key between config versions, in both directions.

The translation keeps the setting's meaning. containerd's own migration, which loses some settings, is
modelled in _load/builtin_migration.py. That module takes its lists of keys from here.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from .plugins import (
    CRI,
    IMAGES,
    PLUGIN_LISTS,
    PROMETHEUS,
    RUNTIME,
    RUNTIMES,
    SERVER,
    SHIM_MANAGER,
    TASK,
    long_name,
    short_name,
)
from .releases import Release
from .schema import schema_of

IMAGE_KEYS = (
    "registry",
    "image_decryption",
    "max_concurrent_downloads",
    "image_pull_progress_timeout",
    "image_pull_with_sync_fs",
    "stats_collect_period",
)
SNAPSHOT_KEYS = ("snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers")
STREAMING_KEYS = (
    "disable_tcp_service",
    "stream_server_address",
    "stream_server_port",
    "stream_idle_timeout",
    "enable_tls_streaming",
    "x509_key_pair_streaming",
)
TCP_KEYS = ("address", "tls_ca", "tls_cert", "tls_key", "tls_common_name")
SOCKET_KEYS = ("address", "uid", "gid")
SIZE_KEYS = ("max_recv_message_size", "max_send_message_size")
RENAMED_PLUGINS = {
    "io.containerd.monitor.v1.cgroups": "io.containerd.monitor.task.v1.cgroups",
    "io.containerd.internal.v1.restart": "io.containerd.monitor.container.v1.restart",
}
SCHED_CORE_ENV = "SCHED_CORE=1"
# 1.7 finds these plugins by their short names too, but containerd's migration does not know those names.
_LATER_SHORT_NAMES = {
    "nri": "io.containerd.nri.v1.nri",
    "local": "io.containerd.transfer.v1.local",
    "blockfile": "io.containerd.snapshotter.v1.blockfile",
}

_CRI, _IMAGES, _RUNTIME = ("plugins", CRI), ("plugins", IMAGES), ("plugins", RUNTIME)
_OLD_BIN_DIR, BIN_DIR = (*_CRI, "cni", "bin_dir"), (*_RUNTIME, "cni", "bin_dir")
BIN_DIRS = (*_RUNTIME, "cni", "bin_dirs")
ENABLE_CDI = (*_RUNTIME, "enable_cdi")
_SCHED_CORE, _SHIM_ENV = ("plugins", TASK, "sched_core"), ("plugins", SHIM_MANAGER, "env")

# The keys that each config version moved, as {old prefix: new prefix}. The longest matching prefix wins.
_MOVES: dict[int, dict[Key, Key]] = {
    3: {
        _CRI: _RUNTIME,
        (*_CRI, "sandbox_image"): (*_IMAGES, "pinned_images", "sandbox"),
        **{(*_CRI, name): (*_IMAGES, name) for name in IMAGE_KEYS},
        **{(*_CRI, "containerd", name): (*_IMAGES, name) for name in SNAPSHOT_KEYS},
        **{(*_CRI, name): (*_CRI, name) for name in STREAMING_KEYS},
        **{("plugins", old): ("plugins", new) for old, new in RENAMED_PLUGINS.items()},
        _SCHED_CORE: _SHIM_ENV,
    },
    4: {
        ("grpc",): ("plugins", SERVER + "grpc"),
        **{("grpc", f"tcp_{name}"): ("plugins", SERVER + "grpc-tcp", name) for name in TCP_KEYS},
        ("ttrpc",): ("plugins", SERVER + "ttrpc"),
        **{("debug", name): ("plugins", SERVER + "debug", name) for name in SOCKET_KEYS},
        ("metrics",): ("plugins", SERVER + "metrics"),
        ("metrics", "grpc_histogram"): ("plugins", PROMETHEUS, "grpc_histogram"),
    },
}
_MOVES_BACK = {version: {new: old for old, new in moves.items()} for version, moves in _MOVES.items()}
# Most plugins have the same keys in every version.
_PLUGINS_WITH_MOVES = {key[:2] for moves in _MOVES.values() for key in (*moves, *moves.values())}


def _long(name: str) -> str:
    return _LATER_SHORT_NAMES.get(name) or long_name(name)


def _moved(key: Key, moves: dict[Key, Key]) -> Key:
    for length in range(min(len(key), 4), 0, -1):
        if key[:length] in moves:
            return moves[key[:length]] + key[length:]
    return key


def _runtime_key_renamed(key: Key, old: str, new: str) -> Key:
    return (*key[:5], new, *key[6:]) if key[:4] == RUNTIMES and key[5:6] == (old,) else key


def _to_newer(key: Key, version: int) -> Key:
    """Translate a key from the previous config version to `version`."""
    return _runtime_key_renamed(_moved(key, _MOVES[version]), "sandbox_mode", "sandboxer")


def _to_older(key: Key, version: int) -> Key:
    """Translate a key from `version` to the previous config version."""
    renamed = _runtime_key_renamed(key, "sandboxer", "sandbox_mode") if version == 3 else key
    older = _moved(renamed, _MOVES_BACK[version])
    # A key that is new in this version keeps its name, or it would turn into another setting.
    return older if older == key or _to_newer(older, version) == key else key


class Spelling(NamedTuple):
    """The names that one config version has for keys and plugins.

    Within config versions 3 and 4, releases differ in CNI's program folder: 2.0 has only `bin_dir`, 2.1 to
    2.3 have both `bin_dir` and `bin_dirs`, and 2.4 has only `bin_dirs`.
    """

    version: int
    has_bin_dirs: bool = False
    has_later_short_names: bool = True
    has_bin_dir: bool = True

    @classmethod
    def of(cls, release: Release, version: int | None = None) -> Spelling:
        """The spelling that a release expects in a file of `version`. The default is that of its dump."""
        schema = schema_of(release.number)
        return cls(
            version or release.highest_version,
            has_bin_dirs=schema.find(*BIN_DIRS) is not None,
            has_later_short_names=release.migrates == "never",
            has_bin_dir=any(schema.find(*key) for key in (_OLD_BIN_DIR, BIN_DIR)),
        )

    def key(self, key: Key) -> Key:
        """Translate a key from any config version into this spelling."""
        # The name of a runtime or registry never affects the result. Replacing it with "*" lets
        # thousands of keys share a few cached answers.
        if len(key) > 4:
            spelt = self._respell((*key[:4], "*", *key[5:]))
            at = len(spelt) - len(key) + 4
            return (*spelt[:at], key[4], *spelt[at + 1 :])
        return self._respell(key)

    @lru_cache(maxsize=4096)  # noqa: B019 - a Spelling is a small value
    def _respell(self, key: Key) -> Key:
        if key[:1] == ("plugins",) and len(key) > 1 and isinstance(key[1], str):
            key = ("plugins", _long(key[1]), *key[2:])
        if self.version >= 3 and self.has_bin_dirs:
            if key[:4] == _OLD_BIN_DIR or (key[:4] == BIN_DIR and not self.has_bin_dir):
                key = BIN_DIRS + key[4:]
        elif key[:4] == BIN_DIRS:
            key = BIN_DIR
        if key[:1] != ("plugins",) or key[:2] in _PLUGINS_WITH_MOVES:
            for version in _MOVES:
                if version <= self.version:
                    key = _to_newer(key, version)
            for version in reversed(_MOVES):
                if version > self.version:
                    key = _to_older(key, version)
        if self.version == 1 and key[:1] == ("plugins",) and len(key) > 1:
            key = ("plugins", self._short(str(key[1])), *key[2:])
        return key

    def _short(self, name: str) -> str:
        """A plugin's short name, or its full name if the short name would not expand back to it."""
        lengthen = _long if self.has_later_short_names else long_name
        return short_name(name) if lengthen(short_name(name)) == name else name

    def plugin(self, name: str) -> str:
        """Translate a name in `disabled_plugins` or `required_plugins` into this spelling."""
        if self.version == 1:
            return self._short(Spelling(2).plugin(name))
        name = _long(name)
        if self.version >= 3:
            return RENAMED_PLUGINS.get(name, name)
        return next((old for old, new in RENAMED_PLUGINS.items() if new == name), name)

    def setting(self, key: Key, value: Any) -> tuple[Key, Any]:
        """Translate a key and its value into this spelling.

        If the translated key cannot hold the value, the key and the value are returned unchanged.
        """
        if len(key) == 1 and key[0] in PLUGIN_LISTS and isinstance(value, list):
            return key, [self.plugin(name) if isinstance(name, str) else name for name in value]
        new_key = self.key(key)
        change = key[-1], new_key[-1]
        if change == ("bin_dir", "bin_dirs"):
            # Beside `bin_dirs`, an empty `bin_dir` means "not set", which no list of folders can say.
            return (key, value) if key == BIN_DIR and value == "" else (new_key, [value])
        if change == ("bin_dirs", "bin_dir"):
            return (new_key, value[0]) if isinstance(value, list) and len(value) == 1 else (key, value)
        if change == ("sched_core", "env"):
            if not isinstance(value, bool):
                return key, value
            return new_key, [SCHED_CORE_ENV] if value else []
        if change == ("env", "sched_core"):
            return (new_key, bool(value)) if value in ([], [SCHED_CORE_ENV]) else (key, value)
        return new_key, value


SPELLINGS = [Spelling(version, has_bin_dirs) for version in (1, 2, 3, 4) for has_bin_dirs in (False, True)]
