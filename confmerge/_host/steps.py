"""One step of a change: replace or delete a file by a rename, in a way that can be undone."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress

from .._model.tuples import NamedTuple
from .file_versions import (
    FileVersion,
    content_of,
    create,
    failing_as,
    make_folders,
    remove_if_empty,
    sync_folder,
    version_of,
)
from .leftovers import TEMPORARY_FOLDER, backup_name, temporary_name


class Step(NamedTuple):
    """One write, with all that is needed to repeat or undo it.

    `path` is the file as the node sees it. `target` is the same file on this machine, and `staging` is the
    folder on this machine for temporary files. `folders` counts the folders around the file that are
    created or removed with it.
    """

    number: int
    path: str
    target: str
    staging: str
    before: FileVersion | None
    after: FileVersion | None
    folders: int = 0
    is_undoing: bool = False

    def __repr__(self) -> str:
        return f"<Step {self.path}>"  # the content may hold credentials

    @property
    def paths(self) -> list[str]:
        """The target, followed by the folders that are created or removed with it, the innermost first."""
        return [self.target.rsplit("/", up)[0] for up in range(self.folders + 1)]

    @property
    def temporary(self) -> str:
        """Where the new content is written before the step is taken."""
        return os.path.join(self.staging, temporary_name(self.number))

    @property
    def backup(self) -> str:
        """Where the old file is kept until the change is final. Renaming it back needs no free space."""
        return os.path.join(self.staging, backup_name(self.number))

    def backwards(self) -> Step:
        """The step that undoes this step."""
        return self._replace(before=self.after, after=self.before, is_undoing=True)


def _keep_backup(step: Step) -> None:
    """Hard-link the old file as the backup. If that fails, undoing the step writes the old content again."""
    if step.before and not step.is_undoing:
        with suppress(OSError):
            os.link(step.target, step.backup, follow_symlinks=False)


def put_in_place(step: Step, file: str) -> str:
    """Rename a file to the step's target, and return the folder whose entries changed.

    Missing folders around the target are built aside, and appear with the file in one rename.
    """
    outermost = step.target
    for folder in step.paths[1:]:
        if os.path.lexists(folder):
            break
        outermost = folder
    if outermost == step.target:
        _keep_backup(step)
        os.replace(file, step.target)
        return os.path.dirname(step.target)
    aside = os.path.join(step.staging, TEMPORARY_FOLDER)
    inside = aside + step.target.removeprefix(outermost)
    try:
        discard(aside)
        make_folders(os.path.dirname(inside))
        os.replace(file, inside)
        sync_folder(os.path.dirname(inside))
        os.rename(aside, outermost)
    finally:
        discard(aside)
    return os.path.dirname(outermost)


def take_away(step: Step) -> str:
    """Delete the step's target, and those of its folders that hold nothing else.

    Return the folder whose entries changed.
    """
    emptied = step.paths[:1]
    for folder in step.paths[1:]:
        if os.listdir(folder) != [os.path.basename(emptied[-1])]:
            break
        emptied.append(folder)
    if len(emptied) == 1 or not _moved_to_backup(step, emptied[-1]):
        _keep_backup(step)
        os.unlink(step.target)
        for folder in emptied[1:]:
            remove_if_empty(folder)
    return os.path.dirname(emptied[-1])


def _moved_to_backup(step: Step, folder: str) -> bool:
    """Rename a folder to the step's backup, and return whether that worked.

    overlayfs refuses to rename a folder of a lower layer.
    """
    discard(step.backup)
    try:
        os.rename(folder, step.backup)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True


def take(steps: Iterable[Step]) -> None:
    """Carry out steps in order.

    A step is skipped if its file no longer has the `before` content, so that another tool's edit stays.
    """
    for step in steps:
        with failing_as(step.path, "restore the file"):
            now, after = version_of(step.target), step.after
            if content_of(now) != content_of(step.before):
                continue
            if now and after and step.before and now.mode != step.before.mode:
                after = after._replace(mode=after.mode & now.mode)  # somebody has changed the mode since
            changed = _restore(step, after) if after else take_away(step)
        with suppress(OSError):  # a failed flush must not stop the remaining steps
            sync_folder(changed)


def _restore(step: Step, version: FileVersion) -> str:
    """Give the step's target this version, from the backup if possible. Return the folder that changed."""
    make_folders(os.path.dirname(step.paths[-1]))
    if step.is_undoing:
        # The backup is the file itself, or one of the folders that went with it.
        for path in step.paths:
            file = step.backup + step.target.removeprefix(path)
            if os.path.isdir(file) or content_of(version_of(file)) != version.content:
                continue
            if not version.is_link:
                os.chmod(file, version.mode)
            if os.path.lexists(path):
                return put_in_place(step, file)
            os.replace(step.backup, path)
            return os.path.dirname(path)
    discard(step.temporary)
    create(step.temporary, version)
    return put_in_place(step, step.temporary)


def discard(path: str) -> None:
    """Delete a temporary file or folder, if it is there."""
    with suppress(OSError):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.unlink(path)
