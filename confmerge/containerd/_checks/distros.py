"""What a distribution does with the files before containerd sees them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.codes import finding
from ..._checks.findings import Finding
from ..._formats.toml import TomlSource
from ..._model.errors import ConfigError, Origin
from ..._model.keys import Key
from ..._model.tree import Traced, same, trace
from .._facts.distros import K0S_MERGED, Distro, distro_owning
from .._facts.plugins import CRI
from .._load.load import ContainerdLoad


def check_distro(load: ContainerdLoad) -> Iterator[Finding]:
    distro = distro_owning(load.files, load.main)
    if not distro or distro.name != "k0s":
        return
    if not distro.regenerates(load.files) and (item := load.record.imported_by.get(K0S_MERGED)):
        yield finding(
            "distro-refuses",
            item.origin,
            f"k0s writes {K0S_MERGED} only while it manages this file, so containerd fails after a reboot",
            "put back the first line, # k0s_managed=true, and keep your settings in drop-ins",
        )
    if load.release.highest_version > 2 and not distro.merges_drop_ins(load.files, load.release):
        for source in k0s_drop_ins(load, distro):
            yield from _refused_by_k0s(source)


def _refused_by_k0s(source: TomlSource) -> Iterator[Finding]:
    """`ValidateConfigFile` in k0s's pkg/component/worker/containerd/configurer.go, from k0s 1.36."""
    tree = trace(source.data, source)
    if (version := tree.find("version")) and not same(version.value, 3):
        message = "k0s refuses to start with a drop-in whose config version is not 3"
        yield finding("distro-refuses", version.origin, message, "rewrite the drop-in in config version 3")
    elif table := tree.find("plugins", CRI):
        message = f'k0s refuses to start with a drop-in that has a plugins."{CRI}" table'
        help = "use the tables of config version 3; a setting that has no place there cannot be in a drop-in"
        yield finding("distro-refuses", table.origin, message, help)


def k0s_drop_ins(load: ContainerdLoad, distro: Distro) -> list[TomlSource]:
    """Every drop-in that k0s reads, whether or not containerd does."""
    files, sources = load.files, []
    folder = files.name_of(distro.drop_ins[0])
    with suppress(OSError):
        for path in (os.path.join(folder, name) for name in files.names(folder) if name.endswith(".toml")):
            with suppress(OSError, ConfigError):
                sources.append(files.toml(path, files.read(path)))
    return sources


def check_merged_by_k0s(load: ContainerdLoad, distro: Distro) -> Iterator[Finding]:
    """Up to 1.35, k0s imports no drop-in with a CRI table. It merges them into one file of its own."""
    merged = next((source for source in load.record.sources if source.name == K0S_MERGED), None)
    held = dict(trace(merged.data, merged).settings()) if merged else {}
    last: dict[Key, Traced] = {}
    behind: dict[str, Origin] = {}
    for source in k0s_drop_ins(load, distro):
        tree = trace(source.data, source)
        if source.name in load.record.imported_by:
            continue
        if source.faults:
            message = "k0s cannot parse this drop-in, and so does not start containerd"
            yield finding(
                "distro-refuses", source.faults[0].origin or Origin(source.name), message, "mend it"
            )
        elif tree.find("plugins", CRI):
            last |= {key: traced for key, traced in tree.settings() if not traced.is_table}
        else:
            behind[source.name] = source.origin(())
    for key, traced in last.items():
        if merged and (key not in held or not same(held[key].plain(), traced.plain())):
            behind.setdefault(traced.source.name, traced.origin)
    for origin in behind.values():
        message = "k0s has not yet taken this drop-in into the files that it writes for containerd"
        yield finding("file-not-imported", origin, message, "restart k0s")
