"""Quick tests of whether a config has registry settings at all.

Most have none, and skip the registry model.
"""

from __future__ import annotations

import posixpath

from ..._model.sources import Source
from .._facts.plugins import IMAGES
from .._load.load import ContainerdLoad

HOSTS_FILE = "hosts.toml"
REGISTRY = ("plugins", IMAGES, "registry")
TRANSFER_PATH = ("plugins", "io.containerd.transfer.v1.local", "config_path")
_HOSTS_KEYS = {"host", "server", "capabilities", "ca", "client", "skip_verify", "header", "override_path"}


def folder_beside(main: str) -> str:
    """Return the certs.d beside a main file, which is the usual root for hosts.toml files."""
    return posixpath.join(posixpath.dirname(main), "certs.d")


def mirror_list_beside(main: str) -> str:
    """Return the path of the list in which `registry add` records the roots that it has written to."""
    return posixpath.join(posixpath.dirname(main), "confmerge-mirrors.list")


def has_registry_settings(load: ContainerdLoad) -> bool:
    """Whether CRI is on, and the config sets a registry key or has a certs.d or mirror list beside it."""
    table = load.find(*REGISTRY)
    if not table or load.cri_disabled_by:
        return False
    settings = [*table.value.values(), load.find(*TRANSFER_PATH)]
    is_set = any(setting and setting.value and not setting.is_built_in for setting in settings)
    files, main = load.files, load.main
    return is_set or files.is_folder(folder_beside(main)) or files.is_file(mirror_list_beside(main))


def is_lone_hosts_file(load: ContainerdLoad) -> bool:
    """Whether the user gave a hosts.toml in place of a main file."""
    return any(map(is_hosts_file, load.record.sources[:1]))


def is_hosts_file(source: Source) -> bool:
    """Whether a file that was given as a main file is really a hosts.toml, by its name or its keys."""
    keys = source.data.keys()
    looks_so = posixpath.basename(source.name) == HOSTS_FILE or (
        keys & {"host", "server"} and keys <= _HOSTS_KEYS
    )
    return bool(looks_so) and not keys & {"version", "imports", "plugins"}
