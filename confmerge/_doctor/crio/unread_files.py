"""Files with CRI-O's settings that lie where CRI-O does not read them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.any_program import is_stray
from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.skipped_files import FILE_NOT_READ, FILE_SKIPPED
from ..._host.files import Files
from ..._model.errors import ConfigError, Origin
from ..._model.keys import Key
from ..._model.tree import same
from ..node import has_loaded
from .node import CrioNode

# The folders in which people look for a place called crio, cri-o, crio.conf.d, crio.d and so on.
_PARENTS = ("/etc", "/etc/containers", "/usr/local/etc", "/usr/etc", "/usr/lib", "/usr/share")
_is_named_for_crio = re.compile(r"cri-?o(\.[\w.-]+)?\Z").match
_OTHER_PLACES = ("/run/crio/crio.conf.d",)
_DEPTH = 2
_HAS_SETTINGS = rb"(?im)^[ \t]*(\[[ \t]*crio\b|crio\.)"


@check(FILE_NOT_READ, FILE_SKIPPED, subject="the folders beside CRI-O's", needs=has_loaded, in_proofs=False)
def check_unread_files(node: CrioNode) -> Iterator[Finding]:
    """Report files that set keys of CRI-O and are not read. If all they set is in effect, that is a note."""
    load, files = node.load, node.files
    seen = {files.real(source.name) for source in load.record.sources if source.is_file}
    seen |= {files.real(skipped.file) for skipped in load.record.skipped}
    folder = load.own_folders.paths[-1] if load.own_folders else None
    for path in _candidates(files):
        if files.real(path) in seen or not (settings := _settings_in(node, path)):
            continue
        seen.add(files.real(path))
        read = " and ".join(filter(None, [node.main, folder]))
        message = f"CRI-O does not read this file, but only {read}"
        if all((found := load.tree.find(*key)) and same(found.plain(), value) for key, value in settings):
            yield finding(FILE_SKIPPED, Origin(path), message, "nothing to do; its settings are in effect")
        else:
            help = f"move it to {folder}" if folder else f"put its settings into {node.main}"
            yield finding(
                FILE_NOT_READ, Origin(path, 1, 1), message, f"{help} and restart CRI-O, or delete it"
            )


def _candidates(files: Files) -> Iterator[str]:
    """The files in and below each place that is named for CRI-O, but for backups and a package's examples."""
    places = list(_OTHER_PLACES)
    for parent in _PARENTS:
        with suppress(OSError):
            names = filter(_is_named_for_crio, files.names(parent, _is_named_for_crio))
            places += [f"{parent}/{name}" for name in names]
    for path in (path for place in places for path in _files_below(files, place, _DEPTH)):
        is_example = path.startswith(("/usr/lib/", "/usr/share/")) and not os.path.dirname(path).endswith(
            ".d"
        )
        if not is_example and not is_stray(path):
            yield path


def _files_below(files: Files, path: str, depth: int) -> Iterator[str]:
    if files.is_file(path):
        yield path
    elif depth and os.path.basename(path) != "keys":  # that folder has the keys of encrypted images
        with suppress(OSError):
            for name in files.names(path):
                yield from _files_below(files, f"{path}/{name}", depth - 1)


def _settings_in(node: CrioNode, path: str) -> list[tuple[Key, object]]:
    """What a file would set, if it is one of CRI-O's."""
    with suppress(OSError, ConfigError):
        if re.search(_HAS_SETTINGS, node.files.read(path)) and (source := node.load.peek(path, "toml")):
            node.sources.append(source)
            return [(key, traced.plain()) for key, traced in source.tree().settings() if not traced.is_table]
    return []
