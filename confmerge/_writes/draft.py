"""What a planner asks the `Writer` to do."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .._checks.findings import Finding
from .._formats.documents import Document
from .._formats.toml import TomlSource
from .._host.files import Files
from .._host.writing import Write, changes_of
from .._load.differences import Difference
from .._load.load import Load
from .blame import Blame
from .judge import Judge


def nothing(difference: Difference) -> bool:
    return False


def everything(difference: Difference) -> bool:
    return True


@dataclass(frozen=True)
class Draft:
    """Writes, in order, that are not yet proven. `before` is the load that they were worked out from."""

    before: Load
    writes: Sequence[Write] = ()
    # Whether a difference was asked for. Any other difference refuses the draft.
    intends: Callable[[Difference], bool] = nothing
    warnings: Sequence[Finding] = ()
    blame: Blame = field(default_factory=Blame)
    # In place of the program's usual judge, for `before`.
    judge: Judge | None = None
    # The same files as other releases load them, where the draft has to hold on those too.
    other_readers: Mapping[Load, Judge] = field(default_factory=dict)
    # The user has chosen to go ahead whatever comes of it, so errors are only reported.
    is_forced: bool = False
    # False where no order of the writes keeps every setting in effect. Each step must still load.
    keeps_settings_throughout: bool = True
    # An interrupted run made a part of this change, so the daemon may lack more than these writes.
    resumes: bool = False
    # Folders in which an earlier run of this kind may have left temporary files.
    own_folders: Sequence[str] = ()
    # A folder that goes once the change has held, if it is empty then.
    spare_folder: str | None = None
    format: type[Document] = TomlSource


def contents_after(files: Files, writes: Sequence[Write]) -> dict[str, bytes | None]:
    """What each path holds after these writes. None stands for a deleted file or folder."""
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
