"""Files and imports: what is never loaded, and what is out of date."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, as_finding, finding, some_of
from ..._checks.shared_codes import GLOB_MATCHES_NOTHING, TABLE_REPLACED
from ..._distros.table import K0S_MERGED, Distro
from ..._host.checkout import ADD_ROOT, OUTSIDE
from ..._host.files import is_stream
from ..._load.copies import FILE_NOT_IMPORTED, unplaced_copy
from ..._model.codes import Code, Tag
from ..._model.errors import ConfigError, Origin, Related
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import Traced, same, trace
from ..._writes.marks import DROP_IN, MARK, header_of
from .._facts.distros import distro_owning, how_to_import, merges_drop_ins
from .._facts.plugins import CRI
from .._load.load import ContainerdLoad
from .._load.shared_tables import stale_file
from .causes import MIXED_VERSIONS
from .distros import DISTRO_REFUSES, k0s_drop_ins
from .needs import is_read_whole

RELATIVE_GLOB = Code(
    "relative-glob",
    "warning",
    "An import is a relative glob, which this patch release expands against the daemon's working directory.",
)
STALE_GENERATED_FILE = Code(
    "stale-generated-file",
    "warning",
    "The [generated file](install.md#on-containerd-1x) is out of date or no longer needed, or an "
    "installed drop-in's config version is no longer that of the other files. Run `confmerge sync`.",
    tags=[Tag.NO_EFFECT],
)


RUN_SYNC = "run `confmerge sync`"


@check(
    RELATIVE_GLOB,
    GLOB_MATCHES_NOTHING,
    FILE_NOT_IMPORTED,
    DISTRO_REFUSES,
    needs=is_read_whole,
    in_proofs=False,
)
def check_imports(load: ContainerdLoad) -> Iterator[Finding]:
    files, has_relative_glob = load.files, False
    for item, pattern, matches in load.record.globs:
        if load.release.globs_from_working_directory and not item.value.startswith("/"):
            has_relative_glob = True
            absolute = files.absolute(
                os.path.join(os.path.dirname(files.on_node(item.source.name)), item.value)
            )
            yield finding(
                RELATIVE_GLOB,
                item.origin,
                f"this release expands {item.value} against the daemon's working directory, not this folder",
                f'write "{os.path.normpath(absolute)}"',
            )
        elif not matches and not files.sees(files.name_of(pattern)):
            yield finding(GLOB_MATCHES_NOTHING, item.origin, f"{item.value} is not seen: {OUTSIDE}", ADD_ROOT)
        elif not matches:
            help = "nothing to do if the folder is meant to be empty"
            yield finding(GLOB_MATCHES_NOTHING, item.origin, f"{item.value} matches no file", help)
    if not has_relative_glob and not is_stream(load.main):
        with suppress(OSError):  # we may lack the right to read a folder that nothing imports
            unreached = list(_unreached_files(load))
            yield from unreached
            if not unreached and (copy := unplaced_copy(files, load.main, load.record)):
                yield as_finding(copy)


def _unreached_files(load: ContainerdLoad) -> Iterator[Finding]:
    """A finding for each `*.d` folder beside the main file that has TOML files which no import reaches."""
    files, beside = load.files, os.path.dirname(load.main)
    distro = distro_owning(files, load.main)
    if distro and merges_drop_ins(distro, files, load.release):
        yield from _drop_ins_not_merged_by_k0s(load, distro)
        return
    reached = {files.absolute(name) for name in load.record.imported_by}
    real_paths: set[str] = set()
    # certs.d holds no drop-ins, and has findings of its own.
    names = (name for name in files.names(beside or ".") if name.endswith(".d") and name != "certs.d")
    for folder in (os.path.join(beside, name) for name in names):
        paths = [os.path.join(folder, name) for name in files.names(folder) if name.endswith(".toml")]
        paths = [path for path in paths if files.absolute(path) not in reached]
        if paths:
            real_paths = real_paths or {files.real(source.name) for source in load.record.sources}
            paths = [path for path in paths if files.real(path) not in real_paths and files.is_file(path)]
        if paths:
            pattern = f"{files.absolute(folder)}/*.toml"
            help = (
                f'add "{pattern}" to imports in {load.main}; '
                "containerd follows only imports that a file writes, whatever its dump shows"
            )
            if meant := _likely_node_path(load, folder):
                help = f"if these files are a copy of a node's, add --as {meant}"
            elif distro and load.record.globs:
                help = f"move them to {os.path.dirname(load.record.globs[-1].pattern)}"
            elif distro:
                help = how_to_import(distro, files, load.release, pattern)
            yield finding(
                FILE_NOT_IMPORTED,
                Origin(paths[0], 1, 1),
                f"no import reaches {some_of([os.path.basename(path) for path in paths])}",
                help,
                [Related(Origin(path, 1, 1), "not loaded either") for path in paths[1:]],
            )


def _drop_ins_not_merged_by_k0s(load: ContainerdLoad, distro: Distro) -> Iterator[Finding]:
    """Drop-ins that k0s cannot parse, or has not yet taken into the files that it writes.

    Up to 1.35, k0s does not import a drop-in with a CRI table. It merges those into one file of its own.
    """
    merged = next((source for source in load.record.sources if source.name == K0S_MERGED), None)
    held = dict(trace(merged.data, merged).settings()) if merged else {}
    last: dict[Key, Traced] = {}
    unmerged: dict[str, Origin] = {}
    for source in k0s_drop_ins(load, distro):
        tree = trace(source.data, source)
        if source.name in load.record.imported_by:
            continue
        if source.faults:
            message = "k0s cannot parse this drop-in, and so does not start containerd"
            yield finding(DISTRO_REFUSES, source.faults[0].origin or Origin(source.name), message, "mend it")
        elif tree.find("plugins", CRI):
            last |= {key: traced for key, traced in tree.settings() if not traced.is_table}
        else:
            unmerged[source.name] = source.origin(())
    for key, traced in last.items():
        if merged and (key not in held or not same(held[key].plain(), traced.plain())):
            unmerged.setdefault(traced.source.name, traced.origin)
    for origin in unmerged.values():
        message = "k0s has not yet taken this drop-in into the files that it writes for containerd"
        yield finding(FILE_NOT_IMPORTED, origin, message, "restart k0s")


def _likely_node_path(load: ContainerdLoad, folder: str) -> str | None:
    """The main file's likely path on a node, if it imports a folder of this name from another place."""
    if not load.files.is_node:
        for glob in load.record.globs:
            above, name = os.path.split(os.path.dirname(glob.item.value))
            is_elsewhere = above.startswith("/") and above != os.path.dirname(load.files.absolute(folder))
            if is_elsewhere and name == os.path.basename(folder):
                return os.path.join(above, "containerd.toml" if above == "/etc/k0s" else "config.toml")
    return None


def _without_echoes_of_stale_file(findings: Iterable[Finding], load: ContainerdLoad) -> list[Finding]:
    """Drop the findings that only follow from a stale file of ours, which has a finding of its own."""
    findings = list(findings)
    with suppress(ConfigError):  # `check_generated_file` reports it
        echoes = [found for found in findings if found.code in (TABLE_REPLACED, MIXED_VERSIONS)]
        if echoes and is_sound(load) and stale_file(load):
            ours = {source.name for source in load.record.sources if MARK.match(source.text)}
            dropped = {found for found in echoes if found.file in ours}
            return [found for found in findings if found not in dropped]
    return findings


@check(STALE_GENERATED_FILE, needs=is_sound, refine=_without_echoes_of_stale_file, in_proofs=False)
def check_generated_file(load: ContainerdLoad) -> Iterator[Finding]:
    try:
        if stale := stale_file(load):
            yield stale_finding(load, stale)
    except ConfigError as error:  # raised only for a mark in a format that we cannot read
        yield as_finding(error)


def stale_finding(load: ContainerdLoad, stale: Source) -> Finding:
    """The finding for a generated file or an installed drop-in that is out of date."""
    if header_of(stale)["kind"] == DROP_IN:
        message = "this drop-in's config version is no longer that of the other files, and overrides theirs"
    elif load.release.merges_plugin_tables:
        message = "this release does not need this generated file, which hides edits of the others"
    else:
        message = "this generated file no longer matches the other files, and overrides them"
    return finding(STALE_GENERATED_FILE, Origin(stale.name, 1, 1), message, RUN_SYNC)
