"""Load a tree as one release does: read, decode, migrate, merge, migrate, decode."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from ..._distros.owners import owner_of
from ..._formats.toml import TomlSource
from ..._host.files import Files
from ..._load.config import Config
from ..._load.imports import ImportWalk
from ..._load.load import Load, Setting
from ..._model.errors import Origin
from ..._model.keepers import Keeper
from ..._model.keys import Key
from ..._model.merge import Layers
from ..._model.policies import Policy
from ..._model.record import Record
from ..._model.rules import DEFAULT_RULES, Rule, RuleSet
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .._facts.distros import distro_owning, how_to_change
from .._facts.plugins import CRI, IMAGES, PLUGIN_LISTS, PROXY_PLUGIN_TYPES, RUNTIME, short_name
from .._facts.releases import Release
from .._facts.renames import Spelling
from .._facts.schema import Build
from .by_hand import without_migration
from .decoder import Decoder
from .defaults import Resolver
from .originals import unedited_originals
from .settings import canonical_settings
from .syntax import refused_syntax
from .versions import Versions, listed

_KEPT_LOADS = 4  # how many results of `after` a load keeps


class ContainerdLoad(Load):
    """One release's load of one tree of files.

    | View | Holds |
    |---|---|
    | `before_defaults` | The files merged and migrated, with plugin tables as they were written |
    | `tree`, `config` | The same, decoded and laid over the release's defaults |
    | `in_effect` | `tree` without the tables that no plugin reads |
    | `without_defaults` | What the files set, of `in_effect` |
    | `as_dumped` | `tree` as `containerd config dump` prints it |

    With `imported`, exactly those files follow the main file, and no file's `imports` are followed.
    """

    name = "containerd"

    def __init__(self, files: Files, main: str, build: Build, imported: Sequence[str] | None = None) -> None:
        self.files = files
        self.main = main
        self.build = build
        self.release = release = build.release
        self.record = Record()
        self._later: dict[frozenset[tuple[str, bytes | None]], ContainerdLoad] = {}
        self.is_misread = False  # true if `imports` or `version` has a wrong type: the load is unreliable
        self.versions = Versions(release, self.record)
        self._decoder = Decoder(build, self.record, self.versions.deciding_line)
        self.schema = self._decoder.schema
        self.spell = self._decoder.spell
        self.spelling = self._decoder.spelling

        walk = ImportWalk(
            files, self.record, globs_from_working_directory=release.globs_from_working_directory
        )
        for name in [main, *(imported or ())]:
            walk.add(name)
        self._rules = rules_of(release)
        layers = Layers(self._rules, self.record)
        if release.drops_repeated_names:
            # Start from empty lists, so that a name that the first file repeats is dropped too.
            layers.add(trace({name: [] for name in PLUGIN_LISTS}, BUILT_IN))
        for tree in walk.trees(self._decode_file if imported is None else self._decode_without_imports):
            self.versions.before_merging(tree)
            layers.add(tree)
        self.before_defaults = layers.tree
        self.versions.after_merging(self.before_defaults)
        self.disabled = listed(self.before_defaults, "disabled_plugins")
        self._resolver = Resolver(release, self.record, self._decoder, self.versions.merged)
        self.tree = self._resolver.resolve(self.before_defaults)

    def accepted(self) -> ContainerdLoad:
        """Return this load, or raise the first fault for which the release refuses the files."""
        self.record.raise_first_fault()
        return self

    def after(self, changes: Mapping[str, bytes | None]) -> ContainerdLoad:
        """Load the files again with `changes`. Deleting the main file leaves containerd on its defaults."""
        if not changes:
            return ContainerdLoad(self.files, self.main, self.build)
        # A planner and the proof ask for the same few loads again and again, so the latest are kept.
        key = frozenset(changes.items())
        later = self._later.pop(key) if key in self._later else self._load_with(changes)
        self._later[key] = later
        if len(self._later) > _KEPT_LOADS:
            del self._later[next(iter(self._later))]
        return later

    def _load_with(self, changes: Mapping[str, bytes | None]) -> ContainerdLoad:
        main = self.files.real(self.main)
        with_stand_in = {
            path: blank_main(self.build) if content is None and self.files.entry(path) == main else content
            for path, content in changes.items()
        }
        return ContainerdLoad(self.files.with_changes(with_stand_in), self.main, self.build)

    def settings(self) -> Mapping[Key, Setting]:
        """Every setting in effect, defaults included, under keys that are spelt alike for all releases."""
        return self._settings

    @cached_property
    def _settings(self) -> dict[Key, Setting]:
        return canonical_settings(self.in_effect, self.release, self.misnames_plugin)

    def keeper_of(self, path: str) -> Keeper | None:
        """The distribution that writes a file anew, with the input that it writes the file from."""
        if not (owner := owner_of(self.files, path)):
            return None
        distro = owner.distro
        if os.path.basename(path) == "hosts.toml":
            return owner.keeper(distro.inputs.mirror)
        keeper = owner.keeper(distro.inputs.containerd)
        if not distro.main:
            return keeper
        return keeper._replace(advice=how_to_change(distro, self.files, self.release))

    def followable(self, help: str, path: str) -> str:
        return super().followable(without_migration(help) if self._is_main_kept else help, path)

    @cached_property
    def _is_main_kept(self) -> bool:
        return bool(self.keeper_of(self.main) or distro_owning(self.files, self.main))

    def editable(self, origin: Origin) -> Origin:
        """Map a line of the generated file to the line that it was copied from. Other lines stay."""
        return self._original_of(origin)

    @cached_property
    def _original_of(self) -> Callable[[Origin], Origin]:
        return unedited_originals(self.record.sources)

    @cached_property
    def drop_in_names(self) -> Mapping[str, str]:
        return {path: os.path.basename(path) for glob in self.record.globs for path in glob.matches}

    @property
    def release_name(self) -> str:
        return self.release.name

    def find(self, *key: str | int) -> Traced | None:
        """The value in effect at a key, which may be spelt for any config version."""
        return self.in_effect.find(*self.spell(key))

    @cached_property
    def plugin_names(self) -> set[str]:
        """The names that refer to a plugin when listed in `disabled_plugins` or `required_plugins`."""
        names = set(self.schema.fields["plugins"].fields)
        for name, proxy in self.tree.value["proxy_plugins"].value.items():
            written = proxy.value["type"].value
            names.add(f"{PROXY_PLUGIN_TYPES.get(written, written)}.{name}")
        return set(map(short_name, names)) if self.versions.merged == 1 else names

    def misnames_plugin(self, name: str) -> str | None:
        """If `name` is a plugin's name only in another config version, return the name to use instead."""
        right = Spelling(1 if self.versions.merged == 1 else self.release.highest_version).plugin(name)
        return right if name not in self.plugin_names and right in self.plugin_names else None

    @cached_property
    def cri_disabled_by(self) -> Traced | None:
        """The item of `disabled_plugins` that turns CRI off, if any."""
        names = ["cri"] if self.versions.merged == 1 else [CRI, RUNTIME, IMAGES]
        for name in names:
            if name in self.disabled and name in self.plugin_names:
                return self.disabled[name]
        return None

    @cached_property
    def config(self) -> Config:
        return self.view_of(self.tree)

    @cached_property
    def as_dumped(self) -> Config:
        return self.view_of(self._resolver.as_printed(self.tree))

    @cached_property
    def in_effect(self) -> Traced:
        return self._resolver.without_unread(self.tree)

    @cached_property
    def without_defaults(self) -> Config:
        return self.view_of(self._resolver.without_defaults(self.in_effect))

    def view_of(self, part: Traced) -> Config:
        """A `Config` that shows only `part`, but whose `explain` still knows the whole tree."""
        return Config(
            part,
            self.record,
            spell=self.spell,
            fold=_fold_options,
            with_defaults=self.tree,
            policies=[Policy(part, self._rules)],
        )

    def _decode_file(self, source: TomlSource, tree: Traced) -> Traced:
        for fault in refused_syntax(source, self.release):
            self.record.fault(fault)
        faults = len(self.record.faults)
        decoded = self._decoder.file(tree)
        if new := self.record.faults[faults:]:
            imports_and_version = {
                source.origin(key) for key in source.spans if key[0] in ("imports", "version")
            }
            self.is_misread |= any(fault.origin in imports_and_version for fault in new)
        return decoded

    def _decode_without_imports(self, source: TomlSource, tree: Traced) -> Traced:
        decoded = self._decode_file(source, tree)
        decoded.value.pop("imports", None)
        return decoded


def _fold_options(key: Key) -> Key:
    """Put the name of a runtime option in lower case, so that keys can be compared.

    runc takes its options in any letter case, but a dump shows them as they were written.
    """
    return tuple(
        part.lower() if key[depth - 1 : depth] == ("options",) and isinstance(part, str) else part
        for depth, part in enumerate(key)
    )


def rules_of(release: Release) -> RuleSet:
    """The rules by which a release merges its files."""
    rules: dict[str, Rule] = {}
    if not release.merges_plugin_tables:
        rules["plugins.*"] = "replace"
    if not release.drops_repeated_names:
        rules |= dict.fromkeys(PLUGIN_LISTS, "append")
    return RuleSet(rules, base=DEFAULT_RULES)


def blank_main(build: Build) -> bytes:
    """The content of a main file that acts like a missing one, and leaves containerd on its defaults."""
    return b"version = %d\n" % build.release.highest_version


def load_of_node(files: Files, main: str, build: Build, *, has_main: bool) -> ContainerdLoad:
    """The load of a daemon that starts now, on a node that may have no main file."""
    return ContainerdLoad(files if has_main else files.with_changes({main: blank_main(build)}), main, build)
