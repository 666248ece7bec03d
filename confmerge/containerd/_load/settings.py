"""A load's settings in one canonical spelling, so that the loads of different releases can be compared."""

from __future__ import annotations

from collections.abc import Callable

from ..._load.load import Setting
from ..._model.keys import Key
from ..._model.tree import Traced
from .._facts.plugins import PLUGIN_LISTS, SERVER
from .._facts.releases import Release
from .._facts.renames import BIN_DIR, BIN_DIRS, SIZE_KEYS, Spelling
from .runtime_options import in_declared_case

CANONICAL = Spelling(4, has_bin_dirs=True)
_GRPC, _TCP, _TTRPC = (("plugins", SERVER + name) for name in ("grpc", "grpc-tcp", "ttrpc"))


def canonical_settings(
    in_effect: Traced, release: Release, is_misnamed_plugin: Callable[[str], object]
) -> dict[Key, Setting]:
    """Flatten the tree in effect to canonical keys, and even out how releases print the same setting."""
    settings = {}
    for key, traced in in_effect.settings():
        if not traced.is_table and key != ("version",):
            canonical, value = CANONICAL.setting(key, traced.plain())
            if traced.is_array and traced.value and traced.value[0].is_table and "options" not in key:
                # Releases differ in which empty fields they add to the tables in an array.
                value = [{name: field for name, field in item.items() if field} for item in value]
            settings[in_declared_case(canonical)] = Setting(value, traced)
    for name in PLUGIN_LISTS:
        traced = settings[name,].traced
        names = {CANONICAL.plugin(item) for item in traced.plain() if not is_misnamed_plugin(item)}
        settings[name,] = Setting(sorted(names), traced)
    if (bin_dir := settings.pop(BIN_DIR, None)) and bin_dir.value:
        settings[BIN_DIRS] = Setting([bin_dir.value], bin_dir.traced)
    if release.reads_server_tables:
        _add_what_the_daemon_derives(settings)
    if not (tcp_address := settings.get((*_TCP, "address"))) or not tcp_address.value:
        for name in SIZE_KEYS:
            settings.pop((*_TCP, name), None)
    return settings


def _add_what_the_daemon_derives(settings: dict[Key, Setting]) -> None:
    """Add the ttrpc and TCP servers' settings that come from `[grpc]` before config version 4."""
    if not settings[(*_TTRPC, "address")].value:
        address = settings[(*_GRPC, "address")]
        settings[(*_TTRPC, "address")] = Setting(address.value + ".ttrpc", address.traced)
        for name in ("uid", "gid"):
            settings[(*_TTRPC, name)] = settings[(*_GRPC, name)]
    for name in SIZE_KEYS:
        settings[(*_TCP, name)] = settings[(*_GRPC, name)]


def canonical_key(key: Key) -> Key:
    """Translate a key from any config version into the canonical spelling."""
    key = in_declared_case(CANONICAL.key(key))
    return BIN_DIRS if key == BIN_DIR else key


def is_implied(key: Key, setting: Setting) -> bool:
    """Whether a setting's value comes from a line that sets a different key."""
    written = setting.traced.path
    return not setting.traced.is_built_in and str(canonical_key(written)).lower() != str(key).lower()
