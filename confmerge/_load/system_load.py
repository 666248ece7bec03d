"""One load of a `System`. A program with rules of its own overrides the steps that differ."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .._formats.documents import Document
from .._formats.key_files import TRIMMED, KeyFileSource, ListSyntax, is_edit
from .._formats.names import SUFFIXES, format_of
from .._host.files import Files, naming_failures, unreadable, why_unreadable
from .._host.globs import Pattern
from .._model.assignments import Assignment, traced_of
from .._model.errors import UNREADABLE_FILE, ConfigError, Origin, Related, as_one_error
from .._model.keepers import Advice
from .._model.keys import Key
from .._model.merge import Layers
from .._model.nulls import delete, settle_nulls
from .._model.policies import Policy
from .._model.record import Glob, Outcome, Record, Skipped
from .._model.rules import ByKey
from .._model.sources import Source
from .._model.tree import Traced
from .._model.typed_text import typed
from .config import Config
from .definition import Definition
from .editor_files import EDITOR_FILE_REASON, is_editor_file
from .imports import ImportWalk
from .layers import File, Folders, Layer, entries, glob_as_folder, relocated
from .list_edits import ListEdit, edit_list, settle_lists
from .load import Load
from .reader import table_of
from .texts import Texts
from .value_layers import Environment, Values, how_to_set, read_values, shipped_path

if TYPE_CHECKING:  # a program without a model must not pay for importing this
    from .models.building import Built

_ABSENT = (errno.ENOENT, errno.ENOTDIR)  # the second, as when /run/myapp is a socket and not a folder


class SystemLoad(Load):
    """Reads the layers in order, and merges them under the rules."""

    passes_null_links = True  # whether a file may be a link to /dev/null
    passes_folders = True  # whether a folder with a drop-in's name is left alone
    passes_editor_files = True  # whether an editor's lock or backup with a drop-in's name is left alone
    main_allows_repeats = False
    drops_emptied_tables = False  # whether `unset` takes a table away with its last key
    main_may_beat_run = False  # whether a main file is meant to override the drop-ins under /run
    check_modules: ClassVar[Sequence[str]] = ()  # with checks of this program, beside the load's own module
    # Modules whose checks compare a planned change with the rest of the node.
    node_check_modules: ClassVar[Sequence[str]] = ()
    # The function that makes the program's `Daemon` of a loader and a `Judge`, as "module:name". It is
    # imported only for a write. Without one, a restart is judged by its command's exit code.
    daemon_maker: ClassVar[str | None] = None
    usual_folder: str | None = None  # where people keep the drop-ins of a program that has no default for it
    required: ClassVar[Mapping[str, str]] = {}  # the keys and values that every file must have

    def __init__(self, definition: Definition, files: Files) -> None:
        self.definition = definition.for_one_load()
        self.name = definition.name
        self.files = files
        files.declared = definition.all_secrets
        self.record = Record()
        self.main_files: set[str] = set()
        self.names: dict[str, str] = {}  # each drop-in's path below its folder, read or not
        self._walk = ImportWalk(files, self.record, format_of=format_of, caller="application")
        self.defaults: list[Source] = []  # the `Values` that load before all other layers
        self._has_edits = False
        self.layers = self.locate()
        deleting = [delete] if definition.null_deletes else []
        merged = Layers(definition.rules, self.record, [*deleting, edit_list])
        self.tree = merged.tree
        self.texts = Texts(
            merged, self.record, definition.model, files.declared, self.typed, definition.rules
        )
        for layer in self.layers:
            self._add(layer, merged)
        for override in definition.overrides:
            self.texts.add_override(override)
        # Writers lock the parent of `main`. The drop-in folder is the same whichever main file they name.
        paths = self.own_folders.paths if self.own_folders else sorted(self.main_files)
        self.main = files.absolute(files.main_name(paths[-1] if paths else "/"))
        if self._has_edits:
            settle_lists(self.tree, self.record)
        if definition.null_deletes:
            settle_nulls(self.tree, (), self.record, self._merges_items)
        self.finish()

    @classmethod
    def of(cls: type[AnySystemLoad], definition: Definition, files: Files) -> AnySystemLoad:
        """Make a load. A failure of the machine that no line is to blame for becomes a `ConfigError`."""
        with naming_failures(files.root, definition.config or definition.name):
            return cls(definition, files)

    # The steps that a program may override.

    def locate(self) -> list[Layer]:
        """The layers to read on this node."""
        return relocated(self.definition.layers, self.definition.config, self.definition.drop_ins)

    def why_disabled(self, source: Document) -> str | None:
        """The reason why the program ignores a drop-in that it has parsed. None if it uses the drop-in."""
        return None

    def prepare(self, tree: Traced) -> None:
        """Inspect or change a file's tree before it is merged."""

    def drop_in_layers(self, drop_ins: Iterator[Traced]) -> Iterable[Traced]:
        """The trees to merge for one layer's drop-ins. A program may merge these among themselves first."""
        return drop_ins

    def list_syntax(self, section: str, name: str) -> ListSyntax | None:
        """How `+=` and `-=` split this key of a key file. None if they are ignored there."""
        return TRIMMED

    def finish(self) -> None:
        """Inspect or change the merged `tree`."""

    def kind_of(self, key: Key) -> type | None:
        """The type that a text takes for this key: by default that of its value. None if it is not known."""
        beneath = self.tree.find(*key)
        return None if beneath is None or beneath.value is None else type(beneath.value)

    def own_keys(self, asked: Key) -> list[Key]:
        """The program's keys that a full or short key may stand for, whether or not a file sets them."""
        return []

    def refuse_value(self, key: Key, value: Any) -> None:
        """Raise `ConfigError` if the program has no such key, or would not take this value for it."""

    def broken_rules(self) -> dict[str, str]:
        """The rules between keys that are broken, so that the program would not start, each with its help."""
        return {}

    def has_unseen_default(self, key: Key) -> bool:
        """Whether the program has a default for this key that the tree does not show."""
        return False

    def refuse_unseen_change(self, before: SystemLoad, key: Key) -> None:
        """Raise `ConfigError` if setting a key has changed something that the tree does not show."""

    def takes_new_lines(self, layer: Layer) -> bool:
        """Whether `set` may add a line to a file of this layer."""
        return True

    def advice_on(self, refusal: ConfigError, settings: Callable[[], dict[str, Any]]) -> Advice | None:
        """The exact text that gives the program the refused settings. `settings` raises for a wrong value."""
        return None

    def dropped_items(self, key: Key, earlier: Any, later: Any) -> list[Any]:
        """The items of `earlier` that `later` drops, and that `+=` would have kept."""
        return []

    def beaten_from_outside(self, key: Key, value: Any) -> Traced | None:
        """The flag or variable that overrides this value of a setting, whatever the files say."""
        return None

    @property
    def files_alone(self) -> SystemLoad:
        """The load without the layer of the program's flags. Changes to files are planned on this load."""
        return self

    def refuse_writes(self) -> None:
        """Raise `ConfigError` if the program takes its settings from no file that could be changed."""

    def unread_folder(self) -> ConfigError | None:
        """The error to raise if the caller has named a drop-in folder that the program does not read."""
        return None

    # What plans and proofs need.

    @cached_property
    def config(self) -> Config:
        policy = Policy(self.tree, self.definition.rules, self.definition.null_deletes)
        model = self.definition.model
        own_model = model.named(self.texts.prefix) if model else None
        return Config(self.tree, self.record, policies=[policy], own_model=own_model)

    def usual_spelling(self, key: Key) -> Key:
        """The tree's name for a key. It differs only for a model's field that has several names."""
        return self.definition.model.usual_spelling(key) if self.definition.model else key

    def typed(self, key: Key, text: str, origin: Origin) -> Any:
        """Read a text as its key's type, which the model gives, or else `kind_of`. Raises `ConfigError`."""
        if model := self.definition.model:
            return model.typed(text, self.kind_of(key), key, origin, self.tree)
        return typed(text, self.kind_of(key), key, origin)

    @property
    def file_fault(self) -> ConfigError | None:
        """The first fault that is not a wrong variable or override."""
        of_texts = [error for _, error in self.texts.wrong]
        return next((fault for fault in self.record.faults if fault not in of_texts), None)

    @cached_property
    def built(self) -> Built:
        """What the model makes of the tree. Only for a system that has a model."""
        assert self.definition.model
        built = self.definition.model.build(self.tree, self.record)
        faults = [
            fault for fault in built.faults if not (fault.is_missing and self.texts.was_refused(fault.key))
        ]
        return built._replace(faults=faults)

    def raise_faults(self, *, validate: bool = False) -> None:
        """Raise the first fault of a file, or else one error for all values that are wrong."""
        if fault := self.file_fault:
            raise fault
        faults = [Related(error.origin or Origin(self.name), error.message) for _, error in self.texts.wrong]
        helps = [error.help for _, error in self.texts.wrong]
        for invalid in self.built.faults if validate else ():
            faults.append(Related(invalid.origin, invalid.message))
            helps += [how_to_set(invalid.key, self.texts.prefix)] if invalid.is_missing else []
        if faults:
            raise as_one_error(faults, "; ".join(dict.fromkeys(helps)))

    @property
    def own_folders(self) -> Folders | None:
        """The last `Folders` layer that has paths. New drop-ins go into its last folder."""
        folders = (layer for layer in reversed(self.layers) if isinstance(layer, Folders) and layer.paths)
        return next(folders, None)

    def after(self, changes: Mapping[str, bytes | None]) -> SystemLoad:
        return type(self)(self.definition, self.files.with_changes(changes))

    # Reading.

    def skip(self, path: str, format: str | None, outcome: Outcome, reason: str) -> None:
        """Note in the record that a file is not read, and why."""
        self.record.skip(Skipped(path, outcome, reason, partial(self._settings, path, format)))

    def peek(self, path: str, format: str | None) -> Document | None:
        """Parse a file without merging it. None if the file cannot be read, or holds no table."""
        try:
            source = self._parse(path, format)
        except (OSError, ConfigError):
            return None
        return None if source.faults or not isinstance(source.data, dict) else source

    def _settings(self, path: str, format: str | None) -> list[tuple[Key, Traced]]:
        if source := self.peek(path, format):
            return [(source.setting_for(key), traced) for key, traced in source.tree().settings()]
        return []

    def _parse(self, path: str, named: str | None) -> Document:
        reader, format = self._walk.reader, format_of(self.files.on_node(path), named)
        content = reader.read(path, format)
        if not content and self.files.is_null(path):  # the caller skips or refuses it, as the program does
            raise OSError(errno.EINVAL, "it is a link to /dev/null, not a regular file")
        return reader.parse_config(path, content, format)

    def _add(self, layer: Layer, merged: Layers) -> None:
        if isinstance(layer, Environment):
            self.texts.add_variables(layer)
        elif isinstance(layer, Values):
            self._merge(self._read_values(layer), merged)
        else:
            trees = self._read_file(layer) if isinstance(layer, File) else self._read_folders(layer)
            parts = (part for tree in trees for part in self._parts(tree))
            for tree in parts if isinstance(layer, File) else self.drop_in_layers(parts):
                self._merge(tree, merged)

    def _merge(self, tree: Traced, merged: Layers) -> None:
        if self.definition.model:
            self.definition.model.respell(tree, self.record)
        merged.add(tree)

    def _read_values(self, layer: Values) -> Traced:
        known = len(self.record.sources)
        tree = read_values(layer, self.record, self.files.declared)
        if all(isinstance(earlier, Values) for earlier in self.layers[: self.layers.index(layer)]):
            self.defaults += self.record.sources[known:]
        if self.definition.imports and shipped_path(layer) and (imports := tree.value.pop("imports", None)):
            message = "a file that is given to Values cannot have imports"
            self.record.fault(ConfigError(message, imports.origin, help="give each file a layer of its own"))
        return tree

    def _read_file(self, layer: File) -> Iterator[Traced]:
        path = self.files.main_name(layer.path)
        self.main_files.add(path)
        if mask := next(filter(self._is_present, map(self.files.main_name, layer.masked_by[::-1])), None):
            if self.files.is_file(path):
                self.skip(path, layer.format, "masked", f"{mask} masks it")
            return
        try:
            if self._walk.claim(path):
                yield from self._trees(self._parse(path, layer.format), self.main_allows_repeats)
        except OSError as error:
            if self.passes_null_links and self.files.is_null(path):
                self.record.skip(Skipped(path, "disabled", "it is a link to /dev/null"))
            elif not layer.optional or error.errno not in _ABSENT:
                self.record.fault(unreadable(path, error, self.files.root))

    def _is_present(self, path: str) -> bool:
        """Whether anything has this path, even if it cannot be read."""
        try:
            self.files.read(path)
        except OSError as error:
            return error.errno not in _ABSENT
        return True

    def globs_as_folders(self, layer: Folders) -> list[ConfigError]:
        """An error for each glob that the caller has given as a folder of this layer.

        A folder that a program's own flags name is left to that program's rules.
        """
        declared = (path for own in self.definition.layers if isinstance(own, Folders) for path in own.paths)
        given = {*declared, *self.definition.drop_ins}
        return list(filter(None, (glob_as_folder(path, self.files) for path in layer.paths if path in given)))

    def _read_folders(self, layer: Folders) -> Iterator[Traced]:
        self.record.faults += self.globs_as_folders(layer)
        try:
            found = entries(layer, self.files)
        except OSError as error:
            message, help = f"cannot list the drop-ins: {why_unreadable(error)}", "make or mend the folder"
            origin = Origin(error.filename or layer.paths[-1])
            self.record.fault(ConfigError(message, origin, code=UNREADABLE_FILE, help=help))
            found = []
        # Record the patterns, so that a writer puts no temporary file where they would match it.
        for folder in map(self.files.main_name, layer.paths):
            patterns = (os.path.join(folder, pattern) for pattern in layer.patterns)
            self.record.globs += [Glob(self._placeholder_import, pattern, []) for pattern in patterns]
        for path, name, outcome, reason in found:
            self.names[path] = name
            if outcome:
                # A file with the wrong suffix most likely has the format of the files that are read.
                format = layer.format or _format_by_pattern(layer, path)
                self.skip(path, format, outcome, reason)
            elif self._is_editor_file(layer, path):
                self.skip(
                    path, layer.format or _format_by_pattern(layer, path), "disabled", EDITOR_FILE_REASON
                )
            elif self._walk.claim(path) and (source := self._drop_in(path, layer.format)):
                if not source.faults and (why := self.why_disabled(source)):
                    self.skip(path, layer.format, "disabled", why)
                else:
                    yield from self._trees(source, False)

    def _is_editor_file(self, layer: Folders, path: str) -> bool:
        """Whether to skip a file as an editor's. A pattern that asks for it, such as `*.orig`, loads it."""
        if not self.passes_editor_files or not is_editor_file(path):
            return False
        name = os.path.basename(path)
        return not any(is_editor_file(text) and Pattern(text).matches(name) for text in layer.patterns)

    @cached_property
    def _placeholder_import(self) -> Traced:
        """What stands for the import in a `Glob` of a `Folders` layer, which no file imports."""
        return Document(f"<{self.name}>").tree()

    def _drop_in(self, path: str, format: str | None) -> Document | None:
        try:
            return self._parse(path, format)
        except OSError as error:
            if self.passes_null_links and self.files.is_null(path):
                self.record.skip(Skipped(path, "disabled", "it is a link to /dev/null"))
            elif self.passes_folders and self.files.is_folder(path):
                self.record.skip(Skipped(path, "wrong-folder", "it is a folder"))
            else:
                fault = unreadable(path, error)
                fault.help = f"mend it or move it out of the folder, where {self.name} takes it for a drop-in"
                self.record.fault(fault)
        return None

    def _trees(self, source: Document, allows_repeats: bool) -> Iterator[Traced]:
        tree = table_of(source, self.record, allows_repeats)
        if source.faults:
            return
        if self.definition.imports and "imports" in tree.value:
            self._walk.follow(tree.value.pop("imports"))
        self.prepare(tree)
        yield tree
        yield from self._walk.trees()

    def _parts(self, tree: Traced) -> Iterator[Traced]:
        """Split a tree into layers. A key file with `+=` or `-=` gives one for each line, as order counts."""
        source = tree.source
        if not isinstance(source, KeyFileSource) or not any(is_edit(name) for _, name in source.keys):
            yield tree
            return
        last = {key: number for number, key in enumerate(source.keys)}
        yield tree.holding({name: table for name, table in tree.children() if not table.value})
        for number, (section, name) in enumerate(source.keys):
            line, is_last = tree.find(section, name), last[section, name] == number
            if line and is_edit(name):
                # GLib lists a repeated key each time, always with its last value.
                syntax = self.list_syntax(section, name[:-1]) if name[-2] not in " \t" else None
                if not syntax and is_last:
                    self._ignore_edit(line, section, name)
                line = ListEdit(line, syntax) if syntax else None
                name = name[:-1]
                self._has_edits = True
                is_last = True  # every edit counts, also one whose key comes again
            if line and is_last:
                yield tree.holding({section: tree.value[section].holding({name: line})})

    def edit_syntax(self, entry: Assignment) -> ListSyntax | None:
        """How to split the value of a line `key+=` or `key-=` into items. None for any other line."""
        if isinstance(traced_of(entry).source.whole, KeyFileSource) and entry.written_key != entry.key:
            return self.list_syntax(str(entry.key[0]), str(entry.key[1]))
        return None

    def _ignore_edit(self, line: Traced, section: str, name: str) -> None:
        bare, sign = name[:-1].rstrip(), name[-1]
        if self.list_syntax(section, bare):
            reason = f"a space before {sign}= makes it another key"
        else:
            reason = f"{sign}= works only on a list, and this is none"
        self.record.lose(line, (section, bare), "invalid", reason)

    def _merges_items(self, key: Key) -> bool:
        return isinstance(self.definition.rules.strategy_for(key), ByKey)

    @property
    def drop_in_names(self) -> Mapping[str, str]:
        return self.names


AnySystemLoad = TypeVar("AnySystemLoad", bound=SystemLoad)


def _format_by_pattern(layer: Folders, path: str) -> str | None:
    """Guess a skipped file's format from its last two suffixes, or else from the layer's patterns."""
    suffixes = [os.path.splitext(name)[1] for name in (path, os.path.splitext(path)[0], *layer.patterns)]
    return next((SUFFIXES[suffix] for suffix in suffixes if suffix in SUFFIXES), None)
