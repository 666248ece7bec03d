"""The hosts.toml files that confmerge makes for mirrors.

A new hosts.toml hides what the registry used before: the hosts of `_default`, or the certificates in its
folder. So the file repeats those settings after the mirrors, and is deleted with its last mirror.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping

from ..._formats.toml import TomlSource
from ..._formats.toml_edit import with_lf
from ..._host.files import Contents
from ..._model.tuples import NamedTuple
from .folders import Folder
from .hosts import Host
from .mirror_blocks import INHERITED, MIRROR, WITH_ROOT, SharedFile, block, copied_block
from .names import root_of
from .rendering import EMPTY_HOST_TABLE, host_table, top_keys, written_url


class OwnFile(NamedTuple):
    """A hosts.toml that is entirely ours. `made` is as in `SharedFile`; `mirrors` holds each block's text."""

    registry: str
    made: int
    mirrors: list[str]


def as_own(file: SharedFile) -> OwnFile | None:
    """Return the file as an `OwnFile`, or None if we did not write it or somebody has edited it."""
    if file.made is None or not file.is_all_ours:
        return None
    mirrors = [with_lf(file.text[mirror.start : mirror.end]).rstrip() + "\n" for mirror in file.mirrors]
    return OwnFile(str(file.registry), file.made, mirrors)


def mirror_block(owner: str, registry: str, host: Host, taken: Iterable[str]) -> str:
    """Return the block for one mirror. `taken` holds the URLs that already name a table in the file."""
    body = host_table(host, written_url(host, set(taken)))
    return block(MIRROR, body, name=owner, registry=registry, url=written_url(host))


def urls_in(text: str) -> list[str]:
    """Return the URLs of the hosts in a hosts.toml text."""
    hosts = TomlSource.load("", text.encode()).data.get("host")
    return list(hosts) if isinstance(hosts, dict) else []


def without_own(own: Mapping[str, OwnFile]) -> Contents:
    """Return the changes that take our files away, so that each registry gets what it had before."""
    contents: Contents = {}
    for path, file in own.items():
        contents[path] = None if file.made else b""
        if file.made > 1:
            contents[posixpath.dirname(path)] = None
    return contents


def own_content(path: str, file: OwnFile, before: Folder | None) -> bytes:
    """Render one of our files: its mirrors, and a copy of `before`, the folder that the file hides."""
    if before and before.failure:
        raise before.failure
    *hosts, server = before.hosts if before else [Host()]
    shared = SharedFile(before.file.source) if before and before.file else None
    top, taken = top_keys(server), set(urls_in("".join(file.mirrors)))
    root = root_of(path) if file.made > WITH_ROOT else None
    parts = [copied_block(INHERITED, top, registry=file.registry, made=file.made, root=root), *file.mirrors]
    needs_table = bool(top)
    for host in (host for host in hosts if not host.flaw):
        taken.add(url := written_url(host, taken))
        # A copied mirror keeps its owner's name, so that removing the mirror finds the copy too.
        source_block = shared.block_at(host.origin.line) if shared else None
        owner = source_block.owner if source_block else None
        kind = MIRROR if owner else INHERITED
        parts.append(copied_block(kind, host_table(host, url), name=owner, registry=file.registry))
        needs_table &= bool(owner)
    if needs_table:
        parts.append(copied_block(INHERITED, EMPTY_HOST_TABLE, registry=file.registry))
    return "".join(parts).encode()
