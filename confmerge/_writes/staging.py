"""Choose folders for temporary files and the undo record, so that the program never loads them."""

from __future__ import annotations

import os
from functools import cached_property

from .._checks.unfinished import record_places
from .._host.file_versions import missing_folders
from .._host.globs import Pattern
from .._host.leftovers import temporary_name
from .._host.writing import Write
from .proof import Proven


class Staging:
    """The places for one change's temporary files and undo record."""

    def __init__(self, change: Proven) -> None:
        self._draft = change.draft
        self._files = change.draft.before.files
        self._loads = change.draft.before, change.after

    @cached_property
    def record_path(self) -> str:
        """The path for the undo record: the first candidate that no import matches, or else the last."""
        for path in record_places(self._files, self._draft.before.main):
            folder, name = os.path.split(self._files.entry(path))
            if folder.rstrip("/") not in self._folders_with_wide_imports | self._folders_importing(name):
                break
        return path

    @cached_property
    def folders(self) -> dict[str, str]:
        """For each path that is written, the folder on this machine that takes its temporary file."""
        return {write.path: self._folder_for(write) for write in self._draft.writes}

    def folders_to_sweep(self) -> set[str]:
        """Every folder on this machine in which a killed run may have left temporary files."""
        files, record = self._files, self._loads[-1].record
        imported = [os.path.dirname(glob.pattern) for glob in record.globs]
        named = [*self._draft.own_folders, *imported, os.path.dirname(self.record_path)]
        return {
            *(os.path.dirname(files.entry(source.name)) for source in record.sources),
            *(files.real(folder) for folder in named if files.is_folder(folder)),
            *self.folders.values(),
        }

    def _folder_for(self, write: Write) -> str:
        """Return the folder for a write's temporary file: the target's folder, or the nearest safe parent.

        A folder is unsafe if the change creates or deletes it, or if an import would match a temporary file
        in it.
        """
        place = self._files.entry if write.content is None else self._files.real
        folder = os.path.dirname(place(write.path))
        if missing := missing_folders(folder):
            folder = os.path.dirname(missing[0])
        top = self._files.real("/").rstrip("/")
        while folder.rstrip("/") != top and (
            folder in self._folders_with_wide_imports or folder in self._transient_folders
        ):
            folder = os.path.dirname(folder)
        return folder

    @cached_property
    def _transient_folders(self) -> set[str]:
        """The folders that are created or deleted together with a file."""
        files = ((self._files.entry(write.path), write.folders) for write in self._draft.writes)
        return {file.rsplit("/", up)[0] for file, folders in files for up in range(1, folders + 1)}

    @cached_property
    def _folders_with_wide_imports(self) -> set[str]:
        """The folders in which an import is wide enough to match the name of a temporary file."""
        return self._folders_importing(temporary_name(0))

    def _folders_importing(self, name: str) -> set[str]:
        """Return the folders where an import would match a file called `name`, before or after the change."""
        folders = set()
        for load in self._loads:
            for glob in load.record.globs:
                folder, pattern = os.path.split(glob.pattern)
                if Pattern(pattern).may_match(name):
                    matched = {os.path.dirname(path) for path in glob.matches}
                    folders |= {load.files.real(path).rstrip("/") for path in {folder, *matched}}
        return folders
