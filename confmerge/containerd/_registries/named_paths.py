"""The folders and certificates that pulls need, for `doctor` to look for on a node."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from ..._model.errors import ConfigError, Origin
from ..._model.tuples import NamedTuple
from .._load.load import ContainerdLoad
from .endpoints import Registries
from .hosts import Host
from .legacy import with_tls


class NamedPath(NamedTuple):
    """A path that pulls need. `is_checked` says that `check` already reports the path if it is missing."""

    kind: Literal["folder", "certificate"]
    path: str
    origin: Origin
    is_checked: bool


def named_paths(load: ContainerdLoad) -> list[NamedPath]:
    """Return the roots in `config_path`, and the certificates that the config or a hosts.toml names."""
    registries = Registries(load)
    line, folders = registries.config_path, registries.folders
    paths = [NamedPath("folder", root, line.origin, False) for root in registries.listed if line.origin.line]
    for tls in registries.tls.values():
        with suppress(ConfigError):
            paths += [NamedPath("certificate", *pem, False) for pem in with_tls(Host(), tls).pem_files]
    with suppress(OSError):
        hosts = (host for name in registries.named for host in registries.route(name).hosts if folders.roots)
        paths += [NamedPath("certificate", *pem, True) for host in hosts for pem in host.pem_files]
    return list(dict.fromkeys(paths))
