"""The settings that a daemon really acts on.

Two releases can print the same setting in their dumps although only one of them obeys it.
"""

from __future__ import annotations

from ..._load.load import Setting
from ..._model.keys import Key
from ..._model.sources import BUILT_IN
from ..._model.tree import trace
from .._facts.key_history import has_key, is_idle
from .._facts.plugins import CRI, IMAGES, PLUGIN_LISTS, RUNTIME, SERVER, short_name
from .._facts.renames import ENABLE_CDI
from .._facts.startup import OTLP, TRACING
from .load import ContainerdLoad
from .settings import CANONICAL

_DISABLED = ("disabled_plugins",)
_SOCKET_TABLES = (("plugins", SERVER + "grpc"), ("plugins", SERVER + "ttrpc"))
_TRACING_TABLES = (("plugins", OTLP), ("plugins", TRACING))


def acted_on(load: ContainerdLoad, other: ContainerdLoad) -> dict[Key, Setting]:
    """The settings that the daemon obeys under `load`, for comparison with `other`.

    `other` is another release's load of the same files.
    """
    unknown_options = {loss.traced for loss in load.record.losses if loss.outcome == "unknown-option"}
    ignores_tracing = not load.release.obeys_tracing_keys
    settings = {}
    for key, setting in load.settings().items():
        if key[:2] in _TRACING_TABLES and (ignores_tracing or is_idle(key, setting.value)):
            continue
        if is_disabled(key, load) or (setting.value and setting.traced in unknown_options):
            continue
        settings[key] = setting
    has_cdi = has_key(load.release, ("plugins", RUNTIME, "cdi_spec_dirs"))
    if has_cdi and not has_key(load.release, ENABLE_CDI) and not load.cri_disabled_by:
        settings[ENABLE_CDI] = Setting(True, trace(True, BUILT_IN))  # without its switch, CDI is always on
    settings[_DISABLED] = settings[_DISABLED]._replace(value=_disabled_names(load, other))
    return settings


def tracing_lines(load: ContainerdLoad) -> set[str]:
    """The `file:line` of each tracing key that asks for something, whether or not the daemon obeys it."""
    return {
        setting.traced.origin.short
        for key, setting in load.settings().items()
        if key[:2] in _TRACING_TABLES and not is_idle(key, setting.value) and not is_disabled(key, load)
    }


def _disabled_names(load: ContainerdLoad, other: ContainerdLoad) -> list[str]:
    """The names in `disabled_plugins`, without a CRI plugin that is listed although CRI still runs.

    A release that lacks a plugin does not run it, so the plugin's name normally counts as obeyed there. CRI
    is the exception: 1.x lacks two of the three CRI plugins of 2.x, and runs CRI even if those two are
    listed.
    """
    names = set(load.settings()[_DISABLED].value)
    if not load.cri_disabled_by and other.cri_disabled_by:
        names.discard(CANONICAL.plugin(other.cri_disabled_by.value))
    return sorted(names)


def why_not_acted_on(key: Key, load: ContainerdLoad, other: ContainerdLoad) -> str:
    """Explain why a setting that `other` obeys has no effect under `load`, or return "".

    This covers the cases for which the load's record gives no reason.
    """
    if key[0] in PLUGIN_LISTS:
        names = load.before_defaults.find(*key)
        for name in names.plain() if names else ():
            right = load.misnames_plugin(name)
            if right and CANONICAL.plugin(name) in other.settings()[key].value:
                return f'the plugin is called "{right}", so "{name}" names nothing'
        if other.cri_disabled_by and not load.cri_disabled_by:
            return f'there is no plugin "{other.cri_disabled_by.value}"'
    if is_socket_owner(key) and not load.release.reads_server_tables:
        return "the migration gives the sockets the uid and gid of the file that sets grpc.address"
    if is_disabled(key, load):
        return "its plugin is disabled"
    if key[:2] in _TRACING_TABLES and not load.release.obeys_tracing_keys:
        return "tracing is set up only by the OTEL_* environment variables"
    return ""


def is_socket_owner(key: Key) -> bool:
    """Whether a key, in any spelling, is the uid or gid of the gRPC or the ttrpc socket."""
    *table, name = CANONICAL.key(key)
    return tuple(table) in _SOCKET_TABLES and name in ("uid", "gid")


def is_disabled(key: Key, load: ContainerdLoad) -> bool:
    """Whether the plugin that reads a key is disabled.

    In 2.x CRI is three plugins. Disabling any of them stops all pods, so all three then count as disabled.
    """
    plugin = load.spelling.key(key)[:2]
    if plugin[0] != "plugins":
        return False
    if plugin[1] in (CRI, IMAGES, RUNTIME):
        return load.cri_disabled_by is not None
    name = str(plugin[1])
    return (short_name(name) if load.versions.merged == 1 else name) in load.disabled
