"""What a config tells the daemon to do, in one spelling for all releases, so that two can be compared."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from ..changes import Setting
from ..keys import Key
from .names import PLUGIN_LISTS, SERVER
from .prediction import Prediction
from .spelling import BIN_DIR, BIN_DIRS, SIZE_KEYS, Spelling

CANONICAL = Spelling(4, has_bin_dirs=True)
_GRPC, _TCP, _TTRPC = (("plugins", SERVER + name) for name in ("grpc", "grpc-tcp", "ttrpc"))


_known: WeakKeyDictionary[Prediction, dict[Key, Setting]] = WeakKeyDictionary()


def meaning(prediction: Prediction) -> Mapping[Key, Setting]:
    """Every setting in effect, defaults included. One proof asks for the same tree's many times."""
    if prediction not in _known:
        _known[prediction] = _work_out(prediction)
    return _known[prediction]


def _work_out(prediction: Prediction) -> dict[Key, Setting]:
    settings = {}
    for key, node in prediction.effect.settings():
        if not node.is_table and key != ("version",):
            canonical, value = CANONICAL.setting(key, node.plain())
            if node.is_array and node.value and node.value[0].is_table and "options" not in key:
                # Releases differ in which blank fields they give such tables.
                value = [{name: field for name, field in item.items() if field} for item in value]
            settings[canonical] = Setting(value, node)
    for name in PLUGIN_LISTS:
        node = settings[name,].node
        names = {CANONICAL.plugin(item) for item in node.plain() if not prediction.misnames_plugin(item)}
        settings[name,] = Setting(sorted(names), node)
    if (bin_dir := settings.pop(BIN_DIR, None)) and bin_dir.value:
        settings[BIN_DIRS] = Setting([bin_dir.value], bin_dir.node)
    if prediction.release.reads_server_tables:
        _add_what_the_daemon_derives(settings)
    if not (tcp_address := settings.get((*_TCP, "address"))) or not tcp_address.value:
        for name in SIZE_KEYS:
            settings.pop((*_TCP, name), None)
    return settings


def _add_what_the_daemon_derives(settings: dict[Key, Setting]) -> None:
    """Before config version 4, the ttrpc and TCP servers follow `[grpc]`."""
    if not settings[(*_TTRPC, "address")].value:
        address = settings[(*_GRPC, "address")]
        settings[(*_TTRPC, "address")] = Setting(address.value + ".ttrpc", address.node)
        for name in ("uid", "gid"):
            settings[(*_TTRPC, name)] = settings[(*_GRPC, name)]
    for name in SIZE_KEYS:
        settings[(*_TCP, name)] = settings[(*_GRPC, name)]


def canonical_key(key: Key) -> Key:
    key = CANONICAL.key(key)
    return BIN_DIRS if key == BIN_DIR else key


def is_implied(key: Key, setting: Setting) -> bool:
    """Whether a file's line for another key brought this value about."""
    written = setting.node.path
    return not setting.node.is_built_in and str(canonical_key(written)).lower() != str(key).lower()
