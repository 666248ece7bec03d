"""`System`: a program's files and merge rules, with the methods that load, check and change the files."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Union, cast

from .._host.checkout import Rendered, files_for, warn_of_unread
from .._host.files import Files, StrPath
from .._load.config import Config
from .._load.definition import Definition
from .._load.layers import File, Folders, Layer, path_list
from .._load.system_load import SystemLoad
from .._load.value_layers import Environment, OverridesLike, Values, parse_overrides
from .._model import limits
from .._model.errors import ArgumentError
from .._model.key_patterns import parse_pattern
from .._model.keys import KeyLike
from .._model.rules import RuleSet, check_rules
from .._model.secret_keys import SecretKeys
from ._standard import StandardLoad, standard_layers, without_models_variables

if TYPE_CHECKING:  # a plain load must not pay for importing these
    from typing_extensions import TypeVar  # a type checker brings this along

    from .._checks.check import Check
    from .._checks.findings import Finding
    from .._load.models.building import AppModel
    from .._model.user_rules import Rules
    from .._writes.fragments import FragmentLike
    from .._writes.plan import Plan, Result
    from .._writes.restart import RestartLike
    from ._writers import SystemWriters

    # The default lets a program write `System` with no argument.
    Model = TypeVar("Model", default=Any)
    OtherModel = TypeVar("OtherModel", default=Any)
else:
    from typing import TypeVar

    Model = TypeVar("Model")
    OtherModel = TypeVar("OtherModel")

Paths = Union[StrPath, Iterable[StrPath]]


class System(Generic[Model]):
    """A program's config: layers that load in the order given, and the rules that merge them.

    With `null_deletes`, a null removes its key. With `imports`, a file's `imports` are loaded right after it.
    `model` is a pydantic model or a dataclass. `secrets` are patterns for keys whose values are never shown.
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
        model: type[Model] | None = None,
        secrets: Iterable[str] = (),
    ) -> None:
        kinds = (File, Folders, Values, Environment)
        if not isinstance(name, str) or not all(isinstance(layer, kinds) for layer in layers):
            help = 'write System("myapp", File("/etc/myapp.toml"), Folders("/etc/myapp.d"))'
            raise ArgumentError(
                "a System takes a name, and then layers: File, Folders, Values, Environment", help=help
            )
        check_rules(rules)
        self.name = name
        declared = SecretKeys(tuple(map(parse_pattern, [secrets] if isinstance(secrets, str) else secrets)))
        self._definition = Definition(
            name, layers, rules or RuleSet(), null_deletes, imports, _app_model(model), declared
        )

    @staticmethod
    def standard(
        name: str,
        *,
        model: type[OtherModel] | None = None,
        defaults: StrPath | Mapping[str, Any] | None = None,
        secrets: Iterable[str] = (),
        rules: Rules | None = None,
        filename: str = "config.toml",
    ) -> System[OtherModel]:
        """An application with the usual layers. A later one wins.

        They are the model's defaults; `defaults`; `NAME/config.toml` and its drop-ins under /usr/lib, /run
        and /etc; the same under `$XDG_CONFIG_HOME`; and the variables `NAME_*`.

        `defaults` is a mapping, or the path of a file that ships with the code, as for `Values`. The suffix
        of `filename` gives the drop-ins' format too: `config.yaml` has `config.yaml.d/*.yaml`.

        >>> System.standard("myapp").load(root="host", overrides=["level=debug"]).origin("level").short
        '<overrides>'
        """
        layers = standard_layers(name, filename, model, defaults)
        system = System(name, *layers, rules=rules, model=model, secrets=secrets)
        system._load_class = StandardLoad
        return system

    def __repr__(self) -> str:
        return f"<System {self.name}>"

    def load(
        self,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        overrides: OverridesLike | None = None,
        node_path: StrPath | None = None,
        rendered: Rendered | None = None,
    ) -> Config:
        """The effective config. `overrides` are `KEY=VALUE` texts or a mapping, and beat every layer.

        A None in that mapping sets nothing, so `vars(args)` may hold flags that were not given.

        Raises `ConfigError` for files that the program would refuse, and for a text that does not fit its
        key. The model is not asked, so that a config with a wrong value can still be explained.
        """
        load = load_system(self, files_for(config, root, node_path, rendered), config, drop_ins, overrides)
        load.raise_faults()
        warn_of_unread(load.files)
        return load.config

    def settings(
        self,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        overrides: OverridesLike | None = None,
        node_path: StrPath | None = None,
        rendered: Rendered | None = None,
    ) -> Model:
        """The effective config as the model. Raises one `ConfigError` with every wrong value and its line."""
        if self._definition.model is None:
            raise ArgumentError(f"{self.name} has no model", help="give the System a model=, or use load()")
        load = load_system(self, files_for(config, root, node_path, rendered), config, drop_ins, overrides)
        load.raise_faults(validate=True)
        warn_of_unread(load.files)
        return cast("Model", load.built.settings)

    def check(
        self,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        overrides: OverridesLike | None = None,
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
            yield load_system(self, files, config, drop_ins, overrides)

        return run_checks(loads(), system_checks(self), ignore=ignore, show_secrets=show_secrets)

    def plan_set(
        self,
        key: KeyLike,
        value: Any,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
    ) -> Plan:
        """Plan to give a key a value, by changing the line that decides it, or else by adding a line.

        The key may be short. A `str` takes the key's type, and any other value is taken as it is. Raises
        `ConfigError` unless the value would be in effect and would last, and nothing else would change.
        """
        return (
            writers_of(self, root, config, drop_ins)
            .setting(key, value, is_text=isinstance(value, str))
            .plan()
        )

    def plan_unset(
        self,
        key: KeyLike,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
    ) -> Plan:
        """Plan to remove the owner's lines for a key. The plan's `warnings` say what shows through."""
        return writers_of(self, root, config, drop_ins).unsetting(key).plan()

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
        return writers_of(self, root, config, drop_ins).installing(name, fragment).plan()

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
        return writers_of(self, root, config, drop_ins).removing(name, force).plan()

    def set(
        self,
        key: KeyLike,
        value: Any,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        lock_timeout: float = limits.LOCK_SECONDS,
        restart: RestartLike | None = None,
        restart_timeout: float = limits.RESTART_SECONDS,
    ) -> Result:
        """Make the plan of `plan_set` and apply it, both under one lock."""
        writer = writers_of(self, root, config, drop_ins).setting(key, value, is_text=isinstance(value, str))
        return writer.apply(lock_timeout=lock_timeout, restart=restart, restart_timeout=restart_timeout)

    def unset(
        self,
        key: KeyLike,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        lock_timeout: float = limits.LOCK_SECONDS,
        restart: RestartLike | None = None,
        restart_timeout: float = limits.RESTART_SECONDS,
    ) -> Result:
        """Make the plan of `plan_unset` and apply it, both under one lock."""
        writer = writers_of(self, root, config, drop_ins).unsetting(key)
        return writer.apply(lock_timeout=lock_timeout, restart=restart, restart_timeout=restart_timeout)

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
        writer = writers_of(self, root, config, drop_ins).installing(name, fragment)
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
        writer = writers_of(self, root, config, drop_ins).removing(name, force)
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
    system: System,
    files: Files,
    config: StrPath | None = None,
    drop_ins: Paths = (),
    overrides: OverridesLike | None = None,
) -> SystemLoad:
    """Load a system's files. A fault is recorded in the load, and does not end it."""
    return system._load_class.of(_for_caller(system, config, drop_ins, overrides), files)


def writers_of(
    system: System, root: StrPath | None, config: StrPath | None, drop_ins: Paths
) -> SystemWriters:
    from ._writers import SystemWriters

    is_python = not isinstance(system, BuiltInSystem)
    return SystemWriters(
        system._load_class, _for_caller(system, config, drop_ins, None), root, is_python=is_python
    )


def _for_caller(
    system: System, config: StrPath | None, drop_ins: Paths, overrides: OverridesLike | None
) -> Definition:
    return system._definition._replace(
        config=None if config is None else path_list(config)[0],
        drop_ins=path_list(drop_ins),
        overrides=list(parse_overrides(overrides)),
    )


def definition_of(system: System) -> Definition:
    return system._definition


def with_release(system: System, release: str | None) -> System:
    """A copy of a system, whose files are judged as this release of the program reads them."""
    changed = copy.copy(system)
    changed._definition = system._definition._replace(release=release)
    return changed


def as_source_of(system: System, settings_class: type) -> System:
    """A copy of a system whose model is a class of pydantic-settings, which has other sources too."""
    changed, definition = copy.copy(system), system._definition
    if system._load_class is StandardLoad:
        definition = definition._replace(layers=without_models_variables(definition.layers))
    changed._definition = definition._replace(
        model=_app_model(settings_class), secrets=definition.all_secrets
    )
    return changed


def _app_model(model: type | None) -> AppModel | None:
    if model is None:
        return None
    from .._load.models.building import AppModel

    return AppModel(model)
