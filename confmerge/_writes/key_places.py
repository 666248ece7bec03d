"""Which files of a `System` are its owner's to edit, and which of them can take a new line."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property

from .._formats.documents import Document
from .._formats.names import format_of
from .._formats.toml import TomlSource
from .._host.files import Files
from .._load.layers import File, Folders
from .._load.system_load import SystemLoad
from .._load.value_layers import Values, shipped_path
from .._model.keepers import Keeper
from .._model.sources import Source
from .._model.tuples import NamedTuple
from .foreign_files import keeper_by_comment, why_not_lasting
from .marks import header_of

LOCAL = "90-local"


class Place(NamedTuple):
    """A file that can take a line. The file need not exist yet."""

    path: str
    format: type[Document]


class Obstacle(NamedTuple):
    """Why a file is not the owner's to edit. `reason` continues a sentence that starts with the file."""

    reason: str
    help: str
    is_generated: bool = False
    is_forbidden: bool = False


class Ownership:
    """Tells the owner's files of one load from those of a vendor, a generator or another user."""

    def __init__(self, load: SystemLoad) -> None:
        self._load = load
        self._files = load.files

    def is_owners(self, source: Source) -> bool:
        """Whether a value's source is a file that the owner edits."""
        return isinstance(source.whole, Document) and not self.obstacle(source.name)

    def document(self, path: str) -> Document | None:
        """The file at a path, if the load has read it."""
        return self._documents.get(self._files.real(path))

    @cached_property
    def _documents(self) -> dict[str, Document]:
        sources = self._load.record.sources
        return {self._files.real(source.name): source for source in sources if isinstance(source, Document)}

    def obstacle(self, path: str) -> Obstacle | None:
        """Why a change to this file would not last, or cannot be made. None for a file of the owner's."""
        if keeper := self._keeper_of(path):
            return Obstacle(keeper.reason, keeper.advice, is_generated=True)
        if reason := self._why_packaged(path):
            return Obstacle(reason, "set the key in a file that loads later, and is yours")
        # A file is replaced by a rename, so its folder counts too.
        if not all(map(self._files.may_write, (path, os.path.dirname(self._files.resolved(path))))):
            return Obstacle("may not be written by you", "run as a user who may write it", is_forbidden=True)
        return None

    def _keeper_of(self, path: str) -> Keeper | None:
        document = self.document(path)
        if document and header_of(document):
            advice = "change the key in its fragment, and install that again"
            return Keeper("is written anew by `confmerge install`", advice)
        return self._load.keeper_of(path) or (keeper_by_comment(document.text) if document else None)

    def _why_packaged(self, path: str) -> str | None:
        """Why a file's folder makes it a vendor's, or a file of this boot only."""
        if self._files.real(path) in self._shipped:
            return "ships with the application's code"
        written, resolved = self._files.absolute(path), self._files.resolved(path)
        if why_not_lasting(written):
            return None if self._is_callers_only_choice() else why_not_lasting(written)
        return why_not_lasting(resolved) and f"is a link to {resolved}, which {why_not_lasting(resolved)}"

    @cached_property
    def _shipped(self) -> set[str]:
        """The real paths of the files that `Values` read. Another layer may reach such a file too."""
        paths = (shipped_path(layer) for layer in self._load.layers if isinstance(layer, Values))
        return {Files().real(path) for path in paths if path}

    def _is_callers_only_choice(self) -> bool:
        """Whether the caller has named the files, and all of them lie where a vendor's would."""
        definition, paths = self._load.definition, [path for _, path in self._layer_paths()]
        is_named = definition.config or definition.drop_ins or not all(map(os.path.isabs, paths))
        return bool(is_named) and all(why_not_lasting(self._files.absolute(path) + "/") for path in paths)

    def _layer_paths(self) -> Iterator[tuple[int, str]]:
        """Each file and folder of the layers, with the number of its layer."""
        for number, layer in enumerate(self._load.layers):
            if isinstance(layer, (File, Folders)):
                paths = [layer.path] if isinstance(layer, File) else layer.paths
                yield from ((number, self._files.main_name(path)) for path in paths)

    def has_later_place(self, path: str) -> bool:
        """Whether the owner can write to a file in the layer of this file, or in a later layer."""
        return any(self._layer_of(place.path) >= self._layer_of(path) for place in self.places())

    def _layer_of(self, path: str) -> int:
        while importer := self._load.record.imported_by.get(path):
            path = importer.source.name
        holding = (number for number, top in self._layer_paths() if f"{path}/".startswith(f"{top}/"))
        return max(holding, default=0)

    def places(self, has_null: bool = False) -> list[Place]:
        """The owner's files that a new line may go to, the best first."""
        return [place for place in self.all_places(has_null) if not self.obstacle(place.path)]

    def all_places(self, has_null: bool = False) -> Iterator[Place]:
        """Yield the main files and each `90-local`, whether or not they are the owner's.

        Those up to the layer that takes new drop-ins come first.
        A main file that does not exist is the last choice.
        """
        layers, own = self._load.layers, self._load.own_folders
        turn = next((number + 1 for number, layer in enumerate(layers) if own and layer is own), len(layers))
        missing = []
        for group in (layers[:turn], list(filter(self._load.takes_new_lines, layers[turn:]))):
            for layer in reversed(group):
                if isinstance(layer, File):
                    path = self._files.main_name(layer.path)
                    place = Place(path, format_of(path, layer.format))
                    if self.document(path):
                        yield place
                    elif not self._files.exists(path):
                        missing.append(place)
            for layer in reversed(group):
                if isinstance(layer, Folders):
                    for folder in reversed(layer.paths):
                        yield from self._local_drop_in(layer, self._files.main_name(folder), has_null)
        yield from missing

    def _local_drop_in(self, layer: Folders, folder: str, has_null: bool) -> list[Place]:
        """The folder's `90-local`. A new one is in the format of its neighbours, if that holds the value."""
        paths = [os.path.join(folder, LOCAL + suffix) for suffix in layer.suffixes]
        named = [Place(path, format_of(path, layer.format)) for path in paths]
        usable = [
            place
            for place in named
            if layer.matches(os.path.basename(place.path))
            and (self.document(place.path) or not self._files.exists(place.path))
        ]
        neighbours = [name for name in self._load.names if self.document(name)] if not layer.format else []
        in_use = {os.path.splitext(name)[1] for name in neighbours if name.startswith(f"{folder}/")}
        usable.sort(
            key=lambda place: (
                has_null and place.format is TomlSource,
                not self.document(place.path),
                os.path.splitext(place.path)[1] not in in_use,
            )
        )
        return usable[:1]
