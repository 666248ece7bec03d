"""How the kubelet reads its files and flags: `mergeKubeletConfigurations` in cmd/kubelet/app/server.go."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, ClassVar, cast

from ..._distros.owners import owner_of
from ..._distros.table import Distro
from ..._formats.kubernetes import KubernetesSource
from ..._host.files import Files, clean, in_run
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._load.definition import Definition
from ..._load.layers import Folders, Layer, entries, relocated
from ..._load.system_load import SystemLoad
from ..._model.codes import Code
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin
from ..._model.keepers import Advice, Keeper
from ..._model.keys import Key, is_under
from ..._model.merge import Layers
from ..._model.nulls import delete, is_null, settle_nulls
from ..._model.record import Loss, Record
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from ..._registry import NODE_CHECK_MODULES, imported
from ..._writes.key_names import is_written
from ..._writes.refusals import NOT_IN_EFFECT
from .._installs import Install
from .._key_types import KeyType
from .._typed_load import TypedLoad
from ..systemd import Service
from .builds import KubeletBuild, any_version, recorded_builds
from .command_line import CommandLine, GivenFlag
from .eviction import MERGE_DEFAULTS, DefaultThresholds, default_thresholds, refuse_threshold_change
from .flag_layer import FlagLayer, FlagSource
from .homes import UNIT, USUAL_FOLDER, USUAL_MAIN, distro_flags, kubelets_distro, without_config
from .installed import AUTO, InstalledKubelet, installed_kubelet, kubelet_build
from .set_refusals import refuse_value

WRONG_KIND = Code("wrong-kind", "error", "A kubelet's file lacks the right `apiVersion` or `kind`.")
_ADVISER = "confmerge.systems._kubelet.advice:advice_on"  # it builds on this module
# From this version, the drop-ins patch the main file's settings, and the defaults are filled in again.
PATCHES_SINCE = 32
_RESOLV_CONF = "resolvConf"
# The tables that are Go structs. In a map, such as featureGates, a name may have any letter case.
_STRUCTS = "authentication authentication.anonymous authentication.webhook authentication.x509"
_STRUCTS += " authorization authorization.webhook"


class KubeletLoad(TypedLoad):
    """The kubelet's load: the main file, the drop-ins in `--config-dir`, and then the flags."""

    unit = UNIT
    passes_null_links = passes_folders = False
    main_allows_repeats = True
    drops_emptied_tables = True  # only without `evictionHard` does `loadConfigFile` fill in its defaults
    node_check_modules = NODE_CHECK_MODULES
    check_modules = ("confmerge.systems._kubelet.file_checks", "confmerge.systems._kubelet.judging")
    daemon_maker = "confmerge.systems._kubelet.daemon:kubelet_daemon"
    lays_flags = True  # whether `tree` has the flags' values
    usual_folder = USUAL_FOLDER
    startups: list[Any] | None = None  # kept here by `startups_of`, since each one refers to this load
    required: ClassVar = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}

    def __init__(
        self, definition: Definition, files: Files, installed: InstalledKubelet | None = None
    ) -> None:
        """`installed` is what another load of the same node has found, so that the binary is run once."""
        if installed:
            self.installed = installed
        super().__init__(definition, files)

    def locate(self) -> list[Layer]:
        """The layers that the caller or the unit names. Without `--config`, no main file is read."""
        self.file_trees: list[Traced] = []  # each file by itself, in load order
        self._has_no_files: ConfigError | None = None
        named, folder = self.path_in_unit("--config"), self.path_in_unit("--config-dir")
        config = self.definition.config or named or None
        drop_ins = self.definition.drop_ins or ([folder] if folder else [])
        if self.install:
            config, folder = self._distros_files(self.install.distro, drop_ins)
            drop_ins = drop_ins or ([folder] if folder else [])
        main, folders = relocated(self.definition.layers, config, drop_ins)
        if self.program and not config and self.files.is_file(USUAL_MAIN):
            self.skip(USUAL_MAIN, "kubernetes", "wrong-folder", "its unit has no --config")
        if folder and not config:
            return [folders]
        if not config and (self.program or self._distro_flags or not self.files.exists(USUAL_MAIN)):
            self._has_no_files = without_config(self.install, self.program)
        if self._has_no_files and not self.arguments:
            self.record.fault(self._has_no_files)
        return [folders] if self._has_no_files else [main, folders]

    def _distros_files(self, distro: Distro, drop_ins: Sequence[str]) -> tuple[str | None, str | None]:
        """The main file and the drop-in folder that a distribution gives its kubelet.

        From 1.32, k3s and RKE2 give it only their folder, and copy what `kubelet-arg` names into that.
        """
        if distro.kubelet_folder and self.files.is_folder(distro.kubelet_folder):
            is_named = not drop_ins or clean(distro.kubelet_folder) in map(clean, drop_ins)
            return None, distro.kubelet_folder if is_named else None
        config, folder = self.flag("--config"), self.flag("--config-dir")
        written = next(filter(self.files.is_file, distro.kubelet_files), None)
        return config.value if config else written, folder.value if folder else None

    @cached_property
    def install(self) -> Install | None:
        """The distribution that starts this kubelet, in place of a unit of its own."""
        definition = self.definition
        if definition.config is not None:
            return None
        return kubelets_distro(self.files, definition.distro, definition.drop_ins)

    @property
    def distro(self) -> Distro | None:
        return self.install.distro if self.install else None

    @cached_property
    def service(self) -> Service | None:
        return None if self.install else super().service

    @cached_property
    def _distro_flags(self) -> list[Traced]:
        return distro_flags(self.install) if self.install else []

    @property
    def sources(self) -> list[Source]:
        files = {word.origin.file for word in self._distro_flags}
        read = self.install.sources if self.install else []
        return [*super().sources, *(source for source in read if source.name in files)]

    def refuse_writes(self) -> None:
        if self._has_no_files and not self.own_folders:
            raise self._has_no_files

    # The command line.

    @property
    def arguments(self) -> list[Traced]:
        return self._distro_flags or super().arguments

    @property
    def is_command_known(self) -> bool:
        """Whether the unit shows all flags. Only then is it sure that a setting we do not find is not set."""
        return self.program is not None

    @cached_property
    def words(self) -> list[Traced]:
        """The arguments that are meant for the kubelet. A wrapper script most likely passes its own on."""
        if self._distro_flags:
            return self._distro_flags
        return self.arguments[self.arguments.index(self.program) + 1 if self.program else 1 :]

    @property
    def are_words_certain(self) -> bool:
        """Whether the kubelet gets `words` as they are. No wrapper script takes a flag of its own out."""
        return self.is_command_known or bool(self._distro_flags)

    @property
    def lacks_boot_variables(self) -> bool:
        """Whether an empty value may come from an optional environment file in /run, which a copy lacks."""
        skipped = self.service.record.skipped if self.service else []
        return any(in_run(file.file).startswith("/run/") for file in skipped)

    @cached_property
    def _command_line(self) -> list[GivenFlag]:
        return CommandLine(self.words, any_version().flags).given if self.words else []

    @cached_property
    def flag_layer(self) -> FlagLayer:
        return FlagLayer(self._command_line)

    def flag(self, name: str) -> Traced | None:
        """The value of a flag such as `--node-labels`, in the form that a file would have."""
        return self.flag_layer.find(name)

    def is_from_flag(self, traced: Traced) -> bool:
        return isinstance(traced.source, FlagSource)

    @cached_property
    def files_alone(self) -> KubeletLoad:
        has_flags = self.lays_flags and self.flag_layer.tree.value
        if not has_flags:
            return self
        return _FilesAlone(self.definition, self.files, self.installed)

    # The version.

    @cached_property
    def binary(self) -> str | None:
        """The kubelet that the unit starts, if the node has that file."""
        return find_program(self.files, self.program.value, SYSTEM_PATH) if self.program else None

    @cached_property
    def installed(self) -> InstalledKubelet:
        """The version that the caller names, or else the node's."""
        if (asked := self.definition.release) is None:
            return installed_kubelet(self.files, self.binary)
        source = "binary" if asked == AUTO or "/" in asked else "given"
        return InstalledKubelet(kubelet_build(asked, self.files, self.binary), source)

    @cached_property
    def builds(self) -> list[KubeletBuild]:
        """The versions that may read these files. A binary is asked about the flags and gates in doubt."""
        if not self.installed.build:
            return [build for build in recorded_builds() if build.minor >= self._oldest_minor]
        table = self.tree.find("featureGates")
        gates = {name: on.value for name, on in (table.children() if table and table.is_table else ())}
        switches = {name: on for name, on in gates.items() if isinstance(on, bool)}
        return [self.installed.build.settled((given.name for given in self._command_line), switches)]

    @property
    def _oldest_minor(self) -> int:
        """Drop-ins show that the kubelet is no older than they are. Before 1.30, they need a variable."""
        if not self.own_folders:
            return 0
        return 28 if self.service and "KUBELET_CONFIG_DROPIN_DIR_ALPHA" in self.service.variables else 30

    def raise_faults(self, *, validate: bool = False) -> None:
        if self.definition.release is not None:
            _ = self.installed  # a wrong version is refused even where no rule needs it
        super().raise_faults(validate=validate)

    def after(self, changes: Mapping[str, bytes | None]) -> KubeletLoad:
        return type(self)(self.definition, self.files.with_changes(changes), self.installed)

    # The files.

    def prepare(self, tree: Traced) -> None:
        """Refuse a file without the right `apiVersion` and `kind`, and drop all but its first document."""
        self.file_trees.append(trace(tree.source.data, tree.source))
        for name, wanted in self.required.items():
            found = tree.find(name)
            if not (found and found.value == wanted) and not self._takes_any_kind(tree):
                help = "begin each file with " + " and ".join(map(": ".join, self.required.items()))
                message = f"the kubelet refuses a file without {name}: {wanted}"
                self.record.fault(ConfigError(message, (found or tree).origin, code=WRONG_KIND, help=help))
                break
        if isinstance(tree.source, KubernetesSource):
            for key, traced in tree.source.later_documents():
                self.record.lose(
                    traced, key, "not-read", "the kubelet reads only a file's first YAML document"
                )

    def _takes_any_kind(self, tree: Traced) -> bool:
        """Before 1.32, a drop-in needs only some `kind`, and no `apiVersion`."""
        kind = tree.find("kind")
        if not (self.in_drop_in(tree) and kind and isinstance(kind.value, str) and kind.value):
            return False
        return self._is_before_patches

    @property
    def _is_before_patches(self) -> bool:
        """Whether the version is known, and decodes the merged drop-ins over the main file's settings."""
        return bool(self.installed.build and self.installed.build.minor < PATCHES_SINCE)

    def drop_in_layers(self, drop_ins: Iterator[Traced]) -> list[Traced]:
        """Before 1.32 the drop-ins are merged first, so a null never reaches the main file's value."""
        trees = list(drop_ins)
        # The version is looked for only where it matters, since that may run the kubelet's binary.
        if not (any(map(_depends_on_version, trees)) and self._is_before_patches):
            return trees
        patch = Layers(self.definition.rules, self.record, [delete])
        for tree in trees:
            if unread := tree.value.pop(_RESOLV_CONF, None):
                reason = f"before 1.32, the kubelet reads {_RESOLV_CONF} only in the main file"
                self.record.lose(unread, (_RESOLV_CONF,), "not-read", reason)
            patch.add(tree)
        nulls = Record()
        settle_nulls(patch.tree, (), nulls, lambda key: False)
        for null in nulls.losses:
            reason = "before 1.32, a null deletes only what an earlier drop-in sets"
            self.record.lose(null.traced, null.key, "deletes", reason)
        return [patch.tree]

    def finish(self) -> None:
        self.spellings = list(self._by_letter_case())
        for key, table, spellings in self.spellings:
            self._settle_spellings(key, table, spellings)
        if (merges := self.tree.find(MERGE_DEFAULTS)) and merges.value and self.in_drop_in(merges):
            self.record.lose(merges, (MERGE_DEFAULTS,), "invalid", "it works only in the main file")
        if not self.own_folders and (self.service or self.definition.config is None):
            self._skip_usual_folder()
        if self.lays_flags:
            self.flag_layer.lay_over(self.tree, self.record)

    def in_drop_in(self, traced: Traced) -> bool:
        return traced.source.is_file and traced.source.name not in self.main_files

    def null_in_drop_in(self, *key: str | int) -> Traced | None:
        """A drop-in's null for this key, or for a table that holds it.

        Such a null also deletes the key's default, since the kubelet fills defaults in before it merges the
        drop-ins.
        """
        return next((null.traced for null in self._drop_in_nulls() if is_under(key, null.key)), None)

    def _drop_in_nulls(self) -> Iterator[Loss]:
        nulls = (loss for loss in self.record.losses if loss.outcome == "deletes")
        return (null for null in nulls if self.in_drop_in(null.traced) and not self._is_before_patches)

    def _by_letter_case(self) -> Iterator[tuple[Key, Traced, dict[str, Traced]]]:
        """For each field of a struct: the struct's key, its table, and the field's spellings in order."""
        for key in [(), *(tuple(path.split(".")) for path in _STRUCTS.split())]:
            if (table := self.tree.find(*key)) and table.is_table:
                fields: dict[str, dict[str, Traced]] = {}
                for name in sorted(table.value):
                    fields.setdefault(name.lower(), {})[name] = table.value[name]
                yield from ((key, table, spellings) for spellings in fields.values())

    def _settle_spellings(self, key: Key, table: Traced, spellings: dict[str, Traced]) -> None:
        """Let the last in sorted order win among keys that differ only in letter case.

        The kubelet merges drop-ins by exact name, and Go then decodes the sorted keys without regard to
        case. The main file is decoded by exact name, so a key from the main file is only sure to beat a
        spelling that starts with a capital.
        """
        *others, (last, winner) = spellings.items()
        for name, traced in others:
            if not traced.is_table and (self.in_drop_in(winner) or name[:1].isupper()):
                reason = f"the kubelet takes {last} for the same key, and applies that last"
                self.record.lose(traced, (*key, name), "combined", reason, winner)
                table.value[name] = winner

    def _skip_usual_folder(self) -> None:
        """Record the files in the usual drop-in folder as not read, since no flag names that folder."""
        with suppress(OSError):
            for entry in entries(Folders(USUAL_FOLDER, pattern="*.conf", recursive=True), self.files):
                reason = "no --config-dir in its unit names this folder"
                self.names[entry.path] = entry.name
                self.skip(entry.path, "kubernetes", "wrong-folder", reason)

    def beaten_from_outside(self, key: Key, value: Any) -> Traced | None:
        return self.flag_layer.beating(key, value)

    def keeper_of(self, path: str) -> Keeper | None:
        owner = owner_of(self.files, path, self.distro)
        return owner.keeper(owner.distro.inputs.kubelet) if owner else None

    def advice_on(self, refusal: ConfigError, settings: Callable[[], dict[str, Any]]) -> Advice | None:
        is_of_a_file = refusal.code == UNREADABLE_FILE and not self._has_no_files
        return None if is_of_a_file else cast("Advice | None", imported(_ADVISER)(self, refusal, settings))

    # What `set` needs.

    @property
    def key_types(self) -> KeyType:
        return any_version().keys

    def refuse_value(self, key: Key, value: Any) -> None:
        refuse_value(self.builds, key, value, partial(is_written, self))

    def has_unseen_default(self, key: Key) -> bool:
        if key[0] == "evictionHard":
            return any(key[1:] in ((), (signal,)) for signal in self._default_thresholds.signals)
        return key[0] == "featureGates" or super().has_unseen_default(key)

    def refuse_unseen_change(self, before: SystemLoad, key: Key) -> None:
        """Raise if a change is not read, loses default thresholds, or keeps those that it should replace."""
        found = self.tree.find(*key)
        # To merge the drop-ins, the kubelet encodes the main file's values again, and omits what is empty.
        is_omitted = found and found.value == [] and self.own_folders and not self.in_drop_in(found)
        if key == ("enforceNodeAllocatable",) and is_omitted:
            message = f"with drop-ins, the kubelet takes an empty {key[0]} in the main file for its default"
            raise ConfigError(message, code=NOT_IN_EFFECT, help='write ["none"]')
        if key[0] == "evictionHard":
            assert isinstance(before, KubeletLoad)
            refuse_threshold_change(before._default_thresholds, self._default_thresholds, key[1:])

    @property
    def _default_thresholds(self) -> DefaultThresholds:
        deleted = {null.key for null in self._drop_in_nulls()}
        return default_thresholds(self.main_tree, self.tree, deleted)

    @cached_property
    def main_tree(self) -> Traced | None:
        """The main file by itself, from which the kubelet works out its defaults."""
        return next((tree for tree in self.file_trees if tree.source.name in self.main_files), None)

    @property
    def place_for_defaults(self) -> Origin:
        """Where a key that nothing sets would be set: in the main file, or else on the command line."""
        if self.main_tree:
            return Origin(self.main_tree.source.name)
        if self.program:
            return self.program.origin
        return Origin(self.main if self.file_trees else "kubelet.service")


def _depends_on_version(drop_in: Traced) -> bool:
    return _RESOLV_CONF in drop_in.value or any(is_null(traced) for _, traced in drop_in.walk())


class _FilesAlone(KubeletLoad):
    lays_flags = False
