"""Help that can be followed before an upgrade, while the old release still runs and may restart.

A finding's own help is for the release that has the fault. Following it may stop the old release, or take
a setting from it. The help here gives a change that both releases read, or says that the change must wait.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._checks.findings import Finding, some_of
from ..._checks.shared_codes import OLD_AND_NEW_NAME, UNKNOWN_KEY
from ..._formats.render import format_value
from ..._model.assignments import EFFECTIVE, Assignment, loss_of
from ..._model.errors import Origin
from ..._model.tree import Traced
from ..._writes.marks import MARK
from .._boot.cri import BIN_DIR_CONFLICT
from .._boot.daemon import TWO_CONTENT_STORES
from .._boot.faults import MISSING_PLUGIN, matches
from .._boot.plugins import named_needs, registered
from .._facts.key_history import has_key, is_only_in_1_x, replacement
from .._facts.plugins import CRI, IMAGES, RUNTIMES
from .._facts.renames import BIN_DIR, BIN_DIRS, Spelling
from .._facts.startup import LINUX_V1, OTLP, TRACING, TRANSFER, UNPACK_CONFIG
from .._load.acted_on import is_socket_owner
from .._load.builtin_migration import lacked_runtimes
from .._load.defaults import PROXY_PLUGIN_NAME
from .._load.load import ContainerdLoad
from .._load.versions import SHORT_PLUGIN_NAME, VERSION_ABOVE_MAIN, listed
from .causes import DROPPED_BY_MIGRATION, MISSING_VERSION, MIXED_VERSIONS, UNKNOWN_PLUGIN, WRONG_VERSION_NAME
from .files import STALE_GENERATED_FILE
from .hosts_folders import CONFIG_PATH_LIST, UNREAD_HOSTS_FOLDER
from .ignored_settings import DECLARE_RUNC
from .pod_failures import NO_SUCH_SHIM, NO_UNPACK_CONFIG
from .runc import UNKNOWN_RUNC_OPTION
from .startup import REQUIRED_PLUGIN_MISSING

MOVE_TLS = "run `confmerge registry migrate` before the upgrade, since 2.x takes TLS only from hosts.toml"
_LOCAL_PULL = ("plugins", IMAGES, "use_local_image_pull")
# 1.x refuses to start CRI if one of these is set beside another runtime type than `LINUX_V1`.
_LINUX_V1_KEYS = (
    ("plugins", CRI, "systemd_cgroup"),
    ("plugins", CRI, "containerd", "no_pivot"),
    (*RUNTIMES, "*", "runtime_engine"),
    (*RUNTIMES, "*", "runtime_root"),
)


class UpgradeHelp:
    """Gives the help for an upgrade's findings, from the loads of the running and the later release."""

    def __init__(self, now: ContainerdLoad, later: ContainerdLoad) -> None:
        self._now, self._later = now, later
        self._by_code: dict[str, Callable[[Finding], str]] = {
            BIN_DIR_CONFLICT: self._bin_dir_conflict,
            CONFIG_PATH_LIST: self._one_hosts_folder,
            DROPPED_BY_MIGRATION: self._dropped,
            # A code of `doctor`, which this package cannot import.
            "missing-cni-plugin": self._cni_plugin,
            MISSING_PLUGIN: self._missing_plugin,
            MISSING_VERSION: self._one_version,
            MIXED_VERSIONS: self._one_version,
            NO_SUCH_SHIM: self._shim,
            NO_UNPACK_CONFIG: self._unpack_config,
            OLD_AND_NEW_NAME: self._dropped,
            PROXY_PLUGIN_NAME: self._must_wait,
            REQUIRED_PLUGIN_MISSING: self._required_plugin,
            SHORT_PLUGIN_NAME: self._one_version,
            STALE_GENERATED_FILE: self._sync,
            TWO_CONTENT_STORES: self._must_wait,
            UNKNOWN_KEY: self._removed,
            UNKNOWN_PLUGIN: self._removed,
            UNKNOWN_RUNC_OPTION: self._must_wait,
            UNREAD_HOSTS_FOLDER: self._must_wait,
            VERSION_ABOVE_MAIN: self._one_version,
            WRONG_VERSION_NAME: self._renamed,
        }

    def of(self, found: Finding) -> str:
        """The help for a finding that only the later release has."""
        return self._by_code[found.code](found) if found.code in self._by_code else found.help

    def of_loss(self, origin: Origin) -> str:
        """The help for a line that loses its effect, where no finding says why."""
        entry = self._assignment(origin)
        if entry and entry.key[1:2] in ((OTLP,), (TRACING,)):
            return self._tracing(entry)
        if entry and entry.written_key[0] == "grpc" and is_socket_owner(entry.written_key):
            return "set address, uid and gid together, in the last file that has a [grpc] table"
        releases = f"--from {self._now.release.name} --to {self._later.release.name}"
        return f"`confmerge diff {releases}` shows what takes its place"

    def _with_the_upgrade(self, help: str) -> str:
        return f"leave this as it is while {self._now.release} runs; with the upgrade, {help}"

    def _must_wait(self, found: Finding) -> str:
        return self._with_the_upgrade(found.help)

    def _migrate(self, load: ContainerdLoad, version: int) -> str:
        return f"run `confmerge migrate --to-version {version} --containerd {load.release.name}`"

    def _assignment(self, *origins: Origin) -> Assignment | None:
        """The later release's assignment for one of these lines, which says what becomes of the line."""
        lines = {origin.short for origin in origins}
        return next((entry for entry in self._later.config.assignments if entry.origin.short in lines), None)

    def _lost_line(self, found: Finding) -> Assignment | None:
        """The first of a finding's lines that is lost. The finding itself may point at a table's header."""
        for origin in (found.origin, *(line.origin for line in found.related)):
            if (entry := self._assignment(origin)) and entry.outcome != EFFECTIVE:
                return entry
        return None

    def _is_used_now(self, traced: Traced) -> bool:
        """Whether the running release applies a value, or any setting in a table."""
        return any(
            entry.outcome == EFFECTIVE
            and entry.file == traced.source.name
            and entry.written_key[: len(traced.path)] == traced.path
            for entry in self._now.config.assignments
        )

    def _sync(self, _: Finding) -> str:
        return self._with_the_upgrade(f"run `confmerge sync --containerd {self._later.release.name}`")

    def _one_version(self, found: Finding) -> str:
        if found.code == MIXED_VERSIONS and any(
            source.name == found.file and MARK.match(source.text) for source in self._later.record.sources
        ):
            return self._sync(found)
        declared = [line.value for line in self._now.versions.declared.values()]
        version = min(max([2, *declared]), self._now.release.highest_version)
        return f"{self._migrate(self._now, version)}, which gives all files a version that both releases read"

    def _dropped(self, found: Finding) -> str:
        highest = self._now.release.highest_version
        if entry := self._lost_line(found):
            loss = loss_of(entry)
            if lacked_runtimes(loss):
                return DECLARE_RUNC if highest < 3 else self._migrate(self._now, highest)
            if loss.by and not loss.by.is_built_in and not self._is_used_now(loss.by):
                return f"remove the other setting, at {loss.by.origin.short}; {self._now.release} ignores it"
        if highest == self._later.release.highest_version:
            return self._migrate(self._now, highest)
        return self._with_the_upgrade(self._migrate(self._later, self._later.release.highest_version))

    def _renamed(self, found: Finding) -> str:
        for name, item in self._later.disabled.items():
            if item.origin == found.origin and (right := self._later.misnames_plugin(name)):
                return f'list "{right}" too, and keep this name while {self._now.release} runs'
        return self._must_wait(found)

    def _required_plugin(self, found: Finding) -> str:
        for name, item in listed(self._later.before_defaults, "required_plugins").items():
            if item.origin == found.origin and (right := self._later.misnames_plugin(name)):
                return f'no name works on both releases, so remove it, and list "{right}" after the upgrade'
        return "take it out of required_plugins"

    def _removed(self, found: Finding) -> str:
        """The help for a key or a plugin that the later release no longer has."""
        entry = self._lost_line(found)
        if not entry:
            return self._must_wait(found)
        key = entry.written_key
        if key == BIN_DIR:
            return self._same_cni_folders()
        if entry.key[1:2] in ((OTLP,), (TRACING,)):
            return self._tracing(entry)
        if not is_only_in_1_x(key):
            return self._must_wait(found)
        if "tls" in key:
            return MOVE_TLS
        if any(traced.path[-1] == key[-1] for traced in self._linux_v1_settings()):
            return self._leave_linux_v1()
        return replacement(key) or found.help  # 1.x reads whatever replaces one of its legacy keys

    def _tracing(self, entry: Assignment) -> str:
        return f"{replacement(entry.key)}, and remove the keys after the upgrade"

    def _linux_v1_settings(self) -> list[Traced]:
        """The settings of the running release that only work with the runtime type `LINUX_V1`."""
        return [traced for key in _LINUX_V1_KEYS for _, traced in matches(self._now, key) if traced.value]

    def _leave_linux_v1(self) -> str:
        names = dict.fromkeys(str(traced.path[-1]) for traced in self._linux_v1_settings())
        steps = "".join(f"; remove {name}, and {replacement((name,))}" for name in names)
        return (
            f'in one edit, since {self._now.release} refuses half of it: write "io.containerd.runc.v2" '
            f'for "{LINUX_V1}"{steps}'
        )

    def _shim(self, found: Finding) -> str:
        return self._leave_linux_v1() if self._linux_v1_settings() else found.help

    def _missing_plugin(self, found: Finding) -> str:
        for need in named_needs(self._later):
            if need.setting.origin == found.origin and need.needed in registered(self._now):
                shared = [name for name in registered(self._later) if name in registered(self._now)]
                names = [name.removeprefix(need.type) for name in shared if name.startswith(need.type)]
                return f"name one that both releases have: {some_of(names, 9)}"
        return found.help

    def _unpack_config(self, found: Finding) -> str:
        if has_key(self._now.release, _LOCAL_PULL):
            return found.help
        help = (
            f'add [[plugins."{TRANSFER}".unpack_config]] with platform = "linux" and this snapshotter, '
            'and one more for "overlayfs" if anything else pulls for that'
        )
        return help if has_key(self._now.release, UNPACK_CONFIG) else self._with_the_upgrade(help)

    def _one_hosts_folder(self, _: Finding) -> str:
        return "copy the hosts of all these folders into one of them, and then name only that one"

    def _bin_dir_conflict(self, found: Finding) -> str:
        return "remove bin_dirs, which only the later release reads" if self._lacks_bin_dirs() else found.help

    def _lacks_bin_dirs(self) -> bool:
        return not Spelling.of(self._now.release).has_bin_dirs

    def _cni_plugin(self, found: Finding) -> str:
        now, later = (load.settings().get(BIN_DIRS) for load in (self._now, self._later))
        return self._same_cni_folders() if now and later and now.value != later.value else found.help

    def _same_cni_folders(self) -> str:
        """How to keep the folders in which the running release finds CNI's programs."""
        setting = self._now.settings().get(BIN_DIRS)
        folders = setting.value if setting else []
        if self._now.versions.merged < 3 and len(folders) == 1:
            return f"set cni.bin_dir = {format_value(folders[0])} in the CRI table, which both releases read"
        help = f"write bin_dirs = {format_value(folders)} in place of bin_dir"
        return self._with_the_upgrade(help) if self._lacks_bin_dirs() else help
