"""CRI-O, as of 1.36: `UpdateFromDropInFile` and `UpdateFromPath` in pkg/config/config.go."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import OLD_AND_NEW_NAME, UNKNOWN_KEY
from ..._load.layers import File, Folders, Layer, relocated
from ..._load.system_load import SystemLoad
from ..._model.codes import Code
from ..._model.errors import ConfigError, Related
from ..._model.keys import Key
from ..._model.tree import Traced, fingerprint, same
from ..._model.user_rules import Rules
from ..._registry import NODE_CHECK_MODULES
from ..._writes.refusals import SIDE_EFFECT
from .._key_rules import KeyRule, broken
from .._system import BuiltInSystem
from .flags import CrioFlags

OPTION_TWICE = Code(
    "option-twice",
    "warning",
    "CRI-O gets one storage option twice, since `storage_option` adds to the list of earlier files.",
)

EXITS = "CRI-O does not start"

_MAIN = "/etc/crio/crio.conf"
_RUNTIME = ("crio", "runtime")
_NAMED = ((*_RUNTIME, "runtimes"), (*_RUNTIME, "workloads"))
_FROM_STORAGE_CONF = ("root", "runroot", "storage_driver")
_OPTIONS = ("crio", "storage_option")
_BUILT_IN_RUNTIME = "crun"
# Each old key, with the runtime's key that it overrides (`TranslateMonitorFieldsForHandler`).
_OLD_KEYS = {"conmon": "monitor_path", "conmon_cgroup": "monitor_cgroup", "conmon_env": "monitor_env"}
# `APIConfig.Validate`
_DEFAULTS = {
    "crio.api.stream_enable_tls": False,
    "crio.api.stream_tls_cert": "",
    "crio.api.stream_tls_key": "",
}
_RULES = [KeyRule("{} needs {} and {}", tuple(_DEFAULTS), lambda is_on, *paths: not is_on or all(paths))]


class CrioLoad(CrioFlags):
    """CRI-O's load. Field names match in any letter case, and some old keys override their successors."""

    unit = "crio.service"
    config_flags = ("--config", "-c", "CONTAINER_CONFIG")
    passes_folders = False
    check_modules = ("confmerge.systems._crio.checks", "confmerge.systems._crio.runtimes")
    node_check_modules = NODE_CHECK_MODULES

    def locate(self) -> list[Layer]:
        """The main file and the drop-in folder. An empty `--config` or `--config-dir` turns its layer off."""
        config = self.definition.config or self.path_in_unit(*self.config_flags)
        folder = self.path_in_unit("--config-dir", "-d", "CONTAINER_CONFIG_DIR")
        drop_ins = self.definition.drop_ins or ([folder] if folder else [])
        main, folders = relocated(self.definition.layers, config or None, drop_ins)
        layers = []
        if config != "":
            layers.append(main)
        if drop_ins or folder is None:
            layers.append(folders)
        return layers

    @property
    def is_whole(self) -> bool:
        """Whether these are all of CRI-O's files. A file or a folder that the caller names may be a part.

        A part may rely on other files, so a rule between two settings is judged only on the whole.
        """
        config, drop_ins = self.definition.config, self.definition.drop_ins
        if self.service or self.definition.is_for_write:
            return True
        if config is None:
            return not drop_ins or self.files.is_node
        path = self.files.absolute(self.files.main_name(config))
        return bool(drop_ins) or path == _MAIN or (self.files.is_node and path.endswith("/crio.conf"))

    def prepare(self, tree: Traced) -> None:
        """Put field names in lower case, and drop the settings that CRI-O ignores."""
        self._lower_fields(tree, ())
        for name in [name for name in tree.value if name != "crio"]:
            self.record.lose(tree.value.pop(name), (name,), "unknown-key", "it lies outside the table crio")
        for name in _FROM_STORAGE_CONF:
            if (found := tree.find("crio", name)) and found.value == "":
                reason = "an empty value does not override this key"
                self.record.lose(tree.value["crio"].value.pop(name), ("crio", name), "empty-ignored", reason)

    def _lower_fields(self, table: Traced, key: Key) -> None:
        """Put the names of struct fields in lower case, since CRI-O matches them in any letter case.

        The name of a runtime or a workload keeps its case, and so does each key of a map inside one.
        """
        fields: dict[object, Traced] = {}
        for name, traced in table.children():
            here = (*key, name if key in _NAMED else name.lower())
            if traced.is_table and (len(here) < 5 or here[-1] == "resources"):
                self._lower_fields(traced, here)
            if (first := fields.setdefault(here[-1], traced)) is not traced:
                self._merge_spellings(first, traced, here)
        table.value = fields

    def _merge_spellings(self, first: Traced, other: Traced, key: Key) -> None:
        """Merge two keys of one file that differ only in letter case.

        Go decodes the two in no fixed order. Where they conflict, we keep the first.
        """
        if not (first.is_table and other.is_table and other.value) or key[:-1] in _NAMED:
            self.record.lose(other, key, "overridden", "this file also sets it in another letter case", first)
            return
        for name, traced in other.children():
            if first.value.setdefault(name, traced) is not traced:
                self._merge_spellings(first.value[name], traced, (*key, name))

    def finish(self) -> None:
        self._apply_old_keys()
        self._drop_repeated_options()

    def _apply_old_keys(self) -> None:
        """Let each old `conmon` key override the matching `monitor` key of every OCI runtime."""
        runtimes = self.tree.find(*_NAMED[0])
        for old_name, new_name in _OLD_KEYS.items():
            old = self.tree.find(*_RUNTIME, old_name)
            if not (runtimes and old and old.value):
                continue
            for name, runtime in runtimes.children():
                new, kind = runtime.find(new_name), runtime.find("runtime_type")
                if new and not same(new.plain(), old.plain()) and (not kind or kind.value in ("", "oci")):
                    reason = f"the old key {old_name} overrides {new_name}, whichever file sets it"
                    self.record.lose(new, (*_NAMED[0], name, new_name), "combined", reason, old)
                    runtime.value[new_name] = old

    def _drop_repeated_options(self) -> None:
        """Of equal storage options keep only the last, as `removeDupStorageOpts` does."""
        if (options := self.tree.find(*_OPTIONS)) and options.is_array:
            last = {fingerprint(item.plain()): item for item in options.value}
            for item in options.value:
                if (kept := last[fingerprint(item.plain())]) is not item:
                    self.record.lose(item, (*_OPTIONS, 0), "duplicate", "a later item repeats it", kept)
            options.value = [item for item in options.value if last[fingerprint(item.plain())] is item]

    def refuse_unseen_change(self, before: SystemLoad, key: Key) -> None:
        """Raise if one key would be the first mention of the built-in runtime, and so replace it whole."""
        built_in = (*_NAMED[0], _BUILT_IN_RUNTIME)
        if key[: len(built_in)] == built_in != key and not before.tree.find(*built_in):
            message = (
                f"this would also remove every other setting of the built-in runtime {_BUILT_IN_RUNTIME}"
            )
            help = "set its whole table; `crio config` prints the built-in one"
            raise ConfigError(message, code=SIDE_EFFECT, help=help)

    def broken_rules(self) -> dict[str, str]:
        return dict(broken(_RULES, _DEFAULTS, self.value_in_force))

    def beaten_from_outside(self, key: Key, value: Any) -> Traced | None:
        """`--runtimes` replaces each runtime that it names, and leaves the others (`mergeRuntimesConfig`)."""
        if key[:3] == _NAMED[0]:
            given = self.given_in_unit(_NAMED[0])
            return given.find(key[3]) if given and key[3:] else None
        return super().beaten_from_outside(key, value)


@check(OPTION_TWICE, needs=is_sound)
def storage_options(load: CrioLoad) -> Iterator[Finding]:
    """Report a storage option that is given twice with different values."""
    earlier: dict[str, Traced] = {}
    if not (options := load.tree.find(*_OPTIONS)):
        return
    for _, item in options.children():
        name = str(item.plain()).partition("=")[0]
        if name in earlier and not name.endswith("imagestore"):  # there may be several image stores
            message = f"storage_option adds to earlier files, so {name} is now given twice"
            related = [Related(earlier[name].origin, "this one stays too")]
            yield finding(OPTION_TWICE, item.origin, message, "give it in one file only", related)
        earlier[name] = item


@check(UNKNOWN_KEY, OLD_AND_NEW_NAME, needs=is_sound)
def ignored_lines(load: CrioLoad) -> Iterator[Finding]:
    """Report keys outside the table `crio`, and new keys that an old key overrides."""
    for traced, key, outcome, reason, by in load.record.losses:
        if outcome == "unknown-key":
            message = f"CRI-O ignores {key[0]}: {reason}"
            help = "put it under its header, such as [crio.runtime]"
            yield finding(UNKNOWN_KEY, traced.origin, message, help)
        elif outcome == "combined" and by:
            related = [Related(by.origin, "set here")]
            yield finding(OLD_AND_NEW_NAME, traced.origin, reason, "delete the old key", related)


CRIO = BuiltInSystem(
    CrioLoad,
    "CRI-O",
    File(_MAIN, optional=True, format="toml"),
    Folders("/etc/crio/crio.conf.d", pattern="*", format="toml", recursive=True, follow_link=False),
    rules=Rules(
        {
            "crio.storage_option": "append",
            "crio.runtime.runtimes.*": "replace",
            "crio.runtime.workloads.*": "replace",
        }
    ),
)
