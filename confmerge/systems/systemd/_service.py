"""One service: its files merged, and the command line that systemd makes of them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from ..._checks.shared_codes import MISSING_FILE
from ..._distros.owners import owner_of
from ..._formats.documents import Document, Parsed
from ..._formats.unit_files import EnvironmentFile, UnitFile
from ..._host.files import Changes, Files, StrPath, in_run, naming_failures, unreadable, why_unreadable
from ..._host.globs import BadPatternError, Globber, TooMuchWorkError, has_meta
from ..._load.config import Config
from ..._load.load import Load
from ..._load.reader import Reader
from ..._model.errors import UNREADABLE_FILE, ConfigError, LimitError, Origin, Related
from ..._model.keepers import Keeper
from ..._model.keys import Key
from ..._model.merge import Layers
from ..._model.policies import Policy
from ..._model.record import Outcome, Record, Skipped
from ..._model.rules import RuleSet
from ..._model.sources import Source
from ..._model.strategies import Strategy, TracedMerger, append, merge_tables
from ..._model.tree import Traced, trace
from ._expansion import expanded, through_shell
from ._search import UnitSearch, is_booted, local_path, service_name
from ._settings import (
    BAD_UNIT,
    COMMANDS,
    ENVIRONMENT,
    FILES,
    FROM_FILES,
    UNSET,
    WORKING_DIRECTORY,
    Directive,
    UnitReader,
    specifiers_of,
    swallowed_variables,
    variables_of,
)
from ._versions import LATE_UNSET, SystemdVersion

ARGUMENTS = ("Process", "Arguments")
_TRUE = ("1", "yes", "y", "true", "t", "on")


def load(unit: str, *, root: StrPath | None = None) -> Config:
    """A service's command line and environment, from its unit file, drop-ins and environment files.

    `Process.Arguments` holds the arguments with their variables filled in. A unit that systemd
    would refuse raises `ConfigError`.

    >>> config = load("containerd.service", root="host")
    >>> config.value("Process.Arguments"), config.origin("Process.Arguments[0]").line
    (['/usr/bin/containerd'], 2)
    """
    with naming_failures(root, str(unit)):
        service = Service(Files(root), unit)
    service.record.raise_first_fault()
    for fault in filter(None, [service.start_fault, *service.version.doubts]):
        warnings.warn(f"{fault.origin}: {fault.message}", stacklevel=2)
    return service.config


_PACKAGE_FOLDERS = ("/usr/lib/systemd", "/lib/systemd")


def find_service(files: Files, unit: str, *, or_drop_ins: bool = False) -> Service | None:
    """Load a service. None if the node has no such service, or has masked it.

    A root that holds only /etc lacks the unit files of packages. With `or_drop_ins`, a service is then
    found by its drop-ins alone, if they replace its command.
    """
    service = Service(files, unit)
    is_hidden = not (service.search.unit_file or any(map(files.is_folder, _PACKAGE_FOLDERS)))
    if or_drop_ins and is_hidden:
        service = Service(files, unit, needs_unit_file=False)
        settings = (source for source in service.record.sources if isinstance(source, Directive))
        clears_command = any(setting.key == COMMANDS and not setting.traced.value for setting in settings)
        return service if clears_command else None
    return service if service.is_present else None


def _add_or_clear(merger: TracedMerger, path: Key, earlier: Traced, later: Traced) -> Traced:
    """The strategy for systemd's lists: a value adds to the list, and an empty assignment clears it."""
    if later.value:
        add = merge_tables if later.is_table else append
        return add(merger, path, earlier, later)
    merger.record.lose(earlier, path, "deleted", "an empty assignment clears it", later)
    return later


_RULES = RuleSet(
    {".".join(key): Strategy(_add_or_clear, _add_or_clear) for key in (COMMANDS, ENVIRONMENT, FILES, UNSET)}
)


class Service(Load):
    """One load of a service. Loading goes on past faults.

    `record.faults` says why systemd refuses the unit, and `start_fault` why a unit that loads cannot start.
    `arguments` is the expanded command line, if the service has exactly one command. `variables` is its
    environment.
    """

    def __init__(self, files: Files, unit: str, needs_unit_file: bool = True) -> None:
        self.files = files
        self.search = UnitSearch(files, service_name(unit), needs_unit_file)
        self.name = self.search.name
        self.main = local_path(self.name)
        self._unit, self._needs_unit_file = unit, needs_unit_file
        self.version = SystemdVersion(files)
        self.record = Record()
        self.documents: list[Document] = []
        self.cut_short: list[ConfigError] = []  # faults at which systemd skips the rest of a drop-in
        self.is_present = False
        self.start_fault: ConfigError | None = None
        self.executable: Traced | None = None
        self.arguments: list[Traced] = []
        self.variables: dict[str, Traced] = {}
        unit_file = self.search.unit_file
        self.specifiers = specifiers_of(self.name, unit_file and files.resolved(unit_file))
        self._reader = Reader(files)
        self._layers = Layers(_RULES, self.record)
        self.tree = self._layers.tree
        if needs_unit_file:
            self._read_unit()
        else:
            self._read_drop_ins()
        self._note_unread_files()
        if self.is_present and not self.record.faults:
            self._verify()
        if not self.record.faults:
            self._start()

    def after(self, changes: Changes) -> Service:
        return Service(self.files.with_changes(changes), self._unit, self._needs_unit_file)

    @property
    def sources(self) -> Sequence[Source]:
        return self.documents

    @cached_property
    def drop_in_names(self) -> Mapping[str, str]:
        return {path: os.path.basename(path) for path in self.search.drop_ins}

    def keeper_of(self, path: str) -> Keeper | None:
        owner = owner_of(self.files, path)
        return owner.keeper(None) if owner else None

    def flags(self, *names: str) -> list[Traced]:
        """Each value that the command line gives a flag, as `--name value` or `--name=value`."""
        return flag_values(self.arguments, *names)

    def flag(self, *names: str) -> Traced | None:
        """The last value that the command line gives a flag, which is the value that counts."""
        return next(reversed(self.flags(*names)), None)

    def absolute(self, path: str) -> str:
        """Make a path absolute as the process would: against `WorkingDirectory=`, or else against `/`."""
        setting = self.tree.find(*WORKING_DIRECTORY)
        folder = setting.value.removeprefix("-") if setting else ""
        return os.path.join("/", "/root" if folder == "~" else folder, path)

    def items(self, key: Key) -> list[Traced]:
        """The items of a list setting, such as the commands. Empty if it is not set."""
        return list(array.value) if (array := self.tree.find(*key)) else []

    def _table(self, key: Key) -> dict[str, Traced]:
        return dict(table.value) if (table := self.tree.find(*key)) else {}

    @cached_property
    def config(self) -> Config:
        shown = self.tree.copy()
        for _, section in shown.children():
            section.value = {name: child for name, child in section.children() if child.value not in ([], {})}
        names = list(dict.fromkeys(document.name for document in self.documents))
        return _ServiceConfig(shown, self, names)

    def _document(self, path: str, format: type[Parsed]) -> Parsed:
        content = self._reader.read(path, format)
        document = self._reader.parse(path, content, format)
        self.documents.append(document)
        return document

    def _read_unit(self) -> None:
        path = self.search.unit_file
        if not path or not (self.files.is_null(path) or self.files.is_file(path)):
            help = "check the name; drop-ins alone make no service"
            message = "no folder of systemd holds a unit file of this name"
            self.record.fault(ConfigError(message, Origin(self.name), code=UNREADABLE_FILE, help=help))
            return
        file = self._document(path, UnitFile)
        if not self.files.read(path):
            message, help = f"{self.name} is masked by this file", f"run `systemctl unmask {self.name}`"
            self.record.fault(ConfigError(message, Origin(path), code=BAD_UNIT, help=help))
            return
        self.is_present = True
        if fault := self._add_unit_file(file):
            self.record.fault(fault)
        self._read_drop_ins()

    def _read_drop_ins(self) -> None:
        for path in self.search.drop_ins:
            try:
                fault = self._add_unit_file(self._document(path, UnitFile))
            except PermissionError:
                raise  # systemd can read the drop-in, so any answer without it may be wrong
            except OSError as error:
                fault = unreadable(path, error, self.files.root)
            if fault:
                self.cut_short.append(fault)

    def _note_unread_files(self) -> None:
        for path, hidden_by in self.search.passed_over.items():
            outcome: Outcome = "wrong-suffix"
            if hidden_by:
                outcome, reason = "masked", f"{hidden_by} has the same name, and comes first"
            elif self.files.is_folder(path):
                outcome, reason = "wrong-folder", "systemd does not look into folders"
            else:
                reason = "it is hidden" if path.endswith(".conf") else "its name does not end in .conf"
            self.record.skip(Skipped(path, outcome, reason, partial(self._would_set, path)))

    def _would_set(self, path: str) -> Iterator[tuple[Key, Traced]]:
        """Yield the settings of a file that systemd does not read, for `explain`."""
        with suppress(OSError, ConfigError):
            file = self._reader.parse(path, self._reader.read(path, UnitFile), UnitFile)
            reader = UnitReader(file, self.specifiers, SystemdVersion(self.files))
            yield from ((setting.key, setting.traced) for setting in reader.settings)

    def _add_unit_file(self, file: UnitFile) -> ConfigError | None:
        """Merge the settings of a unit file or drop-in. Return the fault at which systemd stops, if any."""
        reader = UnitReader(file, self.specifiers, self.version)
        for setting in reader.settings:
            self._add(setting)
        return reader.fault

    def _add(self, setting: Directive) -> None:
        self.record.sources.append(setting)
        if setting.lost:
            self.record.lose(setting.traced, setting.key, *setting.lost)
        else:
            self._layers.add(trace(setting.data, setting))

    def _verify(self) -> None:
        """The part of `service_verify` in src/core/service.c that is about commands."""
        commands, kind = self.items(COMMANDS), self.tree.find("Service", "Type")
        others = {
            loss.key: loss.traced.value for loss in self.record.losses if loss.outcome == "not-followed"
        }
        remains = others.get(("Service", "RemainAfterExit"), "").lower() in _TRUE
        acts = others.get(("Unit", "SuccessAction"), "none") != "none"
        stops = remains and others.get(("Service", "ExecStop"))
        may_lack = (not kind or kind.value == "oneshot") and (acts or stops)
        if not commands and not may_lack:
            cleared = self.tree.find(*COMMANDS)
            origin = cleared.origin if cleared else Origin(self.documents[0].name)
            message, help = f"{self.name} ends up with no ExecStart=", "add its command under [Service]"
            self.record.fault(ConfigError(message, origin, code=BAD_UNIT, help=help))
        elif len(commands) > 1 and not (kind and kind.value == "oneshot"):
            error = ConfigError(
                f"this gives {self.name} a second command, so systemd refuses the unit",
                commands[1].origin,
                code=BAD_UNIT,
                help="put an empty ExecStart= on the line before, to clear the earlier command",
                related=[Related(commands[0].origin, "the first command")],
            )
            self.record.fault(error)

    def _start(self) -> None:
        """Work out `variables` and `arguments`, as systemd does when it starts the service."""
        try:
            for item in self.items(FILES):
                self._read_environment(item)
        except LimitError:
            raise
        except ConfigError as error:
            self.start_fault = error
        unset = self._settle_variables()
        if len(commands := self.items(COMMANDS)) != 1:
            return
        words, source = commands[0].value, commands[0].source
        prefixes = source.prefixes if isinstance(source, Directive) else ""
        self.executable = words[0]
        if not self.start_fault:
            words = words[1:] if "@" in prefixes or "|" in prefixes else words
            self.arguments = words if ":" in prefixes else self._arguments(words, unset)
            if "|" in prefixes:
                self.arguments = through_shell(commands[0].value[0], self.arguments, is_login="@" in prefixes)
            process = self.tree.value.setdefault(ARGUMENTS[0], self.tree.holding({}))
            process.value = {ARGUMENTS[1]: commands[0].holding(self.arguments), **process.value}

    def _read_environment(self, item: Traced) -> None:
        """Read the files of one `EnvironmentFile=`. A leading `-` makes any failure harmless.

        This follows `exec_context_load_environment` in src/core/execute.c.
        """
        pattern = item.value.removeprefix("-")
        if isinstance(item.source, Directive) and item.source.unresolved:
            return  # only the running machine knows which file this is
        for path in self._matches(pattern, item.origin):
            try:
                file = self._document(path, EnvironmentFile)
                as_read = self.version.reading_of(file)
                settings = [*variables_of(as_read), *swallowed_variables(file, as_read)]
            except (PermissionError, LimitError):
                raise
            except (OSError, ConfigError) as error:
                if pattern != item.value:
                    why = why_unreadable(error) if isinstance(error, OSError) else error.message
                    self.record.skip(Skipped(path, "disabled", f"it is optional, and {why}"))
                    continue
                if isinstance(error, FileNotFoundError) and self._is_made_at_boot(path):
                    self.record.skip(
                        Skipped(path, "disabled", "it is made at boot, and this root is not running")
                    )
                    continue
                if isinstance(error, ConfigError):
                    raise
                raise ConfigError(
                    f"{self.name} cannot start, since it needs {path}: {why_unreadable(error)}",
                    item.origin,
                    code=MISSING_FILE,
                    help=f"create the file, or make it optional with EnvironmentFile=-{pattern}",
                ) from None
            for setting in settings:
                self._add(setting)

    def _is_made_at_boot(self, path: str) -> bool:
        """Whether a path lies in /run, of which a copy of a node shows nothing."""
        is_copy = self.files.root is not None and not is_booted(self.files)
        return is_copy and in_run(path).startswith("/run/")

    def _matches(self, pattern: str, origin: Origin) -> list[str]:
        """Expand a pattern as C's `glob` does. Unlike Go's, it knows `[!a]`, and `*` skips hidden files."""
        if not has_meta(pattern):
            return [pattern]
        try:
            paths = Globber(self.files.names).expand(pattern.replace("[!", "[^"))
        except BadPatternError:
            paths = []
        except TooMuchWorkError:
            raise LimitError("the pattern takes too many steps to expand", origin) from None
        return [path for path in paths if path.count("/.") == pattern.count("/.")] or [pattern]

    def _settle_variables(self) -> dict[str, Traced]:
        """Work out `variables`, and return the variables that `UnsetEnvironment=` has removed."""
        unset = {}
        own, from_files = self._table(ENVIRONMENT), self._table(FROM_FILES)
        self.variables = own | from_files
        for name in (name for name in own if name in from_files):
            reason = "environment files override Environment=, wherever it stands"
            self.record.lose(own[name], (*ENVIRONMENT, name), "overridden", reason, from_files[name])
        for item in self.items(UNSET):
            name, equals, value = item.value.partition("=")
            if name in self.variables and (not equals or self.variables[name].value == value):
                traced = unset[name] = self.variables.pop(name)
                self.record.lose(traced, traced.path, "deleted", "UnsetEnvironment= removes it", item)
        return unset

    def _arguments(self, words: list[Traced], unset: dict[str, Traced]) -> list[Traced]:
        """Fill variables into a command. Whether those in `unset` count depends on systemd's version.

        `exec_invoke` in src/core/exec-invoke.c unsets variables before it expands the command in older
        versions, and afterwards in newer ones.
        """
        arguments = list(expanded(words, self.variables))
        if unset:
            with_unset = list(expanded(words, self.variables | unset))
            differs = [word.value for word in with_unset] != [word.value for word in arguments]
            if differs and self.version.has(LATE_UNSET, self.items(UNSET)[0].origin):
                return with_unset
        return arguments


def flag_values(arguments: list[Traced], *names: str) -> list[Traced]:
    """Each value that a command line gives a flag, as `--name value` or `--name=value`.

    The number of dashes does not count, since Go's `flag` package takes one or two.
    """
    wanted, values = {name.lstrip("-") for name in names}, []
    for word, following in zip(arguments[1:], [*arguments[2:], None]):
        name, equals, value = word.value.partition("=")
        if word.value == "--":
            break
        if name.startswith("-") and name.lstrip("-") in wanted and (equals or following):
            values.append(word.holding(value) if equals or not following else following)
    return values


class _ServiceConfig(Config):
    def __init__(self, shown: Traced, service: Service, names: list[str]) -> None:
        super().__init__(
            shown,
            service.record,
            fold=_fold_variables,
            with_defaults=service.tree,
            policies=[Policy(shown, _RULES)],
        )
        self._names = names

    @property
    def files(self) -> list[str]:
        """The files that were read. The record cannot tell, since its sources are single assignments."""
        return list(self._names)


def _fold_variables(key: Key) -> Key:
    """Give a variable the same key, whether `Environment=` or an environment file sets it."""
    return (*ENVIRONMENT, *key[2:]) if key[:2] == FROM_FILES else key
