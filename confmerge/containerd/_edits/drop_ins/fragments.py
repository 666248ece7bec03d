"""Read a fragment, the settings that an operator wants installed, and make a node's drop-in from it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...._formats.render import to_toml
from ...._formats.toml import TomlSource
from ...._formats.toml_edit import with_lf
from ...._host.files import StrPath
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError
from ...._model.keys import Key, is_under
from ...._model.sources import Source
from ...._model.tree import Traced, same, trace
from ...._model.tuples import NamedTuple
from ...._writes import fragments
from ...._writes.marks import drop_in_header, without_header
from ..._boot.cri import runtimes_in_use
from ..._boot.programs import option_of, runtimes_of
from ..._facts.plugins import CRI, DEFAULT_RUNTIME_NAME, RUNC_TYPES, RUNTIMES
from ..._facts.renames import SNAPSHOT_KEYS, Spelling
from ..._load.load import ContainerdLoad
from ..._load.settings import CANONICAL
from ..._load.shared_tables import spelling_for
from ..migration.obsolete_keys import blanks_to_retire
from ..migration.rewrite import Rewrite, rewrite, settings_of, translated
from . import cgroup_driver

NOTHING_TO_INHERIT = Code(
    "nothing-to-inherit",
    "error",
    "`--inherit` was given, and the node has no runtime for the new one to start from.",
    tags=[Tag.REFUSAL],
)


class TomlFragment(NamedTuple):
    """A parsed fragment. `path` is its file on this machine, or None if it did not come from a file."""

    source: TomlSource
    path: str | None = None


def read_fragment(fragment: StrPath | Mapping[str, Any] | TomlFragment) -> TomlFragment:
    """Read a fragment as TOML, whatever its suffix. Raises if it imports files or sets nothing."""
    if isinstance(fragment, TomlFragment):
        return fragment
    name, content, path = fragments.read_fragment(fragment)
    if isinstance(content, dict):
        content = to_toml(trace(content, Source(name, content))).encode()
    source = TomlSource.load(name, content)
    if source.faults:
        raise source.faults[0]
    for key, traced in settings_of(source).items():
        if str(key[0]).lower() == "imports" and traced.value:
            raise ConfigError(
                "a fragment cannot import other files", traced.origin, help="install each file by itself"
            )
    if not settings_of(source):
        raise ConfigError(
            "the fragment sets nothing", source.origin(()), help="use `remove` to take a drop-in away"
        )
    return TomlFragment(source, path)


def drop_in_content(
    source: TomlSource, base: ContainerdLoad, fields: Mapping[str, Any], inherited: Mapping[Key, Any]
) -> bytes:
    """The drop-in for a fragment or an installed drop-in, in the config version that the node needs.

    `base` is the node without our files. `fields` go in the header, and the `inherited` settings are added.
    """
    spelling = spelling_for(base)
    add = dict(spelling.setting(key, value) for key, value in inherited.items())
    section = ("plugins", CRI, "containerd")
    keys = {Spelling(2).key(key) for key in settings_of(source)} if spelling.version < 3 else set()
    if any((*section, name) in keys for name in SNAPSHOT_KEYS):
        # Without a table of runtimes, containerd's migration drops those keys: at once on 2.x, and on
        # 1.x after an upgrade.
        add[spelling.key((*section, "runtimes"))] = {}
    how = Rewrite(spelling, dict(blanks_to_retire(source, spelling, base.release)), add)
    body = without_header(with_lf(rewrite(source, how)))
    return (drop_in_header(**fields) + body).encode()


def inherit(
    source: TomlSource, without: ContainerdLoad, earlier_parent: str | None
) -> tuple[str | None, dict[Key, Any]]:
    """The name of the parent runtime, and the settings that the fragment's new runc-type runtimes inherit.

    `without` is the load without this drop-in. A repeated install keeps its `earlier_parent`.
    """
    own = translated(source, Rewrite(CANONICAL))
    runtimes = found.value if (found := without.find(*RUNTIMES)) else {}
    heirs, default = _new_runc_runtimes(own, runtimes), without.find(*DEFAULT_RUNTIME_NAME)
    if not heirs or not default:
        return None, {}
    default_name = default.value
    if section := without.find(*RUNTIMES[:-1]):
        runtimes, default_name = runtimes_in_use(section)  # on 1.x, a legacy table may be the default
    candidates = (earlier_parent, default_name, "runc")
    parent = next((name for name in candidates if name in runtimes and _is_runc(runtimes[name])), None)
    if parent is None:
        message = "the node has no runc-type default runtime to inherit from"
        raise ConfigError(message, default.origin, code=NOTHING_TO_INHERIT, help="install without --inherit")
    offered = _settings_to_pass_on(runtimes[parent], heirs, without)
    return parent, {key: value for key, value in offered if not _is_set_in(own, key)}


def with_cgroup_driver(source: TomlSource, without: ContainerdLoad) -> dict[Key, Any]:
    """The settings that give each new runc-type runtime the node's cgroup driver, if no file chooses one."""
    own = translated(source, Rewrite(CANONICAL))
    runtimes = found.value if (found := without.find(*RUNTIMES)) else {}
    keys = [
        (*RUNTIMES, name, "options", cgroup_driver.OPTION)
        for name in _new_runc_runtimes(own, runtimes)
        if (*RUNTIMES, name, "runtime_type") in own and not _has_driver(without, str(name))
    ]
    unset = [key for key in keys if not _is_set_in(own, key)]
    return dict.fromkeys(unset, True) if unset and cgroup_driver.uses_systemd(without, own) else {}


def _has_driver(load: ContainerdLoad, name: str) -> bool:
    """Whether a file sets a runtime's cgroup driver. A file may do so without declaring the runtime."""
    runtime = runtimes_of(load)[0].get(name)
    option = runtime and option_of(load, runtime, cgroup_driver.OPTION)
    return bool(option and not option.is_built_in)


def _new_runc_runtimes(own: Mapping[Key, Any], runtimes: Mapping[Any, Traced]) -> list[str | int]:
    """The runtimes in the fragment that have no type on the node yet, and are of a runc type or of none."""
    typed = {name for name, runtime in runtimes.items() if runtime.value["runtime_type"].value}
    names = dict.fromkeys(key[4] for key in own if key[:4] == RUNTIMES and key[4:] and key[4] not in typed)
    return [name for name in names if own.get((*RUNTIMES, name, "runtime_type"), RUNC_TYPES[0]) in RUNC_TYPES]


def _settings_to_pass_on(
    parent: Traced, heirs: list[str | int], load: ContainerdLoad
) -> Iterator[tuple[Key, Any]]:
    """For each heir, the parent's type and the parent's settings that differ from the defaults.

    A setting that a file already gives to the heir is not passed on.
    """
    built_in = load.schema.default.find(*load.spell((*RUNTIMES, "runc")))
    for key, setting in parent.settings():
        usual = built_in and built_in.find(*key)
        is_special = setting.value and not (usual and same(usual.plain(), setting.plain()))
        for name in heirs:
            heir_key = load.spell((*RUNTIMES, name)) + key
            present = load.in_effect.find(*heir_key)
            if key == ("runtime_type",) or (is_special and (not present or present.is_built_in)):
                yield CANONICAL.key(heir_key), setting.plain()


def _is_set_in(own: Mapping[Key, Any], key: Key) -> bool:
    """Whether the fragment sets this key, a key below it, or a plain value above it."""
    return any(
        is_under(_case_folded(other), _case_folded(key))
        or (is_under(_case_folded(key), _case_folded(other)) and value != {})
        for other, value in own.items()
    )


def _case_folded(key: Key) -> Key:
    """A runtime's key in lower case. The runtime's name stays as it is, since its letter case matters."""
    return (*key[:5], *(str(part).lower() for part in key[5:]))


def _is_runc(runtime: Traced) -> bool:
    return runtime.value["runtime_type"].value in RUNC_TYPES
