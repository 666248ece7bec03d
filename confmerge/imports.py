"""Load order: containerd's breadth-first walk over `imports`."""

import errno
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from . import limits
from .errors import ConfigError, LimitError, Origin
from .files import Files, Tally, clean, is_stream, unreadable, why_unreadable
from .globs import BadPatternError, Globber, TooMuchWorkError, literal
from .record import Glob, Record
from .sources import TomlSource
from .tree import Node, trace


class ImportWalk:
    """Yields each file's traced tree in load order, and notes files and faults in the record."""

    def __init__(self, files: Files, record: Record, *, globs_from_working_directory: bool = False) -> None:
        self._files = files
        self._record = record
        self._globs_from_working_directory = globs_from_working_directory
        self._globber = Globber(files.names)
        self._pending: deque[tuple[str, bytes]] = deque()
        self._seen: set[str] = set()
        self._tally = Tally()
        self._values = 0

    def add(self, name: str) -> None:
        """Queue a file that the caller named."""
        self._queue([name], None)

    def add_glob(self, pattern: str) -> None:
        self._queue(self._expand(pattern, None), None)

    def trees(self, prepare: Callable[[TomlSource, Node], Node] | None = None) -> Iterator[Node]:
        """`prepare` sees each tree first, and must leave the imports to follow under `imports`."""
        while self._pending:
            name, content = self._pending.popleft()
            source: TomlSource | None
            try:
                source = self._files.toml(name, content)
                self._record.sources.append(source)
                for fault in source.faults:
                    self._record.fault(fault)
                tree = trace(source.take_data(), source, in_place=True)
            except LimitError as error:
                raise self._record.with_import(error) from None
            except MemoryError:
                source = None
            if source is None:  # outside the handler, whose traceback holds on to the memory
                raise LimitError("there is not enough memory to load the file", Origin(name))
            if prepare:
                tree = prepare(source, tree)
            if "imports" in tree.value:
                self._follow(tree.value.pop("imports"))
            yield tree

    def _follow(self, imports: Node) -> None:
        if not imports.is_array:
            self._fault(
                imports, "wrong-type", "imports must be an array of strings", 'write imports = ["..."]'
            )
            return
        name = imports.source.name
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
                self._queue(self._expand(path, item) if is_glob else [path], item)

    def _expand(self, pattern: str, item: Node | None) -> list[str]:
        try:
            matches = self._globber.expand(pattern)
            if not matches and (folder := literal(os.path.dirname(pattern))):
                self._files.refuse_broken_link(folder)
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

    def _queue(self, paths: Iterable[str], item: Node | None) -> None:
        # Skipping a path here gives the order that containerd gets by skipping it when its turn comes.
        for name in paths:
            if (absolute := self._files.absolute(name)) in self._seen:
                continue
            self._seen.add(absolute)
            if item:
                self._record.imported_by[name] = item
            try:
                # Reading before any parsing lets a tree that is too large fail at once.
                content = self._files.read(name)
                self._count(name, content)
            except OSError as error:
                self._tally.add(name, b"")
                self._cannot_read(name, item, error)
            except LimitError as error:
                raise self._record.with_import(error) from None
            else:
                self._pending.append((name, content))

    def _count(self, name: str, content: bytes) -> None:
        self._tally.add(name, content)
        # Every value follows one of these marks, and a line costs memory too, so this bounds it unparsed.
        self._values += len(content) - len(content.translate(None, b"=,[.\n"))
        if self._values > limits.VALUES:
            raise LimitError(
                f"the files hold more than about {limits.VALUES:,} keys, items and lines", Origin(name)
            )

    def _cannot_read(self, name: str, item: Node | None, error: OSError) -> None:
        if item is None:
            self._record.fault(unreadable(name, error))
            return
        message = f"cannot import {name}: {why_unreadable(error)}"
        if error.errno in (errno.ENOENT, errno.ENOLINK):
            help = "restore the file or remove the import; only a pattern with * may match nothing"
            self._fault(item, "missing-import", message, help)
        else:
            self._fault(item, "unreadable-import", message, "import only regular files that can be read")

    def _fault(self, node: Node | None, code: str, message: str, help: str) -> None:
        self._record.fault(ConfigError(message, node.origin if node else None, code=code, help=help))
