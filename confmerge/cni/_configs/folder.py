"""A runtime's CNI folder, as `loadFromConfDir` in github.com/containerd/go-cni reads it."""

from __future__ import annotations

import os
import stat

from ..._checks.findings import Finding, finding
from ..._host.files import Files, clean
from ..._model import log
from ..._model.codes import Code, Tag
from ..._model.errors import ConfigError, Origin, Related

CNI_FILE_UNUSED = Code(
    "cni-file-unused",
    "note",
    "The CNI folder holds several network configs. The runtime uses the file that sorts first, and not "
    "this file.",
    help="nothing to do if that is meant, as it is for the network that Multus wraps",
)
NO_SUCH_NETWORK = Code(
    "no-such-network",
    "error",
    "A pod asks for a network that none of the given files defines, or a CNI folder holds no network config.",
    tags=[Tag.REFUSAL],
)


SUFFIXES = (".conf", ".conflist", ".json")


def network_files(files: Files, folder: str) -> list[str]:
    """List the network configs in a folder, in byte order.

    The first file is the pod network. If that file does not load, no later file is tried.
    """
    paths = []
    for name in files.names(folder):
        path = clean(f"{folder}/{name}")
        if name.endswith(SUFFIXES):
            paths.append(path)
        elif log.is_on() and files.is_file(path):  # a folder may hold a network's drop-ins
            log.skipped(path, f"its name does not end in {', '.join(SUFFIXES)}")
    statuses = ((path, files.status(path, follow=False)) for path in paths)
    return [path for path, status in statuses if status and not stat.S_ISDIR(status.st_mode)]


def unused_files(first: str, others: list[str], runtime: str = "containerd") -> Finding:
    """The finding for the configs that a runtime skips because `first` sorts before them."""
    message = f"{runtime} uses {os.path.basename(first)}, which sorts first, and not this file"
    related = [Related(Origin(path), "nor this one") for path in others[1:]]
    related.append(Related(Origin(first), "this one is used"))
    return finding(CNI_FILE_UNUSED, Origin(others[0]), message, related=related)


def no_network(files: Files, folder: str) -> ConfigError:
    """The error for a folder without a network config. It lists the files that have other suffixes."""
    others = [clean(f"{folder}/{name}") for name in files.names(folder)]
    return ConfigError(
        f"the folder has no file whose name ends in {', '.join(SUFFIXES)}",
        Origin(folder),
        code=NO_SUCH_NETWORK,
        help="install a network add-on; if there is one, its pod on this node has not written its file",
        related=[Related(Origin(path), "not read") for path in others if files.is_file(path)],
    )
