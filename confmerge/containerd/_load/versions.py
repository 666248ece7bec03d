"""Config versions: what each file declares, what they add up to, and when migrations run.

This follows `LoadConfig` and `ValidateVersion` in cmd/containerd/server/config/config.go.
"""

from __future__ import annotations

import re

from ..._model.codes import Code, Tag
from ..._model.errors import ConfigError, Related
from ..._model.record import Record
from ..._model.tree import Traced
from .._facts.plugins import PLUGIN_LISTS, long_name
from .._facts.releases import Release
from .builtin_migration import Migration

UNSUPPORTED_VERSION = Code(
    "unsupported-version",
    "error",
    "The config `version` after merging all files is higher than the release supports. containerd 2.x "
    "also refuses a negative version.",
    tags=[Tag.WRONG_VERSION],
)
VERSION_ABOVE_MAIN = Code(
    "version-above-main",
    "error",
    "A file's `version` is higher than the first version that containerd read, usually the main file's. "
    "containerd 2.3.0 to 2.3.4 refuse such a file.",
    tags=[Tag.WRONG_VERSION],
)
SHORT_PLUGIN_NAME = Code(
    "short-plugin-name",
    "error",
    "A plugin is named by a short name, such as `cri`. Config version 2 and later need the full name, "
    "such as `io.containerd.grpc.v1.cri`.",
    tags=[Tag.WRONG_VERSION],
)


class Versions:
    """Tracks the config version through one load, file by file, and runs the migrations when they are due."""

    def __init__(self, release: Release, record: Record) -> None:
        self._release = release
        self._record = record
        self._first: Traced | None = None
        self.merged = release.starting_version
        self.decided_by: Traced | None = None  # the line that set `merged`
        self.declared: dict[str, Traced] = {}  # file name -> its `version`, unless that is 0

    def deciding_line(self, traced: Traced) -> Traced | None:
        """The `version` line that decides whether a value is migrated, and under which name it is read."""
        has_short_name = traced.path[:1] == ("plugins",) and "." not in str(traced.path[1:2])
        is_per_file = self._release.migrates == "each-file" or (
            has_short_name and self._release.migrates != "never"
        )
        return (self.declared.get(traced.source.name) if is_per_file else None) or self.decided_by

    def before_merging(self, tree: Traced) -> None:
        """Note one decoded file's version, and migrate the file if this release migrates each file."""
        traced = tree.value.get("version")
        version = traced.value if traced else 0
        release = self._release
        if version < 0 and release.migrates == "each-file":
            self._refuse_version(traced)  # containerd looks for a step that it lacks, and panics
            return
        if version:
            self.declared[tree.source.name] = traced
            self._first = self._first or traced
        if release.migrates == "never" or version < 0 or self.merged < 0:
            pass  # a file is migrated up to the merged version, so a negative version migrates nothing
        elif release.refuses_version_above_first and self._first and version > self._first.value:
            self._refuse_version_above_first(traced, self._first)
        elif version < (self.merged if release.migrates == "each-file" else 2):
            self._migrate_file(tree, version)
            return
        if version:
            self.merged, self.decided_by = version, traced

    def _migrate_file(self, tree: Traced, version: int) -> None:
        if self.decided_by and self.merged > self._release.highest_version:
            self._refuse_version(self.decided_by)  # containerd looks for a step that it lacks, and panics
        migration = Migration(tree, self._record, self._release)
        if self._release.migrates == "after-merging":
            migration.lengthen_names()
            return
        for step in range(version, self._release.highest_version):
            if step == 1:
                migration.lengthen_names()
            elif step == 3:
                migration.migrate_servers()
            migration.migrate_plugins()

    def after_merging(self, tree: Traced) -> None:
        """Refuse what the merged version forbids, and run the migration that follows the merge."""
        release = self._release
        is_too_high = self.merged > release.highest_version and release.refuses_unknown_version
        # `config dump` accepts a negative version, but the daemon panics (`New` in server.go).
        is_too_low = self.merged < 0 and release.migrates != "never"
        if self.decided_by and (is_too_high or is_too_low):
            self._refuse_version(self.decided_by)
            return
        if self.merged >= 2 or release.migrates != "never":
            self._refuse_short_names(tree)
        if self.merged == 1 and release.migrates != "never":  # after a negative version, no file was migrated
            Migration(tree, self._record, release).lengthen_names()
            self.merged = 2
        if release.migrates == "after-merging" and self.merged < release.highest_version:
            Migration(tree, self._record, self._release).migrate_plugins(listed(tree, "disabled_plugins"))

    def _refuse_version(self, traced: Traced) -> None:
        highest = self._release.highest_version
        why = f"the highest is {highest}"
        help = f"use a newer containerd, or run `confmerge migrate --to-version {highest}`"
        if traced.value < 0:
            why = "a negative one makes containerd panic"
            help = f"write the version that this file's names are from, 1 to {highest}"
        message = f"config version {traced.value} is not supported; {why}"
        self._record.fault(ConfigError(message, traced.origin, code=UNSUPPORTED_VERSION, help=help))

    def _refuse_version_above_first(self, traced: Traced, first: Traced) -> None:
        self._record.fault(
            ConfigError(
                f"version {traced.value} is above the version {first.value} at {first.origin.short}, "
                "which this release refuses",
                traced.origin,
                code=VERSION_ABOVE_MAIN,
                help=f"run `confmerge migrate --to-version {traced.value}` to give all files one version",
                related=[Related(first.origin, "the first version that containerd sees")],
            )
        )

    def _refuse_short_names(self, tree: Traced) -> None:
        lists = filter(None, map(tree.find, PLUGIN_LISTS))
        names = [(item.value, item) for items in lists for item in items.value]
        if self._release.checks_table_names and (plugins := tree.find("plugins")):
            names += plugins.value.items()
        for name, traced in names:
            if not re.match(self._release.plugin_name_pattern, name):
                help = f'write "{long_name(name)}"' if "." not in name else "write io.containerd.TYPE.vN.NAME"
                related = [Related(self.decided_by.origin, "sets the version")] if self.decided_by else []
                self._record.fault(
                    ConfigError(
                        f'"{name}" is not a full plugin name, which config version 2 and later need',
                        traced.origin,
                        code=SHORT_PLUGIN_NAME,
                        help="put the plugin's name in quotes" if name == "io" else help,
                        related=related,
                    )
                )


def listed(tree: Traced, key: str) -> dict[str, Traced]:
    """Map each name in `disabled_plugins` or `required_plugins` to its traced item."""
    items = tree.find(key)
    return {item.value: item for item in items.value} if items else {}
