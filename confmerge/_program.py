"""`Program`: all that the commands know of the program that `--system` names."""

from __future__ import annotations

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from ._host.checkout import Rendered, files_for, split_between
from ._host.files import Files
from ._load.config import Config, record_of
from ._model import limits
from ._model.errors import ArgumentError, ConfigError
from ._model.keys import Key, KeyLike
from ._model.tuples import NamedTuple

if TYPE_CHECKING:  # a command that only reads must not pay for importing these
    from ._checks.check import Check
    from ._checks.findings import Finding
    from ._load.changes import Change
    from ._load.explanation import Explanation
    from ._load.key_search import Names
    from ._writes.writer import Writer


class ProgramRequest(NamedTuple):
    """What the user has asked for. A field has its default if the command has no such option."""

    # Where the files are.
    config: str | None = None  # None stands for the program's own main file
    root: str | None = None
    node_path: str | None = None
    rendered: Rendered | None = None
    drop_ins: Sequence[str] = ()
    distro: Any = None  # containerd's `DistroName`, which the library does not know

    # Which releases of the program read them.
    release: str | None = None
    releases: Sequence[str] = ()  # `check` takes several
    from_release: str | None = None
    to_release: str | None = None
    upgrade_to: Sequence[str] | None = None  # each is RELEASE or PROGRAM=RELEASE
    kubelet: str | None = None

    # How to load and to write.
    rules: Sequence[str] = ()  # each is PATTERN=STRATEGY
    defaults: bool = False
    inherit: bool = False
    until_reboot: bool = False
    lock_timeout: float = limits.LOCK_SECONDS

    @property
    def view(self) -> dict[str, Any]:
        """The keyword arguments that tell a function such as `load` how to see the files."""
        return {"root": self.root, "node_path": self.node_path, "rendered": self.rendered}

    def files(self) -> Files:
        return files_for(self.config, self.root, self.node_path, self.rendered)


class Program(ABC):
    """Carries out one request on one program's files. `_registry.PROGRAMS` lists the programs.

    A command calls these methods, and never asks which program it has. A method imports the checker or
    the writer when it is called, so that the other commands start quickly.
    """

    # Some options suit only some programs. The command refuses those that are not listed here.
    options: ClassVar[Collection[str]] = ()

    def __init__(self, request: ProgramRequest) -> None:
        self.request = request

    def on_tree(
        self: AnyProgram, config: str | None, node_path: str | None, rendered: Rendered | None
    ) -> AnyProgram:
        """The same program and request, for the tree of another main file."""
        return self.for_request(self.request._replace(config=config, node_path=node_path, rendered=rendered))

    def for_request(self: AnyProgram, request: ProgramRequest) -> AnyProgram:
        """The same program, with another request."""
        return type(self)(request)

    def refusal(self, option: str) -> ArgumentError | None:
        """The error for an option that is not in `options`. With None, the command gives its usual one."""
        return None

    # dump, files, get and explain

    @abstractmethod
    def load(self) -> Config:
        """The effective config. Raises `ConfigError` for files that the program would refuse."""

    def load_to_show(self) -> Config:
        """The config that `dump`, `get`, `explain` and `files` show.

        Warns if the main file is in a copy of a node's files, whose own drop-ins are not read.
        """
        config = self.load()
        if copy := self._unplaced_copy(config):
            warnings.warn(f"{copy.origin}: {copy.message}; {copy.help}", stacklevel=2)
        return config

    def _unplaced_copy(self, config: Config) -> ConfigError | None:
        request = self.request
        if not request.config or request.drop_ins or request.root or request.node_path:
            return None
        from ._load.copies import unplaced_copy

        files = request.files()
        return unplaced_copy(files, files.main_name(request.config), record_of(config))

    def key_names(self, config: Config) -> Names:
        """A function that gives every spelling by which a user may ask for a key of this config."""
        from ._load.key_search import only_name

        return only_name

    def is_full_key(self, key: Key) -> bool:
        """Whether the key is known to start at the top level, even if no file sets it."""
        return False

    def key_notes(self, config: Config, key: KeyLike) -> list[str]:
        """What `get` and `explain` should add about the key's value. `dump` asks with the empty key."""
        return []

    def explanation_notes(self, explanation: Explanation) -> list[str]:
        """What `explain` should add about its whole answer."""
        return []

    # check

    @abstractmethod
    def checks(self) -> Sequence[Check[Any]]:
        """Every check that `check` can run for this program."""

    @abstractmethod
    def check(self, ignore: Iterable[str], show_secrets: bool) -> list[Finding]:
        """Run the checks on the files."""

    def trees_holding(self, changed: Sequence[str]) -> Mapping[str | None, str | None] | None:
        """For `--changed`: the main files whose trees hold these files, each with its path on a node.

        Return None if the program cannot tell. Each file is then taken for a main file.
        """
        return None

    # diff

    def diff(self, other: str | None) -> list[Change]:
        """What differs in effect between the request's tree and the tree of the main file `other`."""
        from ._load import changes

        if not other:
            raise ArgumentError("diff needs two trees", help="give two main files")
        request = self.request
        texts = split_between([request.config or "", other], request.rendered)
        mains = [request.config, other]
        sides = [self.on_tree(main, request.node_path, rendered) for main, rendered in zip(mains, texts)]
        configs = self.load_alike(sides)
        for side, config in zip(sides, configs):
            if copy := side._unplaced_copy(config):
                raise copy
        return changes.diff(*configs)

    def load_alike(self: AnyProgram, sides: Sequence[AnyProgram]) -> list[Config]:
        """The configs of the trees that `diff` compares, each merged as the others are."""
        return [side.load() for side in sides]

    # install and remove. A program that overrides neither belongs in `_registry.READ_ONLY`.

    def installing(self, name: str, fragment: str) -> Writer:
        """The writer that makes the drop-in of this name hold a fragment: a file's path, or `-`."""
        raise NotImplementedError

    def removing(self, name: str, force: bool) -> Writer:
        """The writer that takes the drop-in of this name away."""
        raise NotImplementedError

    # set and unset

    def setting(self, key: str, value: str, is_json: bool) -> Writer:
        """The writer that makes a value the one in effect, by changing the line that decides it.

        `key` may be short, as for `get`. The text `value` takes the key's type, unless `is_json` says that
        the text is JSON and is to be taken as it is.
        """
        raise ArgumentError("the keys of this program cannot be set", help="edit its files yourself")

    def unsetting(self, key: str) -> Writer:
        """The writer that removes the lines with which the files' owner sets a key."""
        raise ArgumentError("the keys of this program cannot be unset", help="edit its files yourself")


AnyProgram = TypeVar("AnyProgram", bound=Program)


def json_value(text: str) -> Any:
    """The value of a VALUE that is given with `--json`."""
    from ._formats.json import JsonSource

    document = JsonSource.load("<value>", os.fsencode(text))
    if document.faults or document.repeats:  # the parser's message may quote a credential
        raise ArgumentError("VALUE is not valid JSON", help="""a string needs its quotes, as in '"debug"'""")
    return document.data
