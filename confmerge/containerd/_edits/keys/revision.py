"""`Revision`: a node's files after some edits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from ...._formats.edit import with_value, without_key
from ...._formats.toml import TomlSource
from ...._host.files import Contents
from ...._host.writing import Write
from ...._model.errors import ConfigError, Origin
from ...._model.keepers import Keeper
from ...._model.keys import Key, is_under, setting_of
from ...._model.sources import Source
from ...._model.tree import trace
from ...._model.tuples import NamedTuple
from ...._writes.key_places import LOCAL
from ...._writes.lasting import WOULD_NOT_LAST
from ...._writes.marks import DROP_IN, header_of, mark
from ...._writes.permissions import owners_write
from ..._load.load import ContainerdLoad
from ..._load.originals import Originals
from ..._load.settings import canonical_key
from ..._load.shared_tables import spelling_for
from ..drop_ins.state import NodeState
from ..drop_ins.write_order import ordered_writes
from .keepers import keeper_of, keeper_of_path
from .names import home_of

_LOCAL_NOTICE = "# Your own settings. `confmerge set` and `confmerge unset` change them, and so may you.\n"


class Edit(NamedTuple):
    """Give a key in a file a value. The key is as the file spells it, and the value None removes it."""

    path: str
    key: Key
    value: Any


class WrittenKey(NamedTuple):
    """A key as one file writes it."""

    source: Source
    key: Key

    @property
    def value(self) -> Any:
        return self.source.value_at(self.key)

    def becoming(self, value: Any) -> Edit:
        return Edit(self.source.name, self.key, value)


class Revision:
    """A node with some files edited, and with confmerge's own files renewed to fit. Nothing here writes."""

    def __init__(self, node: NodeState, edited: Mapping[str, bytes], touches_plugins: bool = False) -> None:
        self.node = node
        self._edited = edited
        self._touches_plugins = touches_plugins

    def after(self, edits: list[Edit]) -> Revision:
        """The revision with these edits too. Raises if a file cannot be edited so."""
        edited = dict(self._edited)
        for path, key, value in edits:
            document = self.node.files.toml(path, edited[path] if path in edited else self._unedited(path))
            edited[path] = without_key(document, key) if value is None else with_value(document, key, value)
        touches_plugins = any(str(edit.key[0]).lower() == "plugins" for edit in edits)
        return Revision(self.node, edited, self._touches_plugins or touches_plugins)

    def _unedited(self, path: str) -> bytes:
        """A file's content before the edits. A file that is missing has its first lines."""
        node = self.node
        if (content := node.current.files.read_optional(path)) is not None:
            return content
        header = mark(DROP_IN, name=LOCAL, made_folder=node.made_folder(path))
        return f"{header}{_LOCAL_NOTICE}\nversion = {spelling_for(node.base).version}\n".encode()

    @cached_property
    def _local(self) -> TomlSource | None:
        """The drop-in `90-local`, if confmerge keeps it and it is edited."""
        sources = (self.node.files.toml(path, content) for path, content in self._edited.items())
        return next((source for source in sources if header_of(source)), None)

    @cached_property
    def _owners_files(self) -> dict[str, bytes]:
        local = self._local.name if self._local else None
        return {path: content for path, content in self._edited.items() if path != local}

    @cached_property
    def _edited_node(self) -> NodeState:
        return self.node.after(self._owners_files) if self._owners_files else self.node

    @cached_property
    def _renewed(self) -> Contents:
        """The contents of our files, if the edits concern them. On 1.x they copy the plugins' tables."""
        local = self._local
        if not local and not (self._touches_plugins and self.node.generated):
            return {}
        node = self._edited_node
        drop_ins = node.installed(without=LOCAL if local else None)
        if local and _has_settings(local):
            drop_ins[local.name] = self._edited[local.name]
        contents = node.contents_with(drop_ins)
        lacks_folder = node.main in contents or (local and keeper_of_path(node, local.name))
        if lacks_folder and (keeper := self.keeper_of(node.current.record.sources[0])):
            message = f"this file {keeper.reason}, and it imports no folder for your own settings"
            raise ConfigError(message, Origin(node.main), code=WOULD_NOT_LAST, help=keeper.advice)
        if local and local.name in drop_ins:
            _refuse_passing_files(node, contents)
        return contents

    @cached_property
    def load(self) -> ContainerdLoad:
        """The load of the revised files. Raises if our own files cannot be renewed."""
        return self.node.load({**self._owners_files, **self._renewed})

    def writes(self) -> list[Write]:
        """The writes in order. The generated file comes last, and until then hides the owner's edits."""
        files, writes = self.node.files, []
        for path, content in self._owners_files.items():
            if files.read_optional(path) != content:
                writes.append(owners_write(files, path, content, [], TomlSource))
        return writes + (ordered_writes(self._edited_node, self._renewed, {}) if self._renewed else [])

    def original(self, origin: Origin) -> Origin:
        """The place in today's files that is nearest to a line of the revised files."""
        origin = self.load.editable(origin)
        if origin.file not in self._edited:
            return origin
        files = self.node.files
        old = files.read_optional(origin.file)
        if old is None:
            return Origin(origin.file)
        key = Originals(files.toml(origin.file, self._edited[origin.file]), []).key_at(origin)
        return files.toml(origin.file, old).origin(key)

    def lines_of(self, home: Key) -> Iterator[WrittenKey]:
        """Yield each line that writes a key, in any spelling and in load order, even if it has no effect."""
        return (line for line in self.lines_under(home) if self._identity(line.key) == canonical_key(home))

    def lines_under(self, home: Key) -> Iterator[WrittenKey]:
        """As `lines_of`, with all that is written below the key too. A table comes before its keys."""
        identity = canonical_key(home)
        for source in self.load.record.sources:
            for key, _ in trace(source.data, source).walk():
                if key and key == setting_of(key) and is_under(self._identity(key), identity):
                    yield WrittenKey(source, key)

    def _identity(self, key: Key) -> Key:
        return canonical_key(home_of(self.load, key))

    def keeper_of(self, source: Source) -> Keeper | None:
        """Who else writes a file, so that an edit would not last. None for a file of the owner's."""
        return keeper_of(self.node, source)


def _refuse_passing_files(node: NodeState, contents: Contents) -> None:
    """Raise if `90-local`, or the generated file that it needs on 1.x, would lie where it does not last."""
    for path, content in contents.items():
        if content not in (None, node.files.read_optional(path)) and (keeper := keeper_of_path(node, path)):
            message = f"the setting would have to go into this file, which {keeper.reason}"
            help = f'make "{node.default_folder}/*.toml" the last of the imports in {node.main}'
            raise ConfigError(message, Origin(path), code=WOULD_NOT_LAST, help=help)


def _has_settings(source: TomlSource) -> bool:
    return any(
        key != ("version",) and not traced.is_table for key, traced in trace(source.data, source).walk()
    )
