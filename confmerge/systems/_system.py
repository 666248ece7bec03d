"""`System`: a program's files and merge rules, with the methods that load, check and change the files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Union

from .._host.checkout import Rendered, files_for, warn_of_unread
from .._host.files import Files, StrPath, is_stream, naming_failures
from .._load.config import Config
from .._load.layers import File, Folders, Layer, path_list
from .._load.system_load import Definition, SystemLoad
from .._model import limits
from .._model.errors import ArgumentError
from .._model.rules import RuleSet, check_rules

if TYPE_CHECKING:  # a plain load must not pay for importing these
    from .._checks.check import Check
    from .._checks.findings import Finding
    from .._model.user_rules import Rules
    from .._writes.draft import Draft
    from .._writes.fragments import FragmentLike
    from .._writes.plan import Plan, Result
    from .._writes.restart import RestartLike
    from .._writes.writer import Writer


Paths = Union[StrPath, Iterable[StrPath]]


class System:
    """A program's config: layers that load in the order given, and the rules that merge them.

    With `null_deletes`, a null removes its key. With `imports`, a file's `imports` are loaded right after it.
    Each method takes `root`, a mounted host root; `config`, a file in place of the first `File`; and
    `drop_ins`, folders in place of those of the last `Folders`.

    >>> app = System("app", File("config.toml"), Folders("conf.d"))
    >>> app.load().origin("debug.level").short
    'conf.d/50-debug.toml:4'
    """

    _load_class = SystemLoad

    def __init__(
        self,
        name: str,
        *layers: Layer,
        rules: Rules | None = None,
        null_deletes: bool = False,
        imports: bool = False,
    ) -> None:
        if not isinstance(name, str) or not all(isinstance(layer, (File, Folders)) for layer in layers):
            help = 'write System("myapp", File("/etc/myapp.toml"), Folders("/etc/myapp.d"))'
            raise ArgumentError("a System takes a name, and then File and Folders layers", help=help)
        check_rules(rules)
        self.name = name
        self._definition = Definition(name, layers, rules or RuleSet(), null_deletes, imports)

    def __repr__(self) -> str:
        return f"<System {self.name}>"

    def load(
        self,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        node_path: StrPath | None = None,
        rendered: Rendered | None = None,
    ) -> Config:
        """The effective config. Raises `ConfigError` for files that the program would refuse."""
        load = load_system(self, files_for(config, root, node_path, rendered), config, drop_ins)
        load.record.raise_first_fault()
        warn_of_unread(load.files)
        return load.config

    def check(
        self,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        ignore: Iterable[str] = (),
        show_secrets: bool = False,
        node_path: StrPath | None = None,
        rendered: Rendered | None = None,
    ) -> list[Finding]:
        """Find the files that do not load, and the settings that do not work as their author meant."""
        # Checking is a command of its own, which a plain load should not pay for importing.
        from .._checks.runner import run_checks

        files = files_for(config, root, node_path, rendered)

        def loads() -> Iterator[SystemLoad]:
            yield load_system(self, files, config, drop_ins)

        return run_checks(loads(), system_checks(self), ignore=ignore, show_secrets=show_secrets)

    def plan_install(
        self,
        name: str,
        fragment: FragmentLike,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
    ) -> Plan:
        """Plan to make a drop-in in the last folder hold a fragment: a path, `-` or a mapping.

        Raises `ConfigError` unless each of the fragment's values would be in effect, and nothing else would
        change.
        """
        return installing(self, name, fragment, root, config, drop_ins).plan()

    def plan_remove(
        self,
        name: str,
        *,
        force: bool = False,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
    ) -> Plan:
        """Plan to remove a drop-in that confmerge installed.

        Without `force`, raises `ConfigError` if a new error would appear.
        """
        return removing(self, name, force, root, config, drop_ins).plan()

    def install(
        self,
        name: str,
        fragment: FragmentLike,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        lock_timeout: float = limits.LOCK_SECONDS,
        restart: RestartLike | None = None,
        restart_timeout: float = limits.RESTART_SECONDS,
    ) -> Result:
        """Make the plan of `plan_install` and apply it, both under one lock."""
        writer = installing(self, name, fragment, root, config, drop_ins)
        return writer.apply(lock_timeout=lock_timeout, restart=restart, restart_timeout=restart_timeout)

    def remove(
        self,
        name: str,
        *,
        force: bool = False,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        lock_timeout: float = limits.LOCK_SECONDS,
        restart: RestartLike | None = None,
        restart_timeout: float = limits.RESTART_SECONDS,
    ) -> Result:
        """Make the plan of `plan_remove` and apply it, both under one lock."""
        writer = removing(self, name, force, root, config, drop_ins)
        return writer.apply(lock_timeout=lock_timeout, restart=restart, restart_timeout=restart_timeout)


class BuiltInSystem(System):
    """A `System` with a load class of its own. The checks in the module of that class run on each load."""

    def __init__(self, load_class: type[SystemLoad], name: str, *layers: Layer, **options: Any) -> None:
        super().__init__(name, *layers, **options)
        self._load_class = load_class


# The package's other modules need the functions below. As methods, they would be part of the public class.


def system_checks(system: System) -> list[Check[SystemLoad]]:
    """The checks that `check` runs on a system's files, and that each write is held to."""
    from .._checks.systems import checks_of

    return checks_of(system._load_class)


def load_system(
    system: System, files: Files, config: StrPath | None = None, drop_ins: Paths = ()
) -> SystemLoad:
    """Load a system's files. A fault is recorded in the load, and does not end it."""
    named = None if config is None else path_list(config)[0]
    with naming_failures(files.root, named or system.name):
        return system._load_class(
            system._definition._replace(config=named, drop_ins=path_list(drop_ins)), files
        )


def installing(
    system: System,
    name: str,
    fragment: FragmentLike,
    root: StrPath | None,
    config: StrPath | None,
    drop_ins: Paths,
) -> Writer:
    """The writer behind `System.install`."""
    from .._writes.drop_ins import install
    from .._writes.fragments import read_fragment

    read = read_fragment(fragment)  # before the lock is taken, since standard input may block
    return _writer(system, root, config, drop_ins, lambda load: install(load, name, read))


def removing(
    system: System, name: str, force: bool, root: StrPath | None, config: StrPath | None, drop_ins: Paths
) -> Writer:
    """The writer behind `System.remove`."""
    from .._writes.drop_ins import removal

    return _writer(system, root, config, drop_ins, lambda load: removal(load, name, force))


def _writer(
    system: System,
    root: StrPath | None,
    config: StrPath | None,
    drop_ins: Paths,
    planner: Callable[[SystemLoad], Draft],
) -> Writer:
    """A writer that gives `planner` a fresh load, and holds the draft to the system's checks."""
    from .._writes.daemon import Daemon
    from .._writes.judge import Judge
    from .._writes.writer import Target, Writer

    folders = path_list(drop_ins)
    if config is not None and is_stream(Files().main_name(config)):
        raise ArgumentError("the main file of a node cannot be standard input")

    def load() -> SystemLoad:
        return load_system(system, Files(root), config, folders)

    judge = Judge(system_checks(system), system._load_class.node_check_modules)
    target = Target(root, load().main, Daemon(system.name, load, judge))
    return Writer(target, lambda files: planner(load_system(system, files, config, folders)))
