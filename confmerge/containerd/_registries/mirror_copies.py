"""Find the stale copies in hosts.toml files that were made for a mirror.

Such a file repeats what its registry had before, and that original may have changed since.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator

from ..._checks.findings import Finding, as_finding, finding
from ..._formats.toml import TomlSource
from ..._host.files import Files
from ..._model.errors import ConfigError, Related
from ..._model.tuples import NamedTuple
from .folders import STALE_HOSTS_COPY, Folder, HostsFolders
from .hosts import Host, PemFile
from .hosts_file import HostsFile
from .mirror_blocks import SharedFile
from .mirror_files import OwnFile, as_own, without_own
from .mirrors import marked_files
from .names import DEFAULT
from .rendering import EMPTY_HOST_TABLE, host_table, top_keys, written_url


def originals(folders: HostsFolders, made: dict[str, OwnFile]) -> dict[str, Folder | None]:
    """Map each of our files to the folder that its registry would use without the file."""
    found = {}
    # Take `_default` separately: other registries copy `_default` as it is, including our own file there.
    for is_default in (True, False):
        group = {path: file for path, file in made.items() if (file.registry == DEFAULT) == is_default}
        bare = folders.after(without_own(group))
        for path, file in group.items():
            found[path] = next(map(bare.read, bare.matches(file.registry)), None)
    return found


class StaleCopy(NamedTuple):
    """A file whose copy no longer matches its original folder. `original` is None if that folder is gone."""

    file: SharedFile
    original: Folder | None


def stale_copies(folders: HostsFolders) -> Iterator[StaleCopy]:
    """Yield each file that pulls read, whose copy nobody has edited, and whose original has changed."""
    marked = marked_files(folders)
    made = {
        path: OwnFile(str(file.registry), file.made, [])
        for path, file in marked.items()
        if file.made is not None
        and file.has_unedited_copy
        and folders.matches(str(file.registry))[:1] == [posixpath.dirname(path)]
    }
    for path, original in originals(folders, made).items():
        # A broken original has a finding of its own, and the copy stays as it is until that is mended.
        is_broken = original and (original.failure or (original.file and original.file.fault))
        if not is_broken and _differs(folders, marked[path], original):
            yield StaleCopy(marked[path], original)


def _differs(folders: HostsFolders, file: SharedFile, original: Folder | None) -> bool:
    """Whether a file's copy differs from the original.

    Hosts are compared rather than texts, since a release ignores the keys that it does not know.
    """
    text = "".join(block.body or "" for block in file.copies)
    if EMPTY_HOST_TABLE not in text:
        text += EMPTY_HOST_TABLE
    copy = HostsFile(TomlSource.load(file.source.name, text.encode()), folders.release)
    hosts = original.hosts if original else [Host()]
    return not copy.hosts or _rendered(folders.files, copy.hosts) != _rendered(folders.files, hosts)


def _rendered(files: Files, hosts: Iterable[Host]) -> list[str]:
    """Render hosts as text for comparison, with each certificate under its path on the node."""

    def on_node(pem: PemFile) -> PemFile:
        return pem._replace(path=files.on_node(pem.path))

    *mirrors, server = (
        host._replace(
            ca=host.ca and tuple(map(on_node, host.ca)),
            client=tuple((on_node(cert), on_node(key)) for cert, key in host.client),
        )
        for host in hosts
    )
    return [top_keys(server), *(host_table(host, written_url(host)) for host in mirrors if not host.flaw)]


def stale_copy_findings(folders: HostsFolders) -> Iterator[Finding]:
    try:
        yield from map(stale_finding, stale_copies(folders))
    except ConfigError as error:  # raised only for a mark in a newer format
        yield as_finding(error)


def stale_finding(stale: StaleCopy) -> Finding:
    file, original = stale
    if not original:
        message = f"this file repeats a {DEFAULT} that is gone"
    elif original.path == posixpath.dirname(file.source.name):
        message = "this file no longer matches the certificates in its folder, which it repeats"
    else:
        message = f"this file no longer matches {original.path}, which it repeats and hides"
    help = "run `confmerge sync`"
    if not as_own(file):
        help = "the file has been edited, so `sync` leaves it: change the copy by hand, or delete its marks"
    related = [Related(original.origin, "the original")] if original else []
    return finding(STALE_HOSTS_COPY, file.source.origin_at(file.copies[0].start), message, help, related)
