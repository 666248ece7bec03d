"""Whether a tree has anything to do with registries. Most have not, and skip importing the rest."""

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
    """The usual place for hosts."""
    return posixpath.join(posixpath.dirname(main), "certs.d")


def mirror_list_beside(main: str) -> str:
    return posixpath.join(posixpath.dirname(main), "confmerge-mirrors.list")


def has_registry_settings(load: ContainerdLoad) -> bool:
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
    """Whether what was given as a main file is a hosts.toml, by its name or else by its keys."""
    keys = source.data.keys()
    looks_so = posixpath.basename(source.name) == HOSTS_FILE or (
        keys & {"host", "server"} and keys <= _HOSTS_KEYS
    )
    return bool(looks_so) and not keys & {"version", "imports", "plugins"}
