"""Fragments: what an operator wants installed, and the drop-in that says it on one node."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...errors import ArgumentError, ConfigError
from ...files import Files, StrPath, is_stream, unreadable
from ...keys import Key, is_under
from ...mappings import plain_data
from ...render import to_toml
from ...sources import Source, TomlSource
from ...tree import Node, same, trace
from ..editing.rewriting import Rewrite, rewrite, settings_of, translated
from ..generated import spelling_for
from ..meaning import CANONICAL
from ..names import CRI, DEFAULT_RUNTIME_NAME, RUNC_TYPES, RUNTIMES
from ..ownership import DROP_IN, header, without_header
from ..prediction import Prediction
from ..retiring import blanks_to_retire
from ..spelling import SNAPSHOT_KEYS, Spelling


class Fragment(NamedTuple):
    """`path` is where it lies on this machine, if it is a file."""

    source: TomlSource
    path: str | None = None


def read_fragment(fragment: StrPath | Mapping[str, Any]) -> Fragment:
    """A fragment belongs to the caller, so its path is not inside the node's root."""
    if isinstance(fragment, Mapping):
        name, path = "<fragment>", None
        data = plain_data(fragment, name)
        content = to_toml(trace(data, Source(name, data))).encode()
    elif isinstance(fragment, str | os.PathLike) and "\n" not in os.fspath(fragment):
        files = Files()
        name = files.main_name(fragment)
        path = None if is_stream(name) else name
        try:
            content = files.read(name)
        except OSError as error:
            raise unreadable(name, error) from None
    else:
        raise ArgumentError(
            "a fragment is a path, - for standard input, or a mapping", help="parse TOML text first"
        )
    source = TomlSource(name, content)
    if source.faults:
        raise source.faults[0]
    for key, node in settings_of(source).items():
        if str(key[0]).lower() == "imports" and node.value:
            raise ConfigError(
                "a fragment cannot import other files", node.origin, help="install each file by itself"
            )
    if not settings_of(source):
        raise ConfigError(
            "the fragment sets nothing", source.origin(()), help="use `remove` to take a drop-in away"
        )
    return Fragment(source, path)


def drop_in_content(
    source: TomlSource, base: Prediction, fields: Mapping[str, Any], inherited: Mapping[Key, Any]
) -> bytes:
    """A fragment, or a drop-in of ours, as this node needs it written. `fields` go in its header."""
    spelling = spelling_for(base)
    add = dict(spelling.setting(key, value) for key, value in inherited.items())
    section = ("plugins", CRI, "containerd")
    keys = {Spelling(2).key(key) for key in settings_of(source)} if spelling.version < 3 else set()
    if any((*section, name) in keys for name in SNAPSHOT_KEYS):
        # Or containerd's migration would drop those keys: at once on 2.x, and on 1.x after an upgrade.
        add[spelling.key((*section, "runtimes"))] = {}
    how = Rewrite(spelling, dict(blanks_to_retire(source, spelling, base.release)), add)
    body = without_header(rewrite(source, how).replace("\r\n", "\n"))
    return (header(DROP_IN, **fields) + body).encode()


def inherit(
    source: TomlSource, node: Prediction, earlier_parent: str | None
) -> tuple[str | None, dict[Key, Any]]:
    """The runtime to start new runc-type runtimes from, and the settings that they take from it.

    `node` is the tree without this drop-in. A repeated install stays with its first parent.
    """
    own = translated(source, Rewrite(CANONICAL))
    runtimes = found.value if (found := node.find(*RUNTIMES)) else {}
    heirs = [
        name
        for name in dict.fromkeys(key[4] for key in own if key[:4] == RUNTIMES and key[4:])
        if own.get((*RUNTIMES, name, "runtime_type"), RUNC_TYPES[0]) in RUNC_TYPES
        and not (name in runtimes and runtimes[name].value["runtime_type"].value)
    ]
    default = node.find(*DEFAULT_RUNTIME_NAME)
    parents: list[Any] = [earlier_parent, default and default.value, "runc"]
    parent = next((name for name in parents if name in runtimes and _is_runc(runtimes[name])), None)
    if not heirs or not default:
        return None, {}
    if parent is None:
        message = "the node has no runc-type default runtime to inherit from"
        raise ConfigError(
            message, default.origin, code="nothing-to-inherit", help="install without --inherit"
        )
    built_in = node.schema.default.find(*node.spell((*RUNTIMES, "runc")))
    inherited = {}
    for key, setting in runtimes[parent].settings():
        usual = built_in and built_in.find(*key)
        says_something = setting.value and not (usual and same(usual.plain(), setting.plain()))
        for name in heirs:
            home = node.spell((*RUNTIMES, name)) + key
            present = node.effect.find(*home)  # another file may have begun this runtime
            is_free = not present or present.is_built_in
            if key == ("runtime_type",) or (says_something and is_free):
                inherited[CANONICAL.key(home)] = setting.plain()
    taken = [(_lower(key), value) for key, value in own.items()]
    return parent, {
        key: value
        for key, value in inherited.items()
        if not any(
            is_under(other, _lower(key)) or (is_under(_lower(key), other) and given != {})
            for other, given in taken
        )
    }


def _lower(key: Key) -> Key:
    """containerd takes a runtime's keys in more than one letter case, but not its name."""
    return (*key[:5], *(str(part).lower() for part in key[5:]))


def _is_runc(runtime: Node) -> bool:
    return runtime.value["runtime_type"].value in RUNC_TYPES
