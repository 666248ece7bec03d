"""The list of roots that hold added mirrors, so that the mirrors are still found after `config_path` changes.

The list is a file beside the main file. It leaves out the certs.d there, which is always searched.
"""

from __future__ import annotations

from collections.abc import Collection

from ..._host.files import Files, clean
from ..._model.tuples import NamedTuple
from ..._writes.marks import MARK, mark, read_mark
from .presence import mirror_list_beside

_KIND = "mirror-root"
_NOTICE = "# Written by `confmerge registry add`, so that `registry remove` finds the mirrors.\n"


class ListedRoot(NamedTuple):
    """An entry of the list: a root in which `owner` has added a mirror."""

    owner: str
    root: str


def read_entries(files: Files, main: str) -> set[ListedRoot]:
    path = mirror_list_beside(main)
    source = files.toml(path, files.read_optional(path) or b"")
    marks = (read_mark(source, found) for found in MARK.finditer(source.text))
    return {
        ListedRoot(fields["name"], clean(fields["path"]))
        for fields in marks
        if fields.get("kind") == _KIND and "name" in fields and _is_root(fields.get("path"))
    }


def _is_root(path: object) -> bool:
    return isinstance(path, str) and path.startswith("/") and "\0" not in path


def listed_roots(files: Files, main: str) -> list[str]:
    return sorted({files.name_of(entry.root) for entry in read_entries(files, main)})


def list_content(entries: Collection[ListedRoot]) -> bytes | None:
    """Render the list, or return None if it is empty.

    The file holds only comments, so it does no harm if an import takes it for a drop-in.
    """
    marks = "".join(mark(_KIND, name=owner, path=root) for owner, root in sorted(entries))
    return (marks + _NOTICE).encode() if entries else None
