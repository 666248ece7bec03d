"""Config versions: what each file declares, what they add up to, and when migrations run."""

import re

from ..errors import ConfigError, Related
from ..record import Record
from ..tree import Node
from .migrations import Migration
from .names import PLUGIN_LISTS, long_name
from .releases import Release


class Versions:
    """Follows one load, file by file."""

    def __init__(self, release: Release, record: Record) -> None:
        self._release = release
        self._record = record
        self._first: Node | None = None
        self.merged = release.starting_version
        self.decided_by: Node | None = None  # the line that set `merged`
        self.declared: dict[str, Node] = {}  # file name -> its `version`, unless that is 0

    def deciding_line(self, node: Node) -> Node | None:
        """The `version` that decides whether a value is migrated, and which of its names is read."""
        has_short_name = node.path[:1] == ("plugins",) and "." not in str(node.path[1:2])
        is_per_file = self._release.migrates == "each-file" or (
            has_short_name and self._release.migrates != "never"
        )
        return (self.declared.get(node.source.name) if is_per_file else None) or self.decided_by

    def before_merging(self, tree: Node) -> None:
        """Take in one decoded file, and migrate it if this release does so per file."""
        node = tree.value.get("version")
        version = node.value if node else 0
        if version:
            self.declared[tree.source.name] = node
            self._first = self._first or node
        release = self._release
        if release.migrates == "never":
            pass
        elif version < 0:
            self._refuse_version(node)
        elif release.refuses_version_above_first and self._first and version > self._first.value:
            self._refuse_rise(node, self._first)
        elif version < (self.merged if release.migrates == "each-file" else 2):
            self._migrate_file(tree, version)
            return
        if version:
            self.merged, self.decided_by = version, node

    def _migrate_file(self, tree: Node, version: int) -> None:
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

    def after_merging(self, tree: Node) -> None:
        """Refuse what the merged version forbids, and run the migration that waits for the last file."""
        release = self._release
        if self.decided_by and self.merged > release.highest_version and release.refuses_unknown_version:
            self._refuse_version(self.decided_by)
            return
        if self.merged >= 2:
            self._refuse_short_names(tree)
        if release.migrates == "after-merging" and self.merged < release.highest_version:
            Migration(tree, self._record, self._release).migrate_plugins(listed(tree, "disabled_plugins"))

    def _refuse_version(self, node: Node) -> None:
        highest = self._release.highest_version
        self._record.fault(
            ConfigError(
                f"config version {node.value} is not supported; the highest is {highest}",
                node.origin,
                code="unsupported-version",
                help=f"use a newer containerd, or `confmerge migrate --to-version {highest}`",
            )
        )

    def _refuse_rise(self, node: Node, first: Node) -> None:
        self._record.fault(
            ConfigError(
                f"version {node.value} is above the version {first.value} at {first.origin.short}, "
                "which this release refuses",
                node.origin,
                code="version-above-main",
                help=f"give all files one version with `confmerge migrate --to-version {node.value}`",
                related=[Related(first.origin, "the first version that containerd sees")],
            )
        )

    def _refuse_short_names(self, tree: Node) -> None:
        names = [
            (item.value, item) for key in PLUGIN_LISTS if (items := tree.find(key)) for item in items.value
        ]
        if self._release.checks_table_names and (plugins := tree.find("plugins")):
            names += plugins.value.items()
        for name, node in names:
            if not re.match(self._release.plugin_name_pattern, name):
                help = f'write "{long_name(name)}"' if "." not in name else "write io.containerd.TYPE.vN.NAME"
                self._record.fault(
                    ConfigError(
                        f'"{name}" is not a full plugin name, which config version 2 and later need',
                        node.origin,
                        code="short-plugin-name",
                        help="put the plugin's name in quotes" if name == "io" else help,
                        related=[Related(by.origin, "sets the version") for by in [self.decided_by] if by],
                    )
                )


def listed(tree: Node, key: str) -> dict[str, Node]:
    """The names in `disabled_plugins` or `required_plugins`, each with its item."""
    items = tree.find(key)
    return {item.value: item for item in items.value} if items else {}
