"""Rewrite each file of a config in one config version, and add the lines that the new names need."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ...._checks.findings import Finding, with_source_lines
from ...._formats.documents import BYTE_ORDER_MARK
from ...._formats.toml import TomlSource
from ...._host.writing import Write, changes_of
from ...._load.changes import differing
from ...._model.keys import Key
from ...._model.sources import Source
from ...._writes.marks import GENERATED
from ..._facts.plugins import RUNTIMES
from ..._facts.renames import Spelling
from ..._facts.schema import Build
from ..._load.builtin_migration import lacked_runtimes
from ..._load.load import ContainerdLoad
from ..._load.settings import is_implied
from ..._load.shared_tables import our_files
from ..._load.syntax import TOML_1_1
from .generated_files import regenerated
from .obsolete_keys import retired_warnings, spelling_for_all, to_retire, without_comments_on_defaults
from .readers import as_loaded_by
from .registry_tls import is_tls
from .rewrite import Rewrite, rewrite, settings_of

_MENDED_BY_REWRITING = (BYTE_ORDER_MARK, TOML_1_1)


class Translation:
    """The `rewrites` of all files in a config version, and the `writes` that make them.

    `before` is a load of the files as they are, and `builds` are the releases that the result is for.
    """

    def __init__(self, before: ContainerdLoad, version: int, builds: Sequence[Build], prune: bool) -> None:
        self._before, self._version, self._release = before, version, builds[0].release
        readers = [build.release for build in builds]
        sources = [
            source for source in before.record.sources if isinstance(source, TomlSource) and source.data
        ]
        spelling = spelling_for_all(readers, version, sources)
        self.rewrites: dict[TomlSource, Rewrite] = {}
        for source in sources:
            # TLS settings are not retired: version 2 can hold them, and for a later version they move
            # to hosts.toml files afterwards.
            retired = to_retire(source, spelling, readers, before)
            kept = {key for key, line in settings_of(source).items() if is_tls(key) and line.value}
            how = Rewrite(spelling, {key: why for key, why in retired if key not in kept}, {})
            self.rewrites[source] = without_comments_on_defaults(source, how, readers[0]) if prune else how

        self.writes, after = self._writes_and_load()
        if all(fault.code in _MENDED_BY_REWRITING for fault in before.record.faults):
            # `after` shows what translating the keys alone would change. Add the lines that prevent that.
            self._add_implied_settings(as_loaded_by(builds[0], after))
            if version == 2:
                for build in builds:
                    self._keep_snapshot_keys(as_loaded_by(build, after))
            if any(how.add for how in self.rewrites.values()):
                self.writes, _ = self._writes_and_load()

    def warnings(self) -> list[Finding]:
        """The findings about the lines that become comments."""
        found = (retired_warnings(source, how, self._release) for source, how in self.rewrites.items())
        return with_source_lines(chain.from_iterable(found), self.rewrites)

    def _writes_and_load(self) -> tuple[list[Write], ContainerdLoad]:
        """The writes for the rewrites so far, and the load that would follow them."""
        files = self._before.files
        writes: dict[str, Write] = {}
        for source, how in self.rewrites.items():
            content = rewrite(source, how).encode()
            if content != files.read(source.name):
                writes.setdefault(files.real(source.name), Write(source.name, content))
        after = self._before.after(changes_of(writes.values()))
        # Only 1.x needs the generated file, and it reads no higher version than 2.
        for source in our_files(after.record.sources, GENERATED) if self._version == 2 else ():
            writes.pop(files.real(source.name), None)
            write = regenerated(source, after, files)
            if write.content != files.read(source.name):
                writes[files.real(source.name)] = write
            after = after.after({source.name: write.content})
        return list(writes.values()), after

    def _add(self, file: Source, key: Key, value: Any) -> None:
        """Add a setting to a file, in the new spelling. `file` may be of any load: only its name counts."""
        for source, how in self.rewrites.items():
            if source.name == file.name:
                new_key, new_value = how.spelling.setting(key, value)
                self.rewrites[source] = how._replace(add={**how.add, new_key: new_value})

    def _keep_snapshot_keys(self, after: ContainerdLoad) -> None:
        """Add runc's `runtime_type` to each file whose snapshot keys would otherwise be lost.

        In version 2, containerd's migration keeps these keys only beside a table of runtimes. An empty
        table would be enough for that, but would leave 1.x without runc.
        """
        runc_type = (*RUNTIMES, "runc", "runtime_type")
        losses = list(filter(lacked_runtimes, after.record.losses))
        before = as_loaded_by(after.build, self._before) if losses else self._before
        for loss in losses:
            if (runc := before.find(*runc_type)) and (old := before.find(*loss.key)):
                self._add(old.source, runc_type, runc.value)

    def _add_implied_settings(self, after: ContainerdLoad) -> None:
        """Write out the server settings that would otherwise change with the config version.

        Before version 4, `[grpc]` implies settings of other servers, such as the ttrpc socket. A migration
        up to version 4 writes those out. A migration down writes out the socket, which would otherwise
        move.
        """
        for key, old, new in differing(self._before.settings(), after.settings()):
            if not old:
                continue
            is_in_plugin = Spelling(self._version).key(key)[0] == "plugins"
            if is_in_plugin and is_implied(key, old) and old.traced.path[0] != "plugins":
                self._add(old.traced.source, key, old.value)
            elif not is_in_plugin and key[0] == "plugins" and new and is_implied(key, new):
                self._add(new.traced.source, key, old.value)
