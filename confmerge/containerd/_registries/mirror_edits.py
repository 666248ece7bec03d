"""The changes to hosts.toml files that add or remove one owner's mirrors."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from ..._base.errors import ConfigError, Origin
from ..._formats.toml import TomlSource
from ..._host.writing import Write
from ..._install.draft import Draft
from ..._report.differences import Difference
from .._load.prediction import Prediction
from .endpoints import Registries
from .folders import Folders
from .hosts import Host
from .hosts_writes import Contents, hosts_write, missing_parts
from .mirror_blocks import SharedFile
from .mirror_files import OwnFile, as_own, mirror_block, own_content, urls_in, without_own
from .mirrors import marked_files
from .names import DEFAULT
from .rendering import host_table, written_url


class Edit:
    """Changes to the hosts.toml files in some folders."""

    def __init__(self, registries: Registries, folders: Folders) -> None:
        self._registries, self._files, self._folders = registries, registries.files, folders
        self._marked = marked_files(folders)
        self._own = {path: own for path, file in self._marked.items() if (own := as_own(file))}
        self._edited: dict[str, SharedFile | OwnFile] = {}
        self._contents: Contents | None = None
        self._made_from: dict[str, list[str]] = {}

    def add(self, path: str, owner: str, registry: str, host: Host) -> bool:
        """Say whether the mirror is new. One that is there keeps its place, or owners would take turns."""
        folder = self._folders.read(posixpath.dirname(path))
        if folder.failure:
            raise folder.failure
        for link in (posixpath.dirname(folder.path), folder.path, path):
            if self._files.exists(link) and not self._files.status(link):
                message, help = (
                    "this is a symlink to nothing",
                    "mend or remove it, or mount what it points to",
                )
                raise ConfigError(message, Origin(link), code="unreadable-hosts-file", help=help)
        if not folder.file:
            self._edited[path] = OwnFile(
                registry, self._made(path), [mirror_block(owner, registry, host, ())]
            )
            return True
        file = SharedFile(folder.file.source)
        _refuse_unless_editable(file.source)
        old = [one for one in file.mirrors if one.owner == owner]
        is_there = len(old) == 1 and _says(old[0].body or "", host)
        if not is_there:
            file = file.without(old)
            file = file.with_first(mirror_block(owner, registry, host, urls_in(file.text)))
        self._edited[path] = as_own(file) or file
        return not is_there

    def _made(self, path: str) -> int:
        """A root that we made for another registry is ours still, whichever file leaves it last."""
        made, root = missing_parts(self._files, path), path.rsplit("/", 2)[0]
        others = (own.made for other, own in self._own.items() if other.rsplit("/", 2)[0] == root)
        return max([made, *others]) if made > 1 else made

    def remove(self, owner: str) -> None:
        for path, file in self._marked.items():
            if blocks := [one for one in file.blocks if one.owner == owner]:
                rest = file.without(blocks)
                self._edited[path] = as_own(rest) or rest

    def contents(self) -> Contents:
        if self._contents is None:
            self._contents = self._work_out()
        return self._contents

    def _work_out(self) -> Contents:
        contents = {path: file.content for path, file in self._edited.items() if isinstance(file, SharedFile)}
        own = {path: file for path, file in self._edited.items() if isinstance(file, OwnFile)}
        default = {path: file for path, file in own.items() if file.registry == DEFAULT}
        if any(file.registry == DEFAULT for file in self._edited.values()):
            own = {path: file for path, file in self._own.items() if path not in contents} | own
        # `_default` comes first, since the others repeat it.
        done = self._rendered(default, dict(contents))
        done = self._rendered({path: file for path, file in own.items() if file.registry != DEFAULT}, done)
        return {
            path: content
            for path, content in done.items()
            if self._files.is_folder(path) or content != self._files.read_optional(path)
        }

    def _rendered(self, own: dict[str, OwnFile], contents: Contents) -> Contents:
        bare = Folders(
            self._files.with_changes(contents | without_own(own)),
            self._folders.roots,
            self._registries.prediction.release,
        )
        for path, file in own.items():
            if file.mirrors:
                before = next(map(bare.read, bare.matches(file.registry)), None)
                contents[path] = own_content(file, before)
                self._made_from[path] = [before.file.source.name] if before and before.file else []
            else:
                is_alone = len(self._files.names(posixpath.dirname(path))) == 1
                contents |= without_own({path: file if is_alone else file._replace(made=min(file.made, 1))})
        return contents

    def draft(self, config: Draft, after: Prediction) -> Draft:
        """These edits, and then `config`: a config_path must find the hosts complete, or none of them."""
        edited = {posixpath.basename(posixpath.dirname(path)) for path in self.contents()}
        registries = {file.registry for file in self._edited.values()} | edited

        def intends(difference: Difference) -> bool:
            if difference.registry:
                # A registry without a folder of its own follows `_default`.
                return difference.registry in registries or DEFAULT in registries or bool(config.writes)
            return config.intends(difference)

        return replace(
            config,
            writes=[*self._writes(after), *config.writes],
            intends=intends,
            resumes=config.resumes and bool(config.writes),
            own_folders=[*config.own_folders, *self._folders.roots, *map(posixpath.dirname, self._edited)],
            spare_folder=config.spare_folder if config.writes else None,
        )

    def _writes(self, after: Prediction) -> Iterator[Write]:
        contents = self.contents()
        for path, content in contents.items():
            folder = posixpath.dirname(path)
            if content is not None:
                yield hosts_write(self._files, path, content, self._made_from.get(path, ()))
            elif path in self._own and folder not in contents:
                yield Write(path, None)
            elif path in self._own:
                is_last = not after.files.names(posixpath.dirname(folder))
                most = min(self._own[path].made - 1, folder.count("/"))
                yield Write(path, None, folders=max(most, 1) if is_last else 1)


def _says(body: str, host: Host) -> bool:
    """Whether a block is for this host, under any spelling of its URL."""
    urls = (url for url in urls_in(body) if url.rstrip("/") == written_url(host).rstrip("/"))
    return any(body == host_table(host, url) for url in urls)


def _refuse_unless_editable(source: TomlSource) -> None:
    for fault in source.faults:
        raise fault
    for distro in ("k3s", "rke2"):
        if source.text.startswith(f"# File generated by {distro}."):
            message = f"{distro} regenerates this file, so the mirror would not last"
            help = f"add the mirror to /etc/rancher/{distro}/registries.yaml"
            raise ConfigError(message, source.origin_at(0), code="regenerated-file", help=help)
