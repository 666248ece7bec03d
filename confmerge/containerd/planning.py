"""A proven change to a tree, which can be looked at before it is applied."""

import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ..changes import Change
from ..errors import ConfigError, Origin, printable
from ..files import Files
from ..findings import Finding
from ..globs import Pattern
from ..sources import TomlSource
from ..writing import Write, is_temporary, locked, sweep, temporary_name, write_all
from .comparing import tree_changes
from .prediction import Prediction

LOCK_TIMEOUT = 60.0


@dataclass(frozen=True)
class Result:
    """What applying a plan did. `files` are those written or deleted, as the node sees them.

    It unpacks as `changed, restart_required`, whatever fields a later release adds.
    """

    changed: bool
    restart_required: bool
    files: list[str]

    def __iter__(self) -> Iterator[bool]:
        return iter((self.changed, self.restart_required))


class Plan:
    """Writes that have been tried in memory. Nothing is on disk until `apply`.

    `warnings` holds findings that the change brings or reveals, none of which forbids it.
    """

    def __init__(
        self,
        files: Files,
        before: Prediction,
        after: Prediction,
        writes: Sequence[Write],
        warnings: Sequence[Finding] = (),
        *,
        resumes: bool = False,
        own_folders: Sequence[str] = (),
        spare_folder: str | None = None,
    ) -> None:
        """Only planners call this. `resumes` says that an interrupted run made part of the change."""
        self._files = files
        self._before = before
        self._after = after
        self._writes = list(writes)
        self._resumes = resumes
        self._own_folders = own_folders
        self._spare_folder = spare_folder
        self.warnings = list(warnings)

    @property
    def files(self) -> list[str]:
        """The files that would be written or deleted."""
        return list(dict.fromkeys(write.path for write in self._writes))

    @property
    def changed(self) -> bool:
        return bool(self._writes)

    @cached_property
    def changes(self) -> list[Change]:
        """What would change in effect."""
        return tree_changes(self._before, self._after) if self._writes else []

    @property
    def restart_required(self) -> bool:
        """Whether containerd would behave differently after a restart."""
        return self.changed and bool(self._resumes or self._before.record.faults or self.changes)

    @property
    def diff(self) -> str:
        """The file changes as a unified diff, with credentials hidden."""
        return self.to_diff()

    def to_diff(self, *, show_secrets: bool = False) -> str:
        """As `diff`. With `show_secrets`, it is a patch that can be applied."""
        contents = {write.path: write.content for write in self._writes}
        return "".join(
            line
            for path, content in contents.items()
            for line in _file_diff(path, self._files.read_optional(path), content, show_secrets)
        )

    def apply(self, *, timeout: float = LOCK_TIMEOUT) -> Result:
        """Make the change, or raise `ConfigError` and make none, as when a file has changed meanwhile."""
        with locked(self._files, os.path.dirname(self._before.main), timeout):
            return self._apply_locked()

    def _apply_locked(self) -> Result:
        files = self._files
        if changed := files.changed_since_read(ignoring=is_temporary):
            message = "this has changed since the plan was made; nothing was written"
            raise ConfigError(message, Origin(changed), code="stale-plan", help="plan the change again")
        result = Result(self.changed, self.restart_required, self.files)
        staging = {path: self._staging_folder(path) for path in self.files}
        used = {os.path.dirname(files.entry(source.name)) for source in self._after.record.sources}
        own = [*self._own_folders, *(os.path.dirname(glob.pattern) for glob in self._after.record.globs)]
        for folder in (
            used | set(staging.values()) | {files.real(folder) for folder in own if files.is_folder(folder)}
        ):
            sweep(folder)
        write_all(files, self._writes, staging)
        if self._spare_folder:
            with suppress(OSError):  # it holds somebody else's files by now
                os.rmdir(files.entry(self._spare_folder))
        return result

    def _staging_folder(self, path: str) -> str:
        """The file's own folder, or the one above if an import such as `conf.d/*` takes any name."""
        folder = os.path.dirname(self._files.real(path))
        top = self._files.real("/").rstrip("/")
        while folder in self._folders_with_wide_imports and folder.rstrip("/") != top:
            folder = os.path.dirname(folder)
        return folder

    @cached_property
    def _folders_with_wide_imports(self) -> set[str]:
        folders = set()
        for prediction in (self._before, self._after):
            for glob in prediction.record.globs:
                folder, pattern = os.path.split(glob.pattern)
                if Pattern(pattern).may_match(temporary_name(0)):
                    matched = {os.path.dirname(path) for path in glob.matches}
                    folders |= {prediction.files.real(name).rstrip("/") for name in {folder, *matched}}
        return folders


def _file_diff(path: str, old: bytes | None, new: bytes | None, show_secrets: bool) -> Iterator[str]:
    sides = [TomlSource(path, content or b"") for content in (old, new)]
    true = [(content or b"").splitlines(keepends=True) for content in (old, new)]
    yield f"--- {'/dev/null' if old is None else printable(path)}\n"
    yield f"+++ {'/dev/null' if new is None else printable(path)}\n"
    # Lines are compared as they are and hidden only for display, so a changed password shows as a change.
    for hunk in difflib.SequenceMatcher(None, true[0], true[1]).get_grouped_opcodes():
        ranges = [(hunk[0][1], hunk[-1][2]), (hunk[0][3], hunk[-1][4])]
        yield "@@ -{} +{} @@\n".format(*(f"{start + (end > start)},{end - start}" for start, end in ranges))
        for tag, old_start, old_end, new_start, new_end in hunk:
            rows = [(" " if tag == "equal" else "-", 0, number) for number in range(old_start, old_end)]
            rows += [("+", 1, number) for number in range(new_start, new_end) if tag != "equal"]
            for sign, side, number in rows:
                lines = sides[side].lines(show_secrets)
                shown = "\t".join(map(printable, lines[number].split("\t"))) if number < len(lines) else ""
                line = true[side][number]
                yield sign + shown + ("\r\n" if line.endswith(b"\r\n") else "\n")
                if not line.endswith(b"\n"):
                    yield "\\ No newline at end of file\n"
