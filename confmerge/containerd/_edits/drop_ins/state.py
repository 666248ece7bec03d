"""The files that confmerge keeps on one node: what is there, and what should be."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from ...._distros.table import Distro
from ...._formats.render import format_value
from ...._formats.toml import TomlSource
from ...._host.files import Contents, Files
from ...._host.globs import Pattern, escape, literal
from ...._model.errors import ConfigError, Origin
from ...._model.keepers import Keeper
from ...._model.sources import Source
from ...._writes.foreign_files import keeper_by_comment
from ...._writes.marks import DROP_IN, GENERATED, NOT_OURS, header_of
from ...._writes.refusals import SIDE_EFFECT
from ..._diff import tree_changes
from ..._facts.distros import (
    drop_in_folder,
    drops_imports,
    how_to_import,
    merges_drop_ins,
    template_of,
)
from ..._facts.generated import GENERATED_FILE
from ..._facts.schema import Build
from ..._load.load import ContainerdLoad, load_of_node
from ..._load.shared_tables import Kept, generated_content, kept_settings, our_files, spelling_for, tables_in
from ..migration.generated_files import REGENERATED_FILE
from .fragments import drop_in_content
from .main_file import add_import, for_older_release, imports_key, new_main_file, our_import, remove_import


class NodeState:
    """One snapshot of a node, from which the contents of our files are worked out. Nothing here writes.

    "Our files" are the drop-ins that confmerge has installed, and the generated file that 1.x needs.
    """

    def __init__(self, files: Files, main: str, build: Build, distro: Distro | None) -> None:
        self.files = files
        self.main = main
        self._release = release = build.release
        self.distro = distro
        self._main_content = files.read_optional(main)
        if self._main_content is None and distro:
            message = f"{distro.name} has not written this file yet"
            raise ConfigError(message, Origin(main), code=REGENERATED_FILE, help=f"start {distro.name} first")
        self.current = load_of_node(files, main, build, has_main=self._main_content is not None)
        distros_folder = drop_in_folder(distro, files, release) if distro else None
        self.default_folder = distros_folder or os.path.join(os.path.dirname(main), "conf.d")
        # These folders may hold files of ours that nothing imports: a run was interrupted, or the main file
        # was written anew.
        self.folders = list(dict.fromkeys([self.default_folder, *(distro.drop_ins if distro else ())]))
        self.unreadable: list[str] = []  # what may be a drop-in of ours, or hold one, and is closed to us
        sources = [*self._unloaded_files(), *self.current.record.sources]
        drop_ins, self.generated = our_files(sources, DROP_IN), our_files(sources, GENERATED)
        self.drop_ins = {str(header_of(source)["name"]): source for source in drop_ins}
        # The changes that take our files away, and leave a main file that this release can read.
        self._cleared: Contents = {source.name: None for source in [*drop_ins, *self.generated]}
        if self._main_content and (readable := for_older_release(self._main_source, release.highest_version)):
            self._cleared[main] = readable

    def after(self, changes: Mapping[str, bytes]) -> NodeState:
        """The state of the same node once these files are written."""
        return NodeState(self.files.with_changes(changes), self.main, self.current.build, self.distro)

    @cached_property
    def base(self) -> ContainerdLoad:
        """The load of the node without our files."""
        return self.load(self._cleared).accepted()

    @cached_property
    def kept(self) -> Kept:
        """The settings of other people's files that are in effect only through the generated file."""
        loaded = self.current.record.sources
        if self._release.merges_plugin_tables or not (generated := our_files(loaded, GENERATED)):
            return {}
        return kept_settings(self.base, our_files(loaded, DROP_IN), generated)

    def _unloaded_files(self) -> Iterator[TomlSource]:
        """The readable TOML files in our folders that the main file does not import."""
        loaded = {self.files.entry(source.name) for source in self.current.record.sources}
        for folder in self.folders:
            with self._noting_if_unreadable(folder):
                for path in (os.path.join(folder, name) for name in self.files.names(folder, _is_toml)):
                    if _is_toml(path) and self.files.entry(path) not in loaded:
                        with suppress(ConfigError), self._noting_if_unreadable(path):
                            yield self.files.toml(path, self.files.read(path))

    @contextmanager
    def _noting_if_unreadable(self, path: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            self.unreadable.append(path)
        except OSError:
            pass  # such as a folder with a file's name, which holds no drop-in

    @cached_property
    def _main_source(self) -> TomlSource:
        return self.files.toml(self.main, self._main_content or b"")

    @cached_property
    def import_mark(self) -> dict[str, Any]:
        """The fields of our mark in the main file. Empty if confmerge has added no import."""
        return our_import(self._main_source)

    def _importing_folders(self, name: str) -> list[str]:
        """The folders in which an import would load a file of this name, in load order."""
        parts = (
            os.path.split(glob.pattern)
            for glob in self.base.record.globs
            if not self._depends_on_working_directory(glob.item.value)
        )
        return [
            folder
            for written, pattern in parts
            if Pattern(pattern).may_match(name) and (folder := literal(written)) is not None
        ]

    def _depends_on_working_directory(self, written: str) -> bool:
        return self._release.globs_from_working_directory and not written.startswith("/")

    def refuse_unprovable(self) -> None:
        """Raise if the distribution's next main file will differ from today's in how drop-ins are loaded.

        A proof on today's main file would then say nothing about the node after its next start.
        """
        if (
            self.distro
            and self.current.record.globs
            and drops_imports(self.distro, self.files, self._release)
        ):
            glob = self.current.record.globs[-1]
            raise ConfigError(
                f"its template lacks this import, so {self.distro.name} takes it out at its next start",
                glob.item.origin,
                code=REGENERATED_FILE,
                help=how_to_import(self.distro, self.files, self._release, glob.pattern),
            )
        if self.distro and merges_drop_ins(self.distro, self.files, self._release):
            raise ConfigError(
                "this k0s merges drop-ins by its own rules as it starts, so no change can be proven",
                Origin(self.main, 1, 1),
                code=REGENERATED_FILE,
                help=f"write the fragment to {self.default_folder} yourself, in config version 2, "
                "restart k0s, and run `confmerge doctor`; leave the k0s_managed line as it is",
            )

    def path_for(self, name: str, is_unfit: Callable[[str], object] = lambda path: False) -> str:
        """The path for the drop-in of this name.

        A folder that the main file imports is preferred, unless the path in that folder `is_unfit`.
        """
        importing = self._importing_folders(f"{name}.toml")
        folders = [folder for folder in importing if not is_unfit(os.path.join(folder, f"{name}.toml"))]
        if name in self.drop_ins:
            path = self.drop_ins[name].name
            # An installed drop-in moves only if nothing will load it in place, as when k3s changes folders.
            if path in self.current.record.imported_by or os.path.dirname(path) == self.default_folder:
                return path
        in_use = [os.path.dirname(source.name) for source in self.drop_ins.values()]
        imported = (folder for folder in [*in_use, self.default_folder, *folders[-1:]] if folder in folders)
        folder = next(imported, self.default_folder)
        return self._unclaimed(os.path.join(folder, f"{name}.toml"))

    def _unclaimed(self, path: str) -> str:
        """Return the path, or raise if a file that confmerge did not write is there."""
        ours = {self.files.entry(name) for name in self._cleared if name != self.main}
        if self.files.entry(path) not in ours and (path == self.main or self.files.exists(path)):
            message = "this file was not written by confmerge, which therefore leaves it alone"
            raise ConfigError(
                message, Origin(path), code=NOT_OURS, help="use another name, or move that file"
            )
        return path

    def made_folder(self, path: str) -> bool:
        """Whether confmerge made the folder of this drop-in, or is about to make it."""
        folder = os.path.dirname(path)
        neighbours = [source for source in self.drop_ins.values() if os.path.dirname(source.name) == folder]
        by_mark = folder == self.default_folder and self.import_mark.get("made_folder")
        recorded = by_mark or any(
            header_of(source).get("made_folder") for source in [*neighbours, *self.generated]
        )
        return bool(recorded) or not self.files.exists(folder)

    def installed(self, without: str | None = None) -> dict[str, bytes]:
        """The contents of our drop-ins by path, each in the config version that the node needs now."""
        version = spelling_for(self.base).version
        contents = {}
        for name, source in self.drop_ins.items():
            if name == without:
                continue
            if source.faults:
                raise source.faults[0]
            if source.data.get("version") == version:
                contents[self.path_for(name)] = self.files.read(source.name)
            else:
                fields = header_of(source)
                del fields["format"], fields["kind"]
                contents[self.path_for(name)] = drop_in_content(source, self.base, fields, {})
        return contents

    def contents_with(self, drop_ins: Mapping[str, bytes]) -> Contents:
        """The contents of each file that we write, for a node with exactly these drop-ins. None deletes."""
        contents = self._cleared | dict(drop_ins) | self._main_for(drop_ins)
        if drop_ins and not self._release.merges_plugin_tables:
            sources = self._in_load_order(contents)
            if any(source.data.get("plugins") for source in sources):
                path = self._generated_path(drop_ins)
                if content := generated_content(self.base, sources, self.kept, self.made_folder(path)):
                    contents[path] = content
        return contents

    def interim_generated(self, contents: Contents, path: str) -> bytes | None:
        """The generated file for `contents`, with a table also for each plugin in today's generated file.

        This is written first, so that it overrides both the old and the new drop-ins while they change.
        """
        also = [name for source in self.generated for name in tables_in(source)]
        drop_ins = self._in_load_order(contents)
        return generated_content(self.base, drop_ins, self.kept, self.made_folder(path), also)

    def _in_load_order(self, contents: Contents) -> list[TomlSource]:
        """Our drop-ins among these contents, in the order in which containerd would load them."""
        return our_files(self.load(contents).record.sources, DROP_IN)

    def load(self, contents: Contents) -> ContainerdLoad:
        """The load of the node once its files have these contents."""
        changes = {
            path: content for path, content in contents.items() if content != self.files.read_optional(path)
        }
        return self.current.after(changes) if changes else self.current

    def load_with_kept(self, drop_ins: Mapping[str, bytes]) -> ContainerdLoad:
        """The load with exactly these drop-ins, and with the `kept` settings in any case."""
        contents = self.contents_with(drop_ins) if drop_ins else dict(self._cleared)
        if self.kept:
            loaded = our_files(self.current.record.sources, GENERATED)[0].name
            path = self._generated_path(drop_ins) if drop_ins else loaded
            contents[path] = self.interim_generated(contents, path)
        return self.load(contents) if drop_ins or self.kept else self.base

    def _generated_path(self, drop_ins: Mapping[str, bytes]) -> str:
        """The generated file's path: in the last folder that is imported, so that it loads last."""
        name = GENERATED_FILE
        own = [os.path.dirname(path) for path in drop_ins]
        usable = [
            folder
            for folder in self._importing_folders(name)
            if folder in own or self.files.is_folder(folder)
        ]
        needs_import = self._needs_import(drop_ins) or not usable
        return self._unclaimed(os.path.join(self.default_folder if needs_import else usable[-1], name))

    def _needs_import(self, drop_ins: Iterable[str]) -> bool:
        """Whether the main file needs a new import for one of these drop-ins to load."""
        loaded = self.current.record.imported_by
        return any(
            path not in loaded
            and os.path.dirname(path) not in self._importing_folders(os.path.basename(path))
            for path in drop_ins
        )

    def _main_for(self, drop_ins: Mapping[str, bytes]) -> Contents:
        """The change to the main file, if any: our import is added, or goes with the last drop-in."""
        if self._needs_import(drop_ins):
            return {self.main: self._main_with_import}
        if self.import_mark and not drop_ins and not self.distro:
            # The import stays if other people's files have come to rely on it.
            contents: Contents = {self.main: remove_import(self._main_source)}
            return {} if tree_changes(self.base, self.load(self._cleared | contents)) else contents
        return {}

    @property
    def relied_on(self) -> list[str]:
        """The main file, if our drop-ins load only through the import that we have added to it."""
        return [self.main] if self.import_mark else []

    def keepers_of(self, contents: Contents) -> dict[str, Keeper]:
        """The tool that manages the main file, if these contents add an import that it would take away."""
        keeper = keeper_by_comment(self._main_source.text)
        if not (
            keeper and self._needs_import(path for path in contents if path != self.main and contents[path])
        ):
            return {}
        pattern = format_value(self._import_pattern)
        if imports_key(self._main_source):
            addition = f"add {pattern} to the imports in that tool's template"
        else:
            addition = f"add imports = [{pattern}] to that tool's template, above its first table"
        advice = f"{addition}, run the tool, and run this command again"
        return {self.main: keeper._replace(advice=advice)}

    @property
    def _import_pattern(self) -> str:
        return f"{escape(self.default_folder)}/*.toml"

    @cached_property
    def _main_with_import(self) -> bytes:
        """The main file with an import of the default folder.

        Raises if a distribution owns the main file, or if the import would change a setting by loading
        other people's files.
        """
        pattern = self._import_pattern
        if self.distro:
            self.refuse_unprovable()
            help = how_to_import(self.distro, self.files, self._release, pattern)
            if imports_key(self._main_source) and self.distro.templates:
                place = template_of(self.distro, self.files, self._release) or "its template"
                help = f'add "{pattern}" to the imports in {place}, then restart {self.distro.name}'
            raise ConfigError(
                f"this file is {self.distro.name}'s to write, and it imports no folder for drop-ins",
                self._main_source.origin(("imports",)),
                code=REGENERATED_FILE,
                help=help,
            )
        made_folder = self.made_folder(os.path.join(self.default_folder, "any"))
        if self._main_content is None:
            content = new_main_file(self._release.highest_version, pattern, made_folder)
        else:
            # A mark whose import is gone would make a later removal ambiguous.
            source = self._main_source
            if self.import_mark:
                source = self.files.toml(self.main, remove_import(source) or b"")
            content = add_import(source, pattern, made_folder)
        importing = self.load(self._cleared | {self.main: content}).accepted()
        if changes := tree_changes(self.base, importing):
            change = changes[0]
            origin = change.after_origin
            if not (origin and origin.line):
                origin = _newly_loaded_file(self.base, importing)
            raise ConfigError(
                f"importing {pattern} would also load files that nothing loads now, and change {change.key}",
                origin,
                code=SIDE_EFFECT,
                help=f"add that import to {self.main} yourself, or move those files away",
            )
        return content


def _is_toml(name: str) -> bool:
    return name.endswith(".toml")


def _newly_loaded_file(before: ContainerdLoad, after: ContainerdLoad) -> Origin:
    known = {source.name for source in before.record.sources}
    source: Source = next(source for source in after.record.sources[::-1] if source.name not in known)
    return source.origin(())
