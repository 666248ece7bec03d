"""Which plugins a daemon has, and which of them its settings name."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import some_of
from ..._model.sources import BUILT_IN
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced, trace
from ..._model.tuples import NamedTuple
from .._facts.key_history import releases_with, span_of
from .._facts.plugins import IMAGES, PROXY_PLUGIN_TYPES, short_name
from .._facts.releases import in_range
from .._facts.startup import DIFFER, SNAPSHOTTER, TRANSFER, UNPACK_CONFIG
from .._load.load import ContainerdLoad
from .faults import matches, plugin_at

_DIFF_SERVICE = "io.containerd.service.v1.diff-service"
_SNAPSHOTTER_KEY = ("plugins", IMAGES, "snapshotter")


class Need(NamedTuple):
    """A plugin's need for another plugin that a setting names, such as CRI's need for its snapshotter.

    `type` is the prefix of the needed plugin's full name, and the value of `setting` is the rest.
    """

    plugin: str
    type: str
    setting: Traced

    @property
    def needed(self) -> str:
        return f"{self.type}{self.setting.value}"


def proxy_name(load: ContainerdLoad, name: str) -> str:
    """The full plugin name of an entry in `proxy_plugins`."""
    written = load.tree.value["proxy_plugins"].value[name].value["type"].value
    return f"{PROXY_PLUGIN_TYPES.get(written, written)}.{name}"


def registered(load: ContainerdLoad) -> dict[str, Traced | None]:
    """Map every plugin's full name to the item of `disabled_plugins` that disables it, or to None."""
    proxies = (proxy_name(load, name) for name in load.tree.value["proxy_plugins"].value)
    names = [*load.schema.fields["plugins"].fields, *proxies]
    return {name: load.disabled.get(listed_name(load, name)) for name in names}


def listed_name(load: ContainerdLoad, plugin: str) -> str:
    """A plugin's name in `disabled_plugins` and `required_plugins`. Plugins may share a short name."""
    return short_name(plugin) if load.versions.merged == 1 else plugin


def cri_snapshotter(load: ContainerdLoad) -> Traced | None:
    """The setting that names CRI's snapshotter."""
    name = load.find(*_SNAPSHOTTER_KEY)
    # On 1.x, CRI gets the snapshotter through its client, which takes an empty name for overlayfs.
    if name and not name.value and in_range("-1.7", load.release.number):
        return name.holding("overlayfs")
    return name


def unpack_entries(load: ContainerdLoad) -> list[Traced]:
    """The entries of the transfer service's `unpack_config`, or those of `defaultUnpackConfig` if unset."""
    table = load.find(*UNPACK_CONFIG[:-1])
    if not table or not load.schema.find(*UNPACK_CONFIG):
        return []
    if entries := table.find(UNPACK_CONFIG[-1]):
        return list(entries.value)
    if any(loss.key == UNPACK_CONFIG and loss.outcome == "empty-ignored" for loss in load.record.losses):
        return []  # a dump omits an empty array, but the plugin uses its defaults only for an absent key
    default = [{"platform": "linux", "snapshotter": "overlayfs", "differ": "walking", "optional": False}]
    if in_range("2.3-", load.release.number):
        default.append({"platform": "linux", "snapshotter": "erofs", "differ": "erofs", "optional": True})
    return list(trace(default, BUILT_IN).value)


def is_optional(entry: Traced) -> bool:
    """Whether an entry of `unpack_config` has `optional = true`."""
    return bool((optional := entry.find("optional")) and optional.value)


def named_needs(load: ContainerdLoad) -> Iterator[Need]:
    """Yield a `Need` for each snapshotter and differ that a setting names."""
    if snapshotter := cri_snapshotter(load):
        yield Need(plugin_at(load, _SNAPSHOTTER_KEY), SNAPSHOTTER, snapshotter)
    for _, differ in matches(load, ("plugins", _DIFF_SERVICE, "default", "*")):
        yield Need(_DIFF_SERVICE, DIFFER, differ)
    for entry in unpack_entries(load):
        if not is_optional(entry):
            snapshotter = entry.value["snapshotter"]
            yield Need(TRANSFER, SNAPSHOTTER, snapshotter if snapshotter.value else entry.holding(""))
            if entry.value["differ"].value:
                yield Need(TRANSFER, DIFFER, entry.value["differ"])


def missing_plugin_texts(load: ContainerdLoad, plugin_type: str, name: str) -> tuple[str, str]:
    """The message and the help for a setting that names a plugin that the daemon does not have."""
    noun = {SNAPSHOTTER: "snapshotter", DIFFER: "differ"}.get(plugin_type, "sandboxer")
    known = [short.removeprefix(plugin_type) for short in registered(load) if short.startswith(plugin_type)]
    message = f'there is no {noun} "{name}"' if name else f"no {noun} is named"
    if others := releases_with(("plugins", plugin_type + name)):
        if load.release.number[:2] in [other.number[:2] for other in others]:
            return message, f"this build leaves it out; name one of {some_of(known, 9)}"
        return message, f"it exists only in {span_of(others)}; name one of {some_of(known, 9)}"
    if near := nearest_name(name, known):
        return message, f'did you mean "{near}"?'
    help = f"name one of {some_of(known, 9)}, or declare it under proxy_plugins"
    return message, f"{help}; if your build adds it, check with --containerd auto" if name else help
