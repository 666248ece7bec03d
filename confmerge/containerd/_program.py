"""containerd as a `Program`.

`dump` of a named file needs no release's schema, no systemd and no writer, and its time is mostly imports.
So each method imports the part that only its command needs.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .. import containerd
from .._host.checkout import files_for
from .._host.files import Files, is_stream, naming_failures
from .._load.config import Config, home_of
from .._model.errors import ArgumentError, ConfigError
from .._model.keys import Key, KeyLike
from .._program import Program, json_value
from ._facts.generated import GENERATED_FILE, is_generated
from ._facts.plugins import DEFAULT_MAIN
from ._older_merge import has_relative_glob, may_be_for_1x, splits_a_plugin

if TYPE_CHECKING:
    from .._checks.check import Check
    from .._checks.findings import Finding
    from .._load.changes import Change
    from .._load.explanation import Explanation
    from .._load.key_search import Names
    from .._writes.writer import Writer
    from ._edits.node import NodeOfAnyRelease
    from ._facts.releases import Release
    from ._facts.schema import Build
    from ._node.discovery import Launch

_NAME_THE_RELEASE = (
    "add --containerd auto, or the Node's containerRuntimeVersion; or set CONFMERGE_CONTAINERD"
)


class ContainerdProgram(Program):
    options = (
        *("--as", "--stdin-filename", "--distro", "--defaults", "--inherit", "--until-reboot"),
        *("--containerd", "--from", "--to", "--upgrade-to"),
    )

    @cached_property
    def main_file(self) -> str:
        """The main file that the request names, or else the file that the node starts containerd with."""
        return self._launch.main if self.request.config is None else self.request.config

    @cached_property
    def _launch(self) -> Launch:
        from ._node.discovery import find_main

        return find_main(Files(self.request.root), self.request.distro)

    @cached_property
    def _installed_build(self) -> Build | None:
        """The build that reads the main file on this node, found as `set` finds it. None if not known."""
        from ._node.release import installed_build, launch_with_main

        request, files = self.request, Files(self.request.root)
        main = files.main_name(self.main_file)
        if request.node_path is not None or is_stream(main):
            return None
        with suppress(OSError, ConfigError):  # the rest of the node must not keep a file from being read
            launch = self._launch if request.config is None else launch_with_main(files, main)
            return installed_build(files, launch).build if launch else None
        return None

    @property
    def _installed_release(self) -> Release | None:
        return self._installed_build.release if self._installed_build else None

    def resolve(self, image: str) -> containerd.Pull:
        """Where a pull goes, on the named release or else on the node's own."""
        from ._resolve import pull_on

        request, main = self.request, self.main_file
        if request.release:
            return containerd.resolve_image(image, main, request.release, **request.view)
        if not self._installed_build:
            message = "where a pull goes depends on the containerd release, which is not known here"
            raise ArgumentError(message, help=_NAME_THE_RELEASE)
        files = files_for(main, **request.view)
        with naming_failures(request.root, files.main_name(main)):
            return pull_on(self._installed_build, image, files, files.main_name(main))

    @cached_property
    def node(self) -> containerd.Node:
        """The node to change."""
        request = self.request
        if not (release := self._release_for_refusal() or request.release):
            raise ArgumentError("changing a node needs its containerd release", help=_NAME_THE_RELEASE)
        return containerd.Node(
            release,
            request.root,
            config=request.config,
            distro=request.distro,
            lock_timeout=request.lock_timeout,
            until_reboot=request.until_reboot,
        )

    def _release_for_refusal(self) -> str | None:
        """Any release, on a node that has another runtime and no containerd whose release could be asked for.

        Each change is refused there, with the text for that runtime.
        """
        from ._edits.other_runtimes import other_runtime
        from ._facts.key_history import RECORDED_RELEASES

        request = self.request
        if request.config is not None or request.release not in (None, "auto"):
            return None
        is_unused = not Files(request.root).exists(self.main_file) and other_runtime(request.root)
        return RECORDED_RELEASES[-1].name if is_unused else None

    def _node_for_keys(self) -> containerd.Node | NodeOfAnyRelease:
        """The node for `set` and `unset`, which can do without a named release."""
        from ._edits.node import NodeOfAnyRelease

        request = self.request
        return (
            self.node if request.release else NodeOfAnyRelease(request.root, request.config, request.distro)
        )

    def load(self) -> Config:
        request, main = self.request, self.main_file
        if request.release is not None:
            return containerd.load(
                main, request.release, defaults=request.defaults, distro=request.distro, **request.view
            )
        if request.defaults:
            raise ArgumentError("--defaults needs a release", help="add --containerd RELEASE, or auto")
        from .._load import plain

        return plain.load(main, **request.view)

    def load_to_show(self) -> Config:
        """Without a release, merge as the node's own does. It is looked for only if 1.x would differ."""
        config = super().load_to_show()
        if self.request.release is not None or not may_be_for_1x(config):
            return config
        # Most copies in repositories have a relative glob, and no node to ask.
        is_on_node = self.request.config in (None, DEFAULT_MAIN) or self.request.root is not None
        if splits_a_plugin(config) or (is_on_node and has_relative_glob(config)):
            release = self._installed_release
            if release and not release.merges_plugin_tables:
                return self._merged_by(release)
        return config

    def load_alike(self, sides: Sequence[ContainerdProgram]) -> list[Config]:
        """If one of the trees is that of a node with containerd 1.x, merge them all as it does."""
        configs = super().load_alike(sides)
        if not (all(map(may_be_for_1x, configs)) and any(map(splits_a_plugin, configs))):
            return configs
        release = next(filter(None, (side._installed_release for side in sides)), None)
        if not release:
            for side, config in zip(sides, configs):
                for note in side.key_notes(config, ()):
                    warnings.warn(note, stacklevel=2)
        elif not release.merges_plugin_tables and not any(is_stream(config.files[0]) for config in configs):
            return [side._merged_by(release) for side in sides]
        return configs

    def _merged_by(self, release: Release) -> Config:
        from ._older_answer import merged_by

        files = files_for(self.main_file, **self.request.view)
        return merged_by(release, files, files.main_name(self.main_file))

    def key_names(self, config: Config) -> Names:
        """A key may be asked for by its name in any config version."""
        from .._load.key_search import only_name
        from ._facts.key_history import in_each_spelling
        from ._facts.renames import Spelling

        version = config.get("version")
        if self.request.release or version not in (3, 4):
            return in_each_spelling

        def names(key: Key, value: Any) -> Mapping[Key, Any]:
            # A merge without a release leaves a key under an older version's plugin name. No release reads
            # the key there, so it must not answer for the key that replaced it.
            is_read = Spelling(version).key(key)[:2] == key[:2]
            return in_each_spelling(key, value) if is_read else only_name(key, value)

        return names

    def is_full_key(self, key: Key) -> bool:
        from ._facts.key_history import releases_with

        return bool(releases_with(key[:1]))

    def key_notes(self, config: Config, key: KeyLike) -> list[str]:
        """Without a release, say if 1.x loses the value. Only plugins' tables merge differently there."""
        if self.request.release is not None:
            return []
        home, main = home_of(config, key), config.files[0]
        is_at_risk = home[0] == "plugins" if home else may_be_for_1x(config) and splits_a_plugin(config)
        if not is_at_risk or is_stream(main):
            return []
        from ._older_answer import older_answer

        note = older_answer(config, files_for(main, **self.request.view), main, home)
        if not note or (self._installed_release and self._installed_release.merges_plugin_tables):
            return []
        return [note]

    def explanation_notes(self, explanation: Explanation) -> list[str]:
        notes = []
        if any(is_generated(entry.file) for part in [explanation, *explanation.keys] for entry in part):
            notes.append(
                f"{GENERATED_FILE} is a copy of the other files; after editing one, run `confmerge sync`"
            )
        if self.request.release and explanation.key == "version":
            notes.append(
                "like a dump, the result has the release's highest version, whichever the files load as"
            )
        return notes

    def checks(self) -> Sequence[Check[Any]]:
        from .._checks.check import all_checks
        from ._checks.modules import CHECKS, upgrade_checks

        return [*all_checks(CHECKS), *upgrade_checks()]

    def check(self, ignore: Iterable[str], show_secrets: bool) -> list[Finding]:
        from .._model.upgrades import upgrade_of

        request = self.request
        return containerd.check(
            self.main_file,
            request.releases,
            ignore=ignore,
            show_secrets=show_secrets,
            upgrade_to=upgrade_of("containerd", request.upgrade_to),
            distro=request.distro,
            **request.view,
        )

    def trees_holding(self, changed: Sequence[str]) -> Mapping[str | None, str | None]:
        from .._host.git import deleted_files
        from ._checks.changed_files import trees_of, trees_under

        root, node_path = self.request.root, self.request.node_path
        if root and node_path is None:
            return dict.fromkeys(trees_under(root, changed))
        return dict(trees_of(changed, deleted_files(), node_path).items())

    def diff(self, other: str | None) -> list[Change]:
        """Compare two releases on one tree or on two, or else two trees with no release in mind."""
        request, main = self.request, self.main_file
        old, new = request.from_release or request.release, request.to_release or request.release
        names_releases = request.from_release or request.to_release
        if old and new and (names_releases or other):
            return containerd.diff(main, old, new, to_path=other, **request.view)
        if other and not names_releases:
            without_release = self.for_request(request._replace(config=main, release=None))
            return Program.diff(without_release, other)
        raise ArgumentError(
            "diff needs two releases or two trees", help="give --from and --to, or two main files"
        )

    def setting(self, key: str, value: str, is_json: bool) -> Writer:
        from ._edits.node import setting

        return setting(
            self._node_for_keys(), key, json_value(value) if is_json else value, is_text=not is_json
        )

    def unsetting(self, key: str) -> Writer:
        from ._edits.node import unsetting

        return unsetting(self._node_for_keys(), key)

    def installing(self, name: str, fragment: str) -> Writer:
        from ._edits.node import installing

        return installing(self.node, name, fragment, self.request.inherit)

    def removing(self, name: str, force: bool) -> Writer:
        from ._edits.node import removing

        return removing(self.node, name, force)
