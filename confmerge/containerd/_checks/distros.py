"""Files with which a distribution would not start containerd. So far only k0s has such rules."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._distros.table import K0S_MERGED, Distro
from ..._formats.toml import TomlSource
from ..._model.codes import Code
from ..._model.errors import ConfigError
from ..._model.tree import same, trace
from .._facts.distros import distro_owning, merges_drop_ins, regenerates
from .._facts.plugins import CRI
from .._load.load import ContainerdLoad
from .needs import is_read

DISTRO_REFUSES = Code(
    "distro-refuses",
    "error",
    "k0s would not start containerd. From k0s 1.36, a drop-in must be in config version 3, and have no "
    "table `io.containerd.grpc.v1.cri`. Before that, a main file without its `k0s_managed` line must not "
    "import `/run/k0s/containerd-cri.toml`, which k0s then no longer writes.",
)


@check(DISTRO_REFUSES, needs=is_read)
def check_distro(load: ContainerdLoad) -> Iterator[Finding]:
    distro = distro_owning(load.files, load.main)
    if not distro or distro.name != "k0s":
        return
    if not regenerates(distro, load.files) and (item := load.record.imported_by.get(K0S_MERGED)):
        yield finding(
            DISTRO_REFUSES,
            item.origin,
            f"k0s writes {K0S_MERGED} only while it manages this file, so containerd fails after a reboot",
            "put back the first line, # k0s_managed=true, and keep your settings in drop-ins",
        )
    if load.release.highest_version > 2 and not merges_drop_ins(distro, load.files, load.release):
        for source in k0s_drop_ins(load, distro):
            yield from _refused_by_k0s(source)


def _refused_by_k0s(source: TomlSource) -> Iterator[Finding]:
    """`ValidateConfigFile` in k0s's pkg/component/worker/containerd/configurer.go, from k0s 1.36."""
    tree = trace(source.data, source)
    if (version := tree.find("version")) and not same(version.value, 3):
        message = "k0s refuses to start with a drop-in whose config version is not 3"
        yield finding(DISTRO_REFUSES, version.origin, message, "rewrite the drop-in in config version 3")
    elif table := tree.find("plugins", CRI):
        message = f'k0s refuses to start with a drop-in that has a plugins."{CRI}" table'
        help = "use the tables of config version 3; a setting that has no place there cannot be in a drop-in"
        yield finding(DISTRO_REFUSES, table.origin, message, help)


def k0s_drop_ins(load: ContainerdLoad, distro: Distro) -> list[TomlSource]:
    """Every drop-in that k0s reads, whether or not containerd does."""
    files, sources = load.files, []
    folder = files.name_of(distro.drop_ins[0])
    with suppress(OSError):
        for path in (os.path.join(folder, name) for name in files.names(folder) if name.endswith(".toml")):
            with suppress(OSError, ConfigError):
                sources.append(files.toml(path, files.read(path)))
    return sources
