"""The changes to hosts.toml files that add, remove and renew mirrors.

A root is a folder such as certs.d, with a folder for each registry. A hosts.toml that confmerge creates
hides the file that served its registry before, such as that of `_default`, so it holds a copy of that file.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...._distros.owners import owner_of
from ...._distros.table import AT_START
from ...._host.files import Contents
from ...._host.writing import Write, can_write_in
from ...._load.differences import Difference
from ...._model.errors import ConfigError, Origin
from ...._model.keepers import Keeper
from ...._writes.draft import Draft
from ...._writes.foreign_files import keeper_by_comment
from ...._writes.lasting import refuse_masked
from ..._registries.endpoints import Registries
from ..._registries.folders import SPEGEL_BACKUP, UNREADABLE_HOSTS_FILE, HostsFolders
from ..._registries.hosts import Host
from ..._registries.hosts_file import HostsFile
from ..._registries.mirror_blocks import Block, SharedFile
from ..._registries.mirror_copies import originals, stale_copies
from ..._registries.mirror_files import OwnFile, as_own, mirror_block, own_content, urls_in, without_own
from ..._registries.mirror_list import ListedRoot, list_content, read_entries
from ..._registries.mirrors import every_root, marked_files
from ..._registries.names import DEFAULT, root_of
from ..._registries.presence import folder_beside, mirror_list_beside
from ..._registries.rendering import host_table, written_url
from ..hosts_writes import missing_parts
from ..migration.generated_files import REGENERATED_FILE
from .modes import mirrors_write


class HostsEdit:
    """Collects changes to a node's hosts.toml files in `contents`. Each is made on top of those before it."""

    def __init__(self, registries: Registries) -> None:
        self._registries, self._files, self._main = registries, registries.files, registries.load.main
        self.every_root = every_root(registries)
        self.marked = marked_files(self.every_root)
        self.contents: Contents = {}
        # Each of our own files that is written anew, with the path of the file that it copies, if any.
        self.rendered: dict[str, list[str]] = {}
        self._keepers: dict[str, Keeper] = {}
        self._deleted: dict[str, OwnFile] = {}
        # Whether an entry is to leave the list of roots, since its owner's mirror there was taken out.
        self._is_vacated: Callable[[ListedRoot], bool] = lambda entry: False

    @property
    def _folders(self) -> HostsFolders:
        """The roots that pulls read, as they are after the changes so far."""
        return self._registries.folders.after(self.contents)

    def marked_after(self) -> dict[str, SharedFile]:
        """The hosts.toml files that have our marks after the changes so far, by path."""
        return marked_files(self.every_root.after(self.contents))

    def add(self, path: str, owner: str, registry: str, host: Host) -> bool:
        """Put the mirror first in `path`, and return whether it is new there.

        A mirror that the file has already keeps its place: if each run moved its own mirror up, two
        operators would rewrite the file for ever.
        """
        self._remove_elsewhere(path, owner, registry)
        folder = self._folders.read(posixpath.dirname(path))
        if folder.failure:
            raise folder.failure
        self._refuse_broken_links(path)
        if folder.file:
            is_new = self._add_to_file(SharedFile(folder.file.source), owner, host)
        else:
            is_new, block = True, mirror_block(owner, registry, host, ())
            self._render({path: OwnFile(registry, self._new_parts(path), [block])})
        self.renew(None if registry == DEFAULT else path)
        return is_new

    def _remove_elsewhere(self, path: str, owner: str, registry: str) -> None:
        """Take the owner's mirror for this registry out of every file but `path`.

        An owner has one mirror for a registry. An earlier one may lie in a folder that is no longer read.
        """
        roots = set()
        for other, file in self.marked.items():
            is_elsewhere = file.registry == registry and self._files.real(other) != self._files.real(path)
            if is_elsewhere and (blocks := [block for block in file.mirrors if block.owner == owner]):
                self._take_out(file, blocks)
                roots.add(root_of(other))
        if registry == DEFAULT:
            for other, file in self.marked.items():
                is_unread = root_of(other) in roots and root_of(other) not in self._registries.folders.roots
                if is_unread and file.registry != DEFAULT:
                    self._take_out(file, [block for block in file.copies if block.owner == owner])
        self._is_vacated = lambda entry: entry.owner == owner and entry.root in roots

    def _refuse_broken_links(self, path: str) -> None:
        refuse_masked(self._files, path)
        for link in (root_of(path), posixpath.dirname(path), path):
            if self._files.exists(link) and not self._files.status(link):
                help = "mend or remove it, or mount what it points to"
                raise ConfigError(
                    "this is a symlink to nothing", Origin(link), code=UNREADABLE_HOSTS_FILE, help=help
                )

    def _add_to_file(self, file: SharedFile, owner: str, host: Host) -> bool:
        """Put the owner's mirror first in an existing file, unless it is there. Return whether it is new."""
        for fault in file.source.faults:
            raise fault
        owner_of_file = owner_of(self._files, file.source.name)
        if owner_of_file and owner_of_file.when == AT_START:
            keeper = owner_of_file.keeper(owner_of_file.distro.inputs.mirror)
            message = f"this file {keeper.reason}, so the mirror would not last"
            raise ConfigError(message, file.source.origin_at(0), code=REGENERATED_FILE, help=keeper.advice)
        old = [block for block in file.mirrors if block.owner == owner]
        if len(old) == 1 and _is_block_for(old[0].body or "", host):
            return False
        if tool := keeper_by_comment(file.text):
            advice = "add the mirror to that tool's template"
            self._keepers[file.source.name] = tool._replace(advice=advice)
        file = file.without(old)
        file = file.with_first(mirror_block(owner, str(file.registry), host, urls_in(file.text)))
        if own := as_own(file):
            self._render({file.source.name: own})
        else:
            self.contents[file.source.name] = file.content
        return True

    def _new_parts(self, path: str) -> int:
        """How many parts at the end of a new file's path confmerge makes, and so may delete with the file."""
        made, main_folder = missing_parts(self._files, path), posixpath.dirname(self._main)
        if path.startswith(f"{main_folder}/"):  # taking the lock makes that folder
            made = min(made, path.removeprefix(main_folder).count("/"))
        # If we made the root for another registry, this file records that too: it may be the last to go.
        others = (file.made or 0 for other, file in self.marked.items() if root_of(other) == root_of(path))
        return max([made, *others]) if made > 1 else made

    def remove(self, owner: str) -> None:
        """Take out an owner's blocks, and delete each file of ours that has no mirror left."""
        for file in self.marked.values():
            self._take_out(file, [block for block in file.blocks if block.owner == owner])
        self._is_vacated = lambda entry: entry.owner == owner

    def _take_out(self, file: SharedFile, blocks: list[Block]) -> None:
        """Take these blocks out of a file, or delete the file if it is our own and has no mirror left."""
        path, rest = file.source.name, file.without(blocks)
        if (own := as_own(rest)) and not own.mirrors:
            self._delete(path, own)
        elif blocks:
            if not rest.mirrors and all(block.body == "" for block in rest.blocks):
                rest = rest.without(rest.blocks)  # only empty blocks are left
            if self._would_lose_top_keys(file, rest):
                rest = rest.with_host_table()
            self.contents[path] = rest.content

    def _would_lose_top_keys(self, file: SharedFile, rest: SharedFile) -> bool:
        """Whether containerd would reject the `rest` of a file, and so lose top-level keys that matter.

        Before 1.7.32, a file without a host table is rejected, and its `server` is lost with it.
        """
        registries, release = self._registries, self._registries.load.release
        before, after = HostsFile(file.source, release), HostsFile(rest.source, release)
        if before.fault or not after.fault:
            return False
        loose = self.every_root.read(posixpath.dirname(file.source.name)).loose
        old, new = (registries.completed([top], str(file.registry))[0] for top in (before.hosts[-1], loose))
        return old.behaviour != new.behaviour

    def _delete(self, path: str, file: OwnFile) -> None:
        """Delete a file of our own, with the folders that were made for it and that nothing else needs."""
        made = min(file.made, path.count("/"))
        if len(self._files.names(posixpath.dirname(path))) > 1:
            made = min(made, 1)
        elif posixpath.basename(root_of(path)) == SPEGEL_BACKUP:
            made = min(made, 2)
        # If a person has replaced a part of the path with a symlink, deleting stops below the symlink.
        made = next((up for up in range(made) if self._files.link(path.rsplit("/", up)[0])), made)
        self._deleted[path] = file._replace(made=made)
        self.contents |= without_own({path: self._deleted[path]})

    def renew(self, only: str | None = None) -> None:
        """Bring the copies in our own files up to date: in all of them, or in the file `only`."""
        for is_default in (True, False):  # `_default` comes first, since the other files copy it
            files = (stale.file for stale in stale_copies(self._folders))
            self._render(
                {
                    file.source.name: own
                    for file in files
                    if (file.registry == DEFAULT) == is_default
                    and only in (None, file.source.name)
                    and (own := as_own(file))
                }
            )

    def _render(self, own: dict[str, OwnFile]) -> None:
        """Write each of our own files anew: its mirrors, and a fresh copy of the file that it hides."""
        for path, original in originals(self._folders, own).items():
            if own[path].mirrors:
                self.contents[path] = own_content(path, own[path], original)
                self.rendered[path] = [original.file.source.name] if original and original.file else []
            else:  # a person has deleted the last mirror
                self._delete(path, own[path])

    def draft(self, config: Draft, intends_endpoints: Callable[[str], bool]) -> Draft:
        """A draft of these edits followed by the writes of `config`.

        The hosts.toml files go first, so that a new `config_path` finds them complete. `intends_endpoints`
        says whether a change to a registry's endpoints was asked for.
        """

        def intends(difference: Difference) -> bool:
            return (
                intends_endpoints(difference.registry) if difference.registry else config.intends(difference)
            )

        first, last = self._list_writes()
        folders = [*self.every_root.roots, *map(posixpath.dirname, [*self.marked, *self.contents])]
        return replace(
            config,
            writes=[*first, *self._hosts_writes(), *config.writes, *last],
            intends=intends,
            keepers={**config.keepers, **self._keepers},
            resumes=config.resumes and bool(config.writes),
            own_folders=[*config.own_folders, *folders],
            spare_folder=config.spare_folder if config.writes else None,
        )

    def _hosts_writes(self) -> Iterator[Write]:
        after = self._files.with_changes(self.contents)
        # Deletions go last, so that a mirror which moves is always in at least one place.
        for path, content in self.contents.items():
            if content is None:
                continue
            write = mirrors_write(self._files, path, content, self.rendered.get(path, ()))
            if write.content != self._files.read_optional(path):
                yield write._replace(folders=min(write.folders, max(self._new_parts(path) - 1, 0)))
        for path, file in self._deleted.items():
            if file.made:
                most = min(file.made, 2) if after.names(root_of(path)) else file.made
                yield Write(path, None, folders=most - 1)

    def _list_writes(self) -> tuple[list[Write], list[Write]]:
        """The writes to the list of roots that go before, and those that go after, the hosts.toml files.

        A list that gains an entry is written first. A list that only loses entries is written last.
        """
        path, folder = mirror_list_beside(self._main), posixpath.dirname(self._main)
        old = read_entries(self._files, self._main)
        # An entry stays even if its mirror is not found, since the root may merely be unmounted.
        new = {entry for entry in old if not self._is_vacated(entry)}
        for hosts, file in self.marked_after().items():
            root = root_of(hosts).removesuffix(f"/{SPEGEL_BACKUP}")
            if root != folder_beside(self._main):
                new |= {ListedRoot(str(block.owner), root) for block in file.mirrors}
        # If only the hosts' root is mounted for writing, there is no place for the list.
        is_read_only = self._files.is_folder(folder) and not can_write_in(self._files.real(folder))
        keeper = self._registries.load.keeper_of(path)
        if new == old or is_read_only or (keeper and keeper.lasts_until == "start"):
            return [], []
        writes = [Write(path, list_content(new))]
        return (writes, []) if new - old else ([], writes)


def _is_block_for(body: str, host: Host) -> bool:
    """Whether a block is for this host, under any spelling of its URL."""
    urls = (url for url in urls_in(body) if url.rstrip("/") == written_url(host).rstrip("/"))
    return any(body == host_table(host, url) for url in urls)
