"""Load a tree as one release does: read, decode, migrate, merge, migrate, decode."""

from collections.abc import Mapping
from functools import cached_property

from ..collector import collector_paused
from ..config import Config
from ..errors import ConfigError, Origin
from ..files import Files, StrPath
from ..imports import ImportWalk
from ..keys import Key
from ..merging import Layers
from ..record import Record
from ..rules import Rules, Strategy
from ..sources import BUILT_IN, TomlSource
from ..tree import Node, trace
from .decoding import Decoder
from .names import CRI, IMAGES, PLUGIN_LISTS, PROXY_PLUGIN_TYPES, RUNTIME, short_name
from .releases import Release, parse_release
from .resolving import Resolver
from .spelling import Spelling
from .versions import Versions, listed


def load(path: StrPath, release: str, *, root: StrPath | None = None, defaults: bool = False) -> Config:
    """What a containerd release makes of a main file and its imports.

    With `defaults`, the result is that of `containerd config dump`. Without, it holds what the
    files set and the release applies. What the daemon would refuse raises `ConfigError`.
    """
    files = Files(root)
    prediction = Prediction(files, files.main_name(path), parse_release(release)).accepted()
    return prediction.printed if defaults else prediction.applied


class Prediction:
    """One release's load of one tree. It goes on past faults, which are in `record`."""

    @collector_paused()
    def __init__(self, files: Files, main: str, release: Release) -> None:
        self.files = files
        self.main = main
        self.release = release
        self.record = Record()
        self.is_misread = False  # `imports` or `version` has the wrong type, so the rest is anyone's guess
        self.versions = Versions(release, self.record)
        self._decoder = Decoder(release, self.record, self.versions.deciding_line)
        self.schema = self._decoder.schema
        self.spell = self._decoder.spell
        self.spelling = self._decoder.spelling

        walk = ImportWalk(
            files, self.record, globs_from_working_directory=release.globs_from_working_directory
        )
        walk.add(main)
        layers = Layers(_rules(release), self.record)
        if release.drops_repeated_names:
            # With lists to merge into, the first file's repeats go too.
            layers.add(trace({name: [] for name in PLUGIN_LISTS}, BUILT_IN))
        for tree in walk.trees(self._decode_file):
            self.versions.before_merging(tree)
            layers.add(tree)
        self.merged = layers.tree  # migrated, but with plugin tables as they were written
        self.versions.after_merging(self.merged)
        self.disabled = listed(self.merged, "disabled_plugins")
        self._resolver = Resolver(release, self.record, self._decoder, self.versions.merged)
        self.tree = self._resolver.resolve(self.merged)

    def accepted(self) -> "Prediction":
        """This prediction, unless the release refuses the tree."""
        self.record.raise_first_fault()
        return self

    def after(self, changes: Mapping[str, bytes | None]) -> "Prediction":
        """The same release's load, once these files are written. None deletes."""
        return Prediction(self.files.with_changes(changes), self.main, self.release)

    def find(self, *key: str | int) -> Node | None:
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
    def cri_disabled_by(self) -> Node | None:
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
    def effect(self) -> Node:
        """The dump without the tables that nothing reads."""
        return self._resolver.without_unread(self.tree)

    @cached_property
    def applied(self) -> Config:
        return self.config(self._resolver.without_defaults(self.effect))

    def config(self, part: Node) -> Config:
        """A part of the tree, which explains itself from the whole."""
        return Config(part, self.record, spell=self.spell, fold=_fold_options, with_defaults=self.tree)

    def _decode_file(self, source: TomlSource, tree: Node) -> Node:
        if source.has_bom and not self.release.accepts_bom:
            message = "the file starts with a byte order mark, which this release refuses"
            help = 'save it as "UTF-8", not as "UTF-8 with BOM"'
            self.record.fault(
                ConfigError(message, Origin(source.name, 1, 1), code="byte-order-mark", help=help)
            )
        accepted = self.release.accepted_toml_1_1
        if "all" not in accepted and not source.faults:
            for feature, offset in [use for use in source.toml_1_1 if use[0] not in accepted][:1]:
                message = f"{feature} is TOML 1.1, which this release refuses"
                help = (
                    "write TOML 1.0: inline tables on one line without a last comma, \\u escapes, full times"
                )
                self.record.fault(ConfigError(message, source.origin_at(offset), code="toml-1-1", help=help))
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
    rules: dict[str, Strategy] = {}
    if not release.merges_plugin_tables:
        rules["plugins.*"] = "replace"
    if not release.drops_repeated_names:
        rules |= dict.fromkeys(PLUGIN_LISTS, "append")
    return Rules(rules, base=Rules.default())
