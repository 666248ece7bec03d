"""Follow `imports` breadth first.

This follows `LoadConfig` and `resolveImports` in containerd's server/config/config.go.
"""

from __future__ import annotations

import errno
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Literal

from .._formats.documents import Document
from .._formats.toml import TomlSource
from .._host.checkout import ADD_ROOT, OUTSIDE
from .._host.environment import expand_home
from .._host.files import Files, NameTest, clean, is_stream, unreadable, why_unreadable
from .._host.globs import BadPatternError, Globber, TooMuchWorkError, literal
from .._model import limits, log
from .._model.codes import Code, Tag
from .._model.errors import WRONG_TYPE, ConfigError, LimitError, Origin
from .._model.record import Glob, Record, Skipped
from .._model.tree import Traced
from .editor_files import EDITOR_FILE_REASON, is_editor_file
from .reader import Reader, table_of

MISSING_IMPORT = Code(
    "missing-import",
    "error",
    "An import without `*` names no file. On 2.x, `config dump` hides this.",
    tags=[Tag.MENDED_BY_NODE],
)
UNREADABLE_IMPORT = Code(
    "unreadable-import",
    "error",
    "An import reaches a folder, a FIFO, a device, a symlink loop, or a path that you may not read.",
    tags=[Tag.STOPS_READING],
)
BAD_GLOB = Code(
    "bad-glob",
    "error",
    "An import is a glob pattern that Go's `filepath.Glob` refuses.",
    tags=[Tag.STOPS_READING],
)


def _names_for_glob(files: Files, folder: str, matches: NameTest) -> list[str]:
    """List a folder for a glob, and log the entries that the glob passes over."""
    names = files.names(files.name_of(folder), matches)
    if log.is_on():
        for name in names:
            if not matches(name):
                log.skipped(files.name_of(os.path.join(folder, name)), "a glob does not match its name")
    return names


class ImportWalk:
    """Yields each file's traced tree in load order, and notes files and faults in the record.

    If `caller` is "containerd", the walk does exactly what containerd does. If it is "load", the name of
    the importing file's folder is never taken as a pattern, and a glob skips an editor's file that would
    stop the load. If it is "plain", a glob skips every editor's file. If it is "application", `~` in an
    import is expanded too.
    """

    def __init__(
        self,
        files: Files,
        record: Record,
        *,
        globs_from_working_directory: bool = False,
        format_of: Callable[[str], type[Document]] = lambda _: TomlSource,
        caller: Literal["containerd", "load", "plain", "application"] = "containerd",
    ) -> None:
        self._caller = caller
        self._format_of = format_of
        self._files = files
        self._record = record
        self._globs_from_working_directory = globs_from_working_directory
        self._globber = Globber(partial(_names_for_glob, files))
        self._pending: deque[tuple[str, bytes, type[Document]]] = deque()
        self._seen: set[str] = set()
        self.reader = Reader(files)

    def add(self, name: str) -> None:
        """Queue a file that the caller named."""
        self._queue([name], None)

    def claim(self, name: str) -> bool:
        """Mark a path as loaded, and return whether it is new. No path loads twice."""
        is_new = (absolute := self._files.absolute(name)) not in self._seen
        self._seen.add(absolute)
        return is_new

    def add_file_or_glob(self, path: str) -> None:
        """Queue a file or a glob that the caller named. Leading folders that exist are not taken as globs."""
        parts, known = path.split("/"), 0
        while known < len(parts) - 1 and self._files.is_folder("/".join(parts[: known + 1]) + "/"):
            known += 1
        is_glob = "*" in "/".join(parts[known:])
        self._queue(self._expand(path, None, known) if is_glob else [path], None)

    def trees(self, prepare: Callable[[Any, Traced], Traced] | None = None) -> Iterator[Traced]:
        """Yield the tree of each queued file, and queue its imports.

        `prepare` may change each tree first. It must leave the imports to follow under the key `imports`.
        """
        while self._pending:
            try:
                source = self.reader.parse_config(*self._pending.popleft())
            except LimitError as error:
                raise self._record.with_import(error) from None
            tree = table_of(source, self._record)
            if prepare:
                tree = prepare(source, tree)
            if "imports" in tree.peek():
                self.follow(tree.value.pop("imports"))
            yield tree

    def follow(self, imports: Traced) -> None:
        """Queue the files that the value of an `imports` key names."""
        if not imports.is_array:
            self._fault(imports, WRONG_TYPE, "imports must be an array of strings", 'write imports = ["..."]')
            return
        name = self._files.on_node(imports.source.name)
        folder = "" if is_stream(name) else os.path.dirname(name)
        for item in imports.value:
            if not isinstance(item.value, str):
                self._fault(item, WRONG_TYPE, "each import must be a string", "put the path in quotes")
            elif "\0" in item.value:
                self._fault(item, UNREADABLE_IMPORT, "an import cannot hold a NUL character", "remove it")
            elif len(item.value) > limits.PATH_CHARACTERS:
                raise LimitError(
                    f"the import is longer than {limits.PATH_CHARACTERS} characters", item.origin
                )
            else:
                self._queue(self._imported(folder, item), item)

    def _imported(self, folder: str, item: Traced) -> list[str]:
        """The files that one import of a file in `folder` names."""
        written = item.value
        if self._caller == "application" and written.startswith("~/"):
            folder, written = expand_home("~"), f".{written[1:]}"
        # Old releases look for a star in the import as written, and do not join a glob to the folder.
        is_old_release = self._globs_from_working_directory
        base = "/" if is_old_release and "*" in written else folder
        path = clean(os.path.join(base, written) or ".")
        parts, known = path.split("/"), 0
        if self._caller != "containerd":
            for part, own in zip(parts[:-1], folder.split("/")):
                if part != own:
                    break
                known += 1
        is_glob = "*" in (written if is_old_release else "/".join(parts[known:]))
        return self._expand(path, item, known) if is_glob else [self._files.name_of(path)]

    def _expand(self, pattern: str, item: Traced | None, literal_parts: int) -> list[str]:
        """The files that a glob matches. `item` is the import, or None for a glob from the caller."""
        try:
            matches = list(map(self._files.name_of, self._globber.expand(pattern, literal_parts)))
            if not matches and (folder := literal(os.path.dirname(pattern))):
                self._files.refuse_broken_link(self._files.name_of(folder))
        except BadPatternError:
            help = r"close each [...] class, and write a literal [, ], - or \ with a \ before it"
            self._fault(item, BAD_GLOB, f"{pattern} is not a valid glob pattern", help)
        except OSError as error:
            message = f"cannot list the files for {pattern}: {error.strerror}"
            self._fault(item, UNREADABLE_IMPORT, message, "mend the folder, or run as a user who can read it")
        except TooMuchWorkError:
            message = f"the globs take more than {limits.GLOB_STEPS:,} steps to expand"
            raise LimitError(message, item.origin if item else Origin(pattern)) from None
        else:
            if item:
                self._record.globs.append(Glob(item, pattern, matches))
            return [name for name in matches if not self._passes_over(name, pattern)]
        return []

    def _passes_over(self, name: str, pattern: str) -> bool:
        """Whether a glob's match is an editor's file to skip. A skipped file is noted in the record."""
        if self._caller == "containerd" or not is_editor_file(name) or is_editor_file(pattern):
            return False
        if self._caller == "load" and self._loads(name):
            return False  # containerd would merge it like any other file
        if self.claim(name):
            remark = "; containerd itself would stop at it" if self._caller == "load" else ""
            self._record.skip(Skipped(name, "disabled", EDITOR_FILE_REASON + remark))
        return True

    def _loads(self, name: str) -> bool:
        """Whether a file can be read and parsed without a fault."""
        format = self._format_of(self._files.on_node(name))
        reader, trial = Reader(self._files), Record()
        try:
            table_of(reader.parse_config(name, reader.read(name, format), format), trial)
        except (OSError, LimitError):
            return False
        return not trial.faults

    def _queue(self, paths: Iterable[str], item: Traced | None) -> None:
        # containerd skips a repeated path when its turn comes. Skipping it now gives the same order.
        for name in filter(self.claim, paths):
            if item:
                self._record.imported_by[name] = item
            format = self._format_of(self._files.on_node(name))
            try:
                content = self.reader.read(name, format)
            except OSError as error:
                self._cannot_read(name, item, error)
            except LimitError as error:
                raise self._record.with_import(error) from None
            else:
                self._pending.append((name, content, format))

    def _cannot_read(self, name: str, item: Traced | None, error: OSError) -> None:
        if item is None:
            self._record.fault(unreadable(name, error, self._files.root))
            return
        message = f"cannot import {name}: {why_unreadable(error)}"
        if not self._files.sees(name):
            message = f"cannot import {self._files.on_node(name)}: {OUTSIDE}"
            self._fault(item, MISSING_IMPORT, message, ADD_ROOT)
        elif error.errno in (errno.ENOENT, errno.ENOLINK):
            help = "restore the file or remove the import; only a pattern with * may match nothing"
            self._fault(item, MISSING_IMPORT, message, help)
        else:
            self._fault(item, UNREADABLE_IMPORT, message, "import only regular files that can be read")

    def _fault(self, traced: Traced | None, code: Code, message: str, help: str) -> None:
        self._record.fault(ConfigError(message, traced.origin if traced else None, code=code, help=help))
