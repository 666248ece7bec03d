"""Why a folder of hosts is not read. `check`, `diff` and `registry resolve` all give these reasons."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from ..._formats.go_urls import split_port
from ..._host.checkout import Checkout
from ..._host.files import is_stream
from ..._model.errors import ConfigError
from .._load.load import ContainerdLoad
from .endpoints import Registries
from .folders import HostsFolders
from .mirror_list import listed_roots
from .names import DEFAULT, HUB, HUB_HOST, folder_names, meant_registry, registry_of
from .presence import TRANSFER_PATH, folder_beside

ONE_FOLDER = "the transfer service takes the whole of config_path, colons and all, as the name of one folder"


def unread_roots(registries: Registries) -> dict[str, str]:
    """Return each root that seems to be in use but that pulls do not read, with the reason."""
    files, path = registries.files, registries.config_path
    roots = {} if path.is_built_in else dict.fromkeys(registries.listed, ONE_FOLDER)
    if (other := registries.load.find(*TRANSFER_PATH)) and other.value.startswith("/"):
        roots.setdefault(
            files.name_of(other.value), "a kubelet's pull does not use the transfer plugin's config_path"
        )
    if not is_stream(registries.load.main):
        state = "is not set" if path.is_built_in or not path.value else "names another folder"
        is_in_list = is_copy(registries) and registries.folders.roots != registries.listed
        reason = ONE_FOLDER if is_in_list else f"registry.config_path {state}"
        roots.setdefault(folder_beside(registries.load.main), reason)
        with suppress(ConfigError):  # the commands that need the list report its faults
            for root in listed_roots(files, registries.load.main):
                roots.setdefault(root, f"registry.config_path {state}")
    present = [root for root in roots if "\0" not in root and files.is_folder(root)]
    read = {files.real(root) for root in registries.folders.roots if files.is_folder(root)}
    return {root: roots[root] for root in present if files.real(root) not in read}


def is_copy(registries: Registries) -> bool:
    """Whether the config was copied off its node, along with the certs.d that its `config_path` means."""
    files, path = registries.files, registries.config_path
    if files.is_node or (path.is_built_in and registries.puller == "transfer"):
        return False
    beside = files.absolute(folder_beside(registries.load.main))
    return bool(_usual_root(registries)) and beside not in registries.listed and files.is_folder(beside)


def _usual_root(registries: Registries) -> str | None:
    return next((root for root in registries.listed if root.endswith("/containerd/certs.d")), None)


def as_on_its_node(load: ContainerdLoad) -> Registries:
    """Return a load's `Registries`. For a copied config, the certs.d beside it stands in for the node's."""
    registries = Registries(load)
    if is_stream(load.main) or not is_copy(registries):
        return registries
    node_path = posixpath.join(posixpath.dirname(_usual_root(registries) or ""), "config.toml")
    return Registries(load, Checkout(load.main, node_path, None))


def unread_for(registries: Registries, registry: str) -> Iterator[tuple[str, str]]:
    """Yield each folder that may be meant for a registry but is not used for it, with the reason."""
    folders = registries.folders
    matches = folders.matches(registry)
    yield from ((path, f"{matches[0]} is found first") for path in matches[1:])
    for path in folders.paths:
        name = posixpath.basename(path)
        is_near = split_port(meant_registry(name) or "")[0] == split_port(registry)[0]
        if path not in matches and (is_near or name in ("*", DEFAULT)):
            yield path, why_misnamed(folders, path) or f"the image's registry is {registry}, exactly"
    yield from in_unread_roots(registries, registry)


def in_unread_roots(registries: Registries, registry: str) -> Iterator[tuple[str, str]]:
    """Yield the folder that a registry would use in each unread root, with the reason why it is not read."""
    for root, reason in unread_roots(registries).items():
        if is_copy(registries) and root == folder_beside(registries.load.main):
            reason = "config_path names another; to take the files as a node's, use --as or --root"
        yield from ((path, reason) for path in registries.folders_in([root]).matches(registry)[:1])


def why_misnamed(folders: HostsFolders, path: str) -> str | None:
    """Explain why no ordinary pull uses the folder at `path`. Return None if a pull does use it."""
    name = posixpath.basename(path)
    registry, meant = registry_of(name), meant_registry(name)
    if name.endswith(".toml"):
        return "it is not in a registry's folder"
    if not registry:
        if meant:
            return f"the folder for {meant} is {' or '.join(folder_names(meant)[::-1])}"
        if "*" in name:
            return f"no registry has that name; {DEFAULT} is the only pattern"
        return "no registry has that name"
    if not (matches := folders.matches(registry)):
        return f"this release is older than {DEFAULT}"
    if folders.files.real(matches[0]) != folders.files.real(path):
        return f"{matches[0]} is found first"
    if registry == HUB_HOST and not any(posixpath.basename(other) == HUB for other in folders.matches(HUB)):
        return f"Docker Hub's images are looked up under {HUB}"
    return None
