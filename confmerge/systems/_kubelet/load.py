"""The kubelet, as of 1.34: `mergeKubeletConfigurations` and `loadConfigFile` in cmd/kubelet/app/server.go."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, finding, some_of
from ..._checks.lost_settings import LINE_DROPPED
from ..._checks.skipped_files import FILE_NOT_READ
from ..._formats.kubernetes import KubernetesSource
from ..._host.files import Files
from ..._load.layers import File, Folders, Layer, entries, relocated
from ..._load.system_load import SystemLoad
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin, Related
from ..._model.keys import Key, format_key
from ..._model.tree import Traced, trace
from ..._registry import NODE_CHECK_MODULES
from ..._writes.refusals import NOT_IN_EFFECT, SIDE_EFFECT
from .._key_rules import broken
from .._system import BuiltInSystem
from .._typed_load import TypedLoad
from .homes import RANCHERS_FOLDER, ranchers_folder, without_config
from .ranchers_args import kubelet_args
from .rules import DEFAULTS, RULES, stale_states

WRONG_KIND = Code("wrong-kind", "error", "A kubelet's file lacks the right `apiVersion` or `kind`.")
SERIAL_PULLS = Code(
    "serial-pulls",
    "error",
    "The kubelet does not start, since `maxParallelImagePulls` is above 1 while `serializeImagePulls` is "
    "true. That is its default, unless the main file sets the limit above 1.",
)
MISCASED_KEY = Code(
    "miscased-key",
    "warning",
    "A key in a kubelet's file starts with a capital, or is set in two letter cases.",
)
MAIN_FILE_ONLY = Code(
    "main-file-only",
    "warning",
    "A kubelet's drop-in has a relative path, which is resolved only in the main file.",
)
DEFAULTS_DISCARDED = Code(
    "defaults-discarded",
    "warning",
    "The kubelet loses default eviction thresholds, since the main file sets `evictionHard`, or a drop-in "
    "sets it to null.",
)
NO_MAIN_FILE = Code(
    "no-main-file",
    "warning",
    "The kubelet has `--config-dir` but no `--config`, so its API is open to anyone.",
)


_USUAL_MAIN, _USUAL_FOLDER = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d"
# The keys that hold a path (`KubeletConfigurationPathRefs`).
_PATHS = "staticPodPath authentication.x509.clientCAFile tlsCertFile tlsPrivateKeyFile resolvConf"
_PATHS += " volumePluginDir podLogsDir"
# The tables that are Go structs. In a map, such as featureGates, a name may have any letter case.
_STRUCTS = "authentication authentication.anonymous authentication.webhook authentication.x509"
_STRUCTS += " authorization authorization.webhook"
_SIGNALS = "memory.available nodefs.available nodefs.inodesFree imagefs.available imagefs.inodesFree"
_MERGE_DEFAULTS = "mergeDefaultEvictionSettings"
# The drop-ins that k3s and RKE2 write at each start (`extractConfigArgs` and `writeKubeletConfig` in k3s).
_RANCHERS_FILE = (
    r"/agent/etc/kubelet\.conf\.d/(00-\w+-defaults\.conf$|10-cli-config\.conf$|20-cli-config-dir/)"
)
# The keys whose default is insecure without a main file, each with what the kubelet then does.
_OPEN_WITHOUT_CONFIG = {
    "authentication.anonymous.enabled": "lets anonymous users in",
    "authorization.mode": "allows every request",
    "readOnlyPort": "serves port 10255 to anyone",
}


class KubeletLoad(TypedLoad):
    """The kubelet's load: the main file, and the drop-ins of the folder that `--config-dir` names."""

    unit = "kubelet.service"
    keys_file = "_kubelet/keys.txt"
    passes_null_links = passes_folders = False
    main_allows_repeats = True
    drops_emptied_tables = True  # only without `evictionHard` does `loadConfigFile` fill in its defaults
    node_check_modules = NODE_CHECK_MODULES
    usual_folder = _USUAL_FOLDER
    required: ClassVar = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}

    def locate(self) -> list[Layer]:
        """The layers that the caller or the unit names. With only `--config-dir`, no main file is read."""
        named, folder = self.path_in_unit("--config"), self.path_in_unit("--config-dir")
        config = self.definition.config or named or None
        drop_ins = self.definition.drop_ins or ([folder] if folder else [])
        self._args: list[Traced] = []
        if not (config or self.service):
            drop_ins = drop_ins or list(filter(None, [ranchers_folder(self.files)]))
            folder = next((path for path in drop_ins if path.rstrip("/").endswith(RANCHERS_FOLDER)), None)
            if folder:
                self._args = kubelet_args(self, "rke2" if "rke2" in folder else "k3s")
        main, folders = relocated(self.definition.layers, config, drop_ins)
        if folder and not config:
            return [folders]
        is_missing = not config and not self.files.exists(_USUAL_MAIN)
        if is_missing and (fault := without_config(self.files, self.program)):
            self.record.fault(fault)
            return [File(_USUAL_MAIN, optional=True, format="kubernetes"), folders]
        return [main, folders]

    @property
    def arguments(self) -> list[Traced]:
        return self._args or super().arguments

    def prepare(self, tree: Traced) -> None:
        """Refuse a file without the right `apiVersion` and `kind`, and drop all but its first document."""
        for name, wanted in self.required.items():
            if not (found := tree.find(name)) or found.value != wanted:
                help = "begin each file with " + " and ".join(map(": ".join, self.required.items()))
                message = f"the kubelet refuses a file without {name}: {wanted}"
                self.record.fault(ConfigError(message, (found or tree).origin, code=WRONG_KIND, help=help))
                break
        if isinstance(tree.source, KubernetesSource):
            for key, traced in tree.source.later_documents():
                self.record.lose(
                    traced, key, "not-read", "the kubelet reads only a file's first YAML document"
                )

    def finish(self) -> None:
        self.spellings = list(self._by_letter_case())
        for key, table, spellings in self.spellings:
            self._settle_spellings(key, table, spellings)
        if (merges := self.tree.find(_MERGE_DEFAULTS)) and merges.value and self.in_drop_in(merges):
            self.record.lose(merges, (_MERGE_DEFAULTS,), "invalid", "it works only in the main file")
        if not self.own_folders and (self.service or self.definition.config is None):
            self._skip_usual_folder()

    def in_drop_in(self, traced: Traced) -> bool:
        return traced.source.name not in self.main_files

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
            for entry in entries(Folders(_USUAL_FOLDER, pattern="*.conf", recursive=True), self.files):
                reason = "no --config-dir in its unit names this folder"
                self.names[entry.path] = entry.name
                self.skip(entry.path, "kubernetes", "wrong-folder", reason)

    def beaten_from_outside(self, key: Key, value: Any) -> Traced | None:
        """Flags are applied after all files (`kubeletConfigFlagPrecedence`).

        A flag for a map replaces the whole map. Only `--feature-gates` merges with the files' map.
        """
        if key[0] == "featureGates":
            gates = self.given_in_unit(key[:1])
            if isinstance(value, dict) or not (gates and gates.find(*key[1:])):
                return None
        return super().beaten_from_outside(key, value)

    def generator_of(self, path: str) -> tuple[str, str] | None:
        path = self.files.absolute(path)
        folder, name = os.path.split(path)
        if re.search(_RANCHERS_FILE, path):
            return "k3s or RKE2 at each start", "change their options, or use a drop-in with a later name"
        if re.fullmatch(r"/etc/kubernetes/kubelet/config\.json(\.d/\d+-nodeadm\.conf)?", path):
            return "EKS when it sets the node up", "change the node's NodeConfig, or use a later drop-in"
        if name == "config.yaml" and self.files.is_file(f"{folder}/kubeadm-flags.env"):
            help = "change the ConfigMap kubelet-config, and run `kubeadm upgrade node phase kubelet-config`"
            if not self.own_folders:
                help += f"; or make {_USUAL_FOLDER}, and name it with --config-dir in the unit"
            return "kubeadm at each upgrade", help
        return None

    def value_read(self, key: Key) -> Traced | None:
        """The files' value of a key, or None if the kubelet takes its default.

        To merge the drop-ins, the kubelet encodes the main file's values again, and omits what is empty.
        """
        found = self.tree.find(*key)
        is_omitted = found and found.value in ([], {}) and self.own_folders and not self.in_drop_in(found)
        return None if is_omitted else found

    def broken_rules(self) -> dict[str, str]:
        rules = dict(broken(RULES, DEFAULTS, self.value_in_force))
        if self.service or (self.files.is_node and self.definition.config is None):
            folder = self.path_in_unit("--root-dir") or os.path.dirname(_USUAL_MAIN)
            # The kubelet rewrites its state as pods come and go, so a plan must not depend on those files.
            rules.update(stale_states(Files(self.files.root), folder, self.value_in_force))
        return rules

    def has_unseen_default(self, key: Key) -> bool:
        if key[0] == "evictionHard":
            return any(key[1:] in ((), (signal,)) for signal in self._default_signals())
        return key[0] == "featureGates" or super().has_unseen_default(key)

    def refuse_unseen_change(self, before: SystemLoad, key: Key) -> None:
        """Raise if a change is not read, loses default thresholds, or keeps those that it should replace."""
        if self.main_tree and self.program and not self.has_flag("--config", "--config-dir"):
            message = f"{format_key(key)} would not be in effect: the kubelet's unit has no --config"
            raise ConfigError(message, self.program.origin, code=NOT_IN_EFFECT, help="add that flag first")
        if key == ("enforceNodeAllocatable",) and self.tree.find(*key) != self.value_read(key):
            message = f"with drop-ins, the kubelet takes an empty {key[0]} in the main file for its default"
            raise ConfigError(message, code=NOT_IN_EFFECT, help='write ["none"]')
        if key[0] != "evictionHard":
            return
        assert isinstance(before, KubeletLoad)
        kept = self._default_signals()
        lost = [signal for signal in before._default_signals() if signal not in (*kept, *key[1:])]
        if key[1:] and lost:
            message = f"this would also discard the default eviction thresholds for {some_of(lost)}"
            help = f"set {_MERGE_DEFAULTS} to true first, or set all of evictionHard"
            raise ConfigError(message, code=SIDE_EFFECT, help=help)
        if not key[1:] and kept and not self._merges_defaults:
            message = f"in a drop-in, evictionHard keeps the default thresholds for {some_of(kept)}"
            raise ConfigError(message, code=NOT_IN_EFFECT, help="give each of them a value, or null")

    @property
    def _merges_defaults(self) -> bool:
        merges = self.main_tree and self.main_tree.find(_MERGE_DEFAULTS)
        return bool(merges and merges.value is True)

    def _default_signals(self) -> list[str]:
        """The eviction signals whose default threshold is in effect. Only a main file brings defaults."""
        if not self.main_tree:
            return []
        own = self.main_tree.find("evictionHard")
        if (own and own.is_table and not self._merges_defaults) or _null_in_drop_in(self, "evictionHard"):
            return []
        nulls = (loss for loss in self.record.losses if loss.outcome == "deletes")
        deleted = {loss.key for loss in nulls if self.in_drop_in(loss.traced)}
        keys = [("evictionHard", signal) for signal in _SIGNALS.split()]
        return [key[1] for key in keys if key not in deleted and not self.tree.find(*key)]

    @cached_property
    def main_tree(self) -> Traced | None:
        """The main file by itself, from which the kubelet works out its defaults."""
        mains = (source for source in self.record.sources if source.name in self.main_files)
        return next((trace(source.data, source) for source in mains), None)


@check(LINE_DROPPED, needs=is_sound)
def later_documents(load: KubeletLoad) -> Iterator[Finding]:
    """Report a second YAML document in a file, which the kubelet ignores."""
    for source in load.record.sources:
        if isinstance(source, KubernetesSource) and (start := source.second_document_at) is not None:
            message = "the kubelet reads only a file's first YAML document, and ignores this one"
            help = "put it in a file of its own"
            yield finding(LINE_DROPPED, source.origin_at(start), message, help)


@check(MISCASED_KEY, needs=is_sound)
def miscased_keys(load: KubeletLoad) -> Iterator[Finding]:
    """Report a key that starts with a capital, or that is set in two letter cases."""
    for _, _, spellings in load.spellings:
        odd = next((name for name in spellings if name[:1].isupper()), max(spellings))
        if len(spellings) > 1 or odd[:1].isupper():
            related = [Related(traced.origin, name) for name, traced in spellings.items() if name != odd]
            message = f"{odd} is in the wrong letter case: it is ignored, or beats even later files"
            help = "spell it as the KubeletConfiguration reference does"
            yield finding(MISCASED_KEY, spellings[odd].origin, message, help, related)


@check(MAIN_FILE_ONLY, needs=is_sound)
def relative_paths(load: KubeletLoad) -> Iterator[Finding]:
    """Report a relative path in a drop-in. The kubelet resolves such paths only in the main file."""
    for key in _PATHS.split():
        found = load.tree.find(*key.split("."))
        if (
            found
            and load.in_drop_in(found)
            and isinstance(found.value, str)
            and re.match("[^/]", found.value)
        ):
            message = f"only in the main file is a relative {key} taken from the file's folder"
            yield finding(MAIN_FILE_ONLY, found.origin, message, "write an absolute path")


@check(FILE_NOT_READ, needs=is_sound)
def main_file_unnamed(load: KubeletLoad) -> Iterator[Finding]:
    """Report a main file that the kubelet does not read, since its unit has no `--config`.

    A unit that runs a wrapper script is not judged, since the script may add the flag.
    """
    main = load.main_tree
    program = load.service and load.service.executable
    if main and program and os.path.basename(program.value) == "kubelet" and not load.has_flag("--config"):
        message, help = "kubelet does not read this file: its unit has no --config", "add that flag"
        related = [Related(program.origin, "the command")]
        yield finding(FILE_NOT_READ, Origin(main.source.name), message, help, related)


def _null_in_drop_in(load: KubeletLoad, name: str) -> Traced | None:
    """A drop-in's null for this top-level key.

    Such a null also deletes the key's default, since the kubelet fills defaults in before it merges the
    drop-ins.
    """
    nulls = (loss.traced for loss in load.record.losses if loss.key == (name,) and loss.outcome == "deletes")
    return next((null for null in nulls if load.in_drop_in(null)), None)


@check(DEFAULTS_DISCARDED, needs=is_sound)
def eviction(load: KubeletLoad) -> Iterator[Finding]:
    """Report default eviction thresholds that are discarded, and that no file sets again."""
    main = load.main_tree
    thresholds, own = load.tree.find("evictionHard"), main and main.find("evictionHard")
    cause = _null_in_drop_in(load, "evictionHard")
    if own and own.is_table and main and not main.find(_MERGE_DEFAULTS):
        cause = cause or own
    missing = [signal for signal in _SIGNALS.split() if not (thresholds and thresholds.find(signal))]
    if cause and missing:
        message = f"this discards the default eviction thresholds, so there is none for {some_of(missing)}"
        help = f"set them too, or say {_MERGE_DEFAULTS}: true or false in the main file"
        yield finding(DEFAULTS_DISCARDED, cause.origin, message, help if cause is own else "set them again")


@check(SERIAL_PULLS, needs=is_sound)
def parallel_pulls(load: KubeletLoad) -> Iterator[Finding]:
    """Report a limit of several parallel pulls while pulls are serialized, which stops the kubelet.

    The default of `serializeImagePulls` follows from the main file alone, so a limit in a drop-in does not
    change that default.
    """
    main = load.main_tree
    pulls, serial = load.tree.find("maxParallelImagePulls"), load.tree.find("serializeImagePulls")
    cleared = _null_in_drop_in(load, "serializeImagePulls")
    by_default = not cleared and not _is_several(main and main.find("maxParallelImagePulls"))
    is_serial = serial.value is True if serial else by_default
    if pulls and _is_several(pulls) and is_serial and not load.has_flag("--serialize-image-pulls"):
        message = "the kubelet will not start: it pulls one image at a time, and so refuses a larger limit"
        yield finding(SERIAL_PULLS, pulls.origin, message, "add serializeImagePulls: false")


@check(NO_MAIN_FILE, needs=is_sound)
def without_main_file(load: KubeletLoad) -> Iterator[Finding]:
    """Report the insecure defaults that a kubelet keeps if it has `--config-dir` but no `--config`."""
    flag = load.service and load.service.flag("--config-dir")
    dangers = [danger for name, danger in _OPEN_WITHOUT_CONFIG.items() if load.value_in_force(name) is None]
    if flag and dangers and not load.main_tree:
        message = f"with --config-dir but no --config, the kubelet {', '.join(dangers)}"
        yield finding(NO_MAIN_FILE, flag.origin, message, "add --config with a main file")


def _is_several(pulls: Traced | None) -> bool:
    return bool(pulls and type(pulls.value) is int and pulls.value > 1)


KUBELET = BuiltInSystem(
    KubeletLoad,
    "kubelet",
    File(_USUAL_MAIN, format="kubernetes"),
    Folders(pattern="*.conf", format="kubernetes", recursive=True, optional=False, follow_link=False),
    null_deletes=True,
)
