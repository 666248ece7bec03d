"""`Draft`: the writes that a planner proposes, and the terms on which the `Writer` proves them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .._checks.findings import Finding
from .._formats.documents import Document
from .._host.files import Files
from .._host.writing import Write, changes_of
from .._load.differences import Difference
from .._load.load import Load
from .._model.keepers import Keeper
from .blame import Blame
from .judge import Judge


def nothing(difference: Difference) -> bool:
    """The `Draft.intends` of a change that must leave every setting as it is."""
    return False


def everything(difference: Difference) -> bool:
    """The `Draft.intends` of a change that may alter any setting."""
    return True


@dataclass(frozen=True)
class Draft:
    """An ordered list of writes that is not yet proven. `before` is the load that the planner began with."""

    before: Load
    writes: Sequence[Write] = ()
    # Tells whether the user asked for a difference. A draft that causes any other difference is refused.
    intends: Callable[[Difference], bool] = nothing
    warnings: Sequence[Finding] = ()
    blame: Blame = field(default_factory=Blame)
    # The judge for `before`, if the program's usual judge does not fit.
    judge: Judge | None = None
    # The same files as other releases load them, each with its judge. The draft is proven on these too.
    other_readers: Mapping[Load, Judge] = field(default_factory=dict)
    # The user has forced the change, so errors are reported but do not refuse it.
    is_forced: bool = False
    # False if no order of the writes keeps every setting in effect. The files must still load after each.
    keeps_settings_throughout: bool = True
    # An interrupted run already wrote part of this change, and that part may need a restart too.
    resumes: bool = False
    # Folders in which an earlier run of the same planner may have left temporary files.
    own_folders: Sequence[str] = ()
    # Files that are not written, but whose present content the change needs.
    relies_on: Sequence[str] = ()
    # Written files that a tool writes anew, as the planner has found, each with advice for this change.
    keepers: Mapping[str, Keeper] = field(default_factory=dict)
    # A folder to delete once the change is committed, if the folder is empty by then.
    spare_folder: str | None = None
    # The format of each written file, which tells a diff where its credentials are. The default is TOML.
    formats: Mapping[str, type[Document]] = field(default_factory=dict)


def contents_after(files: Files, writes: Sequence[Write]) -> dict[str, bytes | None]:
    """Return the content of each changed path after the writes, with None for a deleted file or folder."""
    contents = changes_of(writes)
    for write in writes:
        if write.content is not None:
            continue
        folder = write.path
        for _ in range(write.folders):
            folder = os.path.dirname(folder)
            if any(contents.get(os.path.join(folder, name), b"") is not None for name in files.names(folder)):
                break
            contents[folder] = None
    return contents
