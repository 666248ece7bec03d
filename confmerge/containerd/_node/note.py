"""The note: a file under /run that records what one running daemon has loaded, as digests only."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress

from ..._checks.unfinished import name_on_node
from ..._host.file_versions import FileVersion, has_room, version_of
from ..._host.files import Files
from ..._host.writing import put_unnoticed
from ..._model.tuples import NamedTuple
from .loaded import Loaded

FORMAT = 1


class Note(NamedTuple):
    """What one daemon has loaded. The note is valid only while this `instance` listens on `address`."""

    address: str
    instance: str
    loaded: Loaded


class Notes:
    """Reads and saves the note for one main file.

    `usual_address` is the socket that the daemon has unless the config moves it. The note is kept beside that
    socket if possible, so that it is still found after the config has changed.
    """

    def __init__(self, files: Files, main: str, usual_address: str) -> None:
        self._files = files
        self._main = name_on_node(files, files.entry(main))
        self._name = f"confmerge-{hashlib.sha256(os.fsencode(self._main)).hexdigest()[:16]}.json"
        self._usual_folders = [os.path.dirname(usual_address), "/run"]

    def read(self, address: str) -> list[Note]:
        """Return the notes that exist. An unreadable note counts as missing, and file times then decide."""
        notes = []
        for folder in self._folders(address):
            with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
                stored = version_of(self._files.entry(os.path.join(folder, self._name)))
                fields = json.loads(stored.content) if stored else {}
                if (fields["format"], fields["main"]) == (FORMAT, self._main):
                    digests = {name: list(known) for name, known in fields["digests"].items()}
                    noted = os.path.join("/", fields["address"].replace("\0", ""))
                    notes.append(Note(noted, fields["instance"], Loaded(digests, bool(fields["is_guessed"]))))
        return notes

    def can_keep(self, address: str) -> bool:
        """Whether there is a folder in which to save a note for the daemon at this address."""
        return self._folder_for(address) is not None

    def save(self, note: Note) -> None:
        """Save the note, ignoring failure: an earlier note then stays valid, or else file times decide."""
        if folder := self._folder_for(note.address):
            fields = {
                "format": FORMAT,
                "main": self._main,
                "address": note.address,
                "instance": note.instance,
            }
            fields |= note.loaded._asdict()
            # Only the owner may read it, since a short password could be found by trying digests.
            version = FileVersion(json.dumps(fields).encode(), 0o600)
            with suppress(OSError):
                put_unnoticed(self._files.entry(os.path.join(folder, self._name)), version)

    def _folders(self, address: str) -> list[str]:
        return list(dict.fromkeys([*self._usual_folders, os.path.dirname(address)]))

    def _folder_for(self, address: str) -> str | None:
        for folder in self._folders(address):
            with suppress(OSError):
                if has_room(self._files.real(folder)) and not self._is_above_a_mount(folder, address):
                    return folder
        return None

    def _is_above_a_mount(self, folder: str, address: str) -> bool:
        """Whether the socket's folder is a separate mount inside `folder`.

        A container that mounts only the socket's folder has its own /run, and a note there would be lost with
        the container.
        """
        outer, inner = self._files.status(folder), self._files.status(os.path.dirname(address))
        return bool(address.startswith(f"{folder}/") and outer and inner and outer.st_dev != inner.st_dev)
