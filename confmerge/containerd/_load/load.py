"""Load a tree as one release does: read, decode, migrate, merge, migrate, decode."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from ..._formats.toml import TomlSource
from ..._host.checkout import Rendered, files_for, warn_of_unread
from ..._host.files import Files, StrPath
from ..._load.config import Config
from ..._load.imports import ImportWalk
from ..._model.keys import Key
from ..._model.merge import Layers
from ..._model.policies import Policy
from ..._model.record import Record
from ..._model.rules import Rule, Rules
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .._facts.plugins import CRI, IMAGES, PLUGIN_LISTS, PROXY_PLUGIN_TYPES, RUNTIME, short_name
from .._facts.releases import Release
from .._facts.renames import Spelling
from .._facts.schema import Build
from .._node.builds import build_for
from .decoder import Decoder
from .defaults import Resolver
from .syntax import refused_syntax
from .versions import Versions, listed


def load(
    path: StrPath,
    release: StrPath,
    *,
    root: StrPath | None = None,
    defaults: bool = False,
    distro: str | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> Config:
    """What a containerd release makes of a main file and its imports.

    With `defaults`, the result is that of `containerd config dump`. Without, it holds what the
    files set and the release applies. What the daemon would refuse raises `ConfigError`.

    `release` may be `"auto"` or a binary's path, which is then run. `distro` brings the plugins
    that a distribution's build adds, for a file that is not in its usual place.
    `node_path` and `rendered` are as for `confmerge.load`.

    >>> load("config.toml", "2.1").value('plugins."io.containerd.cri.v1.runtime".enable_selinux')
    True
    """
    files = files_for(path, root, node_path, rendered)
    main = files.main_name(path)
    prediction = Prediction(files, main, build_for(release, files, main, distro)).accepted()
    warn_of_unread(files)
    return prediction.printed if defaults else prediction.applied


class Prediction:
    """One release's load of one tree. It goes on past faults, which are in `record`."""

    def __init__(self, files: Files, main: str, build: Build) -> None:
        self.files = files
        self.main = main
        self.build = build
        self.release = release = build.release
        self.record = Record()
        self.is_misread = False  # `imports` or `version` has the wrong type, so the result is unreliable
        self.versions = Versions(release, self.record)
        self._decoder = Decoder(build, self.record, self.versions.deciding_line)
        self.schema = self._decoder.schema
        self.spell = self._decoder.spell
        self.spelling = self._decoder.spelling

        walk = ImportWalk(
            files, self.record, globs_from_working_directory=release.globs_from_working_directory
        )
        walk.add(main)
        self._rules = _rules(release)
        layers = Layers(self._rules, self.record)
        if release.drops_repeated_names:
            # Start from empty lists, so that a name that the first file repeats is dropped too.
            layers.add(trace({name: [] for name in PLUGIN_LISTS}, BUILT_IN))
        for tree in walk.trees(self._decode_file):
            self.versions.before_merging(tree)
            layers.add(tree)
        self.merged = layers.tree  # migrated, but with plugin tables as they were written
        self.versions.after_merging(self.merged)
        self.disabled = listed(self.merged, "disabled_plugins")
        self._resolver = Resolver(release, self.record, self._decoder, self.versions.merged)
        self.tree = self._resolver.resolve(self.merged)

    def accepted(self) -> Prediction:
        """This prediction, unless the release refuses the tree."""
        self.record.raise_first_fault()
        return self

    def after(self, changes: Mapping[str, bytes | None]) -> Prediction:
        """The same release's load, once these files are written. None deletes."""
        return Prediction(self.files.with_changes(changes), self.main, self.build)

    def find(self, *key: str | int) -> Traced | None:
        """What is in effect at a key of any spelling."""
        return self.effect.find(*self.spell(key))

    @cached_property
    def plugin_names(self) -> set[str]:
        """The names that count in `disabled_plugins` and `required_plugins`."""
        names = set(self.schema.fields["plugins"].fields)
        for name, proxy in self.tree.value["proxy_plugins"].value.items():
            written = proxy.value["type"].value
            names.add(f"{PROXY_PLUGIN_TYPES.get(written, written)}.{name}")
        return set(map(short_name, names)) if self.versions.merged == 1 else names

    def misnames_plugin(self, name: str) -> str | None:
        """The right name, if this is one that the plugin has only in another config version."""
        right = Spelling(1 if self.versions.merged == 1 else self.release.highest_version).plugin(name)
        return right if name not in self.plugin_names and right in self.plugin_names else None

    @cached_property
    def cri_disabled_by(self) -> Traced | None:
        names = ["cri"] if self.versions.merged == 1 else [CRI, RUNTIME, IMAGES]
        return next(
            (self.disabled[name] for name in names if name in self.disabled.keys() & self.plugin_names), None
        )

    @cached_property
    def dump(self) -> Config:
        return self.config(self.tree)

    @cached_property
    def printed(self) -> Config:
        """The dump without the empty tables that containerd does not print."""
        return self.config(self._resolver.as_printed(self.tree))

    @cached_property
    def effect(self) -> Traced:
        """The dump without the tables that nothing reads."""
        return self._resolver.without_unread(self.tree)

    @cached_property
    def applied(self) -> Config:
        return self.config(self._resolver.without_defaults(self.effect))

    def config(self, part: Traced) -> Config:
        """A `Config` that shows a part of the tree, and whose `explain` still knows all of it."""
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
            steering = {source.origin(key) for key in source.spans if key[0] in ("imports", "version")}
            self.is_misread |= any(fault.origin in steering for fault in new)
        return decoded


def _fold_options(key: Key) -> Key:
    """runc takes its options in any letter case, but a dump shows them as written."""
    return tuple(
        part.lower() if key[depth - 1 : depth] == ("options",) and isinstance(part, str) else part
        for depth, part in enumerate(key)
    )


def _rules(release: Release) -> Rules:
    rules: dict[str, Rule] = {}
    if not release.merges_plugin_tables:
        rules["plugins.*"] = "replace"
    if not release.drops_repeated_names:
        rules |= dict.fromkeys(PLUGIN_LISTS, "append")
    return Rules(rules, base=Rules.default())
