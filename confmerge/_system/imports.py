"""Load order: breadth first, as `LoadConfig` and `resolveImports` in containerd's server/config/config.go."""

from __future__ import annotations

import errno
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._base import limits
from .._base.errors import ConfigError, LimitError, Origin
from .._base.tree import Traced
from .._formats.documents import Document
from .._formats.toml import TomlSource
from .._host.checkout import ADD_ROOT, OUTSIDE
from .._host.files import Files, clean, is_stream, unreadable, why_unreadable
from .._host.globs import BadPatternError, Globber, TooMuchWorkError, literal
from .._merge.record import Glob, Record
from .reader import Reader, table_of


class ImportWalk:
    """Yields each file's traced tree in load order, and notes files and faults in the record."""

    def __init__(
        self,
        files: Files,
        record: Record,
        *,
        globs_from_working_directory: bool = False,
        format_of: Callable[[str], type[Document]] = lambda _: TomlSource,
    ) -> None:
        self._format_of = format_of
        self._files = files
        self._record = record
        self._globs_from_working_directory = globs_from_working_directory
        self._globber = Globber(lambda folder, matters: files.names(files.name_of(folder), matters))
        self._pending: deque[tuple[str, bytes, type[Document]]] = deque()
        self._seen: set[str] = set()
        self.reader = Reader(files)

    def add(self, name: str) -> None:
        """Queue a file that the caller named."""
        self._queue([name], None)

    def claim(self, name: str) -> bool:
        """Whether this is the first time that a path is to load."""
        is_new = (absolute := self._files.absolute(name)) not in self._seen
        self._seen.add(absolute)
        return is_new

    def add_glob(self, pattern: str) -> None:
        self._queue(self._expand(pattern, None), None)

    def trees(self, prepare: Callable[[Any, Traced], Traced] | None = None) -> Iterator[Traced]:
        """`prepare` sees each tree first, and must leave the imports to follow under `imports`."""
        while self._pending:
            try:
                source = self.reader.parse_config(*self._pending.popleft())
            except LimitError as error:
                raise self._record.with_import(error) from None
            tree = table_of(source, self._record)
            if prepare:
                tree = prepare(source, tree)
            if "imports" in tree.value:
                self.follow(tree.value.pop("imports"))
            yield tree

    def follow(self, imports: Traced) -> None:
        """Queue the files that the value of an `imports` key names."""
        if not imports.is_array:
            self._fault(
                imports, "wrong-type", "imports must be an array of strings", 'write imports = ["..."]'
            )
            return
        name = self._files.on_node(imports.source.name)
        folder = "" if is_stream(name) else os.path.dirname(name)
        for item in imports.value:
            if not isinstance(item.value, str):
                self._fault(item, "wrong-type", "each import must be a string", "put the path in quotes")
            elif "\0" in item.value:
                self._fault(item, "unreadable-import", "an import cannot hold a NUL character", "remove it")
            elif len(item.value) > limits.PATH_CHARACTERS:
                raise LimitError(
                    f"the import is longer than {limits.PATH_CHARACTERS} characters", item.origin
                )
            else:
                # Old releases look for the star before they join, and never join a glob.
                old = self._globs_from_working_directory
                base = "/" if old and "*" in item.value else folder
                path = clean(os.path.join(base, item.value) or ".")
                is_glob = "*" in (item.value if old else path)
                self._queue(self._expand(path, item) if is_glob else [self._files.name_of(path)], item)

    def _expand(self, pattern: str, item: Traced | None) -> list[str]:
        try:
            matches = list(map(self._files.name_of, self._globber.expand(pattern)))
            if not matches and (folder := literal(os.path.dirname(pattern))):
                self._files.refuse_broken_link(self._files.name_of(folder))
        except BadPatternError:
            help = r"close each [...] class, and write a literal [, ], - or \ with a \ before it"
            self._fault(item, "bad-glob", f"{pattern} is not a valid glob pattern", help)
        except OSError as error:
            message = f"cannot list the files for {pattern}: {error.strerror}"
            self._fault(
                item, "unreadable-import", message, "mend the folder, or run as a user who can read it"
            )
        except TooMuchWorkError:
            message = f"the globs take more than {limits.GLOB_STEPS:,} steps to expand"
            raise LimitError(message, item.origin if item else Origin(pattern)) from None
        else:
            if item:
                self._record.globs.append(Glob(item, pattern, matches))
            return matches
        return []

    def _queue(self, paths: Iterable[str], item: Traced | None) -> None:
        # Skipping a path here gives the order that containerd gets by skipping it when its turn comes.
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
            self._record.fault(unreadable(name, error))
            return
        message = f"cannot import {name}: {why_unreadable(error)}"
        if not self._files.sees(name):
            message = f"cannot import {self._files.on_node(name)}: {OUTSIDE}"
            self._fault(item, "missing-import", message, ADD_ROOT)
        elif error.errno in (errno.ENOENT, errno.ENOLINK):
            help = "restore the file or remove the import; only a pattern with * may match nothing"
            self._fault(item, "missing-import", message, help)
        else:
            self._fault(item, "unreadable-import", message, "import only regular files that can be read")

    def _fault(self, traced: Traced | None, code: str, message: str, help: str) -> None:
        self._record.fault(ConfigError(message, traced.origin if traced else None, code=code, help=help))
